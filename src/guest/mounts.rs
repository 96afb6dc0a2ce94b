//! Which file systems an instance has mounted, on which disks, and how full they are.

use super::Platform;

const PREFIX: &str = "cfn-inplace-mount: ";

/// A file system on one disk. A file system that spans two disks is listed twice.
#[derive(Clone, Debug, PartialEq)]
pub struct Mount {
    /// A volume id or, where the guest cannot see the id, the guest's own name for the disk.
    pub disk: String,
    pub mount_point: String,
    used_bytes: u64,
    free_bytes: u64,
}

/// The script that lists the mounts, and changes nothing.
pub fn mounts_script(platform: Platform) -> String {
    let body = match platform {
        Platform::Linux => include_str!("mounts.sh"),
        Platform::Windows => include_str!("mounts.ps1"),
    };
    platform.assignment("mode", "mounts") + &body.replace('\r', "")
}

/// Whether `--device` names a place in the guest: `/`, `/data`, `D:` or `D:\`.
pub fn is_mount_point(word: &str) -> bool {
    word.starts_with('/') && !word.starts_with("/dev/") || has_drive_letter(word)
}

fn has_drive_letter(word: &str) -> bool {
    matches!(word.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic())
}

impl Mount {
    /// The mounts that the script printed.
    pub fn parse_all(stdout: &str) -> Vec<Self> {
        let parse = |line: &str| {
            let fields: Vec<_> = line.trim_start_matches('\u{feff}').strip_prefix(PREFIX)?.splitn(5, ' ').collect();
            let [disk, _size, used, free, mount_point] = fields[..] else { return None };
            let used_bytes = used.parse().ok()?;
            let free_bytes = free.parse().ok()?;
            Some(Self { disk: disk.to_owned(), mount_point: mount_point.to_owned(), used_bytes, free_bytes })
        };
        stdout.lines().filter_map(parse).collect()
    }

    /// What is taken for granted of an instance that cannot be asked.
    pub fn of_root(volume_id: &str, platform: Platform) -> Self {
        let mount_point = if platform == Platform::Windows { "C:" } else { "/" };
        Self { disk: volume_id.to_owned(), mount_point: mount_point.to_owned(), used_bytes: 0, free_bytes: 0 }
    }

    pub fn is_at(&self, word: &str) -> bool {
        let plain = |path: &str| {
            if has_drive_letter(path) {
                path.replace('/', "\\").trim_end_matches('\\').to_lowercase()
            } else {
                path.trim_end_matches('/').to_owned()
            }
        };
        plain(word) == plain(&self.mount_point)
    }

    /// As `df` gives it: of the space that ordinary users can have, rounded up.
    pub fn percent_full(&self) -> u8 {
        let used = u128::from(self.used_bytes);
        let free = u128::from(self.free_bytes);
        u8::try_from((100 * used).div_ceil((used + free).max(1))).unwrap_or(100)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mounts_are_read_among_other_lines_and_found_as_people_write_them() {
        let stdout =
            format!("Welcome\n{PREFIX}xvdf 1000 901 49 /my data\r\n{PREFIX}vol-1 9 0 0 D:\\\n{PREFIX}vol-2 9 cut");
        let [data, drive] = &Mount::parse_all(&stdout)[..] else { panic!() };
        assert_eq!((data.disk.as_str(), data.percent_full(), drive.percent_full()), ("xvdf", 95, 0));
        assert!(data.is_at("/my data/") && !data.is_at("/My data") && !data.is_at("/"));
        assert!(drive.is_at("d:") && drive.is_at("D:\\") && !drive.is_at("C:"));
    }

    #[test]
    fn a_device_is_no_mount_point() {
        assert_eq!(
            ["/", "/devel", "d:", "/dev/sdf", "xvdf", "vol-1"].map(is_mount_point),
            [true, true, true, false, false, false]
        );
    }

    #[test]
    fn the_scripts_suit_run_command() {
        for text in [Platform::Linux, Platform::Windows].map(mounts_script) {
            assert!(text.is_ascii() && !text.contains("{{") && !text.contains("<<") && text.contains(PREFIX.trim()));
        }
    }
}
