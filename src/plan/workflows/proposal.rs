//! A plan as planning hands it over, and the limits that its stages must keep.

use crate::plan::checks::{LostCharactersProbe, check_counts, check_guard};
use crate::plan::model::{Baseline, Plan};
use crate::plan::stages::{Marker, S3_LIMIT, Stage, StageEdits};
use crate::problem::{Code, Problem};
use crate::template::Template;

/// A plan, with what it was made from.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub plan: Plan,
    pub baseline: Baseline,
    /// The deployed template. A plan that leaves the stack alone has none.
    pub original: Option<Template>,
    pub lost_characters_probe: Option<LostCharactersProbe>,
    /// The same edits for the user's source, if that is not the template that the stack holds.
    pub source_edits: Option<StageEdits>,
}

impl Proposal {
    /// Refuses a stage that is beyond a limit of CloudFormation. Returns the size in bytes of the largest.
    pub fn check_limits(&self) -> Result<usize, Problem> {
        // Room for the real run id, the caller's name and a bucket.
        const SLACK: usize = 512;
        let Some(original) = &self.original else { return Ok(0) };
        let plan = &self.plan;
        let marker = Marker::new("run", "caller", plan, original)?;
        let mut largest = 0;
        for stage in plan.stages() {
            let slack = if stage == Stage::Restore { 0 } else { SLACK };
            let template = plan.stage_edits.render(original, stage, &plan.intended(), &marker)?;
            check_counts(template.value(), &plan.stage_edits, stage)?;
            if !matches!(stage, Stage::Import | Stage::Trial) {
                check_guard(&plan.guards(original.value(), &self.baseline).body(stage, &plan.intended()))?;
            }
            largest = largest.max(template.text().len() + slack);
        }
        if largest > S3_LIMIT {
            let message = format!(
                "a stage of this run needs a template of {largest} bytes, and CloudFormation allows {S3_LIMIT}"
            );
            return Err(Problem::new(Code::TemplateTooLarge, message)
                .hint("Shorten the template, for example by removing comments, and deploy that first."));
        }
        Ok(largest)
    }
}
