//! The resize itself, by the same plan and engine as the `resize` command.

use anyhow::{Context as _, Result};

use super::lab::{Lab, ROLE, SERVER, SPARE_DEVICE};
use super::questions::{Question, events_of, fate};
use crate::aws::{Aws, Operation};
use crate::ebs::VolumeRequest;
use crate::plan;
use crate::plan::{DeviceChoice, Options, Selection};
use crate::problem::{Code, Problem};
use crate::run::{Context, Ending, Run, Sources, Store, drive};
use crate::session::Session;

/// Grows the root volume, and has the template catch up with the spare one. The questions are told of the import.
pub async fn resize(lab: &Lab<'_>, import: &mut Question, tokens: &mut Question) -> Result<()> {
    let (survey, _) = lab.look().await?;
    let Some(role) = survey.resources.get(ROLE) else {
        let resized = resize_as(lab, lab.aws, import, tokens).await;
        tokens.answer("The printed policy was not tried: that needs `--under-policy`.".to_owned());
        return resized;
    };
    let arn = format!("arn:{}:iam::{}:role/{}", survey.stack.partition(), survey.identity.account, role.physical_id);
    let resized = resize_as(lab, &lab.aws.assuming(&arn).await?, import, tokens).await;
    let ending = if resized.is_ok() { "finished" } else { "failed" };
    tokens.answer(format!("Under the printed policy, the resize {ending}."));
    resized
}

async fn resize_as(lab: &Lab<'_>, aws: &Aws, import: &mut Question, tokens: &mut Question) -> Result<()> {
    (lab.tell)("Resizing the root volume");
    let (survey, before) = lab.look().await?;
    let devices = vec![
        DeviceChoice { name: before.root_device.to_string(), size: "+1".parse().ok() },
        DeviceChoice { name: SPARE_DEVICE.to_owned(), size: None },
    ];
    let changes =
        plan::volume_changes(&survey, &Selection { devices, ..Selection::default() }, &VolumeRequest::default())?;
    let proposal = Session::new(aws, &survey).propose_resize(changes, Options::default(), None).await?;

    // Nobody will resume this run, so it stays out of the user's own list.
    let directory = tempfile::tempdir().context("cannot make a temporary directory for the run")?;
    let store = Store::new(Some(directory.path().to_owned()))?;
    let context = Context { aws, ..lab.context };
    let mut run = Run::start(context, &store, proposal, &survey.identity.arn, Sources::default())?;
    let driven = drive(&mut run).await;

    let operations = lab.aws.operations(lab.stack(), Operation::is_import).await?;
    if let Some(operation) = operations.last()
        && operation.is_import()
    {
        let fate = fate(&before, lab.aws.instance(&before.id).await?.as_ref());
        import.answer(format!("Without drift: {}, and the instance {fate}.", operation.status()));
        import.evidence.extend(events_of(operation, &[SERVER]));
        let verb = if operation.token.is_some() { "carry" } else { "lack" };
        tokens.answer(format!("The import's events {verb} the token."));
    }
    driven?;
    match run.state.failures.first() {
        Some(failure) => Err(failure.clone().into()),
        None if run.state.ending == Some(Ending::Finished) => Ok(()),
        None => Err(Problem::new(Code::VerifyFailed, "the run ended without making its change").into()),
    }
}
