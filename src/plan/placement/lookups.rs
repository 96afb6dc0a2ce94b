//! A value that comes from `Fn::FindInMap` is changed in the row that this stack reads.

use serde_json::Value;

use super::{Additions, Placement, property_name};
use crate::judge::lookups;
use crate::template::intrinsic::items;
use crate::template::{Edit, Path, Scope, apply_to_value, path, scalar_text};

/// The map's name and its two keys, as far as they are known.
type LookupKeys = [Option<String>; 3];

fn keys_of(root: &Value, scope: &Scope, call: &Value) -> LookupKeys {
    let arguments = items(&call["Fn::FindInMap"]);
    [0, 1, 2].map(|position| scope.text(root, arguments.get(position)?))
}

/// Where in `Mappings` the lookup `call` reads. `None` if a key is unknown, or if the map is not written out.
pub fn entry_of(root: &Value, scope: &Scope, call: &Value) -> Option<Path> {
    let [map, first, second] = keys_of(root, scope, call);
    let entry = path!["Mappings", map?, first?, second?];
    let written = entry.parent()?.parent()?.find(root)?;
    if written.to_string().contains("Fn::Transform") { None } else { Some(entry) }
}

impl Placement<'_> {
    /// `None` if `edit` does not replace a lookup whose entry is known.
    pub(super) fn through_lookup(&self, edit: &Edit, added: &mut Additions) -> Option<Vec<Edit>> {
        let Edit::Set { path: field, value } = edit else { return None };
        let call = field.find(self.root)?;
        let entry = entry_of(self.root, self.scope, call)?;
        // `Mappings` hold no functions.
        let value = self.scope.eval(self.root, value).filter(|value| !value.is_null())?;
        if !self.is_read_elsewhere(&entry, field) {
            return Some(vec![Edit::Set { path: entry, value }]);
        }
        self.through_own_entry(edit, &entry, value, added)
    }

    /// Gives the edited field a copy of the shared `entry`, under a new name for a key that is the same in every stack.
    fn through_own_entry(&self, edit: &Edit, entry: &Path, value: Value, added: &mut Additions) -> Option<Vec<Edit>> {
        let field = edit.path();
        let arguments = items(&field.find(self.root)?["Fn::FindInMap"]);
        let position = (0..3).rev().find(|position| arguments.get(*position).and_then(scalar_text).is_some())?;
        let originals = self.same_in_every_row(&arguments[..=position]);
        let renamed = |original: &Path, name: &str| original.parent().unwrap_or_default().join(name);
        let is_taken = |name: &str| originals.iter().any(|original| renamed(original, name).find(self.root).is_some());
        let name = self.new_name(edit, &property_name(field), added, is_taken);
        for original in &originals {
            let copy = original.find(self.root)?.clone();
            added.overrides.declarations.push(Edit::Set { path: renamed(original, &name), value: copy });
        }
        // Only the copy that this stack reads gets the new value. A path has `Mappings` before the lookup's keys.
        let (ours, inside) = entry.segments().split_at(position + 2);
        let ours = Path::from(ours.to_vec());
        let inside = Path::from(inside.to_vec());
        let copy = apply_to_value(ours.find(self.root).unwrap_or(&Value::Null), &[Edit::Set { path: inside, value }]);
        Some(vec![
            Edit::Set { path: renamed(&ours, &name), value: copy.ok()? },
            Edit::Set { path: field.join("Fn::FindInMap").join(position), value: name.into() },
        ])
    }

    /// Whether a lookup other than the one at `field` reads `entry`. A lookup whose key is unknown counts.
    fn is_read_elsewhere(&self, entry: &Path, field: &Path) -> bool {
        let reads_entry = |call: &Value| {
            let mut keys = keys_of(self.root, self.scope, call).into_iter().enumerate();
            keys.all(|(position, key)| key.is_none_or(|key| entry.key(position + 1) == Some(&key)))
        };
        let mut waiting = lookups(self.root, &Path::default());
        while let Some(other) = waiting.pop() {
            if other != *field && other.find(self.root).is_some_and(reads_entry) {
                return true;
            }
            waiting.extend(lookups(self.root, &other.join("Fn::FindInMap")));
        }
        false
    }

    /// The nodes of `Mappings` that these first `arguments` of a lookup can lead to, in any stack.
    fn same_in_every_row(&self, arguments: &[Value]) -> Vec<Path> {
        let mut reached = vec![path!["Mappings"]];
        for argument in arguments {
            let fixed_key = scalar_text(argument);
            let mut children = Vec::new();
            for parent in &reached {
                let Some(Value::Object(map)) = parent.find(self.root) else { continue };
                let keys = map.keys().filter(|key| fixed_key.as_ref().is_none_or(|fixed| fixed == *key));
                children.extend(keys.map(|key| parent.join(key)));
            }
            reached = children;
        }
        reached
    }
}
