//! The resource that marks an open run.

use regex::{Regex, regex};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const MARKER_TYPE: &str = "AWS::CloudFormation::WaitConditionHandle";

/// Stands for the record in the texts that the record itself describes.
pub const BLANK: &str = "cfn-inplace:0:blank";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Marker {
    pub run: String,
    pub started_by: String,
    /// `cfn-inplace:<version>:<base64 of zlib of JSON>`.
    pub record: String,
}

impl Marker {
    /// For a run that a person carries out by hand.
    pub fn without_record(run: &str, started_by: &str) -> Self {
        Self { run: run.to_owned(), started_by: started_by.to_owned(), record: BLANK.to_owned() }
    }

    pub fn resource(&self) -> Value {
        json!({
            "Type": MARKER_TYPE,
            "Metadata": {
                "Note": "cfn-inplace is changing this stack. Do not deploy until this resource is gone.",
                "CfnInplaceRun": self.run,
                "CfnInplaceStartedBy": self.started_by,
                "CfnInplaceRecord": self.record,
            },
        })
    }

    /// The marker in a stored template. Patterns find it, since a template with `?` for its lost characters may no
    /// longer parse.
    pub fn find(stored: &str) -> Option<Self> {
        let field = |pattern: &Regex| Some(pattern.captures(stored)?[1].to_owned());
        Some(Self {
            run: field(regex!(r"CfnInplaceRun\W+([\w-]+)"))?,
            started_by: field(regex!(r"CfnInplaceStartedBy\W+([\w+=,.@:/-]*\w)"))?,
            record: field(regex!(r"CfnInplaceRecord\W+(cfn-inplace:\d+:[\w+/=]+)"))?,
        })
    }
}
