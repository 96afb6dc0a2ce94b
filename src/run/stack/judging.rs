//! Reading a family, and putting an update before the judge.

use anyhow::Result;

use super::policy::read_policy;
use crate::aws::{Aws, AwsError, ErrorKind};
use crate::inspect::{Deployed, FamilyReader, Input, Subject, Survey, Values, each};
use crate::judge::{Allowed, LOOKAHEAD, Writes, judge, unmatched_keeps, with_full_names};
use crate::plan::{
    ClearedStage, ClearedUpdate, Destination, Holds, Judged, Plan, Policies, Update, check_deployable, clear_stage,
};
use crate::problem::Problem;
use crate::schema::has_something_to_lose;
use crate::secret::{Secrets, concealed};
use crate::template::{Scope, Template};

/// `earlier` is what the stacks that are deployed before this one will have written. Without an `update`, another tool
/// sends the template, and so no AMI is held.
pub async fn read_for_update(
    aws: &Aws,
    survey: Survey,
    new: impl FnOnce(&Deployed) -> Result<Input, Problem>,
    allowed: &Allowed,
    update: Option<&Update>,
    earlier: &Writes,
) -> Result<Judged> {
    let (mut subject, policies, mut notes) = read_with_policies(aws, survey, new).await?;
    earlier.apply_to(&mut subject);
    let allowed = with_full_names(allowed, &subject);
    allowed.check_is_consistent()?;
    notes.extend(unmatched_keeps(&allowed, &subject));
    let held = match update {
        Some(update) => Holds::make(&mut subject, &allowed, Destination::Deployment(update.bucket.as_ref()))?,
        None => Holds::default(),
    };
    Ok(Judged { subject, allowed, held, policies, notes })
}

/// Also returns a sentence for each call that the reading did without.
async fn read_with_policies(
    aws: &Aws,
    survey: Survey,
    new: impl FnOnce(&Deployed) -> Result<Input, Problem>,
) -> Result<(Subject, Policies, Vec<String>)> {
    let mut reader = FamilyReader::new(aws, LOOKAHEAD);
    let top_id = survey.stack.id.clone();
    let (subject, top_policy) = tokio::join!(reader.read(survey, new), read_policy(aws, &top_id));
    let subject = subject?;
    let is_denial = |error: &anyhow::Error| AwsError::kind_of(error) == Some(ErrorKind::Denied);
    if let Some((_, error)) = reader.unreadable.drain(..).find(|(_, error)| !is_denial(error)) {
        return Err(error);
    }
    let children = subject.family().into_iter().skip(1).map(|(_, _, live)| &live.deployed.survey);
    let at_stake =
        children.filter(|child| child.resources.values().any(|resource| has_something_to_lose(&resource.kind)));
    let reads =
        at_stake.map(async |child| anyhow::Ok((child.stack.id.clone(), read_policy(aws, &child.stack.id).await?)));
    let mut policies = Policies::from_iter(each(reads).await?);
    policies.insert(top_id, top_policy?);
    Ok((subject, policies, reader.into_notes()))
}

/// The last update of a deployment, as the stack is now.
pub async fn clear_update(aws: &Aws, stack_id: &str, update: &Update, secrets: &Secrets) -> Result<ClearedUpdate> {
    let survey = Survey::read(aws, stack_id).await?;
    check_deployable(&survey.stack, Some(update))?;
    let mut given = secrets.clone();
    given.retain(|name, _| update.secrets.contains(name));
    given.extend(concealed(update.values.clone()));
    let template = Template::parse(&update.template)?;
    let new = Input { given, keeps_values: true, ..Input::new(template, Some("the template".to_owned())) };
    let judged = read_for_update(aws, survey, |_| Ok(new), &update.allowed, Some(update), &Writes::default()).await?;
    Ok(judged.clear(&judge(&judged.subject), update)?)
}

/// A stage whose stack has no nested one, and reads no other stack, is all in its preview, and costs no call here.
pub async fn judge_stage(aws: &Aws, plan: &Plan, template: Template, values: Values) -> Result<ClearedStage> {
    let root = template.value();
    if plan.affected.nested.is_empty() && Scope::default().stack_outputs(root, root).is_empty() {
        return Ok(ClearedStage::default());
    }
    let survey = Survey::read(aws, &plan.stack.id).await?;
    let new = Input { given: concealed(values), keeps_values: true, is_stage: true, ..Input::new(template, None) };
    let (subject, policies, _) = read_with_policies(aws, survey, |_| Ok(new)).await?;
    Ok(clear_stage(&subject, &policies)?)
}
