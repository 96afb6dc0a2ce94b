//! The region's other stacks that were made from the same template.
//!
//! CloudFormation does not record where a template came from, and a stack may be some revisions behind. So stacks are
//! chosen by their description and parameters, which one listing gives, and then by how alike their templates are.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::Result;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::deployed::SsmParameters;
use super::survey::Survey;
use super::{Gaps, each, unless_refused_or_down};
use crate::aws::{Aws, AwsResult, Stack};
use crate::schema::{INSTANCE, kind};
use crate::template::intrinsic::children;
use crate::template::{Path, Scope, Template, ascii_only, differences};

/// How many templates are read at most, those of the most alike stacks first.
const MOST_TEMPLATES: usize = 40;
/// How many of them may be of stacks that do not look alike, as after an edit to the description.
const MOST_UNLIKE_TEMPLATES: usize = 10;
/// A stack in one of these states has no resources.
const EMPTY: [&str; 3] = ["REVIEW_IN_PROGRESS", "ROLLBACK_COMPLETE", "DELETE_IN_PROGRESS"];
const UNSEEN: &str = "other stacks that use this template may have been missed";

#[derive(Clone, Debug, Default)]
pub struct Siblings {
    pub stacks: Vec<Sibling>,
    /// Whether every stack of the region that could be one was looked at.
    pub are_all_seen: bool,
    /// The SSM parameters that those stacks follow, without any that could not be read.
    pub ssm: SsmParameters,
}

#[derive(Clone, Debug)]
pub struct Sibling {
    pub stack: Stack,
    pub template: Template,
    pub scope: Scope,
}

/// Where planning gets a stack's siblings from.
#[derive(Clone, Copy)]
pub enum SiblingSearch<'a> {
    Anew,
    Among(&'a RegionStacks),
    /// The plan's edits are settled, and someone else judges what they do to other stacks.
    Skip,
}

/// The stacks of one region and their templates, each read once however many stacks of a fleet ask.
#[derive(Default)]
pub struct RegionStacks {
    stacks: OnceCell<Vec<Stack>>,
    templates: RefCell<BTreeMap<String, Rc<OnceCell<Option<Template>>>>>,
}

impl Siblings {
    /// `root` is the template of the stack that `own` describes.
    pub async fn read(aws: &Aws, own: &Survey, root: &Value, gaps: &Gaps) -> Result<Self> {
        SiblingSearch::Anew.read(aws, own, root, gaps).await
    }
}

impl SiblingSearch<'_> {
    pub async fn read(self, aws: &Aws, own: &Survey, root: &Value, gaps: &Gaps) -> Result<Siblings> {
        match self {
            Self::Anew => RegionStacks::default().siblings(aws, own, root, MOST_TEMPLATES, gaps).await,
            Self::Among(region) => region.siblings(aws, own, root, MOST_TEMPLATES, gaps).await,
            Self::Skip => Ok(Siblings::default()),
        }
    }
}

impl RegionStacks {
    pub async fn all(&self, aws: &Aws) -> AwsResult<&[Stack]> {
        Ok(self.stacks.get_or_try_init(|| aws.stacks()).await?)
    }

    /// `None` if it cannot be parsed.
    async fn template(&self, aws: &Aws, stack_id: &str) -> AwsResult<Option<Template>> {
        let cell = Rc::clone(self.templates.borrow_mut().entry(stack_id.to_owned()).or_default());
        let read = async || Ok(Template::parse(&aws.template(stack_id).await?).ok());
        cell.get_or_try_init(read).await.cloned()
    }

    /// Looks at `most_templates` at most.
    pub async fn siblings(
        &self,
        aws: &Aws,
        own: &Survey,
        root: &Value,
        most_templates: usize,
        gaps: &Gaps,
    ) -> Result<Siblings> {
        let Some(all) = gaps.tolerate_outage(self.all(aws).await, UNSEEN)? else { return Ok(Siblings::default()) };
        let may_be_one = |other: &&Stack| {
            other.id != own.stack.id && !EMPTY.contains(&other.status.as_str()) && !is_ruled_out(&own.stack, other)
        };
        let mut candidates: Vec<_> = all.iter().filter(may_be_one).collect();
        candidates.sort_by_cached_key(|other| (!looks_alike(&own.stack, other), distance(&own.stack, other)));
        let alike = candidates.iter().filter(|other| looks_alike(&own.stack, other)).count();
        let most = most_templates.min(alike + MOST_UNLIKE_TEMPLATES);
        let mut siblings = Siblings { are_all_seen: candidates.len() <= most, ..Siblings::default() };
        candidates.truncate(most);

        let read =
            candidates.iter().map(async |other| gaps.tolerate_outage(self.template(aws, &other.id).await, UNSEEN));
        for (stack, template) in candidates.iter().zip(each(read).await?) {
            let template = template.flatten();
            siblings.are_all_seen &= template.is_some();
            let Some(template) = template.filter(|template| is_a_revision(root, template.value())) else { continue };
            let survey = Survey::bare(own.identity.clone(), &own.region, Stack::clone(stack));
            siblings.stacks.push(Sibling { scope: survey.scope(template.value()), stack: survey.stack, template });
        }
        siblings.stacks.sort_by(|a, b| a.stack.name.cmp(&b.stack.name));
        let keys: BTreeSet<_> = siblings.stacks.iter().flat_map(ssm_keys).collect();
        let values = each(keys.iter().map(async |key| unless_refused_or_down(aws.ssm_parameter(key).await))).await?;
        siblings.ssm = keys.into_iter().zip(values).filter_map(|(key, value)| Some((key, value?))).collect();
        Ok(siblings)
    }
}

/// The keys of the stack's parameters that follow SSM. Its scope lacks those that are `NoEcho`, whose keys are masked.
fn ssm_keys(Sibling { stack, scope, .. }: &Sibling) -> impl Iterator<Item = String> {
    let followed = stack.resolved.keys().filter(|name| scope.parameters.contains_key(*name));
    followed.filter_map(|name| stack.parameters.get(name).cloned())
}

fn parameter_names(stack: &Stack) -> BTreeSet<&String> {
    stack.parameters.keys().collect()
}

/// Whether one set has all of the other, or at least half of the larger is in both.
fn overlap<T: Ord>(ours: &BTreeSet<T>, theirs: &BTreeSet<T>) -> bool {
    let shared = ours.intersection(theirs).count();
    shared == ours.len().min(theirs.len()) || 2 * shared >= ours.len().max(theirs.len())
}

fn is_ruled_out(own: &Stack, other: &Stack) -> bool {
    let (ours, theirs) = (parameter_names(own), parameter_names(other));
    own.description != other.description && !ours.is_empty() && !theirs.is_empty() && ours.is_disjoint(&theirs)
}

fn looks_alike(own: &Stack, other: &Stack) -> bool {
    let (ours, theirs) = (parameter_names(own), parameter_names(other));
    if own.description != other.description {
        return !ours.is_disjoint(&theirs) && overlap(&ours, &theirs);
    }
    !own.description.is_empty() || overlap(&ours, &theirs)
}

fn distance(own: &Stack, other: &Stack) -> (bool, usize, usize) {
    let parameters = parameter_names(own).symmetric_difference(&parameter_names(other)).count();
    (own.description != other.description, parameters, strsim::levenshtein(&own.name, &other.name))
}

/// Whether the templates share an instance and most of their resources, and most of what those say.
pub fn is_a_revision(ours: &Value, theirs: &Value) -> bool {
    fn resources(root: &Value) -> BTreeSet<(&str, &str)> {
        root["Resources"].as_object().into_iter().flatten().map(|(id, found)| (id.as_str(), kind(found))).collect()
    }
    let (our_resources, their_resources) = (resources(ours), resources(theirs));
    let shared: Vec<_> = our_resources.intersection(&their_resources).collect();
    let (mut stated, mut differing) = (0, 0);
    for (id, _) in &shared {
        let (our, their) = (&ours["Resources"][id], &theirs["Resources"][id]);
        let as_returned = |path: &Path| path.find(our)?.as_str().map(ascii_only);
        let is_lost_text = |path: &Path| as_returned(path).is_some_and(|text| path.find(their) == Some(&text.into()));
        stated += leaves(our).max(leaves(their));
        differing += differences(our, their).iter().filter(|path| !is_lost_text(path)).count();
    }
    shared.iter().any(|(_, kind)| *kind == INSTANCE)
        && overlap(&our_resources, &their_resources)
        && 2 * differing <= stated
}

fn leaves(node: &Value) -> usize {
    if node.is_object() || node.is_array() { children(node).map(leaves).sum() } else { 1 }
}
