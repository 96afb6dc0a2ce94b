//! Files of parameter values, in the forms that deployment tools take.
//!
//! Errors never quote a value, which may be a secret.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use crate::template::{Edit, Path, Template, Value, path, scalar_text};

const FORMS: &str = r#"use [{"ParameterKey": …, "ParameterValue": …}], {"Parameters": {…}} or Key=Value"#;

#[derive(Clone, Debug)]
pub struct ParametersFile(Form);

#[derive(Clone, Debug)]
enum Form {
    Document {
        document: Template,
        shape: Shape,
        entries: Vec<Entry<Path>>,
    },
    /// `Key=Value`, one a line.
    Lines {
        text: String,
        entries: Vec<Entry<Range<usize>>>,
    },
}

#[derive(Clone, Copy, Debug)]
enum Shape {
    /// The AWS CLI's `[{"ParameterKey": "Key", "ParameterValue": "Value"}]`.
    Records,
    /// `["Key=Value"]`
    Assignments,
    /// CodePipeline's `{"Parameters": {"Key": "Value"}}`.
    Configuration,
}

#[derive(Clone, Debug)]
struct Entry<Place> {
    key: String,
    /// `None` for `UsePreviousValue`.
    value: Option<String>,
    place: Place,
}

impl ParametersFile {
    pub fn parse(text: &str) -> Result<ParametersFile> {
        let first = lines(text).next().map_or("", |(_, line)| line);
        if first.is_empty() || assignment(first).is_some() {
            let entries = lines(text).map(|(start, line)| line_entry(text, start, line)).collect::<Result<_>>()?;
            return Ok(Self(Form::Lines { text: text.to_owned(), entries }));
        }
        let document = Template::parse_document(text)?;
        let (shape, entries) = match document.value() {
            Value::Array(items) if items.first().is_some_and(Value::is_string) => {
                (Shape::Assignments, list_entries(&document, items, assignment_entry)?)
            }
            Value::Array(items) => (Shape::Records, list_entries(&document, items, record_entry)?),
            Value::Object(sections) if sections.contains_key("Resources") => {
                bail!("this is a template, not a file of parameter values; {FORMS}")
            }
            Value::Object(sections) if sections.keys().all(|key| is_configuration_section(key)) => {
                (Shape::Configuration, configuration_entries(&document)?)
            }
            _ => bail!("this is not a known form of parameters file; {FORMS}"),
        };
        Ok(Self(Form::Document { document, shape, entries }))
    }

    /// The values given. The last of a repeated key counts, and one with `UsePreviousValue` has none.
    pub fn values(&self) -> BTreeMap<String, String> {
        let all: BTreeMap<_, _> = match &self.0 {
            Form::Document { entries, .. } => entries.iter().map(|entry| (&entry.key, &entry.value)).collect(),
            Form::Lines { entries, .. } => entries.iter().map(|entry| (&entry.key, &entry.value)).collect(),
        };
        all.into_iter().filter_map(|(key, value)| Some((key.clone(), value.clone()?))).collect()
    }

    /// The text with `values` in place or added, and every other byte as it was.
    pub fn with(&self, values: &BTreeMap<String, String>) -> Result<String> {
        let text = match &self.0 {
            Form::Document { document, shape, entries } => {
                let changed = outdated(entries, values).flat_map(|(entry, new)| shape.update(document, entry, new));
                let added = absent(entries, values).map(|(key, new)| shape.add(key, new));
                document.apply(&changed.chain(added).collect::<Vec<_>>())?.text().to_owned()
            }
            Form::Lines { text, entries } => lines_with(text, entries, values),
        };
        let mut wanted = self.values();
        wanted.extend(values.clone());
        ensure!(
            Self::parse(&text).is_ok_and(|edited| edited.values() == wanted),
            "this form of parameters file cannot hold the new values; use the AWS CLI's JSON form"
        );
        Ok(text)
    }
}

fn outdated<'a, P>(
    entries: &'a [Entry<P>],
    values: &'a BTreeMap<String, String>,
) -> impl DoubleEndedIterator<Item = (&'a Entry<P>, &'a String)> {
    let named = entries.iter().filter_map(|entry| Some((entry, values.get(&entry.key)?)));
    named.filter(|(entry, new)| entry.value.as_ref() != Some(new))
}

fn absent<'a, P>(
    entries: &'a [Entry<P>],
    values: &'a BTreeMap<String, String>,
) -> impl Iterator<Item = (&'a String, &'a String)> {
    values.iter().filter(|(key, _)| !entries.iter().any(|entry| entry.key == **key))
}

impl Shape {
    fn update(self, document: &Template, entry: &Entry<Path>, new: &str) -> Vec<Edit> {
        let place = entry.place.clone();
        match self {
            Self::Configuration => vec![Edit::Set { path: place, value: new.into() }],
            Self::Assignments => vec![Edit::Set { path: place, value: format!("{}={new}", entry.key).into() }],
            Self::Records => {
                let set = Edit::Set { path: place.join("ParameterValue"), value: new.into() };
                let uses_previous = document.get(&place).is_some_and(uses_previous_value);
                [set]
                    .into_iter()
                    .chain(uses_previous.then(|| Edit::Remove { path: place.join("UsePreviousValue") }))
                    .collect()
            }
        }
    }

    fn add(self, key: &str, new: &str) -> Edit {
        match self {
            Self::Configuration => Edit::Set { path: path!["Parameters", key], value: new.into() },
            Self::Assignments => Edit::Append { path: path![], value: format!("{key}={new}").into() },
            Self::Records => Edit::Append { path: path![], value: json!({"ParameterKey": key, "ParameterValue": new}) },
        }
    }
}

type Pair = (String, Option<String>);

fn list_entries(document: &Template, items: &[Value], read: fn(&Value) -> Option<Pair>) -> Result<Vec<Entry<Path>>> {
    let entry = |(index, item)| {
        let place = path![index];
        let (key, value) = read(item).with_context(|| not_a_parameter(document.line(&place).unwrap_or(1)))?;
        Ok(Entry { key, value, place })
    };
    items.iter().enumerate().map(entry).collect()
}

fn not_a_parameter(line: usize) -> String {
    format!("line {line}: this is not a parameter's name with one value; {FORMS}")
}

fn uses_previous_value(record: &Value) -> bool {
    record.get("UsePreviousValue").and_then(scalar_text).is_some_and(|flag| flag.eq_ignore_ascii_case("true"))
}

fn record_entry(record: &Value) -> Option<Pair> {
    let key = record.get("ParameterKey").and_then(scalar_text)?;
    Some((key, if uses_previous_value(record) { None } else { Some(scalar_text(record.get("ParameterValue")?)?) }))
}

fn assignment_entry(item: &Value) -> Option<Pair> {
    assignment(item.as_str()?).map(|(key, value)| (key.to_owned(), Some(value.to_owned())))
}

/// The sections of CodePipeline's template configuration file.
fn is_configuration_section(key: &str) -> bool {
    matches!(key, "Parameters" | "Tags" | "StackPolicy")
}

fn configuration_entries(document: &Template) -> Result<Vec<Entry<Path>>> {
    let line = |place: &Path| not_a_parameter(document.line(place).unwrap_or(1));
    let section = path!["Parameters"];
    let Some(parameters) = document.get(&section) else { return Ok(Vec::new()) };
    let entry = |(key, value): (&String, &Value)| {
        let place = section.join(key);
        Ok(Entry { key: key.clone(), value: Some(scalar_text(value).with_context(|| line(&place))?), place })
    };
    parameters.as_object().with_context(|| line(&section))?.iter().map(entry).collect()
}

/// Splits `Key=Value`.
fn assignment(text: &str) -> Option<(&str, &str)> {
    let (key, value) = text.split_once('=')?;
    let key = key.trim();
    (!key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')).then_some((key, value))
}

/// The lines that are neither empty nor comments, trimmed, each with its offset.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut end = 0;
    text.split_inclusive(['\n', '\r']).filter_map(move |line| {
        end += line.len();
        let line = line.trim_start_matches('\u{feff}').trim_start();
        (!line.is_empty() && !line.starts_with('#')).then(|| (end - line.len(), line.trim_end()))
    })
}

fn line_entry(text: &str, start: usize, line: &str) -> Result<Entry<Range<usize>>> {
    let number = || 1 + text.bytes().take(start).filter(|&byte| byte == b'\n').count();
    let (key, value) = assignment(line).with_context(|| not_a_parameter(number()))?;
    let value = value.trim_start();
    let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    let end = start + line.len() - usize::from(unquoted.is_some());
    let value = unquoted.unwrap_or(value);
    Ok(Entry { key: key.to_owned(), value: Some(value.to_owned()), place: end - value.len()..end })
}

fn lines_with(text: &str, entries: &[Entry<Range<usize>>], values: &BTreeMap<String, String>) -> String {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut edited = text.to_owned();
    for (entry, new) in outdated(entries, values).rev() {
        edited.replace_range(entry.place.clone(), new);
    }
    for (key, new) in absent(entries, values) {
        let ends_line = edited.is_empty() || edited.ends_with('\n');
        edited += &if ends_line { format!("{key}={new}{newline}") } else { format!("{newline}{key}={new}") };
    }
    edited
}
