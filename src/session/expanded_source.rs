//! The user's source in the form that planning can edit.
//!
//! An `Fn::ForEach` of the source may generate an instance that the stack's template has written out.

use std::collections::BTreeSet;

use super::user_files::without_aliases;
use crate::inspect::Deployed;
use crate::plan::{StageEdits, edited};
use crate::problem::{Code, Problem};
use crate::schema::{INSTANCE, kind};
use crate::template::{Edit, Scope, Template, writing_out};

pub struct ExpandedSource {
    /// Without aliases, and with the loops that generate such an instance written out.
    pub template: Template,
    loop_edits: Vec<Edit>,
    /// Whether the loops that were written out give every stack the same resources.
    are_loops_fixed: bool,
}

impl ExpandedSource {
    pub fn new(source: &Template, deployed: &Deployed) -> Result<Self, Problem> {
        let source = without_aliases(source)?;
        let written = deployed.template.resources().filter(|(_, resource)| kind(resource) == INSTANCE);
        let logical_ids = BTreeSet::from_iter(written.map(|(id, _)| id.to_owned()));
        let loop_edits = writing_out(source.value(), &deployed.scope, &logical_ids);
        let are_loops_fixed = loop_edits == writing_out(source.value(), &Scope::default(), &logical_ids);
        Ok(Self { template: edited(&source, &loop_edits)?, loop_edits, are_loops_fixed })
    }

    /// Turns `stage_edits`, which were planned for `self.template`, into edits of the source as the user wrote it.
    pub fn for_the_file(&self, stage_edits: StageEdits) -> Result<StageEdits, Problem> {
        let edits = stage_edits.final_edits(self.template.value(), &stage_edits.intended());
        let is_in_a_loop =
            |edit: &Edit| self.loop_edits.iter().any(|generated| edit.path().starts_with(generated.path()));
        if !self.are_loops_fixed && edits.iter().any(is_in_a_loop) {
            return Err(Problem::new(
                Code::Unsupported,
                "the edit is inside a loop whose items depend on the stack's parameters",
            )
            .detail("Writing that loop out in your source would tie the template to this one stack.")
            .hint(
                "Edit the loop yourself, and deploy it with `cfn-inplace deploy`, which changes the disks in place.",
            ));
        }
        Ok(StageEdits { loops_written_out: self.loop_edits.clone(), ..stage_edits })
    }
}
