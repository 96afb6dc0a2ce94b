//! Where each new value is written. One template usually serves several stacks, so it goes in the narrowest place that
//! gives it: this stack's parameter value, else its row of `Mappings`, else its branch of an `Fn::If`, and only then
//! text that every stack shares.
//!
//! The workflows describe each change as a literal in its own property. Placing moves those literals.

mod lookups;
mod new_parameters;
mod own_parameters;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::mem::take;

pub use lookups::entry_of;
pub use own_parameters::is_added_by_us;
use serde_json::Value;

use super::stages::{Frozen, Overrides, ParameterChange, Pin, StageEdits, Write, freezing_edits, parameter_changes};
use crate::inspect::Sibling;
use crate::template::intrinsic::no_value;
use crate::template::{Edit, Path, Scope, Segment, default_of};

pub struct Placement<'a> {
    pub root: &'a Value,
    pub scope: &'a Scope,
    /// Whether a value with no parameter of its own gets a new one.
    pub parameterize: bool,
    /// Whether the user passes their values in a file, which then takes the new ones.
    pub has_parameters_file: bool,
    pub siblings: &'a [Sibling],
}

/// What placing adds to the template.
#[derive(Default)]
struct Additions {
    /// The overrides of the write or pin that is being placed.
    overrides: Overrides,
    /// Every name given so far.
    names: BTreeSet<String>,
}

impl Placement<'_> {
    pub fn stage_edits(&self, released: Vec<String>, frozen: Vec<Frozen>, writes: Vec<Write>) -> StageEdits {
        let mut parameters = parameter_changes(self.root, self.scope, writes.iter().flat_map(|write| &write.edits));
        for parameter in &mut parameters {
            if !self.may_change_default(&parameter.name) {
                parameter.default = None;
            }
        }
        let mut added = Additions::default();
        let writes = writes.into_iter().map(|write| self.place(write, &parameters, &mut added)).collect();
        let moved = frozen.iter().enumerate().filter(|(_, frozen)| frozen.moved);
        let pins = moved.filter_map(|(index, frozen)| self.pin(index, frozen, &mut added)).collect();
        StageEdits { released, frozen, writes, parameters, pins, ..StageEdits::default() }
    }

    /// A `Default` is shared text: every stack that passes no value follows it.
    fn may_change_default(&self, name: &str) -> bool {
        let Some(default) = default_of(&self.root["Parameters"][name]) else { return false };
        let takes_it = |sibling: &Sibling| sibling.stack.parameters.get(name).is_none_or(|value| *value == default);
        self.scope.parameters.get(name) == Some(&default)
            && !self.has_parameters_file
            && !self.parameterize
            && !self.siblings.iter().any(takes_it)
    }

    /// `parameters` are the template's own that take a new value. An edit that one of them carries stays as it is.
    fn place(&self, write: Write, parameters: &[ParameterChange], added: &mut Additions) -> Write {
        let mut placed = Write::new(write.change, Vec::new(), write.volume_resource);
        let mut shared = Vec::new();
        for edit in write.edits {
            if parameters.iter().any(|parameter| parameter.uses.contains(edit.path())) {
                placed.edits.push(edit);
            } else if let Some(edits) = self.through_own_parameter(std::slice::from_ref(&edit), &mut added.overrides) {
                placed.edits.extend(edits);
            } else {
                shared.push(self.in_active_branch(edit));
            }
        }
        if self.parameterize {
            placed.edits.extend(self.through_new_parameters(shared, added));
        } else {
            for edit in shared {
                placed.edits.extend(self.through_lookup(&edit, added).unwrap_or_else(|| vec![edit]));
            }
        }
        Write { overrides: take(&mut added.overrides), ..placed }
    }

    /// A value that has moved in SSM stays what it is in this stack. Other stacks may have been deployed with another.
    fn pin(&self, index: usize, frozen: &Frozen, added: &mut Additions) -> Option<Pin> {
        let literals = freezing_edits(self.root, [frozen].into_iter(), &[]);
        let can_be_optional = |edit: &Edit| match edit {
            Edit::Set { path, value: Value::String(_) } => matches!(path.key(0), Some("Resources" | "Outputs")),
            _ => false,
        };
        if literals.is_empty() || !literals.iter().all(can_be_optional) {
            return None;
        }
        let edits = match self.through_own_parameter(&literals, &mut added.overrides) {
            Some(edits) => edits,
            None if self.parameterize => self.through_optional_parameter(&literals, &frozen.value, added),
            None => return None,
        };
        Some(Pin { frozen: index, edits, overrides: take(&mut added.overrides) })
    }

    /// A property that is removed is taken out of this stack's branch alone.
    fn in_active_branch(&self, edit: Edit) -> Edit {
        let Edit::Remove { path } = &edit else { return edit };
        match self.scope.follow(self.root, path) {
            Ok(branch) if branch != *path => Edit::Set { path: branch, value: no_value() },
            _ => edit,
        }
    }

    /// A name that says where `edit` is, such as `WebXvdaVolumeSize`, and that nothing has yet.
    fn new_name(&self, edit: &Edit, what: &str, added: &mut Additions, is_taken: impl Fn(&str) -> bool) -> String {
        let device = self.device_of(edit).unwrap_or_default();
        let mut device = device.rsplit('/').next().unwrap_or_default().to_owned();
        if let Some(initial) = device.get_mut(..1) {
            initial.make_ascii_uppercase();
        }
        let mut base = format!("{}{device}{what}", edit.path().key(1).unwrap_or_default());
        base.retain(|c| c.is_ascii_alphanumeric());
        let numbered = (2..).map(|number| format!("{base}{number}"));
        let mut candidates = [base.clone()].into_iter().chain(numbered);
        let name = candidates.find(|name| !is_taken(name) && !added.names.contains(name)).unwrap_or_default();
        added.names.insert(name.clone());
        name
    }

    /// The device of the mapping that `edit` adds, or is inside.
    fn device_of(&self, edit: &Edit) -> Option<String> {
        let added = if let Edit::Append { value, .. } = edit { Some(value) } else { None };
        let around = std::iter::successors(edit.path().parent(), Path::parent).filter_map(|path| path.find(self.root));
        self.scope.text(self.root, added.into_iter().chain(around).find_map(|node| node.get("DeviceName"))?)
    }
}

/// The property or list item that `path` is, or is a branch of.
pub fn outside_branches(path: &Path) -> Path {
    let mut segments = path.segments();
    while let [outer @ .., Segment::Key(function), Segment::Index(_)] = segments
        && function == "Fn::If"
    {
        segments = outer;
    }
    segments.to_vec().into()
}

/// The name of the property that `path` is, or is in.
pub fn property_name(path: &Path) -> String {
    let mut keys = (0..path.segments().len()).rev().filter_map(|depth| path.key(depth));
    keys.find(|key| !key.starts_with("Fn::")).unwrap_or_default().to_owned()
}
