//! What must be true when a run has ended, seen from the sandbox's side.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::person::{self, Person};
use super::scenario::{INSTANCE, STACK, Scenario};
use crate::support::{Baseline, MARKER, Sandbox, members, text};

/// The size of each device, and the groups of each interface (`eth0`) by logical id.
type Hardware = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum End {
    Finished,
    Partial,
    Undone,
    /// The volumes have changed, and the template has not.
    Behind,
}

pub struct Judge<'a> {
    sandbox: &'a Sandbox,
    scenario: &'a Scenario,
    pub baseline: Baseline<'a>,
    pub before: Value,
    pub instance: String,
    pub person: Person,
    /// Whether the state was lost while the stack had no marker.
    has_lost_its_run: Cell<bool>,
}

impl<'a> Judge<'a> {
    pub fn new(sandbox: &'a Sandbox, scenario: &'a Scenario) -> Self {
        let person = Person { group: sandbox.spare_group(), ..Person::default() };
        sandbox.control("clear-calls", json!({}));
        let before = sandbox.state();
        let instance = text(&before["stacks"][STACK]["resources"][INSTANCE]["physical_id"]);
        Self {
            sandbox,
            scenario,
            baseline: sandbox.baseline(),
            before,
            instance,
            person,
            has_lost_its_run: Cell::default(),
        }
    }

    pub fn has_marker(&self) -> bool {
        let stack = self.sandbox.stack(STACK);
        text(&stack["template"]).contains(MARKER) || !stack["resources"][MARKER].is_null()
    }

    /// With the state gone, a run that has begun is lost unless the stack has its marker.
    pub fn note_lost_state(&self) {
        if !self.has_marker() && !self.sandbox.writes().is_empty() {
            self.has_lost_its_run.set(true);
        }
    }

    /// Whether the stack says all that the scenario asks for.
    pub fn looks_finished(&self) -> bool {
        declared(&self.sandbox.state()) == self.wanted() && self.has_rest() != Some(false)
    }

    /// Whether the last update has been made, if the scenario has one.
    fn has_rest(&self) -> Option<bool> {
        self.scenario.rest.map(|rest| text(&self.sandbox.stack(STACK)["template"]).contains(rest))
    }

    /// Checks the promises, and tells how far the scenario got.
    #[track_caller]
    pub fn end(&self) -> End {
        self.baseline.assert_promises(&[&[INSTANCE], self.scenario.targets].concat());
        let now = self.sandbox.state();
        self.assert_each_call_counted_once(&now);
        self.person.assert_work_stands(self.sandbox, &self.instance);

        let (mut live, wanted, was) = (self.live(&now), self.wanted(), self.live(&self.before));
        live.remove(person::DEVICE);
        if self.person.replaced_groups.borrow().is_some() {
            live.extend(declared(&now).remove_entry("eth0"));
        }
        let is_known = |(name, value)| wanted.get(name) == Some(value) || was.get(name) == Some(value);
        assert!(live.iter().all(is_known), "{live:?} is neither {was:?} nor {wanted:?}");
        let end = if live == was
            && declared(&now) == declared(&self.before)
            && self.has_rest() != Some(true)
            && self.deletions(&now) == self.deletions(&self.before)
        {
            End::Undone
        } else if live != was && declared(&now) == declared(&self.before) {
            End::Behind
        } else {
            assert_eq!(declared(&now), live, "the template is not true to the instance");
            if live == wanted && self.has_rest() != Some(false) { End::Finished } else { End::Partial }
        };
        for (device, is_deleted) in self.deletions(&now) {
            let mut mappings = list(&now["stacks"][STACK]["resources"][INSTANCE]["properties"]["BlockDeviceMappings"]);
            let stated =
                mappings.find(|it| it["DeviceName"] == device.as_str()).map(|it| &it["Ebs"]["DeleteOnTermination"]);
            assert!(
                stated.is_none_or(|it| (it != "false") == is_deleted),
                "DeleteOnTermination of {device} is {is_deleted}"
            );
        }
        self.assert_text(&text(&now["stacks"][STACK]["template"]), end);
        self.assert_lock(&now);
        end
    }

    /// An instance whose properties have changed is locked, and any other is not.
    fn assert_lock(&self, now: &Value) {
        let properties = |state: &Value| state["stacks"][STACK]["resources"][INSTANCE]["properties"].clone();
        let locked = self.sandbox.locked(STACK);
        let is_denied = |call: &Value| call["action"] == "SetStackPolicy" && call["fault"] == "deny";
        // The lock by type stays if it could not be narrowed, or if the run was lost after its last operation.
        let may_stay_wide = self.has_lost_its_run.get() || self.sandbox.calls().iter().any(is_denied);
        if locked == ["*"] && may_stay_wide {
            return;
        }
        // A later run cannot tell what the lost one has changed, so it narrows that lock to every instance.
        if locked == [INSTANCE] && self.has_lost_its_run.get() {
            return;
        }
        let expected = if properties(now) == properties(&self.before) { Vec::new() } else { vec![INSTANCE] };
        assert_eq!(locked, expected, "what is locked");
    }

    /// One modification of a volume, one snapshot of it, and no disk that is not attached.
    fn assert_each_call_counted_once(&self, now: &Value) {
        let modifications = |volume: &Value| volume["modifications"].as_array().map_or(0, Vec::len);
        for (id, volume) in members(&now["volumes"]) {
            let before = &self.before["volumes"][id];
            let needed = usize::from(!before.is_null() && before["size"] != volume["size"]);
            let failed = list(&volume["modifications"]).filter(|it| it["state"] == "failed").count();
            assert_eq!(modifications(volume) - modifications(before) - failed, needed, "modifications of {id}");
            assert_eq!(volume["attachment"]["instance"], self.instance, "{id} is left behind");
            assert_eq!(volume["detachments"], 0, "detachments of {id}");
        }
        let mut snapshots = BTreeSet::new();
        for (_, snapshot) in members(&now["snapshots"]) {
            assert!(snapshots.insert(text(&snapshot["volume"])), "a second {snapshot}");
            assert_eq!(snapshot["size"], self.before["volumes"][text(&snapshot["volume"])]["size"], "a late snapshot");
        }
        let is_regrouping =
            |call: &&Value| call["action"] == "ModifyNetworkInterfaceAttribute" && call["write"] == true;
        for call in self.sandbox.calls().iter().filter(is_regrouping) {
            assert!(call["params"]["SecurityGroupId.1"].is_string(), "an interface was given no group: {call}");
        }
    }

    /// The user's text with all the edits, or short of the finish with some of them.
    fn assert_text(&self, stored: &str, end: End) {
        let image = text(&self.before["instances"][&self.instance]["image"]);
        let mut texts = vec![text(&self.before["stacks"][STACK]["template"])];
        for (old, new) in self.scenario.edits {
            let edited = Vec::from_iter(texts.iter().map(|it| it.replacen(old, &new.replace("{image}", &image), 1)));
            texts.extend(edited);
        }
        let complete = texts.last().unwrap();
        // A deployment also holds an AMI whose parameter it cannot read.
        let is_unread = |call: &Value| call["action"] == "GetParameter" && !call["fault"].is_null();
        let may_be_pinned = *self.person.has_moved_image.borrow()
            || self.scenario.rest.is_some() && self.sandbox.calls().iter().any(is_unread);
        let is_stored = |it: &String| it == stored || may_be_pinned && it.replace("!Ref Image", &image) == stored;
        // Until the last update, the properties that were edited in place lack their comments.
        let value =
            |text: &str| serde_yaml::from_str::<serde_yaml::Value>(&text.replace("!Ref Image", &image)).unwrap();
        let is_interim = |it: &String| self.scenario.rest.is_some() && value(it) == value(stored);
        let allowed = if end == End::Finished {
            is_stored(complete)
        } else {
            texts.iter().any(|it| is_stored(it) || is_interim(it))
        };
        assert!(
            allowed,
            "the final text:\n{}",
            similar::TextDiff::from_lines(complete.as_str(), stored).unified_diff()
        );
    }

    /// Whether each disk that the instance had at the start is deleted with it.
    fn deletions(&self, state: &Value) -> BTreeMap<String, bool> {
        let attachments = members(&self.before["volumes"]).map(|(id, _)| &state["volumes"][id]["attachment"]);
        attachments.map(|it| (text(&it["device"]), it["delete_on_termination"].as_bool().unwrap())).collect()
    }

    fn wanted(&self) -> Hardware {
        let mut wanted = self.live(&self.before);
        wanted.extend(self.scenario.becomes.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        wanted
    }

    fn live(&self, state: &Value) -> Hardware {
        let attached = |kind| members(&state[kind]).filter(|(_, it)| it["attachment"]["instance"] == self.instance);
        let disks = attached("volumes").map(|(_, it)| (text(&it["attachment"]["device"]), it["size"].to_string()));
        let interfaces = attached("interfaces")
            .map(|(_, it)| (format!("eth{}", it["attachment"]["index"]), group_names(state, &it["groups"])));
        disks.chain(interfaces).collect()
    }
}

/// What the stack's resolved properties say.
fn declared(state: &Value) -> Hardware {
    let resources = &state["stacks"][STACK]["resources"];
    let instance = &resources[INSTANCE]["properties"];
    let mapped = list(&instance["BlockDeviceMappings"]);
    let mut all: Hardware = mapped.map(|it| (text(&it["DeviceName"]), text(&it["Ebs"]["VolumeSize"]))).collect();
    for (_, attachment) in members(resources).filter(|(_, it)| it["type"] == "AWS::EC2::VolumeAttachment") {
        let volume = members(resources).find(|(_, it)| it["physical_id"] == attachment["properties"]["VolumeId"]);
        all.insert(text(&attachment["properties"]["Device"]), text(&volume.unwrap().1["properties"]["Size"]));
    }
    let groups = instance.get("SecurityGroupIds").unwrap_or(&instance["NetworkInterfaces"][0]["GroupSet"]);
    all.insert("eth0".into(), group_names(state, groups));
    all
}

fn group_names(state: &Value, ids: &Value) -> String {
    let resources = &state["stacks"][STACK]["resources"];
    let name = |id: &Value| members(resources).find(|(_, it)| it["physical_id"] == *id).map(|(name, _)| name.clone());
    let names: BTreeSet<_> = list(ids).map(|id| name(id).unwrap_or_else(|| text(id))).collect();
    Vec::from_iter(names).join(" ")
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
