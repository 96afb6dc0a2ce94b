//! `selftest`: a resize on a scratch stack, and AWS's answers to what the tool could not find out beforehand.

mod clean_up;
mod imports;
mod lab;
mod questions;
mod resize;
mod updates;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use clean_up::Leftover;
use lab::Lab;
use questions::Question;
use regex::Regex;
use schemars::JsonSchema;
use serde::Serialize;

use super::app::App;
use super::page::Page;
use super::prompt;
use super::reply::{Reply, Status};
use crate::aws::explain;
use crate::problem::{Code, Problem};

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
    /// Where to write the results, without your account id, so that you can post them [default: <the stack's name>.md]
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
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
    /// Whether it ran under the policy that `iam-policy` prints.
    under_policy: bool,
    /// The file that has the results without the account id.
    report: Option<PathBuf>,
    questions: Vec<Question>,
    /// What could not be deleted.
    leftovers: Vec<Leftover>,
}

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    let aws = app.connect().await?;
    let account = aws.identity().await?.account;
    let lab = Lab::new(&aws, &app.signals.interrupt, args.availability_zone.as_deref(), args.under_policy).await?;
    let mut report = Report {
        account,
        region: aws.region.clone(),
        stack: lab.name.clone(),
        resized: false,
        under_policy: args.under_policy,
        report: None,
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
    abandoned = abandoned.hint("Terminate any instance that the first command lists, after turning its termination protection off. Then run the other two:");
    abandoned = clean_up::commands(&lab).iter().fold(abandoned, |problem, line| problem.command(app.complete(line)));
    app.signals.set_farewell(Some(Box::new(move |cause| {
        Reply::new(Status::Failed, Page::for_stdout(), &())
            .with_problems([Problem { code: cause.code, ..abandoned.clone() }])
            .emit(json)
    })));

    let mut problems = Vec::new();
    if let Err(error) = experiment(app, &lab, &mut report, &mut problems).await {
        problems.push(explain(&error));
    }
    report.leftovers = clean_up::clean_up(app, &lab).await;
    problems.extend(report.leftovers.iter().map(Leftover::problem));
    let file = args.report.unwrap_or_else(|| format!("{}.md", lab.name).into());
    match report.save(&file, &problems) {
        Ok(()) => report.report = Some(file),
        Err(error) => problems.push(super::sources::bad_file(&error)),
    }

    let status = if problems.is_empty() { Status::Done } else { Status::Failed };
    let closing = match report.leftovers.is_empty() {
        true => "Everything that the test made has been deleted.",
        false => "What is left may cost money until you delete it.",
    };
    Ok(Reply::new(status, report.results(), &report).with_problems(problems).closing(closing))
}

/// The harmless experiments come first, so that the resize meets a stack that nothing has damaged.
async fn experiment(app: &App, lab: &Lab<'_>, report: &mut Report, problems: &mut Vec<Problem>) -> Result<()> {
    let [import, swap, ami, revert_drift, public_ip, undeclared, token, denied_replace, literal_to_ref] =
        &mut report.questions[..]
    else {
        return Ok(());
    };
    lab.create().await?;
    updates::revert_drift(lab, revert_drift).await?;
    updates::public_ip(lab, public_ip).await?;
    match resize::resize(app, lab, import, token).await {
        Ok(()) => report.resized = true,
        Err(error) => {
            lab.stop_if_asked()?;
            // The hints are about a stack that is about to be deleted.
            let cause = explain(&error);
            problems.push(Problem { message: format!("the resize failed: {cause}"), hints: Vec::new(), ..cause });
        }
    }
    updates::swap(lab, swap).await?;
    imports::moved_ami(lab, ami).await?;
    imports::drifted_import(lab, import).await?;
    imports::undeclared_settings(lab, undeclared).await?;
    imports::unlisted_disks(lab, undeclared).await?;
    updates::literal_to_ref(lab, literal_to_ref).await?;
    updates::denied_replace(lab, denied_replace).await
}

impl Report {
    fn offer(&self, page: Page) -> Page {
        let Self { account, region, stack, .. } = self;
        page.paragraph(&format!("In account {account}, region {region}, this creates:"))
            .indented(&format!(
                "the stack {stack}: a VPC with no route out, a t3.micro instance, 12 GiB of gp3 in three volumes, and \
                 an Elastic IP"
            ))
            .indented(if self.under_policy {
                "one SSM parameter, an IAM role and an instance profile"
            } else {
                "one SSM parameter"
            })
            .paragraph(
                "It resizes the instance, tries updates that may restart or replace it, and deletes all of that, \
                 after a failure or Ctrl-C too. It touches nothing else.",
            )
            .paragraph("Cost: under 0.05 USD for each hour that it runs, at us-east-1 list prices.")
    }

    fn verdict(&self) -> &'static str {
        if self.resized { "The resize finished, and was verified." } else { "The resize did not finish." }
    }

    fn results(&self) -> Page {
        let page = Page::for_stdout().paragraph(self.verdict());
        let page = self.questions.iter().fold(page, |page, question| question.write(page));
        match &self.report {
            Some(file) => {
                page.blank().paragraph(&format!("{} has this without your account id, to post.", file.display()))
            }
            None => page,
        }
    }

    /// AWS's messages quote ARNs, which name the account and often a person.
    fn save(&self, file: &Path, problems: &[Problem]) -> Result<()> {
        let version = env!("CARGO_PKG_VERSION");
        let mut text = format!("# cfn-inplace {version}: selftest in {}\n\n{}\n", self.region, self.verdict());
        text.extend(problems.iter().map(|problem| format!("\nError: {problem}. {}\n", problem.details.join(" "))));
        text.extend(self.questions.iter().map(Question::markdown));
        let private = Regex::new(&format!(r"arn:aws\S+|{}", regex::escape(&self.account)))?;
        std::fs::write(file, private.replace_all(&text, "(hidden)").as_bytes())
            .with_context(|| format!("cannot write {}", file.display()))
    }
}
