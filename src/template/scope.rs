//! The values that a template's expressions have in one stack.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::eval::{Evaluator, Scope, without_nulls};
use super::intrinsic::{as_call, children, items};
use super::stack_outputs::StackOutput;
use super::symbol::is_known;
use super::{Form, Path, default_of, is_from_ssm, plain_text, references, scalar_text};

impl Scope {
    /// The outputs of other stacks that `node`, a part of `root`, reads. `None` stands for the outputs that
    /// cannot be worked out.
    pub fn stack_outputs(&self, root: &Value, node: &Value) -> BTreeSet<Option<StackOutput>> {
        let mut found = BTreeSet::from_iter(children(node).flat_map(|child| self.stack_outputs(root, child)));
        if let Some(argument) = node.get("Fn::GetStackOutput") {
            found.insert(StackOutput::from_argument(&self.partial(root, argument)));
        }
        found
    }

    /// The same stack, with these values for its parameters.
    pub fn with_parameters(&self, values: BTreeMap<String, String>) -> Self {
        let mut scope = self.clone();
        scope.parameters.extend(values);
        scope
    }

    /// The value of `node` in the template `root`, with a symbol for each part that is unknown.
    pub fn partial(&self, root: &Value, node: &Value) -> Value {
        Evaluator::new(self, root, ()).evaluate(node)
    }

    /// The value of `node`; `None` if anything that it needs is unknown.
    pub fn eval(&self, root: &Value, node: &Value) -> Option<Value> {
        let value = self.partial(root, node);
        if is_known(&value) { Some(value) } else { None }
    }

    /// The value of `node` as a string, if it is a scalar.
    pub fn text(&self, root: &Value, node: &Value) -> Option<String> {
        scalar_text(&self.eval(root, node)?)
    }

    pub fn condition(&self, root: &Value, name: &str) -> Option<bool> {
        Evaluator::new(self, root, ()).condition(name).as_bool()
    }

    /// Descends from `path` into the active branch of each `Fn::If`. The error is a condition that cannot be decided.
    pub fn follow(&self, root: &Value, path: &Path) -> Result<Path, String> {
        let mut path = path.clone();
        while let Some(("Fn::If", argument)) = path.find(root).and_then(as_call)
            && let [condition, _, _] = items(argument)
        {
            let name = plain_text(condition);
            let holds = self.condition(root, &name).ok_or(name)?;
            path = path.join("Fn::If").join(if holds { 1 } else { 2 });
        }
        Ok(path)
    }

    /// The resources and outputs that `root` gives this stack, so that two spellings of the same thing compare equal.
    pub fn in_effect(&self, root: &Value) -> Value {
        let mut evaluator = Evaluator::new(self, root, ());
        let mut section = |name: &str| {
            without_nulls(root[name].as_object().into_iter().flatten().map(|(id, member)| {
                let value = match member["Condition"].as_str() {
                    Some(condition) => evaluator.evaluate(&json!({ "Fn::If": [condition, member, null] })),
                    None => evaluator.evaluate(member),
                };
                (id.clone(), value)
            }))
        };
        json!({ "Transform": root["Transform"], "Resources": section("Resources"), "Outputs": section("Outputs") })
    }

    /// The values that a stack of the template `old` has once it is given `new`, and nothing else is said. A new
    /// parameter takes its `Default`. A parameter that is at its `Default` may never have been passed, so it follows an
    /// edit of the `Default`.
    pub fn carried_over(&self, old: &Value, new: &Value) -> Self {
        let mut scope = self.clone();
        for (name, declared) in new["Parameters"].as_object().into_iter().flatten() {
            let before = old["Parameters"].get(name);
            let default = default_of(declared);
            let is_edited = before.is_none_or(|before| default_of(before) != default);
            let has_new_ssm_key = is_from_ssm(declared) && is_edited;
            let has_new_origin = before.is_some_and(|before| is_from_ssm(before) != is_from_ssm(declared));
            if has_new_ssm_key || has_new_origin {
                scope.parameters.remove(name);
            } else if is_edited
                && before.is_none_or(|before| default_of(before).as_ref() == self.parameters.get(name))
                && let Some(default) = default
            {
                scope.parameters.insert(name.clone(), default);
            }
        }
        scope
    }

    /// As `carried_over`, for a stack that is taken to be deployed from `new` already. CloudFormation stores no update
    /// that changes nothing, so `old` may still have a literal where `new` has a parameter that is given that value.
    /// Also returns the values that were inferred in this way.
    pub fn matching(&self, old: &Value, new: &Value) -> (Self, BTreeMap<String, String>) {
        let mut scope = self.carried_over(old, new);
        let mut inferred = BTreeMap::new();
        let is_added = |name: &str| new["Parameters"].get(name).is_some() && old["Parameters"].get(name).is_none();
        for found in references(new).into_iter().filter(|found| found.form == Form::Ref && is_added(&found.target)) {
            let segments = found.path.segments();
            let whole = segments.strip_suffix(&["Fn::If".into(), 1.into()]).unwrap_or(segments);
            let place = Path::from(whole.to_vec());
            let Some(literal) = place.find(old).and_then(scalar_text) else { continue };
            if place.find(new).and_then(|node| scope.text(new, node)).as_ref() != Some(&literal) {
                scope.parameters.insert(found.target.clone(), literal.clone());
                inferred.insert(found.target, literal);
            }
        }
        (scope, inferred)
    }
}

/// Whether the functions of the template `root` can be worked out within `MAX_PRODUCED`, with each `Default`.
pub fn is_within_the_limit(root: &Value) -> bool {
    let scope = Scope::default().carried_over(&Value::Null, root);
    let mut evaluator = Evaluator::new(&scope, root, ());
    evaluator.evaluate(root);
    !evaluator.is_over_the_limit()
}
