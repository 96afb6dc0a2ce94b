//! CloudFormation's quotas, with what the run adds counted. Meeting one later would leave the instance outside.

use serde_json::Value;

use crate::plan::model::Remarks;
use crate::plan::policy::POLICY_LIMIT;
use crate::plan::stages::{Stage, StageEdits};
use crate::problem::{Code, Problem};

const MOST_IMPORTS: usize = 200;
const MOST_RESOURCES: usize = 500;
const MOST_PARAMETERS: usize = 200;
const MOST_ATTRIBUTES_IN_A_MAP: usize = 200;
/// From here on, a root volume needs GPT.
const BEYOND_MBR_GIB: u32 = 2048;

fn count(node: &Value) -> usize {
    node.as_object().map_or(0, serde_json::Map::len)
}

fn members(node: &Value) -> impl Iterator<Item = &Value> {
    node.as_object().into_iter().flat_map(serde_json::Map::values)
}

pub fn check_imports(released: &[String]) -> Result<(), Problem> {
    let imports = released.len();
    if imports <= MOST_IMPORTS {
        return Ok(());
    }
    let message =
        format!("this run would import {imports} instances, and CloudFormation allows {MOST_IMPORTS} at once");
    Err(Problem::new(Code::Unsupported, message).hint("Change them in several runs, with `--resource`."))
}

/// `root` is the template of `stage`.
pub fn check_counts(root: &Value, stage_edits: &StageEdits, stage: Stage) -> Result<(), Problem> {
    check_imports(&stage_edits.released)?;
    let adds_entries = stage_edits.overrides().any(|overrides| !overrides.is_empty());
    let entries = if adds_entries { most_entries_in_a_map(root) } else { 0 };
    let counts = [
        ("resources", count(&root["Resources"]), MOST_RESOURCES),
        ("parameters", count(&root["Parameters"]), MOST_PARAMETERS),
        ("entries in one map", entries, MOST_ATTRIBUTES_IN_A_MAP),
    ];
    let Some((what, count, limit)) = counts.into_iter().find(|(_, count, limit)| count > limit) else { return Ok(()) };
    let message =
        format!("with what this run adds, `{}` has {count} {what}, and CloudFormation allows {limit}", stage.name());
    Err(Problem::new(Code::TemplateTooLarge, message)
        .hint(format!("Take {} of them out of the template, and deploy that first.", count - limit)))
}

/// The limit holds for the rows of each map, and for the entries of each row.
fn most_entries_in_a_map(root: &Value) -> usize {
    let mut most = 0;
    for map in members(&root["Mappings"]) {
        most = most.max(count(map));
        for row in members(map) {
            most = most.max(count(row));
        }
    }
    most
}

/// The trial needs one resource more than the marker, and a full stack can do without it.
pub fn has_room_for_trial(root: &Value, stage_edits: &StageEdits, remarks: &mut Remarks) -> bool {
    let has_room = stage_edits.released.is_empty() || count(&root["Resources"]) + 2 <= MOST_RESOURCES;
    if !has_room {
        remarks
            .warnings
            .push("The stack is too full for a trial import, so the import is not tried beforehand.".to_owned());
    }
    has_room
}

pub fn check_guard(guard: &str) -> Result<(), Problem> {
    if guard.len() <= POLICY_LIMIT {
        return Ok(());
    }
    let message = format!(
        "the temporary stack policy of this run needs {} bytes, and CloudFormation allows {POLICY_LIMIT}",
        guard.len()
    );
    Err(Problem::new(Code::TemplateTooLarge, message).hint("Change fewer instances in one run, with `--resource`."))
}

/// For a root volume whose partition table nobody has looked at.
pub fn warn_of_mbr(logical_id: &str, from_gib: u32, to_gib: u32) -> Option<String> {
    if from_gib >= BEYOND_MBR_GIB || to_gib < BEYOND_MBR_GIB {
        return None;
    }
    Some(format!(
        "A root volume with an MBR partition table ends at {} GiB. If {logical_id} has one, it cannot use the \
         rest, and may no longer boot. Check for GPT first: `resize --grow-filesystem --dry-run` looks at the \
         partition table.",
        BEYOND_MBR_GIB - 1
    ))
}
