//! Device names.

use std::ops::Deref;

/// By exact name, then without `/dev/` if that is unique. `sda1` is never `xvda`: to EC2 they are two disks.
pub fn match_device<'a, T, N: Deref<Target = str> + 'a>(
    items: &'a [T],
    name: impl Fn(&'a T) -> Option<&'a N>,
    wanted: &str,
) -> Option<&'a T> {
    if let Some(exact) = items.iter().find(|item| name(item).is_some_and(|name| **name == *wanted)) {
        return Some(exact);
    }
    let mut loose = items.iter().filter(|item| name(item).is_some_and(|name| bare(name) == bare(wanted)));
    let first = loose.next()?;
    if loose.next().is_none() { Some(first) } else { None }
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
            "That is the operating system's name for the disk. `lsblk -o NAME,SERIAL` on the instance shows its \
             volume id."
                .into(),
        );
    }
    let similar = names.find(|name| drive_letters(name) == drive_letters(wanted))?;
    Some(format!("Did you mean {similar}? To EC2, {similar} and {wanted} are different devices."))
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
