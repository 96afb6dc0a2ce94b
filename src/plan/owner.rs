//! Stacks that something else deploys. Unless its source changes too, its next deployment replaces the instance.

use super::Recipe;
use super::reach::member;
use crate::inspect::{Deployed, Facts};
use crate::template::{parameters_behind, path};

pub struct Owner {
    pub name: String,
    /// What must change there.
    pub advice: Vec<String>,
}

pub fn owners(facts: &Facts, recipe: &Recipe) -> Vec<Owner> {
    let deployed = &facts.deployed;
    let stack = &deployed.survey.stack;
    let mut owners = Vec::from_iter(cdk(deployed, recipe));
    owners.extend(stack.parent_id.as_ref().map(|id| parent(facts, recipe, id.split('/').nth(1).unwrap_or(id))));
    if let Some(rest) = stack.name.strip_prefix("StackSet-") {
        let set = rest.rsplitn(6, '-').last().unwrap_or(rest);
        owners.push(Owner {
            name: format!("the stack set \"{set}\""),
            advice: vec![format!(
                "In the stack set \"{set}\", give this stack instance the new values as parameter overrides. \
                 An edit to the set's template would replace the instances of its other stacks."
            )],
        });
    }
    let numbered = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
    if stack.name.strip_prefix("SC-").is_some_and(numbered)
        || stack.tags.keys().any(|key| key.starts_with("aws:servicecatalog:"))
    {
        owners.push(Owner {
            name: "Service Catalog".to_owned(),
            advice: vec![
                "In Service Catalog, update the provisioned product only with the new values, \
                 and to a product version that has the same edits."
                    .to_owned(),
            ],
        });
    }
    owners
}

fn cdk(deployed: &Deployed, recipe: &Recipe) -> Option<Owner> {
    let root = deployed.root();
    let construct = |id: &str| root["Resources"][id]["Metadata"]["aws:cdk:path"].as_str();
    let synthesized = root["Parameters"].get("BootstrapVersion").is_some()
        || deployed
            .template
            .resources()
            .any(|(id, found)| found["Type"] == "AWS::CDK::Metadata" || construct(id).is_some());
    let edits = recipe.final_edits(root, &recipe.intended());
    let uses = recipe.parameters.iter().flat_map(|parameter| &parameter.uses);
    let mut advice: Vec<_> = (edits.iter().map(|edit| edit.path()).chain(uses).filter_map(member))
        .map(|(id, property)| {
            format!("In the CDK app, make the same change to {property} of {}.", construct(id).unwrap_or(id))
        })
        .collect();
    advice.dedup();
    advice.push("Then check that `cdk diff` shows no change to the instance.".to_owned());
    synthesized.then(|| Owner { name: "the AWS CDK".to_owned(), advice })
}

fn parent(facts: &Facts, recipe: &Recipe, name: &str) -> Owner {
    let stack_id = &facts.deployed.survey.stack.id;
    let place = facts.parent.as_ref().and_then(|parent| {
        let (logical_id, _) = parent.survey.resources.iter().find(|(_, found)| found.physical_id == *stack_id)?;
        Some((parent, path!["Resources", logical_id, "Properties"]))
    });
    let mut advice = Vec::new();
    for parameter in &recipe.parameters {
        let (key, value) = (&parameter.name, &parameter.to);
        advice.push(match &place {
            None => format!("In the parent stack \"{name}\", pass {key}={value} to this stack."),
            Some((parent, properties)) => {
                let passed = properties.join("Parameters").join(key);
                let behind = parent.template.get(&passed).map(|node| parameters_behind(parent.root(), node));
                let behind = Vec::from_iter(behind.unwrap_or_default()).join(", ");
                let through =
                    if behind.is_empty() { behind } else { format!(", which comes from its parameter {behind},") };
                format!("In the parent stack \"{name}\", {passed}{through} must become {value}.")
            }
        });
    }
    if !recipe.final_edits(facts.deployed.root(), &recipe.intended()).is_empty() {
        let url = place.map_or("TemplateURL".to_owned(), |(_, properties)| properties.join("TemplateURL").to_string());
        advice.push(format!("In the parent stack \"{name}\", {url} must point at the edited template."));
    }
    Owner { name: format!("the parent stack \"{name}\""), advice }
}
