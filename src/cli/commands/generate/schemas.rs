//! The JSON Schemas of all that the tool prints and stores.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::{Generated, GeneratedFile};
use crate::check::CheckReport;
use crate::cli::commands::grow_filesystem::Grown;
use crate::cli::commands::lock::Locks;
use crate::cli::commands::status::Runs;
use crate::cli::commands::{iam_policy, render};
use crate::cli::flows::{CaughtUp, Planned};
use crate::cli::ui::{Deployments, FleetReport, Output, Report};
use crate::run::{Envelope, State};
use crate::selftest::SelftestReport;
use crate::session::fleet::{Fleet, FleetPlan};
use crate::session::{Listing, SavedPlan};

#[derive(JsonSchema)]
struct NoFields {}

pub fn documents() -> [GeneratedFile; 5] {
    [
        ("output", "What cfn-inplace prints with --json", output()),
        ("plan", "A plan saved by cfn-inplace", stored::<SavedPlan>()),
        ("state", "The state file of a cfn-inplace run", stored::<State>()),
        ("fleet", "The state file of a cfn-inplace fleet", stored::<Fleet>()),
        ("fleet-plan", "The plan of a cfn-inplace fleet", stored::<FleetPlan>()),
    ]
    .map(|(name, title, mut schema)| {
        schema.insert("title".to_owned(), title.into());
        let text = serde_json::to_string_pretty(&schema).unwrap_or_default() + "\n";
        (format!("{name}.schema.json"), text)
    })
}

/// Describes what can be read, so that a file from an earlier release is valid too.
fn stored<T: JsonSchema>() -> Schema {
    SchemaSettings::draft2020_12().for_deserialize().into_generator().into_root_schema_for::<Envelope<T>>()
}

/// The sets of fields that each command can add to those of `Output`.
fn fields_by_command(types: &mut SchemaGenerator) -> Vec<(&'static str, Vec<Schema>)> {
    let report = types.subschema_for::<Report>();
    let planned = types.subschema_for::<Planned>();
    let deployments = types.subschema_for::<Deployments>();
    let locks = types.subschema_for::<Locks>();
    let fleet = types.subschema_for::<FleetReport>();
    let caught_up = types.subschema_for::<CaughtUp>();
    vec![
        ("resize", vec![report.clone(), planned.clone(), caught_up.clone(), fleet.clone()]),
        ("sync", vec![report.clone(), planned.clone(), caught_up.clone(), fleet.clone()]),
        ("add-volume", vec![report.clone(), planned.clone(), caught_up.clone()]),
        ("security-groups", vec![report.clone(), planned.clone(), caught_up]),
        ("resume", vec![report.clone(), fleet.clone()]),
        ("abort", vec![report.clone(), fleet]),
        ("recover", vec![report.clone()]),
        ("demo", vec![report.clone()]),
        ("apply", vec![report.clone(), planned, deployments.clone()]),
        ("deploy", vec![report, deployments]),
        ("lock", vec![locks.clone()]),
        ("unlock", vec![locks]),
        ("grow-filesystem", vec![types.subschema_for::<Grown>()]),
        ("status", vec![types.subschema_for::<Runs>()]),
        ("list", vec![types.subschema_for::<Listing>()]),
        ("check", vec![types.subschema_for::<CheckReport>()]),
        ("render", vec![types.subschema_for::<render::Rendered>()]),
        ("iam-policy", vec![types.subschema_for::<iam_policy::PrintedPolicy>()]),
        ("selftest", vec![types.subschema_for::<SelftestReport>()]),
        ("generate", vec![types.subschema_for::<Generated>()]),
    ]
}

/// One document, since the commands share most types. `#/$defs/COMMAND` is a command's own schema.
fn output() -> Schema {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let dialect = settings.meta_schema.clone();
    let mut types = settings.into_generator();
    let common = types.subschema_for::<Output<NoFields>>();
    let bare = json_schema!({
        "description": "A command that ends early has only `status`, `exit_code` and `error`.",
        "maxProperties": 3,
    });
    let mut commands: Vec<(&str, Value)> = fields_by_command(&mut types)
        .into_iter()
        .map(|(name, fields)| (name, json!({"allOf": [common], "anyOf": ([fields, vec![bare.clone()]].concat())})))
        .collect();
    commands.push(("sandbox", json!({"anyOf": [sandbox_greeting(), common]})));

    let any: Vec<_> = commands.iter().map(|(name, _)| json!({"$ref": format!("#/$defs/{name}")})).collect();
    let commands = commands.into_iter().map(|(name, schema)| (name.to_owned(), schema));
    let definitions: Value = commands.chain(types.take_definitions(true)).collect();
    json_schema!({"$schema": dialect, "anyOf": any, "$defs": definitions})
}

/// The sandbox prints this as it starts, and then keeps running.
fn sandbox_greeting() -> Value {
    json!({
        "type": "object",
        "properties": {
            "endpoint": {"type": "string"},
            "region": {"type": "string"},
            "stack": {"type": ["string", "null"]},
            "environment": {"type": "object", "additionalProperties": {"type": "string"}},
        },
        "required": ["endpoint", "region", "stack", "environment"],
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn every_command_has_a_schema() {
        let schema = output().to_value();
        let program = Cli::command();
        let names = program.get_subcommands().map(clap::Command::get_name);
        assert_eq!(Vec::from_iter(names.filter(|name| schema["$defs"].get(name).is_none())), [""; 0]);
    }
}
