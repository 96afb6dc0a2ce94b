//! An import may change no other resource. So whatever shares a parameter, a mapping or a condition with an edit in
//! place is held at the value that it has, until the next update.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::problem::{Code, Problem};
use crate::template::intrinsic::as_call;
use crate::template::{Edit, Form, Path, Scope, differences, freeze, path, references};

/// A template, and the values of its parameters.
pub type Bound<'a> = (&'a Value, &'a Scope);

/// The edits that keep every value of `old` under the declarations and parameter values of `new`. What lies within
/// `imported` is left out.
pub fn holding_edits(old: Bound, new: Bound, imported: &[Path]) -> Vec<Edit> {
    let (old_root, _) = old;
    let mut holder = ValueHolder { old_root, sides: [old, new], edits: Vec::new(), constants: BTreeSet::new() };
    let mut changing = members(old_root);
    changing.retain(|member| !imported.contains(member) && holder.would_change(member));
    for member in &changing {
        holder.hold_within(member);
    }
    let mut literals = Vec::new();
    for found in references(old_root).into_iter().filter(|found| matches!(found.form, Form::Ref | Form::Sub)) {
        let reference = json!({ "Ref": found.target });
        if changing.iter().any(|member| found.path.starts_with(member)) {
            literals.extend(holder.old_value(&reference).map(|value| (found, value)));
        }
    }
    let constants = holder.constants.iter().map(|constant| constant.declaration());
    constants.chain(freeze(old_root, &literals)).chain(holder.edits).collect()
}

/// Refuses a `held` template that gives anything but the `edited` places another value than `old` does.
pub fn check_held(old: Bound, held: Bound, edited: &[Path]) -> Result<(), Problem> {
    let [before, after] = [old, held].map(|(root, scope)| scope.in_effect(root));
    let is_edited = |path: &Path| edited.iter().any(|place| path.starts_with(place));
    let others: Vec<_> = differences(&before, &after).into_iter().filter(|path| !is_edited(path)).collect();
    if others.is_empty() {
        return Ok(());
    }
    Err(Problem::new(
        Code::Unsupported,
        "an edit in place shares a value with another part of the template, which cannot be frozen",
    )
    .details(others.iter().map(|path| format!("{path} would change during the import.")))
    .hint("Give the edit in place a parameter, mapping or condition of its own."))
}

/// A condition that takes the place of one whose value would change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ConstantCondition {
    False,
    True,
}

impl ConstantCondition {
    fn name(self) -> &'static str {
        match self {
            Self::False => "CfnInplaceFalse",
            Self::True => "CfnInplaceTrue",
        }
    }

    fn declaration(self) -> Edit {
        let compared = match self {
            Self::False => "false",
            Self::True => "true",
        };
        Edit::Set { path: path!["Conditions", self.name()], value: json!({ "Fn::Equals": ["true", compared] }) }
    }
}

/// Each property and attribute of each resource and output.
fn members(root: &Value) -> Vec<Path> {
    // Anything but a plain map stays whole.
    let children = |parent: Path| match parent.find(root) {
        Some(node @ Value::Object(map)) if as_call(node).is_none() => map.keys().map(|key| parent.join(key)).collect(),
        _ => vec![parent],
    };
    let sections = ["Resources", "Outputs", "Globals"].into_iter().filter(|section| root.get(section).is_some());
    let attributes = sections.flat_map(|section| children(path![section])).flat_map(children);
    attributes.flat_map(|path| if path.key(2) == Some("Properties") { children(path) } else { vec![path] }).collect()
}

fn is_condition_attribute(path: &Path) -> bool {
    path.segments().len() == 3 && path.key(2) == Some("Condition")
}

struct ValueHolder<'a> {
    old_root: &'a Value,
    /// The old template and the new one.
    sides: [Bound<'a>; 2],
    edits: Vec<Edit>,
    /// The constant conditions that the edits use.
    constants: BTreeSet<ConstantCondition>,
}

impl ValueHolder<'_> {
    fn would_change(&self, member: &Path) -> bool {
        let Some(node) = member.find(self.old_root) else { return false };
        let node = if is_condition_attribute(member) { &json!({ "Fn::If": [node, true, false] }) } else { node };
        let [before, after] = self.sides.map(|(root, scope)| scope.partial(root, node));
        before != after
    }

    /// The value that `node` has now, if it is known and would change. A `?` may be a character that AWS has lost.
    fn old_value(&self, node: &Value) -> Option<Value> {
        let [before, after] = self.sides.map(|(root, scope)| scope.eval(root, node));
        before.filter(|before| Some(before) != after.as_ref() && !before.to_string().contains('?'))
    }

    fn hold_within(&mut self, path: &Path) {
        let Some(node) = path.find(self.old_root) else { return };
        match as_call(node) {
            _ if is_condition_attribute(path) => self.hold_condition(path),
            Some(("Fn::If", _)) => self.hold_condition(&path.join("Fn::If").join(0)),
            Some(("Fn::FindInMap", _)) => {
                self.edits.extend(self.old_value(node).map(|value| Edit::Set { path: path.clone(), value }));
            }
            _ => {}
        }
        match node {
            Value::Object(map) => map.keys().for_each(|key| self.hold_within(&path.join(key))),
            Value::Array(items) => (0..items.len()).for_each(|index| self.hold_within(&path.join(index))),
            _ => {}
        }
    }

    /// `path` is where the name of a condition is written.
    fn hold_condition(&mut self, path: &Path) {
        let test = json!({ "Fn::If": [path.find(self.old_root), true, false] });
        if let Some(Value::Bool(holds)) = self.old_value(&test) {
            let constant = if holds { ConstantCondition::True } else { ConstantCondition::False };
            self.constants.insert(constant);
            self.edits.push(Edit::Set { path: path.clone(), value: constant.name().into() });
        }
    }
}

/// Whether `edit` of the template `root` is of a kind that `holding_edits` makes.
pub fn is_holding_edit(root: &Value, edit: &Edit) -> bool {
    let constants = [ConstantCondition::True.name(), ConstantCondition::False.name()];
    let names_constant = |name: Option<&str>| name.is_some_and(|name| constants.contains(&name));
    match edit {
        Edit::Set { path, .. } if path.key(0) == Some("Conditions") => names_constant(path.key(1)),
        Edit::Set { path, value } => {
            let call = path.find(root).and_then(as_call);
            names_constant(value.as_str()) || matches!(call, Some(("Ref" | "Fn::FindInMap", _)))
        }
        Edit::Replace { from, .. } => from.contains("${"),
        Edit::Remove { .. } | Edit::Append { .. } => false,
    }
}
