//! `Fn::GetStackOutput`, which CloudFormation reads again at every update.

use serde_json::Value;

use super::symbol::known_text;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StackOutput {
    pub stack: String,
    pub output: String,
    /// Absent for the region of the stack that reads the output.
    pub region: Option<String>,
    /// The role through which the output is read, as from another account.
    pub role: Option<String>,
}

impl StackOutput {
    /// `argument` has been evaluated. `None` if a part of it is not known.
    pub fn from_argument(argument: &Value) -> Option<Self> {
        let optional = |key: &str| match &argument[key] {
            Value::Null => Some(None),
            value => known_text(value).map(|text| Some(text.to_owned())),
        };
        Some(Self {
            stack: optional("StackName")??,
            output: optional("OutputName")??,
            region: optional("Region")?,
            role: optional("RoleArn")?,
        })
    }

    /// How a sentence calls the value. A `Scope` has it under this name among its parameters.
    pub fn name(&self) -> String {
        let region = self.region.as_ref().map(|region| format!(" in {region}")).unwrap_or_default();
        let role = self.role.as_ref().map(|role| format!(", read as {role}")).unwrap_or_default();
        format!("the output {} of stack {}{region}{role}", self.output, self.stack)
    }
}
