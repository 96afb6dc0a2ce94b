//! The values that stand in for an instance while it is out of the stack.

use crate::inspect::Facts;
use crate::plan::checks::UsedAttribute;
use crate::plan::model::Remarks;
use crate::plan::stages::{Frozen, Source, UNUSED, attributes_used};
use crate::problem::Problem;
use crate::template::references;

pub fn freeze_instances(facts: &Facts, released: &[String], remarks: &mut Remarks) -> Result<Vec<Frozen>, Problem> {
    let deployed = &facts.deployed;
    let all_references = references(deployed.root());
    let mut frozen = Vec::new();
    for (logical_id, instance) in &deployed.survey.instances {
        let is_released = released.contains(logical_id);
        for attribute in attributes_used(&all_references, logical_id) {
            let uses =
                all_references.iter().filter(|found| found.target == *logical_id && found.attribute == attribute);
            let uses: Vec<_> = uses.filter(|found| deployed.is_active(&found.path)).collect();
            let value = match &attribute {
                Some(name) => instance.attributes.get(name).map(String::as_str),
                None => Some(instance.id.as_str()),
            };
            let mut can_move = false;
            if let Some(name) = &attribute
                && !uses.is_empty()
            {
                let used = UsedAttribute { logical_id, instance, name, uses: &uses };
                if value.is_none() && (name == "PublicIp" || is_released) {
                    return Err(used.has_no_value());
                }
                if value.is_some() && name.starts_with("Public") {
                    used.check_public_address(facts, remarks)?;
                }
                can_move = value.is_some() && (name.starts_with("Public") || name.starts_with("State"));
            }
            // Every update reads a neighbour's address and state again, and a stop during the run would change them.
            if is_released || can_move {
                let source = Source::Instance { logical_id: logical_id.clone(), attribute };
                frozen.push(Frozen::new(source, value.unwrap_or(UNUSED).to_owned()));
            }
        }
    }
    Ok(frozen)
}
