//! One comparison of a stack, and of each nested stack when its turn comes. A nested stack takes values from some
//! resources of its parent, and gives values to others.

use std::collections::BTreeSet;

use super::comparison::Comparison;
use super::deployment::Deployment;
use super::resolver::Assumption;
use crate::inspect::{Nesting, Subject, descend};

/// One stack of a family, once it has been compared.
pub struct Compared<'a> {
    pub comparison: Comparison<'a>,
    pub subject: &'a Subject,
    pub lineage: &'a [String],
}

/// Shows each stack to `visit`, the children before their parent.
pub fn walk(subject: &Subject, sides: [&Deployment; 2], assumption: Assumption, visit: &mut dyn FnMut(Compared)) {
    walk_below(subject, sides, &[], assumption, visit);
}

/// Returns the names of the outputs that change.
fn walk_below(
    subject: &Subject,
    [old, new]: [&Deployment; 2],
    lineage: &[String],
    assumption: Assumption,
    visit: &mut dyn FnMut(Compared),
) -> BTreeSet<String> {
    let survey = subject.live().map(|live| &live.deployed.survey);
    let mut comparison = Comparison::with_nested([old, new], survey, assumption, &mut |pair| {
        let child = subject.children.get(pair.id)?;
        let nested = child.subject.as_ref()?;
        let [before, after] = Nesting::new([old, new], pair).sides(nested);
        let outputs = walk_below(nested, [&before, &after], &descend(lineage, pair.id), assumption, visit);
        let is_known = child.unread.is_none() || assumption != Assumption::Doubting && !outputs.is_empty();
        if is_known { Some(outputs) } else { None }
    });
    let outputs = if lineage.is_empty() { BTreeSet::new() } else { comparison.changed_outputs() };
    visit(Compared { comparison, subject, lineage });
    outputs
}
