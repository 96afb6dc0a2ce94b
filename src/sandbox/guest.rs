//! Run Command, and a guest that executes nothing: it reads the assignments at the top of a script, and prints the
//! result line that the script would.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::ec2::InstanceState;
use super::request::Params;
use super::timing::Wait;
use super::wire::{ApiError, ApiResult};
use super::world::World;

const GIB: u64 = 1 << 30;

/// An instance's SSM agent. An instance without one is not a managed node.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Guest {
    offline: bool,
    /// If not that of the instance's AMI.
    windows: Option<bool>,
    probe: Outcome,
    grow: Outcome,
    /// The size in GiB of the file system on each volume that it has grown.
    #[serde(skip_deserializing)]
    filesystems: BTreeMap<String, u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    #[default]
    Works,
    Manual,
    Blocked,
    Failed,
    /// The agent cannot even write the script (RECORDED, amazon-ssm-agent#90).
    DiskFull,
    /// The command is never delivered.
    TimedOut,
    /// The agent looks online, and answers nothing (RECORDED, amazon-ssm-agent#289).
    Silent,
}

impl Outcome {
    /// The invocation, if no script gets to run.
    fn without_running(self) -> Option<Value> {
        match self {
            Self::DiskFull => Some(invocation("Failed", -1, "", "failed to create script file.")),
            Self::TimedOut => Some(invocation("TimedOut", -1, "", "")),
            Self::Silent => Some(invocation("InProgress", -1, "", "")),
            Self::Works | Self::Manual | Self::Blocked | Self::Failed => None,
        }
    }
}

/// A disk was 97% full at its first size.
fn used_bytes(first_gib: u64) -> u64 {
    first_gib * GIB / 100 * 97
}

#[derive(Clone, Serialize)]
pub struct Command {
    id: String,
    instance: String,
    document: String,
    /// The assignments at the top of the script.
    values: BTreeMap<String, String>,
    /// The invocation's final members, once it has run.
    result: Option<Value>,
    #[serde(skip)]
    visible: bool,
    #[serde(skip)]
    wait: Wait,
}

impl World {
    /// A stopped node is not listed (DOC).
    fn managed_node(&self, id: &str) -> Option<(&Guest, bool)> {
        let instance = self.ec2.instance(id).ok().filter(|instance| instance.state == InstanceState::Running)?;
        self.ssm.guests.get(id).map(|guest| (guest, guest.windows.unwrap_or(instance.windows)))
    }

    pub(super) fn describe_instance_information(&self, params: &Params) -> Value {
        let mut wanted = params.filter_values("Filters", ("Key", "InstanceIds"), "Values");
        wanted.extend(params.filter_values("InstanceInformationFilterList", ("key", "InstanceIds"), "valueSet"));
        let describe = |id: &String| {
            let (guest, windows) = self.managed_node(id)?;
            Some(json!({
                "InstanceId": id,
                "PingStatus": if guest.offline { "ConnectionLost" } else { "Online" },
                "PlatformType": if windows { "Windows" } else { "Linux" },
                "ResourceType": "EC2Instance",
            }))
        };
        let listed = self.ssm.guests.keys().filter(|id| wanted.is_empty() || wanted.contains(id));
        json!({"InstanceInformationList": listed.filter_map(describe).collect::<Value>()})
    }

    pub(super) fn send_command(&mut self, params: &Params) -> ApiResult {
        let (document, instances) = (params.require("DocumentName")?, params.list("InstanceIds"));
        // DOC, the API model.
        if params.get("Comment").is_some_and(|comment| comment.chars().count() > 100) || instances.is_empty() {
            return Err(ApiError::new(
                "ValidationException",
                "A command needs instances, and a comment of at most 100 characters",
            ));
        }
        for id in &instances {
            let Some((_, windows)) = self.managed_node(id).filter(|(guest, _)| !guest.offline) else {
                let message = format!("Instances [[{id}]] not in a valid state for account {}", self.scope.account);
                return Err(ApiError::new("InvalidInstanceId", message));
            };
            if document != if windows { "AWS-RunPowerShellScript" } else { "AWS-RunShellScript" } {
                return Err(ApiError::new(
                    "UnsupportedPlatformType",
                    format!("Cannot run {document} on instance {id}"),
                ));
            }
        }
        let script = params.list("Parameters.commands").join("\n");
        let assignment = |line: &str| {
            let (name, value) = line.trim_start_matches('$').split_once('=')?;
            Some((name.trim().to_string(), value.trim().strip_prefix('\'')?.strip_suffix('\'')?.to_string()))
        };
        let id = uuid::Uuid::new_v4().to_string();
        self.ssm.commands.extend(instances.iter().map(|instance| Command {
            id: id.clone(),
            instance: instance.clone(),
            document: document.into(),
            values: script.lines().map_while(assignment).collect(),
            result: None,
            visible: false,
            wait: Wait::new(self.timing.command),
        }));
        let command = json!({"CommandId": id, "DocumentName": document, "InstanceIds": instances, "Status": "Pending"});
        Ok(json!({"Command": command}))
    }

    /// The call is eventually consistent, so the first one finds nothing; the output is empty until the end (DOC).
    pub(super) fn get_command_invocation(&mut self, params: &Params) -> ApiResult {
        let (id, instance) = (params.require("CommandId")?, params.require("InstanceId")?);
        let missing = || ApiError::new("InvocationDoesNotExist", "");
        let at = self.ssm.commands.iter().position(|it| it.id == id && it.instance == instance).ok_or_else(missing)?;
        let command = &mut self.ssm.commands[at];
        if !std::mem::replace(&mut command.visible, true) {
            return Err(missing());
        }
        if command.wait.is_over() && command.result.is_none() {
            let values = command.values.clone();
            self.ssm.commands[at].result = Some(self.run_script(instance, &values));
        }
        let command = &mut self.ssm.commands[at];
        command.wait.see();
        let mut answer = command.result.clone().unwrap_or_else(|| invocation("InProgress", -1, "", ""));
        answer["CommandId"] = id.into();
        answer["InstanceId"] = instance.into();
        Ok(answer)
    }

    /// The root is at `/` or `C:\`, and the others at `/data`, `/data2` or `D:\`, `E:\` in the order of their devices.
    fn list_mounts(&self, instance: &str) -> Value {
        let Some((guest, windows)) = self.managed_node(instance) else { return invocation("TimedOut", -1, "", "") };
        if let Some(unanswered) = guest.probe.without_running() {
            return unanswered;
        }
        let root_device = self.ec2.instance(instance).map(|found| found.root_device.as_str()).unwrap_or_default();
        let mut attached = self.ec2.attachments_of(instance);
        attached.sort_by_key(|(_, attachment)| attachment.device != root_device);
        let mut lines = String::new();
        for ((id, _), number) in attached.into_iter().zip(0..20) {
            let mount_point = match number {
                _ if windows => format!("{}:\\", char::from(b'C' + number)),
                0 => "/".to_owned(),
                1 => "/data".to_owned(),
                _ => format!("/data{number}"),
            };
            let first = self.ec2.volumes[id].first_size();
            let (size, used) = (guest.filesystems.get(id).copied().unwrap_or(first) * GIB, used_bytes(first));
            lines += &format!("cfn-inplace-mount: {id} {size} {used} {} {mount_point}\n", size - used);
        }
        invocation("Success", 0, &lines, "")
    }

    fn run_script(&mut self, instance: &str, values: &BTreeMap<String, String>) -> Value {
        let value = |name: &str| values.get(name).map(String::as_str).unwrap_or_default();
        if value("mode") == "mounts" {
            return self.list_mounts(instance);
        }
        let gib = |name: &str| value(name).parse::<u32>().map(u64::from).unwrap_or_default();
        let windows = self.managed_node(instance).is_some_and(|(_, windows)| windows);
        let root_device = self.ec2.instance(instance).map(|found| found.root_device.clone()).unwrap_or_default();
        let volume = self.ec2.volumes.get(value("volume_id"));
        let disk =
            volume.and_then(|volume| Some((volume, volume.attachment.as_ref().filter(|to| to.instance == instance)?)));
        let guest = self.ssm.guests.entry(instance.into()).or_default();
        let probing = value("mode") == "probe";
        let outcome = if probing { guest.probe } else { guest.grow };
        if let Some(unanswered) = outcome.without_running() {
            return unanswered;
        }
        let mut report = match (outcome, disk) {
            (Outcome::Failed, _) => bare_report("failed", "growpart failed."),
            (Outcome::Blocked, _) => bare_report("blocked", "Another partition lies behind this one."),
            (Outcome::Manual, _) => {
                json!({"verdict": "manual", "message": "The disk uses LUKS.", "commands": ["cryptsetup resize data"]})
            }
            (_, None) => bare_report("failed", "No disk here is that volume."),
            (_, Some((volume, _))) if !probing && volume.performance.size < gib("size_gib") => {
                bare_report("failed", "The disk has not reached its new size.")
            }
            (_, Some((volume, attachment))) => {
                let (first, size) = (volume.first_size(), volume.performance.size);
                let before = guest.filesystems.get(value("volume_id")).copied().unwrap_or(first);
                let free = |size: u64| size * GIB - used_bytes(first);
                let (verdict, message) = match (probing, size > before) {
                    (true, _) => ("ready", "The file system can be grown."),
                    (false, true) => ("grown", "The file system was grown."),
                    (false, false) => ("unchanged", "The file system already fills the disk."),
                };
                if !probing {
                    guest.filesystems.insert(value("volume_id").into(), size);
                }
                let mount_points = if windows { ["D:\\", "C:\\"] } else { ["/data", "/"] };
                json!({
                    "verdict": verdict,
                    "message": message,
                    "mount_point": mount_points[usize::from(attachment.device == root_device)],
                    "free_before": free(before),
                    "free_after": (!probing).then(|| free(size)),
                })
            }
        };
        report["filesystem"] = if windows { "NTFS" } else { "xfs" }.into();
        invocation_printing(&report)
    }
}

fn bare_report(verdict: &str, message: &str) -> Value {
    json!({"verdict": verdict, "message": message})
}

fn invocation_printing(report: &Value) -> Value {
    let (status, code) = if report["verdict"] == "failed" { ("Failed", 1) } else { ("Success", 0) };
    invocation(status, code, &format!("cfn-inplace-result: {report}\n"), "")
}

fn invocation(status: &str, code: i32, stdout: &str, stderr: &str) -> Value {
    json!({
        "Status": status,
        "StatusDetails": if status == "TimedOut" { "DeliveryTimedOut" } else { status },
        "ResponseCode": code,
        "StandardOutputContent": stdout,
        "StandardErrorContent": stderr,
    })
}
