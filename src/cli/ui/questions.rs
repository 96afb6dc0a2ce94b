//! The questions that any command asks on a terminal when an answer is missing.

use anyhow::Result;

use super::app::App;
use super::page::Page;
use super::progress::Progress;
use super::prompt;
use crate::aws::Aws;
use crate::ebs::{KNOWN_TYPES, Size, Spec, Wish};
use crate::inspect::{Attached, Survey};
use crate::problem::{Code, Problem};
use crate::{ebs, plan};

/// As [`survey`], for a command that will update the stack.
pub async fn survey_to_update(app: &App, aws: &Aws, named: Option<&str>) -> Result<Survey> {
    let found = survey(app, aws, named).await?;
    Progress::while_busy(app, "Waiting for the stack to clean up", found.once_cleaned_up(aws)).await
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

/// The logical id of the instance that was named, or is the only one, or that the user chooses.
pub fn instance(app: &App, survey: &Survey, named: Option<String>) -> Result<String> {
    let mut ids = plan::choose_instances(survey, named.as_slice(), app.can_ask())?;
    let described = survey.instances.iter().filter(|(id, _)| ids.contains(id));
    let names: Vec<_> = described.map(|(id, instance)| plan::describe_instance(id, instance)).collect();
    match names.as_slice() {
        [only] if named.is_none() && app.can_ask() => prompt::answered("Instance", only),
        [_] => {}
        _ => return Ok(ids.swap_remove(prompt::choose("Instance", &names)?)),
    }
    Ok(ids.swap_remove(0))
}

pub fn wish(disks: &[Attached], now: &Spec) -> Result<Wish> {
    let allowed = |wish: Wish| {
        let check = |disk: &Attached| ebs::check(&disk.volume.spec, &disk.volume.spec.granting(&wish), disk.is_root());
        disks.iter().try_for_each(check).map_err(|problem| problem.message)?;
        Ok(wish)
    };
    let mut types = vec![now.volume_type.as_str()];
    types.extend(KNOWN_TYPES.into_iter().filter(|name| *name != now.volume_type && *name != "standard"));
    let retyped = |wish: &Wish, name: &str| Wish {
        volume_type: (name != now.volume_type).then(|| name.to_owned()),
        ..wish.clone()
    };

    // A size is accepted if any type can have it. The list of types then offers only those.
    let question = format!("New size (100, +20 or +25%; Enter keeps {} GiB)", now.size_gib);
    let mut wish = prompt::ask(&question, None, |text| {
        let wish = Wish { size: (!text.is_empty()).then(|| text.parse::<Size>()).transpose()?, ..Wish::default() };
        if types.iter().any(|name| allowed(retyped(&wish, name)).is_ok()) { Ok(wish) } else { allowed(wish) }
    })?;
    types.retain(|name| allowed(retyped(&wish, name)).is_ok());
    let describe = |name: &&str| {
        let remark = if *name == now.volume_type { "  (same type)" } else { "" };
        format!("{}{remark}", now.granting(&retyped(&wish, name)))
    };
    if let Some(name) = types.get(prompt::choose("Type", &types.iter().map(describe).collect::<Vec<_>>())?) {
        wish = retyped(&wish, name);
    }
    if wish.size.is_some() && wish.volume_type.is_none() {
        return Ok(wish);
    }
    let number = |text: &str| text.parse::<u32>().map_err(|_| "write a whole number".to_owned());
    if let Some(iops) = now.granting(&wish).iops {
        wish = prompt::ask("IOPS", Some(&iops.to_string()), |text| {
            allowed(Wish { iops: Some(number(text)?), ..wish.clone() })
        })?;
    }
    if let Some(throughput) = now.granting(&wish).throughput {
        let parse = |text: &str| allowed(Wish { throughput: Some(number(text)?), ..wish.clone() });
        wish = prompt::ask("Throughput in MiB/s", Some(&throughput.to_string()), parse)?;
    }
    Ok(wish)
}
