//! The size and performance that EBS allows each volume type (DOC, botocore's `ModifyVolumeRequest`).

use std::ops::RangeInclusive;

use serde::Serialize;

use super::invalid_value;
use crate::sandbox::request::Params;
use crate::sandbox::wire::{ApiError, ApiResult};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Performance {
    pub size: u64,
    pub volume_type: String,
    pub iops: Option<u64>,
    pub throughput: Option<u64>,
}

/// What a call or a template asks for.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Requested {
    pub size: Option<u64>,
    pub volume_type: Option<String>,
    pub iops: Option<u64>,
    pub throughput: Option<u64>,
}

struct Limits {
    size: RangeInclusive<u64>,
    iops: Option<RangeInclusive<u64>>,
    iops_per_gib: u64,
}

fn limits(volume_type: &str) -> ApiResult<Limits> {
    let (size, iops, iops_per_gib) = match volume_type {
        "gp2" => (1..=16_384, None, 0),
        "gp3" => (1..=65_536, Some(3_000..=80_000), 500),
        "gp3a" => (1..=65_536, Some(1_000..=80_000), u64::MAX),
        "io1" => (4..=16_384, Some(100..=64_000), 50),
        "io2" => (4..=65_536, Some(100..=256_000), 1_000),
        "io2a" => (4..=65_536, Some(100..=256_000), u64::MAX),
        "st1" | "sc1" => (125..=16_384, None, 0),
        "standard" => (1..=1_024, None, 0),
        other => return Err(invalid_value(format!("Value ({other}) for parameter volumeType is invalid."))),
    };
    Ok(Limits { size, iops, iops_per_gib })
}

impl Requested {
    pub(super) fn from_call(params: &Params) -> ApiResult<Self> {
        Ok(Self {
            size: params.number("Size")?,
            volume_type: params.owned("VolumeType"),
            iops: params.number("Iops")?,
            throughput: params.number("Throughput")?,
        })
    }

    /// A launch raises gp3's IOPS to 3,000 and ignores IOPS where the type has none (DOC, cfn-lint's rules).
    pub fn forgiven(mut self) -> Self {
        match self.volume_type.as_deref() {
            Some("gp3") => self.iops = self.iops.map(|iops| iops.max(3_000)),
            None | Some("gp2" | "st1" | "sc1" | "standard") => self.iops = None,
            _ => {}
        }
        self
    }

    /// The result of asking this of a volume, or of none. On a change of type what is left out falls to the baseline:
    /// the API reference says so, and it is the worse of AWS's two accounts.
    pub fn applied_to(&self, present: Option<&Performance>) -> ApiResult<Performance> {
        let missing = || ApiError::new("MissingParameter", "The request must contain the parameter size or snapshotId");
        let size = self.size.or(present.map(|present| present.size)).ok_or_else(missing)?;
        let present_type = present.map(|present| present.volume_type.as_str());
        let volume_type = self.volume_type.as_deref().or(present_type).unwrap_or("gp2");
        let limits = limits(volume_type)?;
        if !limits.size.contains(&size) {
            let (least, most) = limits.size.into_inner();
            return Err(invalid_value(format!("Volume of {size}GiB is outside {least}-{most}GiB for {volume_type}")));
        }
        let general = volume_type.starts_with("gp3");
        let unsupported = |name| {
            let message = format!("The parameter {name} is not supported for {volume_type} volumes.");
            Err(ApiError::new("InvalidParameterCombination", message))
        };
        let iops = match limits.iops {
            None if self.iops.is_some() => return unsupported("iops"),
            None => (volume_type == "gp2").then(|| (size * 3).clamp(100, 16_000)),
            Some(range) => {
                let kept = present.filter(|_| present_type == Some(volume_type)).and_then(|present| present.iops);
                let iops = self.iops.or(kept).unwrap_or(3_000);
                check_range("iops", iops, &range)?;
                // gp3's baseline is exempt from the ratio (RECORDED-2).
                if iops > size.saturating_mul(limits.iops_per_gib) && !(general && iops <= 3_000) {
                    let (ratio, most) = (iops as f64 / size as f64, limits.iops_per_gib);
                    let message = format!("Iops to volume size ratio of {ratio:.6} is too high; maximum is {most}");
                    return Err(invalid_value(message));
                }
                Some(iops)
            }
        };
        if !general && self.throughput.is_some() {
            return unsupported("throughput");
        }
        let throughput =
            general.then(|| self.throughput.or(present.and_then(|present| present.throughput)).unwrap_or(125));
        if let (Some(throughput), Some(iops)) = (throughput, iops) {
            check_range("throughput", throughput, &(125..=2_000))?;
            if volume_type == "gp3" && throughput * 4 > iops {
                let ratio = throughput as f64 / iops as f64;
                return Err(invalid_value(format!(
                    "Throughput (MiBps) to iops ratio of {ratio:.6} is too high; maximum is 0.250000 MiBps per iops."
                )));
            }
        }
        Ok(Performance { size, volume_type: volume_type.into(), iops, throughput })
    }
}

/// The wording is RECORDED in aws-ebs-csi-driver.
fn check_range(name: &str, value: u64, range: &RangeInclusive<u64>) -> ApiResult<()> {
    let problem = match value {
        _ if value > *range.end() => format!("too high; maximum is {}", range.end()),
        _ if value < *range.start() => format!("too low; minimum is {}", range.start()),
        _ => return Ok(()),
    };
    Err(invalid_value(format!("Volume {name} of {value} is {problem}")))
}
