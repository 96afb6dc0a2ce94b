//! One change to many stacks.

mod edits;
mod order;
mod planning;
mod stopping;

use std::ops::Deref;

use serde_json::{Value, json};

use crate::resize::fixtures::SERVER;
use crate::resize::scene::{ROOT, before, words};
use crate::support::{Sandbox, members, text};

const TO_GP3: &str = "resize --stack app-* --all --from-type gp2 --type gp3";
const TEMPLATE: &str = "app.yaml";

fn gp2_server() -> String {
    SERVER.replace("<<8|16>>", "8") + "            VolumeType: <<gp2|gp3>>\n"
}

/// The stacks `app-1`, `app-2` and so on, from one template file.
struct Fleet {
    sandbox: Sandbox,
    names: Vec<String>,
}

impl Deref for Fleet {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Fleet {
    fn new(stacks: usize) -> Self {
        Self::of(&gp2_server(), stacks)
    }

    fn of(fixture: &str, stacks: usize) -> Self {
        let fleet = Self { sandbox: Sandbox::empty(), names: (1..=stacks).map(|n| format!("app-{n}")).collect() };
        std::fs::write(fleet.home().join(TEMPLATE), before(fixture)).unwrap();
        fleet.names.iter().for_each(|name| fleet.deploy(name, &before(fixture), &[]));
        fleet
    }

    #[track_caller]
    fn reply(&self, exit: i32, line: &str) -> Value {
        self.run(&words(&format!("{line} --yes --json"))).assert_exit(exit).json()
    }

    fn source(&self) -> String {
        std::fs::read_to_string(self.home().join(TEMPLATE)).unwrap()
    }

    /// With no change at all, CloudFormation would not take it.
    fn source_with_another_edit(&self) -> String {
        self.source().replacen("Resources:\n", "Resources:\n  Later: {Type: 'AWS::SNS::Topic'}\n", 1)
    }

    fn root(&self, stack: &str) -> Value {
        self.volume(&self.physical_id(stack, "Server"), ROOT)
    }

    /// That field of each stack's root volume.
    fn roots(&self, field: &str) -> Value {
        self.names.iter().map(|name| self.root(name)[field].take()).collect()
    }

    /// EC2 will refuse to modify the stack's volume.
    fn spend_modifications(&self, stack: &str, used: u32) {
        self.control("volume", json!({"id": self.root(stack)["id"], "used": used}));
    }

    /// Deploys the template file to each stack, with the values that `report` gives it. No instance or disk may change.
    #[track_caller]
    fn assert_next_deployment_is_harmless(&self, report: &Value) {
        let (baseline, volumes) = (self.baseline(), self.state()["volumes"].take());
        for own in report["edits"].as_array().unwrap().iter().flat_map(|merged| merged["stacks"].as_array().unwrap()) {
            let values = Vec::from_iter(members(&own["edits"]["parameters"]).map(|(name, value)| (name, text(value))));
            let values = Vec::from_iter(values.iter().map(|(name, value)| (name.as_str(), value.as_str())));

            self.try_deploy(&text(&own["stack"]), &self.source_with_another_edit(), &values, &[]).unwrap();
        }
        baseline.assert_instances_unharmed();
        assert_eq!(self.state()["volumes"], volumes);
    }
}

/// By stack.
fn standings(reply: &Value) -> Value {
    let stacks = reply["fleet"]["stacks"].as_array().unwrap();
    stacks.iter().map(|stack| (text(&stack["stack"]), stack["standing"].clone())).collect()
}
