//! Intrinsic functions and conditions (DOC, "Intrinsic function reference").

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use super::references::{Piece, Reference, pieces, references};
use super::{entries, function, items, scalar, strings};

/// What a preview has for a value that only execution gives (RECORDED, aws-cdk#38829).
pub const UNKNOWN: &str = "{{changeSet:KNOWN_AFTER_APPLY}}";
/// Part of every made-up value. Such a value has no true shape, so any function accepts it.
pub const MADE_UP: &str = "simulated";

/// A processed template with its parameters bound.
#[derive(Debug, Default)]
pub struct Template {
    pub root: Value,
    /// What `Ref` gives for each parameter and pseudo parameter.
    pub values: BTreeMap<String, Value>,
    pub conditions: BTreeMap<String, bool>,
    /// The resources whose condition holds, each after those that it depends on.
    pub order: Vec<String>,
}

/// The arguments of an `Fn::GetStackOutput`.
pub struct StackOutput {
    pub stack: String,
    pub output: String,
    pub region: Option<String>,
    pub role: Option<String>,
}

/// What lies outside the template.
pub trait Outside {
    fn resource(&self, reference: &Reference) -> Result<Value, String>;
    fn export(&self, name: &str) -> Result<String, String>;
    fn stack_output(&self, wanted: &StackOutput) -> Result<String, String>;
    fn dynamic_references(&self, text: &str) -> Result<String, String>;
}

/// The outside as conditions and transforms have it: out of reach.
pub(super) struct Nothing;

impl Outside for Nothing {
    fn resource(&self, reference: &Reference) -> Result<Value, String> {
        Err(format!(
            "Template format error: Unresolved dependencies [{}]. Cannot reference resources here",
            reference.name
        ))
    }

    fn export(&self, _: &str) -> Result<String, String> {
        Err("Template error: Cannot use Fn::ImportValue here".into())
    }

    fn stack_output(&self, _: &StackOutput) -> Result<String, String> {
        Err("Template error: Cannot use Fn::GetStackOutput here".into())
    }

    fn dynamic_references(&self, text: &str) -> Result<String, String> {
        Ok(text.into())
    }
}

impl Template {
    /// Decides the conditions, and refuses what CloudFormation refuses on submission.
    pub fn bind(root: Value, values: BTreeMap<String, Value>) -> Result<Self, String> {
        let mut template = Self { root, values, ..Self::default() };
        let evaluator = Evaluator { template: &template, outside: &Nothing };
        let decided = entries(&template.root["Conditions"])
            .map(|(name, _)| Ok((name.clone(), evaluator.condition(name, 0)?)))
            .collect::<Result<_, String>>()?;
        template.conditions = decided;
        template.check_structure()?;
        template.check_references("Resources")?;
        template.check_references("Outputs")?;
        template.order = template.sort()?;
        Ok(template)
    }

    pub fn resource(&self, name: &str) -> &Value {
        &self.root["Resources"][name]
    }

    /// The members of `Resources` or `Outputs` whose condition holds.
    pub fn active(&self, section: &str) -> impl Iterator<Item = (&String, &Value)> {
        entries(&self.root[section]).filter(|(_, definition)| self.is_active(definition))
    }

    fn is_active(&self, definition: &Value) -> bool {
        let holds = |name| self.conditions.get(name) == Some(&true);
        !definition.is_null() && definition["Condition"].as_str().is_none_or(holds)
    }

    /// The resources that an expression's selected branches refer to.
    pub fn resources_in(&self, expression: &Value) -> BTreeSet<Reference> {
        let mut found = references(expression, &self.conditions);
        found.retain(|reference| !self.values.contains_key(&reference.name));
        found
    }

    fn check_structure(&self) -> Result<(), String> {
        let refuse = |reason: String| Err(format!("Template format error: {reason}"));
        // RECORDED, LocalStack test_missing_resources_block.
        if entries(&self.root["Resources"]).next().is_none() {
            return refuse("At least one Resources member must be defined.".into());
        }
        // DOC, "CloudFormation quotas".
        for (section, most) in [("Resources", 500), ("Outputs", 200), ("Parameters", 200)] {
            let count = entries(&self.root[section]).count();
            if count > most {
                return refuse(format!("Number of {section}, {count}, is greater than maximum allowed, {most}"));
            }
        }
        for (section, required) in [("Resources", "Type"), ("Outputs", "Value")] {
            for (name, definition) in entries(&self.root[section]) {
                if name.is_empty() || !name.chars().all(|character| character.is_ascii_alphanumeric()) {
                    return refuse(format!("{section} name {name} is non alphanumeric."));
                }
                if definition.get(required).is_none() {
                    return refuse(format!(
                        "[/{section}/{name}] Every {section} object must contain a {required} member."
                    ));
                }
                if let Some(condition) = definition["Condition"].as_str().filter(|c| !self.conditions.contains_key(*c))
                {
                    return refuse(format!("Unresolved condition dependency {condition} in {name}"));
                }
            }
        }
        Ok(())
    }

    /// RECORDED, LocalStack test_dependent_ref and test_output_reference_to_skipped_resource. A name that is not in the
    /// template is refused even in a branch that is not taken (INFERRED).
    fn check_references(&self, section: &str) -> Result<(), String> {
        let mut unresolved = BTreeSet::new();
        for (_, definition) in entries(&self.root[section]) {
            let anywhere = references(definition, &BTreeMap::new()).into_iter();
            let anywhere = anywhere.filter(|used| used.attribute.is_some() || !self.values.contains_key(&used.name));
            let named = anywhere.map(|used| used.name).chain(strings(&definition["DependsOn"]));
            unresolved.extend(named.filter(|name| self.resource(name).is_null()));
            if self.is_active(definition) {
                let used = self.resources_in(definition).into_iter().map(|used| used.name);
                unresolved.extend(used.filter(|name| !self.is_active(self.resource(name))));
            }
        }
        if unresolved.is_empty() {
            return Ok(());
        }
        let names = Vec::from_iter(unresolved).join(", ");
        Err(format!(
            "Template format error: Unresolved resource dependencies [{names}] in the {section} block of the template"
        ))
    }

    fn sort(&self) -> Result<Vec<String>, String> {
        let needs = |definition: &Value| -> Vec<String> {
            let used = self.resources_in(definition).into_iter().map(|used| used.name);
            used.chain(strings(&definition["DependsOn"])).filter(|name| self.is_active(self.resource(name))).collect()
        };
        let mut waiting: Vec<_> = self.active("Resources").map(|(name, body)| (name, needs(body))).collect();
        let (mut order, mut placed) = (Vec::new(), BTreeSet::new());
        while !waiting.is_empty() {
            let before = order.len();
            waiting.retain(|(name, needs)| {
                let ready = needs.iter().all(|need| placed.contains(need));
                if ready {
                    placed.insert(*name);
                    order.push(name.to_string());
                }
                !ready
            });
            if order.len() == before {
                let names: Vec<&str> = waiting.iter().map(|(name, _)| name.as_str()).collect();
                return Err(format!("Circular dependency between resources: [{}]", names.join(", ")));
            }
        }
        Ok(order)
    }
}

pub struct Evaluator<'a> {
    pub template: &'a Template,
    pub outside: &'a dyn Outside,
}

impl Evaluator<'_> {
    /// The expression's value, with every scalar as a string. `AWS::NoValue` is null, and leaves its collection.
    pub fn value(&self, expression: &Value) -> Result<Value, String> {
        let mut value = self.evaluate(expression)?;
        self.resolve_strings(&mut value)?;
        Ok(value)
    }

    pub fn text(&self, expression: &Value) -> Result<String, String> {
        let value = self.evaluate(expression)?;
        scalar(&value).ok_or_else(|| format!("Template error: expected a string, but {expression} gives {value}"))
    }

    fn resolve_strings(&self, value: &mut Value) -> Result<(), String> {
        match value {
            Value::String(text) => *text = self.outside.dynamic_references(text)?,
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.resolve_strings(item))?,
            Value::Object(fields) => fields.values_mut().try_for_each(|field| self.resolve_strings(field))?,
            _ => {}
        }
        Ok(())
    }

    fn evaluate(&self, expression: &Value) -> Result<Value, String> {
        if let Some((name, argument)) = function(expression) {
            return self.call(name, argument);
        }
        Ok(match expression {
            Value::Array(items) => {
                let values: Vec<Value> = items.iter().map(|item| self.evaluate(item)).collect::<Result<_, _>>()?;
                values.into_iter().filter(|value| !value.is_null()).collect()
            }
            Value::Object(fields) => {
                let evaluated = fields.iter().map(|(name, field)| Ok((name.clone(), self.evaluate(field)?)));
                let mut fields = evaluated.collect::<Result<Map<_, _>, String>>()?;
                fields.retain(|_, value| !value.is_null());
                Value::Object(fields)
            }
            other => scalar(other).into(),
        })
    }

    fn call(&self, name: &str, argument: &Value) -> Result<Value, String> {
        Ok(match (name, items(argument)) {
            ("Ref", [name]) => self.follow(&Reference { name: self.text(name)?, attribute: None })?,
            ("Fn::GetAtt", path) => {
                let path: Vec<String> = path.iter().map(|part| self.text(part)).collect::<Result<_, _>>()?;
                self.outside.resource(&Reference::dotted(&path.join(".")))?
            }
            ("Fn::Sub", [text]) => self.substitute(&self.text(text)?, &Value::Null)?.into(),
            ("Fn::Sub", [text, variables]) => self.substitute(&self.text(text)?, variables)?.into(),
            ("Fn::If", [Value::String(condition), yes, no]) => {
                self.evaluate(if self.condition(condition, 0)? { yes } else { no })?
            }
            ("Fn::Join", [separator, list]) => match self.evaluate(list)? {
                Value::Array(parts) if parts.iter().all(Value::is_string) => {
                    strings(&Value::Array(parts)).join(&self.text(separator)?).into()
                }
                other => shapeless(&other).ok_or("Template error: every Fn::Join object requires a list of strings")?,
            },
            ("Fn::Split", [separator, text]) => self.text(text)?.split(&self.text(separator)?).collect(),
            ("Fn::Select", [index, list]) => self.select(&self.text(index)?, list)?,
            ("Fn::FindInMap", [map, top, second, rest @ ..]) => {
                let (map, top, second) = (self.text(map)?, self.text(top)?, self.text(second)?);
                let found = self.template.root["Mappings"][&map][&top].get(&second);
                let missing = || format!("Template error: Unable to get mapping for {map}::{top}::{second}");
                self.evaluate(found.or(rest.first().and_then(|rest| rest.get("DefaultValue"))).ok_or_else(missing)?)?
            }
            ("Fn::Base64", [text]) => {
                BASE64_STANDARD.encode(self.outside.dynamic_references(&self.text(text)?)?).into()
            }
            ("Fn::GetAZs", _) => {
                let region = self.template.values.get("AWS::Region").and_then(scalar).unwrap_or_default();
                ('a'..='f').map(|zone| format!("{region}{zone}")).collect()
            }
            ("Fn::Cidr", [block, count, bits]) => {
                let block = self.text(block)?;
                let blocks = cidr(&block, &self.text(count)?, &self.text(bits)?);
                blocks.or_else(|| shapeless(&block.into())).ok_or("Template error: Fn::Cidr has invalid arguments")?
            }
            ("Fn::ImportValue", [name]) => self.outside.export(&self.text(name)?)?.into(),
            ("Fn::Length", _) => items(&self.evaluate(argument)?).len().to_string().into(),
            ("Fn::ToJsonString", _) => self.evaluate(argument)?.to_string().into(),
            ("Fn::GetStackOutput", [arguments]) => self.stack_output(arguments)?.into(),
            ("Fn::Transform", _) => MADE_UP.into(),
            _ => return Err(format!("Template Error: Encountered unsupported function or arguments: {name}")),
        })
    }

    fn stack_output(&self, arguments: &Value) -> Result<String, String> {
        let arguments = self.evaluate(arguments)?;
        let required =
            |name: &str| scalar(&arguments[name]).ok_or(format!("Template error: Fn::GetStackOutput requires {name}"));
        self.outside.stack_output(&StackOutput {
            stack: required("StackName")?,
            output: required("OutputName")?,
            region: scalar(&arguments["Region"]),
            role: scalar(&arguments["RoleArn"]),
        })
    }

    fn follow(&self, reference: &Reference) -> Result<Value, String> {
        match self.template.values.get(&reference.name) {
            Some(value) if reference.attribute.is_none() => Ok(value.clone()),
            _ => self.outside.resource(reference),
        }
    }

    fn substitute(&self, text: &str, variables: &Value) -> Result<String, String> {
        let resolve = |piece| match piece {
            Piece::Text(text) => Ok(text.to_string()),
            Piece::Variable(name) => {
                let value = match variables.get(name) {
                    Some(expression) => self.evaluate(expression)?,
                    None => self.follow(&Reference::dotted(name))?,
                };
                let text = if value.is_null() { Some(String::new()) } else { scalar(&value) };
                text.ok_or_else(|| format!("Template error: variable {name} in Fn::Sub does not resolve to a string"))
            }
        };
        pieces(text).into_iter().map(resolve).collect()
    }

    fn select(&self, index: &str, list: &Value) -> Result<Value, String> {
        let position = index.parse::<usize>().ok();
        // An `AWS::NoValue` leaves the list before the index counts (RECORDED-2, aws-cdk#19680).
        let mut present = items(list).iter().map(|item| self.evaluate(item)).filter(|item| *item != Ok(Value::Null));
        if let Some(item) = position.filter(|_| list.is_array()).and_then(|position| present.nth(position)) {
            return item;
        }
        let list = self.evaluate(list)?;
        let item = position.and_then(|position| list.get(position).cloned()).or_else(|| shapeless(&list));
        item.ok_or_else(|| format!("Template error: Fn::Select cannot select nonexistent value at index {index}"))
    }

    fn condition(&self, name: &str, depth: usize) -> Result<bool, String> {
        if let Some(decided) = self.template.conditions.get(name) {
            return Ok(*decided);
        }
        let definition = self.template.root["Conditions"].get(name).filter(|_| depth < 50);
        let missing = || format!("Template format error: Unresolved condition dependency {name}");
        self.test(definition.ok_or_else(missing)?, depth + 1)
    }

    fn test(&self, test: &Value, depth: usize) -> Result<bool, String> {
        if let Some(name) = test["Condition"].as_str() {
            return self.condition(name, depth);
        }
        let each = |tests: &[Value]| tests.iter().map(|test| self.test(test, depth)).collect::<Result<Vec<_>, _>>();
        match function(test).map(|(name, argument)| (name, items(argument))) {
            Some(("Fn::Equals", [left, right])) => Ok(self.evaluate(left)? == self.evaluate(right)?),
            Some(("Fn::Not", [test])) => Ok(!self.test(test, depth)?),
            Some(("Fn::And", tests)) => Ok(!each(tests)?.contains(&false)),
            Some(("Fn::Or", tests)) => Ok(each(tests)?.contains(&true)),
            _ => self.text(test)?.parse().map_err(|_| "Template format error: Conditions can only be boolean".into()),
        }
    }
}

/// The made-up or unknown value that stands where a list should be.
fn shapeless(value: &Value) -> Option<Value> {
    strings(value).into_iter().find(|text| text.contains(MADE_UP) || text.contains(UNKNOWN)).map(Value::from)
}

fn cidr(block: &str, count: &str, bits: &str) -> Option<Value> {
    let start = u32::from(block.split_once('/')?.0.parse::<Ipv4Addr>().ok()?);
    let (count, bits) = (count.parse::<u32>().ok().filter(|count| *count <= 256)?, bits.parse::<u32>().ok()?);
    let step = 1u32.checked_shl(bits)?;
    let nth = |n: u32| Some(format!("{}/{}", Ipv4Addr::from(start.checked_add(step.checked_mul(n)?)?), 32 - bits));
    (0..count).map(nth).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn bind(text: &str) -> Result<Template, String> {
        let values = [("Env".to_string(), json!("prod")), ("AWS::NoValue".to_string(), Value::Null)];
        Template::bind(super::super::read(text)?, values.into())
    }

    #[test]
    fn functions_nest() {
        let template = bind(
            "Mappings: {Sizes: {prod: {Root: 20}}}
Conditions: {Prod: !Equals [!Ref Env, prod], Test: !Not [!Condition Prod]}
Resources:
  A:
    Type: T
    Properties:
      Size: !FindInMap [Sizes, !Ref Env, Root]
      Gone: !If [Test, 1, !Ref 'AWS::NoValue']
      Text: !Sub ['${Env}-${x}-${!y}', {x: !Select [1, !Split [',', 'a,b']]}]
      Nets: !Join [' ', !Cidr [10.0.0.0/16, 2, 8]]
",
        )
        .unwrap();
        let value = Evaluator { template: &template, outside: &Nothing }.value(&template.resource("A")["Properties"]);
        assert_eq!(value.unwrap(), json!({"Size": "20", "Text": "prod-b-${y}", "Nets": "10.0.0.0/24 10.0.1.0/24"}));
    }

    #[test]
    fn resources_come_after_what_they_need() {
        let text =
            "Resources: {A: {Type: T, DependsOn: B}, B: {Type: T, Properties: {P: !Sub '${C.Arn}'}}, C: {Type: T}}";
        assert_eq!(bind(text).unwrap().order, ["C", "B", "A"]);
        assert!(bind("Resources: {A: {Type: T, DependsOn: A}}").unwrap_err().starts_with("Circular"));
    }
}
