//! What a template means in one stack, so that two spellings of the same thing compare equal.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::intrinsic::{as_call, items};
use super::{Form, Path, Scope, default_of, is_from_ssm, parameters_behind, references};

impl Scope {
    /// As `carried_over`, for a stack that is taken to be deployed from `new` already. CloudFormation stores no update
    /// that changes nothing, so `old` may still have a literal where `new` has a parameter that is given that value.
    /// Also returns those values.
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

    /// The resources and outputs that `root` gives this stack, with every expression worked out as far as it can be.
    pub fn in_effect(&self, root: &Value) -> Value {
        let section = |name: &str| {
            let mut members = Map::new();
            for (id, member) in root[name].as_object().into_iter().flatten() {
                let condition = member["Condition"].as_str();
                match condition.map_or(Some(true), |condition| self.condition(root, condition)) {
                    Some(false) => {}
                    Some(true) => drop(members.insert(id.clone(), self.simplify(root, member))),
                    None => {
                        let undecided = json!({ "Fn::If": [condition, member, null] });
                        members.insert(id.clone(), self.simplify(root, &undecided));
                    }
                }
            }
            members
        };
        json!({ "Transform": root["Transform"], "Resources": section("Resources"), "Outputs": section("Outputs") })
    }

    /// The value of `node`. A function that cannot be worked out stays, with all that it is known to depend on.
    pub fn simplify(&self, root: &Value, node: &Value) -> Value {
        if let Some(value) = self.eval(root, node) {
            return value;
        }
        let Some((function, argument)) = as_call(node) else { return self.simplify_children(root, node) };
        let behind = parameters_behind(root, node).into_iter();
        let values: Map<_, _> =
            behind.filter_map(|name| Some((name.clone(), self.parameters.get(&name)?.as_str().into()))).collect();
        let context = match (function, items(argument)) {
            ("Fn::If", [Value::String(condition), yes, no]) => match self.condition(root, condition) {
                Some(holds) => return self.simplify(root, if holds { yes } else { no }),
                None => json!([root["Conditions"][condition], values]),
            },
            ("Fn::FindInMap", [map, ..]) => {
                self.text(root, map).map_or(&root["Mappings"], |name| &root["Mappings"][name]).clone()
            }
            ("Fn::Sub", _) => values.into(),
            _ => return json!({ function: self.simplify(root, argument) }),
        };
        json!({ function: [self.simplify(root, argument), context] })
    }

    fn simplify_children(&self, root: &Value, node: &Value) -> Value {
        match node {
            Value::Object(map) => {
                let children = map.iter().map(|(key, child)| (key.clone(), self.simplify(root, child)));
                children.filter(|(_, child)| !child.is_null()).collect()
            }
            Value::Array(list) => {
                list.iter().map(|item| self.simplify(root, item)).filter(|item| !item.is_null()).collect()
            }
            scalar => scalar.clone(),
        }
    }

    /// The values that a stack of the template `old` has once it is given `new`, and nothing else is said. A new
    /// parameter takes its `Default`. One that is at its `Default` may never have been passed, so it follows an edit.
    pub fn carried_over(&self, old: &Value, new: &Value) -> Self {
        let mut scope = self.clone();
        for (name, declared) in new["Parameters"].as_object().into_iter().flatten() {
            let (before, default) = (old["Parameters"].get(name), default_of(declared));
            let is_edited = before.is_none_or(|before| default_of(before) != default);
            if is_from_ssm(declared) && is_edited || before.is_some_and(|it| is_from_ssm(it) != is_from_ssm(declared)) {
                scope.parameters.remove(name);
            } else if is_edited && before.is_none_or(|before| default_of(before).as_ref() == self.parameters.get(name))
            {
                scope.parameters.extend(default.map(|value| (name.clone(), value)));
            }
        }
        scope
    }
}
