//! Only the import would refuse a misspelt key in a mapping, and by then the instance is out of its stack.

use serde_json::Value;

use crate::problem::{Code, Problem};

const ENTRY_KEYS: [&str; 4] = ["DeviceName", "Ebs", "NoDevice", "VirtualName"];
const EBS_KEYS: [&str; 8] =
    ["DeleteOnTermination", "Encrypted", "Iops", "KmsKeyId", "SnapshotId", "Throughput", "VolumeSize", "VolumeType"];

pub fn check_mapping_keys(mapping: &Value, device: &str) -> Result<(), Problem> {
    check_keys(mapping, &ENTRY_KEYS, device)
}

pub fn check_ebs_keys(ebs: &Value, device: &str) -> Result<(), Problem> {
    check_keys(ebs, &EBS_KEYS, device)
}

fn check_keys(block: &Value, known: &[&str], device: &str) -> Result<(), Problem> {
    let Some(block) = block.as_object() else { return Ok(()) };
    let Some(key) = block.keys().find(|key| !known.contains(&key.as_str())) else { return Ok(()) };
    Err(Problem::new(Code::BadTemplate, format!("the mapping {device} has the unknown key {key}"))
        .hint(format!("Use only these keys there: {}.", known.join(", "))))
}
