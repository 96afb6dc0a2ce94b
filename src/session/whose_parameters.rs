//! Whether a parameters file is this stack's. New values in another stack's file would replace that stack's instance.

use super::user_files::Parameters;
use crate::aws::Stack;
use crate::inspect::{Facts, Sibling};
use crate::plan::{CatchUp, Confirmation, StageEdits, check_parent_passes_only_here};
use crate::problem::{Code, Problem};
use crate::template::{ascii_only, is_secret, parameters_behind};

impl Parameters {
    fn refusal(&self, detail: String) -> Problem {
        Problem::new(Code::BadFile, format!("{} is not what the stack was deployed with", self.name()))
            .detail(detail)
            .hint("Give this stack's file, or leave `--parameters-file` out.")
    }

    /// Refuses a file that names another stack, as SAM's and Sceptre's can. A nested stack is deployed as its parent.
    pub fn check_stack_name(&self, stack: &Stack) -> Result<(), Problem> {
        let Some(other) = self.parsed.stack_name() else { return Ok(()) };
        if other == stack.name || stack.parent_id.is_some() {
            return Ok(());
        }
        let hint = format!(
            "Give the file of stack \"{}\", or in a samconfig file name its environment with `--config-env`.",
            stack.name
        );
        Err(Problem::new(Code::BadFile, format!("{} gives the values of stack \"{other}\"", self.name())).hint(hint))
    }

    /// Refuses a file that gives a changing parameter neither its old value nor its new one.
    pub fn check_old_values(&self, stage_edits: &StageEdits) -> Result<(), Problem> {
        let values = self.parsed.values();
        for parameter in &stage_edits.parameters {
            let name = &parameter.name;
            if let Some(stated) = values.get(name)
                && let Some(from) = &parameter.from
                && stated != from
                && *stated != parameter.to
            {
                return Err(self.refusal(format!("It gives {name} as {stated}, and the stack has {from}.")));
            }
        }
        Ok(())
    }

    /// Other differences may be edits that are waiting to be deployed. Returns a warning of such differences, as
    /// long as nothing suggests that the file is another stack's.
    pub fn check_other_values(&self, facts: &Facts, stage_edits: &StageEdits) -> Result<Option<String>, Problem> {
        let values = self.parsed.values();
        let new_values = stage_edits.new_values();
        check_parent_passes_only_here(facts, &new_values)?;
        let differing_from = |stack: &Stack| {
            let mut names = self.differing_from(facts, stack);
            names.retain(|name| new_values.get(name) != values.get(name));
            names
        };
        let evidence = Evidence {
            differing: differing_from(&facts.deployed.survey.stack),
            gets_new_values: !new_values.is_empty(),
            is_confirmed: new_values.keys().all(|name| values.contains_key(name)),
            instances: stage_edits.released.clone(),
        };
        self.weigh(facts, &evidence, |sibling| differing_from(sibling).len())
    }

    /// As [`Self::check_other_values`], for a file that is behind the stack. Old values are no sign of another stack.
    pub fn check_is_only_behind(&self, facts: &Facts, caught_up: &CatchUp) -> Result<Option<String>, Problem> {
        let survey = &facts.deployed.survey;
        let new_values = caught_up.stage_edits.new_values();
        check_parent_passes_only_here(facts, &new_values)?;
        let mut differing = self.differing_from(facts, &survey.stack);
        let old: Vec<_> = differing.extract_if(.., |name| caught_up.old_parameters.contains(name)).collect();
        let is_behind = !old.is_empty();
        let is_confirmed = caught_up.confirmation == Confirmation::Confirmed;
        if is_behind && caught_up.confirmation == Confirmation::Contradicted {
            return Err(
                self.refusal(format!("It gives {} a value that no run has found in the stack.", old.join(", ")))
            );
        }
        let count_differing = |sibling: &Stack| self.differing_from(facts, sibling).len();
        let fits_as_well = |sibling: &&Sibling| count_differing(&sibling.stack) <= differing.len();
        if let Some(owner) = facts.siblings.stacks.iter().find(fits_as_well)
            && is_behind
            && !is_confirmed
            && self.parsed.stack_name().is_none()
        {
            let owner = &owner.stack.name;
            return Err(self
                .refusal(format!("Nothing shows that the stack has had its values, and stack \"{owner}\" has them.")));
        }
        let evidence = Evidence {
            differing,
            gets_new_values: !new_values.is_empty(),
            is_confirmed,
            instances: survey.instances.keys().cloned().collect(),
        };
        self.weigh(facts, &evidence, count_differing)
    }

    pub fn has_other_values(&self, facts: &Facts) -> bool {
        !self.differing_from(facts, &facts.deployed.survey.stack).is_empty()
    }

    /// The names of the parameters to which the file gives another value than `stack` has.
    fn differing_from(&self, facts: &Facts, stack: &Stack) -> Vec<String> {
        let differs = |(name, value): &(String, String)| {
            !is_secret(&facts.deployed.root()["Parameters"][name])
                && stack.parameters.get(name).is_some_and(|now| ascii_only(now) != ascii_only(value))
        };
        self.parsed.values().into_iter().filter(differs).map(|(name, _)| name).collect()
    }

    /// Refuses the file if the evidence is against it, or returns a warning if some doubt is left.
    /// `count_differing` tells how badly the file fits another stack.
    fn weigh(
        &self,
        facts: &Facts,
        evidence: &Evidence,
        count_differing: impl Fn(&Stack) -> usize,
    ) -> Result<Option<String>, Problem> {
        let mut siblings = facts.siblings.stacks.iter().map(|sibling| &sibling.stack);
        if evidence.differing.is_empty() {
            let may_be_shared = self.parsed.stack_name().is_none() && evidence.gets_new_values;
            if may_be_shared && let Some(twin) = siblings.find(|sibling| count_differing(sibling) == 0) {
                return Ok(Some(format!(
                    "{} also fits stack \"{}\". If that stack is deployed with the same file, the new values would \
                     replace its instance: give it a file of its own first.",
                    self.name(),
                    twin.name
                )));
            }
            return Ok(None);
        }
        let difference =
            format!("{} gives other values than the stack has for {}.", self.name(), evidence.differing.join(", "));
        if let Some(owner) = siblings.find(|sibling| count_differing(sibling) < evidence.differing.len()) {
            return Err(self.refusal(format!("{difference} It looks like the file of stack \"{}\".", owner.name)));
        }
        let root = facts.deployed.root();
        let mappings = evidence.instances.iter().map(|id| &root["Resources"][id]["Properties"]["BlockDeviceMappings"]);
        let mut deciding = mappings.flat_map(|mappings| parameters_behind(root, mappings));
        if !evidence.is_confirmed || deciding.any(|name| evidence.differing.contains(&name)) {
            return Err(self.refusal(difference));
        }
        Ok(Some(format!("{difference} Run `cfn-inplace check` with that file before you deploy it.")))
    }
}

/// What speaks for and against a file being this stack's.
struct Evidence {
    /// The parameters whose values differ from the stack's, for no reason that a run explains.
    differing: Vec<String>,
    gets_new_values: bool,
    /// Whether the file has, for each parameter that changes, a value that the stack has or had.
    is_confirmed: bool,
    /// The logical ids of the instances whose disks are edited.
    instances: Vec<String>,
}
