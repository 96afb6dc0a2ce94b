//! A secret in every place that can hold one, and every command.

use std::io::Read;
use std::path::Path;

use base64::Engine;

use super::*;

/// What is given, which may be nowhere.
const GIVEN: &str = "hunter2";
/// A `Default`, which is in the template and so in the copies of that.
const DEFAULT: &str = "swordfish";

const CHILD: &str = "Parameters:
  Passed: {Type: String}
Resources:
  Node:
    Type: AWS::EC2::Instance
    Properties: {ImageId: ami-11111111, KeyName: !Ref Passed}
";

const TEMPLATE: &str = "Parameters:
  Size:
    Type: Number
    Default: 8
  Fallback:
    Default: swordfish
    Type: String
    NoEcho: true
  Token: {Type: String, NoEcho: true}
  Image: {Type: 'AWS::SSM::Parameter::Value<String>', NoEcho: true}
Resources:
  Web:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: ami-11111111
      KeyName: !Ref Token
      UserData: !Base64 {Fn::Sub: 'login ${Token} ${Fallback}'}
      Tags: [{Key: Name, Value: !Ref Token}, {Key: Other, Value: !Sub 'a-${Fallback}'}]
      PropagateTagsToVolumeOnCreation: true
      BlockDeviceMappings:
        - {DeviceName: /dev/xvda, Ebs: {VolumeSize: !Ref Size}}
  Setting:
    Type: AWS::SSM::Parameter
    Properties: {Type: String, Name: !Sub '/${Token}/copy', Value: !Sub '${Web} ${Token}'}
  Servers:
    Type: AWS::CloudFormation::Stack
    Properties: {TemplateURL: 'CHILD', Parameters: {Passed: !Ref Token}}
Outputs:
  Login: {Value: !Sub '${Token}@${Web.PrivateIp}'}
";

const COMMANDS: [&str; 20] = [
    "list",
    "status --stack web",
    "check --all-stacks",
    "check --stack web --template web.yaml --parameters-file prod.yaml",
    "check --stack web --template web.yaml --parameters-file other.yaml",
    "check --stack web --template web.yaml --parameters-file broken.yaml",
    "check --stack web --template from-ssm.yaml --parameters-file other.yaml",
    "check --template from-ssm.yaml --against web.yaml --parameters-file other.yaml --against-parameters-file prod.yaml",
    "deploy --stack web --template web.yaml --parameters-file other.yaml",
    "apply --stack web --template from-ssm.yaml --parameters-file other.yaml --only-in-place --yes",
    "apply --stack web --template web.yaml --parameter Token=hunter2b --yes",
    "render --template web.yaml --parameters-file prod.yaml --size 12 --out runbook",
    "resize --stack web --size 12 --plan-out plan.json",
    "resize --stack web --size 12 --template web.yaml --parameters-file prod.yaml --write --yes",
    "add-volume --stack web --device /dev/sdf --size 5 --template web.yaml --write --yes",
    "sync --stack web --template web.yaml --parameters-file prod.yaml --yes",
    "deploy --stack web --template web.yaml --parameter-overrides Size=20 Token=hunter2 --allow-restart Web",
    "iam-policy --stack web",
    "lock --stack web --yes",
    "status",
];

fn files_in(directory: &Path) -> Vec<(String, String)> {
    let Ok(entries) = std::fs::read_dir(directory) else {
        let text = std::fs::read_to_string(directory).unwrap();
        return vec![(directory.file_name().unwrap().to_string_lossy().into_owned(), text)];
    };
    entries.flat_map(|entry| files_in(&entry.unwrap().path())).collect()
}

fn records_in(text: &str) -> Vec<String> {
    let packed = regex::Regex::new(r"cfn-inplace:\d+:([\w+/=]+)").unwrap();
    let unpack = |found: regex::Captures| {
        let bytes = base64::engine::general_purpose::STANDARD.decode(&found[1]).unwrap();
        let mut record = String::new();
        flate2::read::ZlibDecoder::new(&bytes[..]).read_to_string(&mut record).unwrap();
        record
    };
    packed.captures_iter(text).map(unpack).collect()
}

#[test]
fn no_command_prints_or_stores_a_secret() {
    for flags in ["-v", "-v --json"] {
        let sandbox = Sandbox::empty();
        sandbox.control("parameter", json!({"name": "/hunter2/image", "value": "ami-11111111"}));
        let template = TEMPLATE.replace("CHILD", &sandbox.upload("child", CHILD));
        sandbox.deploy("web", &template, &[("Token", GIVEN), ("Image", "/hunter2/image")]);
        save(&sandbox, "web.yaml", &template);
        let from_ssm = template.replace("ImageId: ami-11111111", "ImageId: !Ref Image");
        save(
            &sandbox,
            "from-ssm.yaml",
            &from_ssm.replace("KeyName: !Ref Token", "KeyName: !Sub '{{resolve:ssm:/${Token}}}'"),
        );
        save(&sandbox, "prod.yaml", "Token: hunter2\nImage: /hunter2/image\n");
        save(&sandbox, "other.yaml", "Token: hunter2b\nImage: /hunter2/missing\n");
        save(&sandbox, "broken.yaml", "Token: *hunter2\n");

        for line in COMMANDS {
            let Outcome { stdout, stderr, code } = run(&sandbox, &format!("{line} {flags}"));
            let said = stdout + &stderr;
            assert!(code != 2 && !said.contains(GIVEN) && !said.contains(DEFAULT), "{line} {flags}:\n{said}");
        }
        let web = sandbox.physical_id("web", "Web");
        assert_eq!(sandbox.volume(&web, "/dev/xvda")["size"], 20);
        assert_eq!(sandbox.volume(&web, "/dev/sdf")["tags"]["Name"], GIVEN);

        let written = ["state", "runbook", "plan.json"].map(|name| files_in(&sandbox.home().join(name)));
        for (name, text) in written.into_iter().flatten() {
            assert!(!text.contains(GIVEN), "{name}:\n{text}");
        }
        let records = records_in(&sandbox.stack("web")["history"].to_string());
        assert!(!records.is_empty() && !records.concat().contains(GIVEN) && !records.concat().contains(DEFAULT));
    }
}
