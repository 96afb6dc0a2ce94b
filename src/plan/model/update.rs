//! The last update of a deployment, as the user asked for it. What is sent is worked out just before.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::options::Bucket;
use crate::aws::StackSettings;
use crate::digest::digest;
use crate::judge::Allowed;
use crate::plan::stages::INLINE_LIMIT;
use crate::problem::{Code, Problem};
use crate::template::Template;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Update {
    pub template: String,
    /// Every other parameter keeps its value.
    pub values: BTreeMap<String, String>,
    /// The `NoEcho` parameters that are given a value. The values are never stored.
    pub secrets: BTreeSet<String>,
    pub capabilities: Vec<String>,
    pub settings: StackSettings,
    pub allowed: Allowed,
    /// Where the template is uploaded, whatever its size, and stays.
    pub bucket: Option<Bucket>,
    pub force_upload: bool,
    /// Whether a run has given the stack a template of its own making before this.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub follows_edits_in_place: bool,
}

/// The same text has the same key, so it is uploaded once.
pub fn upload_key(bucket: &Bucket, template: &Template) -> String {
    format!("{}{:.32}.template", bucket.prefix, digest(template.text()))
}

pub fn check_can_be_sent(update: &Update, template: &Template) -> Result<(), Problem> {
    if update.bucket.is_some() || template.text().len() <= INLINE_LIMIT {
        return Ok(());
    }
    Err(Problem::new(Code::NeedsBucket, "the template is too large to send without S3")
        .detail(format!("It has {} bytes, and CloudFormation allows {INLINE_LIMIT} inline.", template.text().len()))
        .hint("Name a bucket in the stack's region with `--s3-bucket`."))
}
