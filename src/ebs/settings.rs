//! A volume's settings, as far as they are known or given.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{MAPPING_KEYS, Spec, takes_throughput};

/// Some of a volume's settings. As the arguments of a ModifyVolume, what is absent stays.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Settings {
    pub size_gib: Option<u32>,
    pub volume_type: Option<String>,
    pub iops: Option<u32>,
    pub throughput: Option<u32>,
}

impl Settings {
    /// What differs. A new type restates the performance, which would otherwise fall to its baseline.
    pub fn between(from: &Self, to: &Self) -> Self {
        let retyped = from.volume_type != to.volume_type;
        Self {
            size_gib: if from.size_gib != to.size_gib { to.size_gib } else { None },
            volume_type: if retyped { to.volume_type.clone() } else { None },
            iops: if retyped || from.iops != to.iops { to.iops } else { None },
            throughput: if retyped || from.throughput != to.throughput { to.throughput } else { None },
        }
    }

    /// In the order of `Keys`.
    pub fn values(&self) -> [Option<Value>; 4] {
        let number = |number: Option<u32>| number.map(Value::from);
        [number(self.size_gib), self.volume_type.clone().map(Value::from), number(self.iops), number(self.throughput)]
    }

    /// The value under one of the `MAPPING_KEYS`.
    pub fn text_of(&self, key: &str) -> Option<String> {
        let (_, value) = MAPPING_KEYS.into_iter().zip(self.values()).find(|(name, _)| *name == key)?;
        value.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }

    /// Whether a template's value gives what the volume has. EC2 raises a lower figure to gp3's 3,000 IOPS at launch.
    pub fn agrees_with(&self, key: &str, stated: &str) -> bool {
        let was_raised = key == "Iops" && self.is_default(key) && stated.parse().is_ok_and(|iops: u32| iops < 3000);
        was_raised || self.text_of(key).is_none_or(|live| live == stated)
    }

    /// Whether `key` is a performance value that a volume of this type has if nothing is said.
    pub fn is_default(&self, key: &str) -> bool {
        let is_at_baseline =
            key == "Iops" && self.iops == Some(3000) || key == "Throughput" && self.throughput == Some(125);
        is_at_baseline && self.volume_type.as_deref().is_some_and(takes_throughput)
    }

    /// `size_gib` and `volume_type` stand in for a size and a type that are not known.
    pub fn assuming(&self, size_gib: u32, volume_type: &str) -> Spec {
        let volume_type = self.volume_type.as_deref().unwrap_or(volume_type).to_owned();
        Spec { size_gib: self.size_gib.unwrap_or(size_gib), volume_type, iops: self.iops, throughput: self.throughput }
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.size_gib.map(|size| format!("{size} GiB")),
            self.volume_type.clone(),
            self.iops.map(|iops| format!("{iops} IOPS")),
            self.throughput.map(|throughput| format!("{throughput} MiB/s")),
        ];
        f.write_str(&Vec::from_iter(parts.into_iter().flatten()).join(", "))
    }
}
