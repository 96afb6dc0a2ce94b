//! EBS's limits, from the ModifyVolume API reference. EC2 judges what this table does not know.

use std::ops::RangeInclusive;

use super::{Spec, takes_iops, takes_throughput};
use crate::problem::{Code, Problem};

pub const KNOWN_TYPES: [&str; 9] = ["gp3", "gp2", "io2", "io1", "st1", "sc1", "gp3a", "io2a", "standard"];

struct Limits {
    size_gib: RangeInclusive<u32>,
    iops: RangeInclusive<u32>,
    iops_per_gib: Option<u32>,
}

fn limits(volume_type: &str) -> Option<Limits> {
    let (size_gib, iops, iops_per_gib) = match volume_type {
        "gp2" => (1..=16_384, 0..=0, None),
        "gp3" => (1..=65_536, 3000..=80_000, Some(500)),
        "gp3a" => (1..=65_536, 1000..=80_000, None),
        "io1" => (4..=16_384, 100..=64_000, Some(50)),
        "io2" => (4..=65_536, 100..=256_000, Some(1000)),
        "io2a" => (4..=65_536, 100..=256_000, None),
        "st1" | "sc1" => (125..=16_384, 0..=0, None),
        "standard" => (1..=1024, 0..=0, None),
        _ => return None,
    };
    Some(Limits { size_gib, iops, iops_per_gib })
}

impl Limits {
    /// The least IOPS of a type are allowed at any size.
    fn iops_at(&self, size_gib: u32) -> RangeInclusive<u32> {
        let by_size = self.iops_per_gib.map_or(u32::MAX, |ratio| ratio.saturating_mul(size_gib));
        *self.iops.start()..=by_size.clamp(*self.iops.start(), *self.iops.end())
    }
}

pub(super) fn nearest_iops(volume_type: &str, size_gib: u32, iops: u32) -> u32 {
    let allowed = limits(volume_type).map(|limits| limits.iops_at(size_gib));
    allowed.map_or(iops, |allowed| iops.clamp(*allowed.start(), *allowed.end()))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VolumeRole {
    Root,
    Data,
}

/// Refuses a change that EC2 is known to refuse.
pub fn check(from: &Spec, to: &Spec, role: VolumeRole) -> Result<(), Problem> {
    let Spec { size_gib, volume_type, .. } = to;
    let beyond = |message: String, hint: &str| Err(Problem::new(Code::OutOfLimits, message).hint(hint));
    if *size_gib < from.size_gib {
        let message = format!("a volume cannot shrink from {} to {size_gib} GiB", from.size_gib);
        return Err(Problem::new(Code::Shrink, message)
            .hint(format!("Give a size above {} GiB, or write `+{size_gib}` to add that much.", from.size_gib))
            .hint("To get a smaller disk, copy the data to a new volume."));
    }
    if role == VolumeRole::Root && matches!(volume_type.as_str(), "st1" | "sc1") {
        return beyond(format!("a root volume cannot be {volume_type}"), "Choose an SSD type, such as gp3.");
    }
    if to.iops.is_some() && !takes_iops(volume_type) {
        return beyond(format!("the IOPS of {volume_type} cannot be set"), "Leave out `--iops`, or add `--type gp3`.");
    }
    if to.throughput.is_some() && !takes_throughput(volume_type) {
        let hint = "Leave out `--throughput`, or add `--type gp3`.";
        return beyond(format!("the throughput of {volume_type} cannot be set"), hint);
    }
    let Some(limits) = limits(volume_type) else { return Ok(()) };
    if !limits.size_gib.contains(size_gib) {
        let message = format!("a {volume_type} volume holds {} GiB, not {size_gib}", span(&limits.size_gib));
        return beyond(message, "Choose a size in that range, or another `--type`: gp3 and io2 reach 65536 GiB.");
    }
    let allowed = limits.iops_at(*size_gib);
    if to.iops.is_none() && volume_type.starts_with("io") {
        let message = format!("an {volume_type} volume needs its IOPS stated");
        return beyond(message, "Give `--iops`, or Iops in the template.");
    }
    if let Some(iops) = to.iops.filter(|iops| !allowed.contains(iops)) {
        let message = format!("a {size_gib} GiB {volume_type} volume takes {} IOPS, not {iops}", span(&allowed));
        return beyond(message, "Choose `--iops` in that range. A larger volume may take more.");
    }
    let most = match to.iops {
        Some(iops) if volume_type == "gp3" => (iops / 4).min(2000),
        _ => 2000,
    };
    if let Some(throughput) = to.throughput.filter(|throughput| !(125..=most).contains(throughput)) {
        let message = format!("this {volume_type} volume takes 125 to {most} MiB/s, not {throughput}");
        return beyond(message, "Choose `--throughput` in that range. Each MiB/s needs 4 IOPS, up to 2000 MiB/s.");
    }
    Ok(())
}

fn span(range: &RangeInclusive<u32>) -> String {
    format!("{} to {}", range.start(), range.end())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(size_gib: u32, volume_type: &str, iops: Option<u32>, throughput: Option<u32>) -> Option<Code> {
        let to = Spec { size_gib, volume_type: volume_type.into(), iops, throughput };
        check(&Spec::new(2, "gp2", None, None), &to, VolumeRole::Root).err().map(|problem| problem.code)
    }

    #[test]
    fn the_edges_are_allowed() {
        assert_eq!(verdict(16_384, "gp2", None, None), None);
        assert_eq!(verdict(2, "gp3", Some(3000), Some(750)), None);
        assert_eq!(verdict(65_536, "gp3", Some(80_000), Some(2000)), None);
        assert_eq!(verdict(10, "io1", Some(500), None), None);
        assert_eq!(verdict(100_000, "gp9", Some(1), None), None);
    }

    #[test]
    fn beyond_them_is_refused() {
        assert_eq!(verdict(1, "gp2", None, None), Some(Code::Shrink));
        for refused in [
            verdict(16_385, "gp2", None, None),
            verdict(8, "gp2", Some(3000), None),
            verdict(8, "io2", Some(3000), Some(125)),
            verdict(8, "gp3", Some(4001), Some(125)),
            verdict(8, "gp3", Some(3000), Some(751)),
            verdict(10, "io1", Some(501), None),
            verdict(500, "st1", None, None),
        ] {
            assert_eq!(refused, Some(Code::OutOfLimits));
        }
    }
}
