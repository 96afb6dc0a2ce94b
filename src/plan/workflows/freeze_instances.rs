//! The values that stand in for an instance while it is out of the stack.

use crate::aws::{Instance, StackResource};
use crate::inspect::{Deployed, Facts};
use crate::plan::model::Remarks;
use crate::plan::scoped::Scoped;
use crate::plan::stages::{Frozen, Source, UNUSED, attributes_used};
use crate::problem::{Code, Problem};
use crate::template::{Edge, Graph, Reference, ascii_only, path, references};

pub fn freeze_instances(facts: &Facts, released: &[String], remarks: &mut Remarks) -> Result<Vec<Frozen>, Problem> {
    let deployed = &facts.deployed;
    let all = references(deployed.root());
    let mut frozen = Vec::new();
    for (logical_id, instance) in &deployed.survey.instances {
        for attribute in attributes_used(&all, logical_id) {
            let uses = all.iter().filter(|found| found.target == *logical_id && found.attribute == attribute);
            let uses: Vec<_> = uses.filter(|found| deployed.is_active(&found.path)).collect();
            let value = attribute
                .as_ref()
                .map_or(Some(instance.id.as_str()), |name| instance.attributes.get(name).map(String::as_str));
            if let Some(name) = attribute.as_ref().filter(|_| !uses.is_empty()) {
                let label = format!("{logical_id}.{name}");
                match value {
                    None if name == "PublicIp" || released.contains(logical_id) => {
                        return Err(missing(&label, instance, &uses));
                    }
                    Some(_) if name.starts_with("Public") => {
                        check_address(facts, (logical_id, &label), instance, &uses, remarks)?
                    }
                    _ => {}
                }
            }
            // A neighbour's address is read again at every update too, and moves if it is stopped while the run is open.
            let can_move =
                attribute.as_ref().is_some_and(|name| name.starts_with("Public") || name.starts_with("State"));
            if released.contains(logical_id) || can_move && value.is_some() && !uses.is_empty() {
                let source = Source::Instance { logical_id: logical_id.clone(), attribute };
                frozen.push(Frozen::new(source, value.unwrap_or(UNUSED).to_owned()));
            }
        }
    }
    Ok(frozen)
}

fn places(uses: &[&Reference]) -> impl Iterator<Item = String> {
    uses.iter().map(|found| format!("It is used at {}.", found.path))
}

fn missing(label: &str, instance: &Instance, uses: &[&Reference]) -> Problem {
    let problem = Problem::new(Code::MovedValue, format!("{label} has no value, which fails any update of the stack"));
    problem.details(places(uses)).hint(if instance.state == "running" {
        "Remove that reference and deploy, then run this command again.".to_owned()
    } else {
        format!("{} is {}. Start it, then run this command again.", instance.id, instance.state)
    })
}

/// A stop and start, or an Elastic IP, gives an instance another public address, and the next update spreads it.
fn check_address(
    facts: &Facts,
    (logical_id, label): (&str, &str),
    instance: &Instance,
    uses: &[&Reference],
    remarks: &mut Remarks,
) -> Result<(), Problem> {
    let deployed = &facts.deployed;
    let output_of =
        |found: &Reference| found.path.key(1).filter(|_| found.path.key(0) == Some("Outputs")).map(str::to_owned);
    let still_true = |output: &String| {
        let now = Scoped::of(deployed).text_at(&path!["Outputs", output, "Value"])?;
        Some(ascii_only(&now) == ascii_only(deployed.survey.stack.outputs.get(output)?))
    };
    let outputs: Vec<_> = uses.iter().filter_map(|found| output_of(found)).collect();
    let evidence: Vec<_> = outputs.iter().filter_map(still_true).collect();
    let events = deployed.last_deployment.as_ref().map_or(&[][..], |operation| &operation.events);
    let settled = events.last().and_then(|event| event.time).or(deployed.survey.stack.created);
    let restarted = instance.launch_time.zip(settled).is_some_and(|(started, settled)| started > settled);
    let holders = address_holders(deployed, logical_id, instance);
    let is_associated_elsewhere = instance.has_elastic_ip && holders.is_empty();
    let moved = if evidence.is_empty() {
        is_associated_elsewhere || restarted && holders.is_empty()
    } else {
        evidence.contains(&false)
    };

    // A resource that was deployed before the stack's own Elastic IP was in place has the earlier address.
    let is_created = |id: &str| events.iter().any(|event| event.logical_id == id && event.status.starts_with("CREATE"));
    let in_place = events.iter().rposition(|event| {
        let is_new = holders.contains(&&event.logical_id) && (is_created(&event.logical_id) || is_created(logical_id));
        is_new && !event.status.starts_with("DELETE")
    });
    let after_holders = Graph::new(&[deployed.root()], Edge::ALL).users_of(&holders);
    let is_early = |found: &Reference| {
        let Some(user) = found.path.key(1).filter(|_| output_of(found).is_none()) else { return false };
        let began = events.iter().position(|event| event.logical_id == user);
        in_place.is_some_and(|in_place| began.is_none_or(|began| began < in_place)) && !after_holders.contains(user)
    };
    let is_imported = |output: String| facts.importers.get(&output).is_some_and(|stacks| !stacks.is_empty());
    let is_fed = |found: &&Reference| moved && output_of(found).is_none_or(is_imported) || is_early(found);
    let feeding: Vec<_> = uses.iter().copied().filter(is_fed).collect();
    if !feeding.is_empty() {
        let unproven = is_associated_elsewhere && evidence.is_empty();
        let has = if unproven || !moved { "may have" } else { "has" };
        let mut problem = Problem::new(Code::MovedValue, format!("{label} {has} changed since the last deployment"))
            .detail("Any update of the stack would pass the new address on to a resource or an export in use.")
            .details(places(&feeding))
            .hint(
                "Deploy any real change, such as Metadata on a resource, so that the stack takes the new address. \
                 Then run this command again.",
            );
        if unproven {
            problem = problem.hint(
                "This stack did not associate its Elastic IP, so add an Output that shows the address, as proof.",
            );
        }
        return Err(problem);
    }
    if moved {
        let names = outputs.join(", ");
        remarks
            .notes
            .push(format!("{label} has changed since the last deployment, so the output {names} will change too."));
        remarks.moving_outputs.extend(outputs);
    }
    Ok(())
}

/// The stack's resources that give the instance its Elastic IP.
fn address_holders<'a>(deployed: &'a Deployed, logical_id: &str, instance: &Instance) -> Vec<&'a String> {
    if !instance.has_elastic_ip {
        return Vec::new();
    }
    let (resources, graph) = (&deployed.survey.resources, Graph::new(&[deployed.root()], Edge::ALL));
    let is_interface = |id: &String| resources.get(id).is_some_and(|found| found.kind == "AWS::EC2::NetworkInterface");
    let interfaces = graph.needed_by([logical_id]).into_iter().filter(is_interface);
    let users = graph.users_of(interfaces.chain([logical_id.to_owned()]));
    let holds_address = |found: &StackResource| {
        let is_its = instance.attributes.get("PublicIp") == Some(&found.physical_id);
        found.kind == "AWS::EC2::EIPAssociation" || found.kind == "AWS::EC2::EIP" && is_its
    };
    resources.iter().filter(|(id, found)| users.contains(*id) && holds_address(found)).map(|(id, _)| id).collect()
}
