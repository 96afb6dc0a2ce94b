//! An `AWS::SSM::Document` with a name of its own cannot be replaced.
//!
//! Help: docs/traps/named-document.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::stack_check::StackCheck;
use crate::judge::{Difference, Kind};
use crate::schema::DOCUMENT;
use crate::template::{Edit, path};

pub static RULE: Definition = Definition {
    rule: Rule::NamedDocument,
    code: "named_document",
    summary: "A named SSM document would have to be replaced",
    remedy: "Add `UpdateMethod: NewVersion`, and have its consumers use the latest version.",
    hooks: Hooks { of_difference: Some(of_difference), ..Hooks::NONE },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Difference { resource: id, property, kind } = difference;
    let Kind::NamedDocument = kind else { return None };
    let finding = RULE
        .on_change(check, Consequence::Fails, id, property)
        .detail("This change requires replacement, and a resource with a custom name cannot be replaced.");
    if property.key(0) == Some("DocumentType") {
        return Some(finding.remedy("Give the document a new Name as well."));
    }
    Some(finding)
}

/// Offers the fix for each named document, whether or not this deployment changes it.
pub fn offer_fixes(check: &mut StackCheck) {
    let new = check.new;
    for id in new.ids_of(DOCUMENT) {
        let properties = &new.resource(id)["Properties"];
        let is_updated_by_replacement = properties["UpdateMethod"].is_null() || properties["UpdateMethod"] == "Replace";
        if !properties["Name"].is_null() && is_updated_by_replacement {
            let path = path!["Resources", id, "Properties", "UpdateMethod"];
            check.offer_fix(RULE.rule, id, Edit::Set { path, value: "NewVersion".into() });
        }
    }
}
