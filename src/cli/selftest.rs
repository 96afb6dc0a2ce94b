//! `selftest`: a resize on a scratch stack, and AWS's answers to what the tool could not find out beforehand.

mod clean_up;
mod lab;
mod questions;
mod resize;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::app::App;
use super::page::Page;
use super::prompt;
use super::reply::{Reply, Status};
use crate::aws::explain;
use crate::problem::{Code, Problem};
use clean_up::Leftover;
use lab::Lab;
use questions::Question;

/// Try a resize on a scratch stack in your account, report how AWS behaved, and delete it all.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cfn-inplace selftest --profile scratch --region eu-west-1")]
pub struct Args {
    /// Where the instance goes. The zone must offer t3.micro and t3.small [default: EC2's choice]
    #[arg(long, value_name = "ZONE")]
    availability_zone: Option<String>,
    /// Say what would be created and what it costs, and create nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SelftestReport")]
pub struct Report {
    account: String,
    region: String,
    stack: String,
    /// Whether the resize finished and passed its own verification.
    resized: bool,
    questions: Vec<Question>,
    /// What could not be deleted.
    leftovers: Vec<Leftover>,
}

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    let aws = app.connect().await?;
    let account = aws.identity().await?.account;
    let lab = Lab::new(&aws, &app.signals.interrupt, args.availability_zone.as_deref()).await?;
    let mut report = Report {
        account,
        region: aws.region.clone(),
        stack: lab.name.clone(),
        resized: false,
        questions: questions::all(),
        leftovers: Vec::new(),
    };
    if args.dry_run {
        let reply = Reply::new(Status::Planned, report.offer(Page::for_stdout()), &report);
        return Ok(reply.closing("That was a dry run. Nothing was changed."));
    }
    report.offer(Page::for_stderr()).blank().show();
    prompt::confirm(app, "Go ahead?")?;

    let (json, mut abandoned) = (app.global.json, Problem::new(Code::Interrupted, "stopped before cleaning up"));
    abandoned = abandoned.hint("Terminate any instance that the first command lists, then run the other two:");
    abandoned = clean_up::commands(&lab).iter().fold(abandoned, |problem, line| problem.command(app.complete(line)));
    app.signals.set_farewell(Some(Box::new(move || {
        Reply::new(Status::Failed, Page::for_stdout(), &()).with_problems([abandoned.clone()]).emit(json)
    })));

    let mut problems = Vec::new();
    if let Err(error) = experiment(app, &lab, &mut report, &mut problems).await {
        problems.push(explain(&error));
    }
    report.leftovers = clean_up::clean_up(app, &lab).await;
    problems.extend(report.leftovers.iter().map(Leftover::problem));

    let status = if problems.is_empty() { Status::Done } else { Status::Failed };
    let closing = match report.leftovers.is_empty() {
        true => "Everything that the test made has been deleted.",
        false => "What is left may cost money until you delete it.",
    };
    Ok(Reply::new(status, report.results(), &report).with_problems(problems).closing(closing))
}

/// The harmless experiments come first, so that the resize meets a stack that nothing has damaged.
async fn experiment(app: &App, lab: &Lab<'_>, report: &mut Report, problems: &mut Vec<Problem>) -> Result<()> {
    let [import, swap, ami, revert_drift, public_ip] = &mut report.questions[..] else { return Ok(()) };
    lab.create().await?;
    questions::revert_drift(lab, revert_drift).await?;
    questions::public_ip(lab, public_ip).await?;
    match resize::resize(app, lab, import).await {
        Ok(()) => report.resized = true,
        Err(error) => {
            lab.stop_if_asked()?;
            // The hints are about a stack that is about to be deleted.
            let cause = explain(&error);
            problems.push(Problem { message: format!("the resize failed: {cause}"), hints: Vec::new(), ..cause });
        }
    }
    questions::swap(lab, swap).await?;
    questions::moved_ami(lab, ami).await?;
    questions::drifted_import(lab, import).await
}

impl Report {
    fn offer(&self, page: Page) -> Page {
        let Self { account, region, stack, .. } = self;
        page.paragraph(&format!("In account {account}, region {region}, this creates:"))
            .indented(&format!(
                "the stack {stack}: a VPC with no route out, a t3.micro instance, 12 GiB of gp3 in three volumes, and \
                 an Elastic IP"
            ))
            .indented("one SSM parameter")
            .paragraph(
                "It resizes the instance, tries updates that may restart or replace it, and deletes all of that, \
                 after a failure or Ctrl-C too. It touches nothing else.",
            )
            .paragraph("Cost: under 0.05 USD for each hour that it runs, at us-east-1 list prices.")
    }

    fn results(&self) -> Page {
        let verdict =
            if self.resized { "The resize finished, and was verified." } else { "The resize did not finish." };
        self.questions.iter().fold(Page::for_stdout().paragraph(verdict), |page, question| question.write(page))
    }
}
