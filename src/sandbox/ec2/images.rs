//! AMIs. Any id names one, so that templates written for the real world deploy.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::sandbox::request::Params;
use crate::sandbox::world::{World, digest};

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Image {
    pub root_device: String,
    pub size: u64,
    pub volume_type: String,
    pub windows: bool,
    pub deregistered: bool,
}

impl Default for Image {
    fn default() -> Self {
        Self {
            root_device: "/dev/xvda".into(),
            size: 8,
            volume_type: "gp3".into(),
            windows: false,
            deregistered: false,
        }
    }
}

impl Image {
    /// The root mapping's `Ebs` block, as a template would write it.
    pub fn root_ebs(&self, id: &str) -> Value {
        json!({
            "DeleteOnTermination": "true",
            "SnapshotId": format!("snap-0{}", digest(id, 16)),
            "VolumeSize": self.size.to_string(),
            "VolumeType": self.volume_type,
            "Encrypted": "false",
        })
    }
}

impl World {
    /// A deregistered AMI is left out, without an error (DOC).
    pub(super) fn describe_images(&self, params: &Params) -> Value {
        let mut ids = params.list("ImageId");
        ids.extend(params.filter_values("Filter", ("Name", "image-id"), "Value"));
        let describe = |id: &String| {
            let image = self.ec2.images.get(id).cloned().unwrap_or_default();
            let ebs = super::launch_templates::to_wire(&image.root_ebs(id));
            (!image.deregistered).then(|| {
                json!({
                    "imageId": id,
                    "imageState": "available",
                    "architecture": "x86_64",
                    "platform": image.windows.then_some("windows"),
                    "rootDeviceType": "ebs",
                    "rootDeviceName": image.root_device,
                    "blockDeviceMapping": [{"deviceName": image.root_device, "ebs": ebs}],
                })
            })
        };
        json!({"imagesSet": ids.iter().filter_map(describe).collect::<Value>()})
    }
}
