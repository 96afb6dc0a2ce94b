//! A colleague who works on the instance while a run is open. What they do must neither be undone nor do harm.

use std::cell::RefCell;

use serde_json::json;

use super::judge::Judge;
use crate::support::{Sandbox, members};

pub const DEVICE: &str = "/dev/sdz";
/// The calls that they make and a run makes too.
pub const ACTIONS: [&str; 4] = ["AttachVolume", "CreateVolume", "DescribeVolumes", "ModifyInstanceAttribute"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Act {
    Restart,
    /// A new AMI in the SSM parameter that the template follows.
    MoveImage,
    AttachDisk,
    Regroup,
}

/// What they have done so far.
#[derive(Default)]
pub struct Person {
    /// The group that they can choose.
    pub group: String,
    pub has_moved_image: RefCell<bool>,
    pub disk: RefCell<Option<String>>,
    /// The instance's groups before they changed them.
    pub replaced_groups: RefCell<Option<Vec<String>>>,
}

impl Person {
    pub fn act(&self, act: Act, sandbox: &Sandbox, judge: &Judge) {
        // No run can answer for what AWS does not show it yet.
        sandbox.control("end-lag", json!({}));
        let instance = &judge.instance;
        match act {
            Act::Restart => judge.baseline.restart_by_hand(instance),
            Act::MoveImage => {
                for (name, _) in members(&sandbox.state()["parameters"]) {
                    sandbox.control("parameter", json!({"name": name}));
                }
                self.has_moved_image.replace(true);
            }
            Act::AttachDisk => {
                self.disk.borrow_mut().get_or_insert_with(|| sandbox.attach_new_volume(instance, DEVICE));
            }
            Act::Regroup => {
                // An import that has begun enforces the template whatever a run does, so they act just after it.
                if members(&sandbox.state()["stacks"]).any(|(_, stack)| stack["status"] == "IMPORT_IN_PROGRESS") {
                    sandbox.settle();
                }
                self.replaced_groups.borrow_mut().get_or_insert_with(|| sandbox.groups(instance));
                sandbox.set_groups(instance, std::slice::from_ref(&self.group));
            }
        }
    }

    /// Does what a `drift` error asks for.
    pub fn put_groups_back(&self, sandbox: &Sandbox, instance: &str) {
        self.assert_work_stands(sandbox, instance);
        sandbox.set_groups(instance, &self.replaced_groups.take().expect("there is drift that nobody caused"));
    }

    #[track_caller]
    pub fn assert_work_stands(&self, sandbox: &Sandbox, instance: &str) {
        if self.disk.borrow().is_some() {
            assert_eq!(sandbox.volume(instance, DEVICE)["attachment"]["delete_on_termination"], false);
        }
        if self.replaced_groups.borrow().is_some() {
            assert_eq!(sandbox.groups(instance), std::slice::from_ref(&self.group), "their groups were overwritten");
        }
    }
}
