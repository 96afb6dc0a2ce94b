//! Stacks that something else deploys. Unless its source changes too, its next deployment replaces the instance.

use std::collections::{BTreeMap, BTreeSet};

use crate::aws::{Stack, name_of_stack};
use crate::command::shell_word;
use crate::inspect::{Deployed, Facts};
use crate::plan::cdk::is_synthesized;
use crate::plan::stages::{StageEdits, member};
use crate::problem::{Code, Problem};
use crate::template::{Path, construct_path, parameters_behind, path, references};
use crate::text::listed;

const STACK_SET_PREFIX: &str = "StackSet-";

pub struct Owner {
    pub name: String,
    /// What must change there.
    pub advice: Vec<String>,
}

enum OwnerKind<'a> {
    Cdk { parent: Option<&'a str> },
    Parent(&'a str),
    StackSet(&'a str),
    ServiceCatalog,
}

/// A nested stack's resource in the template of its parent.
struct PlaceInParent<'a> {
    parent: &'a Deployed,
    properties: Path,
}

fn owner_kinds(deployed: &Deployed) -> Vec<OwnerKind<'_>> {
    let stack = &deployed.survey.stack;
    let parent = stack.parent_id.as_deref().map(name_of_stack);
    let mut kinds = Vec::new();
    if is_synthesized(deployed.root()) {
        kinds.push(OwnerKind::Cdk { parent });
    } else if let Some(parent) = parent {
        kinds.push(OwnerKind::Parent(parent));
    }
    if let Some(rest) = stack.name.strip_prefix(STACK_SET_PREFIX) {
        // The set's name is followed by a UUID, which has five parts.
        kinds.push(OwnerKind::StackSet(rest.rsplitn(6, '-').last().unwrap_or(rest)));
    }
    if is_of_service_catalog(stack) {
        kinds.push(OwnerKind::ServiceCatalog);
    }
    kinds
}

pub fn owners(facts: &Facts, stage_edits: &StageEdits) -> Vec<Owner> {
    let describe = |kind| match kind {
        OwnerKind::Cdk { parent } => cdk_owner(&facts.deployed, stage_edits, parent),
        OwnerKind::Parent(name) => parent_owner(facts, stage_edits, name),
        OwnerKind::StackSet(set) => Owner {
            name: format!("the stack set \"{set}\""),
            advice: vec![format!(
                "In the stack set \"{set}\", give this stack instance the new values as parameter overrides. \
                 An edit to the set's template would replace the instances of its other stacks."
            )],
        },
        OwnerKind::ServiceCatalog => Owner {
            name: "Service Catalog".to_owned(),
            advice: vec![
                "In Service Catalog, update the provisioned product only with the new values, \
                 and to a product version that has the same edits."
                    .to_owned(),
            ],
        },
    };
    owner_kinds(&facts.deployed).into_iter().map(describe).collect()
}

/// Whether a run needs `--allow-managed-stack`.
pub fn has_owner(deployed: &Deployed) -> bool {
    !owner_kinds(deployed).is_empty()
}

fn is_of_service_catalog(stack: &Stack) -> bool {
    let numbered = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
    stack.name.strip_prefix("SC-").is_some_and(numbered)
        || stack.tags.keys().any(|key| key.starts_with("aws:servicecatalog:"))
}

/// The owner that writes the whole template again at each update, from a source that has no place for our edits.
pub fn regenerating_owner(stack: &Stack) -> Option<&'static str> {
    if stack.tags.contains_key("parallelcluster:version") { Some("AWS ParallelCluster") } else { None }
}

pub fn check_editable(stack: &Stack) -> Result<(), Problem> {
    if let Some(owner) = regenerating_owner(stack) {
        let message = format!("stack \"{}\" is deployed by {owner}, so its template cannot be edited", stack.name);
        return Err(Problem::new(Code::ManagedStack, message)
            .detail(
                "Each update of the cluster generates the template again. After an edit, that \
                 update would fail or replace the instance.",
            )
            .hint(
                "To change a volume, use `cfn-inplace resize` with `--volume-only`, and leave the \
                 template as it is.",
            ));
    }
    Ok(())
}

pub fn check_can_parameterize(deployed: &Deployed) -> Result<(), Problem> {
    if is_synthesized(deployed.root()) {
        return Err(Problem::new(Code::Usage, "`--parameterize` edits a template, and the CDK generates this one")
            .hint("Leave out `--parameterize`, and use the code that the run prints for this stack alone."));
    }
    Ok(())
}

fn cdk_owner(deployed: &Deployed, stage_edits: &StageEdits, parent: Option<&str>) -> Owner {
    let root = deployed.root();
    let edits = stage_edits.final_edits(root, &stage_edits.intended());
    let uses = stage_edits.parameters.iter().flat_map(|parameter| &parameter.uses);
    let place = |path: &Path| match member(path) {
        Some((id, property)) => format!("{property} of {}", construct_path(root, id).unwrap_or(id)),
        None => path.to_string(),
    };
    let paths = edits.iter().map(|edit| edit.path()).chain(uses);
    let mut advice: Vec<_> =
        paths.map(|path| format!("In the CDK app, make the same change to {}.", place(path))).collect();
    advice.dedup();
    advice.push("If that code makes other stacks too, change it for this stack alone.".to_owned());
    let stack = shell_word(&deployed.survey.stack.name);
    let template = if parent.is_some() { "NAME.nested.template.json" } else { "NAME.template.json" };
    advice.push(format!(
        "After `cdk synth`, `cfn-inplace check --stack {stack} --template cdk.out/{template}` must find no replacement."
    ));
    if let Some(name) = parent {
        advice.push(format!(
            "This is a NestedStack of \"{name}\". `cdk deploy` of the top stack uploads its new template by itself."
        ));
    }
    Owner { name: "the AWS CDK".to_owned(), advice }
}

fn parent_owner(facts: &Facts, stage_edits: &StageEdits, name: &str) -> Owner {
    let place = place_in_parent(facts);
    let mut advice = Vec::new();
    for (key, value) in &stage_edits.new_values() {
        let how = match &place {
            Some(place) => how_to_pass(place, key, value),
            None => format!("pass {key}={value} to this stack."),
        };
        advice.push(format!("In the parent stack \"{name}\", {how}"));
    }
    if !stage_edits.final_edits(facts.deployed.root(), &stage_edits.intended()).is_empty() {
        let url = place.map_or("TemplateURL".to_owned(), |place| place.properties.join("TemplateURL").to_string());
        advice.push(format!("In the parent stack \"{name}\", {url} must point at the edited template."));
    }
    Owner { name: format!("the parent stack \"{name}\""), advice }
}

/// The end of a sentence that says where the parent must have the new `value` of the nested stack's parameter `key`.
fn how_to_pass(PlaceInParent { parent, properties }: &PlaceInParent, key: &str, value: &str) -> String {
    let passed = properties.join("Parameters").join(key);
    let behind = parent.template.get(&passed).map(|node| parameters_behind(parent.root(), node)).unwrap_or_default();
    let names = listed(&behind);
    if behind.is_empty() {
        format!("{passed} must become {value}.")
    } else if is_used_elsewhere(parent, &behind, &passed) {
        format!("write {value} at {passed}. Leave its parameter {names} as it is, since other resources use that too.")
    } else {
        format!("{passed}, which comes from its parameter {names}, must become {value}.")
    }
}

fn place_in_parent(facts: &Facts) -> Option<PlaceInParent<'_>> {
    let parent = facts.parent.as_ref()?;
    let stack_id = &facts.deployed.survey.stack.id;
    let (logical_id, _) = parent.survey.resources.iter().find(|(_, found)| found.physical_id == *stack_id)?;
    Some(PlaceInParent { parent, properties: path!["Resources", logical_id, "Properties"] })
}

fn is_used_elsewhere(parent: &Deployed, parameters: &BTreeSet<String>, passed: &Path) -> bool {
    let uses = references(parent.root()).into_iter().filter(|found| parameters.contains(&found.target));
    uses.filter(|found| matches!(found.path.key(0), Some("Resources" | "Conditions")))
        .any(|found| !found.path.starts_with(passed))
}

/// A nested stack is deployed with its parent's parameters file. Refuses a new value there that would also reach
/// another resource of the parent.
pub fn check_parent_passes_only_here(facts: &Facts, new_values: &BTreeMap<String, String>) -> Result<(), Problem> {
    let Some(PlaceInParent { parent, properties }) = place_in_parent(facts) else { return Ok(()) };
    for (name, value) in new_values.iter().filter(|(name, _)| parent.root()["Parameters"].get(name).is_some()) {
        let passed = properties.join("Parameters").join(name);
        if is_used_elsewhere(parent, &BTreeSet::from([name.clone()]), &passed) {
            let stack = &parent.survey.stack.name;
            let message = format!("the parent stack \"{stack}\" gives its parameter {name} to other resources too");
            return Err(Problem::new(Code::SharedTemplate, message)
                .detail("A new value in its parameters file could replace another instance.")
                .hint(format!(
                    "Leave out `--parameters-file`, and write {value} at {passed} in the parent's template."
                )));
        }
    }
    Ok(())
}
