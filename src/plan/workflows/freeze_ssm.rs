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

pub fn freeze_ssm(facts: &Facts, released: &[String], remarks: &mut Remarks) -> Result<Vec<Frozen>, Problem> {
    let deployed = &facts.deployed;
    let mut frozen = typed_parameters(deployed, released, remarks);
    let (images, image_names) = moved_images(facts);
    for site in deployed.floating() {
        let names = site.text.as_deref().map(floating_names).unwrap_or_default();
        let replaced = |image: &Frozen| matches!(&image.source, Source::Dynamic { edit, .. } if site.path.starts_with(edit.path()));
        let in_table = site.path.key(0) == Some("Mappings");
        let unused = |name: &String| image_names.contains(name) || matches!(deployed.ssm.get(name), Some(None));
        if !(images.iter().any(replaced) || in_table && names.iter().all(unused)) {
            frozen.extend(pinned(deployed, &site, &names)?);
        }
    }
    frozen.extend(images);
    for kept in frozen.iter().filter(|frozen| frozen.moved) {
        let (what, value) = (kept.describe(), &kept.value);
        remarks.notes.push(format!(
            "{what} has moved in SSM, so it stays frozen at {value}. The new value would change or replace the \
             resources that use it."
        ));
    }
    Ok(frozen)
}

fn typed_parameters(deployed: &Deployed, released: &[String], remarks: &mut Remarks) -> Vec<Frozen> {
    let mut frozen = Vec::new();
    let uses = references(deployed.root());
    // If a value in another instance's mappings moved during the run, the import would be refused for changing it.
    let is_a_neighbours_mapping =
        |path: &Path| is_in_mappings(path) && !released.is_empty() && released.iter().all(|id| path.key(1) != Some(id));
    for (name, key) in deployed.ssm_parameters() {
        let now = deployed.ssm.get(&key).and_then(Option::as_ref).map(|now| &now.value);
        // A parameter that only inactive branches use has no deployed value to keep, even if it has moved.
        let is_in_use = uses.iter().any(|found| found.target == name && deployed.is_active(&found.path));
        let value = deployed.scope.parameters.get(&name).and_then(|then| match now {
            Some(now) if ascii_only(now) == *then || !is_in_use => Some(now),
            _ => (!then.contains('?')).then_some(then),
        });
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

/// An `ImageId` whose reference may have moved takes the AMI that is in use. Also returns the names behind those.
fn moved_images(facts: &Facts) -> (Vec<Frozen>, BTreeSet<String>) {
    let deployed = &facts.deployed;
    let instances = deployed.survey.instances.iter();
    let instances =
        instances.map(|(id, live)| (path!["Resources", id, "Properties", "ImageId"], live.property("ImageId")));
    let launch_templates = facts.launch_images.iter();
    let launch_templates = launch_templates
        .map(|(id, image)| (path!["Resources", id, "Properties", "LaunchTemplateData", "ImageId"], image.as_str()));
    let (template, mut frozen, mut names) = (Scoped::of(deployed), Vec::new(), BTreeSet::new());
    for (field, live) in instances.chain(launch_templates) {
        let path = template.follow(field);
        let Some(name) = template.text_at(&path).and_then(|text| floating_names(&text).pop()) else { continue };
        let same = deployed.ssm.get(&name).and_then(Option::as_ref).filter(|now| now.value == live);
        let versions = same.iter().map(|now| (name.clone(), now.version)).collect();
        let source = Source::Dynamic { versions, edit: Edit::Set { path, value: live.into() } };
        frozen.push(Frozen { moved: same.is_none(), ..Frozen::new(source, live.to_owned()) });
        names.insert(name);
    }
    (frozen, names)
}

fn pinned(deployed: &Deployed, site: &Floating, names: &[String]) -> Result<Option<Frozen>, Problem> {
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
    let last = versions.values().next().map(i64::to_string);
    let edit = pinning_edit(deployed.root(), site, &value, last.as_deref()).filter(|_| !is_in_mappings(&site.path));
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
        .hint("Make it a plain parameter with the same value, and deploy that with a real change, such as Metadata on a resource."))
}
