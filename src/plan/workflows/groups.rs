//! The plan of `security-groups`, and a change of groups in any plan.

use serde_json::{Value, json};

use super::choose::live_instance;
use super::propose::{Consent, Draft, Proposal, check_declared, recorded};
use crate::aws::{Instance, Interface};
use crate::inspect::{Facts, Survey};
use crate::plan::model::{Action, Change, GroupChange, Id, Workflow};
use crate::plan::scoped::Scoped;
use crate::plan::stages::Write;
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
    let resolve =
        |names: &[String]| names.iter().map(|name| group_id(&deployed.survey, name)).collect::<Result<Vec<_>, _>>();
    let (add, remove) = (resolve(&request.add)?, resolve(&request.remove)?);
    if let Some(both) = add.iter().find(|id| remove.contains(id)) {
        return Err(Problem::new(Code::Usage, format!("{both} is both added and removed")));
    }
    let kept = interface.groups.iter().filter(|id| !remove.contains(id));
    let to =
        kept.chain(add.iter().filter(|id| !interface.groups.contains(id))).cloned().map(Id::Known).collect::<Vec<_>>();

    let template = Scoped::of(deployed);
    let list = group_list(&template, logical_id, request.device_index)?;
    let edits = group_edits(&template, &list, &to)?;
    let change = group_change(logical_id, instance, interface, to)?;
    let mut draft = Draft::new(Workflow::SecurityGroups);
    let stated = !edits.is_empty() && (change.is_direct() || list.find(template.root).is_some());
    draft.writes.extend(stated.then(|| Write::new(change.key(), edits, None)));
    draft.changes.extend((stated || change.is_direct()).then_some(change));
    draft.propose(facts, consent)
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

/// Removes and adds items until the list at `list` holds just `to`. Those that stay keep their spelling.
pub fn group_edits(template: &Scoped, list: &Path, to: &[Id]) -> Result<Vec<Edit>, Problem> {
    let stated = template.list(list)?;
    let spelled = |id: &Id| match id {
        Id::Created { resource } => json!({ "Ref": resource }),
        Id::Known(known) => {
            // A Ref to a group whose rules lead to the instance would be circular.
            let dependents = Graph::new(&[template.root], Edge::ALL).users_of(list.key(1));
            let independent = |resource: &str| !dependents.contains(resource);
            let own = template.scope.physical_ids.iter().find(|(resource, found)| {
                *found == known
                    && template.root["Resources"][*resource]["Type"] == SECURITY_GROUP
                    && independent(resource)
            });
            own.map_or_else(|| known.as_str().into(), |(resource, _)| json!({ "Ref": resource }))
        }
    };
    let unwanted = stated.iter().enumerate().filter(|(_, id)| id.as_ref().is_some_and(|id| !to.contains(id)));
    let missing = to.iter().filter(|id| !stated.iter().flatten().any(|other| other == *id));
    let edits: Vec<_> = (unwanted.map(|(index, _)| Edit::Remove { path: list.join(index) }))
        .chain(missing.map(|id| Edit::Append { path: list.clone(), value: spelled(id) }))
        .collect();
    Ok(if template.node(list).is_array() || edits.is_empty() {
        edits
    } else {
        vec![Edit::Set { path: list.clone(), value: to.iter().map(spelled).collect() }]
    })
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
        return Ok(recorded(logical_id, instance, &property, &interface.groups.join(", ")));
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
