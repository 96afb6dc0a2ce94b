//! What the list of rules gives the command line, the JSON output and its schema.

use std::borrow::Cow;
use std::sync::LazyLock;

use clap::ValueEnum;
use clap::builder::PossibleValue;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::definition::Definition;
use super::rule::Rule;
use super::rules::RULES;

pub fn definition_of(rule: Rule) -> &'static Definition {
    RULES.iter().find(|definition| definition.rule == rule).expect("every rule is in RULES")
}

impl Rule {
    pub fn name(self) -> String {
        definition_of(self).code.to_owned()
    }

    pub fn summary(self) -> String {
        definition_of(self).summary.to_owned()
    }

    pub fn remedy(self) -> &'static str {
        definition_of(self).remedy
    }
}

impl ValueEnum for Rule {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Rule>> = LazyLock::new(|| RULES.iter().map(|definition| definition.rule).collect());
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let definition = definition_of(*self);
        Some(PossibleValue::new(definition.code).help(definition.summary))
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(definition_of(*self).code)
    }
}

impl JsonSchema for Rule {
    fn schema_name() -> Cow<'static, str> {
        "Rule".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let codes =
            RULES.iter().map(|rule| json!({ "description": rule.summary, "type": "string", "const": rule.code }));
        json_schema!({
            "description": "The kind of a finding. Scripts and `--ignore` use these names, so they never change.",
            "oneOf": Vec::from_iter(codes),
        })
    }
}
