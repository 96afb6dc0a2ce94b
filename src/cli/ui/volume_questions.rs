//! What a volume should become, and what is done around that, asked on a terminal.

use anyhow::Result;

use super::app::App;
use super::flags::Extras;
use super::progress::Progress;
use super::prompt::{self, Checkbox};
use crate::aws::{Aws, Instance};
use crate::ebs::{KNOWN_TYPES, Size, VolumeRequest};
use crate::guest::Mount;
use crate::inspect::{Attached, Mounts};
use crate::session::LONGEST_LOOK;
use crate::text::listed;
use crate::{ebs, plan};

const FULL_PERCENT: u8 = 95;

/// What SSM shows of an instance within a few seconds.
#[derive(Default)]
pub struct Guest {
    is_online: bool,
    mounts: Mounts,
}

impl Guest {
    pub async fn look(app: &App, aws: &Aws, instance: &Instance) -> Self {
        let mut guest = Self::default();
        let look = async {
            guest.is_online = aws.is_online_in_ssm(&instance.id).await.unwrap_or(false);
            if guest.is_online {
                guest.mounts = Mounts::read(aws, instance).await.unwrap_or_default();
            }
        };
        Progress::while_busy(app, "Looking at the disks, through SSM", tokio::time::timeout(LONGEST_LOOK, look))
            .await
            .ok();
        guest
    }

    pub fn percent_full(&self, volume: &Attached) -> Option<u8> {
        self.mounts.on(volume).map(Mount::percent_full).max()
    }

    /// The file system that stands for the volume in a list.
    fn fullest<'a>(&'a self, volume: &'a Attached) -> Option<&'a Mount> {
        self.mounts.on(volume).max_by_key(|mount| (mount.percent_full(), mount.is_at("/")))
    }

    /// The agent of an instance whose root disk is completely full looks online, and runs nothing.
    fn is_silent(&self) -> bool {
        self.is_online && self.mounts.0.is_empty()
    }

    /// The cells of the volume's row in a list.
    pub fn describe(&self, volume: &Attached) -> Vec<String> {
        let Some(fullest) = self.fullest(volume) else {
            return vec![plan::describe_volume(volume)];
        };
        let spec = &volume.volume.spec;
        vec![
            fullest.mount_point.clone(),
            format!("{}% full", fullest.percent_full()),
            format!("{} GiB {}", spec.size_gib, spec.volume_type),
            volume.disk.device.to_string(),
            volume.volume.id.to_string(),
        ]
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Extra {
    Snapshot,
    FileSystem,
    VolumeFirst,
    OtherType,
}

/// Asks for the size, then in one list for all that goes with it. `volumes` is not empty.
pub fn ask(volumes: &[Attached], guest: &Guest, extras: &mut Extras) -> Result<VolumeRequest> {
    let questions = SpecQuestions { volumes };
    let mut asked = questions.size()?;
    let needs_type = asked.size.is_none() || questions.allowed(asked.clone()).is_err();
    if needs_type {
        asked = questions.type_and_speed(asked)?;
    }
    let grows = volumes.iter().any(|it| it.volume.spec.granting(&asked).size_gib > it.volume.spec.size_gib);
    note_mount_points(volumes, guest, extras);

    let words = "Snapshot the volume first".to_owned();
    let mut boxes = vec![Checkbox { value: Extra::Snapshot, words, is_ticked: !extras.no_snapshot }];
    if grows {
        boxes.extend(checkboxes_for_growth(volumes, guest, extras));
    }
    if !needs_type {
        let words = "Change its type or speed too".to_owned();
        boxes.push(Checkbox { value: Extra::OtherType, words, is_ticked: false });
    }
    let ticked = prompt::tick("Options", &boxes)?;

    extras.snapshot = ticked.contains(&Extra::Snapshot);
    extras.no_snapshot = !extras.snapshot;
    extras.wait_for_snapshot &= extras.snapshot;
    extras.grow_filesystem = ticked.contains(&Extra::FileSystem);
    // Where nothing grows the list has no box for `--volume-first`, so the flag stands.
    if grows {
        extras.volume_first = ticked.contains(&Extra::VolumeFirst);
    }
    prompt::answered("Options", &describe_extras(extras));
    if ticked.contains(&Extra::OtherType) { questions.type_and_speed(asked) } else { Ok(asked) }
}

/// Takes the fullest file system of each volume for the one that the user means.
fn note_mount_points(volumes: &[Attached], guest: &Guest, extras: &mut Extras) {
    for volume in volumes {
        // A boot partition is often the fullest, and is never the one that is meant.
        if let Some(mount) = guest.fullest(volume)
            && !mount.mount_point.starts_with("/boot")
        {
            extras.mount_points.entry(volume.volume.id.clone()).or_insert(mount.mount_point.clone());
        }
    }
}

fn checkboxes_for_growth(volumes: &[Attached], guest: &Guest, extras: &Extras) -> Vec<Checkbox<Extra>> {
    // On a root disk that is completely full, the agent cannot even say so.
    let seems_full = guest.is_silent() && volumes.iter().all(Attached::is_root);
    let can_run_scripts = guest.is_online && !seems_full;
    let mut boxes = Vec::new();
    if can_run_scripts || extras.grow_filesystem {
        let words = "Grow the file system too, through SSM".to_owned();
        boxes.push(Checkbox { value: Extra::FileSystem, words, is_ticked: true });
    }
    if !extras.volume_only {
        let fullest = volumes.iter().filter_map(|volume| guest.percent_full(volume)).max();
        let nearly_full = fullest.filter(|percent| *percent >= FULL_PERCENT);
        let why = match nearly_full {
            Some(percent) => format!("since it is {percent}% full"),
            None => "if the disk is full".to_owned(),
        };
        boxes.push(Checkbox {
            value: Extra::VolumeFirst,
            words: format!("Grow the volume before the stack is updated, {why}"),
            is_ticked: nearly_full.is_some() || seems_full || extras.volume_first,
        });
    }
    boxes
}

fn describe_extras(extras: &Extras) -> String {
    let mut chosen = vec![if extras.snapshot { "a snapshot" } else { "no snapshot" }];
    if extras.grow_filesystem {
        chosen.push("the file system too");
    }
    if extras.volume_first {
        chosen.push("the volume first");
    }
    listed(chosen)
}

/// Asks for a size, a type and a speed that EBS allows for all of `volumes`. Each question shows the first volume.
struct SpecQuestions<'a> {
    volumes: &'a [Attached<'a>],
}

impl SpecQuestions<'_> {
    fn now(&self) -> &ebs::Spec {
        &self.volumes[0].volume.spec
    }

    fn allowed(&self, asked: VolumeRequest) -> Result<VolumeRequest, String> {
        let check = |it: &Attached| ebs::check(&it.volume.spec, &it.volume.spec.granting(&asked), it.role());
        self.volumes.iter().try_for_each(check).map_err(|problem| problem.message)?;
        Ok(asked)
    }

    /// `asked` with each type that allows it, the present one first.
    fn retyped(&self, asked: &VolumeRequest) -> Vec<VolumeRequest> {
        let others = KNOWN_TYPES.into_iter().filter(|name| *name != self.now().volume_type && *name != "standard");
        let types = [None].into_iter().chain(others.map(|name| Some(name.to_owned())));
        types.filter_map(|volume_type| self.allowed(VolumeRequest { volume_type, ..asked.clone() }).ok()).collect()
    }

    /// A size is accepted if any type can have it.
    fn size(&self) -> Result<VolumeRequest> {
        prompt::ask(&format!("New size (100, +20 or +25%; Enter keeps {} GiB)", self.now().size_gib), None, |text| {
            let size = if text.is_empty() { None } else { Some(text.parse::<Size>()?) };
            let asked = VolumeRequest { size, ..VolumeRequest::default() };
            if self.retyped(&asked).is_empty() { self.allowed(asked) } else { Ok(asked) }
        })
    }

    fn type_and_speed(&self, sized: VolumeRequest) -> Result<VolumeRequest> {
        let now = self.now();
        let mut allowed_types = self.retyped(&sized);
        let describe = |asked: &VolumeRequest| {
            format!("{}{}", now.granting(asked), if asked.volume_type.is_none() { "  (same type)" } else { "" })
        };
        let rows = Vec::from_iter(allowed_types.iter().map(describe));
        let mut asked = allowed_types.swap_remove(prompt::choose("Type", &rows)?);
        let number = |text: &str| text.parse::<u32>().map_err(|_| "write a whole number".to_owned());
        if let Some(iops) = now.granting(&asked).iops {
            let parse = |text: &str| self.allowed(VolumeRequest { iops: Some(number(text)?), ..asked.clone() });
            asked = prompt::ask("IOPS", Some(&iops.to_string()), parse)?;
        }
        if let Some(throughput) = now.granting(&asked).throughput {
            let parse = |text: &str| self.allowed(VolumeRequest { throughput: Some(number(text)?), ..asked.clone() });
            asked = prompt::ask("Throughput in MiB/s", Some(&throughput.to_string()), parse)?;
        }
        Ok(asked)
    }
}
