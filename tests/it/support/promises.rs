//! The product's promises, checked from the sandbox's side.

use std::cell::RefCell;

use serde_json::{Value, json};

use super::{MARKER, Sandbox, text};

/// The sandbox as it was before the product ran.
pub struct Baseline<'a> {
    sandbox: &'a Sandbox,
    before: Value,
    /// The instances that someone else has restarted, as they left them.
    restarted: RefCell<Value>,
}

/// Fails on a field that the sandbox does not report, where indexing would compare null with null.
#[track_caller]
fn field_of<'a>(record: &'a Value, name: &str) -> &'a Value {
    record.get(name).unwrap_or_else(|| panic!("the sandbox reports no `{name}` in {record}"))
}

/// Fails on a table that the sandbox does not report, over which a loop would check nothing.
#[track_caller]
fn members(table: &Value) -> serde_json::map::Iter<'_> {
    table.as_object().expect("the sandbox reports no such table").iter()
}

/// A stack's statements, and apart from them what the lock of a run covers: `*` for every instance, or logical ids.
fn split_policy(stack: &Value) -> (Vec<Value>, Vec<String>) {
    let document: Value =
        field_of(stack, "policy").as_str().map_or(json!({}), |text| serde_json::from_str(text).unwrap());
    let everything = json!([{"Effect": "Allow", "Action": "Update:*", "Principal": "*", "Resource": "*"}]);
    let mut statements = document.get("Statement").unwrap_or(&everything).as_array().unwrap().clone();
    let lock = match &statements[..] {
        [.., first, second] if first == second && first["Action"] == json!(["Update:Replace"]) => first.clone(),
        _ => return (statements, Vec::new()),
    };
    assert_eq!(lock["Effect"], "Deny");
    statements.truncate(statements.len() - 2);
    let resources = lock["Resource"].as_array().cloned().unwrap_or(vec![lock["Resource"].clone()]);
    (statements, resources.iter().map(|it| text(it).replace("LogicalResourceId/", "")).collect())
}

fn without_run_lock(stack: &Value) -> Vec<Value> {
    split_policy(stack).0
}

impl Sandbox {
    /// The logical ids that runs have locked, or `*` for every instance.
    pub fn locked(&self, stack: &str) -> Vec<String> {
        split_policy(&self.stack(stack)).1
    }

    /// The policy's statements, without the lock of a run.
    pub fn own_statements(&self, stack: &str) -> Value {
        without_run_lock(&self.stack(stack)).into()
    }

    pub fn baseline(&self) -> Baseline<'_> {
        Baseline { sandbox: self, before: self.state(), restarted: RefCell::default() }
    }
}

impl Baseline<'_> {
    /// Stops and starts an instance, which is then not held against the product.
    pub fn restart_by_hand(&self, id: &str) {
        self.assert_instances_unharmed();
        self.sandbox.stop_and_start(id);
        self.restarted.borrow_mut()[id] = self.sandbox.instance(id);
    }

    /// All the checks, for a run that has ended. `targets` are the logical ids that it was asked to change.
    #[track_caller]
    pub fn assert_promises(&self, targets: &[&str]) {
        self.assert_instances_unharmed();
        self.assert_others_unchanged(targets);
        self.assert_nothing_left_behind();
    }

    /// No instance was made, terminated, stopped, rebooted or reconfigured, and no volume detached or deleted.
    #[track_caller]
    pub fn assert_instances_unharmed(&self) {
        let now = self.sandbox.state();
        let ids = |state: &Value| Vec::from_iter(members(&state["instances"]).map(|(id, _)| id.clone()));
        assert_eq!(ids(&now), ids(&self.before), "the set of instances changed");
        for (id, before) in members(&self.before["instances"]) {
            let restarted = self.restarted.borrow();
            let before = restarted.get(id).unwrap_or(before);
            for field in ["state", "launch_time", "stops", "reboots", "terminations", "attributes"] {
                assert_eq!(field_of(&now["instances"][id], field), field_of(before, field), "{field} of {id}");
            }
        }
        for (id, before) in members(&self.before["volumes"]) {
            assert_eq!(field_of(&now["volumes"][id], "detachments"), &before["detachments"], "detachments of {id}");
        }
        assert_eq!(field_of(&now, "addresses"), &self.before["addresses"], "Elastic IPs");
    }

    /// After every operation since, in every stack: each resource but the targets had the same id and the same
    /// resolved properties and Metadata, a target that was present had the same id, and each output the same value.
    /// A plain output may follow a parameter that was given a new value.
    #[track_caller]
    pub fn assert_others_unchanged(&self, targets: &[&str]) {
        let now = self.sandbox.state();
        for (name, before) in members(&self.before["stacks"]) {
            let history = now["stacks"][name]["history"].as_array().expect("a stack was deleted");
            for (n, stage) in history.iter().enumerate().skip(before["history"].as_array().unwrap().len()) {
                let place = format!("in {name} after operation {n} ({})", stage["status"]);
                for (id, resource) in members(&before["resources"]) {
                    let fields: &[&str] = match (targets.contains(&id.as_str()), stage["resources"].get(id)) {
                        (true, None) => &[],
                        (true, Some(_)) => &["physical_id"],
                        (false, _) => &["physical_id", "properties", "metadata"],
                    };
                    for field in fields {
                        assert_eq!(
                            &stage["resources"][id][field],
                            field_of(resource, field),
                            "{field} of {id} {place}"
                        );
                    }
                }
                for (key, output) in members(&before["outputs"]) {
                    let changed = |(name, new): (&String, &Value)| {
                        new["value"] == stage["outputs"][key]["value"]
                            && before["parameters"][name]["value"] == output["value"]
                    };
                    if !output["export"].is_null() || !members(&stage["parameters"]).any(changed) {
                        assert_eq!(&stage["outputs"][key], output, "output {key} {place}");
                    }
                }
                // `--override-stack-policy` may swap the stored one while the run is open.
                if stage["resources"][MARKER].is_null() {
                    assert_eq!(without_run_lock(stage), without_run_lock(before), "the policy {place}");
                }
                for setting in ["tags", "role", "topics"] {
                    assert_eq!(field_of(stage, setting), field_of(before, setting), "{setting} {place}");
                }
            }
        }
    }

    /// Each stack is at rest and has all its resources, with their own policies. No marker, change set or S3 object
    /// has been added.
    #[track_caller]
    pub fn assert_nothing_left_behind(&self) {
        let now = self.sandbox.state();
        for (name, before) in members(&self.before["stacks"]) {
            let stack = &now["stacks"][name];
            let status = text(&stack["status"]);
            assert!(status.ends_with("_COMPLETE") || status == before["status"], "{name} is {status}");
            assert_eq!(without_run_lock(stack), without_run_lock(before), "the policy of {name}");
            assert!(!text(&stack["template"]).contains(MARKER), "the marker is still in {name}");
            for (id, resource) in members(&before["resources"]) {
                for field in ["physical_id", "deletion_policy", "update_replace_policy"] {
                    assert_eq!(&stack["resources"][id][field], field_of(resource, field), "{field} of {id} in {name}");
                }
            }
        }
        let is_new =
            |set: &&Value| !self.before["change_sets"].as_array().unwrap().iter().any(|old| old["id"] == set["id"]);
        assert_eq!(json!(Vec::from_iter(now["change_sets"].as_array().unwrap().iter().filter(is_new))), json!([]));
        assert_eq!(field_of(&now, "objects"), &self.before["objects"], "S3 objects");
    }
}
