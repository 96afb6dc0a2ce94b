//! Parameter values in a JSON or YAML document.

use anyhow::{Context, Result, bail};
use regex::regex;
use serde_json::json;

use super::pairs::Pairs;
use super::{FORMS, FileEntry, FileValues, Stated, absent, not_a_parameter};
use crate::template::intrinsic::as_call;
use crate::template::{Edit, Path, Template, Value, path, resolve, scalar_text};

/// The keys beside `parameters` in a deployment file of Git sync, and in a stack's configuration for Sceptre.
const DEPLOYMENT_KEYS: [&str; 4] = ["parameters", "template-file-path", "template", "template_path"];
/// The sections of CodePipeline's template configuration file.
const PIPELINE_KEYS: [&str; 3] = ["Parameters", "Tags", "StackPolicy"];

/// Sceptre runs Jinja first. To YAML, a value that starts with `{{` is a map, so the value is read behind this text.
const JINJA_GUARD: &str = "cfn-inplace-jinja";

#[derive(Clone, Debug)]
pub struct ValuesDocument {
    document: Template,
    shape: Shape,
    entries: Vec<FileEntry>,
}

#[derive(Clone, Debug)]
enum Shape {
    /// The AWS CLI's `[{"ParameterKey": "Key", "ParameterValue": "Value"}]`.
    Records,
    /// `["Key=Value"]`
    Assignments(Vec<Pairs>),
    /// `{"Key": "Value"}`, at this place.
    Map(Path),
}

pub fn parse(text: &str) -> Result<Template> {
    let jinja_value = regex!(r"(?m)^([ \t]*(?:-|[\w-]+:)[ \t]+)\{\{");
    Ok(Template::parse_document(&jinja_value.replace_all(text, format!("${{1}}{JINJA_GUARD}{{{{")))?)
}

impl ValuesDocument {
    pub fn new(document: Template) -> Result<Self> {
        let bad_line = |place: &Path| not_a_parameter(document.line(place).unwrap_or(1));
        let root = document.as_written()?;
        let (shape, entries) = match &root {
            Value::Array(items) if items.first().is_some_and(Value::is_string) => {
                let read = |(index, item): (usize, &Value)| {
                    item.as_str().and_then(Pairs::parse_item).with_context(|| bad_line(&path![index]))
                };
                let pairs: Vec<_> = items.iter().enumerate().map(read).collect::<Result<_>>()?;
                let entries = pairs.iter().flat_map(Pairs::entries).cloned().collect();
                (Shape::Assignments(pairs), entries)
            }
            Value::Array(items) => {
                let read = |(index, item): (usize, &Value)| record(item).with_context(|| bad_line(&path![index]));
                (Shape::Records, items.iter().enumerate().map(read).collect::<Result<_>>()?)
            }
            Value::Object(sections) if sections.get("Resources").is_some_and(Value::is_object) => {
                bail!("this is a template, not a file of parameter values; {FORMS}")
            }
            Value::Object(_) => {
                let section = map_section(&root)?;
                let mut entries = Vec::new();
                if let Some(map) = section.find(&root)
                    && !map.is_null()
                {
                    for (key, node) in map.as_object().with_context(|| bad_line(&section))? {
                        let value = stated(node).with_context(|| bad_line(&section.join(key)))?;
                        entries.push(FileEntry::new(key.clone(), value));
                    }
                }
                (Shape::Map(section), entries)
            }
            _ => bail!("this is not a known form of parameters file; {FORMS}"),
        };
        Ok(Self { document, shape, entries })
    }

    pub fn entries(&self) -> impl Iterator<Item = &FileEntry> {
        self.entries.iter()
    }

    /// Sceptre's name for the stack, unless Jinja fills it in.
    pub fn stack_name(&self) -> Option<&str> {
        self.document.value()["stack_name"].as_str().filter(|name| !name.contains("{{"))
    }

    pub fn with(&self, values: &FileValues) -> Result<String> {
        let mut edits = Vec::new();
        for (index, entry) in self.entries.iter().enumerate() {
            let Some(new) = entry.outdated_by(values) else { continue };
            let (path, value) = match &self.shape {
                Shape::Map(section) => (section.join(&entry.key), new.clone()),
                Shape::Assignments(pairs) => (path![index], pairs[index].updated(values)),
                Shape::Records => (path![index, "ParameterValue"], new.clone()),
            };
            edits.push(Edit::Set { path, value: value.into() });
            if entry.value == Stated::Previous && matches!(self.shape, Shape::Records) {
                edits.push(Edit::Remove { path: path![index, "UsePreviousValue"] });
            }
        }
        for (key, new) in absent(self.entries(), values) {
            edits.push(match &self.shape {
                Shape::Map(section) => Edit::Set { path: section.join(key), value: new.into() },
                Shape::Assignments(pairs) => Edit::Append { path: path![], value: pairs[0].spell(&key, &new).into() },
                Shape::Records => {
                    Edit::Append { path: path![], value: json!({"ParameterKey": key, "ParameterValue": new}) }
                }
            });
        }
        Ok(self.document.apply(&edits)?.text().replace(JINJA_GUARD, ""))
    }
}

/// Where a document that is a map keeps the values.
fn map_section(root: &Value) -> Result<Path> {
    let mut keys = root.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    if root.get("parameters").is_some() {
        return Ok(path!["parameters"]);
    }
    if keys.clone().any(|key| DEPLOYMENT_KEYS.contains(&key)) {
        // The settings of Git sync and Sceptre are in lower case.
        let may_hold_values = |key: &&str| key.starts_with(char::is_uppercase) || key.starts_with("param");
        return match keys.find(may_hold_values) {
            Some(key) => bail!(
                "this names a template as Git sync and Sceptre do, and they read no `{key}`; put the values under \
                 `parameters`"
            ),
            None => Ok(path!["parameters"]),
        };
    }
    Ok(if keys.all(|key| PIPELINE_KEYS.contains(&key)) { path!["Parameters"] } else { path![] })
}

fn record(item: &Value) -> Option<FileEntry> {
    let key = item.get("ParameterKey").and_then(scalar_text)?;
    let is_previous = item["UsePreviousValue"].as_str().is_some_and(|flag| resolve(&flag.to_lowercase()) == true);
    let value = if is_previous { Stated::Previous } else { stated(item.get("ParameterValue")?)? };
    Some(FileEntry::new(key, value))
}

fn stated(node: &Value) -> Option<Stated> {
    // One of Sceptre's resolvers, such as `!stack_output`, or CodePipeline's `Fn::GetParam`.
    if as_call(node).is_some() {
        return Some(Stated::Unknown);
    }
    match node {
        // A null is an empty value to one tool, and no value to another.
        Value::Null => Some(Stated::Unknown),
        Value::Array(items) => {
            let mut texts = Vec::new();
            for item in items {
                let Stated::Value(text) = stated(item)? else { return Some(Stated::Unknown) };
                texts.push(text);
            }
            Some(Stated::Value(texts.join(",")))
        }
        scalar => scalar_text(scalar).map(|text| Stated::from_text(&text)),
    }
}
