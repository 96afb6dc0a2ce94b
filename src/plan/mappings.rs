//! Finding a block device mapping in a template.

use serde_json::Value;

use crate::inspect::{Attached, Deployed, Facts};
use crate::problem::{Code, Problem};
use crate::template::{Path, Scope};

#[derive(Clone, Debug)]
pub struct Mappings {
    /// Where the list is, or would be, inside the active branch of any `Fn::If`.
    pub list: Path,
    pub items: Vec<Mapping>,
}

#[derive(Clone, Debug)]
pub struct Mapping {
    pub path: Path,
    /// `None` if the name depends on a value that is not known.
    pub device: Option<String>,
    /// Where its `Ebs` block is, if it has one.
    pub ebs: Option<Path>,
}

impl Mappings {
    /// The mappings in effect under `properties`: an instance's `Properties`, or `LaunchTemplateData`.
    pub fn read(root: &Value, scope: &Scope, properties: &Path) -> Result<Self, Problem> {
        let follow = |path: Path| scope.follow(root, &path).map_err(|condition| undecided(&path, &condition));
        let list = follow(follow(properties.clone())?.join("BlockDeviceMappings"))?;
        let mut items = Vec::new();
        let count = match present(root, &list) {
            None => 0,
            Some(Value::Array(entries)) => entries.len(),
            Some(_) => return Err(computed(&list)),
        };
        for index in 0..count {
            let path = follow(list.join(index))?;
            let Some(entry) = present(root, &path) else { continue };
            let name = entry.get("DeviceName").ok_or_else(|| computed(&path))?;
            let ebs = follow(path.join("Ebs"))?;
            if present(root, &ebs).is_some_and(|block| !is_plain_map(block)) {
                return Err(computed(&ebs));
            }
            items.push(Mapping { device: scope.text(root, name), ebs: present(root, &ebs).map(|_| ebs.clone()), path });
        }
        Ok(Self { list, items })
    }

    /// Names the one mapping whose `DeviceName` is unknown, if only one disk can have come from it.
    pub(super) fn name_by_elimination(&mut self, facts: &Facts, logical_id: &str) {
        let Deployed { survey, scope, template, .. } = &facts.deployed;
        let inherited = facts.instances.get(logical_id).and_then(|found| found.inherited.as_ref());
        let unnamed: Vec<_> = self.items.iter().filter(|mapping| mapping.device.is_none()).collect();
        let [Mapping { ebs: Some(block), .. }] = unnamed[..] else { return };
        let stated = |key: &str| scope.text(template.value(), template.get(&block.join(key))?);
        let fits = |found: &Attached| {
            let deletes = stated("DeleteOnTermination").map(|flag| flag.eq_ignore_ascii_case("true"));
            found.logical_id == logical_id
                && self.find(&found.disk.device).is_none()
                && survey.volume_resource(&found.volume.id).is_none()
                && stated("VolumeSize").is_none_or(|size| size == found.volume.spec.size_gib.to_string())
                && deletes.map_or(found.is_root() || found.disk.delete_on_termination, |it| {
                    it == found.disk.delete_on_termination
                })
        };
        // A disk that the AMI does not explain must come from a mapping.
        let is_explained =
            |found: &Attached| found.is_root() || inherited.is_some_and(|disks| disks.contains_key(&found.disk.device));
        let (explained, unexplained): (Vec<_>, Vec<_>) = survey.attached().filter(fits).partition(is_explained);
        let (([only], _) | ([], [only])) = (&unexplained[..], &explained[..]) else { return };
        for mapping in self.items.iter_mut().filter(|mapping| mapping.device.is_none()) {
            mapping.device = Some(only.disk.device.clone());
        }
    }

    pub fn find(&self, device: &str) -> Option<&Mapping> {
        match_device(&self.items, |mapping| mapping.device.as_ref(), device)
    }
}

/// The node at `path`, unless it is absent or `AWS::NoValue`.
pub fn present<'a>(root: &'a Value, path: &Path) -> Option<&'a Value> {
    path.find(root).filter(|node| !node.is_null() && node.get("Ref").is_none_or(|name| name != "AWS::NoValue"))
}

fn is_plain_map(node: &Value) -> bool {
    node.as_object().is_some_and(|map| !map.keys().any(|key| key == "Ref" || key.starts_with("Fn::")))
}

/// By exact name, then without `/dev/` if that is unique. `sda1` is never `xvda`: to EC2 they are two disks.
pub fn match_device<'a, T>(items: &'a [T], name: impl Fn(&'a T) -> Option<&'a String>, wanted: &str) -> Option<&'a T> {
    if let Some(exact) = items.iter().find(|item| name(item).is_some_and(|name| name == wanted)) {
        return Some(exact);
    }
    let mut loose = items.iter().filter(|item| name(item).is_some_and(|name| bare(name) == bare(wanted)));
    loose.next().filter(|_| loose.next().is_none())
}

fn bare(device: &str) -> &str {
    device.strip_prefix("/dev/").unwrap_or(device)
}

/// What is left of a device's name without the prefix and partition that vary: `f` for `/dev/xvdf1`.
pub fn drive_letters(device: &str) -> &str {
    let name = bare(device).trim_end_matches(|c: char| c.is_ascii_digit());
    name.strip_prefix("xvd").or(name.strip_prefix("sd")).unwrap_or(name)
}

pub fn looks_like_root(device: &str) -> bool {
    drive_letters(device) == "a"
}

/// Points at the name that the user may have meant, without choosing it for them.
pub fn alias_hint<'a>(wanted: &str, mut names: impl Iterator<Item = &'a str>) -> Option<String> {
    if bare(wanted).starts_with("nvme") {
        return Some(
            "That is the guest's name for it. `lsblk -o NAME,SERIAL` on the instance shows its volume id.".into(),
        );
    }
    let similar = names.find(|name| drive_letters(name) == drive_letters(wanted))?;
    Some(format!("Did you mean {similar}? EC2 takes it for another device than {wanted}."))
}

fn undecided(path: &Path, condition: &str) -> Problem {
    Problem::new(Code::Unsupported, format!("{path} depends on the condition {condition}, whose value is not known"))
        .hint("A condition on a NoEcho parameter cannot be read. Deploy that branch without the Fn::If first.")
}

fn computed(path: &Path) -> Problem {
    Problem::new(Code::Unsupported, format!("{path} is computed as a whole, so it has no place for the new value"))
        .hint("Write the same mappings out in the template and deploy that first.")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matched(names: &[&str], wanted: &str) -> Option<String> {
        let names: Vec<String> = names.iter().map(|name| (*name).to_owned()).collect();
        match_device(&names, Some, wanted).cloned()
    }

    #[test]
    fn a_device_matches_exactly_and_then_without_dev() {
        assert_eq!(matched(&["xvdf", "/dev/xvdf"], "xvdf").as_deref(), Some("xvdf"));
        assert_eq!(matched(&["/dev/xvdf"], "xvdf").as_deref(), Some("/dev/xvdf"));
    }

    #[test]
    fn an_alias_is_a_hint_and_never_a_match() {
        assert_eq!(matched(&["/dev/xvda"], "/dev/sda1"), None);
        assert!(alias_hint("/dev/sda1", ["/dev/xvda"].into_iter()).unwrap().contains("/dev/xvda"));
    }
}
