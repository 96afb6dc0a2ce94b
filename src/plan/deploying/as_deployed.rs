//! A property of the deployed template, written so that it has the same value in the new one.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::inspect::{Live, with_characters_of_result};
use crate::judge::{Deployment, Ruling};
use crate::problem::{Code, Problem};
use crate::template::intrinsic::{as_call, items};
use crate::template::{apply_to_value, ascii_only, freeze, plain_text, references, scalar_text};
use crate::text::{counted, unified_diff};

/// Null for a property that the deployed template does not have. The live UserData gives only the characters that AWS
/// has lost, and the judge then checks the result.
pub fn as_deployed(
    live: Option<&Live>,
    sides: &[Deployment; 2],
    ruling: &Ruling,
    property: &str,
) -> Result<Value, Problem> {
    let [old, _] = sides;
    let id = &ruling.resource;
    let instance = live.and_then(|live| live.deployed.survey.instances.get(id));
    let mut held = with_choices_made(old, &old.resource(id)["Properties"][property]);
    if held.is_null() || held == json!({"Ref": "AWS::NoValue"}) {
        return Ok(Value::Null);
    }
    if let Some(instance) = instance {
        match (property, instance.launch_template_version()) {
            ("ImageId", _) => return Ok(instance.property("ImageId").into()),
            ("LaunchTemplate", Some(version)) if held.get("Version").is_some() => {
                held["Version"] = version.as_str().into()
            }
            _ => {}
        }
    }

    let held = with_changing_references_frozen(held, sides, ruling, property)?;
    let user_data = live.and_then(|live| live.settings.get(id)?.user_data.as_ref());
    Ok(match user_data {
        Some(bytes) if property == "UserData" => with_characters_of_result(held, &String::from_utf8_lossy(bytes)),
        _ => held,
    })
}

/// `held` with the deployed value in the place of each reference that the new template may give another.
fn with_changing_references_frozen(
    held: Value,
    [old, new]: &[Deployment; 2],
    ruling: &Ruling,
    property: &str,
) -> Result<Value, Problem> {
    let id = &ruling.resource;
    let renewed = BTreeSet::from_iter(ruling.grounds.iter().flat_map(|ground| &ground.follows));
    let excerpt = json!({ "Resources": { id: { "Properties": { property: held } } } });
    let mut literals = Vec::new();
    for found in references(&excerpt) {
        let node = match &found.attribute {
            Some(attribute) => json!({ "Fn::GetAtt": [found.target, attribute] }),
            None => json!({ "Ref": found.target }),
        };
        let is_gone = !new.declares(&found.target) && new.resource(&found.target).is_null();
        let before = old.scope.eval(old.root(), &node);
        let may_change = is_gone
            || renewed.contains(&found.target)
            || new.unsure.contains_key(&found.target)
            || new.secrets.contains(&found.target)
            || before != new.scope.eval(new.root(), &node);
        match before {
            Some(value) if may_change => literals.push((found, value)),
            None if is_gone => return Err(cannot_hold(ruling, property, &found.target)),
            _ => {}
        }
    }
    let frozen = apply_to_value(&excerpt, &freeze(&excerpt, &literals))
        .map_err(|error| Problem::new(Code::Internal, error.to_string()))?;
    Ok(frozen["Resources"][id]["Properties"][property].clone())
}

fn chosen_branch<'a>(old: &Deployment, argument_of_if: &'a Value) -> Option<&'a Value> {
    let [name, yes, no] = items(argument_of_if) else { return None };
    let holds = old.scope.condition(old.root(), &plain_text(name))?;
    Some(if holds { yes } else { no })
}

/// `node` with each condition and mapping as the stack has it, since the new template may define them otherwise.
fn with_choices_made(old: &Deployment, node: &Value) -> Value {
    let chosen = match as_call(node) {
        Some(("Fn::If", argument)) => chosen_branch(old, argument).map(|branch| with_choices_made(old, branch)),
        Some(("Fn::FindInMap", _)) => old.value_at_node(node),
        _ => None,
    };
    chosen.unwrap_or_else(|| match node {
        Value::Array(items) => items.iter().map(|item| with_choices_made(old, item)).collect(),
        Value::Object(map) => map.iter().map(|(key, child)| (key.clone(), with_choices_made(old, child))).collect(),
        scalar => scalar.clone(),
    })
}

fn cannot_hold(ruling: &Ruling, property: &str, source: &str) -> Problem {
    Problem::new(Code::NotAllowed, format!("`--keep` cannot hold the {property} of {}", ruling.name()))
        .detail(format!(
            "It is made from {source}, which your template lacks, and whose value the stack does not report."
        ))
        .hint(format!("Leave {source} in the template."))
}

/// A sentence on how the user's template differs, which quotes no UserData and no value that is not known.
pub fn describe_difference(live: Option<&Live>, sides: &[Deployment; 2], id: &str, property: &str) -> String {
    let [before, after] = sides.each_ref().map(|side| side.value_at_node(&side.resource(id)["Properties"][property]));
    if property == "UserData" {
        return describe_scripts([before, after]);
    }
    let instance = live.and_then(|live| live.deployed.survey.instances.get(id));
    if let Some(version) = instance.and_then(|instance| instance.launch_template_version())
        && property == "LaunchTemplate"
    {
        return format!("It has version {version}, and your template gives another.");
    }
    match (quotable(before), quotable(after)) {
        (None, Some(after)) => format!("Your template gives {after}."),
        (Some(before), None) => format!("The stack has {before}, and your template gives another."),
        (Some(before), Some(after)) if before != after => {
            format!("The stack has {before}, and your template gives {after}.")
        }
        _ => "Your template gives another.".to_owned(),
    }
}

/// `None` for a value that is unknown, is not a scalar, or is still to be looked up.
fn quotable(value: Option<Value>) -> Option<String> {
    match value? {
        Value::Null => Some("none".to_owned()),
        value => scalar_text(&value).filter(|text| !text.contains("{{resolve:")),
    }
}

fn describe_scripts(values: [Option<Value>; 2]) -> String {
    let [Some(before), Some(after)] = values.map(|value| STANDARD.decode(value?.as_str().unwrap_or_default()).ok())
    else {
        return "Your template gives another script.".to_owned();
    };
    let [before, after] = [before, after].map(|bytes| ascii_only(&String::from_utf8_lossy(&bytes)));
    let diff = unified_diff(&before, &after);
    let count = |sign| diff.lines().filter(|line| line.starts_with(sign)).count();
    format!("The script of your template adds {} and removes {}.", counted(count('+'), "line"), count('-'))
}
