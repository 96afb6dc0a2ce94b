//! The part of any edited template that is made in place. The part becomes a template of its own: the deployed one,
//! with the edited properties exactly as the new one writes them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::draft::Draft;
use super::proposal::Proposal;
use super::propose::Consent;
use super::target_changes::propose_target;
use crate::ebs::RESOURCE_KEYS;
use crate::inspect::{Deployed, Facts, Survey, Values, ascii_only_value};
use crate::judge::{
    Assumption, Comparison, Deployment, Difference, Kind, NETWORK_PROPERTIES, Replacement, ResourceAction, Verdict,
    is_network_respelled, is_within, needed_resources,
};
use crate::plan::checks::{check_resource_is_written_out, check_template};
use crate::plan::model::{Options, Workflow};
use crate::plan::stages::{TargetTemplate, check_held, edited, holding_edits};
use crate::problem::{Code, Problem};
use crate::schema::{INSTANCE, VOLUME};
use crate::template::symbol::{is_known, is_known_text};
use crate::template::{
    Edit, Path, Scope, Template, apply_to_value, ascii_only, declarations_behind, differences, is_from_ssm, is_secret,
    path, references, with_loops_written_out,
};

pub struct InPlacePart {
    /// The properties that are edited in place.
    pub places: Vec<Path>,
    /// The new resources that the edited properties need.
    pub needed: BTreeSet<String>,
    /// The parameters, conditions and mappings behind the properties and the new resources.
    pub declarations: BTreeSet<Path>,
    /// The values of the parameters among the declarations that are new, or get another value.
    pub values: Values,
    new: Template,
}

/// The template that a stack has once the part is made.
pub struct Interim {
    pub template: Template,
    pub scope: Scope,
    held: Vec<Edit>,
}

impl InPlacePart {
    /// `None` if nothing is made in place. The resources that are `left_alone` are CloudFormation's to update.
    pub fn find(
        survey: &Survey,
        [old, new]: [&Deployment; 2],
        left_alone: impl Fn(&str) -> bool,
    ) -> Result<Option<Self>, Problem> {
        let comparison = Comparison::new(old, new, Some(survey), Assumption::InPlace);
        let mut places = [instance_places(&comparison), volume_places(&comparison, survey)].concat();
        places.retain(|place| !place.key(1).is_some_and(&left_alone));
        if places.is_empty() {
            return Ok(None);
        }
        let logical_ids = logical_ids(&places);
        let old_template = with_loops_written_out(&old.input.template, &old.scope, &logical_ids)?;
        let template = with_loops_written_out(&new.input.template, &new.scope, &logical_ids)?;
        for id in &logical_ids {
            check_resource_is_written_out(&old_template, id)?;
            check_resource_is_written_out(&template, id)?;
        }
        let root = template.value();
        let is_edit = |path: &Path| places.iter().any(|place| path.starts_with(place));
        let needed = needed_resources(old.root(), root, &references(root), is_edit);
        let nodes = places.iter().filter_map(|place| place.find(root)).chain(needed.iter().map(|id| new.resource(id)));
        let declarations: BTreeSet<_> = nodes.flat_map(|node| declarations_behind(root, node)).collect();
        let mut values = Values::new();
        for declaration in &declarations {
            if declaration.key(0) == Some("Parameters")
                && let Some(name) = declaration.key(1)
                && let Some(value) = new_value(survey, [old, new], name)?
            {
                values.insert(name.to_owned(), value);
            }
        }
        Ok(Some(Self { places, needed, declarations, values, new: template }))
    }

    /// Whether an edit at `path` of the new template belongs to this part.
    pub fn covers(&self, path: &Path) -> bool {
        is_within(&self.needed, path) || self.places.iter().chain(&self.declarations).any(|it| path.starts_with(it))
    }

    pub fn interim(&self, deployed: &Deployed) -> Result<Interim, Problem> {
        let mut deployed = deployed.clone();
        deployed.write_out_loops(&self.logical_ids())?;
        let old_root = deployed.root();
        let scope = deployed.scope.with_parameters(self.values.clone());
        let as_new = |path: &Path| Edit::copied_from(self.new.value(), path.clone());
        let needed = self.needed.iter().map(|id| path!["Resources", id]);
        let edited_places: Vec<_> = self.places.iter().cloned().chain(needed).collect();
        let differs = |path: &&Path| deployed.template.get(path) != self.new.get(path);
        let declaring: Vec<_> = self.declarations.iter().filter(differs).map(as_new).collect();
        let redeclared = apply_to_value(old_root, &declaring).unwrap_or_else(|_| old_root.clone());

        let imported: Vec<_> =
            self.places.iter().filter(|place| is_imported(&deployed.survey, place)).cloned().collect();
        let held = holding_edits((old_root, &deployed.scope), (&redeclared, &scope), &imported);
        let is_held = |path: &Path| held.iter().any(|edit| edit.path().starts_with(path));
        let stating = edited_places.iter().filter(|place| differs(place) || is_held(place)).map(as_new);
        let template = edited(&deployed.template, &[held.clone(), declaring, stating.collect()].concat())?;
        check_held((old_root, &deployed.scope), (template.value(), &scope), &edited_places)?;
        // Where nothing else is edited, the stack ends with the user's own text.
        let is_whole = differences(template.value(), self.new.value()).is_empty();
        Ok(Interim { template: if is_whole { self.new.clone() } else { template }, scope, held })
    }

    /// The logical ids of the resources that the part edits.
    pub fn logical_ids(&self) -> BTreeSet<String> {
        logical_ids(&self.places)
    }

    pub fn propose(
        &self,
        facts: &Facts,
        workflow: Workflow,
        options: Options,
        consent: Consent,
    ) -> Result<Proposal, Problem> {
        let deployed = &facts.deployed;
        let Interim { template, held, .. } = self.interim(deployed)?;
        check_template(&template)?;
        let [before, after] = Deployment::edited(deployed, template, self.values.clone());
        let target =
            TargetTemplate { held, is_part: true, ..TargetTemplate::new(&before, &after, self.needed.clone()) };
        check_created_as_stated(deployed, &target, &after)?;
        let draft = Draft { options, ..Draft::new(workflow) };
        propose_target(facts, [&before, &after], target, &self.places, draft, consent)
    }
}

fn logical_ids(places: &[Path]) -> BTreeSet<String> {
    places.iter().filter_map(|place| place.key(1)).map(str::to_owned).collect()
}

/// Whether `place` is a property of an instance, and not of a volume resource.
fn is_imported(survey: &Survey, place: &Path) -> bool {
    place.key(1).is_some_and(|id| survey.instances.contains_key(id))
}

/// The properties of the instances that an edit in place would replace, and that nothing else does.
fn instance_places(comparison: &Comparison) -> Vec<Path> {
    let mut places = BTreeSet::new();
    for id in comparison.new.deployment().ids_of(INSTANCE).filter(|id| comparison.instance(id).is_some()) {
        let own: Vec<_> = comparison.differences.iter().filter(|found| found.resource == *id).collect();
        let is_lost =
            |found: &&Difference| found.verdict() >= Verdict::Loses && !matches!(found.kind, Kind::Detached(_));
        if own.iter().any(is_lost) || own.iter().all(|found| found.verdict() != Verdict::InPlace) {
            continue;
        }
        let property = |name: &str| path!["Resources", id, "Properties", name];
        if is_network_respelled(comparison.old.properties(id), comparison.new.properties(id)) {
            let is_stated = |name: &&str| comparison.values(id, &path![*name]) != [&Value::Null; 2];
            places.extend(NETWORK_PROPERTIES.into_iter().filter(is_stated).map(property));
        }
        for found in own.iter().filter(|found| found.verdict() <= Verdict::InPlace) {
            places.extend(found.property.key(0).map(property));
            if matches!(found.kind, Kind::Replaced(Replacement::GroupsById)) {
                places.insert(property("SecurityGroupIds"));
            }
        }
    }
    places.into_iter().collect()
}

/// CloudFormation modifies a volume resource by itself, but could not roll that back if another edit failed.
fn volume_places(comparison: &Comparison, survey: &Survey) -> Vec<Path> {
    let mut places = Vec::new();
    let modified = comparison.changes.iter().filter(|it| it.kind == VOLUME && it.action == ResourceAction::Modify);
    for id in modified.map(|change| &change.resource) {
        let is_attached = survey.attached().any(|found| survey.volume_resource(&found.volume.id) == Some(id));
        if !is_attached || comparison.differences.iter().any(|found| found.resource == *id) {
            continue;
        }
        for key in RESOURCE_KEYS {
            let [before, after] = comparison.values(id, &path![key]);
            if before != after && is_known(after) {
                places.push(path!["Resources", id, "Properties", key]);
            }
        }
    }
    places
}

/// The value that the import must give a parameter, unless the stack has it already.
fn new_value(survey: &Survey, [old, new]: [&Deployment; 2], name: &str) -> Result<Option<String>, Problem> {
    let [before, after] = [old, new].map(|side| &side.written()["Parameters"][name]);
    let value = new.ssm_keys.get(name).or(new.scope.parameters.get(name));
    let now = survey.stack.parameters.get(name);
    let keeps_kind =
        before.is_null() || (is_from_ssm(before), is_secret(before)) == (is_from_ssm(after), is_secret(after));
    if keeps_kind && now.is_some_and(|now| value.is_none_or(|value| ascii_only(value) == ascii_only(now))) {
        return Ok(None);
    }
    let is_plain = keeps_kind && !is_from_ssm(after) && !new.secrets.contains(name);
    if is_plain
        && let Some(value) = value
        && is_known_text(value)
    {
        return Ok(Some(value.clone()));
    }
    Err(Problem::new(Code::Unsupported, format!("an edit in place needs a new value of the parameter {name}"))
        .detail("That value is NoEcho, comes from SSM or cannot be worked out, so a run cannot store it.")
        .hint("Write the new value as a literal, or give it through a plain parameter."))
}

/// `protect` creates the new resources, and at that time the changed declarations are still the old ones.
fn check_created_as_stated(deployed: &Deployed, target: &TargetTemplate, after: &Deployment) -> Result<(), Problem> {
    let protected = edited(&deployed.template, &target.additions)?;
    let scope = deployed.scope.with_parameters(target.new_parameters.clone());
    let early = scope.in_effect(protected.value());
    let wanted = after.scope.in_effect(after.written());
    let differs =
        |id: &&String| ascii_only_value(&early["Resources"][id]) != ascii_only_value(&wanted["Resources"][id]);
    let Some(id) = target.created.iter().find(differs) else { return Ok(()) };
    let message = format!("the new resource {id} uses a value that changes in the same deployment");
    Err(Problem::new(Code::Unsupported, message)
        .hint(format!("Deploy {id} first, and then the edit that makes the instance use it.")))
}
