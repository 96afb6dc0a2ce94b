//! `check --all-stacks`.

use anyhow::Result;
use futures_util::{StreamExt, stream};

use super::stacks::against_stack;
use crate::aws::{Aws, Identity, Stack, explain};
use crate::check::{CheckReport, Unreadable, check};
use crate::inspect::{Input, MARKER, Survey};
use crate::schema::{DOCUMENT, INSTANCE, SCALING_GROUP, holds_data};

const CONCURRENT_STACKS: usize = 4;

/// `checked` is called after each stack. Nested stacks are reached through the `roots`.
pub async fn check_all(aws: &Aws, identity: &Identity, mut roots: Vec<Stack>, checked: impl Fn()) -> CheckReport {
    let mut report = CheckReport::default();
    roots.sort_by(|a, b| a.name.cmp(&b.name));
    let checks = roots.into_iter().map(async |stack| (stack.name.clone(), as_it_stands(aws, identity, stack).await));
    let mut results = stream::iter(checks).buffered(CONCURRENT_STACKS);
    while let Some((stack, result)) = results.next().await {
        match result {
            Ok(part) => report.merge(part),
            Err(error) => report.unreadable.push(Unreadable { stack, error: explain(&error) }),
        }
        checked();
    }
    report
}

/// A stack with nothing to lose costs one call.
async fn as_it_stands(aws: &Aws, identity: &Identity, stack: Stack) -> Result<CheckReport> {
    let survey = Survey::of(aws, identity.clone(), stack).await?;
    let can_be_lost = |kind: &str| [INSTANCE, DOCUMENT, SCALING_GROUP].contains(&kind) || holds_data(kind);
    let mut report = CheckReport::default();
    if survey.resources.iter().any(|(id, resource)| id == MARKER || can_be_lost(&resource.kind)) {
        let subject = against_stack(aws, survey, |deployed| Ok(Input::of(deployed)), &mut report).await?;
        report.add(check(&subject));
    } else {
        report.stacks_checked += 1;
    }
    Ok(report)
}
