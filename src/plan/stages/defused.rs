//! A template that is only previewed, to learn whether CloudFormation takes it.

use serde_json::json;

use super::editing::edited;
use crate::problem::Problem;
use crate::template::intrinsic::one_or_many;
use crate::template::{Edit, Template, path};

const FUSE: &str = "CfnInplaceDoNotExecute";

/// As it stands, `template` would replace the resources `endangered`. So in case the preview is left behind and
/// executed, those resources wait for a signal that never comes.
pub fn defused<'a>(template: &Template, endangered: impl IntoIterator<Item = &'a String>) -> Result<Template, Problem> {
    let fuse = json!({
        "Type": "AWS::CloudFormation::WaitCondition",
        "CreationPolicy": { "ResourceSignal": { "Timeout": "PT1M" } },
    });
    let mut edits = vec![Edit::Set { path: path!["Resources", FUSE], value: fuse }];
    for id in endangered.into_iter().filter(|id| template.get(&path!["Resources", *id]).is_some()) {
        let path = path!["Resources", id, "DependsOn"];
        let names = template.get(&path).into_iter().flat_map(one_or_many).cloned();
        edits.push(Edit::Set { value: names.chain([FUSE.into()]).collect(), path });
        edits.push(Edit::Set { path: path!["Resources", id, "UpdateReplacePolicy"], value: "Retain".into() });
    }
    edited(template, &edits)
}
