//! Seeded templates with two or three environments. After each resize, the written files deploy to all of them.

use regex::Regex;

use super::{Project, TEMPLATE};
use crate::faults::random::{Dice, number};
use crate::resize::fixtures::{AMI, AMI_PARAMETER};
use crate::resize::scene::each;
use crate::support::{Sandbox, text};

const HEAD: &str = "\
Parameters:
  Env: {Type: String}
  Size: {Type: Number, Default: 10, MaxValue: 14}
  Kind: {Type: String, Default: gp2}
  Ami: {Type: 'AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>', Default: /app/ami}
Conditions:
  IsProd: !Equals [!Ref Env, prod]
Mappings:
  Envs:
    dev: {Size: 9, Kind: gp2}
    staging: {Size: 9, Kind: gp3}
    prod: {Size: 13, Kind: gp3}
  Sizes:
    Root: {dev: 9, staging: 11, prod: 13}
  Regions:
    us-east-1: {Size: 11}
Resources:
";

const SIZES: [&str; 8] = [
    "",
    "9",
    "!Ref Size",
    "!FindInMap [Envs, !Ref Env, Size]",
    "!FindInMap [Sizes, Root, !Ref Env]",
    "!FindInMap [Regions, !Ref 'AWS::Region', Size]",
    "!If [IsProd, 13, 9]",
    "!If [IsProd, !Ref Size, !FindInMap [Envs, !Ref Env, Size]]",
];
const TYPES: [&str; 5] = ["", "gp2", "!Ref Kind", "!FindInMap [Envs, !Ref Env, Kind]", "!If [IsProd, gp3, gp2]"];
/// By how many GiB the root volume grows, and the other flags.
const REQUESTS: [(u64, &str); 4] = [(7, ""), (7, ""), (3, " --type gp3"), (1, " --type gp3 --iops 3500")];

fn instance(name: &str, image: &str, size: &str, kind: &str) -> String {
    let stated = [("VolumeSize", size), ("VolumeType", kind)].into_iter().filter(|(_, value)| !value.is_empty());
    let ebs: String = stated.map(|(key, value)| format!("            {key}: {value}\n")).collect();
    let mappings = format!("      BlockDeviceMappings:\n        - DeviceName: /dev/xvda\n          Ebs:\n{ebs}");
    let mappings = if ebs.is_empty() { "" } else { &mappings };
    format!(
        "  {name}:\n    Type: AWS::EC2::Instance\n    Properties:\n      ImageId: {image}\n      InstanceType: t3.micro\n{mappings}"
    )
}

fn play(seed: u64) {
    let dice = &mut Dice(seed);
    let (image, size, kind) = (*dice.pick(&[AMI, AMI, "!Ref Ami"]), *dice.pick(&SIZES), *dice.pick(&TYPES));
    let neighbour = if dice.below(2) == 0 { instance("Worker", AMI, size, kind) } else { String::new() };
    let template = format!("{HEAD}{}{neighbour}", instance("Server", image, size, kind));
    let names = &["dev", "prod", "staging"][..2 + dice.below(2)];
    let environments =
        Vec::from_iter(names.iter().map(|name| (*name, *dice.pick(&["", "", "Size=12\n", "Kind=gp3\n"]))));
    let sandbox = Sandbox::empty();
    sandbox.publish(AMI_PARAMETER, AMI);
    let mut project = Project::in_sandbox(sandbox, &template, &environments);
    if dice.below(2) == 0 {
        project.publish(AMI_PARAMETER, "ami-0bbbbbbbbbbbbbbb2");
    }

    let pin = Regex::new(r"pass (\w+=\S+) to that stack").unwrap();
    for _ in 0..2 {
        let name = *dice.pick(names);
        let (growth, flags) = *dice.pick(&REQUESTS);
        let size_before = project.root_size(name);
        // A relative size is refused so soon after another.
        let size = size_before.to_string().parse::<u64>().unwrap() + growth;
        let line = format!("resize --resource Server --size {size}{flags}");
        let mut outcome = project.change(name, &line);
        if outcome.code == 3 {
            assert_eq!(
                outcome.json()["error"]["code"],
                "shared_template",
                "{}\n{}",
                outcome.stdout,
                project.file(TEMPLATE)
            );
            outcome = project.change(name, &format!("{line} --parameterize"));
        }
        let report = outcome.assert_exit(0).json();
        assert_ne!(project.root_size(name), size_before);
        for other in report["edits"]["other_stacks"]["stacks"].as_array().unwrap() {
            let file = format!("{}.txt", text(&other["name"]));
            for advice in pin.captures_iter(&other["effects"].to_string()) {
                project.save(&file, format!("{}{}\n", project.file(&file), &advice[1]));
            }
        }
        project.assert_deploys_everywhere();
    }
}

#[test]
#[ignore = "a sweep"]
fn the_written_files_deploy_to_every_environment() {
    let first = number("CFN_INPLACE_SEED", 0);
    let seeds = first..first + number("CFN_INPLACE_PROJECTS", 12);
    each(seeds.map(|seed| (format!("seed {seed}"), seed)), |_, seed| play(seed));
}
