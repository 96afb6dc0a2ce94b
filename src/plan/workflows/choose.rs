//! Which instances and volumes the user means.

use crate::aws::{Instance, name_of_stack};
use crate::ebs::Size;
use crate::ebs::device::{alias_hint, match_device};
use crate::inspect::{Attached, Survey};
use crate::problem::{Code, Problem};
use crate::schema::{INSTANCE, NESTED_STACK, VOLUME};
use crate::text::push_new;

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Instances, by anything that they answer to, or attached volumes.
    pub resources: Vec<String>,
    pub devices: Vec<DeviceChoice>,
    pub all: bool,
    pub from_type: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DeviceChoice {
    /// A device name or a volume id.
    pub name: String,
    pub size: Option<Size>,
}

pub fn live_instance<'a>(survey: &'a Survey, logical_id: &str) -> Result<&'a Instance, Problem> {
    survey.instances.get(logical_id).filter(|instance| instance.is_alive()).ok_or_else(|| {
        Problem::new(Code::InstanceState, format!("{logical_id} has no live instance"))
            .hint("There is nothing to keep: deploy the template as usual.")
    })
}

/// A survey has no template to tell whether a secret gives the Name tag, so a stack with secrets shows none.
pub fn describe_instance(survey: &Survey, logical_id: &str, instance: &Instance) -> String {
    let name = match instance.name() {
        Some(name) if !survey.stack.has_secrets() => format!("  \"{name}\""),
        _ => String::new(),
    };
    format!("{logical_id}  {}  {}  {}{name}", instance.id, instance.property("InstanceType"), instance.state)
}

pub fn describe_volume(attached: &Attached) -> String {
    let role = if attached.is_root() { "root" } else { "data" };
    let spec = &attached.volume.spec;
    format!("{}  {role}  {} GiB {}  {}", attached.disk.device, spec.size_gib, spec.volume_type, attached.volume.id)
}

/// Which instances a command means when it names none.
#[derive(Clone, Copy, PartialEq)]
pub enum IfUnnamed {
    OnlyInstance,
    AllInstances,
}

impl Selection {
    pub fn if_unnamed(&self) -> IfUnnamed {
        if self.all { IfUnnamed::AllInstances } else { IfUnnamed::OnlyInstance }
    }
}

/// The logical ids of the instances that `names` mean.
pub fn choose_instances(survey: &Survey, names: &[String], if_unnamed: IfUnnamed) -> Result<Vec<String>, Problem> {
    let alive = || survey.instances.iter().filter(|(_, instance)| instance.is_alive());
    let mut chosen = Vec::new();
    for name in names {
        push_new(&mut chosen, instance_named(survey, name)?);
    }
    if names.is_empty() {
        chosen = alive().map(|(logical_id, _)| logical_id.clone()).collect();
        if chosen.is_empty() {
            return Err(no_instance(survey, format!("stack \"{}\" has no live EC2 instance", survey.stack.name)));
        }
        if chosen.len() > 1 && if_unnamed == IfUnnamed::OnlyInstance {
            let message = format!("stack \"{}\" has {} instances", survey.stack.name, chosen.len());
            return Err(Problem::new(Code::MissingAnswer, message)
                .details(alive().map(|(logical_id, instance)| describe_instance(survey, logical_id, instance)))
                .hint("Choose with `--resource`, which can be repeated."));
        }
    }
    Ok(chosen)
}

fn instance_named(survey: &Survey, name: &str) -> Result<String, Problem> {
    if let Some(attached) = volume_named(survey, name) {
        return Ok(attached.logical_id.to_owned());
    }
    let mut declared = survey.resources.iter();
    let Some((logical_id, resource)) = declared.find(|(id, found)| *id == name || found.physical_id == name) else {
        return instance_answering_to(survey, name);
    };
    if resource.kind != INSTANCE {
        let message = format!("{logical_id} is an {}, not an instance or a volume attached to one", resource.kind);
        return Err(no_instance(survey, message));
    }
    if !survey.instances.get(logical_id).is_some_and(Instance::is_alive) {
        let message = format!("{logical_id} ({}) is terminated", resource.physical_id);
        return Err(Problem::new(Code::InstanceState, message)
            .hint("There is nothing to keep: edit the template and deploy it as usual."));
    }
    Ok(logical_id.clone())
}

fn instance_answering_to(survey: &Survey, name: &str) -> Result<String, Problem> {
    let alive = survey.instances.iter().filter(|(_, instance)| instance.is_alive());
    match &Vec::from_iter(alive.filter(|(_, instance)| instance.answers_to(name)))[..] {
        [] => Err(no_instance(survey, format!("stack \"{}\" has no instance \"{name}\"", survey.stack.name))),
        [(logical_id, _)] => Ok(String::clone(logical_id)),
        several => Err(Problem::new(Code::MissingAnswer, format!("\"{name}\" names {} instances", several.len()))
            .details(several.iter().map(|(logical_id, instance)| describe_instance(survey, logical_id, instance)))
            .hint("Give `--resource` one of those logical ids or instance ids.")),
    }
}

fn volume_named<'a>(survey: &'a Survey, name: &str) -> Option<Attached<'a>> {
    let declared = survey.resources.get(name).filter(|resource| resource.kind == VOLUME);
    let volume = survey.volumes.get(declared.map_or(name, |resource| &resource.physical_id))?;
    survey.attached().find(|found| found.volume.id == volume.id)
}

fn no_instance(survey: &Survey, message: String) -> Problem {
    let choices = survey.instances.iter().map(|(logical_id, instance)| describe_instance(survey, logical_id, instance));
    let problem = Problem::new(Code::InstanceNotFound, message).details(choices);
    let nested = survey.resources.values().filter(|resource| resource.kind == NESTED_STACK);
    let nested: Vec<_> = nested.map(|resource| name_of_stack(&resource.physical_id)).collect();
    if !nested.is_empty() {
        problem.hint(format!("For an instance in a nested stack, name that stack: {}.", nested.join(", ")))
    } else if survey.instances.is_empty() {
        problem.hint("Name the stack that declares the AWS::EC2::Instance. Auto Scaling groups are not handled.")
    } else {
        problem.hint("Give `--resource` one of those logical ids or instance ids.")
    }
}

/// The volumes that `selection` means, each with the size that was given beside its name.
pub fn choose_volumes<'a>(
    survey: &'a Survey,
    selection: &Selection,
) -> Result<Vec<(Attached<'a>, Option<Size>)>, Problem> {
    let instances = choose_instances(survey, &instance_names(survey, selection), selection.if_unnamed())?;
    let mut chosen = Vec::new();
    for logical_id in &instances {
        let volumes = chosen_volumes_of(survey, selection, logical_id);
        if volumes.is_empty() && !selection.all {
            return Err(no_device(survey, std::slice::from_ref(logical_id), selection.devices.first()));
        }
        chosen.extend(volumes);
    }
    let is_nowhere = |device: &&DeviceChoice| instances.iter().all(|id| volume_at(survey, id, device).is_none());
    if let Some(device) = selection.devices.iter().find(is_nowhere) {
        return Err(no_device(survey, &instances, Some(device)));
    }
    if let Some(from_type) = &selection.from_type {
        chosen.retain(|(found, _)| found.volume.spec.volume_type == *from_type);
    }
    let label = |found: &Attached| format!("{} of {}", found.disk.device, found.logical_id);
    without_repeats(chosen, |one, other| one.volume.id == other.volume.id, label)
}

/// The names that choose the instances. If every device is given as a volume, the volumes are enough for that.
fn instance_names(survey: &Survey, selection: &Selection) -> Vec<String> {
    let are_all_volumes = selection.devices.iter().all(|device| volume_named(survey, &device.name).is_some());
    if selection.resources.is_empty() && are_all_volumes {
        selection.devices.iter().map(|device| device.name.clone()).collect()
    } else {
        selection.resources.clone()
    }
}

/// The volumes of one instance that `selection` names. If it names none, the root volume, or with `all` each one.
fn chosen_volumes_of<'a>(
    survey: &'a Survey,
    selection: &Selection,
    logical_id: &str,
) -> Vec<(Attached<'a>, Option<Size>)> {
    let mut chosen = Vec::new();
    for name in &selection.resources {
        if let Some(found) = volume_named(survey, name)
            && found.logical_id == logical_id
        {
            chosen.push((found, None));
        }
    }
    for device in &selection.devices {
        if let Some(found) = volume_at(survey, logical_id, device) {
            chosen.push((found, device.size));
        }
    }
    if chosen.is_empty() && selection.devices.is_empty() {
        let disks = survey.attached_to(logical_id).filter(|disk| selection.all || disk.is_root());
        chosen.extend(disks.map(|disk| (disk, None)));
    }
    chosen
}

/// The instance's volume that has the device's name as its id, its logical id or its device name.
fn volume_at<'a>(survey: &'a Survey, logical_id: &str, device: &DeviceChoice) -> Option<Attached<'a>> {
    if let Some(found) = volume_named(survey, &device.name)
        && found.logical_id == logical_id
    {
        return Some(found);
    }
    let disks: Vec<_> = survey.attached_to(logical_id).collect();
    match_device(&disks, |disk| Some(&disk.disk.device), &device.name).copied()
}

/// Keeps the first mention of each volume, and refuses a second one that has another size.
pub fn without_repeats<T>(
    all: Vec<(T, Option<Size>)>,
    is_same: impl Fn(&T, &T) -> bool,
    label: impl Fn(&T) -> String,
) -> Result<Vec<(T, Option<Size>)>, Problem> {
    let mut distinct: Vec<(T, Option<Size>)> = Vec::new();
    for (found, size) in all {
        match distinct.iter().find(|(other, _)| is_same(other, &found)) {
            None => distinct.push((found, size)),
            Some((_, other_size)) if *other_size == size => {}
            Some(_) => {
                return Err(Problem::new(Code::Usage, format!("{} is given two sizes", label(&found)))
                    .hint("Name each volume once."));
            }
        }
    }
    Ok(distinct)
}

fn no_device(survey: &Survey, instances: &[String], wanted: Option<&DeviceChoice>) -> Problem {
    let disks: Vec<_> = survey.attached().filter(|found| instances.iter().any(|id| id == found.logical_id)).collect();
    let what = wanted.map_or("an EBS root volume".to_owned(), |device| format!("a volume at \"{}\"", device.name));
    let problem = Problem::new(Code::DeviceNotFound, format!("{} does not have {what}", instances.join(" or ")))
        .details(disks.iter().map(|disk| format!("{}  {}", disk.logical_id, describe_volume(disk))))
        .hint("Give `--device` one of those names or volume ids.");
    let names = disks.iter().map(|disk| disk.disk.device.as_str());
    match wanted.and_then(|device| alias_hint(&device.name, names)) {
        Some(hint) => problem.hint(hint),
        None => problem,
    }
}
