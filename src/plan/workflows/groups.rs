//! The plan of `security-groups`, and a change of groups in any plan.

use serde_json::{Value, json};

use super::choose::live_instance;
use super::draft::{Draft, template_only_change};
use super::proposal::Proposal;
use super::propose::Consent;
use crate::aws::{Instance, Interface};
use crate::inspect::{Facts, Survey};
use crate::plan::checks::check_declared;
use crate::plan::model::{Action, Change, GroupChange, Id, Workflow};
use crate::plan::scoped::Scoped;
use crate::problem::{Code, Problem};
use crate::schema::SECURITY_GROUP;
use crate::template::mappings::present;
use crate::template::{Edge, Edit, Graph, Path, path};

#[derive(Clone, Debug, Default)]
pub struct GroupRequest {
    pub device_index: i32,
    /// Group ids, or the logical ids of the stack's groups.
    pub add: Vec<String>,
    pub remove: Vec<String>,
}

pub fn security_groups(
    facts: &Facts,
    logical_id: &str,
    request: &GroupRequest,
    consent: Consent,
) -> Result<Proposal, Problem> {
    check_declared(facts, logical_id)?;
    let deployed = &facts.deployed;
    let instance = live_instance(&deployed.survey, logical_id)?;
    let interface = interface_at(instance, logical_id, request.device_index)?;
    let to = wanted_groups(&deployed.survey, interface, request)?;

    let template = Scoped::of(deployed);
    let list = group_list(&template, logical_id, request.device_index)?;
    let edits = group_edits(&template, &list, &to)?;
    let change = group_change(logical_id, instance, interface, to)?;
    let mut draft = Draft::new(Workflow::SecurityGroups);
    // A template that lists no groups gets a list only if the groups really change.
    let needs_edits = !edits.is_empty() && (change.is_direct() || list.find(template.root).is_some());
    if needs_edits {
        draft.push(change, edits);
    } else if change.is_direct() {
        draft.changes.push(change);
    }
    draft.into_proposal(facts, consent)
}

/// The groups that stay on the interface, followed by the new ones.
fn wanted_groups(survey: &Survey, interface: &Interface, request: &GroupRequest) -> Result<Vec<Id>, Problem> {
    let ids_of = |names: &[String]| names.iter().map(|name| group_id(survey, name)).collect::<Result<Vec<_>, _>>();
    let add = ids_of(&request.add)?;
    let remove = ids_of(&request.remove)?;
    if let Some(both) = add.iter().find(|id| remove.contains(id)) {
        return Err(Problem::new(Code::Usage, format!("{both} is both added and removed")));
    }
    let kept = interface.groups.iter().filter(|id| !remove.contains(id));
    let new = add.iter().filter(|id| !interface.groups.contains(id));
    Ok(kept.chain(new).cloned().map(Id::Known).collect())
}

/// The id of the group that `name` means.
pub fn group_id(survey: &Survey, name: &str) -> Result<String, Problem> {
    let groups = || survey.resources.iter().filter(|(_, found)| found.kind == SECURITY_GROUP);
    let id = groups().find(|(logical_id, _)| *logical_id == name).map_or(name, |(_, found)| &found.physical_id);
    if id.strip_prefix("sg-").is_some_and(|rest| !rest.is_empty() && rest.chars().all(|c| c.is_ascii_alphanumeric())) {
        return Ok(id.to_owned());
    }
    let message = format!("\"{name}\" is neither a security group's id nor a group of this stack");
    Err(Problem::new(Code::GroupNotFound, message)
        .details(groups().map(|(logical_id, found)| format!("{logical_id}  {}", found.physical_id)))
        .hint("Give an id like sg-0123456789abcdef0, or the logical id of one of the stack's groups."))
}

pub fn interface_at<'a>(instance: &'a Instance, logical_id: &str, device_index: i32) -> Result<&'a Interface, Problem> {
    instance.interfaces.iter().find(|interface| interface.device_index == device_index).ok_or_else(|| {
        Problem::new(Code::DeviceNotFound, format!("{logical_id} has no network interface at index {device_index}"))
            .details(instance.interfaces.iter().map(|other| format!("{}  {}", other.device_index, other.id)))
            .hint("Give `--interface` one of those indexes.")
    })
}

/// Where the template lists the groups of an interface, or would.
pub fn group_list(template: &Scoped, logical_id: &str, device_index: i32) -> Result<Path, Problem> {
    let has = |path: Path| present(template.root, &template.follow(path)).is_some();
    let elsewhere = |reason: &str, hint: &str| {
        Err(Problem::new(Code::Unsupported, format!("the groups of interface {device_index} of {logical_id} {reason}"))
            .hint(hint))
    };
    let properties = path!["Resources", logical_id, "Properties"];
    let interfaces = template.follow(properties.join("NetworkInterfaces"));
    let count = present(template.root, &interfaces).and_then(Value::as_array).map_or(0, Vec::len);
    for entry in (0..count).map(|index| template.follow(interfaces.join(index))) {
        let Some(stated) = present(template.root, &entry) else { continue };
        let index = template.number(&stated["DeviceIndex"], &format!("{entry}.DeviceIndex"))?;
        if index.map(i64::from) != Some(device_index.into()) {
            continue;
        }
        if has(entry.join("NetworkInterfaceId")) {
            return elsewhere(
                "belong to a separate interface",
                "Edit the GroupSet of its AWS::EC2::NetworkInterface and deploy. That replaces nothing.",
            );
        }
        return Ok(template.follow(entry.join("GroupSet")));
    }
    let declares = |name: &str| has(properties.join(name));
    let are_from_launch_template = declares("LaunchTemplate") && !declares("SecurityGroupIds");
    if device_index != 0 || declares("NetworkInterfaces") || declares("SecurityGroups") || are_from_launch_template {
        return elsewhere(
            "are not in its GroupSet or SecurityGroupIds",
            "Change the rules of the interface's present groups instead. That replaces nothing.",
        );
    }
    Ok(template.follow(properties.join("SecurityGroupIds")))
}

/// Removes and adds items until the list at `list` holds just `to`. The items that stay keep their spelling.
pub fn group_edits(template: &Scoped, list: &Path, to: &[Id]) -> Result<Vec<Edit>, Problem> {
    let stated = template.list(list)?;
    let mut edits = Vec::new();
    for (index, id) in stated.iter().enumerate() {
        if id.as_ref().is_some_and(|id| !to.contains(id)) {
            edits.push(Edit::Remove { path: list.join(index) });
        }
    }
    for id in to {
        if !stated.iter().any(|other| other.as_ref() == Some(id)) {
            edits.push(Edit::Append { path: list.clone(), value: group_item(template, list, id) });
        }
    }
    if template.node(list).is_array() || edits.is_empty() {
        return Ok(edits);
    }
    // A list that is absent or computed has no items to edit, so it is written whole.
    let items = to.iter().map(|id| group_item(template, list, id));
    Ok(vec![Edit::Set { path: list.clone(), value: items.collect() }])
}

/// How the list at `list` names a group: by a `Ref` if the group is the stack's own, and otherwise by its id.
fn group_item(template: &Scoped, list: &Path, id: &Id) -> Value {
    let group_id = match id {
        Id::Created { resource } => return json!({ "Ref": resource }),
        Id::Known(group_id) => group_id,
    };
    // A Ref to a group whose rules lead to the instance would be circular.
    let dependents = Graph::new(&[template.root], Edge::ALL).users_of(list.key(1));
    for (resource, physical_id) in &template.scope.physical_ids {
        let is_the_group = physical_id == group_id && template.root["Resources"][resource]["Type"] == SECURITY_GROUP;
        if is_the_group && !dependents.contains(resource) {
            return json!({ "Ref": resource });
        }
    }
    group_id.as_str().into()
}

pub fn group_change(
    logical_id: &str,
    instance: &Instance,
    interface: &Interface,
    mut to: Vec<Id>,
) -> Result<Change, Problem> {
    to.sort();
    to.dedup();
    if to.is_empty() {
        let message = format!("{} of {logical_id} would have no security group", interface.id);
        return Err(Problem::new(Code::OutOfLimits, message)
            .hint("An interface needs at least one. Add another in the same change."));
    }
    if to.iter().map(Id::known).eq(interface.groups.iter().map(Some)) {
        let property = format!("groups of {}", interface.id);
        return Ok(template_only_change(logical_id, instance, &property, &interface.groups.join(", ")));
    }
    let action = Action::SecurityGroups(GroupChange {
        interface_id: interface.id.clone(),
        device_index: interface.device_index,
        vpc_id: instance.attributes.get("VpcId").cloned().unwrap_or_default(),
        from: interface.groups.clone(),
        to,
    });
    Ok(Change::new(logical_id, instance, action))
}
