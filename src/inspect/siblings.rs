//! The region's other stacks that were made from the same template.
//!
//! CloudFormation does not record where a template came from, and a stack may be some revisions behind. So stacks are
//! chosen by their description and parameters, which one listing gives, and then by how alike their templates are.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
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
/// How many of the templates may be of stacks that do not look alike, as after an edit to the description.
const MOST_UNLIKE_TEMPLATES: usize = 10;
/// A stack in one of these states has no resources.
const EMPTY_STATES: [&str; 3] = ["REVIEW_IN_PROGRESS", "ROLLBACK_COMPLETE", "DELETE_IN_PROGRESS"];
const UNSEEN: &str = "other stacks that use this template may have been missed";

#[derive(Clone, Debug, Default)]
pub struct Siblings {
    pub stacks: Vec<Sibling>,
    /// Whether every stack of the region that could be one was looked at.
    pub are_all_seen: bool,
    /// Present if every stack of the account was looked at, and not only the likely ones of this region.
    pub account_search: Option<AccountSearch>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AccountSearch {
    /// The regions in which every stack was looked at, but for the `gaps`.
    pub regions: Vec<String>,
    /// The regions that are down, or that deny these credentials.
    pub silent_regions: Vec<String>,
    /// A sentence for each thing that could not be read.
    pub gaps: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Sibling {
    pub stack: Stack,
    pub region: String,
    pub template: Template,
    pub scope: Scope,
    /// The SSM parameters that the stack follows, without any that could not be read.
    pub ssm: SsmParameters,
}

/// A template, or the text that could not be parsed as one.
type ParsedOrText = Result<Template, String>;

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
    templates: RefCell<BTreeMap<String, Rc<OnceCell<ParsedOrText>>>>,
}

/// What a complete search of one region has found.
pub(super) struct RegionSiblings {
    pub siblings: Vec<Sibling>,
    /// A sentence for each stack that could be a sibling, and could not be read.
    pub gaps: Vec<String>,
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

    async fn template(&self, aws: &Aws, stack_id: &str) -> AwsResult<ParsedOrText> {
        let cell = Rc::clone(self.templates.borrow_mut().entry(stack_id.to_owned()).or_default());
        let read = async || {
            let text = aws.template(stack_id).await?;
            Ok(Template::parse(&text).map_err(|_| text))
        };
        cell.get_or_try_init(read).await.cloned()
    }

    /// Looks at every stack.
    pub(super) async fn all_siblings(&self, aws: &Aws, own: &Survey, root: &Value) -> Result<RegionSiblings> {
        let region = &aws.region;
        let all = match self.all(aws).await {
            Ok(all) => all,
            Err(error) => {
                let gap = format!("The stacks of {region} cannot be listed. {error}");
                return Ok(RegionSiblings { siblings: Vec::new(), gaps: vec![gap] });
            }
        };
        let others = Vec::from_iter(all.iter().filter(|other| is_another(&own.stack, other)));
        let reads = others.iter().map(async |other| anyhow::Ok(self.template(aws, &other.id).await));
        let instances = resources(root).into_iter().filter(|(_, kind)| *kind == INSTANCE);
        let instances = Vec::from_iter(instances.map(|(logical_id, _)| logical_id));
        let mut revisions = Vec::new();
        let mut gaps = Vec::new();
        for (stack, read) in others.iter().zip(each(reads).await?) {
            let unread = format!("The template of \"{}\" in {region} cannot be read.", stack.name);
            match read {
                Ok(Ok(template)) if is_a_revision(root, template.value()) => revisions.push((*stack, template)),
                Ok(Err(text)) if instances.iter().any(|logical_id| text.contains(logical_id)) => gaps.push(unread),
                Err(error) if !error.is_not_found() => gaps.push(format!("{unread} {error}")),
                _ => {}
            }
        }
        Ok(RegionSiblings { siblings: as_siblings(aws, own, revisions).await?, gaps })
    }

    /// Reads the templates of the likeliest stacks, `most_templates` at most.
    pub async fn siblings(
        &self,
        aws: &Aws,
        own: &Survey,
        root: &Value,
        most_templates: usize,
        gaps: &Gaps,
    ) -> Result<Siblings> {
        let Some(all) = gaps.tolerate_outage(self.all(aws).await, UNSEEN)? else { return Ok(Siblings::default()) };
        let may_be_one = |other: &&Stack| is_another(&own.stack, other) && !is_ruled_out(&own.stack, other);
        let mut candidates: Vec<_> = all.iter().filter(may_be_one).collect();
        candidates.sort_by_cached_key(|other| (!looks_alike(&own.stack, other), distance(&own.stack, other)));
        let alike = candidates.iter().filter(|other| looks_alike(&own.stack, other)).count();
        let most = most_templates.min(alike + MOST_UNLIKE_TEMPLATES);
        let mut siblings = Siblings { are_all_seen: candidates.len() <= most, ..Siblings::default() };
        candidates.truncate(most);

        let read =
            candidates.iter().map(async |other| gaps.tolerate_outage(self.template(aws, &other.id).await, UNSEEN));
        let mut revisions = Vec::new();
        for (stack, stored) in candidates.iter().zip(each(read).await?) {
            match stored {
                Some(Ok(template)) if is_a_revision(root, template.value()) => revisions.push((*stack, template)),
                Some(Ok(_)) => {}
                Some(Err(_)) | None => siblings.are_all_seen = false,
            }
        }
        siblings.stacks = as_siblings(aws, own, revisions).await?;
        Ok(siblings)
    }
}

fn is_another(own: &Stack, other: &Stack) -> bool {
    other.id != own.id && !EMPTY_STATES.contains(&other.status.as_str())
}

async fn as_siblings(aws: &Aws, own: &Survey, revisions: Vec<(&Stack, Template)>) -> Result<Vec<Sibling>> {
    let mut siblings = Vec::new();
    for (stack, template) in revisions {
        let survey = Survey::bare(own.identity.clone(), &aws.region, stack.clone());
        let scope = survey.scope(template.value());
        siblings.push(Sibling {
            stack: survey.stack,
            region: survey.region,
            template,
            scope,
            ssm: SsmParameters::new(),
        });
    }
    siblings.sort_by(|a, b| a.stack.name.cmp(&b.stack.name));
    let keys: BTreeSet<_> = siblings.iter().flat_map(ssm_keys).collect();
    let values = each(keys.iter().map(async |key| unless_refused_or_down(aws.ssm_parameter(key).await))).await?;
    let read: SsmParameters = keys.into_iter().zip(values).filter_map(|(key, value)| Some((key, value?))).collect();
    for sibling in &mut siblings {
        sibling.ssm = ssm_keys(sibling).filter_map(|key| Some((key.clone(), read.get(&key)?.clone()))).collect();
    }
    Ok(siblings)
}

/// The keys of the stack's parameters that follow SSM. The scope lacks the `NoEcho` ones, whose keys are masked.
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
    let ours = parameter_names(own);
    let theirs = parameter_names(other);
    own.description != other.description && !ours.is_empty() && !theirs.is_empty() && ours.is_disjoint(&theirs)
}

fn looks_alike(own: &Stack, other: &Stack) -> bool {
    let ours = parameter_names(own);
    let theirs = parameter_names(other);
    if own.description != other.description {
        return !ours.is_disjoint(&theirs) && overlap(&ours, &theirs);
    }
    !own.description.is_empty() || overlap(&ours, &theirs)
}

/// How unlike two stacks are. An earlier field weighs more.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Distance {
    has_other_description: bool,
    unshared_parameters: usize,
    edits_to_the_name: usize,
}

fn distance(own: &Stack, other: &Stack) -> Distance {
    Distance {
        has_other_description: own.description != other.description,
        unshared_parameters: parameter_names(own).symmetric_difference(&parameter_names(other)).count(),
        edits_to_the_name: strsim::levenshtein(&own.name, &other.name),
    }
}

/// The logical id and the type of each resource.
fn resources(root: &Value) -> BTreeSet<(&str, &str)> {
    root["Resources"].as_object().into_iter().flatten().map(|(id, found)| (id.as_str(), kind(found))).collect()
}

/// Whether the templates share an instance and most of their resources, and most of what those say.
pub fn is_a_revision(ours: &Value, theirs: &Value) -> bool {
    let our_resources = resources(ours);
    let their_resources = resources(theirs);
    let shared: Vec<_> = our_resources.intersection(&their_resources).collect();
    let mut stated = 0;
    let mut differing = 0;
    for (id, _) in &shared {
        let our = &ours["Resources"][id];
        let their = &theirs["Resources"][id];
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
