//! One edit for all the stacks of a fleet that come from one template.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::aws::{Aws, Identity, Stack, explain};
use crate::command::{Arguments, Command};
use crate::inspect::{AccountStacks, Gaps, RegionStacks, Siblings, Survey, find_stack, unless_refused_or_down};
use crate::plan::{
    Impact, OtherStack, Outcome, Plan, Revision, Sharing, StackRef, edited, is_synthesized, merged_edits,
};
use crate::problem::{Code, Problem};
use crate::run::Sources;
use crate::session::edits::{Basis, Edits};
use crate::session::ending::from_here;
use crate::session::rewrites::Rewrites;
use crate::template::{Edit, Template, template_diff};
use crate::text::{grouped, listed, push_new};

/// A region that the command covers.
pub struct CoveredRegion<'a> {
    aws: &'a Aws,
    pub stacks: RegionStacks,
}

/// By the region's name.
pub type ByRegion<'a> = BTreeMap<String, CoveredRegion<'a>>;

pub fn by_region<'a>(clients: impl Iterator<Item = &'a Aws>) -> ByRegion<'a> {
    clients.map(|aws| (aws.region.clone(), CoveredRegion { aws, stacks: RegionStacks::default() })).collect()
}

/// Where the other stacks of a template are looked for.
pub struct Search<'a> {
    identity: &'a Identity,
    pub regions: ByRegion<'a>,
    /// Present with `--write`, which changes shared text only after a search of every region.
    account: Option<AccountStacks>,
}

impl<'a> Search<'a> {
    pub fn new(identity: &'a Identity, regions: ByRegion<'a>, write_to: Option<&Path>) -> Self {
        let account = if write_to.is_some() { Some(AccountStacks::default()) } else { None };
        Self { identity, regions, account }
    }

    /// The stack as its region lists it, without its resources.
    async fn bare_survey(&self, stack: &StackRef) -> Result<Survey> {
        let CoveredRegion { aws, stacks } = &self.regions[&stack.region];
        let listed = unless_refused_or_down(stacks.all(aws).await)?.unwrap_or_default();
        let found = match listed.iter().find(|listed| listed.id == stack.id) {
            Some(found) => found.clone(),
            None => find_stack(aws, &stack.id).await?,
        };
        Ok(Survey::bare(self.identity.clone(), &aws.region, found))
    }

    /// The stacks outside `group` that are made from the group's template. `own` is one of the group's stacks.
    async fn others(&self, group: &[PlanAndBasis<'_>], own: &Survey) -> Result<Siblings> {
        let root = group[0].basis.template.value();
        let changes_shared_text = group.iter().any(|member| member.basis.stage_edits.changes_shared_text());
        let mut others = match &self.account {
            Some(account) if changes_shared_text => account.siblings(self.regions[&own.region].aws, own, root).await?,
            _ => self.siblings_in_covered_regions(own, root).await?,
        };
        others.stacks.retain(|other| group.iter().all(|member| member.plan.stack.id != other.stack.id));
        // A stack of a covered region is named as the fleet's members are. Such a stack gets the region of `own`, which
        // an effect does not mention, so that no region is said twice.
        for other in others.stacks.iter_mut().filter(|other| self.regions.contains_key(&other.region)) {
            other.stack.name = display_name(&other.stack.name, &other.region, self.regions.len());
            other.region.clone_from(&own.region);
        }
        Ok(others)
    }

    /// Every covered region is searched, since a region whose stacks have all failed is where the edit does harm.
    async fn siblings_in_covered_regions(&self, own: &Survey, root: &Value) -> Result<Siblings> {
        let mut all = Siblings { are_all_seen: true, ..Siblings::default() };
        for CoveredRegion { aws, stacks } in self.regions.values() {
            let found = stacks.siblings(aws, own, root, usize::MAX, &Gaps::default()).await?;
            all.stacks.extend(found.stacks);
            all.are_all_seen &= found.are_all_seen;
        }
        Ok(all)
    }
}

/// When the edits are worked out.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    BeforeTheRuns,
    AfterTheRuns,
}

/// What one stack's run does, or has done, to its template.
pub struct MemberEdit {
    pub plan: Plan,
    pub original: Template,
    pub outcome: Outcome,
    pub sources: Sources,
}

/// One stack's plan, with the template that its edits are for.
struct PlanAndBasis<'a> {
    plan: &'a Plan,
    basis: Basis<'a>,
}

fn group_by_template(parts: &[MemberEdit]) -> Result<Vec<Vec<PlanAndBasis<'_>>>> {
    let mut groups: Vec<Vec<PlanAndBasis>> = Vec::new();
    for MemberEdit { plan, original, outcome, sources } in parts {
        let basis = Basis::new(plan, original, outcome, sources)?;
        let root = basis.template.value();
        // The CDK makes a template for each stack, however alike the templates are.
        match groups.iter_mut().find(|group| group[0].basis.template.value() == root && !is_synthesized(root)) {
            Some(group) => group.push(PlanAndBasis { plan, basis }),
            None => groups.push(vec![PlanAndBasis { plan, basis }]),
        }
    }
    Ok(groups)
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
    adds_parameters: bool,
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
    /// With the stack's region, if the command covers several.
    #[serde(skip)]
    pub name: String,
}

/// Stacks of one name in several regions are usual, and each may need other values.
pub fn display_name(stack: &str, region: &str, regions_covered: usize) -> String {
    if regions_covered > 1 { format!("{stack} ({region})") } else { stack.to_owned() }
}

#[derive(Clone, Copy, PartialEq)]
pub enum TemplateEdit {
    Written,
    Unwritten,
}

impl MergedEdits {
    pub async fn new(parts: &[MemberEdit], search: &Search<'_>, moment: Moment) -> Result<Self> {
        // Each of the fleet's other stacks has an edit of its own, and is not yet what its run will make it.
        let is_reported = |stack: &Stack, impact| {
            let has_a_part = parts.iter().any(|part| part.plan.stack.id == stack.id);
            !has_a_part || (moment == Moment::AfterTheRuns && impact >= Impact::Restarted)
        };
        let mut merged = Vec::new();
        for group in &group_by_template(parts)? {
            merged.push(MergedEdit::new(group, search, is_reported).await?);
        }
        Ok(Self(merged))
    }

    /// The worst effect on a stack that has no part in the edits. `name` is the [`display_name`] of that stack.
    pub fn effect_on(&self, name: &str) -> Option<&OtherStack> {
        let others = self.0.iter().flat_map(|merged| &merged.other_stacks.stacks);
        others.filter(|other| other.name == name && other.region.is_none()).max_by_key(|other| other.impact)
    }

    /// The commands that make the edits later. `file` is the user's template, if they gave one.
    pub fn catch_up_commands(&self, file: Option<&Path>, edit: TemplateEdit) -> Vec<Command> {
        let mut commands = Vec::new();
        // The CDK's templates are not edited.
        for merged in self.0.iter().filter(|merged| merged.stacks.iter().all(|own| own.edits.cdk.is_empty())) {
            if edit == TemplateEdit::Unwritten && merged.template_diff.as_deref() != Some("") {
                push_new(&mut commands, merged.template_command(file));
            }
            if merged.stacks.iter().any(|own| own.edits.has_values_to_pass()) {
                push_new(&mut commands, merged.values_command(file));
            }
        }
        commands
    }

    /// With `--write`, makes the edits in the user's file. Returns the file, if it has changed.
    pub fn write(&self, write_to: Option<&Path>) -> Result<Option<PathBuf>, Problem> {
        let Some(path) = write_to else { return Ok(None) };
        let written = self.rewrites(path).and_then(|rewrites| Ok(rewrites.write()?.pop()));
        written.map_err(|problem| problem.without_hints().hint("Your template was left alone."))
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

    fn rewrites(&self, path: &Path) -> Result<Rewrites, Problem> {
        self.check_agree()?;
        let merged = match &self.0[..] {
            [] => return Ok(Rewrites::default()),
            [only] => only,
            [first, ..] if !is_synthesized(first.template.value()) => {
                let message =
                    format!("the edits for {} cannot be merged, since not every run went as planned", path.display());
                return Err(Problem::new(Code::SharedTemplate, message));
            }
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
        group: &[PlanAndBasis<'_>],
        search: &Search<'_>,
        is_reported: impl Fn(&Stack, Impact) -> bool,
    ) -> Result<Self> {
        let Basis { template, stage_edits, .. } = &group[0].basis;
        let edits = merged_edits(group.iter().flat_map(|member| member.basis.final_edits()));
        // The one template that serves the whole group, as long as there is one.
        let mut merged = edits.as_ref().and_then(|edits| edited(template, edits).ok());

        let mut stacks = Vec::new();
        let mut last_survey = None;
        for PlanAndBasis { plan, basis } in group {
            let survey = search.bare_survey(&plan.stack).await?;
            let own_template = basis.last()?;
            let edits = Edits::new(plan, basis)?;
            merged = merged.filter(|merged| deploys_the_same(merged, &own_template, &survey, &edits.parameters));
            let StackRef { name: stack, region, .. } = plan.stack.clone();
            let name = display_name(&stack, &region, search.regions.len());
            stacks.push(OwnEdits { stack, region, edits, name });
            last_survey = Some(survey);
        }

        let mut other_stacks = Sharing::default();
        if let Some(after) = &merged
            && let Some(survey) = &last_survey
        {
            let others = search.others(group, survey).await?;
            other_stacks = Revision { before: template, after, stage_edits }.effects_on(&others, &survey.region);
            // There is one effect for each of `others`, in their order.
            for (effect, other) in take(&mut other_stacks.stacks).into_iter().zip(&others.stacks) {
                if is_reported(&other.stack, effect.impact) {
                    other_stacks.stacks.push(effect);
                }
            }
        }
        Ok(Self {
            stacks,
            template_diff: merged.map(|merged| template_diff(template.text(), merged.text())),
            other_stacks,
            adds_parameters: group.iter().any(|member| member.basis.stage_edits.adds_parameters()),
            template: template.clone(),
            edits: edits.unwrap_or_default(),
        })
    }

    /// The command that makes this edit in the user's template `file`.
    fn template_command(&self, file: Option<&Path>) -> Command {
        let names = BTreeSet::from_iter(self.stacks.iter().map(|own| &own.stack));
        let regions = BTreeSet::from_iter(self.stacks.iter().map(|own| own.region.as_str()));
        Command::ours("sync")
            .with(Arguments::default().repeated("--stack", names))
            .option("--region", Vec::from_iter(regions).join(","))
            .with(self.write_flags(file))
    }

    /// The command that writes one stack's new values into that stack's parameters file.
    fn values_command(&self, file: Option<&Path>) -> Command {
        Command::ours("sync --stack STACK --parameters-file PARAMETERS_FILE").with(self.write_flags(file))
    }

    fn write_flags(&self, file: Option<&Path>) -> Arguments {
        let file = file.map_or("TEMPLATE_FILE".into(), |path| from_here(path).to_string_lossy());
        Arguments::default()
            .option("--template", file)
            .switches([("--parameterize", self.adds_parameters)])
            .word("--write")
    }

    pub fn names(&self) -> String {
        listed(self.stacks.iter().map(|own| &own.name))
    }
}

/// Whether the `merged` template gives the surveyed stack, with its `new_values`, what its `own` edited template does.
fn deploys_the_same(merged: &Template, own: &Template, survey: &Survey, new_values: &BTreeMap<String, String>) -> bool {
    let mut scope = survey.scope(own.value());
    scope.parameters.extend(new_values.clone());
    scope.carried_over(own.value(), merged.value()).in_effect(merged.value()) == scope.in_effect(own.value())
}
