//! What the driver runs. A scenario is only data: a stack, a command line and the expected end.

use serde_json::json;

use crate::support::{DEMO_STACK, Sandbox, text};

pub const STACK: &str = DEMO_STACK;
pub const INSTANCE: &str = "Database";
pub const TEMPLATE: &str = include_str!("stack.yaml");
pub const PASSWORD: &str = "correct-horse-battery";

type Pairs = &'static [(&'static str, &'static str)];

const ROOT_TO_40: (&str, &str) = ("VolumeSize: 20", "VolumeSize: 40");
const DATA_TO_80: (&str, &str) = ("VolumeSize: 50", "VolumeSize: 80");

const RENAMED_TOPIC: (&str, &str) = ("DisplayName: !Ref Owner", "DisplayName: pages");
const NEW_DISK: (&str, &str) = (
    "\n  Archive:",
    "        - DeviceName: /dev/sdg
          Ebs:
            VolumeSize: 100
            VolumeType: gp3
            DeleteOnTermination: true

  Archive:",
);
const NEW_GROUP: (&str, &str) = (
    "\nOutputs:",
    "  Replicas:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Replication

Outputs:",
);

pub const ALLOW_ALL: &str =
    r#"{"Statement": [{"Effect": "Allow", "Action": "Update:*", "Principal": "*", "Resource": "*"}]}"#;
const POLICY: &str = r#"{"Statement": [
  {"Effect": "Allow", "Action": "Update:*", "Principal": "*", "Resource": "*"},
  {"Effect": "Deny", "Action": "Update:*", "Principal": "*", "Resource": "LogicalResourceId/Database"}]}"#;

#[derive(Clone, Default)]
pub struct Scenario {
    pub name: &'static str,
    /// Without one, the demo stack.
    pub template: Option<String>,
    pub policy: Option<&'static str>,
    /// The devices that were grown by hand beforehand, and their sizes.
    pub grown: Pairs,
    /// Without `--stack`. It finds the deployed template in `deployed.yaml`, and with all `edits` in `edited.yaml`.
    pub command: &'static str,
    /// The resources whose properties may change, beside the instance.
    pub targets: &'static [&'static str],
    /// The size of each device that changes, and the groups of each interface.
    pub becomes: Pairs,
    /// The replacements that make the final template. `{image}` is the instance's AMI.
    pub edits: Pairs,
    /// Further replacements in `edited.yaml`, which `--keep` leaves out.
    pub held: Pairs,
    /// The text that only the last update of a deployment brings.
    pub rest: Option<&'static str>,
}

/// The main scenario comes first.
pub fn all() -> Vec<Scenario> {
    [of_resize_and_sync(), of_other_commands()].concat()
}

fn of_resize_and_sync() -> Vec<Scenario> {
    let padding = "# This comment takes the template over the size that can be sent inline.\n".repeat(720);
    vec![
        Scenario {
            name: "demo",
            command: "resize --size 40 --grow-filesystem",
            becomes: &[("/dev/xvda", "40")],
            edits: &[("Default: 20", "Default: 40"), ("!Ref LatestAmiId", "{image}")],
            ..Scenario::default()
        },
        Scenario { name: "large", template: Some(padding + TEMPLATE), ..two_volumes() },
        Scenario { name: "volume-first", command: "resize --size 40 --volume-first", ..plain() },
        Scenario {
            name: "volume-resource",
            command: "resize --device /dev/sdf --size 300",
            targets: &["Archive"],
            becomes: &[("/dev/sdf", "300")],
            edits: &[("Size: 200", "Size: 300")],
            ..plain()
        },
        Scenario { name: "sync", grown: &[("/dev/xvda", "40")], command: "sync", ..plain() },
        guarded(),
    ]
}

fn of_other_commands() -> Vec<Scenario> {
    vec![
        Scenario {
            name: "add-volume",
            command: "add-volume --device /dev/sdg --size 100 --delete-on-termination",
            becomes: &[("/dev/sdg", "100")],
            edits: &[NEW_DISK],
            ..plain()
        },
        Scenario {
            name: "security-groups",
            command: "security-groups --add Admin --remove Access",
            becomes: &[("eth0", "Admin")],
            edits: &[("- !Ref Access", "- !Ref Admin")],
            ..plain()
        },
        Scenario {
            name: "apply",
            command: "apply --template edited.yaml",
            becomes: &[("/dev/xvda", "40"), ("/dev/sdg", "100"), ("eth0", "Replicas")],
            edits: &[ROOT_TO_40, NEW_DISK, NEW_GROUP, ("- !Ref Access", "- !Ref Replicas")],
            ..plain()
        },
        Scenario {
            name: "deploy",
            command: "deploy --template edited.yaml --keep Database",
            held: &[("ImageId: !Ref Image", "ImageId: !Ref Image\n      KeyName: other")],
            targets: &["Alerts"],
            edits: &[
                ROOT_TO_40,
                ("VolumeSize: 50", "VolumeSize: 50\n            DeleteOnTermination: false"),
                RENAMED_TOPIC,
            ],
            rest: Some(RENAMED_TOPIC.1),
            ..plain()
        },
        Scenario {
            name: "ordinary-deploy",
            command: "deploy --template edited.yaml",
            targets: &["Alerts"],
            becomes: &[],
            edits: &[RENAMED_TOPIC],
            rest: Some(RENAMED_TOPIC.1),
            ..plain()
        },
    ]
}

pub fn plain() -> Scenario {
    Scenario {
        name: "plain",
        template: Some(TEMPLATE.to_owned()),
        command: "resize --size 40",
        becomes: &[("/dev/xvda", "40")],
        edits: &[ROOT_TO_40],
        ..Scenario::default()
    }
}

pub fn two_volumes() -> Scenario {
    Scenario {
        command: "resize --device /dev/xvda=40 --device /dev/sdb=80 --s3-bucket deployments",
        becomes: &[("/dev/xvda", "40"), ("/dev/sdb", "80")],
        edits: &[ROOT_TO_40, DATA_TO_80],
        ..plain()
    }
}

pub fn guarded() -> Scenario {
    Scenario { name: "policy", policy: Some(POLICY), command: "resize --size 40 --override-stack-policy", ..plain() }
}

impl Scenario {
    /// Empties the sandbox, and deploys the stack in it.
    pub fn set_up(&self, sandbox: &Sandbox, switches: &[(String, String)]) {
        sandbox.control("reset", json!({"demo": self.template.is_none()}));
        if let Some(template) = &self.template {
            let policy = Vec::from_iter(self.policy.map(|policy| ("StackPolicyBody", policy)));
            sandbox.try_deploy(STACK, template, &[("Password", PASSWORD)], &policy).unwrap();
        }
        for (device, size) in self.grown {
            let volume = sandbox.volume(&sandbox.physical_id(STACK, INSTANCE), device);
            sandbox.ec2("ModifyVolume", &[("VolumeId", &text(&volume["id"])), ("Size", size)]).ok();
            sandbox.settle();
            // Long enough ago for every read to show it.
            (0..3).for_each(|_| drop(sandbox.ec2("DescribeVolumes", &[])));
        }
        switches.iter().for_each(|(name, position)| sandbox.switch(name, position));
        if let Some(template) = &self.template {
            let edited = self
                .edits
                .iter()
                .chain(self.held)
                .fold(template.clone(), |text, (old, new)| text.replacen(old, new, 1));
            std::fs::write(sandbox.home().join("deployed.yaml"), template).unwrap();
            std::fs::write(sandbox.home().join("edited.yaml"), edited).unwrap();
        }
        sandbox.control("clear-calls", json!({}));
    }

    pub fn command_line(&self) -> String {
        format!("{} --stack {STACK}", self.command)
    }
}
