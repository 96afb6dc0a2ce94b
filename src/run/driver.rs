//! Walks the steps of a run to its end.

use std::collections::BTreeSet;

use anyhow::Result;

use super::open_run::{Event, Run};
use super::stack::{
    follow, handle_concurrent_deployment, hold_lock, new_operations, put_policies_back, settle_policy, with_ssm_advice,
};
use super::steps::{filesystem, import, modify, protect, release, restore, settle, snapshot, update, verify};
use super::ticket::save_ticket;
use crate::aws::{AwsError, ErrorKind, explain};
use crate::plan::Step;
use crate::problem::{Code, Problem};

/// How often in a row a step is repeated after AWS gave no answer.
const REPEATS: u32 = 4;

/// How to take an open run up again.
#[derive(Clone, Copy, Debug, Default)]
pub struct Resumption {
    pub abort: bool,
    /// Go on although someone else has deployed, provided that the run's template is in place, or has changed a setting
    /// that the import may undo.
    pub accept_deployment: bool,
}

/// As `drive`, for a run that was opened again.
pub async fn resume(run: &mut Run<'_>, how: Resumption) -> Result<()> {
    run.state.plan.stack.check_reached(&run.aws.identity().await?.account, &run.aws.region)?;
    run.accept_deployment = how.accept_deployment;
    run.state.aborting |= how.abort;
    verify::note_changes_while_paused(run).await?;
    run.save()?;
    drive(run).await
}

/// Carries the run to its end, which `state` then tells. After an error the run is still open.
pub async fn drive(run: &mut Run<'_>) -> Result<()> {
    let mut unanswered = 0;
    while run.state.ending.is_none() {
        match advance(run).await {
            Ok(()) => unanswered = 0,
            Err(error) if unanswered < REPEATS && AwsError::kind_of(&error) == Some(ErrorKind::NoAnswer) => {
                run.detail(format!("{error}; looking again"));
                run.aws.clock.back_off(unanswered).await;
                unanswered += 1;
            }
            // The next step sees the request to stop.
            Err(error) if unanswered < REPEATS && AwsError::kind_of(&error) == Some(ErrorKind::Withheld) => {
                unanswered += 1
            }
            // No `resume` will come to clean up after a run that is not saved.
            Err(error) if !run.is_saved() && Problem::code_of(&error) == Some(Code::Interrupted) => {
                run.tidy().await.ok();
                return Err(error);
            }
            Err(error) => return Err(with_ssm_advice(run, error)),
        }
    }
    save_ticket(run);
    Ok(())
}

/// Accounts for whatever has happened to the stack: our own operations, and other people's.
pub async fn account_for_operations(run: &mut Run<'_>) -> Result<()> {
    let mut patience = run.aws.clock.patience();
    while run.state.ending.is_none() && !run.is_caught_up && has_operations_ahead(run) {
        let new_operations = new_operations(run).await?;
        match new_operations.first() {
            Some(oldest) => match run.state.step_of(oldest) {
                Some(step) => {
                    adopt(run, step).await?;
                    // The read that found our operation may have shown later ones, which a stale page would hide.
                    run.is_caught_up = false;
                }
                None => handle_concurrent_deployment(run, &new_operations).await?,
            },
            None if run.state.in_flight.is_none() => break,
            None if patience.is_left() => {
                run.detail("making sure that the last request did not get through");
                patience.look_again().await;
            }
            None => {
                run.state.in_flight = None;
                run.save()?;
            }
        }
    }
    Ok(())
}

fn has_operations_ahead(run: &Run<'_>) -> bool {
    let state = &run.state;
    let has_stages_ahead = run.original.is_some() && !state.is_done(Step::Restore);
    has_stages_ahead || state.in_flight == Some(Step::Update) || state.next_step() == Some(Step::Update)
}

/// Follows an operation that was started before this look. If it rolled back, its step is tried again.
async fn adopt(run: &mut Run<'_>, step: Step) -> Result<()> {
    run.begin(step);
    match follow(run, step).await {
        Err(error) if Problem::code_of(&error) == Some(Code::RolledBack) => {
            let cause = explain(&error).details.join(" ");
            run.warn(format!("An earlier `{}` was rolled back. {cause}", step.name()));
        }
        Ok(()) if run.state.is_done(step) => run.events.report(Event::Finished),
        result => result?,
    }
    Ok(())
}

async fn advance(run: &mut Run<'_>) -> Result<()> {
    account_for_operations(run).await?;
    run.turn_round_if_asked()?;
    let Some(step) = run.state.next_step() else { return end(run).await };
    run.stop_if_asked()?;

    run.begin(step);
    match perform(run, step).await {
        Ok(()) if run.state.is_done(step) => run.events.report(Event::Finished),
        Ok(()) => {}
        Err(error) if step.is_undone_by(&error) => run.give_up(explain(&error))?,
        Err(error) => return Err(error),
    }
    Ok(())
}

async fn end(run: &mut Run<'_>) -> Result<()> {
    if run.state.ending.is_some() {
        return Ok(());
    }
    // A run that is undone before `protect` has no `restore` to take its lock off.
    settle_policy(run, &BTreeSet::new()).await?;
    put_policies_back(run).await?;
    run.close(None).await
}

/// A step that returns without being done is looked at again.
async fn perform(run: &mut Run<'_>, step: Step) -> Result<()> {
    // A stack policy can never be removed, so `protect` sets the lock only once its preview has passed the gate.
    if step != Step::Protect {
        hold_lock(run).await?;
    }
    match step {
        Step::Snapshot => snapshot::snapshot(run).await,
        Step::Protect => protect::protect(run).await,
        Step::Release => release::release(run).await,
        Step::Modify => modify::modify(run).await,
        Step::Grow => filesystem::start_growing(run).await,
        Step::Undo => modify::undo(run).await,
        Step::Import => import::import(run).await,
        Step::Restore => restore::restore(run).await,
        Step::Settle => settle::settle(run).await,
        Step::Update => update::update(run).await,
        Step::Verify => verify::verify(run).await,
    }
}
