//! Attributes of an instance that the template uses, and that may not have their deployed value any more.

use std::collections::BTreeSet;

use crate::aws::{Instance, StackEvent, StackResource};
use crate::inspect::{Deployed, Facts};
use crate::plan::model::Remarks;
use crate::plan::scoped::Scoped;
use crate::problem::{Code, Problem};
use crate::template::{Edge, Graph, Reference, ascii_only, path};

pub struct UsedAttribute<'a> {
    pub logical_id: &'a str,
    pub instance: &'a Instance,
    pub name: &'a str,
    /// The references to the attribute, in the branches that are in effect.
    pub uses: &'a [&'a Reference],
}

/// What has become of a public address since the last deployment.
#[derive(Clone, Copy, PartialEq)]
enum AddressHistory {
    Unchanged,
    Moved,
    /// An Elastic IP from outside the stack gives the address, and no output shows what the stack saw.
    Unproven,
}

impl UsedAttribute<'_> {
    pub fn has_no_value(&self) -> Problem {
        let instance = self.instance;
        let hint = if instance.state == "running" {
            "Remove that reference and deploy, then run this command again.".to_owned()
        } else {
            format!("{} is {}. Start it, then run this command again.", instance.id, instance.state)
        };
        let message = format!("{} has no value, which fails any update of the stack", self.label());
        Problem::new(Code::MovedValue, message).details(places(self.uses)).hint(hint)
    }

    /// A stop and start, or an Elastic IP, gives an instance another public address, and the next update spreads it.
    pub fn check_public_address(&self, facts: &Facts, remarks: &mut Remarks) -> Result<(), Problem> {
        let deployed = &facts.deployed;
        let outputs: Vec<_> = self.uses.iter().filter_map(|found| output_of(found)).collect();
        let holders = self.elastic_ip_holders(deployed);
        let history = self.address_history(deployed, &outputs, &holders);
        let may_have_moved = history != AddressHistory::Unchanged;

        let early_users = self.users_deployed_before(deployed, &holders);
        let is_imported = |output: &str| facts.importers.get(output).is_some_and(|stacks| !stacks.is_empty());
        let spreads_new_address = |found: &&Reference| match output_of(found) {
            Some(output) => may_have_moved && is_imported(output),
            None => may_have_moved || found.path.key(1).is_some_and(|user| early_users.contains(user)),
        };
        let spreading: Vec<_> = self.uses.iter().copied().filter(spreads_new_address).collect();
        if !spreading.is_empty() {
            return Err(self.address_would_spread(history, &spreading));
        }
        if may_have_moved {
            let label = self.label();
            let names = outputs.join(", ");
            let note = format!("{label} has changed since the last deployment, so the output {names} will change too.");
            remarks.notes.push(note);
            remarks.moving_outputs.extend(outputs.into_iter().map(str::to_owned));
        }
        Ok(())
    }

    /// An output that shows the address is proof. Without one, the address is judged by where it comes from.
    fn address_history(&self, deployed: &Deployed, outputs: &[&str], holders: &[&String]) -> AddressHistory {
        let proofs: Vec<_> = outputs.iter().filter_map(|output| is_output_current(deployed, output)).collect();
        if proofs.contains(&false) {
            AddressHistory::Moved
        } else if !proofs.is_empty() || !holders.is_empty() {
            AddressHistory::Unchanged
        } else if self.instance.has_elastic_ip {
            AddressHistory::Unproven
        } else if self.was_started_after_deployment(deployed) {
            AddressHistory::Moved
        } else {
            AddressHistory::Unchanged
        }
    }

    fn was_started_after_deployment(&self, deployed: &Deployed) -> bool {
        let last_event = deployment_events(deployed).last();
        let settled = last_event.and_then(|event| event.time).or(deployed.survey.stack.created);
        self.instance.launch_time.zip(settled).is_some_and(|(started, settled)| started > settled)
    }

    /// The stack's resources that give the instance its Elastic IP.
    fn elastic_ip_holders<'d>(&self, deployed: &'d Deployed) -> Vec<&'d String> {
        if !self.instance.has_elastic_ip {
            return Vec::new();
        }
        let resources = &deployed.survey.resources;
        let graph = Graph::new(&[deployed.root()], Edge::ALL);
        let is_interface =
            |id: &String| resources.get(id).is_some_and(|found| found.kind == "AWS::EC2::NetworkInterface");
        let interfaces = graph.needed_by([self.logical_id]).into_iter().filter(is_interface);
        let users = graph.users_of(interfaces.chain([self.logical_id.to_owned()]));
        let holds_address = |found: &StackResource| match found.kind.as_str() {
            "AWS::EC2::EIPAssociation" => true,
            "AWS::EC2::EIP" => self.instance.attributes.get("PublicIp") == Some(&found.physical_id),
            _ => false,
        };
        resources.iter().filter(|(id, found)| users.contains(*id) && holds_address(found)).map(|(id, _)| id).collect()
    }

    /// A resource that was deployed before the stack's own Elastic IP was in place has the earlier address.
    fn users_deployed_before(&self, deployed: &Deployed, holders: &[&String]) -> BTreeSet<&str> {
        let events = deployment_events(deployed);
        let is_created =
            |id: &str| events.iter().any(|event| event.logical_id == id && event.status.starts_with("CREATE"));
        let associates_address = |event: &StackEvent| {
            holders.contains(&&event.logical_id)
                && (is_created(&event.logical_id) || is_created(self.logical_id))
                && !event.status.starts_with("DELETE")
        };
        let Some(associated) = events.iter().rposition(associates_address) else { return BTreeSet::new() };
        let waiting_for_holders = Graph::new(&[deployed.root()], Edge::ALL).users_of(holders);
        let is_early = |user: &&str| {
            let began = events.iter().position(|event| event.logical_id == *user);
            began.is_none_or(|began| began < associated) && !waiting_for_holders.contains(*user)
        };
        self.uses.iter().filter_map(|found| found.path.key(1)).filter(is_early).collect()
    }

    fn address_would_spread(&self, history: AddressHistory, spreading: &[&Reference]) -> Problem {
        let has = if history == AddressHistory::Moved { "has" } else { "may have" };
        let message = format!("{} {has} changed since the last deployment", self.label());
        let problem = Problem::new(Code::MovedValue, message)
            .detail("Any update of the stack would pass the new address on to a resource or an export in use.")
            .details(places(spreading))
            .hint(
                "Deploy any real change, such as Metadata on a resource, so that the stack takes the new address. \
                 Then run this command again.",
            );
        if history != AddressHistory::Unproven {
            return problem;
        }
        problem.hint("This stack did not associate its Elastic IP, so add an Output that shows the address, as proof.")
    }

    fn label(&self) -> String {
        format!("{}.{}", self.logical_id, self.name)
    }
}

fn places(uses: &[&Reference]) -> impl Iterator<Item = String> {
    uses.iter().map(|found| format!("It is used at {}.", found.path))
}

/// The name of the output that holds the reference, if one does.
fn output_of(found: &Reference) -> Option<&str> {
    if found.path.key(0) == Some("Outputs") { found.path.key(1) } else { None }
}

/// Whether an output has the value that the template would give it today. `None` if either is not known.
fn is_output_current(deployed: &Deployed, output: &str) -> Option<bool> {
    let now = Scoped::of(deployed).text_at(&path!["Outputs", output, "Value"])?;
    Some(ascii_only(&now) == ascii_only(deployed.survey.stack.outputs.get(output)?))
}

fn deployment_events(deployed: &Deployed) -> &[StackEvent] {
    deployed.last_deployment.as_ref().map_or(&[], |operation| &operation.events)
}
