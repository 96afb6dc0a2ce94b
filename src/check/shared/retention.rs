//! What a `DeletionPolicy` or an `UpdateReplacePolicy` means for the data in a resource.

use serde_json::Value;

use crate::schema::takes_snapshots;

pub fn fate_of_data(kind: &str, attribute: &str, policy: &Value) -> String {
    match policy.as_str() {
        Some(retain @ ("Retain" | "RetainExceptOnCreate")) => {
            format!("`{attribute}: {retain}` saves the data in the old resource, which the stack no longer manages.")
        }
        Some("Snapshot") if takes_snapshots(kind) => format!("`{attribute}: Snapshot` saves the data in a snapshot."),
        _ if takes_snapshots(kind) => format!("Nothing saves the data: its {attribute} is not `Retain` or `Snapshot`."),
        _ => format!("Nothing saves the data: its {attribute} is not `Retain`."),
    }
}
