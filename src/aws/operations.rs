//! A stack's events, and the operations that they make up.

use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, Utc};
use regex::regex;

use super::stacks::Stack;
use super::{Aws, AwsResult, non_empty, text, time, word};

#[derive(Clone, Debug)]
pub struct StackEvent {
    pub id: String,
    pub logical_id: String,
    pub physical_id: String,
    pub status: String,
    pub reason: Option<String>,
    pub token: Option<String>,
    pub is_stack: bool,
    /// The resolved properties of the resource, as JSON.
    pub properties: Option<String>,
    pub time: Option<DateTime<Utc>>,
}

impl StackEvent {
    /// One operation can have several such events: transforms, hooks and consistency checks each add one.
    fn may_start_operation(&self) -> bool {
        let verb = self.status.strip_suffix("_IN_PROGRESS");
        self.is_stack && matches!(verb, Some("CREATE" | "UPDATE" | "IMPORT" | "DELETE"))
    }

    fn is_at_rest(&self) -> bool {
        self.is_stack && (!self.status.ends_with("_IN_PROGRESS") || self.status.starts_with("REVIEW"))
    }
}

/// One create, update or import, with any rollback of it.
#[derive(Clone, Debug)]
pub struct Operation {
    /// The id of the first event.
    pub id: String,
    pub token: Option<String>,
    /// Oldest first.
    pub events: Vec<StackEvent>,
}

impl fmt::Display for StackEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(time) = self.time {
            write!(f, "{} ", time.format("%H:%M:%SZ"))?;
        }
        write!(f, "{} {}", self.logical_id, self.status)?;
        if let Some(reason) = &self.reason {
            write!(f, ": {reason}")?;
        }
        Ok(())
    }
}

impl Operation {
    /// All that the description of `stack` tells of its last operation.
    pub fn ending_in(stack: &Stack) -> Self {
        let event = StackEvent {
            id: String::new(),
            logical_id: stack.name.clone(),
            physical_id: stack.id.clone(),
            status: stack.status.clone(),
            reason: non_empty(Some(&stack.status_reason)),
            token: None,
            is_stack: true,
            properties: None,
            time: stack.updated,
        };
        Self { id: String::new(), token: None, events: vec![event] }
    }

    pub fn status(&self) -> &str {
        self.events.iter().rfind(|event| event.is_stack).map_or("", |event| &event.status)
    }

    pub fn is_running(&self) -> bool {
        self.status().ends_with("_IN_PROGRESS")
    }

    pub fn succeeded(&self) -> bool {
        self.is_deployment() || self.status() == "IMPORT_COMPLETE"
    }

    /// A create or update that succeeded. An import does not count, since it evaluates no other resource anew.
    pub fn is_deployment(&self) -> bool {
        matches!(self.status(), "CREATE_COMPLETE" | "UPDATE_COMPLETE")
    }

    pub fn is_import(&self) -> bool {
        self.status().starts_with("IMPORT")
    }

    /// A run's tokens are `cfn-inplace-<run>-<step>-<number>`.
    pub fn is_step_of_a_run(&self, step: &str) -> bool {
        let rest = self.token.as_deref().and_then(|token| token.strip_prefix("cfn-inplace-"));
        rest.is_some_and(|rest| rest.split('-').any(|word| word == step))
    }

    pub fn started(&self) -> Option<DateTime<Utc>> {
        self.events.first()?.time
    }

    pub fn rolled_back(&self) -> bool {
        self.status().ends_with("ROLLBACK_COMPLETE")
    }

    /// A sentence for each resource that an update could not delete. CloudFormation calls such an update complete.
    pub fn failed_deletions(&self) -> Vec<String> {
        let last_events = BTreeMap::from_iter(self.events.iter().map(|event| (&event.physical_id, event)));
        let failed = last_events.into_values().filter(|event| event.status == "DELETE_FAILED");
        failed
            .map(|event| {
                let reason = event.reason.as_deref().unwrap_or("CloudFormation gives no reason.");
                format!(
                    "{} ({}) could not be deleted, and is left outside the stack: {reason}",
                    event.logical_id, event.physical_id
                )
            })
            .collect()
    }

    /// What went wrong first. The cancellations that follow it say nothing.
    pub fn first_failure(&self) -> Option<String> {
        for event in &self.events {
            let is_failure = event.status.ends_with("_FAILED") || event.is_stack && event.status.contains("ROLLBACK");
            let Some(reason) = &event.reason else { continue };
            let is_cancellation = !event.is_stack && regex!(r"^Resource \w+ cancelled\.?$").is_match(reason);
            if is_failure && !is_cancellation {
                return Some(format!("{}: {reason}", event.logical_id));
            }
        }
        None
    }
}

/// Cuts events, newest first, into operations.
#[derive(Default)]
struct OperationSplitter {
    events: Vec<StackEvent>,
    /// How many of the events belong to the operation: all up to the oldest so far that may be its start.
    length: Option<usize>,
}

impl OperationSplitter {
    /// Returns the operations that are now known to be whole.
    fn take(&mut self, event: StackEvent) -> Vec<Operation> {
        let mut whole = Vec::new();
        if event.is_at_rest() {
            whole.extend(self.cut());
        }
        let may_start = event.may_start_operation();
        let is_asked_for = event.reason.as_deref() == Some("User Initiated");
        self.events.push(event);
        if may_start {
            self.length = Some(self.events.len());
            if is_asked_for {
                whole.extend(self.cut());
            }
        }
        whole
    }

    fn cut(&mut self) -> Option<Operation> {
        let events: Vec<_> = self.events.drain(..self.length.take()?).rev().collect();
        let first = events.first()?;
        Some(Operation { id: first.id.clone(), token: first.token.clone(), events })
    }
}

/// The first page of a stack's events, newest first.
pub struct EventPage(Vec<StackEvent>);

impl EventPage {
    /// The end of the newest operation. Its `id` is that of the newest event.
    pub fn newest_operation(&self) -> Option<Operation> {
        let newest = self.0.first()?;
        let events = self.0.iter().rev().filter(|event| event.token == newest.token).cloned().collect();
        Some(Operation { id: newest.id.clone(), token: newest.token.clone(), events })
    }

    /// The operations after the one with `id`, oldest first. `None` if the page does not reach back to its start.
    pub fn operations_after(self, id: &str) -> Option<Vec<Operation>> {
        let mut splitter = OperationSplitter::default();
        let mut later = Vec::new();
        for operation in self.0.into_iter().flat_map(|event| splitter.take(event)) {
            if operation.id == id {
                later.reverse();
                return Some(later);
            }
            later.push(operation);
        }
        None
    }
}

impl Aws {
    /// The stack's operations, newest first, down to and including the first one for which `last` is true.
    pub async fn operations(&self, stack_id: &str, last: impl Fn(&Operation) -> bool) -> AwsResult<Vec<Operation>> {
        let mut all = Vec::new();
        let mut splitter = OperationSplitter::default();
        let mut has_last = false;
        let send =
            |token| self.cloudformation.describe_stack_events().stack_name(stack_id).set_next_token(token).send();
        self.read_pages("cloudformation:DescribeStackEvents", send, |page| {
            for operation in page.stack_events().iter().flat_map(|raw| splitter.take(stack_event(raw, stack_id))) {
                has_last = last(&operation);
                all.push(operation);
                if has_last {
                    return None;
                }
            }
            page.next_token()
        })
        .await?;
        if !has_last {
            all.extend(splitter.cut());
        }
        Ok(all)
    }

    pub async fn latest_operation(&self, stack_id: &str) -> AwsResult<Option<Operation>> {
        Ok(self.operations(stack_id, |_| true).await?.pop())
    }

    pub async fn newest_events(&self, stack_id: &str) -> AwsResult<EventPage> {
        let send = || self.cloudformation.describe_stack_events().stack_name(stack_id).send();
        let reply = self.read("cloudformation:DescribeStackEvents", send).await?;
        Ok(EventPage(reply.stack_events().iter().map(|raw| stack_event(raw, stack_id)).collect()))
    }
}

fn stack_event(raw: &aws_sdk_cloudformation::types::StackEvent, stack_id: &str) -> StackEvent {
    StackEvent {
        id: text(raw.event_id()),
        logical_id: text(raw.logical_resource_id()),
        physical_id: text(raw.physical_resource_id()),
        status: word(raw.resource_status()),
        reason: non_empty(raw.resource_status_reason()),
        token: non_empty(raw.client_request_token()),
        is_stack: raw.physical_resource_id() == Some(stack_id),
        properties: non_empty(raw.resource_properties()),
        time: time(raw.timestamp()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of events in each operation, oldest first.
    fn lengths(oldest_first: &[(&str, &str)]) -> Vec<usize> {
        let mut splitter = OperationSplitter::default();
        let event = |(status, reason): &(&str, &str)| StackEvent {
            id: String::new(),
            logical_id: "web".into(),
            physical_id: String::new(),
            status: status.to_string(),
            reason: non_empty(Some(reason)),
            token: None,
            properties: None,
            is_stack: true,
            time: None,
        };
        let mut all: Vec<_> = oldest_first.iter().rev().flat_map(|found| splitter.take(event(found))).collect();
        all.extend(splitter.cut());
        all.iter().rev().map(|operation| operation.events.len()).collect()
    }

    #[test]
    fn progress_reports_start_no_operation() {
        for start in ["User Initiated", ""] {
            let events = [
                ("REVIEW_IN_PROGRESS", start),
                ("CREATE_IN_PROGRESS", start),
                ("CREATE_IN_PROGRESS", "Eventual consistency check initiated"),
                ("CREATE_COMPLETE", ""),
                ("UPDATE_IN_PROGRESS", start),
                ("UPDATE_IN_PROGRESS", "Transformation succeeded"),
                ("UPDATE_ROLLBACK_IN_PROGRESS", ""),
                ("UPDATE_ROLLBACK_FAILED", ""),
                ("UPDATE_ROLLBACK_IN_PROGRESS", start),
                ("UPDATE_ROLLBACK_COMPLETE", ""),
                ("IMPORT_IN_PROGRESS", start),
            ];
            assert_eq!(lengths(&events), [3, 6, 1]);
        }
    }
}
