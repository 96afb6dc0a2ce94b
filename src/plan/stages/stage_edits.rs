//! The edits that turn the user's template into each stage.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::editing::{edited, uneditable};
use super::frozen::{Frozen, freezing_edits};
use super::marker::Marker;
use super::parameters::ParameterChange;
use super::stage::Stage;
use super::target_template::TargetTemplate;
use super::writes::{Overrides, Pin, Write};
use crate::ids::ChangeKey;
use crate::inspect::MARKER;
use crate::judge::{IMPORTED_PROPERTIES, RESTATED_PROPERTIES};
use crate::problem::Problem;
use crate::template::intrinsic::list_of_optional;
use crate::template::{Edit, Path, Template, apply_to_value, path};

/// The second logical id under which an import is tried.
pub const TRIAL_ID: &str = "CfnInplaceTrial";
/// What `protect` sets to `Retain`.
pub const POLICIES: [&str; 2] = ["DeletionPolicy", "UpdateReplacePolicy"];
/// The parameter behind `StageEdits::interlock`, and its value.
pub const INTERLOCK: (&str, &str) = ("CfnInplaceInterlock", "on");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Recipe")]
pub struct StageEdits {
    /// The logical ids of the instances that leave the stack and are imported again.
    pub released: Vec<String>,
    pub frozen: Vec<Frozen>,
    pub writes: Vec<Write>,
    pub parameters: Vec<ParameterChange>,
    /// The template to end with if every change is made, where the user wrote one. `writes` serve otherwise.
    #[serde(rename = "wanted")]
    pub target: Option<TargetTemplate>,
    /// Whether `release` may go as an UpdateStack, which unlike a change set outlives another deployment that has
    /// taken `Retain` away. `protect` then declares a parameter and `release` asks for its previous value, so that
    /// CloudFormation refuses `release` on top of any other template.
    #[serde(default)]
    pub interlock: bool,
    /// The values that stay frozen through a parameter, and not as a literal that every stack would share.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pins: Vec<Pin>,
    /// Whether these edits bring a source that is behind up to its stack. The edits then hold only as a whole.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_catch_up: bool,
    /// For a source: what writes its loops out. All other edits are for the result of that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub loops_written_out: Vec<Edit>,
}

/// How a run has turned out so far, which decides what `import` and `restore` say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    /// The keys of the changes that the template states.
    pub applied: BTreeSet<ChangeKey>,
    /// The values that stay frozen, as positions in `StageEdits::frozen`.
    pub kept: BTreeSet<usize>,
}

impl StageEdits {
    /// The outcome if no change is made.
    pub fn untouched(&self) -> Outcome {
        let kept = self.frozen.iter().enumerate().filter(|(_, frozen)| frozen.moved);
        Outcome { applied: BTreeSet::new(), kept: kept.map(|(index, _)| index).collect() }
    }

    /// The outcome if every change is made.
    pub fn intended(&self) -> Outcome {
        Outcome { applied: self.writes.iter().map(|write| write.change.clone()).collect(), ..self.untouched() }
    }

    pub fn render(
        &self,
        original: &Template,
        stage: Stage,
        outcome: &Outcome,
        marker: &Marker,
    ) -> Result<Template, Problem> {
        if stage == Stage::Restore {
            return self.final_template(original, outcome);
        }
        let base = self.with_additions(original)?;
        let root = base.value();
        let mut edits = self.protecting_edits(root, marker);
        match (stage, self.reached_target(outcome)) {
            (Stage::Release, _) => edits.extend(self.releasing_edits()),
            (Stage::Import, None) => edits.extend(self.stating_edits(root, outcome, Write::needs_import)),
            (Stage::Import, Some(target)) => {
                edits.extend(self.edits_from_target(root, target.template(original)?.value())?)
            }
            (Stage::Protect | Stage::Trial | Stage::Restore, _) => {}
        }
        let staged = edited(&base, &edits)?;
        if stage == Stage::Trial { self.trial(&staged) } else { Ok(staged) }
    }

    /// The template of `trial`: `protect`, with the instance a second time.
    pub fn trial(&self, protect: &Template) -> Result<Template, Problem> {
        let Some(instance) = self.released.first().and_then(|id| protect.get(&path!["Resources", id])) else {
            return Ok(protect.clone());
        };
        edited(protect, &[Edit::Set { path: path!["Resources", TRIAL_ID], value: instance.clone() }])
    }

    /// The template that the stack ends with.
    pub fn final_template(&self, original: &Template, outcome: &Outcome) -> Result<Template, Problem> {
        let Some(target) = self.reached_target(outcome) else {
            let base = if self.keeps_additions(outcome) { self.with_additions(original)? } else { original.clone() };
            return edited(&base, &self.final_edits(base.value(), outcome));
        };
        let template = target.template(original)?;
        let mut edits = self.keeping_edits(template.value(), outcome);
        for resource in self.unmade_volumes(outcome) {
            let path = path!["Resources", resource, "Properties"];
            edits.extend(self.with_additions(original)?.get(&path).cloned().map(|value| Edit::Set { path, value }));
        }
        edited(&template, &edits)
    }

    /// The parameters that `stage` gives a new value. All others keep theirs.
    pub fn parameter_values(&self, stage: Stage, outcome: &Outcome) -> BTreeMap<String, String> {
        let mut values = BTreeMap::new();
        if let Some(target) = &self.target
            && (stage != Stage::Restore || self.keeps_additions(outcome))
        {
            values.extend(target.new_parameters.clone());
        }
        if self.interlock && !matches!(stage, Stage::Release | Stage::Restore) {
            let (name, value) = INTERLOCK;
            values.insert(name.to_owned(), value.to_owned());
        }
        if stage == Stage::Restore {
            values.extend(self.kept_pins(outcome).flat_map(|pin| pin.overrides.values.clone()));
        } else {
            values.extend(self.overrides().flat_map(|overrides| overrides.defaults.clone()));
        }
        if matches!(stage, Stage::Import | Stage::Restore) {
            values.extend(self.values_stating_changes(stage, outcome));
        }
        values
    }

    /// The parameter values that state the changes which were made. `import` gives those of the released instances,
    /// and `restore` those of the volume resources too.
    fn values_stating_changes(&self, stage: Stage, outcome: &Outcome) -> BTreeMap<String, String> {
        let is_restore = stage == Stage::Restore;
        let mut values = BTreeMap::new();
        if let Some(target) = self.reached_target(outcome) {
            for (name, value) in &target.changed_parameters {
                let is_due = match target.volume_parameters.get(name) {
                    Some(volumes) => is_restore && !self.unmade_volumes(outcome).any(|id| volumes.contains(id)),
                    None => true,
                };
                if is_due {
                    values.insert(name.clone(), value.clone());
                }
            }
            return values;
        }
        for parameter in self.changed_parameters(outcome) {
            if is_restore || self.is_imported(parameter) {
                values.insert(parameter.name.clone(), parameter.to.clone());
            }
        }
        for write in self.applied(outcome) {
            if is_restore || write.needs_import() {
                values.extend(write.overrides.values.clone());
            }
        }
        values
    }

    /// The parameters that end with a new value if every change is made.
    pub fn new_values(&self) -> BTreeMap<String, String> {
        self.parameter_values(Stage::Restore, &self.intended())
    }

    /// The volume resources that CloudFormation modifies if every change is made.
    pub fn volume_resources(&self) -> impl Iterator<Item = &String> {
        self.writes.iter().filter_map(|write| write.volume_resource.as_ref())
    }

    /// The volume resources that `stage` has CloudFormation modify.
    pub fn updated_volumes<'a>(&'a self, stage: Stage, outcome: &'a Outcome) -> impl Iterator<Item = &'a String> {
        let mut volumes = Vec::new();
        if stage == Stage::Restore {
            volumes.extend(self.applied(outcome).filter_map(|write| write.volume_resource.as_ref()));
        }
        volumes.into_iter()
    }

    /// The resources that `protect` creates.
    pub fn created(&self) -> impl Iterator<Item = &String> {
        self.target.iter().flat_map(|target| &target.created)
    }

    /// Whether the additions of `protect` stay. `restore` removes them if nothing came to use them.
    pub fn keeps_additions(&self, outcome: &Outcome) -> bool {
        self.reached_target(outcome).is_some()
            || self.applied(outcome).any(|write| !write.edits.is_empty() || !write.overrides.is_empty())
    }

    pub fn overrides(&self) -> impl Iterator<Item = &Overrides> {
        self.writes.iter().map(|write| &write.overrides).chain(self.pins.iter().map(|pin| &pin.overrides))
    }

    /// Whether `--parameterize` has given a value a new parameter.
    pub fn adds_parameters(&self) -> bool {
        self.overrides().any(|overrides| !overrides.defaults.is_empty())
    }

    /// The first edit of a setting in text that other stacks of the template may read.
    pub fn shared_edit(&self) -> Option<&Edit> {
        let is_carried = |edit: &&Edit| self.parameters.iter().any(|parameter| parameter.uses.contains(edit.path()));
        let without_new_parameter = self.writes.iter().filter(|write| write.overrides.defaults.is_empty());
        let literals = without_new_parameter.flat_map(|write| &write.edits).filter(|edit| !is_carried(edit));
        let defaults = self.parameters.iter().filter_map(|parameter| parameter.default.as_ref());
        literals.chain(defaults).next()
    }

    /// Whether the edited template may give another stack other values than before.
    pub fn changes_shared_text(&self) -> bool {
        let is_pinned_by_parameter = |index: &usize| {
            let pin = self.pins.iter().find(|pin| pin.frozen == *index);
            pin.is_some_and(|pin| pin.edits.is_empty() || !pin.overrides.defaults.is_empty())
        };
        self.shared_edit().is_some() || !self.untouched().kept.iter().all(is_pinned_by_parameter)
    }

    /// The same outcome for `other`, which makes the same changes to another spelling of the template.
    pub fn outcome_in(&self, other: &Self, outcome: &Outcome) -> Outcome {
        let is_kept = |frozen: &Frozen| frozen.moved || self.kept(outcome).any(|kept| kept.is_same_value(frozen));
        let kept = other.frozen.iter().enumerate().filter(|(_, frozen)| is_kept(frozen));
        Outcome { applied: outcome.applied.clone(), kept: kept.map(|(index, _)| index).collect() }
    }

    fn applied<'a>(&'a self, outcome: &'a Outcome) -> impl Iterator<Item = &'a Write> {
        self.writes.iter().filter(|write| outcome.applied.contains(&write.change))
    }

    fn kept_pins<'a>(&'a self, outcome: &'a Outcome) -> impl Iterator<Item = &'a Pin> {
        self.pins.iter().filter(|pin| outcome.kept.contains(&pin.frozen))
    }

    /// Keeps the values that have moved: through their pins, and otherwise as literals.
    fn keeping_edits(&self, root: &Value, outcome: &Outcome) -> Vec<Edit> {
        let unpinned = outcome.kept.iter().filter(|index| self.pins.iter().all(|pin| pin.frozen != **index));
        let mut edits = freezing_edits(root, unpinned.filter_map(|index| self.frozen.get(*index)), &[]);
        for pin in self.kept_pins(outcome) {
            edits.extend(pin.overrides.declarations.iter().chain(&pin.edits).cloned());
        }
        edits
    }

    /// The target template, if the instances have become all that it says.
    fn reached_target(&self, outcome: &Outcome) -> Option<&TargetTemplate> {
        let mut imported = self.writes.iter().filter(|write| write.needs_import());
        let complete = !outcome.applied.is_empty() && imported.all(|write| outcome.applied.contains(&write.change));
        if complete { self.target.as_ref() } else { None }
    }

    /// The original with the target's additions.
    fn with_additions(&self, original: &Template) -> Result<Template, Problem> {
        match &self.target {
            Some(target) => edited(original, &target.preparations()),
            None => Ok(original.clone()),
        }
    }

    /// The edits that give the released instances the target's properties whole, so that `restore` finds them exactly
    /// as imported.
    fn edits_from_target(&self, root: &Value, target: &Value) -> Result<Vec<Edit>, Problem> {
        let frozen =
            apply_to_value(target, &freezing_edits(target, self.frozen.iter(), &self.released)).map_err(uneditable)?;
        let names = [&IMPORTED_PROPERTIES[..], &RESTATED_PROPERTIES].concat();
        let properties = self
            .released
            .iter()
            .flat_map(|id| names.iter().map(move |name| path!["Resources", id, "Properties", *name]));
        let paths = properties.chain([path!["Mappings"], path!["Conditions"]]);
        let as_in_target = |path: Path| Edit::copied_from(&frozen, path);
        Ok(paths.filter(|path| path.find(root) != path.find(target)).map(as_in_target).collect())
    }

    fn unmade_volumes<'a>(&'a self, outcome: &'a Outcome) -> impl Iterator<Item = &'a String> {
        let unmade = self.writes.iter().filter(|write| !outcome.applied.contains(&write.change));
        unmade.filter_map(|write| write.volume_resource.as_ref())
    }

    fn kept<'a>(&'a self, outcome: &'a Outcome) -> impl Iterator<Item = &'a Frozen> {
        outcome.kept.iter().filter_map(|index| self.frozen.get(*index))
    }

    /// All that the user's template differs by at the end.
    pub fn final_edits(&self, root: &Value, outcome: &Outcome) -> Vec<Edit> {
        let has_the_loops = self.loops_written_out.first().is_some_and(|edit| edit.path().find(root).is_some());
        if !has_the_loops {
            return self.edits_outside_loops(root, outcome);
        }
        let Ok(written_out) = apply_to_value(root, &self.loops_written_out) else { return Vec::new() };
        let mut edits = self.edits_outside_loops(&written_out, outcome);
        let Ok(last) = apply_to_value(&written_out, &edits) else { return edits };
        let count = edits.len();
        edits.retain(|edit| !self.loops_written_out.iter().any(|generated| edit.path().starts_with(generated.path())));
        // A loop stays if only a parameter's value changes.
        if edits.len() < count {
            edits.extend(self.loops_written_out.iter().map(|edit| Edit::copied_from(&last, edit.path().clone())));
        }
        edits
    }

    fn edits_outside_loops(&self, root: &Value, outcome: &Outcome) -> Vec<Edit> {
        let mut edits = self.keeping_edits(root, outcome);
        edits.extend(self.applied(outcome).flat_map(|write| write.overrides.declarations.clone()));
        for parameter in self.changed_parameters(outcome) {
            edits.extend(parameter.widening.iter().chain(&parameter.default).cloned());
            edits.extend(self.holding_edits(parameter, |write| !outcome.applied.contains(&write.change)));
        }
        edits.extend(self.stating_edits(root, outcome, |_| true));
        edits
    }

    pub fn releasing_edits(&self) -> Vec<Edit> {
        self.released.iter().map(|id| Edit::Remove { path: path!["Resources", id] }).collect()
    }

    fn protecting_edits(&self, root: &Value, marker: &Marker) -> Vec<Edit> {
        let mut edits = freezing_edits(root, self.frozen.iter(), &self.released);
        for logical_id in &self.released {
            for policy in POLICIES {
                let path = path!["Resources", logical_id, policy];
                if path.find(root).is_none_or(|value| value != "Retain") {
                    edits.push(Edit::Set { path, value: "Retain".into() });
                }
            }
        }
        for parameter in &self.parameters {
            edits.extend(parameter.widening.iter().cloned());
            // The import sets the parameter, and may not change a volume resource that shares it.
            if self.is_imported(parameter) {
                edits.extend(self.holding_edits(parameter, |write| !write.needs_import()));
            }
        }
        edits.extend(self.overrides().flat_map(|overrides| overrides.declarations.clone()));
        if self.interlock {
            let (name, default) = INTERLOCK;
            let value = json!({ "Type": "String", "Default": default });
            edits.push(Edit::Set { path: path!["Parameters", name], value });
        }
        edits.push(Edit::Set { path: path!["Resources", MARKER], value: marker.resource() });
        edits
    }

    /// The literals of the changes that were made, but for those that a parameter carries.
    fn stating_edits(&self, root: &Value, outcome: &Outcome, due: impl Fn(&Write) -> bool) -> Vec<Edit> {
        let carried: BTreeSet<&Path> = self.changed_parameters(outcome).flat_map(|found| &found.uses).collect();
        let mut edits = Vec::new();
        let mut new_lists: BTreeMap<&Path, Vec<Value>> = BTreeMap::new();
        for write in self.applied(outcome).filter(|write| due(write)) {
            let is_optional = !write.overrides.defaults.is_empty();
            let starts_a_list = |path: &Path| match path.find(root) {
                Some(node) => !node.is_array(),
                None => is_optional,
            };
            for edit in write.edits.iter().filter(|edit| !carried.contains(edit.path())) {
                match edit {
                    Edit::Append { path, value } if starts_a_list(path) => {
                        new_lists.entry(path).or_default().push(value.clone());
                    }
                    edit => edits.push(edit.clone()),
                }
            }
        }
        let set_list =
            |(path, items): (&Path, Vec<Value>)| Edit::Set { path: path.clone(), value: list_of_optional(&items) };
        edits.extend(new_lists.into_iter().map(set_list));
        edits
    }

    /// Keeps the uses of `parameter` in some writes at its old value.
    fn holding_edits(&self, parameter: &ParameterChange, held: impl Fn(&Write) -> bool) -> Vec<Edit> {
        let Some(old) = &parameter.from else { return Vec::new() };
        let value = old.parse::<u64>().map_or_else(|_| old.as_str().into(), Value::from);
        let paths = self.users(parameter).filter(|write| held(write)).flat_map(|write| &write.edits).map(Edit::path);
        let paths = paths.filter(|path| parameter.uses.contains(path));
        paths.map(|path| Edit::Set { path: path.clone(), value: value.clone() }).collect()
    }

    /// A parameter takes its new value only if that is true of every volume that is imported with it.
    fn changed_parameters<'a>(&'a self, outcome: &'a Outcome) -> impl Iterator<Item = &'a ParameterChange> {
        self.parameters.iter().filter(|parameter| {
            let imported = self.is_imported(parameter);
            let mut deciding = self.users(parameter).filter(|write| !imported || write.needs_import());
            deciding.all(|write| outcome.applied.contains(&write.change))
        })
    }

    fn is_imported(&self, parameter: &ParameterChange) -> bool {
        self.users(parameter).any(Write::needs_import)
    }

    fn users<'a>(&'a self, parameter: &'a ParameterChange) -> impl Iterator<Item = &'a Write> {
        self.writes.iter().filter(|write| write.edits.iter().any(|edit| parameter.uses.contains(edit.path())))
    }
}
