//! The values of one side of a comparison. Every scalar becomes a string, and what a deployment makes anew a symbol.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use regex::{Captures, regex};
use serde_json::Value;

use super::deployment::{Deployment, ssm_symbol};
use super::likeness::Likeness;
use crate::inspect::user_data_property;
use crate::schema::{
    LATEST_VERSION, PUBLIC_ADDRESS, copies_property, is_physical_id, kind, survives_update, template_property,
};
use crate::template::intrinsic::{as_call, items, split_attribute};
use crate::template::symbol::symbol;
use crate::template::{Edit, Evaluator, Knowledge, Path, Segment, Usage, apply_to_value, ascii_only, scalar_text};

/// What an update does to a resource that others refer to, with the property that is the cause.
#[derive(Clone, Debug)]
pub enum ResourceFate {
    Replaced(String),
    /// A launch template with a new version.
    Versioned(String),
    /// An update in place. An attribute follows the property of its name, and in doubt only some others stay.
    Updated {
        changed: BTreeSet<String>,
        is_doubting: bool,
    },
    /// The resource is updated, and may come out with another id or other attributes.
    Rerun(String),
    /// An instance that is stopped and started, and has no Elastic IP.
    Restarted(String),
    /// A nested stack, with the names of the outputs that change.
    Outputs(BTreeSet<String>),
}

impl ResourceFate {
    /// Whether this attribute, or else the `Ref`, of a resource of the type `kind` comes out different.
    pub fn renews(&self, kind: &str, attribute: Option<&str>) -> bool {
        match self {
            Self::Replaced(_) => true,
            Self::Versioned(_) => attribute == Some(LATEST_VERSION),
            Self::Updated { changed, is_doubting } => attribute.is_some_and(|attribute| {
                let mut parts = attribute.split('.');
                parts.any(|part| changed.contains(part)) || *is_doubting && !survives_update(kind, attribute)
            }),
            Self::Rerun(_) => attribute.is_some() || template_property(kind).is_none(),
            Self::Restarted(_) => attribute.is_some_and(|name| PUBLIC_ADDRESS.contains(&name)),
            Self::Outputs(changed) => {
                attribute.and_then(|name| name.strip_prefix("Outputs.")).is_some_and(|name| changed.contains(name))
            }
        }
    }
}

/// How a comparison treats what it cannot know.
#[derive(Clone, Copy, PartialEq)]
pub enum Assumption {
    /// A parameter that is not given has its `Default`, and what is not known to change stays as it is.
    Likely,
    /// Neither of the assumptions of `Likely` is taken for granted.
    Doubting,
    /// As `Likely`, for a deployment by `apply`: an instance outlives the edits that can be made in place.
    InPlace,
}

pub struct Resolver<'a>(Evaluator<'a, FoundSoFar<'a>>);

/// What the comparison has found out so far, which later resources build on.
struct FoundSoFar<'a> {
    deployment: &'a Deployment,
    /// The other template's `Mappings`.
    other_mappings: &'a Value,
    assumption: Assumption,
    properties: HashMap<&'a str, Value>,
    fates: BTreeMap<&'a str, ResourceFate>,
    /// Set within a text whose characters outside ASCII are known to be the deployed ones.
    is_in_verified_text: bool,
}

impl<'a> Resolver<'a> {
    pub fn new(deployment: &'a Deployment, other: &'a Deployment, assumption: Assumption) -> Self {
        let found = FoundSoFar {
            deployment,
            other_mappings: &other.root()["Mappings"],
            assumption,
            properties: HashMap::new(),
            fates: BTreeMap::new(),
            is_in_verified_text: false,
        };
        Self(Evaluator::new(&deployment.scope, deployment.root(), found))
    }

    pub fn deployment(&self) -> &'a Deployment {
        self.0.knowledge.deployment
    }

    pub fn resolve(&mut self, node: &Value) -> Value {
        self.0.evaluate(node)
    }

    /// The resolved `Outputs` of the template.
    pub fn outputs(&mut self) -> Value {
        self.resolve(&self.deployment().root()["Outputs"])
    }

    /// Resolves a resource's `Properties`, and keeps them.
    pub fn add(&mut self, logical_id: &'a str) {
        let mut properties = self.attribute(logical_id, "Properties");
        let deployment = self.deployment();
        let characters = deployment.user_data_characters.get(logical_id);
        let user_data = user_data_property(deployment.kind(logical_id));
        // Only the side that the stack has given back has no file.
        if characters == Some(&Likeness::Different) && deployment.input.file.is_none() {
            let edit = Edit::Set { path: user_data, value: symbol("the live UserData", "").into() };
            properties = apply_to_value(&properties, &[edit]).unwrap_or(properties);
        } else if characters == Some(&Likeness::Same) && self.0.knowledge.assumption == Assumption::Doubting {
            self.0.knowledge.is_in_verified_text = true;
            let verified = self.attribute(logical_id, "Properties");
            self.0.knowledge.is_in_verified_text = false;
            let edit = Edit::copied_from(&verified, user_data);
            properties = apply_to_value(&properties, &[edit]).unwrap_or(properties);
        }
        self.0.knowledge.properties.insert(logical_id, properties);
    }

    /// A resolved attribute of a resource, such as its `DeletionPolicy`.
    pub fn attribute(&mut self, logical_id: &str, name: &str) -> Value {
        self.resolve(&self.deployment().resource(logical_id)[name])
    }

    pub fn correct(&mut self, logical_id: &str, properties: Value) {
        if let Some(kept) = self.0.knowledge.properties.get_mut(logical_id) {
            *kept = properties;
        }
    }

    /// Null for a resource that the comparison has not reached.
    pub fn properties(&self, logical_id: &str) -> &Value {
        self.0.knowledge.properties.get(logical_id).unwrap_or(&Value::Null)
    }

    pub fn set_fate(&mut self, logical_id: &'a str, fate: ResourceFate) {
        self.0.knowledge.fates.insert(logical_id, fate);
    }

    pub fn fate(&self, logical_id: &str) -> Option<&ResourceFate> {
        self.0.knowledge.fates.get(logical_id)
    }

    /// Whether the resource exists: a boolean, or a symbol.
    pub fn exists(&mut self, logical_id: &str) -> Value {
        match self.deployment().resource(logical_id) {
            Value::Null => false.into(),
            resource => resource["Condition"].as_str().map_or(true.into(), |name| self.0.condition(name)),
        }
    }

    /// Whether the resource exists, or has a condition that cannot be decided.
    pub fn may_exist(&mut self, logical_id: &str) -> bool {
        self.exists(logical_id) != false
    }

    /// Where in the template the node at the resolved `path` is written, or as near as can be told.
    pub fn locate(&mut self, path: &Path) -> Path {
        let mut node = self.deployment().root();
        let mut written = Vec::new();
        for segment in path.segments() {
            while let Some(("Fn::If", argument)) = as_call(node)
                && let Some(holds) = self.0.condition(argument[0].as_str().unwrap_or_default()).as_bool()
            {
                let branch = if holds { 1 } else { 2 };
                written.extend([Segment::from("Fn::If"), branch.into()]);
                node = &argument[branch];
            }
            let found = match segment {
                Segment::Key(key) => node.get(key).map(|child| (segment.clone(), child)),
                Segment::Index(index) => {
                    let mut present = items(node).iter().enumerate().filter(|(_, item)| !self.resolve(item).is_null());
                    present.nth(*index).map(|(index, child)| (index.into(), child))
                }
            };
            let Some((step, child)) = found else { break };
            written.push(step);
            node = child;
        }
        written.into()
    }
}

impl Knowledge for FoundSoFar<'_> {
    fn reference(&self, name: &str, in_scope: Option<Value>, usage: Usage) -> Value {
        let is_deciding = usage == Usage::Decision;
        let Deployment { scope, assumed, secret_values, unsure, .. } = self.deployment;
        let is_doubting = self.assumption == Assumption::Doubting;
        match scope.parameters.get(name) {
            Some(_) if is_deciding && is_doubting && assumed.contains(name) => symbol(name, "").into(),
            _ if is_doubting && unsure.contains_key(name) => symbol(name, "unsure").into(),
            Some(_) => match secret_values.get(name) {
                Some(secret) if is_deciding => self.scalar(secret.expose().into()),
                _ => in_scope.unwrap_or_default(),
            },
            None => self.resource_value(name),
        }
    }

    /// Fills in what is known of a string's SSM references.
    fn scalar(&self, value: Value) -> Value {
        let Deployment { ssm, unsure, has_lost_characters, .. } = self.deployment;
        let mut text = scalar_text(&value).unwrap_or_default();
        if text.contains("{{resolve:ssm:") {
            let value = |found: &Captures| match ssm.get(&found[1]) {
                Some(value) => value.clone(),
                None if self.assumption == Assumption::Doubting && unsure.contains_key(&found[1]) => {
                    symbol(&found[1], "unsure")
                }
                None => ssm_symbol(&found[1]),
            };
            text = regex!(r"\{\{resolve:ssm:([^{}]+)\}\}").replace_all(&text, value).into_owned();
        }
        // A `?` that the stack gives back stands for any character, so in doubt it equals none.
        let is_taken_for_same = self.assumption != Assumption::Doubting || self.is_in_verified_text;
        if *has_lost_characters && is_taken_for_same && !text.is_ascii() {
            ascii_only(&text).into()
        } else {
            text.into()
        }
    }

    /// An output that cannot even be named may have moved.
    fn unresolved(&self, function: &str, value: Value) -> Value {
        let may_have_moved = function == "Fn::GetStackOutput" && self.deployment.unsure.contains_key(function);
        if may_have_moved && self.assumption == Assumption::Doubting {
            symbol(function, "unsure").into()
        } else {
            value
        }
    }

    /// No stack can use a row that only one of the templates has, both before and after.
    fn may_read_row(&self, keys: &[&str]) -> bool {
        let Some((last, outer)) = keys.split_last() else { return true };
        let level = outer.iter().fold(self.other_mappings, |level, key| &level[key]);
        level.is_null() || !level[last].is_null()
    }
}

impl FoundSoFar<'_> {
    /// The value of a resource, or of `Resource.Attribute`.
    fn resource_value(&self, name: &str) -> Value {
        let (id, attribute) = split_attribute(name);
        let resource = self.deployment.resource(id);
        let scope = &self.deployment.scope;
        let attribute = attribute.filter(|attribute| !is_physical_id(resource, attribute));
        let copied = attribute.filter(|attribute| copies_property(kind(resource), attribute));
        if let Some(value) = copied.and_then(|attribute| self.properties.get(id)?.get(attribute)) {
            return value.clone();
        }
        let name = if attribute.is_some() { name } else { id };
        let is_new = self.fates.get(id).is_some_and(|fate| fate.renews(kind(resource), attribute));
        if is_new {
            return symbol(&format!("a new {name}"), "").into();
        }
        let known = match attribute {
            Some(attribute) => scope.attributes.get(&(id.to_owned(), attribute.to_owned())),
            None => scope.physical_ids.get(id),
        };
        // A parameter can take over a resource's name.
        known.cloned().unwrap_or_else(|| symbol(name, kind(resource))).into()
    }
}
