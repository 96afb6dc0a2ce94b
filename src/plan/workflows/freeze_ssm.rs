//! Values from SSM, which CloudFormation fetches anew at every update.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::inspect::{Deployed, Facts, Floating, Spelling};
use crate::plan::checks::{unmoved_version, unpinned_reference};
use crate::plan::model::Remarks;
use crate::plan::scoped::Scoped;
use crate::plan::stages::{AffectedResources, Frozen, Source, StageEdits, is_in_mappings, member};
use crate::problem::{Code, Problem};
use crate::template::{Edit, Path, Reference, ascii_only, floating_names, freeze, path, references};

/// The AMIs that the template takes from a floating reference, each frozen at the one that is in use.
#[derive(Default)]
struct FrozenImages {
    frozen: Vec<Frozen>,
    /// The SSM parameters that the references name.
    ssm_names: BTreeSet<String>,
}

impl FrozenImages {
    /// Whether a frozen AMI takes the place of the node at `path`.
    fn cover(&self, path: &Path) -> bool {
        let mut sources = self.frozen.iter().map(|image| &image.source);
        sources.any(|source| matches!(source, Source::Dynamic { edit, .. } if path.starts_with(edit.path())))
    }
}

pub fn freeze_ssm(facts: &Facts, released: &[String], remarks: &mut Remarks) -> Result<Vec<Frozen>, Problem> {
    let deployed = &facts.deployed;
    let mut frozen = freeze_typed_parameters(deployed, released, remarks);
    let images = freeze_images(facts);
    for site in deployed.floating() {
        let names = site.text.as_deref().map(floating_names).unwrap_or_default();
        let is_harmless =
            |name: &String| images.ssm_names.contains(name) || matches!(deployed.ssm.get(name), Some(None));
        let is_harmless_map_entry = site.path.key(0) == Some("Mappings") && names.iter().all(is_harmless);
        if !images.cover(&site.path) && !is_harmless_map_entry {
            frozen.extend(pin_version(deployed, &site, &names)?);
        }
    }
    frozen.extend(images.frozen);
    for kept in frozen.iter().filter(|frozen| frozen.moved) {
        let what = kept.describe();
        let value = &kept.value;
        remarks.notes.push(format!(
            "{what} has moved in SSM, so it stays frozen at {value}. The new value would change or replace the \
             resources that use it."
        ));
    }
    Ok(frozen)
}

fn freeze_typed_parameters(deployed: &Deployed, released: &[String], remarks: &mut Remarks) -> Vec<Frozen> {
    let mut frozen = Vec::new();
    let uses = references(deployed.root());
    // If a value in another instance's mappings moved during the run, the import would be refused for changing it.
    let is_a_neighbours_mapping =
        |path: &Path| is_in_mappings(path) && !released.is_empty() && released.iter().all(|id| path.key(1) != Some(id));
    for (name, key) in deployed.ssm_parameters() {
        let now = deployed.ssm.get(&key).and_then(Option::as_ref).map(|now| &now.value);
        // A parameter that only inactive branches use has no deployed value to keep, even if it has moved.
        let is_in_use = uses.iter().any(|found| found.target == name && deployed.is_active(&found.path));
        let value = match (deployed.scope.parameters.get(&name), now) {
            (Some(then), Some(now)) if ascii_only(now) == *then || !is_in_use => Some(now),
            // A `?` in the deployed value may be a lost character.
            (Some(then), _) if !then.contains('?') => Some(then),
            _ => None,
        };
        match value.filter(|value| !value.contains("{{resolve:")) {
            Some(value) => frozen.push(Frozen {
                value: value.clone(),
                moved: is_in_use && deployed.has_moved(&name),
                in_mappings: uses.iter().any(|found| found.target == name && is_a_neighbours_mapping(&found.path)),
                source: Source::SsmParameter { name, key },
            }),
            None => remarks.warnings.push(format!(
                "The deployed value of {name} cannot be read, so it is not frozen. If it moves, the run stops."
            )),
        }
    }
    frozen
}

fn freeze_images(facts: &Facts) -> FrozenImages {
    let deployed = &facts.deployed;
    let mut live_images = Vec::new();
    for (id, instance) in &deployed.survey.instances {
        live_images.push((path!["Resources", id, "Properties", "ImageId"], instance.property("ImageId")));
    }
    for (id, image) in &facts.launch_images {
        live_images.push((path!["Resources", id, "Properties", "LaunchTemplateData", "ImageId"], image.as_str()));
    }
    let template = Scoped::of(deployed);
    let mut images = FrozenImages::default();
    for (field, live) in live_images {
        let path = template.follow(field);
        let Some(name) = template.text_at(&path).and_then(|text| floating_names(&text).pop()) else { continue };
        let unmoved = deployed.ssm.get(&name).and_then(Option::as_ref).filter(|now| now.value == live);
        let mut versions = BTreeMap::new();
        if let Some(now) = unmoved {
            versions.insert(name.clone(), now.version);
        }
        let source = Source::Dynamic { versions, edit: Edit::Set { path, value: live.into() } };
        images.frozen.push(Frozen { moved: unmoved.is_none(), ..Frozen::new(source, live.to_owned()) });
        images.ssm_names.insert(name);
    }
    images
}

/// Freezes a floating reference at its deployed version, and refuses one whose version is not known.
fn pin_version(deployed: &Deployed, site: &Floating, names: &[String]) -> Result<Option<Frozen>, Problem> {
    let Some(text) = &site.text else {
        return Err(unpinned_reference(deployed, &site.path, "a reference to SSM whose name cannot be worked out"));
    };
    let mut versions = BTreeMap::new();
    let mut value = text.clone();
    for name in names {
        let state =
            if deployed.ssm.contains_key(name) { "has moved since the last deployment" } else { "cannot be read" };
        let version = unmoved_version(deployed, name).ok_or_else(|| {
            unpinned_reference(deployed, &site.path, &format!("{{{{resolve:ssm:{name}}}}}, which {state}"))
        })?;
        value = with_version(&value, name, &version.to_string());
        versions.insert(name.clone(), version);
    }
    if is_in_mappings(&site.path) {
        return Ok(None);
    }
    let version = versions.values().next().map(i64::to_string);
    let edit = pinning_edit(deployed.root(), site, &value, version.as_deref());
    Ok(edit.map(|edit| Frozen::new(Source::Dynamic { versions, edit }, value)))
}

/// `text` with a version in each reference to the SSM parameter `name`.
pub fn with_version(text: &str, name: &str, version: &str) -> String {
    text.replace(&format!(":{name}}}}}"), &format!(":{name}:{version}}}}}"))
}

/// Gives `site` its `version` where it is written out, and otherwise makes it the literal `pinned`.
pub fn pinning_edit(root: &Value, site: &Floating, pinned: &str, version: Option<&str>) -> Option<Edit> {
    let path = site.path.clone();
    match &site.spelling {
        Spelling::Inside(written) => {
            let to = format!("{}:{}}}}}", written.strip_suffix("}}")?, version?);
            Some(Edit::Replace { path, from: written.clone(), to })
        }
        Spelling::Joined => Some(Edit::Set { path, value: pinned.into() }),
        Spelling::Parameter(reference) => freeze(root, &[(reference.clone(), pinned.into())]).pop(),
    }
}

/// What the template takes from SSM and the run cannot freeze: a parameter's name, or a key that a mapping resolves.
pub fn left_unfrozen(deployed: &Deployed, stage_edits: &StageEdits) -> Vec<String> {
    let sources = || stage_edits.frozen.iter().map(|frozen| &frozen.source);
    let is_frozen = |parameter: &String| {
        sources().any(|source| matches!(source, Source::SsmParameter { name, .. } if name == parameter))
    };
    let in_mappings = deployed.floating().into_iter().filter(|site| is_in_mappings(&site.path));
    let keys = in_mappings.flat_map(|site| floating_names(&site.text.unwrap_or_default()));
    deployed.ssm_parameters().into_keys().filter(|name| !is_frozen(name)).chain(keys).collect()
}

/// The gate sees a value from SSM move, but not in an import, nor inside a property that is rewritten anyway.
pub fn check_unfrozen(
    deployed: &Deployed,
    stage_edits: &StageEdits,
    affected: &AffectedResources,
) -> Result<(), Problem> {
    let unfrozen = left_unfrozen(deployed, stage_edits);
    let is_unseen = |found: &Reference| {
        member(&found.path).is_some_and(|(id, name)| {
            let is_imported =
                stage_edits.released.iter().any(|other| other == id) && found.path.key(2) == Some("Properties");
            is_imported || affected.rewritten.get(id).is_some_and(|names| names.contains(name))
        })
    };
    let mut uses = references(deployed.root()).into_iter().filter(|found| unfrozen.contains(&found.target));
    let Some(Reference { target, path, .. }) = uses.find(|found| deployed.is_active(&found.path) && is_unseen(found))
    else {
        return Ok(());
    };
    Err(Problem::new(Code::MovedValue, format!("a new value of {target} could be deployed without being noticed"))
        .detail(format!("It comes from SSM, its deployed value cannot be read, and it is used at {path}."))
        .hint(
            "Make it a plain parameter with the same value, and deploy that with a real change, such as Metadata on \
             a resource.",
        ))
}
