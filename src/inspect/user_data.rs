//! What a template says an instance's UserData is, as far as that can be worked out.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::deployed::Deployed;
use crate::schema::{LAUNCH_TEMPLATE, kind};
use crate::template::intrinsic::as_call;
use crate::template::symbol::Text;
use crate::template::{Path, Scope, floating_names, path, references};

impl Deployed {
    pub fn has_moving_user_data(&self, logical_id: &str) -> bool {
        has_moving_user_data(self.root(), &self.scope, logical_id)
    }
}

/// Whether the UserData holds a public address or an unversioned reference to SSM, which any update evaluates anew.
pub fn has_moving_user_data(root: &Value, scope: &Scope, logical_id: &str) -> bool {
    let used = references(&root["Resources"][logical_id]["Properties"]["UserData"]);
    used.iter().any(|found| found.attribute.as_ref().is_some_and(|name| name.starts_with("Public")))
        || stated_user_data(root, scope, logical_id).is_some_and(|text| !floating_names(&text).is_empty())
}

/// The decoded text, with its dynamic references as written and a symbol for each unknown part. Empty if there is none.
pub fn stated_user_data(root: &Value, scope: &Scope, logical_id: &str) -> Option<String> {
    let place = path!["Resources", logical_id, "Properties"]
        .extended(&user_data_property(kind(&root["Resources"][logical_id])));
    let Some(written) = scope.follow(root, &place).ok()?.find(root) else { return Some(String::new()) };
    match (scope.eval(root, written), as_call(written)) {
        (Some(Value::Null), _) => Some(String::new()),
        (Some(stated), _) => {
            let bytes = STANDARD.decode(stated.as_str()?.split_whitespace().collect::<String>()).ok()?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        }
        (None, Some(("Fn::Base64", inner))) => {
            let partial = scope.partial(root, inner);
            partial.as_str().filter(|text| Text::parse(text).only_symbol().is_none()).map(str::to_owned)
        }
        (None, _) => None,
    }
}

/// Where an instance or a launch template has its UserData, within its properties.
pub fn user_data_property(kind: &str) -> Path {
    if kind == LAUNCH_TEMPLATE { path!["LaunchTemplateData", "UserData"] } else { path!["UserData"] }
}
