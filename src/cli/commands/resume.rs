//! `resume`, `abort` and `recover`: taking an open run to its end.

use anyhow::Result;

use crate::aws::Aws;
use crate::cli::ui::{App, Page, PlanView, Progress, Reply, Status, prompt, report};
use crate::inspect::{Gaps, find_stack};
use crate::plan::{MARKER, Marker, open_run};
use crate::problem::{Code, Problem, shell_word};
use crate::run::{Resumption, Run, State, recover_run};
use crate::session::overrides;
use crate::session::{Basis, Edits};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, if more than one is open
    #[arg(conflicts_with = "stack")]
    run: Option<String>,
    /// The stack whose run it is
    #[arg(long)]
    stack: Option<String>,
    /// Go on after someone else has deployed, once the run's template is in place, or has changed a setting that the import may undo
    #[arg(long)]
    accept_deployment: bool,
    /// The NoEcho values that `deploy` was given, since those are never saved. Other values are ignored
    #[arg(long, value_name = "KEY=VALUE", num_args = 1..)]
    parameter_overrides: Vec<String>,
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

pub async fn run(app: &App, args: Args, abort: bool) -> Result<Reply> {
    let Some(state) = choose(app, &args)? else {
        if let Some(stack) = &args.stack {
            let aws = app.connect().await?;
            let id = find_stack(&aws, stack).await?.id;
            let (stored, resources) = tokio::try_join!(aws.template(&id), aws.resources(&id))?;
            // While `restore` is under way, only the resources still have the marker.
            if Marker::find(&stored).is_some() || resources.contains_key(MARKER) {
                return Err(open_run(stack, &stored).into());
            }
        }
        return Ok(Reply::nothing_to_do("No run is open on this machine."));
    };
    if state.ending.is_some() {
        return Ok(Reply::nothing_to_do(&format!("Run {} has already ended.", state.id)));
    }
    let aws = app.connect_or(&state.plan.stack.region).await?;
    let (how, secrets) =
        (Resumption { abort, accept_deployment: args.accept_deployment }, overrides(&args.parameter_overrides)?);
    report::supervise(app, &aws, Some(how), None, |context| {
        let mut run = Run::open(context, &app.store()?, &state.id)?;
        run.secrets = secrets;
        Ok(run)
    })
    .await
}

pub async fn take_up(app: &App, aws: &Aws, id: &str, how: Resumption) -> Result<Reply> {
    report::supervise(app, aws, Some(how), None, |context| Run::open(context, &app.store()?, id)).await
}

fn choose(app: &App, args: &Args) -> Result<Option<State>> {
    let store = app.store()?;
    if let Some(id) = &args.run {
        return Ok(Some(store.read(id)?));
    }
    let listed = store.list();
    let wanted =
        |state: &&State| state.ending.is_none() && args.stack.as_ref().is_none_or(|stack| state.is_of_stack(stack));
    let open: Vec<_> = listed.iter().filter_map(|(_, state)| state.as_ref().ok()).filter(wanted).collect();
    let names: Vec<_> = open
        .iter()
        .map(|state| format!("{}  {}  {}", state.id, state.plan.stack.name, state.plan.stack.region))
        .collect();
    match open.len() {
        // A file that cannot be read may be the open run.
        0 => listed
            .iter()
            .find_map(|(_, state)| state.as_ref().err())
            .map_or(Ok(None), |problem| Err(problem.clone().into())),
        1 => Ok(open.first().copied().cloned()),
        _ if app.can_ask() => Ok(open.get(prompt::choose("Run", &names)?).copied().cloned()),
        count => Err(Problem::new(Code::MissingAnswer, format!("{count} runs are open"))
            .details(names)
            .hint("Name one by its id.")
            .into()),
    }
}

pub async fn recover(app: &App, args: RecoverArgs) -> Result<Reply> {
    let recovered = recover_stack(app, &app.connect().await?, &args.stack, args.abort).await;
    Ok(recovered.unwrap_or_else(|error| {
        let mut reply = Reply::from_error(&error);
        // Exit code 1 would promise that no run is open, which is not known.
        if reply.status == Status::Failed {
            reply.status = Status::Refused;
        }
        reply
    }))
}

pub async fn recover_stack(app: &App, aws: &Aws, stack: &str, abort: bool) -> Result<Reply> {
    let how = Resumption { abort, ..Resumption::default() };
    let store = app.store()?;
    let stack_id = find_stack(aws, stack).await?.id;
    let usable =
        |state: &State| state.ending.is_none() && state.is_of_stack(&stack_id) && store.original(state).is_ok();
    if let Some(state) = store.list().into_iter().filter_map(|(_, state)| state.ok()).find(usable) {
        return take_up(app, aws, &state.id, how).await;
    }

    let gaps = Gaps::default();
    let found = Progress::while_busy(app, "Reading the marker", recover_run(aws, &stack_id, &gaps)).await?;
    gaps.into_warnings().iter().fold(Page::for_stderr(), |page, warning| page.warning(warning)).show();
    let Some((state, original)) = found else {
        let check = app.complete(&format!("cfn-inplace check --stack {}", shell_word(stack)));
        return Ok(Reply::nothing_to_do(&format!(
            "Stack \"{stack}\" has no open run. One that was cut short may have changed a volume all the same, so \
             repeat a command only with absolute sizes. `{check}` compares the volumes with the template."
        )));
    };
    let basis = Basis::new(&state.plan, &original, &state.plan.intended(), &state.sources)?;
    let view = PlanView::new(&state.plan, Edits::new(&state.plan, &basis)?);
    let whose =
        format!("Run {} was started by {}. Go on only if that process has ended.", state.id, state.marker.started_by);
    view.write(Page::for_stderr().paragraph(&whose), app).blank().show();
    app.confirm(if abort { "Undo this run?" } else { "Finish this run?" })?;

    report::supervise(app, aws, Some(how), None, |context| Run::create(context, &store, state, Some(original))).await
}
