//! What `render` is asked for, and what that comes to for each volume.

use std::collections::{BTreeMap, BTreeSet};

use super::declared::{Device, is_root_name};
use crate::ebs::{Settings, VolumeRequest};
use crate::plan::DeviceChoice;
use crate::problem::{Code, Problem};

/// What the user asks, and the parameters and pseudo parameters that they know.
#[derive(Default)]
pub struct RenderRequest {
    pub resources: Vec<String>,
    pub devices: Vec<DeviceChoice>,
    pub asked: VolumeRequest,
    pub parameters: BTreeMap<String, String>,
    /// The parameters that have a value which only another tool can work out, and so not their `Default`.
    pub unknown: BTreeSet<String>,
    pub has_parameters_file: bool,
    pub parameterize: bool,
}

/// One volume that changes.
pub struct VolumeTarget {
    /// The instance, or the `AWS::EC2::Volume`.
    pub logical_id: String,
    /// `None` for an `AWS::EC2::Volume`.
    pub device: Option<Device>,
    /// The present size, if the target was worked out from it.
    pub grown_from: Option<u32>,
    pub to: Settings,
}

impl VolumeTarget {
    pub fn label(&self) -> String {
        match &self.device {
            Some(device) => format!("{device} of {}", self.logical_id),
            None => self.logical_id.clone(),
        }
    }

    /// Whether this is a root volume, as far as the device's name can tell.
    pub(super) fn is_root(&self) -> bool {
        match &self.device {
            Some(Device::Named(name)) => is_root_name(&name.to_string()),
            Some(Device::Root) => true,
            Some(Device::Only) | None => false,
        }
    }
}

pub fn needs_a_plan(code: Code, message: String) -> Problem {
    Problem::new(code, message)
        .hint("With access to the stack, `resize --plan-out FILE` finds out, and `render --plan FILE` uses that.")
}
