//! A stack's parameters and their constraints.

use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use super::{mangle, scalar, strings};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Parameter {
    pub value: String,
    /// What an SSM-typed parameter's key stood for when the template was submitted.
    pub resolved: Option<String>,
    pub no_echo: bool,
    #[serde(skip)]
    pub is_list: bool,
}

impl Parameter {
    /// What `Ref` gives.
    pub fn referenced(&self) -> Value {
        let text = self.resolved.as_ref().unwrap_or(&self.value);
        if self.is_list { text.split(',').map(str::trim).collect() } else { text.as_str().into() }
    }

    /// What the describe calls show (RECORDED, LocalStack test_no_echo_parameter).
    pub fn shown(&self, text: &str) -> String {
        if self.no_echo { "****".into() } else { mangle(text) }
    }
}

/// DOC, "Parameters section structure".
pub fn check_constraints(name: &str, declaration: &Value, parameter: &Parameter) -> Result<(), String> {
    let limit = |key: &str| scalar(&declaration[key]).and_then(|limit| limit.parse::<f64>().ok());
    let refuse = |rule: String| match declaration["ConstraintDescription"].as_str() {
        Some(description) => Err(format!("Parameter {name} failed to satisfy constraint: {description}")),
        None => Err(format!("Parameter '{name}' must {rule}")),
    };
    let values: Vec<&str> = match parameter.is_list && parameter.resolved.is_none() {
        true => parameter.value.split(',').map(str::trim).collect(),
        false => vec![&parameter.value],
    };
    let allowed = strings(&declaration["AllowedValues"]);
    // Java's patterns have features that this engine lacks; such a pattern is not enforced.
    let pattern = scalar(&declaration["AllowedPattern"]);
    let matcher = pattern.as_ref().and_then(|pattern| Regex::new(&format!("^(?:{pattern})$")).ok());
    for value in values {
        if !allowed.is_empty() && !allowed.iter().any(|allowed| allowed == value) {
            return refuse("be one of AllowedValues".into());
        }
        if matches!(declaration["Type"].as_str(), Some("Number" | "List<Number>")) {
            let Ok(number) = value.trim().parse::<f64>() else {
                return refuse("be a number.".into());
            };
            if let Some(least) = limit("MinValue").filter(|least| number < *least) {
                return refuse(format!("be a number not less than {least}"));
            }
            if let Some(most) = limit("MaxValue").filter(|most| number > *most) {
                return refuse(format!("be a number not greater than {most}"));
            }
            continue;
        }
        if matcher.as_ref().is_some_and(|matcher| !matcher.is_match(value)) {
            return refuse(format!("match pattern {}", pattern.unwrap_or_default()));
        }
        let length = value.chars().count() as f64;
        if let Some(least) = limit("MinLength").filter(|least| length < *least) {
            return refuse(format!("contain at least {least} characters"));
        }
        if let Some(most) = limit("MaxLength").filter(|most| length > *most) {
            return refuse(format!("contain at most {most} characters"));
        }
    }
    Ok(())
}
