//! `demo`: the wizard against the sandbox, in this process.

use anyhow::Result;

use super::{resize, wizard};
use crate::aws::Aws;
use crate::cli::ui::locating::Located;
use crate::cli::ui::{App, Extras, Global, Page, Reply, TargetArgs, reply};
use crate::ebs::Size;
use crate::inspect::Survey;
use crate::sandbox::{self, DEMO_STACK, Options, REGION, Timing};
use crate::session::{Regions, UserFiles};

pub async fn run(user: &App) -> Result<Reply> {
    let sandbox = sandbox::start(Options { port: 0, demo: true, timing: Timing::demo() }).await?;
    // A demo's runs must not mix with real ones, nor outlive the stack that they belong to.
    let runs = tempfile::tempdir()?;
    let is_unattended = !user.can_ask();
    let mut app =
        App::new(Global { yes: is_unattended, state_dir: Some(runs.path().to_owned()), ..user.global.clone() });
    app.is_demo = true;
    reply::answer_early_signals(&app);
    app.signals.listen();
    let aws = Aws::isolated(&sandbox.endpoint(), REGION, app.clock()).stopping_on(&app.signals.interrupt);

    let story = "This is a simulated AWS inside this process: no account is used, and nothing is billed. \
                 Its stack has an instance with an Elastic IP, a data volume, an exported output, \
                 and an AMI from SSM that has since moved. Any ordinary update would replace that instance.";
    Page::for_stderr().heading("cfn-inplace demo").paragraph(story).show();
    let reply = if is_unattended {
        let target = TargetArgs { size: Some(Size::PlusPercent(100)), ..TargetArgs::default() };
        let extras = Extras { grow_filesystem: true, ..Extras::default() };
        let args = resize::Args { target, extras, ..resize::Args::default() };
        let located = Located { survey: Survey::read(&aws, DEMO_STACK).await?, aws, resources: Vec::new() };
        resize::resize(&app, &located, args, UserFiles::default()).await?
    } else {
        Page::for_stderr().blank().show();
        wizard::guide(&app, &Regions::named(&aws, &[])).await?
    };
    Ok(reply.closing("That was the demo. Its stack and its run are gone now."))
}
