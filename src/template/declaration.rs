//! What a template declares of its parameters, resources and transforms.

use serde_json::Value;

use super::scalar_text;

pub fn is_secret(declared: &Value) -> bool {
    scalar_text(&declared["NoEcho"]).is_some_and(|flag| flag.eq_ignore_ascii_case("true"))
}

/// Whether the parameter's value is the key of an SSM parameter, which CloudFormation looks up.
pub fn is_from_ssm(declared: &Value) -> bool {
    declared["Type"].as_str().is_some_and(|kind| kind.starts_with("AWS::SSM::Parameter::Value"))
}

/// Whether the parameter's value is a list, which is passed as comma-separated text.
pub fn is_list(declared: &Value) -> bool {
    declared["Type"].as_str().is_some_and(|kind| kind.contains("List"))
}

/// The parameter's `Default`, as the text that a deployment would pass.
pub fn default_of(declared: &Value) -> Option<String> {
    match &declared["Default"] {
        Value::Array(items) => Some(items.iter().filter_map(scalar_text).collect::<Vec<_>>().join(",")),
        other => scalar_text(other),
    }
}

/// Where in a CDK app the resource comes from.
pub fn construct_path<'a>(root: &'a Value, logical_id: &str) -> Option<&'a str> {
    root["Resources"][logical_id]["Metadata"]["aws:cdk:path"].as_str()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_default_is_the_text_that_a_deployment_would_pass() {
        for (declared, expected) in [
            (json!({"Default": "gp3"}), Some("gp3")),
            (json!({"Default": 8}), Some("8")),
            (json!({"Default": ["sg-1", 2]}), Some("sg-1,2")),
            (json!({"Type": "Number"}), None),
        ] {
            assert_eq!(default_of(&declared).as_deref(), expected, "{declared}");
        }
    }
}
