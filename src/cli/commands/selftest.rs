//! `selftest`: a resize on a scratch stack, and AWS's answers to what the tool could not find out beforehand.

use std::path::PathBuf;

use anyhow::Result;

use super::iam_policy;
use crate::aws::explain;
use crate::cli::ui::{App, Page, Progress, Reply, Status, reply};
use crate::plan::Workflow;
use crate::problem::{Code, Problem};
use crate::run::Context;
use crate::selftest::{
    Lab, NOT_ASKED, PolicyFor, Question, RemovalCommands, SelftestReport, all_questions, clean_up, experiment,
};
use crate::source::bad_file;

/// Try a resize on a scratch stack in your account, report how AWS behaved, and delete it all.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cfn-inplace selftest --profile scratch --region eu-west-1")]
pub struct Args {
    /// Where the instance goes. The zone must offer t3.micro and t3.small [default: the first that does]
    #[arg(long, value_name = "ZONE")]
    availability_zone: Option<String>,
    /// Run the resize as a scratch IAM role that has only the policy which `iam-policy` prints
    #[arg(long)]
    under_policy: bool,
    /// Where to write the results, without your account id, so that you can post them
    /// [default: <the stack's name>.md]
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Say what would be created and what it costs, and create nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    let aws = app.connect().await?;
    let account = aws.identity().await?.account;
    let progress = Progress::new(app);
    progress.speak_of(Workflow::Resize);
    let tell = |what: &str| {
        progress.stop();
        Page::for_stderr().paragraph(what).show();
    };
    let context = Context { aws: &aws, events: &progress, interrupt: &app.signals.interrupt };
    let policy: Option<PolicyFor> = if args.under_policy { Some(iam_policy::for_resize) } else { None };
    let lab = Lab::new(context, &tell, args.availability_zone.as_deref(), policy).await?;
    let mut report = SelftestReport {
        account,
        region: aws.region.clone(),
        stack: lab.name.clone(),
        resized: false,
        under_policy: args.under_policy,
        report: None,
        questions: all_questions(),
        leftovers: Vec::new(),
    };
    if args.dry_run {
        return Ok(Reply::new(Status::Planned, report.offer(Page::for_stdout()), &report).closing(reply::DRY_RUN));
    }
    report.offer(Page::for_stderr()).blank().show();
    app.confirm(&format!("Create and delete those scratch stacks in {}?", aws.region))?;

    announce_removal_by_hand(app, &lab);

    let mut problems = Vec::new();
    if let Err(error) = experiment(&lab, &mut report, &mut problems).await {
        problems.push(explain(&error));
    }
    report.leftovers = clean_up(&lab).await;
    for leftover in &mut report.leftovers {
        leftover.command = app.complete(leftover.command.clone());
        problems.push(leftover.problem());
    }
    let file = args.report.unwrap_or_else(|| format!("{}.md", lab.name).into());
    Ok(save_and_reply(report, file, problems))
}

/// Sets what is printed if the process has to end before it has cleaned up.
fn announce_removal_by_hand(app: &App, lab: &Lab) {
    let mut abandoned = Problem::new(Code::Interrupted, "stopped before cleaning up").hint(
        "Terminate any instance that the first command lists, after turning its \
         termination protection off. Then run the others:",
    );
    for command in RemovalCommands::new(lab).in_order() {
        abandoned = abandoned.command(app.complete(command));
    }
    reply::set_farewell(app, Status::Failed, move |cause| Problem { code: cause.code, ..abandoned.clone() });
}

fn save_and_reply(mut report: SelftestReport, file: PathBuf, mut problems: Vec<Problem>) -> Reply {
    match report.save(&file, &problems) {
        Ok(()) => report.report = Some(file),
        Err(error) => problems.push(bad_file(&error)),
    }
    let status = if problems.is_empty() { Status::Done } else { Status::Failed };
    let closing = if report.leftovers.is_empty() {
        "Everything that the test made has been deleted."
    } else {
        "What is left may cost money until you delete it."
    };
    Reply::new(status, report.results(), &report).with_problems(problems).closing(closing)
}

impl SelftestReport {
    fn offer(&self, page: Page) -> Page {
        let Self { account, region, stack, .. } = self;
        page.paragraph(&format!("In account {account}, region {region}, this creates:"))
            .indented(&format!(
                "the stack {stack}: a VPC with no route out, a t3.micro instance, 12 GiB of gp3 in three volumes, an \
                 Elastic IP and a launch template"
            ))
            .indented(&format!("the stack {stack}-reader, which holds an SSM parameter"))
            .indented(if self.under_policy {
                "another SSM parameter, an IAM role and an instance profile"
            } else {
                "another SSM parameter"
            })
            .paragraph(
                "It resizes the instance, tries updates that may restart or replace it, and deletes all of that, \
                 after a failure or Ctrl-C too. It touches nothing else.",
            )
            .paragraph("Cost: under 0.05 USD for each hour that it runs, at us-east-1 list prices.")
    }

    fn results(&self) -> Page {
        let page = Page::for_stdout().paragraph(self.verdict());
        let page = self.questions.iter().fold(page, write_question);
        match &self.report {
            Some(file) => page.blank().paragraph(&format!(
                "{} has these results without your account id, so that you can post them.",
                file.display()
            )),
            None => page,
        }
    }
}

fn write_question(page: Page, question: &Question) -> Page {
    let mut page = page.heading(question.question);
    if question.answers.is_empty() {
        page = page.indented(NOT_ASKED);
    }
    page = page.each(&question.answers, Page::indented);
    question.evidence.iter().fold(page, |page, line| page.faint(&format!("    {line}")))
}
