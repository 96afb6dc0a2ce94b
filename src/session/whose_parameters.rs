//! Whether a parameters file is this stack's. New values in another stack's file would replace that stack's instance.

use super::user_files::Parameters;
use crate::aws::Stack;
use crate::inspect::Facts;
use crate::plan::StageEdits;
use crate::problem::{Code, Problem};
use crate::template::{ascii_only, is_secret, parameters_behind};

impl Parameters {
    fn refusal(&self, detail: String) -> Problem {
        Problem::new(Code::BadFile, format!("{} is not what the stack was deployed with", self.name()))
            .detail(detail)
            .hint("Give this stack's file, or leave `--parameters-file` out.")
    }

    /// Refuses a file that names another stack, as SAM's and Sceptre's can. A nested stack is deployed as its parent.
    pub fn check_names(&self, stack: &Stack) -> Result<(), Problem> {
        let other = self.parsed.stack_name().filter(|name| *name != stack.name && stack.parent_id.is_none());
        let Some(other) = other else { return Ok(()) };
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
            let (name, both) = (&parameter.name, values.get(&parameter.name).zip(parameter.from.as_ref()));
            if let Some((stated, from)) = both.filter(|(stated, from)| stated != from && **stated != parameter.to) {
                return Err(self.refusal(format!("It gives {name} as {stated}, and the stack has {from}.")));
            }
        }
        Ok(())
    }

    /// Other differences may be edits that are waiting to be deployed. Those are a warning, which this returns, as long
    /// as nothing suggests that the file is another stack's.
    pub fn check_other_values(&self, facts: &Facts, stage_edits: &StageEdits) -> Result<Option<String>, Problem> {
        let (root, values) = (facts.deployed.root(), self.parsed.values());
        let new_values = stage_edits.new_values();
        let differing_from = |stack: &Stack| -> Vec<&String> {
            let differs = |name: &String, value: &String| {
                let is_new = new_values.get(name) == Some(value);
                !is_new
                    && !is_secret(&root["Parameters"][name])
                    && stack.parameters.get(name).is_some_and(|now| ascii_only(now) != ascii_only(value))
            };
            values.iter().filter(|(name, value)| differs(name, value)).map(|(name, _)| name).collect()
        };
        let differing = differing_from(&facts.deployed.survey.stack);
        if differing.is_empty() {
            let may_be_shared = self.parsed.stack_name().is_none() && !new_values.is_empty();
            let twin =
                facts.siblings.stacks.iter().find(|sibling| may_be_shared && differing_from(&sibling.stack).is_empty());
            return Ok(twin.map(|twin| {
                format!(
                    "{} also fits stack \"{}\". If that stack is deployed with the same file, the new values would replace \
                     its instance: give it a file of its own first.",
                    self.name(),
                    twin.stack.name
                )
            }));
        }
        let names = differing.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(", ");
        let difference = format!("{} gives other values than the stack has for {names}.", self.name());
        if let Some(owner) =
            facts.siblings.stacks.iter().find(|sibling| differing_from(&sibling.stack).len() < differing.len())
        {
            return Err(self.refusal(format!("{difference} It looks like the file of stack \"{}\".", owner.stack.name)));
        }
        let is_confirmed = new_values.keys().all(|name| values.contains_key(name));
        let decides_an_edit = |name: &&String| {
            let mut changed =
                stage_edits.released.iter().map(|id| &root["Resources"][id]["Properties"]["BlockDeviceMappings"]);
            changed.any(|mappings| parameters_behind(root, mappings).contains(*name))
        };
        if !is_confirmed || differing.iter().any(decides_an_edit) {
            return Err(self.refusal(difference));
        }
        Ok(Some(format!("{difference} Run `cfn-inplace check` with that file before you deploy it.")))
    }
}
