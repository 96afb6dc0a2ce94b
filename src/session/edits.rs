//! What the user must do before their next deployment, of this stack or of any other that shares its template.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::guest::Platform;
use crate::plan::{
    CdkCode, FollowedImage, Frozen, Outcome, Plan, Sharing, Source, Stage, StageEdits, cdk_code, is_synthesized,
    machine_image,
};
use crate::run::Sources;
use crate::template::{Edit, Template, default_of, template_diff};

/// What must be merged into the user's sources before their next deployment.
#[derive(Default, Serialize, JsonSchema)]
pub struct Edits {
    /// The hunks of a unified diff.
    pub template_diff: String,
    pub parameters: BTreeMap<String, String>,
    /// The edit to `--parameters-file`.
    pub parameters_diff: Option<String>,
    /// What must change in whatever owns the stack.
    pub owner: Vec<String>,
    /// What to paste into the CDK app, if the CDK made the template.
    pub cdk: Vec<CdkCode>,
    /// What the edited template does to the other stacks that were made from it.
    pub other_stacks: Sharing,
    /// How to pin each AMI that still follows SSM, and will replace its instance once it moves.
    pub pins: Vec<String>,
    /// The names of the `parameters` whose values the edited template has as their `Default`.
    #[serde(skip)]
    pub at_default: BTreeSet<String>,
}

/// The template that the edits are for: the user's source if the run was given one that differs, else the stack's.
pub struct Basis<'a> {
    pub template: Template,
    pub stage_edits: &'a StageEdits,
    pub outcome: Outcome,
    /// False if the files were behind the stack and the run did not go as planned. `sync` then works their edits out.
    pub fits_files: bool,
}

impl<'a> Basis<'a> {
    pub fn new(plan: &'a Plan, original: &Template, outcome: &Outcome, sources: &'a Sources) -> Result<Self> {
        let template = match &sources.text {
            Some(text) => Template::parse(text)?,
            None => original.clone(),
        };
        let went_as_planned = *outcome == plan.intended();
        let outcome = without_frozen_attributes(outcome, &plan.stage_edits);
        let of_stack = Self { template, stage_edits: &plan.stage_edits, outcome, fits_files: true };
        let Some(stage_edits) = &sources.stage_edits else { return Ok(of_stack) };
        Ok(if !stage_edits.is_catch_up {
            Self { stage_edits, outcome: plan.stage_edits.outcome_in(stage_edits, &of_stack.outcome), ..of_stack }
        } else if went_as_planned {
            Self { stage_edits, outcome: stage_edits.intended(), ..of_stack }
        } else {
            Self { template: original.clone(), fits_files: false, ..of_stack }
        })
    }

    pub fn final_edits(&self) -> Vec<Edit> {
        self.stage_edits.final_edits(self.template.value(), &self.outcome)
    }

    /// The template with the edits.
    pub fn last(&self) -> Result<Template> {
        Ok(self.stage_edits.final_template(&self.template, &self.outcome)?)
    }
}

/// A frozen attribute of the instance, such as its old address, holds for this stack alone and may be out of date, so
/// the source keeps its reference.
fn without_frozen_attributes(outcome: &Outcome, stage_edits: &StageEdits) -> Outcome {
    let is_attribute = |frozen: &Frozen| matches!(frozen.source, Source::Instance { .. });
    let mut outcome = outcome.clone();
    outcome.kept.retain(|index| !stage_edits.frozen.get(*index).is_some_and(is_attribute));
    outcome
}

impl Edits {
    pub fn new(plan: &Plan, basis: &Basis) -> Result<Self> {
        let Basis { template, stage_edits, outcome, .. } = basis;
        let last = basis.last()?;
        // The CDK app of someone who runs `apply` already makes the target template.
        let synthesized = match &stage_edits.target {
            Some(target) => target.template(template)?,
            None => template.clone(),
        };
        let kept = Vec::from_iter(outcome.kept.iter().filter_map(|index| stage_edits.frozen.get(*index)));
        let unpinned =
            plan.followed_images.iter().filter(|followed| kept.iter().all(|kept| kept.value != followed.image));
        let parameters = stage_edits.parameter_values(Stage::Restore, outcome);
        let is_default =
            |name: &&String| default_of(&last.value()["Parameters"][*name]).as_ref() == parameters.get(*name);
        Ok(Self {
            template_diff: template_diff(template.text(), last.text()),
            at_default: parameters.keys().filter(is_default).cloned().collect(),
            parameters,
            parameters_diff: None,
            owner: if outcome.applied.is_empty() { Vec::new() } else { plan.owner_advice.clone() },
            cdk: cdk_code(synthesized.value(), last.value(), plan),
            other_stacks: plan.sharing.clone().unwrap_or_default(),
            pins: unpinned.map(|followed| how_to_pin(followed, plan, &last)).collect(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.template_diff.is_empty() && self.parameters.is_empty()
    }

    /// The new values that no `Default` gives.
    pub fn values_to_pass(&self) -> impl Iterator<Item = (&String, &String)> {
        self.parameters.iter().filter(|(name, _)| !self.at_default.contains(*name))
    }

    pub fn has_values_to_pass(&self) -> bool {
        self.values_to_pass().next().is_some()
    }

    /// Whether some edits belong in a file that was not given.
    pub fn lacks_a_file(&self, sources: &Sources) -> bool {
        let lacks_template = !self.template_diff.is_empty() && sources.template.is_none();
        let lacks_values = self.has_values_to_pass() && sources.parameters.is_none();
        lacks_template || lacks_values
    }

    /// A sentence for each parameter.
    pub fn parameter_advice(&self) -> impl Iterator<Item = String> {
        self.parameters.iter().map(|(name, value)| {
            let value = if value.is_empty() { "empty" } else { value };
            format!(
                "The parameter {name} becomes {value}. Pass that in every deployment of this stack, and to no other."
            )
        })
    }
}

fn how_to_pin(followed: &FollowedImage, plan: &Plan, template: &Template) -> String {
    let FollowedImage { logical_id, declared_in, image, is_windows, .. } = followed;
    // The plan of a fleet's member has no record of the other stacks.
    let may_be_shared = !plan.sharing.as_ref().is_some_and(Sharing::found_none);
    let way = if is_synthesized(template.value()) {
        let platform = if *is_windows { Platform::Windows } else { Platform::Linux };
        let [typescript, python] = machine_image(&plan.stack.region, image, platform);
        format!("use `{typescript}`, or in Python `{python}`, for this stack alone")
    } else if may_be_shared {
        format!(
            "take the ImageId of {declared_in} from a plain parameter, and pass each stack the AMI that it \
             has: {image} for this one"
        )
    } else {
        format!("write `ImageId: {image}` in {declared_in}, unless another stack uses the template")
    };
    format!("Once its AMI moves in SSM, any deployment will replace {logical_id}. To pin the AMI, {way}.")
}
