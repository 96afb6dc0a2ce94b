//! Drift detection for one instance. Only declared properties are compared, by their resolved values (DOC).

use serde_json::{Value, json};

use crate::sandbox::request::Params;
use crate::sandbox::template::scalar;
use crate::sandbox::wire::{ApiError, ApiResult, timestamp};
use crate::sandbox::world::World;

impl World {
    pub(super) fn detect_stack_resource_drift(&self, params: &Params) -> ApiResult {
        let (stack, name) = (&self.cfn.stacks[self.cfn.named_in(params)?], params.require("LogicalResourceId")?);
        let resource = stack.resources.get(name).filter(|resource| resource.kind == "AWS::EC2::Instance");
        let resource =
            resource.ok_or_else(|| ApiError::validation(format!("The sandbox cannot detect the drift of {name}")))?;
        let live = &self.ec2.instance(&resource.physical_id)?.attributes;
        let difference = |(property, actual): (&str, String)| {
            let expected = scalar(&resource.state.properties[property]).filter(|expected| *expected != actual)?;
            Some(json!({
                "PropertyPath": format!("/{property}"),
                "ExpectedValue": expected,
                "ActualValue": actual,
                "DifferenceType": "NOT_EQUAL",
            }))
        };
        let compared =
            [("InstanceType", live.instance_type.clone()), ("UserData", live.user_data.clone().unwrap_or_default())];
        let differences: Vec<Value> = compared.into_iter().filter_map(difference).collect();
        Ok(json!({"StackResourceDrift": {
            "StackId": stack.id,
            "LogicalResourceId": name,
            "PhysicalResourceId": resource.physical_id,
            "ResourceType": resource.kind,
            "StackResourceDriftStatus": if differences.is_empty() { "IN_SYNC" } else { "MODIFIED" },
            "PropertyDifferences": differences,
            "Timestamp": timestamp(self.now),
        }}))
    }
}
