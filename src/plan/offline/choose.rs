//! Which of the template's volumes the user means.

use serde_json::Value;

use super::blanks::Lookup;
use super::declared::{Declared, Device, Entry, Inventory, Place, is_root_name};
use super::values::Values;
use super::{Request, needs_a_plan};
use crate::ebs::Size;
use crate::schema::{INSTANCE, VOLUME};
use crate::plan::Remarks;
use crate::ebs::device::{alias_hint, match_device};
use crate::problem::{Code, Problem};
use crate::template::symbol::Text;
use crate::template::path;

/// Each volume, with the size that was given beside its name.
pub(super) fn choose(
    values: &Values,
    request: &Request,
    remarks: &mut Remarks,
) -> Result<Vec<(Declared, Option<Size>)>, Problem> {
    let is_volume = |id: &str| values.root()["Resources"][id]["Type"] == VOLUME;
    let (by_id, devices): (Vec<_>, Vec<_>) = request.devices.iter().partition(|device| is_volume(&device.name));
    let mut chosen: Vec<_> = by_id.iter().map(|device| (volume_resource(&device.name), device.size)).collect();
    let only_by_id = !by_id.is_empty() && devices.is_empty();
    let resources = match &request.resources[..] {
        [] if only_by_id => Vec::new(),
        [] => vec![only_resource(values)?],
        named => named.to_vec(),
    };

    let mut misses: Vec<_> = devices.iter().map(|_| None).collect();
    let mut matched = vec![false; devices.len()];
    for logical_id in &resources {
        check_resource(values, logical_id)?;
        if is_volume(logical_id) {
            let size = devices.first().filter(|_| resources.len() == 1).and_then(|device| device.size);
            chosen.push((volume_resource(logical_id), size));
            continue;
        }
        let instance = Instance { values, logical_id, inventory: Inventory::read(values, logical_id)? };
        if request.devices.is_empty() {
            chosen.push((instance.default_volume(remarks)?, None));
        }
        let before = chosen.len();
        for ((device, miss), matched) in devices.iter().zip(&mut misses).zip(&mut matched) {
            match instance.volume_at(&device.name, remarks) {
                Ok(declared) => {
                    chosen.push((declared, device.size));
                    *matched = true;
                }
                Err(problem) => *miss = Some(problem),
            }
        }
        if let Some(problem) = misses.iter().flatten().next_back().filter(|_| chosen.len() == before) {
            return Err(problem.clone());
        }
    }
    match misses.into_iter().zip(matched).find_map(|(miss, matched)| miss.filter(|_| !matched)) {
        Some(problem) => Err(problem),
        None => without_repeats(chosen),
    }
}

fn without_repeats(all: Vec<(Declared, Option<Size>)>) -> Result<Vec<(Declared, Option<Size>)>, Problem> {
    let mut distinct: Vec<(Declared, Option<Size>)> = Vec::new();
    for (found, size) in all {
        let same = |other: &Declared| {
            let is_outside = found.places == [Place::Outside];
            other.logical_id == found.logical_id
                && other.places == found.places
                && (!is_outside || other.name == found.name)
        };
        match distinct.iter().find(|(other, _)| same(other)) {
            None => distinct.push((found, size)),
            Some((_, other_size)) if *other_size == size => {}
            Some(_) => {
                let message = format!("{} of {} is given two sizes", found.device, found.logical_id);
                return Err(Problem::new(Code::Usage, message).hint("Name each volume once."));
            }
        }
    }
    Ok(distinct)
}

fn volume_resource(id: &str) -> Declared {
    let places = vec![Place::Resource(id.to_owned())];
    Declared { logical_id: id.to_owned(), device: Device::Only, name: Value::Null, places }
}

fn of_type(values: &Values, kind: &str) -> Vec<String> {
    let found = values.deployed.template.resources().filter(|(_, resource)| resource["Type"] == kind);
    found.map(|(id, _)| id.to_owned()).filter(|id| is_created(values, id)).collect()
}

fn is_created(values: &Values, logical_id: &str) -> bool {
    values.deployed.is_active(&path!["Resources", logical_id, "Type"])
}

fn only_resource(values: &Values) -> Result<String, Problem> {
    let instances = of_type(values, INSTANCE);
    let (choices, what) =
        if instances.is_empty() { (of_type(values, VOLUME), "volumes") } else { (instances, "instances") };
    match &choices[..] {
        [only] => Ok(only.clone()),
        [] => Err(Problem::new(Code::InstanceNotFound, "the template declares no EC2 instance of its own").hint(
            "Give the template that declares the AWS::EC2::Instance. Those of an Auto Scaling group or a loop are not handled.",
        )),
        _ => Err(Problem::new(Code::MissingAnswer, format!("the template has {} {what}", choices.len()))
            .details(choices)
            .hint("Choose with `--resource`, which can be repeated.")),
    }
}

fn check_resource(values: &Values, logical_id: &str) -> Result<(), Problem> {
    let declared = &values.root()["Resources"][logical_id];
    let generated = values.deployed.processed.as_ref().and_then(|root| root["Resources"].get(logical_id));
    let message = match declared["Type"].as_str() {
        Some(INSTANCE | VOLUME) if is_created(values, logical_id) => return Ok(()),
        Some(INSTANCE | VOLUME) => format!("{logical_id} is not created with these parameters"),
        Some(kind) => format!("{logical_id} is an {kind}, not an instance or a volume"),
        None if generated.is_some() => {
            let message = format!("{logical_id} is generated by a loop, so it has no place of its own in the template");
            return Err(Problem::new(Code::Unsupported, message)
                .hint("Write it out under the same logical id and deploy that, which changes nothing."));
        }
        None => format!("the template has no resource \"{logical_id}\""),
    };
    Err(Problem::new(Code::InstanceNotFound, message)
        .details([INSTANCE, VOLUME].iter().flat_map(|kind| of_type(values, kind)))
        .hint("Give `--resource` the logical id of an instance or a volume."))
}

struct Instance<'a> {
    values: &'a Values,
    logical_id: &'a str,
    inventory: Inventory,
}

impl Instance<'_> {
    /// Offline, which volume is the root can only be told by its name.
    fn default_volume(&self, remarks: &mut Remarks) -> Result<Declared, Problem> {
        let (values, logical_id) = (self.values, self.logical_id);
        let mut distinct: Vec<&Entry> = Vec::new();
        for entry in self.inventory.own.iter().chain(&self.inventory.launched) {
            if distinct.iter().all(|other| other.name != entry.name) {
                distinct.push(entry);
            }
        }
        let is_root = |entry: &&Entry| {
            entry.is_surely_root(values) || values.likely(&entry.name).is_some_and(|name| is_root_name(&name))
        };
        let roots: Vec<_> = distinct.iter().copied().filter(is_root).collect();
        let (entry, why) = match (&distinct[..], &roots[..]) {
            ([], _) => return Ok(self.undeclared(Device::Root, Lookup::RootDevice(logical_id.to_owned()).token())),
            ([only], [_]) => (*only, None),
            ([only], _) => (*only, Some("its only mapping, though it may not be the root")),
            (_, [root]) => (*root, Some("the only mapping that looks like the root")),
            _ => {
                let message = format!("{logical_id} has {} EBS mappings", distinct.len());
                return Err(Problem::new(Code::MissingAnswer, message)
                    .details(self.choices())
                    .hint("Choose with `--device`, which can be repeated."));
            }
        };
        let device = match (values.symbolic(&entry.name), values.likely(&entry.name)) {
            (Some(name), _) => Device::Named(name),
            _ if entry.is_surely_root(values) => Device::Root,
            (None, Some(name)) => {
                values.rely_on(&entry.name);
                Device::Named(Text::literal(&name))
            }
            (None, None) => Device::Only,
        };
        remarks.notes.extend(why.map(|why| format!("{device} of {logical_id} was chosen as {why}.")));
        let mut groups = self.inventory.groups().into_iter();
        let same = groups.find_map(|group| self.declared(group, |other| other.name == entry.name, device.clone()));
        same.ok_or_else(|| self.not_found("a volume"))
    }

    fn volume_at(&self, wanted: &str, remarks: &mut Remarks) -> Result<Declared, Problem> {
        let (values, logical_id) = (self.values, self.logical_id);
        let entries = || self.inventory.groups().into_iter().flatten();
        if let Some(found) = self.named(wanted, |entry| vec![values.known(&entry.name)]) {
            values.rely_on_given(&found.name);
            return Ok(found);
        }
        if let Some(found) = self.named(wanted, |entry| entry.possible_names(values)) {
            return Ok(found);
        }
        if let Some(found) = self.named(wanted, |entry| vec![values.likely(&entry.name)]) {
            values.rely_on(&found.name);
            return Ok(found);
        }

        let device = Device::Named(Text::literal(wanted));
        let could_be = |entry: &Entry| {
            let likely = values.likely(&entry.name).map(|name| is_root_name(&name));
            let is_root = likely.or(entry.is_surely_root(values).then_some(true));
            entry.possible_names(values).contains(&None) && is_root.is_none_or(|it| it == is_root_name(wanted))
        };
        let unnamed: Vec<_> = entries().filter(|entry| could_be(entry)).collect();
        if let Some(first) = unnamed.first() {
            if unnamed.iter().any(|other| other.name != first.name) {
                return Err(Problem::new(
                    Code::MissingAnswer,
                    format!("several mappings of {logical_id} may be {wanted}"),
                )
                .details(self.choices())
                .hint("Give the values that their names depend on, with `--parameter` or `--region`."));
            }
            remarks.warnings.push(format!(
                "{wanted} of {logical_id} is taken to be the device named {}, the only one that it can be.",
                first.name
            ));
            let mut groups = self.inventory.groups().into_iter();
            let found = groups.find_map(|group| self.declared(group, |it| it.name == first.name, device.clone()));
            return found.ok_or_else(|| self.not_found(wanted));
        }

        let has_root = entries().any(|entry| {
            entry.is_surely_root(values) || values.likely(&entry.name).is_some_and(|name| is_root_name(&name))
        });
        let may_be_inherited =
            if is_root_name(wanted) { !has_root } else { self.inventory.has_outside_launch_template };
        if !may_be_inherited {
            return Err(self.not_found(wanted));
        }
        entries().for_each(|entry| values.rely_on(&entry.name));
        // Only EC2's own spelling overrides the AMI's mapping.
        let name =
            if is_root_name(wanted) && !wanted.starts_with('/') { format!("/dev/{wanted}") } else { wanted.into() };
        Ok(self.undeclared(Device::Named(Text::literal(&name)), name))
    }

    /// The entries that one of their `names` makes the device `wanted`.
    fn named(&self, wanted: &str, names: impl Fn(&Entry) -> Vec<Option<String>>) -> Option<Declared> {
        self.inventory.groups().into_iter().find_map(|group| {
            let mut all: Vec<_> = group.iter().flat_map(&names).flatten().collect();
            all.sort();
            all.dedup();
            let name = match_device(&all, Some, wanted)?;
            let device = Device::Named(Text::literal(name));
            self.declared(group, |entry| names(entry).iter().flatten().any(|found| found == name), device)
        })
    }

    fn declared(&self, group: &[Entry], chosen: impl Fn(&Entry) -> bool, device: Device) -> Option<Declared> {
        let entries: Vec<_> = group.iter().filter(|entry| chosen(entry)).collect();
        let first = entries.first()?;
        if let Place::Resource(id) = &first.place {
            return Some(Declared { name: first.name.clone(), ..volume_resource(id) });
        }
        let places = entries.iter().map(|entry| entry.place.clone()).collect();
        Some(Declared { logical_id: self.logical_id.to_owned(), device, name: first.name.clone(), places })
    }

    fn undeclared(&self, device: Device, name: String) -> Declared {
        Declared { logical_id: self.logical_id.to_owned(), device, name: name.into(), places: vec![Place::Outside] }
    }

    fn choices(&self) -> Vec<String> {
        let mut choices: Vec<_> =
            self.inventory.groups().into_iter().flatten().map(|entry| entry.describe(self.values)).collect();
        choices.dedup();
        choices
    }

    fn not_found(&self, wanted: &str) -> Problem {
        let message = format!("the template gives {} no EBS volume at \"{wanted}\"", self.logical_id);
        let choices = self.choices();
        let mut problem = needs_a_plan(Code::DeviceNotFound, message);
        let names = choices.iter().filter_map(|choice| choice.split(' ').next());
        let listed = (!choices.is_empty()).then(|| "Give `--device` one of those names.".to_owned());
        problem.hints.splice(0..0, alias_hint(wanted, names).or(listed));
        problem.details(choices)
    }
}
