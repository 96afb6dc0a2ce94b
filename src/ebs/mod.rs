//! What an EBS volume can be: its settings, their limits and their price.

pub mod device;
mod limits;
mod price;
mod settings;
mod size;

use std::fmt;

pub use limits::{KNOWN_TYPES, VolumeRole, check};
pub use price::monthly_usd;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use settings::Settings;
pub use size::Size;

/// What a template calls size, type, IOPS and throughput.
pub type Keys = [&'static str; 4];
pub const MAPPING_KEYS: Keys = ["VolumeSize", "VolumeType", "Iops", "Throughput"];
pub const RESOURCE_KEYS: Keys = ["Size", "VolumeType", "Iops", "Throughput"];

/// The settings that ModifyVolume can change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Spec {
    pub size_gib: u32,
    pub volume_type: String,
    /// Absent for the types whose IOPS cannot be chosen.
    pub iops: Option<u32>,
    /// In MiB/s. Absent for the types whose throughput cannot be chosen.
    pub throughput: Option<u32>,
}

/// What the user asked of one volume. What is left out stays.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct VolumeRequest {
    pub size: Option<Size>,
    pub volume_type: Option<String>,
    pub iops: Option<u32>,
    pub throughput: Option<u32>,
    pub performance: Performance,
}

/// How fast a volume is once it has become gp3.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Performance {
    /// As fast as it was
    #[default]
    Same,
    /// 3,000 IOPS and 125 MiB/s, which cost nothing extra
    Baseline,
}

pub fn takes_iops(volume_type: &str) -> bool {
    !matches!(volume_type, "gp2" | "st1" | "sc1" | "standard")
}

pub fn takes_throughput(volume_type: &str) -> bool {
    volume_type.starts_with("gp3")
}

impl Spec {
    /// Drops the figures that EC2 reports but derives, such as the IOPS of gp2.
    pub fn new(size_gib: u32, volume_type: &str, iops: Option<u32>, throughput: Option<u32>) -> Self {
        Self {
            size_gib,
            volume_type: volume_type.to_owned(),
            iops: if takes_iops(volume_type) { iops } else { None },
            throughput: if takes_throughput(volume_type) { throughput } else { None },
        }
    }

    pub fn settings(&self) -> Settings {
        let Self { size_gib, volume_type, iops, throughput } = self.clone();
        Settings { size_gib: Some(size_gib), volume_type: Some(volume_type), iops, throughput }
    }

    /// With what a new gp3 volume gets where nothing is said.
    pub fn with_baseline(self) -> Self {
        if !takes_throughput(&self.volume_type) {
            return self;
        }
        Self { iops: self.iops.or(Some(3000)), throughput: self.throughput.or(Some(125)), ..self }
    }

    /// The absolute target. A new type is given the present performance, since EC2's defaults may be lower.
    pub fn granting(&self, asked: &VolumeRequest) -> Self {
        let size_gib = asked.size.map_or(self.size_gib, |size| size.applied_to(self.size_gib));
        let volume_type = asked.volume_type.clone().unwrap_or_else(|| self.volume_type.clone());
        let (iops, throughput) = if volume_type == self.volume_type {
            (self.iops, self.throughput)
        } else if asked.performance == Performance::Baseline && takes_throughput(&volume_type) {
            let baseline = Self::new(size_gib, &volume_type, None, None).with_baseline();
            (baseline.iops, baseline.throughput)
        } else {
            self.performance_as(&volume_type, size_gib, asked)
        };
        Self { size_gib, volume_type, iops: asked.iops.or(iops), throughput: asked.throughput.or(throughput) }
    }

    /// The IOPS and throughput that another type needs to be as fast.
    pub fn performance_as(
        &self,
        volume_type: &str,
        size_gib: u32,
        asked: &VolumeRequest,
    ) -> (Option<u32>, Option<u32>) {
        let nearest = |iops| limits::nearest_iops(volume_type, size_gib, iops);
        if !takes_throughput(volume_type) {
            let iops = if takes_iops(volume_type) { Some(nearest(self.delivered_iops())) } else { None };
            return (iops, None);
        }
        // gp3 gives at most 1 MiB/s for every 4 IOPS.
        let needed = asked.throughput.unwrap_or_else(|| self.delivered_throughput().clamp(125, 2000));
        let iops = nearest(self.delivered_iops().max(needed.saturating_mul(4)).max(3000));
        let throughput = needed.min(asked.iops.unwrap_or(iops) / 4).max(125);
        (Some(iops), Some(throughput))
    }

    /// gp2 counts with its burst of 3,000.
    pub fn delivered_iops(&self) -> u32 {
        match self.volume_type.as_str() {
            "gp2" => self.size_gib.saturating_mul(3).clamp(3000, 16_000),
            "st1" => 500,
            "sc1" => 250,
            _ => self.iops.unwrap_or(100),
        }
    }

    /// In MiB/s, bursts included. A small gp2's 128 counts as gp3's free 125.
    pub fn delivered_throughput(&self) -> u32 {
        let iops = self.iops.unwrap_or(0);
        match self.volume_type.as_str() {
            "gp2" if self.size_gib > 170 => 250,
            "gp2" => 125,
            "io1" if iops > 32_000 => (iops / 64).min(1000),
            "io1" => (iops / 4).min(500),
            "io2" | "io2a" => (iops / 4).min(4000),
            "st1" => (self.size_gib.saturating_mul(250) / 1024).min(500),
            "sc1" => (self.size_gib.saturating_mul(80) / 1024).min(250),
            _ => self.throughput.unwrap_or(90),
        }
    }

    /// Whether a volume with these settings has reached `target`.
    pub fn meets(&self, target: &Self) -> bool {
        self.size_gib == target.size_gib
            && self.volume_type == target.volume_type
            && target.iops.is_none_or(|iops| self.iops == Some(iops))
            && target.throughput.is_none_or(|throughput| self.throughput == Some(throughput))
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} GiB {}", self.size_gib, Settings { size_gib: None, ..self.settings() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn retyped(from: Spec, volume_type: &str) -> String {
        from.granting(&VolumeRequest { volume_type: Some(volume_type.into()), ..VolumeRequest::default() }).to_string()
    }

    #[test]
    fn a_new_type_keeps_the_present_performance() {
        assert_eq!(retyped(Spec::new(8, "gp2", Some(100), None), "gp3"), "8 GiB gp3, 3000 IOPS, 125 MiB/s");
        assert_eq!(retyped(Spec::new(500, "gp2", None, None), "gp3"), "500 GiB gp3, 3000 IOPS, 250 MiB/s");
        assert_eq!(retyped(Spec::new(2000, "gp2", None, None), "gp3"), "2000 GiB gp3, 6000 IOPS, 250 MiB/s");
        assert_eq!(retyped(Spec::new(400, "io1", Some(12_000), None), "gp3"), "400 GiB gp3, 12000 IOPS, 500 MiB/s");
        assert_eq!(retyped(Spec::new(100, "gp3", Some(5000), Some(300)), "io2"), "100 GiB io2, 5000 IOPS");
        assert_eq!(retyped(Spec::new(100, "gp3", Some(5000), Some(300)), "gp2"), "100 GiB gp2");
    }

    #[test]
    fn the_baseline_is_only_for_a_volume_that_becomes_gp3() {
        let asked = VolumeRequest {
            volume_type: Some("gp3".into()),
            performance: Performance::Baseline,
            ..VolumeRequest::default()
        };
        assert_eq!(
            Spec::new(2000, "gp2", None, None).granting(&asked).to_string(),
            "2000 GiB gp3, 3000 IOPS, 125 MiB/s"
        );
        let provisioned = Spec::new(100, "gp3", Some(9000), Some(500));
        assert_eq!(provisioned.granting(&asked), provisioned);
    }

    #[test]
    fn a_new_type_stays_within_its_own_limits() {
        assert_eq!(retyped(Spec::new(10, "gp3", Some(3000), Some(125)), "io1"), "10 GiB io1, 500 IOPS");
    }

    #[test]
    fn what_the_user_names_wins() {
        let asked = VolumeRequest { volume_type: Some("gp3".into()), iops: Some(3000), ..VolumeRequest::default() };
        let target = Spec::new(100, "io2", Some(20_000), None).granting(&asked);
        assert_eq!(target.to_string(), "100 GiB gp3, 3000 IOPS, 750 MiB/s");
    }
}
