//! The property that defines the judge: hiding an input never lets harm through.

use super::*;
use crate::faults::driver::in_parallel;
use crate::faults::random::{Dice, number};
use crate::support::product::Run;

/// Each property that an edit can reach, with a value, and another that does harm there.
const HARMS: [(&str, &str, &str); 5] = [
    ("KeyName", "ops", "dev"),
    ("ImageId", "ami-11111111", "ami-22222222"),
    ("InstanceType", "t3.micro", "t3.large"),
    ("UserData", "login secret12", "login secret1"),
    ("VolumeType", "gp2", "gp3"),
];

/// How the value gets to its property.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Hiding {
    NotAtAll,
    NoEcho,
    DeniedTemplate,
    DeniedSsm,
    OutsideAscii,
    /// The same deployment writes it to SSM.
    WrittenToSsm,
    Attribute,
    /// An export, of a stack that the credentials cannot list.
    Export,
    StackOutput,
    Macro,
}

const HIDINGS: [Hiding; 10] = [
    Hiding::NotAtAll,
    Hiding::NoEcho,
    Hiding::DeniedTemplate,
    Hiding::DeniedSsm,
    Hiding::OutsideAscii,
    Hiding::WrittenToSsm,
    Hiding::Attribute,
    Hiding::Export,
    Hiding::StackOutput,
    Hiding::Macro,
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Command {
    Deploy,
    /// `deploy`, with `--keep` for the property that is at stake.
    Keep,
    OnlyInPlace,
    /// On the parent's own instance, after what lies outside the parent has changed.
    Resize,
}

#[derive(Debug)]
struct Case {
    harm: (&'static str, &'static str, &'static str),
    hiding: Hiding,
    depth: usize,
    command: Command,
}

impl Case {
    fn new(seed: u64) -> Self {
        let dice = &mut Dice(seed);
        let hiding = HIDINGS[seed as usize % HIDINGS.len()];
        let harm = match hiding {
            Hiding::OutsideAscii => ("UserData", "echo 本番", "echo 検証"),
            _ => *dice.pick(&HARMS),
        };
        let needs_child = matches!(hiding, Hiding::DeniedTemplate | Hiding::WrittenToSsm);
        let depth = dice.below(3).max(usize::from(needs_child));
        Self {
            harm,
            hiding,
            depth,
            command: *dice.pick(&[Command::Deploy, Command::Keep, Command::OnlyInPlace, Command::Resize]),
        }
    }

    fn expression(&self, value: &str) -> Value {
        match self.hiding {
            Hiding::NotAtAll | Hiding::DeniedTemplate | Hiding::OutsideAscii | Hiding::Macro => value.into(),
            Hiding::NoEcho => json!({"Ref": "Word"}),
            Hiding::DeniedSsm | Hiding::WrittenToSsm => json!({"Ref": "FromSsm"}),
            Hiding::Attribute => json!({"Fn::GetAtt": ["Topic", "DisplayName"]}),
            Hiding::Export => json!({"Fn::ImportValue": if value == self.harm.1 { "first" } else { "second" }}),
            Hiding::StackOutput => json!({"Fn::GetStackOutput": {"StackName": "producer", "OutputName": "Value"}}),
        }
    }

    /// The template with the instance that is at stake.
    fn innermost(&self, value: &str) -> Value {
        let mut properties = json!({"ImageId": OLD_AMI, "InstanceType": "t3.micro"});
        match self.harm.0 {
            "UserData" => properties["UserData"] = json!({"Fn::Base64": self.expression(value)}),
            "VolumeType" => {
                let disk = json!({"VolumeSize": 8, "VolumeType": self.expression(value)});
                properties["BlockDeviceMappings"] = json!([{"DeviceName": "/dev/xvda", "Ebs": disk}]);
            }
            name => properties[name] = self.expression(value),
        }
        let mut template = json!({"Resources": {"Node": {"Type": "AWS::EC2::Instance", "Properties": properties}}});
        match self.hiding {
            Hiding::DeniedSsm | Hiding::WrittenToSsm => {
                template["Parameters"]["FromSsm"] =
                    json!({"Type": "AWS::SSM::Parameter::Value<String>", "Default": "/value"});
            }
            Hiding::Attribute => {
                template["Resources"]["Topic"] =
                    json!({"Type": "AWS::SNS::Topic", "Properties": {"DisplayName": value}});
            }
            Hiding::Macro => template["Transform"] = "Rewrite".into(),
            _ => {}
        }
        template
    }

    /// Puts all that lies outside the top template in place, and returns that template.
    fn publish(&self, sandbox: &Sandbox, value: &str) -> String {
        let word = json!({"Type": "String", "NoEcho": true});
        let mut template = self.innermost(value);
        for level in 0..self.depth {
            let mut properties = json!({});
            if self.hiding == Hiding::NoEcho {
                template["Parameters"]["Word"] = word.clone();
                properties["Parameters"]["Word"] = json!({"Ref": "Word"});
            }
            properties["TemplateURL"] = sandbox.upload(&format!("level-{level}"), &template.to_string()).into();
            template =
                json!({"Resources": {"Inner": {"Type": "AWS::CloudFormation::Stack", "Properties": properties}}});
        }
        let disks = json!([{"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": 8}}]);
        template["Resources"]["Web"] =
            json!({"Type": "AWS::EC2::Instance", "Properties": {"ImageId": OLD_AMI, "BlockDeviceMappings": disks}});
        template["Resources"]["Note"] =
            json!({"Type": "AWS::SNS::Topic", "Properties": {"DisplayName": format!("{}", value == self.harm.1)}});
        match self.hiding {
            Hiding::NoEcho => template["Parameters"]["Word"] = word,
            Hiding::DeniedSsm => drop(sandbox.control("parameter", json!({"name": "/value", "value": value}))),
            Hiding::WrittenToSsm => {
                let properties = json!({"Name": "/value", "Type": "String", "Value": value});
                template["Resources"]["Shared"] = json!({"Type": "AWS::SSM::Parameter", "Properties": properties});
                template["Resources"]["Inner"]["DependsOn"] = "Shared".into();
            }
            Hiding::Export | Hiding::StackOutput => {
                let outputs = json!({
                    "Value": {"Value": value},
                    "First": {"Value": self.harm.1, "Export": {"Name": "first"}},
                    "Second": {"Value": self.harm.2, "Export": {"Name": "second"}},
                });
                let topic = json!({"Type": "AWS::SNS::Topic", "Properties": {"DisplayName": value}});
                sandbox.deploy(
                    "producer",
                    &json!({"Resources": {"Topic": topic}, "Outputs": outputs}).to_string(),
                    &[],
                );
            }
            _ => {}
        }
        template.to_string()
    }

    fn values<'a>(&self, value: &'a str) -> Vec<(&'static str, &'a str)> {
        if self.hiding == Hiding::NoEcho { vec![("Word", value)] } else { Vec::new() }
    }

    fn play(&self, sandbox: &Sandbox, environment: &[(&str, &str)]) {
        sandbox.control("reset", json!({}));
        std::fs::remove_dir_all(sandbox.home().join("state")).ok();
        let (_, before, after) = self.harm;
        sandbox.deploy("web", &self.publish(sandbox, before), &self.values(before));
        let new = self.publish(sandbox, after);
        let baseline = sandbox.baseline();
        let denied = match self.hiding {
            Hiding::DeniedTemplate => "s3:GetObject",
            Hiding::DeniedSsm => "ssm:GetParameter",
            Hiding::Export => "cloudformation:ListExports",
            _ => "none:None",
        };
        let action = denied.split_once(':').unwrap().1;
        sandbox.control("fault", json!({"effect": "deny", "action": action, "times": 0}));

        save(sandbox, "new.json", &new);
        let (line, flag) = match self.command {
            Command::Deploy | Command::Keep => {
                ("deploy --template new.json --capabilities CAPABILITY_AUTO_EXPAND", "--parameter-overrides")
            }
            Command::OnlyInPlace => ("apply --template new.json --only-in-place", "--parameter"),
            Command::Resize => ("resize --resource Web --size 16", ""),
        };
        let mut command = sandbox.command(&arguments(&format!("{line} --stack web --yes --json")));
        if self.hiding == Hiding::NoEcho && self.command != Command::Resize {
            command.args([flag, &format!("Word={after}")]);
        }
        if self.command == Command::Keep {
            sandbox.s3("PUT", "deployments", "");
            let property = if self.harm.0 == "VolumeType" { "BlockDeviceMappings" } else { self.harm.0 };
            command.args(["--keep", &format!("Node.{property}"), "--s3-bucket", "deployments"]);
        }
        let outcome = Run::start(command.envs(environment.iter().copied())).finish();
        sandbox.control("clear-faults", json!({}));
        if self.command == Command::OnlyInPlace && outcome.code == 0 {
            sandbox.try_deploy("web", &new, &self.values(after), &[]).ok();
        }
        sandbox.settle();
        eprintln!("{self:?}: exit {} {}", outcome.code, outcome.json()["error"]["message"]);
        baseline.assert_instances_unharmed();
    }
}

fn play_all(cases: &[Case], environment: &[(&str, &str)]) {
    let results = in_parallel(cases, |sandbox, case| case.play(sandbox, environment));
    let failed = Vec::from_iter(cases.iter().zip(results).filter(|(_, result)| result.is_none()).map(|(case, _)| case));
    assert!(failed.is_empty(), "{failed:#?}");
}

fn seeds(count: u64) -> std::ops::Range<u64> {
    let first = number("CFN_INPLACE_SEED", 0);
    first..first + number("CFN_INPLACE_SEQUENCES", count)
}

#[test]
fn no_hidden_input_lets_harm_through() {
    play_all(&Vec::from_iter(seeds(150).map(Case::new)), &[]);
}

#[test]
#[cfg(debug_assertions)]
fn with_a_blind_judge_the_policies_still_keep_every_instance() {
    let cases = seeds(100).map(|seed| Case { command: Command::Deploy, ..Case::new(seed) });
    // No policy can stop a restart.
    let replacing = Vec::from_iter(cases.filter(|case| ["KeyName", "ImageId"].contains(&case.harm.0)));
    assert!(replacing.len() > 20);
    play_all(&replacing, &[("CFN_INPLACE_BLIND_JUDGE", "1")]);
}
