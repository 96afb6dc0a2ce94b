//! An `AWS::SSM::Document` with a name of its own cannot be replaced.

use super::finding::{Consequence, Finding, Rule};
use super::wording::Wording;
use crate::schema::DOCUMENT;
use crate::template::{Edit, Path, path};

impl Wording<'_> {
    pub fn named_document(&mut self, id: &str, cause: &Path) -> Finding {
        let finding = self.change(Rule::NamedDocument, Consequence::Fails, id, cause);
        let finding =
            finding.detail("This change requires replacement, and a resource with a custom name cannot be replaced.");
        if cause.key(0) == Some("DocumentType") {
            finding.remedy("Give the document a new Name as well.")
        } else {
            finding
        }
    }

    pub fn fix_documents(&mut self) {
        let new = self.new;
        for id in new.ids_of(DOCUMENT) {
            let properties = &new.resource(id)["Properties"];
            if !properties["Name"].is_null()
                && (properties["UpdateMethod"].is_null() || properties["UpdateMethod"] == "Replace")
            {
                let path = path!["Resources", id, "Properties", "UpdateMethod"];
                self.offer_fix(Rule::NamedDocument, id, Edit::Set { path, value: "NewVersion".into() });
            }
        }
    }

    /// A resource that a loop makes has no text of its own to edit, and nor have computed properties.
    pub fn offer_fix(&mut self, rule: Rule, id: &str, edit: Edit) {
        let written = self.new.input.template.get(&path!["Resources", id, "Properties"]);
        if written.is_some_and(|properties| properties.is_object() && properties.get("Fn::If").is_none()) {
            self.checked.fixes.push((rule, edit));
        }
    }
}
