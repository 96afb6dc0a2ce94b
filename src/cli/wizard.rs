//! The wizard, and the questions that any command asks on a terminal when an answer is missing.

use anyhow::Result;

use super::app::App;
use super::page::Page;
use super::progress::Progress;
use super::reply::Reply;
use super::status::RunView;
use super::{add_volume, prompt, resize, resume, security_groups};
use crate::aws::Aws;
use crate::ebs::{self, KNOWN_TYPES, Size, Spec, Wish};
use crate::inspect::{Attached, Gaps, Survey};
use crate::plan::{self, DeviceChoice, MARKER};
use crate::problem::{Code, Problem};
use crate::run::Resumption;

pub async fn run(app: &App) -> Result<Reply> {
    if !app.can_ask() {
        return Err(Problem::new(Code::MissingAnswer, "the wizard needs a terminal, and no `--yes`")
            .hint("In a script, name a command. `cfn-inplace --help` lists them:")
            .command("cfn-inplace resize --stack STACK --size SIZE --yes")
            .into());
    }
    guide(app, &app.connect().await?).await
}

pub async fn guide(app: &App, aws: &Aws) -> Result<Reply> {
    if let Some(reply) = offer_open_runs(app, aws).await? {
        return Ok(reply);
    }
    let survey = survey_to_update(app, aws, None).await?;
    let name = &survey.stack.name;
    if survey.resources.contains_key(MARKER) && prompt::yes_or_no("This stack has an open run. Look at it?", true)? {
        return resume::recover_stack(app, aws, name, false).await;
    }
    let logical_id = instance(app, &survey, None)?;
    let disks: Vec<_> = survey.attached().filter(|found| found.logical_id == logical_id).collect();
    let mut choices: Vec<_> = disks.iter().map(|disk| format!("Resize {}", plan::describe_volume(disk))).collect();
    choices.extend(["Add a volume", "Change its security groups"].map(String::from));
    let choice = prompt::choose("Task", &choices)?;
    let resource = Some(logical_id.clone());
    match disks.get(choice) {
        Some(disk) => {
            let device = vec![DeviceChoice { name: disk.disk.device.clone(), size: None }];
            resize::resize(
                app,
                aws,
                &survey,
                resize::Args { resource: vec![logical_id.clone()], device, ..Default::default() },
            )
            .await
        }
        None if choice == disks.len() => {
            add_volume::add_volume(app, aws, &survey, add_volume::Args { resource, ..Default::default() }).await
        }
        None => {
            security_groups::security_groups(
                app,
                aws,
                &survey,
                security_groups::Args { resource, ..Default::default() },
            )
            .await
        }
    }
}

async fn offer_open_runs(app: &App, aws: &Aws) -> Result<Option<Reply>> {
    let store = app.store()?;
    let open = store.list().into_iter().filter_map(|(_, state)| state.ok());
    for state in open.filter(|state| state.ending.is_none() && !store.is_locked(&state.id)) {
        RunView::new(&state, &store.root().join(&state.id), false).write(Page::for_stderr()).show();
        let choice =
            prompt::choose("This run is open", &["Resume it", "Abort it", "Leave it for now"].map(String::from))?;
        if choice < 2 {
            return resume::take_up(app, aws, &state.id, Resumption { abort: choice == 1, ..Resumption::default() })
                .await
                .map(Some);
        }
    }
    Ok(None)
}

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

/// Asks for what `args` leave open. If they say what the volume should become, that is at most the instance.
pub async fn complete_resize(app: &App, aws: &Aws, survey: &Survey, args: &mut resize::Args) -> Result<()> {
    let by_volume_id = !args.device.is_empty() && args.device.iter().all(|device| device.name.starts_with("vol-"));
    if args.resource.is_empty() && !args.all && !by_volume_id {
        args.resource.push(instance(app, survey, None)?);
    }
    if args.has_target() {
        return Ok(());
    }
    if args.device.is_empty() && !args.all {
        let disks = plan::choose_volumes(survey, &plan::Selection { all: true, ..args.selection() })?;
        let names: Vec<_> =
            disks.iter().map(|(disk, _)| format!("{}  {}", disk.logical_id, plan::describe_volume(disk))).collect();
        if let Some((disk, _)) = disks.get(if names.is_empty() { 0 } else { prompt::choose("Volume", &names)? }) {
            args.resource = vec![disk.logical_id.to_owned()];
            args.device.push(DeviceChoice { name: disk.disk.device.clone(), size: None });
        }
    }
    let chosen: Vec<_> = plan::choose_volumes(survey, &args.selection())?.into_iter().map(|(disk, _)| disk).collect();
    let Some(first) = chosen.first() else { return Ok(()) };
    let wish = ask_wish(&chosen, &first.volume.spec)?;
    let grows = chosen.iter().any(|disk| disk.volume.spec.granting(&wish).size_gib > disk.volume.spec.size_gib);
    Wish { size: args.size, volume_type: args.volume_type, iops: args.iops, throughput: args.throughput } = wish;

    if grows
        && !args.extras.grow_filesystem
        && Gaps::default().tolerate_outage(aws.is_online_in_ssm(&first.instance.id).await, "")? == Some(true)
    {
        let question = if args.extras.no_snapshot {
            "Grow the file system too, through SSM?"
        } else {
            "Snapshot first, and grow the file system through SSM?"
        };
        args.extras.grow_filesystem = prompt::yes_or_no(question, true)?;
    }
    Ok(())
}

fn ask_wish(disks: &[Attached], now: &Spec) -> Result<Wish> {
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
        format!(
            "{}{}",
            now.granting(&retyped(&wish, name)),
            if *name == now.volume_type { "  (same type)" } else { "" }
        )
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
