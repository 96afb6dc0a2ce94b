//! What a stack's instances and volumes were before runs changed them. CloudFormation keeps no earlier template, but
//! each event of a resource has the properties that it was given.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;

use crate::aws::{Aws, Operation};

/// How many operations are read at most, the newest first.
const MOST_OPERATIONS: usize = 500;

#[derive(Default)]
pub struct RunHistory {
    /// By logical id, the properties before and after each run.
    changed_by_runs: BTreeMap<String, Vec<[Value; 2]>>,
    /// The resources for which a run may be missing from `changed_by_runs`.
    uncertain: BTreeSet<String>,
    /// Whether the events were read back to the stack's creation.
    is_whole: bool,
}

impl RunHistory {
    pub async fn read(aws: &Aws, stack_id: &str) -> Result<Self> {
        let count = Cell::new(0);
        let is_one_too_many = |_: &Operation| {
            count.set(count.get() + 1);
            count.get() == MOST_OPERATIONS + 1
        };
        let operations = aws.operations(stack_id, is_one_too_many).await?;
        let mut history = Self { is_whole: operations.len() <= MOST_OPERATIONS, ..Self::default() };
        let mut latest: BTreeMap<&String, Option<Value>> = BTreeMap::new();
        for operation in operations.iter().rev().filter(|operation| operation.succeeded()) {
            // An instance that is retained has only a `DELETE_SKIPPED`.
            let ends = operation.events.iter().filter(|event| !event.is_stack && !event.status.starts_with("DELETE"));
            let last_events = BTreeMap::from_iter(ends.map(|event| (&event.logical_id, event)));
            for (logical_id, event) in last_events {
                let after: Option<Value> = event.properties.as_ref().and_then(|text| serde_json::from_str(text).ok());
                let before = latest.insert(logical_id, after.clone()).flatten();
                if !makes_a_runs_changes(operation) {
                    continue;
                }
                match before.zip(after) {
                    Some(both) => history.changed_by_runs.entry(logical_id.clone()).or_default().push(both.into()),
                    None => {
                        history.uncertain.insert(logical_id.clone());
                    }
                }
            }
        }
        Ok(history)
    }

    /// Whether a run found the resource with properties that pass `test`, and left it with others. `None` if the events
    /// cannot tell.
    pub fn has_had(&self, logical_id: &str, test: impl Fn(&Value) -> bool) -> Option<bool> {
        let mut runs = self.changed_by_runs.get(logical_id).into_iter().flatten();
        if runs.any(|[before, after]| test(before) && !test(after)) {
            return Some(true);
        }
        let is_certain = self.is_whole && !self.uncertain.contains(logical_id);
        if is_certain { Some(false) } else { None }
    }
}

/// An instance gets its new values in an import, and a volume resource in `restore`.
fn makes_a_runs_changes(operation: &Operation) -> bool {
    operation.is_import() || operation.is_step_of_a_run("restore")
}
