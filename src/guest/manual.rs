//! What a person pastes on the instance when Run Command is not used.

use super::{GuestDisk, Platform};
use crate::ebs::VolumeRole;

/// `$p` is the mounted device, and `$v` its physical volume if it is a logical one.
const GROW_WHAT_IS_MOUNTED: &str = r#"v=$(lsblk -lnpo NAME,TYPE,PKNAME "$d"|grep "^$p  *lvm"|awk '{print $3}')
t=${v:-$p};[ "$t" = "$d" ] || sudo TMPDIR=/run growpart "$d" "${t##*[a-z]}"
[ -z "$v" ] || { sudo pvresize "$v" && sudo lvextend "$p" "$v"; }
sudo xfs_growfs "$(lsblk -no MOUNTPOINT "$p")" || sudo resize2fs "$p""#;

/// Commands for the usual layouts: ext4 or XFS, a logical volume, NTFS. Empty if `disk` holds a value that
/// [`super::script`] would refuse.
pub fn manual_commands(platform: Platform, disk: &GuestDisk, role: VolumeRole) -> Vec<String> {
    if disk.validate().is_err() {
        return Vec::new();
    }
    let serial = disk.volume_id.replace('-', "");
    let named = disk.mount_point.as_deref();
    let is_root = role == VolumeRole::Root;
    match platform {
        Platform::Linux => {
            let usual = if is_root { Some("/") } else { None };
            linux(disk, &serial, named.or(usual))
        }
        Platform::Windows => {
            let usual = if is_root { Some("C") } else { None };
            windows(&serial, named.and_then(drive_letter).or(usual))
        }
    }
}

fn linux(disk: &GuestDisk, serial: &str, mount_point: Option<&str>) -> Vec<String> {
    let (columns, choice) = match (&disk.logical_volume, mount_point) {
        (Some(_), _) => ("PKNAME,TYPE", "/ lvm/{p=$1}END{print p}".to_owned()),
        (None, Some(path)) => ("NAME,MOUNTPOINT", format!(r#"$2=="/{}"{{print $1}}"#, path.trim_matches('/'))),
        (None, None) => ("NAME,MOUNTPOINT", r#"$2~"^/"{p=$1}END{print p}"#.to_owned()),
    };
    let mut lines = vec![
        format!("d=$(lsblk -dnpo NAME,SERIAL | awk '/{serial}/{{print $1}}')"),
        format!("d=${{d:-/dev/{}}}", xen_name(disk.device_name())),
        format!(r#"p=$(lsblk -lnpo {columns} "$d" | awk '{choice}')"#),
    ];
    match &disk.logical_volume {
        Some(name) => lines.extend([
            r#"[ "$p" = "$d" ] || sudo TMPDIR=/run growpart "$d" "${p##*[a-z]}""#.to_owned(),
            r#"sudo pvresize "$p""#.to_owned(),
            format!(r#"sudo lvextend -r {name} "$p""#),
        ]),
        None => lines.extend(GROW_WHAT_IS_MOUNTED.lines().map(str::to_owned)),
    }
    lines
}

/// Xen shows no serial numbers, and calls the disk of `sda1` `xvda`.
fn xen_name(device: &str) -> String {
    match ["sd", "xvd", "hd"].iter().find_map(|prefix| device.strip_prefix(prefix)) {
        Some(letters) => format!("xvd{}", letters.trim_end_matches(|c: char| c.is_ascii_digit())),
        None => device.to_owned(),
    }
}

fn drive_letter(mount_point: &str) -> Option<&str> {
    mount_point.trim_end_matches(['\\', '/']).strip_suffix(':')
}

fn windows(serial: &str, drive_letter: Option<&str>) -> Vec<String> {
    let mut lines = vec!["Update-HostStorageCache".to_owned()];
    if let Some(letter) = drive_letter {
        lines.push(format!("$p = Get-Partition -DriveLetter {letter}"));
    } else {
        lines.push(format!("$d = Get-Disk | Where-Object SerialNumber -like '{serial}*'"));
        lines.push("$p = @(Get-Partition -DiskNumber $d.Number | Sort-Object Offset)[-1]".to_owned());
    }
    lines.push("$p | Resize-Partition -Size ($p | Get-PartitionSupportedSize).SizeMax".to_owned());
    lines
}

#[cfg(test)]
mod tests {
    use super::super::tests::disk;
    use super::*;
    use crate::ids::DeviceName;

    /// tests/guest runs these files against disks.
    #[test]
    fn the_commands_are_those_that_the_guest_tests_run() {
        let root = GuestDisk { device: DeviceName::new("/dev/sda1"), ..disk() };
        let lvm = GuestDisk { logical_volume: Some("pasted/data".into()), ..disk() };
        let cases = [
            (Platform::Linux, &root, VolumeRole::Root, include_str!("../../tests/guest/pasted/linux-root.txt")),
            (Platform::Linux, &disk(), VolumeRole::Data, include_str!("../../tests/guest/pasted/linux-data.txt")),
            (Platform::Linux, &lvm, VolumeRole::Data, include_str!("../../tests/guest/pasted/linux-lvm.txt")),
            (Platform::Windows, &root, VolumeRole::Root, include_str!("../../tests/guest/pasted/windows-root.txt")),
            (Platform::Windows, &disk(), VolumeRole::Data, include_str!("../../tests/guest/pasted/windows-data.txt")),
        ];
        for (platform, disk, role, file) in cases {
            let lines = manual_commands(platform, disk, role);
            assert_eq!(lines, file.lines().collect::<Vec<_>>());
            assert!(lines.iter().all(|line| line.len() < 76), "{lines:#?}");
        }
    }

    #[test]
    fn an_invalid_value_gives_no_commands() {
        let disk = GuestDisk { logical_volume: Some("vg/a b".into()), ..disk() };
        assert!(manual_commands(Platform::Linux, &disk, VolumeRole::Data).is_empty());
    }
}
