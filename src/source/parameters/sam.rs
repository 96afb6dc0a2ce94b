//! The `parameter_overrides` of one environment in `samconfig.toml` or `samconfig.yaml`.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail};
use regex::regex;
use serde_json::{Map, json};
use toml_edit::{DocumentMut, Item, TableLike};

use super::pairs::{Pairs, PairsLayout};
use super::{FileEntry, FileValues, absent};
use crate::template::intrinsic::one_or_many;
use crate::template::{Edit, Path, Template, Value, path};

const OVERRIDES: &str = "parameter_overrides";
/// The commands whose settings `sam deploy` takes, the one that wins first.
const COMMANDS: [&str; 2] = ["deploy", "global"];

#[derive(Clone, Debug)]
pub struct SamConfig {
    file: File,
    /// The table that has the overrides, or would.
    table: Path,
    /// One string, or the items of a list.
    overrides: Vec<Pairs>,
    is_list: bool,
    pub stack_name: Option<String>,
}

#[derive(Clone, Debug)]
enum File {
    Toml(Box<toml_edit::Document<String>>),
    Yaml(Template),
}

impl SamConfig {
    /// Whether `text` has the header of a nested table.
    pub fn is_toml(text: &str) -> bool {
        regex!(r#"(?m)^\s*\[[\w"' -]+\.[\w"'. -]+\]"#).is_match(text)
    }

    pub fn is_document(root: &Value) -> bool {
        !environments(root).is_empty()
    }

    /// Empty if `text` is not a samconfig file.
    pub fn environments_in(text: &str) -> Vec<String> {
        if !text.contains("parameters") {
            return Vec::new();
        }
        let root = match text.parse::<DocumentMut>() {
            Ok(document) => as_json(document.as_item()),
            Err(_) => Template::parse_document(text).map(|document| document.value().clone()).unwrap_or_default(),
        };
        environments(&root).into_iter().map(str::to_owned).collect()
    }

    pub fn from_toml(text: &str, environment: Option<&str>) -> Result<Self> {
        // The parser's own message quotes the line.
        let document = toml_edit::Document::parse(text.to_owned()).map_err(|error| {
            let line = 1 + text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|b| *b == b'\n').count();
            anyhow!("line {line}: this is not valid TOML")
        })?;
        let root = as_json(document.as_item());
        Self::new(&root, File::Toml(Box::new(document)), environment)
    }

    pub fn from_document(document: Template, environment: Option<&str>) -> Result<Self> {
        Self::new(document.value(), File::Yaml(document.clone()), environment)
    }

    fn new(root: &Value, file: File, environment: Option<&str>) -> Result<Self> {
        let names = environments(root);
        let environment = environment.unwrap_or("default");
        if names.is_empty() {
            bail!("it has no settings for `sam deploy`, such as [default.deploy.parameters]");
        }
        if !names.contains(&environment) {
            bail!("it has no environment \"{environment}\"; give `--config-env` one of these: {}", names.join(", "));
        }
        let tables = COMMANDS.map(|command| path![environment, command, "parameters"]);
        let table_with = |key: &str| tables.iter().find(|table| table.join(key).find(root).is_some());
        let setting = |key: &str| table_with(key)?.join(key).find(root);
        let written = setting(OVERRIDES).unwrap_or(&Value::Null);
        let read = |text: &Value| {
            let pairs = text.as_str().context("it is not a string of Key=Value pairs");
            let pairs = pairs.and_then(|text| Pairs::parse(text, PairsLayout::Inline));
            pairs.with_context(|| format!("{OVERRIDES} of the environment \"{environment}\" cannot be read"))
        };
        Ok(Self {
            table: table_with(OVERRIDES).unwrap_or(&tables[0]).clone(),
            overrides: one_or_many(written).iter().filter(|text| !text.is_null()).map(read).collect::<Result<_>>()?,
            is_list: written.is_array(),
            stack_name: setting("stack_name").and_then(Value::as_str).map(str::to_owned),
            file,
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = &FileEntry> {
        self.overrides.iter().flat_map(Pairs::entries)
    }

    pub fn with(&self, values: &FileValues) -> Result<String> {
        let blank = Pairs::parse("", PairsLayout::Inline)?;
        let last = self.overrides.last().unwrap_or(&blank);
        // The strings that there are, and then any new ones.
        let texts: Vec<String> = if self.is_list {
            let added = absent(self.entries(), values).into_iter().map(|(key, value)| last.spell(&key, &value));
            self.overrides.iter().map(|pairs| pairs.updated(values)).chain(added).collect()
        } else {
            let text = last.with(values);
            if text.is_empty() { Vec::new() } else { vec![text] }
        };
        match &self.file {
            File::Yaml(document) => self.yaml_with(document, &texts),
            File::Toml(document) if self.overrides.is_empty() && !texts.is_empty() => {
                self.toml_adding(document, &texts)
            }
            File::Toml(document) => self.toml_with(document, &texts),
        }
    }

    fn yaml_with(&self, document: &Template, texts: &[String]) -> Result<String> {
        let place = self.table.join(OVERRIDES);
        let mut edits = Vec::new();
        for (index, text) in texts.iter().enumerate() {
            let path = if self.is_list { place.join(index) } else { place.clone() };
            let value = json!(text);
            match self.overrides.get(index) {
                Some(old) if old.text() == text => {}
                None if self.is_list => edits.push(Edit::Append { path: place.clone(), value }),
                _ => edits.push(Edit::Set { path, value }),
            }
        }
        Ok(document.apply(&edits)?.text().to_owned())
    }

    /// Replaces only the strings that change, so that every other byte stays.
    fn toml_with(&self, document: &toml_edit::Document<String>, texts: &[String]) -> Result<String> {
        let mut text = document.raw().to_owned();
        let spans = self.toml_spans(document).context("the overrides have no place in the file")?;
        if let Some(last) = spans.last() {
            let before = &document.raw()[..last.start];
            let line = &before[before.trim_end_matches([' ', '\t']).trim_end_matches(['\r', '\n']).len()..];
            let separator = if line.contains('\n') { line } else { " " };
            let added = texts.iter().skip(spans.len()).map(|new| format!(",{separator}{}", json!(new)));
            text.insert_str(last.end, &added.collect::<String>());
        }
        for ((span, old), new) in spans.into_iter().zip(&self.overrides).zip(texts).rev() {
            if old.text() != new {
                text.replace_range(span.clone(), &toml_string(&document.raw()[span], old.text(), new));
            }
        }
        Ok(text)
    }

    fn toml_spans(&self, document: &toml_edit::Document<String>) -> Option<Vec<Range<usize>>> {
        let table = (0..3).try_fold(document.as_item(), |item, depth| item.get(self.table.key(depth)?));
        let Some(item) = table.and_then(|table| table.get(OVERRIDES)) else { return Some(Vec::new()) };
        match item.as_array() {
            Some(items) => items.iter().map(toml_edit::Value::span).collect(),
            None => Some(vec![item.span()?]),
        }
    }

    fn toml_adding(&self, document: &toml_edit::Document<String>, texts: &[String]) -> Result<String> {
        let mut edited: DocumentMut = document.clone().into_mut();
        let mut table: &mut dyn TableLike = edited.as_table_mut();
        for key in (0..3).filter_map(|depth| self.table.key(depth)) {
            let mut new = toml_edit::Table::new();
            new.set_implicit(true);
            table =
                table.entry(key).or_insert(new.into()).as_table_like_mut().context("its settings are not tables")?;
        }
        table.insert(OVERRIDES, toml_edit::value(texts.join(" ")));
        let text = edited.to_string().replace("\r\n", "\n");
        Ok(if document.raw().contains("\r\n") { text.replace('\n', "\r\n") } else { text })
    }
}

/// `new` as TOML, in the quotes of `written`, whose value is `old`.
fn toml_string(written: &str, old: &str, new: &str) -> String {
    let has_no_escapes = !old.is_empty() && written.contains(old);
    let verbatim = written.replacen(old, new, 1);
    let reads_back = verbatim.parse::<toml_edit::Value>().is_ok_and(|value| value.as_str() == Some(new));
    // JSON's escapes are TOML's too.
    if has_no_escapes && reads_back { verbatim } else { json!(new).to_string() }
}

fn environments(root: &Value) -> Vec<&str> {
    let deploys = |settings: &Value| COMMANDS.iter().any(|command| settings[command]["parameters"].is_object());
    let all = root.as_object().into_iter().flatten();
    all.filter(|(_, settings)| deploys(settings)).map(|(name, _)| name.as_str()).collect()
}

/// Only tables, lists and strings matter here.
fn as_json(item: &Item) -> Value {
    if let Some(table) = item.as_table_like() {
        return Map::from_iter(table.iter().map(|(key, child)| (key.to_owned(), as_json(child)))).into();
    }
    match item.as_array() {
        Some(items) => items.iter().map(|value| as_json(&Item::Value(value.clone()))).collect(),
        None => item.as_str().map_or(Value::Bool(false), Value::from),
    }
}
