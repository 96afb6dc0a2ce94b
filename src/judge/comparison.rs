//! One pass over two templates, in the order in which CloudFormation would update their resources.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

use super::changes::{Doubt, ResourceAction, ResourceChange};
use super::deployment::Deployment;
use super::difference::{Difference, Kind};
use super::resolver::{Assumption, Fate, Resolver};
use super::verdict::Verdict;
use crate::aws::Instance;
use crate::inspect::Survey;
use crate::schema::{
    DOCUMENT, Effect, INSTANCE, LAUNCH_TEMPLATE, PUBLIC_ADDRESS, SCALING_GROUP, SECRET, STACK_SET, VOLUME,
    VOLUME_ATTACHMENT, conditionally_create_only, create_only, create_only_paths, effect_by_value, holds_data,
    is_same_type, replacing_without_policy, template_property,
};
use crate::template::intrinsic::{as_call, children, one_or_many};
use crate::template::{
    Path, Reference, Segment, StackOutput, ascii_only, dynamic_references, parameters_behind, path, references,
};

/// Compares what is inside a nested stack, and gives the names of its outputs that change. `None` if it cannot.
pub type Nested<'a> = &'a mut dyn FnMut(&Pair) -> Option<BTreeSet<String>>;

pub struct Comparison<'a> {
    pub old: Resolver<'a>,
    pub new: Resolver<'a>,
    /// The stack that has the old template, if it was read.
    pub survey: Option<&'a Survey>,
    pub assumption: Assumption,
    /// Those that are not ordinary, and those of block device mappings.
    pub differences: Vec<Difference>,
    /// Every resource that changes.
    pub changes: Vec<ResourceChange>,
}

/// A resource that both templates have, with its resolved properties in each.
pub struct Pair<'a> {
    pub id: &'a str,
    pub before: Value,
    pub after: Value,
}

impl Pair<'_> {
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
pub struct Update {
    pub fate: Option<Fate>,
    pub doubt: Option<Doubt>,
}

impl<'a> Comparison<'a> {
    /// It does not look into nested stacks.
    pub fn new(old: &'a Deployment, new: &'a Deployment, survey: Option<&'a Survey>, assumption: Assumption) -> Self {
        Self::with_nested([old, new], survey, assumption, &mut |_| None)
    }

    pub fn with_nested(
        [old, new]: [&'a Deployment; 2],
        survey: Option<&'a Survey>,
        assumption: Assumption,
        nested: Nested,
    ) -> Self {
        let mut this = Self {
            old: Resolver::new(old, new, assumption),
            new: Resolver::new(new, old, assumption),
            survey,
            assumption,
            differences: Vec::new(),
            changes: Vec::new(),
        };
        old.order.iter().for_each(|id| this.old.add(id));
        for id in new.order.iter().filter(|id| !new.kind(id).is_empty()) {
            this.new.add(id);
            if this.new.exists(id) == false {
                continue;
            }
            if !this.existed(id) {
                this.record(id, ResourceAction::Add, Update::default());
            } else if is_same_type(old.kind(id), new.kind(id)) {
                this.update(id, nested);
            } else if old.kind(id).is_empty() {
                this.record(id, ResourceAction::Modify, Update { fate: None, doubt: Some(Doubt::Macro) });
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
        let [before, after] = [&mut self.old, &mut self.new].map(|it| it.resolve(&it.deployment().root()["Outputs"]));
        let names = after.as_object().into_iter().flatten().map(|(name, _)| name);
        names.filter(|name| before[name]["Value"] != after[name]["Value"]).cloned().collect()
    }

    fn update(&mut self, id: &'a str, nested: Nested) {
        let (old, new) = (self.old.deployment(), self.new.deployment());
        let (kind, has_other_properties) = (new.kind(id), self.old.properties(id) != self.new.properties(id));
        let has_other_globals = kind.starts_with("AWS::Serverless::") && old.root()["Globals"] != new.root()["Globals"];
        let mut update = Update::default();
        if has_other_properties || template_property(kind).is_some() {
            let pair = Pair { id, before: self.old.properties(id).clone(), after: self.new.properties(id).clone() };
            let is_hidden = pair.is_hidden();
            update = self.compare(kind, pair, nested);
            update.doubt = update.doubt.or(is_hidden.then_some(Doubt::Macro));
        }
        // The comparison of an instance may have found that its properties are the same after all.
        let is_modified = self.old.properties(id) != self.new.properties(id)
            || has_other_globals
            || ["Metadata", "DeletionPolicy", "UpdateReplacePolicy"]
                .into_iter()
                .any(|name| self.old.attribute(id, name) != self.new.attribute(id, name));
        let is_kept_by_gate = new.input.is_stage && template_property(kind).is_none();
        if let Some(fate) = update.fate.as_ref().filter(|_| !is_kept_by_gate) {
            self.new.set_fate(id, fate.clone());
        }
        if is_modified {
            let is_replaced = matches!(update.fate, Some(Fate::Replaced(_)));
            self.record(id, if is_replaced { ResourceAction::Replace } else { ResourceAction::Modify }, update);
        }
    }

    pub fn record(&mut self, id: &str, action: ResourceAction, update: Update) {
        let side = if action == ResourceAction::Remove { &self.old } else { &self.new };
        let kind = side.deployment().kind(id).to_owned();
        let doubt = Doubt::about(&kind, action).or(update.doubt);
        let cause = match update.fate {
            Some(Fate::Replaced(cause)) => Some(cause),
            _ => None,
        };
        self.changes.push(ResourceChange { resource: id.to_owned(), kind, action, cause, doubt });
    }

    fn compare(&mut self, kind: &str, mut pair: Pair, nested: Nested) -> Update {
        if kind == LAUNCH_TEMPLATE {
            self.learn_launch_image(&mut pair);
        }
        let fate = match kind {
            INSTANCE => self.compare_instance(pair),
            DOCUMENT => self.compare_document(&pair).map(Fate::Replaced),
            VOLUME => return Update { fate: None, doubt: self.compare_volume(&pair) },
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
            _ => match template_property(kind).and_then(|_| nested(&pair)) {
                Some(outputs) => Some(Fate::Outputs(outputs)),
                None => return self.compare_by_schema(kind, &pair),
            },
        };
        Update { fate, doubt: None }
    }

    fn compare_by_schema(&mut self, kind: &str, pair: &Pair) -> Update {
        if let Some(property) = self.replacing_property(kind, pair) {
            let cause = property.to_string();
            if holds_data(kind) {
                self.add(pair.id, property, Kind::DataReplaced);
            }
            return Update { fate: Some(Fate::Replaced(cause)), doubt: None };
        }
        let is_open = |property: &&String| match effect_by_value(kind, property, &pair.before, &pair.after) {
            Some(effect) => effect == Effect::MayReplace,
            None => conditionally_create_only(kind).any(|name| name == *property),
        };
        let conditional = pair.changed().find(is_open);
        if let Some(property) = conditional.filter(|_| holds_data(kind)) {
            self.add(pair.id, path![property], Kind::DataMayBeReplaced);
        }
        let is_doubting = self.assumption == Assumption::Doubting;
        let is_opaque = Doubt::about(kind, ResourceAction::Modify).is_some() || template_property(kind).is_some();
        let unpredictable = if is_opaque { pair.changed().next() } else { conditional };
        let fate = match unpredictable {
            _ if kind == LAUNCH_TEMPLATE => pair.changed().next().cloned().map(Fate::Versioned),
            // The template of a nested stack that was not read may have changed by itself.
            _ if is_doubting && template_property(kind).is_some() => Some(Fate::Rerun("template".to_owned())),
            Some(property) if is_doubting => Some(Fate::Rerun(property.clone())),
            _ if pair.before == pair.after => None,
            _ => Some(Fate::Updated { changed: pair.changed().cloned().collect(), is_doubting }),
        };
        Update { fate, doubt: conditional.cloned().map(Doubt::MayReplace) }
    }

    fn replacing_property(&mut self, kind: &str, pair: &Pair) -> Option<Path> {
        let unless_allowed = match replacing_without_policy(kind) {
            Some((policy, properties)) if self.new.attribute(pair.id, "UpdatePolicy")[policy] != "true" => properties,
            _ => &[],
        };
        let names = create_only_paths(kind).chain(unless_allowed.iter().copied());
        let mut paths = names.map(|name| Path::from(Vec::from_iter(name.split('.').map(Segment::from))));
        let stated = |path: &Path, properties| path.find(properties).filter(|value| !value.is_null());
        let always = paths.find(|path| stated(path, &pair.before) != stated(path, &pair.after));
        let replaces =
            |name: &&String| effect_by_value(kind, name, &pair.before, &pair.after) == Some(Effect::Replaces);
        always.or_else(|| pair.changed().find(replaces).map(|name| path![name]))
    }

    /// Without an `UpdatePolicy`, a new launch template or configuration only serves the instances that come later.
    fn compare_group(&mut self, pair: &Pair) -> Option<Fate> {
        let policy = self.new.attribute(pair.id, "UpdatePolicy");
        let renews = policy["AutoScalingReplacingUpdate"]["WillReplace"] == "true"
            || ["AutoScalingRollingUpdate", "AutoScalingInstanceRefresh"].iter().any(|name| !policy[name].is_null());
        let replacing = create_only(SCALING_GROUP).find(|property| pair.differs(property));
        let mut launching = conditionally_create_only(SCALING_GROUP).chain(["PlacementGroup"]);
        let cause = replacing.or(launching.find(|name| pair.differs(name) && (renews || *name == "VPCZoneIdentifier")));
        self.add(pair.id, path![cause?], Kind::GroupRenewed);
        replacing.map(|property| Fate::Replaced(property.to_owned()))
    }

    /// Returns a property that replaces the document, if one does.
    fn compare_document(&mut self, pair: &Pair) -> Option<String> {
        // These make a new version and no new document, if its UpdateMethod says so.
        let versioned = conditionally_create_only(DOCUMENT).filter(|_| pair.after["UpdateMethod"] != "NewVersion");
        let cause = ["Name", "DocumentType"].into_iter().chain(versioned).find(|property| pair.differs(property))?;
        if cause == "Name" || pair.after["Name"].is_null() {
            return Some(cause.to_owned());
        }
        self.add(pair.id, path![cause], Kind::NamedDocument);
        None
    }

    pub fn add(&mut self, resource: &str, property: Path, kind: Kind) {
        self.differences.push(Difference { resource: resource.to_owned(), property, kind });
    }

    /// Whether the resource is there before the deployment. In doubt, it is.
    pub fn existed(&mut self, id: &str) -> bool {
        match self.survey {
            Some(survey) => survey.resources.contains_key(id),
            None => self.old.exists(id) != false,
        }
    }

    pub fn instance(&self, id: &str) -> Option<&'a Instance> {
        self.survey?.instances.get(id).filter(|instance| instance.is_alive())
    }

    /// Where the new template writes `property`, a path within the resource's resolved properties.
    pub fn written(&mut self, id: &str, property: &Path) -> Path {
        self.new.locate(&path!["Resources", id, "Properties"].extended(property))
    }

    /// The expression that gives `property` its value.
    pub fn expression(&mut self, id: &str, property: &Path) -> &'a Value {
        let written = self.written(id, property);
        // A property that is gone has no expression, and its parent's is not its own.
        let is_gone = property.find(self.new.properties(id)).is_none();
        written.find(self.new.deployment().root()).filter(|_| !is_gone).unwrap_or(&Value::Null)
    }

    /// The fates of the resources that `property` refers to.
    pub fn fates_behind(&mut self, id: &str, property: &Path) -> Vec<(String, Fate)> {
        let found = references(self.expression(id, property)).into_iter();
        let with_fate = |Reference { target, attribute, .. }| {
            let (kind, fate) = (self.new.deployment().kind(&target), self.new.fate(&target)?);
            fate.renews(kind, attribute.as_deref()).then(|| (target, fate.clone()))
        };
        found.filter_map(with_fate).collect()
    }

    /// The SSM parameters behind `property` that have moved since the last deployment.
    pub fn moved_behind(&mut self, id: &str, property: &Path) -> Vec<String> {
        let (old, new, expression) = (self.old.deployment(), self.new.deployment(), self.expression(id, property));
        let typed = parameters_behind(new.root(), expression).into_iter().filter(|name| self.has_new_value(name));
        let typed = typed.filter_map(|name| new.ssm_keys.get(&name).filter(|key| old.ssm_keys.get(&name) == Some(key)));
        let dynamic = dynamic_references(expression).into_iter().filter(|found| found.version.is_none());
        let dynamic = dynamic.filter_map(|found| new.scope.text(new.root(), &json!({ "Fn::Sub": found.name })));
        typed.cloned().chain(dynamic.filter(|name| old.ssm.get(name) != new.ssm.get(name))).collect()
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
        let [before, after] =
            [self.old.deployment(), self.new.deployment()].map(|deployment| deployment.scope.parameters.get(parameter));
        before.zip(after).is_some_and(|(before, after)| ascii_only(before) != ascii_only(after))
    }
}

/// Whether a stack set no longer has a stack in some account, unit or region.
fn loses_stack_instances(pair: &Pair) -> bool {
    let places = |properties: &Value| {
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
    };
    !places(&pair.before).is_subset(&places(&pair.after))
}
