//! The wizard: from no arguments to a command.

use std::cmp::Reverse;

use anyhow::Result;

use super::{add_volume, resize, resume, security_groups};
use crate::aws::{Aws, explain};
use crate::cli::flows::fleet::AfterFailure;
use crate::cli::flows::{Dialogue, fleet, tell};
use crate::cli::ui::locating::{Located, search};
use crate::cli::ui::volume_questions::Guest;
use crate::cli::ui::{App, Open, Page, Reply, StackArgs, aligned, open_on_this_machine, prompt, questions};
use crate::command::Command;
use crate::inspect::{MARKER, Survey};
use crate::plan::DeviceChoice;
use crate::problem::{Code, Problem};
use crate::run::Resumption;
use crate::session::{Regions, UserFiles, find_sources};

pub async fn run(app: &App) -> Result<Reply> {
    if !app.can_ask() {
        return Err(Problem::new(Code::MissingAnswer, "the wizard needs a terminal, and no `--yes`")
            .hint("In a script, name a command. `cfn-inplace --help` lists them:")
            .command(Command::ours("resize --stack STACK --size SIZE --yes"))
            .into());
    }
    guide(app, &app.connect_to_regions(None).await?).await
}

pub async fn guide(app: &App, regions: &Regions) -> Result<Reply> {
    if let Some(reply) = offer_open_runs(app, regions).await? {
        return Ok(reply);
    }
    let mut args = resize::Args::default();
    let located = resize::stack_or_volume_only(app, search(app, regions).await?, &mut args.extras).await?;
    let Located { aws, survey, resources } = &located;
    if survey.resources.contains_key(MARKER) {
        prompt::answered("Stack", &format!("{} has an open run", survey.stack.name));
        return resume::recover_stack(app, aws, &survey.stack.id, Resumption::default()).await;
    }
    let logical_id = questions::instance(app, survey, resources.first().cloned())?;
    let guest = Guest::look(app, aws, &survey.instances[&logical_id]).await;
    let mut volumes: Vec<_> = survey.attached_to(&logical_id).collect();
    volumes.sort_by_key(|volume| Reverse(guest.percent_full(volume)));
    let rows = aligned(&Vec::from_iter(volumes.iter().map(|volume| guest.describe(volume))));
    let mut choices: Vec<_> = rows.iter().map(|row| format!("Resize {row}")).collect();
    if !args.extras.volume_only {
        choices.extend(["Add a volume", "Change its security groups"].map(String::from));
    }
    if choices.is_empty() {
        return Err(Problem::new(Code::DeviceNotFound, format!("{logical_id} has no EBS volume")).into());
    }
    let choice = prompt::choose("Task", &choices)?;
    let resource = Some(logical_id.clone());
    let files = UserFiles::default();
    let reply = if let Some(volume) = volumes.get(choice) {
        args.resource = vec![logical_id];
        args.device = vec![DeviceChoice { name: volume.disk.device.to_string(), size: None }];
        resize::ask_for_target(survey, &guest, &mut args)?;
        resize::resize(app, &located, args, files).await
    } else if choice == volumes.len() {
        add_volume::add_volume(app, aws, survey, add_volume::Args { resource, ..Default::default() }, files).await
    } else {
        let args = security_groups::Args { resource, ..Default::default() };
        security_groups::security_groups(app, aws, survey, args, files).await
    };
    Ok(offer_to_write(app, aws, &survey.stack.id, reply?).await)
}

/// Whatever goes wrong here, the run has ended, and its report has the command for later.
async fn offer_to_write(app: &App, aws: &Aws, stack_id: &str, mut reply: Reply) -> Reply {
    let Some((edits, original)) = reply.unwritten_edits.take() else { return reply };
    if app.is_demo {
        return reply;
    }
    let offer = async {
        let survey = Survey::read(aws, stack_id).await?;
        let files = find_sources(&app.store()?, &survey.stack, &original, &edits.parameters);
        if files.source.is_none() && files.parameters.is_none() {
            return Ok(None);
        }
        reply.show_text(app);
        Dialogue::open(app, aws, &survey, &StackArgs::default(), files).await?.catch_up().await
    };
    match offer.await.map_err(|error| explain(&error)) {
        Ok(Some(written)) => written.after(reply),
        Err(problem) if problem.code != Code::Declined => {
            tell(&problem);
            reply
        }
        Ok(None) | Err(_) => reply,
    }
}

/// Offers to resume or abort each open run or fleet that the credentials and `regions` reach.
async fn offer_open_runs(app: &App, regions: &Regions) -> Result<Option<Reply>> {
    let store = app.store()?;
    let open = open_on_this_machine(&store);
    if open.is_empty() {
        return Ok(None);
    }
    let account = regions.home().identity().await?.account;
    for open in open.iter().filter(|open| open.account() == account && !store.is_locked(open.id())) {
        let Some(aws) = regions.all.iter().find(|aws| open.is_in(&aws.region)) else { continue };
        open.write(Page::for_stderr(), &store).show();
        let choice = prompt::choose("This is open", &["Resume it", "Abort it", "Leave it for now"].map(String::from))?;
        let how = match choice {
            0 => Resumption::default(),
            1 => Resumption { abort: true, ..Resumption::default() },
            _ => continue,
        };
        let reply = match open {
            Open::Run(state) => resume::take_up(app, aws, &state.id, how).await?,
            Open::Fleet(open) => fleet::take_up(app, open, how, AfterFailure::AsPlanned).await?,
        };
        return Ok(Some(reply));
    }
    Ok(None)
}
