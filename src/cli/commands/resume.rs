//! `resume`, `abort` and `recover`: taking an open run to its end.

use anyhow::Result;

use crate::aws::Aws;
use crate::cli::flows::fleet::AfterFailure;
use crate::cli::flows::{fleet, supervise};
use crate::cli::ui::{
    App, INSIDE, OUTSIDE, Open, Page, PlanView, Progress, Reply, Status, names_of, open_on_this_machine, questions,
    warn,
};
use crate::command::Command;
use crate::inspect::{Gaps, MARKER, find_stack};
use crate::plan::{Marker, open_run};
use crate::run::{Resumption, Run, recover_run};
use crate::secret::concealed;
use crate::session::fleet::{Fleet, is_fleet_id};
use crate::session::{Basis, Edits, NestedLeftovers, overrides};

#[derive(clap::Args)]
pub struct Args {
    /// The id of the run or the fleet, if more than one is open
    #[arg(conflicts_with = "stack")]
    run: Option<String>,
    /// The stack whose run it is
    #[arg(long)]
    stack: Option<String>,
    /// Go on after someone else has deployed, once the run's template is in place, or has changed a setting
    /// that the import may undo
    #[arg(long)]
    accept_deployment: bool,
    /// The NoEcho values that `deploy` was given, since those are never saved. Other values are ignored
    #[arg(long, value_name = "KEY=VALUE", num_args = 1..)]
    parameter_overrides: Vec<String>,
    /// In a fleet, go on with the other stacks when one fails
    #[arg(long)]
    keep_going: bool,
}

/// Finish a run whose state file is gone, from the marker in its stack.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cfn-inplace recover --stack web")]
pub struct RecoverArgs {
    /// The stack's name or id
    #[arg(long)]
    stack: String,
    /// Undo the run instead
    #[arg(long)]
    abort: bool,
}

pub async fn resume(app: &App, args: &Args) -> Result<Reply> {
    choose_and_take_up(app, args, Resumption { abort: false, accept_deployment: args.accept_deployment }).await
}

pub async fn abort(app: &App, args: &Args) -> Result<Reply> {
    choose_and_take_up(app, args, Resumption { abort: true, accept_deployment: args.accept_deployment }).await
}

async fn choose_and_take_up(app: &App, args: &Args, how: Resumption) -> Result<Reply> {
    let Some(open) = choose(app, args)? else {
        if let Some(stack) = &args.stack {
            check_no_run_is_open_elsewhere(app, stack).await?;
        }
        return Ok(Reply::nothing_to_do("No run is open on this machine."));
    };
    let state = match open {
        Open::Run(state) => state,
        Open::Fleet(found) if found.has_ended => {
            let ended = format!("Fleet {0} has already ended. `cfn-inplace status {0}` shows its edits.", found.id);
            return Ok(Reply::nothing_to_do(&ended));
        }
        Open::Fleet(found) => {
            let after_failure = if args.keep_going { AfterFailure::KeepGoing } else { AfterFailure::AsPlanned };
            return fleet::take_up(app, &found, how, after_failure).await;
        }
    };
    if state.ending.is_some() {
        return Ok(Reply::nothing_to_do(&format!("Run {} has already ended.", state.id)));
    }
    let aws = app.connect_or(&state.plan.stack.region).await?;
    let secrets = concealed(overrides(&args.parameter_overrides)?);
    supervise(app, &aws, Some(how), None, |context| {
        let mut run = Run::open(context, &app.store()?, &state.id)?;
        run.secrets = secrets;
        Ok(run)
    })
    .await
}

async fn check_no_run_is_open_elsewhere(app: &App, stack: &str) -> Result<()> {
    let aws = app.connect().await?;
    let id = find_stack(&aws, stack).await?.id;
    let (stored, resources) = tokio::try_join!(aws.template(&id), aws.resources(&id))?;
    // While `restore` is under way, only the resources still have the marker.
    if Marker::find(&stored).is_some() || resources.contains_key(MARKER) {
        return Err(open_run(stack, &stored).into());
    }
    Ok(())
}

pub async fn take_up(app: &App, aws: &Aws, id: &str, how: Resumption) -> Result<Reply> {
    supervise(app, aws, Some(how), None, |context| Run::open(context, &app.store()?, id)).await
}

fn choose(app: &App, args: &Args) -> Result<Option<Open>> {
    let store = app.store()?;
    let mut open = match (&args.run, &args.stack) {
        (Some(id), _) if is_fleet_id(id) => vec![Open::Fleet(Fleet::read(&store, id)?)],
        (Some(id), _) => vec![Open::Run(Box::new(store.read(id)?))],
        (None, Some(stack)) => {
            let of_stack = store.open_runs().filter(|state| state.is_of_stack(stack));
            of_stack.map(|state| Open::Run(Box::new(state))).collect()
        }
        (None, None) => open_on_this_machine(&store),
    };
    if open.is_empty() {
        // A file that cannot be read may be the open run.
        let damaged_run = store.list().into_iter().find_map(Result::err);
        let damaged_fleet = Fleet::list(&store).into_iter().find_map(Result::err);
        return match damaged_run.or(damaged_fleet) {
            Some(problem) => Err(problem.into()),
            None => Ok(None),
        };
    }
    let names: Vec<_> = open.iter().map(Open::title).collect();
    let several = format!("{} runs are open", open.len());
    let chosen = questions::one_of(app, "Run", &names, &several, "Name one by its id.")?;
    Ok(Some(open.swap_remove(chosen)))
}

pub async fn recover(app: &App, args: RecoverArgs) -> Result<Reply> {
    let how = Resumption { abort: args.abort, ..Resumption::default() };
    let recovered = recover_family(app, &app.connect().await?, &args.stack, how).await;
    Ok(recovered.unwrap_or_else(|error| {
        let mut reply = Reply::from_error(&error);
        // Exit code 1 would promise that no run is open, which is not known.
        if reply.status == Status::Failed {
            reply.status = Status::Refused;
        }
        reply
    }))
}

/// A deployment of a parent has a run in each nested stack with edits in place.
async fn recover_family(app: &App, aws: &Aws, stack: &str, how: Resumption) -> Result<Reply> {
    let mut so_far = recover_stack(app, aws, stack, how).await?;
    if so_far.status != Status::NothingToDo {
        return Ok(so_far);
    }
    let nested = NestedLeftovers::find(aws, stack).await?;
    warn(nested.locked.iter().map(|name| {
        format!(
            "The nested stack \"{name}\" is still locked for an update of its parent. The \
             next `cfn-inplace deploy` lifts that."
        )
    }));
    for (position, child) in nested.with_open_run.iter().enumerate() {
        let reply = recover_stack(app, aws, child, how).await?;
        so_far = if position == 0 { reply } else { reply.after(so_far) };
        if so_far.status.exit_code() != 0 {
            break;
        }
    }
    Ok(so_far)
}

pub async fn recover_stack(app: &App, aws: &Aws, stack: &str, how: Resumption) -> Result<Reply> {
    let store = app.store()?;
    let stack_id = find_stack(aws, stack).await?.id;
    if let Some(state) = store.open_runs().find(|state| state.is_of_stack(&stack_id) && store.original(state).is_ok()) {
        return take_up(app, aws, &state.id, how).await;
    }

    let gaps = Gaps::default();
    let found = Progress::while_busy(app, "Reading the marker", recover_run(aws, &stack_id, &gaps)).await?;
    warn(gaps.into_warnings());
    let Some((state, original)) = found else {
        let check = app.complete(Command::ours("check").option("--stack", stack));
        return Ok(Reply::nothing_to_do(&format!(
            "Stack \"{stack}\" has no open run. A run that was cut short may still have changed a volume, so repeat a \
             command only with absolute sizes. `{check}` compares the volumes with the template."
        )));
    };
    let basis = Basis::new(&state.plan, &original, &state.plan.intended(), &state.sources)?;
    let view = PlanView::new(&state.plan, Edits::new(&state.plan, &basis)?);
    let whose =
        format!("Run {} was started by {}. Go on only if that process has ended.", state.id, state.marker.started_by);
    let place = if state.is_outside() { OUTSIDE } else { INSIDE };
    let reached = format!("Done: {}. {place}", names_of(&state.done));
    view.write(Page::for_stderr(), app).blank().paragraph(&reached).paragraph(&whose).show();
    let verb = if how.abort { "Undo" } else { "Finish" };
    let stack = &state.plan.stack;
    app.confirm(&format!("{verb} this run on stack \"{}\" ({}, {})?", stack.name, stack.account, stack.region))?;

    supervise(app, aws, Some(how), None, |context| Run::create(context, &store, state, Some(original))).await
}
