//! The wizard: from no arguments to a command.

use anyhow::Result;

use super::lock;
use super::{add_volume, resize, resume, security_groups};
use crate::aws::Aws;
use crate::cli::ui::Status;
use crate::cli::ui::{App, Page, Reply, RunView, prompt, questions};
use crate::inspect::Survey;
use crate::plan;
use crate::plan::{DeviceChoice, MARKER};
use crate::problem::{Code, Problem};
use crate::run::Resumption;
use crate::session::StackLock;
use crate::session::UserFiles;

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
    let survey = questions::survey_to_update(app, aws, None).await?;
    let name = &survey.stack.name;
    if survey.resources.contains_key(MARKER) && prompt::yes_or_no("This stack has an open run. Look at it?", true)? {
        return resume::recover_stack(app, aws, name, false).await;
    }
    let logical_id = questions::instance(app, &survey, None)?;
    let disks: Vec<_> = survey.attached_to(&logical_id).collect();
    let mut choices: Vec<_> = disks.iter().map(|disk| format!("Resize {}", plan::describe_volume(disk))).collect();
    choices.extend(["Add a volume", "Change its security groups"].map(String::from));
    let choice = prompt::choose("Task", &choices)?;
    let resource = Some(logical_id.clone());
    let files = UserFiles::default();
    let reply = if let Some(disk) = disks.get(choice) {
        let device = vec![DeviceChoice { name: disk.disk.device.to_string(), size: None }];
        let args = resize::Args { resource: vec![logical_id], device, ..Default::default() };
        resize::resize(app, aws, &survey, args, files).await
    } else if choice == disks.len() {
        add_volume::add_volume(app, aws, &survey, add_volume::Args { resource, ..Default::default() }, files).await
    } else {
        let args = security_groups::Args { resource, ..Default::default() };
        security_groups::security_groups(app, aws, &survey, args, files).await
    };
    Ok(offer_lock(app, aws, &survey, reply?).await)
}

/// Until the edits are merged, any deployment of the old source replaces the instance.
async fn offer_lock(app: &App, aws: &Aws, survey: &Survey, mut reply: Reply) -> Reply {
    if app.is_demo || !reply.has_unwritten_edits || reply.status != Status::Done {
        return reply;
    }
    let family = StackLock::read_family(aws, &survey.stack.id).await;
    if !family.is_ok_and(|family| family.iter().any(|lock| !lock.is_locked())) {
        return reply;
    }
    reply.show_text(app);
    let offer = "Until those edits are merged, a deployment of your old template would replace the instance. A stack policy \
                 can deny that. `cfn-inplace unlock` opens the policy again, though none can ever be removed.";
    Page::for_stderr().blank().paragraph(offer).show();
    if prompt::yes_or_no("Lock the stack?", false).unwrap_or(false) {
        return lock::set(aws, &survey.stack.id, true, false)
            .await
            .unwrap_or_else(|error| Reply::from_error(&error))
            .after(reply);
    }
    reply
}

async fn offer_open_runs(app: &App, aws: &Aws) -> Result<Option<Reply>> {
    let store = app.store()?;
    let open = store.list().into_iter().filter_map(|(_, state)| state.ok());
    for state in open.filter(|state| state.ending.is_none() && !store.is_locked(&state.id)) {
        RunView::new(&state, &store.root().join(&state.id), false).write(Page::for_stderr()).show();
        let choice =
            prompt::choose("This run is open", &["Resume it", "Abort it", "Leave it for now"].map(String::from))?;
        if choice < 2 {
            let how = Resumption { abort: choice == 1, ..Resumption::default() };
            return resume::take_up(app, aws, &state.id, how).await.map(Some);
        }
    }
    Ok(None)
}
