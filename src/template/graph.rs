//! Which resources need which.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Form, references};

/// How one resource names another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// A `Ref`, `Fn::GetAtt` or `Fn::Sub` in the resource's `Properties`.
    Property,
    /// The same anywhere else, such as in its `Metadata`.
    Attribute,
    DependsOn,
}

impl Edge {
    /// The edges along which a value flows.
    pub const VALUES: &[Self] = &[Self::Property, Self::Attribute];
    /// The edges that decide the order of a deployment.
    pub const ALL: &[Self] = &[Self::Property, Self::Attribute, Self::DependsOn];
}

type Neighbours = BTreeMap<String, Vec<String>>;

/// The references between resources, in every branch of every `Fn::If`.
#[derive(Debug, Default)]
pub struct Graph {
    needs: Neighbours,
    users: Neighbours,
}

impl Graph {
    /// `roots` are forms of one template, such as before and after its transforms. Only `edges` are followed.
    pub fn new(roots: &[&Value], edges: &[Edge]) -> Self {
        let mut graph = Self::default();
        let is_resource = |id: &str| roots.iter().any(|root| root["Resources"].get(id).is_some());
        for found in roots.iter().copied().flat_map(references) {
            let (Some("Resources"), Some(user)) = (found.path.key(0), found.path.key(1)) else { continue };
            let edge = match (found.form, found.path.key(2)) {
                (Form::DependsOn, _) => Edge::DependsOn,
                (_, Some("Properties")) => Edge::Property,
                _ => Edge::Attribute,
            };
            if edges.contains(&edge) && is_resource(&found.target) {
                graph.users.entry(found.target.clone()).or_default().push(user.to_owned());
                graph.needs.entry(user.to_owned()).or_default().push(found.target);
            }
        }
        graph
    }

    /// What any of `ids` refers to, directly or through other resources.
    pub fn needed_by(&self, ids: impl IntoIterator<Item = impl AsRef<str>>) -> BTreeSet<String> {
        reachable(&self.needs, ids)
    }

    /// What refers to any of `ids`, directly or through other resources.
    pub fn users_of(&self, ids: impl IntoIterator<Item = impl AsRef<str>>) -> BTreeSet<String> {
        reachable(&self.users, ids)
    }

    /// `ids` with each after all that it needs. A cycle, which CloudFormation refuses, is cut anywhere.
    pub fn in_order<'a>(&'a self, ids: impl DoubleEndedIterator<Item = &'a String>) -> Vec<String> {
        let mut stack: Vec<_> = ids.rev().map(|id| (id, false)).collect();
        let mut order = Vec::new();
        let mut entered = BTreeSet::new();
        while let Some((id, needs_are_placed)) = stack.pop() {
            if needs_are_placed {
                order.push(id.clone());
            } else if entered.insert(id) {
                stack.push((id, true));
                stack.extend(self.needs.get(id).into_iter().flatten().map(|needed| (needed, false)));
            }
        }
        order
    }
}

fn reachable(neighbours: &Neighbours, starts: impl IntoIterator<Item = impl AsRef<str>>) -> BTreeSet<String> {
    let mut waiting: Vec<_> = starts.into_iter().filter_map(|id| neighbours.get(id.as_ref())).flatten().collect();
    let mut reached = BTreeSet::new();
    while let Some(id) = waiting.pop() {
        if reached.insert(id.clone()) {
            waiting.extend(neighbours.get(id).into_iter().flatten());
        }
    }
    reached
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_chosen_kinds_of_edge_are_followed() {
        let root = json!({ "Resources": {
            "Web": {
                "Properties": { "SubnetId": { "Ref": "Subnet" }, "KeyName": { "Ref": "AParameter" } },
                "Metadata": { "Fn::Sub": "${Bucket.Arn}" },
                "DependsOn": ["Route"],
            },
            "Subnet": { "Properties": { "VpcId": { "Ref": "Vpc" } } },
            "Vpc": {}, "Bucket": {}, "Route": {},
        }});
        for (edges, needed) in [
            (&[Edge::Property][..], "Subnet Vpc"),
            (Edge::VALUES, "Bucket Subnet Vpc"),
            (Edge::ALL, "Bucket Route Subnet Vpc"),
        ] {
            let graph = Graph::new(&[&root], edges);
            assert_eq!(Vec::from_iter(graph.needed_by(["Web"])).join(" "), needed);
            assert_eq!(Vec::from_iter(graph.users_of(["Vpc"])), ["Subnet", "Web"]);
        }
    }

    #[test]
    fn a_cycle_ends_and_each_resource_is_ordered_once() {
        let root = json!({ "Resources": {
            "A": { "DependsOn": "B" }, "B": { "DependsOn": ["A", "C"] }, "C": {},
        }});
        let graph = Graph::new(&[&root], Edge::ALL);
        assert_eq!(graph.in_order(root["Resources"].as_object().unwrap().keys()), ["C", "B", "A"]);
        assert_eq!(Vec::from_iter(graph.needed_by(["A"])), ["A", "B", "C"]);
    }
}
