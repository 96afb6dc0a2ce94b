//! Which resources a preview may mention, and why.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::frozen::{Source, freezing_edits};
use super::stage_edits::StageEdits;
use crate::inspect::{Deployed, Survey};
use crate::schema::NESTED_STACK;
use crate::template::{Edge, Edit, Graph, Path, dynamic_references};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Reach")]
pub struct AffectedResources {
    /// The properties and attributes of each resource that are frozen or thawed, and so keep their values.
    pub rewritten: BTreeMap<String, BTreeSet<String>>,
    /// The resources that refer to one that is touched, directly or not.
    pub dependents: BTreeSet<String>,
    /// CloudFormation lists these in every preview.
    pub nested: BTreeSet<String>,
    /// The types of the affected resources that the template may not show. A stack policy cannot name those by id.
    #[serde(default)]
    pub unnameable: BTreeMap<String, String>,
    /// A preview may not show what a dynamic reference or `Fn::GetStackOutput` is about to resolve to.
    pub has_dynamic_references: bool,
    /// Outputs that show an address which has already moved.
    pub moving_outputs: BTreeSet<String>,
}

/// The resource at `path`, and its property or attribute.
pub fn member(path: &Path) -> Option<(&str, &str)> {
    if path.key(0) != Some("Resources") {
        return None;
    }
    let name = path.key(2)?;
    Some((path.key(1)?, if name == "Properties" { path.key(3).unwrap_or(name) } else { name }))
}

/// Whether the stack has a dynamic reference or reads another stack's output.
fn looks_values_up(deployed: &Deployed) -> bool {
    let root = deployed.root();
    let mut texts = deployed.scope.parameters.values().map(String::as_str).chain([deployed.template.text()]);
    // The search for the word spares most templates the two slower ones.
    let has_dynamic_references = texts.any(|text| text.contains("resolve"))
        && (!dynamic_references(root).is_empty() || !deployed.floating().is_empty());
    has_dynamic_references || !deployed.scope.stack_outputs(root, root).is_empty()
}

/// The places that a run freezes or holds, in each of the `views` of the template.
fn rewritten_paths(views: &[&Value], stage_edits: &StageEdits) -> Vec<Path> {
    let parameter_uses = stage_edits.parameters.iter().flat_map(|parameter| &parameter.uses);
    let mut paths: Vec<Path> =
        parameter_uses.filter(|path| path.key(3) != Some("BlockDeviceMappings")).cloned().collect();
    if let Some(target) = &stage_edits.target {
        paths.extend(target.held.iter().map(Edit::path).cloned());
    }
    let pins_a_version = stage_edits.frozen.iter().any(|frozen| matches!(frozen.source, Source::Dynamic { .. }));
    for view in views {
        paths.extend(freezing_edits(view, stage_edits.frozen.iter(), &[]).iter().map(Edit::path).cloned());
        if pins_a_version {
            paths.extend(dynamic_references(view).into_iter().map(|found| found.path));
        }
    }
    paths
}

impl AffectedResources {
    pub fn new(deployed: &Deployed, stage_edits: &StageEdits) -> Self {
        let views = deployed.views();
        let views: Vec<&Value> = views.iter().map(AsRef::as_ref).collect();
        let mut affected = Self { has_dynamic_references: looks_values_up(deployed), ..Self::default() };
        let resources = deployed.survey.resources.iter();
        affected.nested = resources.filter(|(_, found)| found.kind == NESTED_STACK).map(|(id, _)| id.clone()).collect();

        let paths = rewritten_paths(&views, stage_edits);
        for (resource, name) in paths.iter().filter_map(member) {
            affected.rewritten.entry(resource.to_owned()).or_default().insert(name.to_owned());
        }

        let volume_resources = stage_edits.volume_resources();
        let touched =
            affected.rewritten.keys().chain(&affected.nested).chain(&stage_edits.released).chain(volume_resources);
        affected.dependents = Graph::new(&views, Edge::VALUES).users_of(touched);

        // Offline, no resource is known to exist, and one with a condition may not.
        let exists = |id: &String| deployed.survey.resources.get(id).is_some_and(|found| !found.physical_id.is_empty());
        let is_certain = |id: &String| {
            let written = deployed.root()["Resources"].get(id);
            written.is_some_and(|found| found.get("Condition").is_none() || exists(id))
        };
        let kind = |id: &String| views.iter().rev().find_map(|view| view["Resources"][id]["Type"].as_str());
        let uncertain = affected.touched().filter(|id| !is_certain(id));
        affected.unnameable = uncertain.filter_map(|id| Some((id.clone(), kind(id)?.to_owned()))).collect();
        affected
    }

    /// Leaves out what the stack does not have, such as a resource whose condition is false.
    pub fn keep_existing(&mut self, survey: &Survey) {
        self.rewritten.retain(|id, _| survey.resources.contains_key(id));
        self.dependents.retain(|id| survey.resources.contains_key(id));
        self.unnameable.retain(|id, _| survey.resources.contains_key(id));
    }

    fn touched(&self) -> impl Iterator<Item = &String> {
        self.rewritten.keys().chain(&self.dependents).chain(&self.nested)
    }

    /// What an update of the run may modify, apart from volume resources.
    pub fn modifiable<'a>(&'a self, stage_edits: &'a StageEdits) -> impl Iterator<Item = &'a String> {
        // A loop's own key is no resource.
        self.touched().chain(&stage_edits.released).filter(|id| !id.contains("::"))
    }
}
