//! The questions that any command asks on a terminal when an answer is missing.

use anyhow::Result;

use super::app::App;
use super::page::Page;
use super::progress::Progress;
use super::prompt;
use crate::aws::Aws;
use crate::inspect::Survey;
use crate::plan;
use crate::plan::IfUnnamed;
use crate::problem::{Code, Problem};

pub async fn once_cleaned_up(app: &App, aws: &Aws, survey: Survey) -> Result<Survey> {
    Progress::while_busy(app, "Waiting for the stack to clean up", survey.once_cleaned_up(aws)).await
}

/// The stack that was named, or that the user chooses.
pub async fn survey(app: &App, aws: &Aws, named: Option<&str>) -> Result<Survey> {
    if let Some(name) = named {
        return Progress::while_busy(app, "Reading the stack", Survey::read(aws, name)).await;
    }
    let (identity, mut stacks) =
        Progress::while_busy(app, "Listing stacks", async { tokio::try_join!(aws.identity(), aws.stacks()) }).await?;
    if stacks.is_empty() {
        let message = format!("account {} has no stacks in {}", identity.account, aws.region);
        return Err(Problem::new(Code::StackNotFound, message).hint("Check `--region` and `--profile`.").into());
    }
    stacks.sort_by(|a, b| a.name.cmp(&b.name));
    let names: Vec<_> = stacks.iter().map(|stack| format!("{}  {}", stack.name, stack.status)).collect();
    if !app.can_ask() {
        return Err(Problem::new(Code::MissingAnswer, "no stack was named")
            .details(names)
            .hint("Choose one with `--stack`.")
            .into());
    }
    Page::for_stderr().faint(&format!("Account {}, region {}. Type to search.", identity.account, aws.region)).show();
    let stack = stacks.swap_remove(prompt::choose("Stack", &names)?);
    Progress::while_busy(app, "Reading the stack", Survey::of(aws, identity, stack)).await
}

/// The position of the only choice, or of the one that the user picks. With nobody to ask, the error is `several`.
pub fn one_of(app: &App, question: &str, choices: &[String], several: &str, hint: &str) -> Result<usize> {
    match choices {
        [_] => Ok(0),
        _ if app.can_ask() => prompt::choose(question, choices),
        _ => Err(Problem::new(Code::MissingAnswer, several).details(choices.to_vec()).hint(hint).into()),
    }
}

/// The logical id of the instance that was named, or is the only one, or that the user chooses.
pub fn instance(app: &App, survey: &Survey, named: Option<String>) -> Result<String> {
    let if_unnamed = if app.can_ask() { IfUnnamed::AllInstances } else { IfUnnamed::OnlyInstance };
    let mut ids = plan::choose_instances(survey, named.as_slice(), if_unnamed)?;
    let described = survey.instances.iter().filter(|(id, _)| ids.contains(id));
    let names: Vec<_> = described.map(|(id, instance)| plan::describe_instance(survey, id, instance)).collect();
    let [only] = names.as_slice() else { return Ok(ids.swap_remove(prompt::choose("Instance", &names)?)) };
    if named.is_none() && app.can_ask() {
        prompt::answered("Instance", only);
    }
    Ok(ids.swap_remove(0))
}
