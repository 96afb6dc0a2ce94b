//! What an instance has mounted, through SSM.

use anyhow::Result;

use super::survey::Attached;
use crate::aws::{Aws, Instance};
use crate::ebs::device::drive_letters;
use crate::guest::{Mount, Platform, mounts_script};
use crate::problem::{Code, Problem};

#[derive(Default)]
pub struct Mounts(pub Vec<Mount>);

impl Mounts {
    /// The instance must be online in SSM.
    pub async fn read(aws: &Aws, instance: &Instance) -> Result<Self> {
        let platform = platform_of(instance);
        let id = &instance.id;
        let script = mounts_script(platform);
        let command_id = aws.send_script(id, platform.document(), &script).await?;
        let ended = aws.await_quick_script(id, &command_id).await?;
        let mounts = ended.map(|ended| Mount::parse_all(&ended.stdout)).unwrap_or_default();
        if mounts.is_empty() {
            let message = format!("the SSM agent of {id} did not list the mount points");
            let cause = "The agent cannot run a script while the root disk is completely full.";
            return Err(Problem::new(Code::FilesystemBlocked, message).detail(cause).into());
        }
        Ok(Self(mounts))
    }

    /// The file systems that lie on this volume, in whole or in part.
    pub fn on<'a>(&'a self, volume: &'a Attached) -> impl Iterator<Item = &'a Mount> {
        let instance = volume.instance;
        let has_letters =
            |disk: &str, device: &str| !disk.starts_with("vol-") && drive_letters(disk) == drive_letters(device);
        // Some Xen kernels shift every letter, and then the root is not where EC2 says that it is.
        let is_root_in_place =
            self.0.iter().any(|mount| mount.is_at("/") && has_letters(&mount.disk, &instance.root_device));
        let namesakes = instance.disks.iter().filter(|other| has_letters(&other.device, &volume.disk.device)).count();
        let goes_by_name = is_root_in_place && namesakes == 1;
        self.0.iter().filter(move |mount| {
            volume.volume.id == mount.disk || (goes_by_name && has_letters(&mount.disk, &volume.disk.device))
        })
    }
}

pub fn platform_of(instance: &Instance) -> Platform {
    if instance.is_windows { Platform::Windows } else { Platform::Linux }
}
