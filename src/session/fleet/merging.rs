//! One edit for all the stacks of a fleet that come from one template.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::aws::{Aws, Identity, Stack, explain};
use crate::inspect::{Gaps, RegionStacks, Survey, find_stack, unless_refused_or_down};
use crate::plan::{Impact, OtherStack, Outcome, Plan, Revision, Sharing, edited, is_synthesized, merged_edits};
use crate::problem::{Code, Problem};
use crate::run::Sources;
use crate::session::edits::{Basis, Edits};
use crate::session::rewrites::Rewrites;
use crate::template::{Edit, Template};
use crate::text::{grouped, listed, unified_diff};

/// The stacks of each region that the command covers, by its name.
pub type ByRegion<'a> = BTreeMap<String, (&'a Aws, RegionStacks)>;

pub fn by_region<'a>(clients: impl Iterator<Item = &'a Aws>) -> ByRegion<'a> {
    clients.map(|aws| (aws.region.clone(), (aws, RegionStacks::default()))).collect()
}

/// When the edits are worked out.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    BeforeTheRuns,
    AfterTheRuns,
}

/// What one stack's run does, or has done, to its template.
pub struct Part {
    pub plan: Plan,
    pub original: Template,
    pub outcome: Outcome,
    pub sources: Sources,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct MergedEdits(pub Vec<MergedEdit>);

#[derive(Serialize, JsonSchema)]
pub struct MergedEdit {
    /// The stacks that come from this template, each with its own parameter values and advice.
    pub stacks: Vec<OwnEdits>,
    /// The hunks of a unified diff. Absent if no one template gives every stack what it has.
    pub template_diff: Option<String>,
    /// What the edited template does to the stacks that come from it, and that the fleet has not changed.
    pub other_stacks: Sharing,
    #[serde(skip)]
    template: Template,
    #[serde(skip)]
    edits: Vec<Edit>,
}

#[derive(Serialize, JsonSchema)]
pub struct OwnEdits {
    pub stack: String,
    pub region: String,
    /// What this stack alone needs.
    pub edits: Edits,
    /// With its region, if the command covers several.
    #[serde(skip)]
    pub name: String,
}

/// Stacks of one name in several regions are usual, and each may need other values.
pub fn name_of(stack: &str, region: &str, with_region: bool) -> String {
    if with_region { format!("{stack} ({region})") } else { stack.to_owned() }
}

impl MergedEdits {
    pub async fn new(parts: &[Part], identity: &Identity, regions: &ByRegion<'_>, moment: Moment) -> Result<Self> {
        let mut groups: Vec<Vec<(&Plan, Basis)>> = Vec::new();
        for Part { plan, original, outcome, sources } in parts {
            let basis = Basis::new(plan, original, outcome, sources)?;
            let root = basis.template.value();
            // The CDK makes a template for each stack, however alike they are.
            match groups.iter_mut().find(|group| group[0].1.template.value() == root && !is_synthesized(root)) {
                Some(group) => group.push((plan, basis)),
                None => groups.push(vec![(plan, basis)]),
            }
        }
        // Each of the fleet's other stacks has an edit of its own, and before its run it is not what it will be.
        let is_reported = |stack: &Stack, impact| {
            let has_a_part = parts.iter().any(|part| part.plan.stack.id == stack.id);
            !has_a_part || moment == Moment::AfterTheRuns && impact == Impact::Replaced
        };
        let mut merged = Vec::new();
        for group in &groups {
            merged.push(MergedEdit::new(group, identity, regions, is_reported).await?);
        }
        Ok(Self(merged))
    }

    /// For a stack that has no part in the edits, by the name that `name_of` gives it.
    pub fn effect_on(&self, name: &str) -> Option<&OtherStack> {
        let others = self.0.iter().flat_map(|merged| &merged.other_stacks.stacks);
        others.filter(|other| other.name == name).max_by_key(|other| other.impact)
    }

    /// Refuses edits that no one template can hold.
    pub fn check_agree(&self) -> Result<(), Problem> {
        let Some(torn) = self.0.iter().find(|merged| merged.template_diff.is_none()) else { return Ok(()) };
        let needs = torn.stacks.iter().map(|own| {
            let added = own.edits.template_diff.lines().filter_map(|line| line.strip_prefix('+')).map(str::trim);
            (listed(added), &own.name)
        });
        let needs = grouped(needs).into_iter().map(|(lines, names)| {
            format!("For {}: {}", listed(names), if lines.is_empty() { "no edit" } else { &lines })
        });
        Err(Problem::new(Code::SharedTemplate, "stacks that share a template need different edits to the same place")
            .details(needs)
            .detail("A template with one stack's edit would replace an instance of another."))
    }

    /// Refuses an edit that `--write` could not make, or that would replace an instance of another stack.
    pub fn check_can_be_written(&self, path: &Path) -> Result<(), Problem> {
        self.rewrites(path).map(drop)
    }

    pub(super) fn rewrites(&self, path: &Path) -> Result<Rewrites, Problem> {
        self.check_agree()?;
        let merged = match &self.0[..] {
            [] => return Ok(Rewrites::default()),
            [only] => only,
            _ => {
                let problem = Problem::new(Code::Usage, format!("the CDK generates {}", path.display()));
                return Err(problem.hint("Leave out `--write`, and paste the code that is printed into the app."));
            }
        };
        let rewrites = Rewrites::of_template(path, &merged.template, &merged.edits).map_err(|error| explain(&error))?;
        rewrites.check_writable()?;
        rewrites.check_harmless(&merged.other_stacks)?;
        Ok(rewrites)
    }
}

impl MergedEdit {
    /// `group` is not empty.
    async fn new(
        group: &[(&Plan, Basis<'_>)],
        identity: &Identity,
        regions: &ByRegion<'_>,
        is_reported: impl Fn(&Stack, Impact) -> bool,
    ) -> Result<Self> {
        let Basis { template, stage_edits, .. } = &group[0].1;
        let edits = merged_edits(group.iter().flat_map(|(_, basis)| basis.final_edits()));
        let mut after = edits.as_ref().and_then(|edits| edited(template, edits).ok());

        let (mut stacks, mut own_stack, shows_regions) = (Vec::new(), Stack::default(), regions.len() > 1);
        for (plan, basis) in group {
            let (aws, region) = &regions[&plan.stack.region];
            let survey = Survey::bare(identity.clone(), &aws.region, stack_of(aws, region, &plan.stack.id).await?);
            let (own, edits) = (basis.last()?, Edits::new(plan, basis)?);
            let mut scope = survey.scope(own.value());
            scope.parameters.extend(edits.parameters.clone());
            let with = |merged: &Template| scope.carried_over(own.value(), merged.value()).in_effect(merged.value());
            after = after.filter(|merged| with(merged) == scope.in_effect(own.value()));
            let name = name_of(&plan.stack.name, &aws.region, shows_regions);
            stacks.push(OwnEdits { stack: plan.stack.name.clone(), region: aws.region.clone(), edits, name });
            own_stack = survey.stack;
        }

        let mut other_stacks = Sharing { stacks: Vec::new(), region_was_searched: after.is_some() };
        if let Some(after) = &after {
            // Every region, since one whose stacks have all failed is where the edit does harm.
            for (name, (aws, region)) in regions {
                let (survey, gaps) = (Survey::bare(identity.clone(), name, own_stack.clone()), Gaps::default());
                let mut others = region.siblings(aws, &survey, template.value(), usize::MAX, &gaps).await?;
                others.stacks.retain(|other| group.iter().all(|(plan, _)| plan.stack.id != other.stack.id));
                for other in &mut others.stacks {
                    other.stack.name = name_of(&other.stack.name, name, shows_regions);
                }
                let revision = Revision { before: template.value(), after: after.value(), stage_edits };
                let judged = revision.effects_on(&others).stacks.into_iter().zip(&others.stacks);
                let reported = judged.filter(|(effect, other)| is_reported(&other.stack, effect.impact));
                other_stacks.stacks.extend(reported.map(|(effect, _)| effect));
                other_stacks.region_was_searched &= others.are_all_seen;
            }
        }
        let template_diff = after.map(|after| unified_diff(template.text(), after.text()));
        Ok(Self { stacks, template_diff, other_stacks, template: template.clone(), edits: edits.unwrap_or_default() })
    }

    pub fn names(&self) -> String {
        listed(self.stacks.iter().map(|part| &part.name))
    }
}

async fn stack_of(aws: &Aws, region: &RegionStacks, id: &str) -> Result<Stack> {
    let all = unless_refused_or_down(region.all(aws).await)?.unwrap_or_default();
    match all.iter().find(|stack| stack.id == id) {
        Some(stack) => Ok(stack.clone()),
        None => find_stack(aws, id).await,
    }
}
