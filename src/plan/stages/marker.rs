//! The resource that marks an open run.

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const MARKER: &str = "CfnInplaceMarker";
pub const MARKER_TYPE: &str = "AWS::CloudFormation::WaitConditionHandle";

/// Stands for the record in the texts that the record itself describes.
pub const BLANK: &str = "cfn-inplace:0:blank";

/// Patterns, not a parser, since a template with `?` for its lost characters may no longer parse.
static FIELDS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        r#"CfnInplaceRun\W+([\w-]+)"#,
        r#"CfnInplaceStartedBy\W+([\w+=,.@:/-]*\w)"#,
        r#"CfnInplaceRecord\W+(cfn-inplace:\d+:[\w+/=]+)"#,
    ]
    .map(|pattern| Regex::new(pattern).expect("the pattern is a valid constant"))
});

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

    /// The marker in a stored template.
    pub fn find(stored: &str) -> Option<Self> {
        let [run, started_by, record] = FIELDS.each_ref().map(|field| Some(field.captures(stored)?[1].to_owned()));
        Some(Self { run: run?, started_by: started_by?, record: record? })
    }
}
