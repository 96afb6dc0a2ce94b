//! The parts of the runbook's commands that depend on the change. Whatever comes from a template is quoted.

use std::collections::BTreeSet;

use super::offline::{Device, Lookup, OfflinePlan, VolumeTarget, Watch};
use crate::command::{Arguments, shell_word};
use crate::plan::{ExpectedRows, INTERLOCK, Plan, Stage};
use crate::template::plain_text;
use crate::template::symbol::{Piece, Text};
use crate::text::printable;

/// One word of a command, on one line.
pub fn word(text: &str) -> String {
    shell_word(&printable(text))
}

pub fn words(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    Vec::from_iter(texts.into_iter().map(|text| word(text.as_ref()))).join(" ")
}

/// One word in which each symbol is read from the stack's parameters.
fn formula(text: &Text) -> String {
    let piece = |piece: &Piece| match piece {
        Piece::Literal(text) => word(text),
        Piece::Symbol(name) => format!("\"$(parameter {})\"", word(name)),
    };
    if text.0.is_empty() { word("") } else { text.0.iter().map(piece).collect() }
}

/// What is checked and looked up before anything changes.
pub fn checks(offline: &OfflinePlan, plan: Option<&Plan>) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(plan) = plan {
        for server in &plan.servers {
            lines.push(format!("expect_resource {}", words([server.logical_id.as_str(), &server.instance_id])));
        }
    }
    for (name, value) in &offline.premises {
        lines.push(format!("expect_parameter {}", words([name, value])));
    }
    if !offline.stage_edits.writes.is_empty() {
        lines.push("read_stack_policy".to_owned());
        if plan.is_none_or(|plan| plan.policy.is_none()) {
            lines.push("expect_no_stack_policy".to_owned());
        }
        if !offline.affected.nested.is_empty() {
            lines.push("expect_nested_stacks_locked \"$STACK\"".to_owned());
        }
    }
    for logical_id in &offline.stage_edits.released {
        let instance_type = offline.instance_types.get(logical_id).map(|text| format!(" {}", formula(text)));
        lines.push(format!("expect_no_drift {}{}", word(logical_id), instance_type.unwrap_or_default()));
    }
    for (logical_id, count) in &offline.listed_disks {
        lines.push(format!("expect_data_disks {} {count}", word(logical_id)));
    }
    for (number, disk) in (1..).zip(&offline.disks) {
        let device = match &disk.device {
            Some(Device::Named(name)) => format!(" {}", formula(name)),
            Some(Device::Root) => " root".to_owned(),
            Some(Device::Only) => " only".to_owned(),
            None => String::new(),
        };
        lines.push(format!("find_volume {number} {}{device}", word(&disk.logical_id)));
        if let Some(present) = disk.grown_from {
            lines.push(format!("expect_size {number} -eq {present}"));
        } else if let Some(target) = disk.to.size_gib {
            lines.push(format!("expect_size {number} -le {target}"));
        }
    }
    lines.extend(offline.looked_up.iter().map(|value| format!("fill {} {}", value.token(), lookup_command(value))));
    lines
}

fn lookup_command(lookup: &Lookup) -> String {
    match lookup {
        Lookup::InstanceId(id) => format!("physical_id {}", word(id)),
        Lookup::Attribute(id, attribute) => {
            let query = match attribute.as_str() {
                "AvailabilityZone" => "Placement.AvailabilityZone",
                "PrivateIp" => "PrivateIpAddress",
                "PublicIp" => "PublicIpAddress",
                same => same,
            };
            format!("attribute {}", words([id, query]))
        }
        Lookup::RootDevice(id) => format!("instance {} RootDeviceName", word(id)),
        Lookup::Image(id) => format!("image {}", word(id)),
        Lookup::LaunchImage(id) => format!("launch_image {}", word(id)),
        Lookup::Resolved(name) => format!("parameter {}", word(name)),
        Lookup::Version(key) => format!("deployed_version {}", formula(key)),
    }
}

/// Sets `$final` to the template that ends the run: `thawed`. If something in SSM has moved, `if_moved` runs next.
pub fn choose_final(offline: &OfflinePlan, thawed: &str, if_moved: &str) -> String {
    let test = |watch: &Watch| match watch {
        Watch::Parameter { name, expected } => {
            format!("still \"$(parameter_key {})\" Value {}", word(name), word(expected))
        }
        Watch::Value { key, expected } => format!("still {} Value {}", formula(key), word(expected)),
        Watch::Version { key, expected } => format!("still {} Version {}", formula(key), word(expected)),
        Watch::Premise { name, value } => format!("[ \"$(parameter {})\" = {} ]", word(name), word(value)),
        Watch::Unknown { logical_id } => format!("! warn {}", word(&format!("the AMI of {logical_id} stays frozen."))),
    };
    let tests = offline.watches.iter().map(|watch| format!("{} || {if_moved}", test(watch)));
    Vec::from_iter([format!("final={thawed}")].into_iter().chain(tests)).join("\n")
}

/// A line with `command` for each released instance.
pub fn for_each_instance(offline: &OfflinePlan, command: &str) -> String {
    offline.stage_edits.released.iter().map(|id| format!("{command} {}\n", word(id))).collect()
}

/// What is checked at the end: the instances are the same, and the volumes have their targets.
pub fn results(offline: &OfflinePlan) -> String {
    let mut lines = for_each_instance(offline, "expect_same_instance");
    for (number, disk) in (1..).zip(&offline.disks) {
        lines += &format!("await_volume {number} {}\n", target(disk));
    }
    lines
}

/// The parameters that `stage` is sent with, each after a space. A name without a value keeps its previous value.
pub fn parameter_values(offline: &OfflinePlan, stage: Stage) -> String {
    let values = offline.stage_edits.parameter_values(stage, &offline.stage_edits.intended());
    let mut arguments: Vec<_> = values.iter().map(|(name, value)| format!("{name}={value}")).collect();
    if stage == Stage::Release {
        arguments.push(INTERLOCK.0.to_owned());
    }
    arguments.iter().map(|argument| format!(" {}", word(argument))).collect()
}

/// The options of `aws ec2 modify-volume`.
pub fn target(disk: &VolumeTarget) -> String {
    let [size, volume_type, iops, throughput] = disk.to.values().map(|value| Some(printable(&plain_text(&value?))));
    Arguments::default()
        .optional("--size", size)
        .optional("--volume-type", volume_type)
        .optional("--iops", iops)
        .optional("--throughput", throughput)
        .to_string()
}

/// The two arguments of `gate`: the rows that a preview must have, and what it may modify.
pub fn expectations(offline: &OfflinePlan, stage: Stage) -> String {
    let outcome = offline.stage_edits.intended();
    let ExpectedRows { required, edited } = ExpectedRows::new(&offline.stage_edits, &offline.affected, stage, &outcome);
    let required: Vec<_> = required.iter().map(|(action, id)| format!("{action}:{id}")).collect();
    let edited = edited.into_keys().filter(|(id, _)| offline.modifiable.contains(*id));
    let allowed: BTreeSet<_> =
        edited.map(|(id, name)| format!("{id}.{name}")).chain(offline.modifiable.clone()).collect();
    words([required.join(" "), Vec::from_iter(allowed).join(" ")])
}
