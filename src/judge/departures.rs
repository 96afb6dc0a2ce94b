//! The resources that leave the stack, or that change their type.

use std::collections::HashMap;

use serde_json::Value;

use super::changes::{Doubt, ResourceAction};
use super::comparison::{Comparison, ResourceUpdate};
use super::deployment::Deployment;
use super::difference::{Departure, Kind};
use super::resolver::Resolver;
use crate::schema::{
    INSTANCE, PROVISIONED_PRODUCT, SCALING_GROUP, STACK_SET, VOLUME_ATTACHMENT, has_something_to_lose, holds_data,
    is_same_type,
};
use crate::template::{Path, construct_path};

impl Comparison<'_> {
    pub fn compare_departures(&mut self) {
        let old = self.old.deployment();
        let new = self.new.deployment();
        let mut arrivals = HashMap::new();
        for id in new.order.iter().filter(|id| old.resource(id).is_null()) {
            for mark in marks(&self.new, id) {
                arrivals.insert(mark, id);
            }
        }
        for id in old.order.iter().filter(|id| !old.kind(id).is_empty()) {
            if !self.existed(id) {
                continue;
            }
            if new.resource(id).is_null() {
                let twin = marks(&self.old, id).iter().find_map(|mark| arrivals.get(mark).copied());
                let twin = twin.or_else(|| only_successor([old, new], id));
                self.depart(id, twin.cloned().map_or(Departure::Removed, Departure::Renamed));
            } else if !is_same_type(old.kind(id), new.kind(id)) {
                self.add(id, Path::default(), Kind::TypeChanged);
                self.record(id, ResourceAction::Modify, ResourceUpdate::default());
            } else {
                match self.new.exists(id) {
                    Value::Bool(true) => {}
                    Value::Bool(false) => self.depart(id, Departure::ConditionIsFalse),
                    undecided if undecided == self.old.exists(id) => {}
                    _ => self.depart(id, Departure::ConditionIsUnknown),
                }
            }
        }
    }

    fn depart(&mut self, id: &str, how: Departure) {
        let doubt = if matches!(how, Departure::ConditionIsUnknown) { Some(Doubt::Condition) } else { None };
        let is_deleted = !self.is_retained(id);
        let is_empty = self.old.deployment().empty_children.contains(id);
        match self.old.deployment().kind(id) {
            VOLUME_ATTACHMENT if is_deleted => {
                self.add(id, Path::default(), Kind::Detached(self.old.properties(id)["VolumeId"].clone()));
            }
            SCALING_GROUP if is_deleted => self.add(id, Path::default(), Kind::GroupRenewed),
            STACK_SET | PROVISIONED_PRODUCT if is_deleted => self.add(id, Path::default(), Kind::StacksDeleted),
            kind if kind == INSTANCE || holds_data(kind) && !is_empty => {
                self.add(id, Path::default(), Kind::Departure(how))
            }
            _ => {}
        }
        self.changes.retain(|change| change.resource != id);
        self.record(id, ResourceAction::Remove, ResourceUpdate { fate: None, doubt });
    }

    /// For a resource that leaves, the policy that counts is the one deployed before.
    pub fn is_retained(&mut self, id: &str) -> bool {
        let policy = self.old.attribute(id, "DeletionPolicy");
        policy == "Retain" || policy == "RetainExceptOnCreate"
    }
}

/// If one resource of a type leaves and one arrives, they are taken for the same, whatever else is edited.
fn only_successor<'a>([old, new]: [&'a Deployment; 2], id: &str) -> Option<&'a String> {
    let kind = old.kind(id);
    if !has_something_to_lose(kind) {
        return None;
    }
    let leaving = old.ids_of(kind).filter(|id| new.resource(id).is_null()).count();
    match Vec::from_iter(new.ids_of(kind).filter(|id| old.resource(id).is_null()))[..] {
        [only] if leaving == 1 => Some(only),
        _ => None,
    }
}

/// What a resource is known by under another logical id: its path in a CDK app, and its properties. The tags are left
/// out, since they tend to be renamed along with it.
fn marks(side: &Resolver, id: &str) -> Vec<String> {
    let deployment = side.deployment();
    let mut properties = side.properties(id).clone();
    if let Some(map) = properties.as_object_mut() {
        map.remove("Tags");
    }
    properties.sort_all_objects();
    let kind = deployment.kind(id);
    let mut marks = Vec::new();
    if let Some(construct) = construct_path(deployment.root(), id) {
        marks.push(format!("{kind} {construct}"));
    }
    marks.push(format!("{kind} {properties}"));
    marks
}
