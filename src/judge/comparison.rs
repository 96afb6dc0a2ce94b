//! One pass over two templates, in the order in which CloudFormation would update their resources.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::changes::{Doubt, ResourceAction, ResourceChange};
use super::deployment::Deployment;
use super::difference::{Difference, Kind};
use super::resolver::{Assumption, Resolver, ResourceFate};
use super::verdict::Verdict;
use crate::aws::Instance;
use crate::inspect::Survey;
use crate::schema::{
    DOCUMENT, INSTANCE, LAUNCH_TEMPLATE, PropertyEffect, SCALING_GROUP, SECRET, STACK_SET, VOLUME, VOLUME_ATTACHMENT,
    conditionally_create_only, create_only, create_only_paths, effect_by_value, holds_data, is_same_type,
    replacing_without_policy, template_property,
};
use crate::template::intrinsic::{as_call, children, one_or_many};
use crate::template::{Path, Segment, path};

/// Compares what is inside a nested stack, and gives the names of its outputs that change. `None` if it cannot.
pub type CompareNested<'a> = &'a mut dyn FnMut(&ResourcePair) -> Option<BTreeSet<String>>;

pub struct Comparison<'a> {
    pub old: Resolver<'a>,
    pub new: Resolver<'a>,
    /// The stack that has the old template, if it was read.
    pub survey: Option<&'a Survey>,
    pub assumption: Assumption,
    /// The differences that are not ordinary, and all those of block device mappings.
    pub differences: Vec<Difference>,
    /// Every resource that changes.
    pub changes: Vec<ResourceChange>,
}

/// A resource that both templates have, with its resolved properties in each.
pub struct ResourcePair<'a> {
    pub id: &'a str,
    pub before: Value,
    pub after: Value,
}

impl ResourcePair<'_> {
    pub fn differs(&self, property: &str) -> bool {
        self.before[property] != self.after[property]
    }

    fn changed(&self) -> impl Iterator<Item = &String> {
        let properties = [&self.after, &self.before].into_iter().filter_map(Value::as_object).flatten();
        properties.map(|(name, _)| name).filter(|name| self.differs(name))
    }

    /// Whether a macro or an undecided function hides which properties the resource has.
    fn is_hidden(&self) -> bool {
        let is_hidden = |properties: &Value| {
            properties.is_string() || properties.get("Fn::Transform").is_some() || as_call(properties).is_some()
        };
        is_hidden(&self.before) || is_hidden(&self.after)
    }
}

/// What an update does to one resource.
#[derive(Default)]
pub struct ResourceUpdate {
    pub fate: Option<ResourceFate>,
    pub doubt: Option<Doubt>,
}

impl<'a> Comparison<'a> {
    /// Compares the two templates, without looking into nested stacks.
    pub fn new(old: &'a Deployment, new: &'a Deployment, survey: Option<&'a Survey>, assumption: Assumption) -> Self {
        Self::with_nested([old, new], survey, assumption, &mut |_| None)
    }

    pub fn with_nested(
        [old, new]: [&'a Deployment; 2],
        survey: Option<&'a Survey>,
        assumption: Assumption,
        nested: CompareNested,
    ) -> Self {
        let mut this = Self {
            old: Resolver::new(old, new, assumption),
            new: Resolver::new(new, old, assumption),
            survey,
            assumption,
            differences: Vec::new(),
            changes: Vec::new(),
        };
        for id in &old.order {
            this.old.add(id);
        }
        for id in new.order.iter().filter(|id| !new.kind(id).is_empty()) {
            this.new.add(id);
            if !this.new.may_exist(id) {
                continue;
            }
            if !this.existed(id) {
                this.record(id, ResourceAction::Add, ResourceUpdate::default());
            } else if is_same_type(old.kind(id), new.kind(id)) {
                this.compare_resource(id, nested);
            } else if old.kind(id).is_empty() {
                this.record(id, ResourceAction::Modify, ResourceUpdate { fate: None, doubt: Some(Doubt::Macro) });
            }
        }
        this.compare_departures();
        this
    }

    /// The differences that keep `apply` from deploying the new template.
    pub fn beyond_apply(&self) -> impl Iterator<Item = &Difference> {
        let is_imported =
            |id: &String| self.differences.iter().any(|it| it.resource == *id && it.verdict() == Verdict::InPlace);
        self.differences.iter().filter(move |found| match found.kind {
            Kind::DeleteOnTermination(_) => !is_imported(&found.resource),
            _ => !found.is_within_apply(),
        })
    }

    /// The names of the outputs whose values change.
    pub fn changed_outputs(&mut self) -> BTreeSet<String> {
        let before = self.old.outputs();
        let after = self.new.outputs();
        let Some(outputs) = after.as_object() else { return BTreeSet::new() };
        outputs.keys().filter(|name| before[name]["Value"] != after[name]["Value"]).cloned().collect()
    }

    /// Compares a resource that both templates have, and records what becomes of it.
    fn compare_resource(&mut self, id: &'a str, nested: CompareNested) {
        let old = self.old.deployment();
        let new = self.new.deployment();
        let kind = new.kind(id);
        let has_other_properties = self.old.properties(id) != self.new.properties(id);
        let has_other_globals = kind.starts_with("AWS::Serverless::") && old.root()["Globals"] != new.root()["Globals"];
        let mut update = ResourceUpdate::default();
        if has_other_properties || template_property(kind).is_some() {
            let pair =
                ResourcePair { id, before: self.old.properties(id).clone(), after: self.new.properties(id).clone() };
            let is_hidden = pair.is_hidden();
            update = self.compare_properties(kind, pair, nested);
            if is_hidden && update.doubt.is_none() {
                update.doubt = Some(Doubt::Macro);
            }
        }
        // The comparison of an instance may have found that its properties are the same after all.
        let is_modified = self.old.properties(id) != self.new.properties(id)
            || has_other_globals
            || ["Metadata", "DeletionPolicy", "UpdateReplacePolicy"]
                .into_iter()
                .any(|name| self.old.attribute(id, name) != self.new.attribute(id, name));
        let is_kept_by_gate = new.input.is_stage && template_property(kind).is_none();
        if let Some(fate) = &update.fate
            && !is_kept_by_gate
        {
            self.new.set_fate(id, fate.clone());
        }
        if is_modified {
            let is_replaced = matches!(update.fate, Some(ResourceFate::Replaced(_)));
            self.record(id, if is_replaced { ResourceAction::Replace } else { ResourceAction::Modify }, update);
        }
    }

    pub fn record(&mut self, id: &str, action: ResourceAction, update: ResourceUpdate) {
        let side = if action == ResourceAction::Remove { &self.old } else { &self.new };
        let kind = side.deployment().kind(id).to_owned();
        let doubt = Doubt::about(&kind, action).or(update.doubt);
        let cause = match update.fate {
            Some(ResourceFate::Replaced(cause)) => Some(cause),
            _ => None,
        };
        self.changes.push(ResourceChange { resource: id.to_owned(), kind, action, cause, doubt });
    }

    fn compare_properties(&mut self, kind: &str, mut pair: ResourcePair, nested: CompareNested) -> ResourceUpdate {
        if kind == LAUNCH_TEMPLATE {
            self.learn_launch_image(&mut pair);
        }
        let fate = match kind {
            INSTANCE => self.compare_instance(pair),
            DOCUMENT => self.compare_document(&pair).map(ResourceFate::Replaced),
            VOLUME => return ResourceUpdate { fate: None, doubt: self.compare_volume(&pair) },
            VOLUME_ATTACHMENT => self.compare_attachment(&pair),
            SCALING_GROUP => self.compare_group(&pair),
            STACK_SET if loses_stack_instances(&pair) => {
                self.add(pair.id, path!["StackInstancesGroup"], Kind::StacksDeleted);
                return self.compare_by_schema(kind, &pair);
            }
            SECRET if pair.differs("GenerateSecretString") && !pair.after["GenerateSecretString"].is_null() => {
                self.add(pair.id, path!["GenerateSecretString"], Kind::SecretRegenerated);
                return self.compare_by_schema(kind, &pair);
            }
            _ if template_property(kind).is_some() => match nested(&pair) {
                Some(outputs) => Some(ResourceFate::Outputs(outputs)),
                None => return self.compare_by_schema(kind, &pair),
            },
            _ => return self.compare_by_schema(kind, &pair),
        };
        ResourceUpdate { fate, doubt: None }
    }

    fn compare_by_schema(&mut self, kind: &str, pair: &ResourcePair) -> ResourceUpdate {
        if let Some(property) = self.replacing_property(kind, pair) {
            let cause = property.to_string();
            if holds_data(kind) {
                self.add(pair.id, property, Kind::DataReplaced);
            }
            return ResourceUpdate { fate: Some(ResourceFate::Replaced(cause)), doubt: None };
        }
        let may_replace = |property: &&String| match effect_by_value(kind, property, &pair.before, &pair.after) {
            Some(effect) => effect == PropertyEffect::MayReplace,
            None => conditionally_create_only(kind).any(|name| name == *property),
        };
        let conditional = pair.changed().find(may_replace);
        if let Some(property) = conditional
            && holds_data(kind)
        {
            self.add(pair.id, path![property], Kind::DataMayBeReplaced);
        }
        let fate = self.fate_unless_replaced(kind, pair, conditional);
        ResourceUpdate { fate, doubt: conditional.cloned().map(Doubt::MayReplace) }
    }

    /// `conditional` is a changed property that replaces the resource for some values.
    fn fate_unless_replaced(
        &self,
        kind: &str,
        pair: &ResourcePair,
        conditional: Option<&String>,
    ) -> Option<ResourceFate> {
        if kind == LAUNCH_TEMPLATE {
            return pair.changed().next().cloned().map(ResourceFate::Versioned);
        }
        let is_doubting = self.assumption == Assumption::Doubting;
        if is_doubting {
            // The template of a nested stack that was not read may have changed by itself.
            if template_property(kind).is_some() {
                return Some(ResourceFate::Rerun("template".to_owned()));
            }
            let is_opaque = Doubt::about(kind, ResourceAction::Modify).is_some();
            let unpredictable = if is_opaque { pair.changed().next() } else { conditional };
            if let Some(property) = unpredictable {
                return Some(ResourceFate::Rerun(property.clone()));
            }
        }
        if pair.before == pair.after {
            return None;
        }
        Some(ResourceFate::Updated { changed: pair.changed().cloned().collect(), is_doubting })
    }

    fn replacing_property(&mut self, kind: &str, pair: &ResourcePair) -> Option<Path> {
        let unless_allowed = match replacing_without_policy(kind) {
            Some((policy, properties)) if self.new.attribute(pair.id, "UpdatePolicy")[policy] != "true" => properties,
            _ => &[],
        };
        let names = create_only_paths(kind).chain(unless_allowed.iter().copied());
        let mut paths = names.map(|name| Path::from(Vec::from_iter(name.split('.').map(Segment::from))));
        let stated = |path: &Path, properties| path.find(properties).filter(|value| !value.is_null());
        let always = paths.find(|path| stated(path, &pair.before) != stated(path, &pair.after));
        let replaces =
            |name: &&String| effect_by_value(kind, name, &pair.before, &pair.after) == Some(PropertyEffect::Replaces);
        always.or_else(|| pair.changed().find(replaces).map(|name| path![name]))
    }

    /// Without an `UpdatePolicy`, a new launch template or configuration only serves the instances that come later.
    fn compare_group(&mut self, pair: &ResourcePair) -> Option<ResourceFate> {
        let policy = self.new.attribute(pair.id, "UpdatePolicy");
        let renews = policy["AutoScalingReplacingUpdate"]["WillReplace"] == "true"
            || ["AutoScalingRollingUpdate", "AutoScalingInstanceRefresh"].iter().any(|name| !policy[name].is_null());
        let replacing = create_only(SCALING_GROUP).find(|property| pair.differs(property));
        let mut launching = conditionally_create_only(SCALING_GROUP).chain(["PlacementGroup"]);
        let renewing = launching.find(|name| pair.differs(name) && (renews || *name == "VPCZoneIdentifier"));
        let cause = replacing.or(renewing)?;
        self.add(pair.id, path![cause], Kind::GroupRenewed);
        replacing.map(|property| ResourceFate::Replaced(property.to_owned()))
    }

    /// Returns a property that replaces the document, if one does.
    fn compare_document(&mut self, pair: &ResourcePair) -> Option<String> {
        let mut replacing = vec!["Name", "DocumentType"];
        // With `NewVersion`, the other properties make a new version and no new document.
        if pair.after["UpdateMethod"] != "NewVersion" {
            replacing.extend(conditionally_create_only(DOCUMENT));
        }
        let cause = replacing.into_iter().find(|property| pair.differs(property))?;
        if cause == "Name" || pair.after["Name"].is_null() {
            return Some(cause.to_owned());
        }
        self.add(pair.id, path![cause], Kind::NamedDocument);
        None
    }

    pub fn add(&mut self, resource: &str, property: Path, kind: Kind) {
        self.differences.push(Difference { resource: resource.to_owned(), property, kind });
    }

    /// Whether the resource is there before the deployment. In doubt, the answer is yes.
    pub fn existed(&mut self, id: &str) -> bool {
        match self.survey {
            Some(survey) => survey.resources.contains_key(id),
            None => self.old.may_exist(id),
        }
    }

    pub fn action_on(&self, id: &str) -> Option<ResourceAction> {
        self.changes.iter().find(|change| change.resource == id).map(|change| change.action)
    }

    /// The logical ids of the instances that are replaced.
    pub fn replaced_instances(&self) -> impl Iterator<Item = &String> {
        let replaced = self.changes.iter().filter(|change| change.action == ResourceAction::Replace);
        replaced.filter(|change| change.kind == INSTANCE).map(|change| &change.resource)
    }

    /// `None` without the stack, and for an instance that is terminated.
    pub fn instance(&self, id: &str) -> Option<&'a Instance> {
        self.survey?.instances.get(id).filter(|instance| instance.is_alive())
    }
}

/// Whether a stack set no longer has a stack in some account, unit or region.
fn loses_stack_instances(pair: &ResourcePair) -> bool {
    !stack_instances(&pair.before).is_subset(&stack_instances(&pair.after))
}

/// Each region, with each account or unit in which a stack set with these properties has a stack there.
fn stack_instances(properties: &Value) -> HashSet<(String, String)> {
    let mut places = HashSet::new();
    for group in one_or_many(&properties["StackInstancesGroup"]).iter().filter(|group| !group.is_null()) {
        let mut targets = Vec::from_iter(children(&group["DeploymentTargets"]).flat_map(one_or_many));
        if targets.is_empty() {
            targets.push(&Value::Null);
        }
        for region in group.get("Regions").map_or(std::slice::from_ref(group), one_or_many) {
            places.extend(targets.iter().map(|target| (region.to_string(), target.to_string())));
        }
    }
    places
}
