//! What is behind the value of a property: its expression, and the resources and parameters that it reads.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::comparison::Comparison;
use super::resolver::ResourceFate;
use crate::schema::PUBLIC_ADDRESS;
use crate::template::{
    Path, Reference, StackOutput, ascii_only, dynamic_references, parameters_behind, path, references,
};

impl<'a> Comparison<'a> {
    /// The resolved values of `property`, before and after. A value that is absent is null.
    pub fn values(&self, id: &str, property: &Path) -> [&Value; 2] {
        [&self.old, &self.new].map(|resolver| property.find(resolver.properties(id)).unwrap_or(&Value::Null))
    }

    /// Where the new template writes `property`, a path within the resource's resolved properties.
    pub fn written(&mut self, id: &str, property: &Path) -> Path {
        self.new.locate(&path!["Resources", id, "Properties"].extended(property))
    }

    /// The expression that gives `property` its value.
    pub fn expression(&mut self, id: &str, property: &Path) -> &'a Value {
        let written = self.written(id, property);
        // A property that is gone has no expression, and its parent's is not its own.
        if property.find(self.new.properties(id)).is_none() {
            return &Value::Null;
        }
        written.find(self.new.deployment().root()).unwrap_or(&Value::Null)
    }

    /// The resources that give `property` another value, each with its fate.
    pub fn fates_behind(&mut self, id: &str, property: &Path) -> Vec<(String, ResourceFate)> {
        let mut fates = Vec::new();
        for Reference { target, attribute, .. } in references(self.expression(id, property)) {
            if let Some(fate) = self.new.fate(&target)
                && fate.renews(self.new.deployment().kind(&target), attribute.as_deref())
            {
                fates.push((target, fate.clone()));
            }
        }
        fates
    }

    /// The SSM parameters behind `property` that have moved since the last deployment.
    pub fn moved_behind(&mut self, id: &str, property: &Path) -> Vec<String> {
        let old = self.old.deployment();
        let new = self.new.deployment();
        let expression = self.expression(id, property);
        let mut moved = Vec::new();
        for parameter in parameters_behind(new.root(), expression) {
            if let Some(key) = new.ssm_keys.get(&parameter)
                && old.ssm_keys.get(&parameter) == Some(key)
                && self.has_new_value(&parameter)
            {
                moved.push(key.clone());
            }
        }
        for floating in dynamic_references(expression).into_iter().filter(|found| found.version.is_none()) {
            if let Some(key) = new.scope.text(new.root(), &json!({ "Fn::Sub": floating.name }))
                && old.ssm.get(&key) != new.ssm.get(&key)
            {
                moved.push(key);
            }
        }
        moved
    }

    /// The instances behind `property` whose public address has moved since the last deployment.
    pub fn moved_addresses_behind(&mut self, id: &str, property: &Path) -> Vec<String> {
        let mut found = references(self.expression(id, property));
        found.retain(|found| found.attribute.as_deref().is_some_and(|name| PUBLIC_ADDRESS.contains(&name)));
        let moved = &self.new.deployment().moved_addresses;
        found.into_iter().map(|found| found.target).filter(|target| moved.contains(target)).collect()
    }

    /// The outputs of other stacks that `property` reads.
    pub fn outputs_behind(&mut self, id: &str, property: &Path) -> BTreeSet<Option<StackOutput>> {
        let new = self.new.deployment();
        new.scope.stack_outputs(new.root(), self.expression(id, property))
    }

    pub fn has_new_value(&self, parameter: &str) -> bool {
        let before = self.old.deployment().scope.parameters.get(parameter);
        let after = self.new.deployment().scope.parameters.get(parameter);
        before.zip(after).is_some_and(|(before, after)| ascii_only(before) != ascii_only(after))
    }
}
