//! `check --cdk`: each stack of a cloud assembly, against AWS or against an earlier assembly.

use std::collections::BTreeSet;

use anyhow::Result;

use super::files::{Past, against_file};
use super::passed::Passed;
use super::stacks::against_stack;
use crate::aws::{Aws, Identity, Stack};
use crate::check::{CheckReport, JudgedChange, check};
use crate::inspect::{Earlier, Input, Survey, read_input};
use crate::judge::Writes;
use crate::problem::{Code, Problem};
use crate::secret::concealed;
use crate::source::AssemblyStack;

/// `None` if `cdk deploy` would create the stack.
pub async fn deployed_stack(aws: &Aws, identity: &Identity, stack: &AssemblyStack) -> Result<Option<Stack>> {
    if let Some(account) = &stack.account
        && *account != identity.account
    {
        let message = format!("it is for account {account}, and the credentials are of {}", identity.account);
        let hint = "Name that stack by itself, with `--stack` and that account's `--profile`.";
        return Err(Problem::new(Code::WrongAccount, message).hint(hint).into());
    }
    let is_deployed = |status: &str| !["DELETE_COMPLETE", "REVIEW_IN_PROGRESS", "ROLLBACK_COMPLETE"].contains(&status);
    Ok(aws.stack(&stack.name).await?.filter(|found| is_deployed(&found.status)))
}

/// `aws` is connected to the stack's region. `earlier` has what the stacks before this one write, and this stack's
/// writes are added.
pub async fn check_assembly_stack(
    aws: &Aws,
    stack: &AssemblyStack,
    kept: BTreeSet<String>,
    earlier: &mut Writes,
    report: &mut CheckReport,
) -> Result<()> {
    let (file, new) = read_input(&stack.template)?;
    let identity = aws.identity().await?;
    let Some(deployed) = deployed_stack(aws, &identity, stack).await? else {
        let name = &stack.name;
        let missing =
            format!("There is no stack \"{name}\" in {}, {}, so it would be created.", identity.account, aws.region);
        report.changes.push(match stack.region {
            Some(_) => JudgedChange::new_stack(name),
            None => JudgedChange::not_judged(
                name,
                "stack",
                "The app gives it no region, and it may be deployed in another.",
            ),
        });
        report.note(vec![missing]);
        return Ok(());
    };
    let passed = Passed { file: None, flagged: stack.parameters.clone(), kept };
    let survey = Survey::of(aws, identity, deployed).await?;
    let mut subject = against_stack(aws, survey, |_| passed.given_to(new), report).await?;
    earlier.apply_to(&mut subject);
    earlier.extend(Writes::of(&subject));
    subject.flags = passed.flags(&file, &subject.new);
    let mut checked = check(&subject);
    for command in checked.findings.iter_mut().flat_map(|finding| &mut finding.commands) {
        *command = command.clone().optional("--region", stack.region.as_ref());
    }
    report.add(checked);
    Ok(())
}

/// Compares two assemblies, without AWS.
pub fn check_assemblies(
    old: &[AssemblyStack],
    new: &[AssemblyStack],
    kept: &BTreeSet<String>,
    region: Option<&str>,
) -> Result<CheckReport> {
    let input = |stack: &AssemblyStack| {
        let (_, input) = read_input(&stack.template)?;
        Ok::<_, Problem>(Input { given: concealed(stack.parameters.clone()), kept: kept.clone(), ..input })
    };
    let is_same =
        |a: &AssemblyStack, b: &AssemblyStack| (&a.name, &a.account, &a.region) == (&b.name, &b.account, &b.region);
    let mut report = CheckReport::default();
    for stack in new {
        let Some(before) = old.iter().find(|before| is_same(before, stack)) else {
            report.changes.push(JudgedChange::new_stack(&stack.name));
            report.note(vec![format!("The earlier assembly has no stack \"{}\".", stack.name)]);
            continue;
        };
        let region = stack.region.clone().or(region.map(str::to_owned));
        let earlier = Earlier { old: input(before)?, region, stack: Some(stack.name.clone()) };
        report.add(check(&against_file(input(stack)?, earlier, Past::OnDisk)));
    }
    for gone in old.iter().filter(|before| !new.iter().any(|stack| is_same(before, stack))) {
        let reason =
            "It is no longer in the app. `cdk deploy` leaves such a stack, and another pipeline may delete it.";
        report.changes.push(JudgedChange::not_judged(&gone.name, "stack", reason));
    }
    Ok(report)
}
