//! The scripts that grow a file system on an instance, and what they report.

mod manual;
mod mounts;
mod report;

pub use manual::manual_commands;
pub use mounts::{Mount, is_mount_point, mounts_script};
pub use report::{FilesystemReport, Growth};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::{DeviceName, VolumeId};
use crate::problem::{Code, Problem};

/// The largest EBS volume.
const MAX_GIB: u32 = 65_536;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Platform {
    Linux,
    Windows,
}

impl Platform {
    /// The Run Command document that takes this platform's script as its `commands`.
    pub fn document(self) -> &'static str {
        match self {
            Self::Linux => "AWS-RunShellScript",
            Self::Windows => "AWS-RunPowerShellScript",
        }
    }

    /// A line of this platform's script that sets a variable. `value` must hold no quote.
    fn assignment(self, name: &str, value: &str) -> String {
        match self {
            Self::Linux => format!("{name}='{value}'\n"),
            Self::Windows => format!("${name} = '{value}'\n"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScriptMode {
    /// Changes nothing, and tells whether a disk of the target size could be used.
    Probe,
    /// Waits for the disk to have the target size, then grows what is on it.
    Grow,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GuestDisk {
    pub volume_id: VolumeId,
    /// The name in the block device mapping, which is rarely the guest's.
    pub device: DeviceName,
    /// The size that the volume is to have.
    pub size_gib: u32,
    pub current_gib: u32,
    /// `VG/LV`.
    pub logical_volume: Option<String>,
    /// The file system that is to grow, if the user has named one.
    pub mount_point: Option<String>,
}

impl GuestDisk {
    /// No value that passes holds a quote, a brace or a leading hyphen, and only a mount point a space.
    fn validate(&self) -> Result<(), Problem> {
        let refuse = |what: &str, value: &str, expected: &str| {
            Err(Problem::new(Code::Usage, format!("{value:?} is not a valid {what}: expected {expected}")))
        };
        if !is_volume_id(&self.volume_id) {
            return refuse("volume id", &self.volume_id, "vol- and 8 or 17 hexadecimal digits");
        }
        if !is_device_name(self.device_name()) {
            return refuse("device name", &self.device, "a name such as /dev/sdf or xvdf");
        }
        for size in [self.size_gib, self.current_gib] {
            if !(1..=MAX_GIB).contains(&size) {
                return refuse("volume size", &size.to_string(), "1 to 65536 GiB");
            }
        }
        if let Some(path) = &self.mount_point
            && !is_plain_mount_point(path)
        {
            return refuse("mount point", path, "letters, digits, spaces and +,.=@_-");
        }
        if let Some(name) = &self.logical_volume
            && !is_logical_volume(name)
        {
            return refuse("logical volume", name, "VG/LV as `lvs` names them, such as data/postgres");
        }
        Ok(())
    }

    fn device_name(&self) -> &str {
        self.device.strip_prefix("/dev/").unwrap_or(&self.device)
    }
}

fn is_volume_id(id: &str) -> bool {
    id.strip_prefix("vol-")
        .is_some_and(|hex| matches!(hex.len(), 8 | 17) && hex.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f')))
}

fn is_device_name(name: &str) -> bool {
    (1..=32).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric())
}

fn is_plain_mount_point(path: &str) -> bool {
    is_mount_point(path) && path.chars().all(|c| c.is_alphanumeric() || " /\\:+,.=@_-".contains(c))
}

fn is_logical_volume(name: &str) -> bool {
    name.split_once('/').is_some_and(|(group, volume)| is_lvm_name(group) && is_lvm_name(volume))
}

fn is_lvm_name(name: &str) -> bool {
    (1..=127).contains(&name.len())
        && !name.starts_with('-')
        && !matches!(name, "." | "..")
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "+_.-".contains(c))
}

/// The text to run on the instance: one assignment a line, then the platform's script.
pub fn script(platform: Platform, mode: ScriptMode, disk: &GuestDisk) -> Result<String, Problem> {
    disk.validate()?;
    let mode = match mode {
        ScriptMode::Probe => "probe",
        ScriptMode::Grow => "grow",
    };
    let values = [
        ("mode", mode),
        ("volume_id", &disk.volume_id),
        ("size_gib", &disk.size_gib.to_string()),
        ("current_gib", &disk.current_gib.to_string()),
        ("device", &disk.device),
        ("logical_volume", disk.logical_volume.as_deref().unwrap_or_default()),
        ("named_mount", disk.mount_point.as_deref().unwrap_or_default()),
    ];
    let assignments = values.map(|(name, value)| platform.assignment(name, value)).concat();
    let body = match platform {
        Platform::Linux => include_str!("linux.sh"),
        Platform::Windows => include_str!("windows.ps1"),
    };
    // A checkout on Windows may have given the files CRLF line ends, which sh does not accept.
    Ok(assignments + &body.replace('\r', ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    pub fn disk() -> GuestDisk {
        GuestDisk {
            volume_id: VolumeId::new("vol-0123456789abcdef0"),
            device: DeviceName::new("/dev/sdf"),
            size_gib: 100,
            current_gib: 8,
            logical_volume: None,
            mount_point: None,
        }
    }

    fn refusal(disk: &GuestDisk) -> String {
        script(Platform::Linux, ScriptMode::Grow, disk).unwrap_err().to_string()
    }

    #[test]
    fn assignments_come_first() {
        let disk = GuestDisk { logical_volume: Some("data/pg_16".into()), ..disk() };
        let linux = script(Platform::Linux, ScriptMode::Probe, &disk).unwrap();
        assert!(linux.starts_with(
            "mode='probe'\nvolume_id='vol-0123456789abcdef0'\nsize_gib='100'\ncurrent_gib='8'\n\
             device='/dev/sdf'\nlogical_volume='data/pg_16'\nnamed_mount=''\n#"
        ));
        let windows = script(Platform::Windows, ScriptMode::Grow, &disk).unwrap();
        assert!(windows.starts_with("$mode = 'grow'\n$volume_id = 'vol-0123456789abcdef0'\n$size_gib = '100'\n"));
    }

    #[test]
    fn each_platform_has_its_document() {
        assert_eq!(Platform::Linux.document(), "AWS-RunShellScript");
        assert_eq!(Platform::Windows.document(), "AWS-RunPowerShellScript");
    }

    #[test]
    fn scripts_suit_run_command() {
        for platform in [Platform::Linux, Platform::Windows] {
            let text = script(platform, ScriptMode::Grow, &disk()).unwrap();
            assert!(text.is_ascii());
            assert!(!text.contains("{{"), "SSM would substitute it");
            assert!(!text.contains("<<"), "a here-document may need space on the full disk");
            assert!(text.contains(report::PREFIX));
        }
    }

    /// The agent reboots the machine on 194 (Linux) and 3010 (Windows).
    #[test]
    fn every_exit_is_a_literal_0_or_1() {
        let exit = regex::Regex::new(r"\bexit\b *([^\s;']*)").unwrap();
        for platform in [Platform::Linux, Platform::Windows] {
            let text = script(platform, ScriptMode::Grow, &disk()).unwrap();
            let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            let statuses: std::collections::BTreeSet<_> =
                code.flat_map(|line| exit.captures_iter(line)).map(|found| found[1].to_owned()).collect();
            assert_eq!(Vec::from_iter(statuses), ["0", "1"]);
        }
    }

    #[test]
    fn the_names_that_ec2_uses_are_accepted() {
        for device in ["/dev/sda1", "/dev/xvda", "xvdf", "/dev/xvdba"] {
            assert_eq!(
                GuestDisk { device: DeviceName::new(device), volume_id: VolumeId::new("vol-1a2b3c4d"), ..disk() }
                    .validate(),
                Ok(())
            );
        }
    }

    #[test]
    fn other_values_are_refused() {
        for bad in ["", "a'b", "a b", "a\nb", "$(id)", "{{x}}", "-f", "..", "a/b", "é", "a\u{2019}b"] {
            assert!(
                refusal(&GuestDisk { volume_id: VolumeId::new(format!("vol-{bad}")), ..disk() }).contains("volume id")
            );
            assert!(
                refusal(&GuestDisk { device: DeviceName::new(format!("/dev/{bad}")), ..disk() })
                    .contains("device name")
            );
            for name in [format!("vg/{bad}"), format!("{bad}/lv")] {
                assert!(refusal(&GuestDisk { logical_volume: Some(name), ..disk() }).contains("logical volume"));
            }
        }
        assert!(refusal(&GuestDisk { size_gib: MAX_GIB + 1, ..disk() }).contains("volume size"));
        assert!(refusal(&GuestDisk { current_gib: 0, ..disk() }).contains("volume size"));
        assert_eq!(
            refusal(&GuestDisk { logical_volume: Some("root".into()), ..disk() }),
            "\"root\" is not a valid logical volume: expected VG/LV as `lvs` names them, such as data/postgres"
        );
    }
}
