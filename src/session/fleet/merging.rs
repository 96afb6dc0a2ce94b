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
use crate::plan::{Impact, OtherStack, Outcome, Plan, Revision, Sharing, edited, is_synthesized, merged_edits};
use crate::problem::{Code, Problem};
use crate::run::Sources;
use crate::session::edits::{Basis, Edits};
use crate::session::ending::from_here;
use crate::session::rewrites::Rewrites;
use crate::template::{Edit, Template, template_diff};
use crate::text::{grouped, listed, push_new};

/// The stacks of each region that the command covers, by its name.
pub type ByRegion<'a> = BTreeMap<String, (&'a Aws, RegionStacks)>;

pub fn by_region<'a>(clients: impl Iterator<Item = &'a Aws>) -> ByRegion<'a> {
    clients.map(|aws| (aws.region.clone(), (aws, RegionStacks::default()))).collect()
}

/// Where the other stacks of a template are looked for.
pub struct Search<'a> {
    identity: &'a Identity,
    pub regions: ByRegion<'a>,
    /// Present with `--write`, which changes shared text only after a search of every region.
    account: Option<AccountStacks>,
}

impl<'a> Search<'a> {
    pub fn new(identity: &'a Identity, regions: ByRegion<'a>, writes: bool) -> Self {
        Self { identity, regions, account: writes.then(AccountStacks::default) }
    }

    /// The stacks that are made from `root`, as `own` is.
    async fn siblings(&self, own: &Survey, root: &Value, changes_shared_text: bool) -> Result<Siblings> {
        if let Some(account) = self.account.as_ref().filter(|_| changes_shared_text) {
            return account.siblings(self.regions[&own.region].0, own, root).await;
        }
        let mut all = Siblings { are_all_seen: true, ..Siblings::default() };
        // Every region, since one whose stacks have all failed is where the edit does harm.
        for (aws, region) in self.regions.values() {
            let found = region.siblings(aws, own, root, usize::MAX, &Gaps::default()).await?;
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
    /// With its region, if the command covers several.
    #[serde(skip)]
    pub name: String,
}

/// Stacks of one name in several regions are usual, and each may need other values.
pub fn name_of(stack: &str, region: &str, with_region: bool) -> String {
    if with_region { format!("{stack} ({region})") } else { stack.to_owned() }
}

impl MergedEdits {
    pub async fn new(parts: &[Part], search: &Search<'_>, moment: Moment) -> Result<Self> {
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
            merged.push(MergedEdit::new(group, search, is_reported).await?);
        }
        Ok(Self(merged))
    }

    /// For a stack that has no part in the edits, by the name that `name_of` gives it.
    pub fn effect_on(&self, name: &str) -> Option<&OtherStack> {
        let others = self.0.iter().flat_map(|merged| &merged.other_stacks.stacks);
        others.filter(|other| other.name == name && other.region.is_none()).max_by_key(|other| other.impact)
    }

    /// What makes the edits later. `file` is the user's template, if they gave one.
    pub fn catch_up_commands(&self, file: Option<&Path>, is_written: bool) -> Vec<Command> {
        let mut commands = Vec::new();
        for command in self.0.iter().flat_map(|merged| merged.catch_up_commands(file, is_written)) {
            push_new(&mut commands, command);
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
        group: &[(&Plan, Basis<'_>)],
        search: &Search<'_>,
        is_reported: impl Fn(&Stack, Impact) -> bool,
    ) -> Result<Self> {
        let Basis { template, stage_edits, .. } = &group[0].1;
        let edits = merged_edits(group.iter().flat_map(|(_, basis)| basis.final_edits()));
        let mut after = edits.as_ref().and_then(|edits| edited(template, edits).ok());

        let Search { identity, regions, .. } = search;
        let shows_regions = regions.len() > 1;
        let mut stacks = Vec::new();
        let mut last_survey = None;
        for (plan, basis) in group {
            let (aws, region) = &regions[&plan.stack.region];
            let survey =
                Survey::bare(Identity::clone(identity), &aws.region, stack_of(aws, region, &plan.stack.id).await?);
            let (own, edits) = (basis.last()?, Edits::new(plan, basis)?);
            let mut scope = survey.scope(own.value());
            scope.parameters.extend(edits.parameters.clone());
            let with = |merged: &Template| scope.carried_over(own.value(), merged.value()).in_effect(merged.value());
            after = after.filter(|merged| with(merged) == scope.in_effect(own.value()));
            let name = name_of(&plan.stack.name, &aws.region, shows_regions);
            stacks.push(OwnEdits { stack: plan.stack.name.clone(), region: aws.region.clone(), edits, name });
            last_survey = Some(survey);
        }
        let mut other_stacks = Sharing::default();
        if let (Some(after), Some(survey)) = (&after, &last_survey) {
            let changes_shared_text = group.iter().any(|(_, basis)| basis.stage_edits.changes_shared_text());
            let mut others = search.siblings(survey, template.value(), changes_shared_text).await?;
            others.stacks.retain(|other| group.iter().all(|(plan, _)| plan.stack.id != other.stack.id));
            // The fleet's own regions are in the names of their stacks.
            for other in others.stacks.iter_mut().filter(|other| regions.contains_key(&other.region)) {
                other.stack.name = name_of(&other.stack.name, &other.region, shows_regions);
                other.region.clone_from(&survey.region);
            }
            let revision = Revision { before: template, after, stage_edits };
            other_stacks = revision.effects_on(&others, &survey.region);
            let judged = take(&mut other_stacks.stacks).into_iter().zip(&others.stacks);
            let reported = judged.filter(|(effect, other)| is_reported(&other.stack, effect.impact));
            other_stacks.stacks = reported.map(|(effect, _)| effect).collect();
        }
        let adds_parameters = group.iter().any(|(_, basis)| basis.stage_edits.adds_parameters());
        let template_diff = after.map(|after| template_diff(template.text(), after.text()));
        Ok(Self {
            stacks,
            template_diff,
            other_stacks,
            adds_parameters,
            template: template.clone(),
            edits: edits.unwrap_or_default(),
        })
    }

    /// The commands that make this edit in the user's `file`, and in the files of its stacks' values.
    fn catch_up_commands(&self, file: Option<&Path>, is_written: bool) -> Vec<Command> {
        let file = file.map_or("TEMPLATE_FILE".into(), |path| from_here(path).to_string_lossy());
        let flags = Arguments::default()
            .option("--template", file)
            .switch("--parameterize", self.adds_parameters)
            .word("--write");
        let mut commands = Vec::new();
        if self.stacks.iter().any(|own| !own.edits.cdk.is_empty()) {
            return commands;
        }
        if !is_written && self.template_diff.as_deref() != Some("") {
            let names = BTreeSet::from_iter(self.stacks.iter().map(|own| &own.stack));
            let sync = Command::ours("sync").with(Arguments::default().repeated("--stack", names));
            let regions = BTreeSet::from_iter(self.stacks.iter().map(|own| own.region.as_str()));
            commands.push(sync.option("--region", Vec::from_iter(regions).join(",")).with(flags.clone()));
        }
        if self.stacks.iter().any(|own| own.edits.values_to_pass().next().is_some()) {
            commands.push(Command::ours("sync --stack STACK --parameters-file PARAMETERS_FILE").with(flags));
        }
        commands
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
