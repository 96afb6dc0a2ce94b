//! What `aws cloudformation package` and `sam deploy` rewrite in a template before they deploy it.

use serde_json::Value;

use crate::schema::kind;
use crate::template::{Edit, Path, apply_to_value, path};

/// The properties that may name a local file, by resource type.
fn uploaded_properties(kind: &str) -> &'static [&'static str] {
    match kind.strip_prefix("AWS::").unwrap_or_default() {
        "ApiGateway::RestApi" | "ApiGatewayV2::Api" => &["BodyS3Location"],
        "AppSync::FunctionConfiguration" | "AppSync::Resolver" => {
            &["CodeS3Location", "RequestMappingTemplateS3Location", "ResponseMappingTemplateS3Location"]
        }
        "AppSync::GraphQLSchema" | "StepFunctions::StateMachine" => &["DefinitionS3Location"],
        "CloudFormation::ModuleVersion" => &["ModulePackage"],
        "CloudFormation::ResourceVersion" => &["SchemaHandlerPackage"],
        "CloudFormation::Stack" | "CloudFormation::StackSet" => &["TemplateURL"],
        "CodeCommit::Repository" => &["Code.S3"],
        "ElasticBeanstalk::ApplicationVersion" => &["SourceBundle"],
        "Glue::Job" => &["Command.ScriptLocation"],
        "Lambda::Function" => &["Code", "Code.ImageUri"],
        "Lambda::LayerVersion" => &["Content"],
        "Serverless::Api" | "Serverless::HttpApi" | "Serverless::StateMachine" => &["DefinitionUri"],
        "Serverless::Application" => &["Location"],
        "Serverless::Function" => &["CodeUri", "ImageUri"],
        "Serverless::GraphQLApi" => &["SchemaUri"],
        "Serverless::LayerVersion" => &["ContentUri"],
        _ => &[],
    }
}

/// `source`, with each local path replaced by what `deployed` has in its place.
pub fn as_packaged(source: &Value, deployed: &Value) -> Value {
    let mut places = vec![path!["Globals", "Function", "CodeUri"]];
    let mut notes = Vec::new();
    for (logical_id, resource) in source["Resources"].as_object().into_iter().flatten() {
        // SAM notes in the `Metadata` of what it packages which resource that was.
        notes.extend(["SamResourceId", "SamNormalized"].map(|key| path!["Resources", logical_id, "Metadata", key]));
        for property in uploaded_properties(kind(resource)) {
            let properties = path!["Resources", logical_id, "Properties"];
            places.push(property.split('.').fold(properties, |place, key| place.join(key)));
        }
    }
    // A function without a path is packaged from the template's own directory.
    places.retain(|place| place.find(source).is_none_or(is_local_path));
    places.extend(notes.into_iter().filter(|note| note.find(deployed).is_some()));
    let as_deployed = |path: Path| match path.find(deployed) {
        Some(value) => Some(Edit::Set { value: value.clone(), path }),
        None if path.find(source).is_some() => Some(Edit::Remove { path }),
        None => None,
    };
    let edits: Vec<_> = places.into_iter().filter_map(as_deployed).collect();
    apply_to_value(source, &edits).unwrap_or_else(|_| source.clone())
}

fn is_local_path(node: &Value) -> bool {
    node.as_str().is_some_and(|text| !text.contains("://"))
}
