//! An `AWS::SSM::Document` with a name of its own cannot be replaced.

use super::comparison::{Comparison, Pair};
use super::finding::{Rule, Verdict};
use super::kind;
use crate::schema::{DOCUMENT, conditionally_create_only};
use crate::template::{Edit, path};

const NEW_VERSION: &str = "NewVersion";

impl Comparison<'_> {
    /// Returns a property that replaces the document, if one does.
    pub fn check_document(&mut self, pair: &Pair) -> Option<String> {
        // These make a new version and no new document, if its UpdateMethod says so.
        let versioned = conditionally_create_only(DOCUMENT).filter(|_| pair.after["UpdateMethod"] != NEW_VERSION);
        let cause = ["Name", "DocumentType"].into_iter().chain(versioned).find(|property| pair.differs(property))?;
        if cause == "Name" || pair.after["Name"].is_null() {
            return Some(cause.to_owned());
        }
        let finding = self.change(Rule::NamedDocument, Verdict::Fails, pair, &path![cause]);
        let finding = finding.detail("That takes a replacement, and a resource with a custom name cannot be replaced.");
        self.report(if cause == "DocumentType" { finding.remedy("Give it a new Name as well.") } else { finding });
        None
    }

    pub fn fix_documents(&mut self) {
        let new = self.new.side;
        for id in new.order.iter().filter(|id| kind(new, id) == DOCUMENT) {
            let properties = &new.resource(id)["Properties"];
            if !properties["Name"].is_null()
                && (properties["UpdateMethod"].is_null() || properties["UpdateMethod"] == "Replace")
            {
                let path = path!["Resources", id, "Properties", "UpdateMethod"];
                self.offer_fix(Rule::NamedDocument, id, Edit::Set { path, value: NEW_VERSION.into() });
            }
        }
    }

    /// A resource that a loop makes has no text of its own to edit, and nor have computed properties.
    pub fn offer_fix(&mut self, rule: Rule, id: &str, edit: Edit) {
        let written = self.new.side.input.template.get(&path!["Resources", id, "Properties"]);
        if written.is_some_and(|properties| properties.is_object() && properties.get("Fn::If").is_none()) {
            self.checked.fixes.push((rule, edit));
        }
    }
}
