//! Reading stacks for `check`.

use std::collections::BTreeMap;

use anyhow::Result;
use futures_util::{StreamExt, stream};

use crate::aws::{Aws, Identity, Stack, explain};
use crate::check::{Baseline, CheckReport, Live, Unreadable, check};
use crate::diff::Input;
use crate::inspect::{Deployed, Gaps, Settings, Survey, each, find_stack};
use crate::plan::MARKER;
use crate::problem::Problem;
use crate::schema::{DOCUMENT, NESTED_STACK};

const CONCURRENT_STACKS: usize = 4;

/// What to compare: what `new` would deploy to the stack, and the stack.
pub async fn read_baseline(
    aws: &Aws,
    survey: Survey,
    new: impl FnOnce(&Deployed) -> Result<Input, Problem>,
    report: &mut CheckReport,
) -> Result<(Input, Baseline)> {
    let gaps = Gaps::default();
    let mut deployed = Deployed::read(aws, survey, None, &gaps).await?;
    let new = new(&deployed)?;
    if deployed.scope.exports.is_empty() && new.file.is_some() && new.template.text().contains("ImportValue") {
        deployed.scope.exports = gaps.tolerate(aws.exports().await, "imported values are unknown")?.unwrap_or_default();
    }

    let mut ssm = deployed.ssm.clone();
    let names: Vec<_> = new.ssm_names(&deployed).into_iter().filter(|name| !ssm.contains_key(name)).collect();
    let found = each(names.iter().map(async |name| {
        gaps.tolerate(aws.ssm_parameter(name).await, "it is unknown whether values from SSM have moved")
    }));
    let found = found.await?;
    ssm.extend(names.into_iter().zip(found).filter_map(|(name, found)| Some((name, found?))));

    let mut launched = BTreeMap::new();
    for (logical_id, instance) in deployed.survey.instances.iter().filter(|(_, instance)| instance.is_alive()) {
        let tag = |name| instance.tags.get(&format!("aws:ec2launchtemplate:{name}"));
        let Some((id, version)) = tag("id").zip(tag("version")) else { continue };
        let source = aws.launch_template(id, version).await;
        let Some(source) = gaps.tolerate(source, "a launch template cannot be compared with its instance")? else {
            continue;
        };
        let settings =
            if source.settings.is_empty() { Settings::default() } else { Settings::read(aws, instance, &gaps).await? };
        launched.insert(logical_id.clone(), (source, settings));
    }
    report.stacks_checked += 1;
    report.note(gaps.into_warnings());
    Ok((new, Baseline::Stack(Box::new(Live { deployed, ssm, launched }))))
}

/// Updating a stack updates its nested stacks, so what has moved in them counts too.
pub async fn check_children(aws: &Aws, parent: &Survey, report: &mut CheckReport) {
    let mut waiting = children(parent);
    while let Some(id) = waiting.pop() {
        let checked = async { as_it_stands(aws, &parent.identity, find_stack(aws, &id).await?).await };
        match checked.await {
            Ok((part, more)) => {
                report.merge(part);
                waiting.extend(more);
            }
            Err(error) => report.unreadable.push(Unreadable { stack: id, error: explain(&error) }),
        }
    }
}

/// `checked` is called after each stack.
pub async fn check_all(aws: &Aws, identity: &Identity, mut stacks: Vec<Stack>, checked: impl Fn()) -> CheckReport {
    let mut report = CheckReport::default();
    stacks.sort_by(|a, b| a.name.cmp(&b.name));
    let checks = stacks.into_iter().map(async |stack| (stack.name.clone(), as_it_stands(aws, identity, stack).await));
    let mut results = stream::iter(checks).buffered(CONCURRENT_STACKS);
    while let Some((stack, result)) = results.next().await {
        match result {
            Ok((part, _)) => report.merge(part),
            Err(error) => report.unreadable.push(Unreadable { stack, error: explain(&error) }),
        }
        checked();
    }
    report
}

/// Also gives the ids of its nested stacks. A stack with nothing to check costs one call.
async fn as_it_stands(aws: &Aws, identity: &Identity, stack: Stack) -> Result<(CheckReport, Vec<String>)> {
    let survey = Survey::of(aws, identity.clone(), stack).await?;
    let (mut report, children) = (CheckReport::default(), children(&survey));
    let mut resources = survey.resources.iter();
    if survey.instances.is_empty() && !resources.any(|(id, resource)| id == MARKER || resource.kind == DOCUMENT) {
        report.stacks_checked += 1;
    } else {
        let (new, baseline) = read_baseline(aws, survey, |deployed| Ok(Input::of(deployed)), &mut report).await?;
        report.add(check(&new, &baseline));
    }
    Ok((report, children))
}

fn children(survey: &Survey) -> Vec<String> {
    let nested = survey.resources.values().filter(|resource| resource.kind == NESTED_STACK);
    nested.map(|resource| resource.physical_id.clone()).collect()
}
