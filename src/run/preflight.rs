//! The checks that take more than reading: dry runs, probes and previews. None leaves anything behind.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::Utc;

use super::changes::with_kind;
use super::preview::{self, PREFLIGHT};
use super::stack::{Gate, check_accepted, judge_stage};
use super::state::new_run_id;
use super::steps::filesystem::{Probed, probe_filesystems};
use crate::aws::{Aws, ChangeSet, ErrorKind};
use crate::inspect::{Gaps, each, unless_refused, unless_refused_or_down};
use crate::plan::{Marker, Outcome, Plan, Proposal, Stage, defused};
use crate::problem::{Code, Problem};
use crate::template::Template;

/// When the first stack operation is previewed.
#[derive(Clone, Copy, PartialEq)]
pub enum FirstPreview {
    /// A question or a step comes before the operation, and should not be wasted on a plan that the gate would stop.
    AtPlanning,
    OnlyInTheRun,
}

/// Refuses what would fail later, and adds to the plan's notes and warnings.
pub async fn preflight(aws: &Aws, proposal: &mut Proposal, preview: FirstPreview) -> Result<()> {
    let gaps = Gaps::default();
    let warnings = judge_first_stage(aws, proposal).await?;
    proposal.plan.warnings.extend(warnings);
    let plan = &proposal.plan;
    if let Some(bucket) = &plan.options.bucket {
        check_bucket(aws, &bucket.name, &plan.stack.account).await?;
    }
    // A preview that was dropped halfway would leave its change set behind.
    let (permitted, probed, previewed) =
        tokio::join!(permissions(aws, plan, &gaps), probe_filesystems(aws, plan), previews(aws, proposal, preview));
    let probed = permitted.and(probed)?;
    previewed?;
    let plan = &mut proposal.plan;
    plan.options.unreachable.clear();
    for probe in probed {
        match probe {
            Probed::Answered(note) => plan.notes.push(note),
            Probed::Silent(volume_id) => {
                plan.warnings.push(format!(
                    "The instance of {volume_id} does not answer through SSM. The volume grows all \
                     the same, and the report has the commands for its file system."
                ));
                plan.options.unreachable.insert(volume_id);
            }
        }
    }
    proposal.plan.warnings.extend(gaps.into_warnings());
    Ok(())
}

/// Returns the judge's warnings.
async fn judge_first_stage(aws: &Aws, proposal: &Proposal) -> Result<Vec<String>> {
    let Some(FirstStage { stage, outcome, template }) = first_stage_of(proposal)? else { return Ok(Vec::new()) };
    let values = proposal.plan.stage_edits.parameter_values(stage, &outcome);
    Ok(judge_stage(aws, &proposal.plan, template, values).await?.warnings)
}

struct FirstStage {
    stage: Stage,
    outcome: Outcome,
    template: Template,
}

fn first_stage_of(proposal: &Proposal) -> Result<Option<FirstStage>> {
    let plan = &proposal.plan;
    let Some((stage, original)) = plan.stages().first().copied().zip(proposal.original.as_ref()) else {
        return Ok(None);
    };
    let outcome = if stage == Stage::Protect { plan.stage_edits.untouched() } else { plan.intended() };
    let template = plan.stage_edits.render(original, stage, &outcome, &Marker::without_record(PREFLIGHT, PREFLIGHT))?;
    Ok(Some(FirstStage { stage, outcome, template }))
}

async fn permissions(aws: &Aws, plan: &Plan, gaps: &Gaps) -> Result<()> {
    let direct = plan.changes.iter().filter(|change| change.is_direct());
    let changes = each(direct.map(async |change| with_kind!(change, |kind| kind.probe(change, aws, gaps).await)));
    let mut to_snapshot = Vec::new();
    if plan.options.snapshots.are_taken() {
        to_snapshot.extend(plan.volumes_in_scope().map(|(_, volume)| &volume.volume_id));
    }
    let snapshots = each(to_snapshot.into_iter().map(async |id| anyhow::Ok(aws.probe_create_snapshot(id).await)));
    // With a role, CloudFormation does not use the caller's permissions, and the trial import checks the role's.
    let import = async {
        match plan.released().next() {
            Some(server) if !plan.stack.has_role => anyhow::Ok(aws.probe_import_permissions(&server.instance_id).await),
            _ => Ok(Vec::new()),
        }
    };
    let (changes, snapshots, import) = tokio::try_join!(changes, snapshots, import)?;
    let is_a_write = |action| matches!(action, "ec2:ModifyVolume" | "ec2:CreateVolume");
    let mut denied = Vec::new();
    for reply in [changes, snapshots, import].concat() {
        match reply {
            Err(error) if error.kind == ErrorKind::Denied => denied.push(format!("{} is denied.", error.action)),
            Err(error) if is_a_write(error.action) && error.code.starts_with("InvalidParameter") => {
                let problem = Problem::new(Code::OutOfLimits, format!("EC2 refuses a dry run of {}", error.action));
                return Err(problem.detail(error.message).hint("Ask for other values.").into());
            }
            reply => drop(gaps.tolerate_outage(reply, "that permission is unchecked")?),
        }
    }
    denied.sort();
    denied.dedup();
    if denied.is_empty() {
        return Ok(());
    }
    Err(Problem::new(Code::AccessDenied, "these credentials lack permissions that a later step needs")
        .details(denied)
        .hint("`cfn-inplace iam-policy` prints all that a command needs.")
        .into())
}

async fn previews(aws: &Aws, proposal: &Proposal, preview: FirstPreview) -> Result<()> {
    let plan = &proposal.plan;
    if let Some(probe) = &proposal.lost_characters_probe {
        probe.judge(&look(aws, plan, &probe.template, &BTreeMap::new()).await?)?;
    }
    // A template that CloudFormation rejects only at the end would leave a run that cannot finish.
    if let Some(original) = &proposal.original
        && plan.stage_edits.target.is_some()
    {
        let last = defused(&plan.stage_edits.final_template(original, &plan.intended())?, &plan.stage_edits.released)?;
        check_accepted(&look(aws, plan, &last, &plan.stage_edits.new_values()).await?)?;
    }
    if preview == FirstPreview::OnlyInTheRun {
        return Ok(());
    }
    let Some(FirstStage { stage, outcome, template }) = first_stage_of(proposal)? else { return Ok(()) };
    let change_set = look(aws, plan, &template, &plan.stage_edits.parameter_values(stage, &outcome)).await?;
    Gate::new(plan, stage, &outcome).judge(&change_set)?;
    Ok(())
}

async fn look(aws: &Aws, plan: &Plan, template: &Template, values: &BTreeMap<String, String>) -> Result<ChangeSet> {
    let name = new_run_id(Utc::now());
    let location = preview::location_if_large(plan, PREFLIGHT, &name, template);
    if location.is_some() {
        preview::upload(aws, plan, PREFLIGHT, &name, template).await?;
    }
    let submission = preview::submission(plan, PREFLIGHT, &name, template, values);
    let change_set = preview::look_only(aws, &format!("cfn-inplace-{PREFLIGHT}-{name}"), &submission).await;
    if let Some((bucket, key)) = location {
        unless_refused(aws.delete_object(&bucket, &key, Some(&plan.stack.account)).await)?;
    }
    change_set
}

async fn check_bucket(aws: &Aws, bucket: &str, account: &str) -> Result<()> {
    match aws.check_bucket(bucket, account).await {
        Err(error) if error.is_refusal() => {
            Err(Problem::new(Code::NeedsBucket, format!("the bucket \"{bucket}\" cannot be used"))
                .detail(format!(
                    "S3 answers {}. It must exist in {}, belong to account {account}, and allow s3:ListBucket.",
                    error.code, aws.region
                ))
                .hint("Name another with `--s3-bucket`.")
                .into())
        }
        reply => Ok(reply?),
    }
}

/// The buckets that CloudFormation's console or the CDK made in this region, and that `account` really owns.
pub async fn bucket_candidates(aws: &Aws, account: &str) -> Result<Vec<String>> {
    let region = &aws.region;
    let mut owned = Vec::new();
    for name in unless_refused_or_down(aws.bucket_names().await)?.unwrap_or_default() {
        let console = name.starts_with("cf-templates-") && name.ends_with(&format!("-{region}"));
        let cdk = name.starts_with("cdk-") && name.ends_with(&format!("-assets-{account}-{region}"));
        if (console || cdk) && unless_refused_or_down(aws.check_bucket(&name, account).await)?.is_some() {
            owned.push(name);
        }
    }
    Ok(owned)
}
