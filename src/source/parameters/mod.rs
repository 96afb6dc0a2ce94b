//! Files of parameter values, in the forms that deployment tools take.
//!
//! Errors never quote a value, which may be a secret.

mod document;
mod pairs;
mod sam;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use document::ValuesDocument;
use pairs::{Pairs, PairsLayout};
use regex::regex;
use sam::SamConfig;

use crate::problem::{Code, Problem};
use crate::template::{Value, is_secret};

const FORMS: &str = "the forms are Key=Value pairs, a map of names to values, samconfig.toml, and those of the AWS \
                     CLI, CodePipeline, Git sync and Sceptre";

type FileValues = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub struct ParametersFile {
    form: FileForm,
    config_env: Option<String>,
}

#[derive(Clone, Debug)]
enum FileForm {
    Pairs(Pairs),
    Document(ValuesDocument),
    Sam(SamConfig),
}

#[derive(Clone, Debug)]
struct FileEntry {
    key: String,
    value: Stated,
    /// Whether another pair comes first on the line. This entry may then really be a part of that pair's value.
    follows_another: bool,
    /// Whether nothing marks the end of the value, so that it may have swallowed another pair.
    is_open_ended: bool,
}

/// What a file says of one parameter.
#[derive(Clone, Debug, PartialEq)]
enum Stated {
    Value(String),
    Previous,
    /// Text that has what looks like a variable of the tool that deploys the file.
    Variable(String),
    /// Only the tool that deploys the file can work the value out.
    Unknown,
}

impl Stated {
    fn from_text(text: &str) -> Self {
        // The variables of shells, CI systems, CodePipeline and Jinja.
        let variable = regex!(r"\$[({]|#\{|\{\{|\{%|^\$[A-Za-z_]\w*$|\$[A-Z_][A-Z\d_]+\b|\$env:|%[A-Za-z_]\w{2,}%");
        // A dynamic reference goes to CloudFormation as it is written.
        if variable.is_match(&text.replace("{{resolve:", "")) {
            Self::Variable(text.to_owned())
        } else {
            Self::Value(text.to_owned())
        }
    }
}

impl ParametersFile {
    /// `config_env` chooses an environment of a SAM configuration.
    pub fn parse(text: &str, config_env: Option<&str>) -> Result<Self> {
        let form = if SamConfig::is_toml(text) {
            FileForm::Sam(SamConfig::from_toml(text, config_env)?)
        } else if Pairs::is_file_of_pairs(text) {
            FileForm::Pairs(Pairs::parse(text, PairsLayout::File)?)
        } else {
            let document = document::parse(text)?;
            if SamConfig::is_document(document.value()) {
                FileForm::Sam(SamConfig::from_document(document, config_env)?)
            } else {
                FileForm::Document(ValuesDocument::new(document)?)
            }
        };
        if config_env.is_some() && !matches!(form, FileForm::Sam(_)) {
            bail!("`--config-env` is for a samconfig file, and this is not one; leave that flag out");
        }
        Ok(Self { form, config_env: config_env.map(str::to_owned) })
    }

    /// Each `config_env` that the text can be parsed with.
    pub fn environments(text: &str) -> Vec<Option<String>> {
        let names = SamConfig::environments_in(text);
        if names.is_empty() { vec![None] } else { names.into_iter().map(Some).collect() }
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries().into_keys()
    }

    fn in_order(&self) -> Vec<&FileEntry> {
        match &self.form {
            FileForm::Pairs(pairs) => pairs.entries().collect(),
            FileForm::Document(document) => document.entries().collect(),
            FileForm::Sam(config) => config.entries().collect(),
        }
    }

    /// By key. The last of a repeated key counts.
    fn entries(&self) -> BTreeMap<&str, &FileEntry> {
        self.in_order().into_iter().map(|entry| (entry.key.as_str(), entry)).collect()
    }

    /// The values that the file spells out.
    pub fn values(&self) -> FileValues {
        let value = |entry: &FileEntry| match &entry.value {
            Stated::Value(value) => Some((entry.key.clone(), value.clone())),
            Stated::Previous | Stated::Variable(_) | Stated::Unknown => None,
        };
        self.entries().into_values().filter_map(value).collect()
    }

    /// The values of a file that goes to CloudFormation as it is, so that nothing in it is a variable.
    pub fn literal_values(&self) -> FileValues {
        let mut values = self.values();
        for entry in self.entries().into_values() {
            if let Stated::Variable(text) = &entry.value {
                values.insert(entry.key.clone(), text.clone());
            }
        }
        values
    }

    /// The parameters whose values only another tool can work out.
    pub fn unknown(&self) -> BTreeSet<String> {
        let unknown =
            self.entries().into_values().filter(|entry| matches!(entry.value, Stated::Variable(_) | Stated::Unknown));
        unknown.map(|entry| entry.key.clone()).collect()
    }

    /// The stack that the file says it is for.
    pub fn stack_name(&self) -> Option<&str> {
        match &self.form {
            FileForm::Sam(config) => config.stack_name.as_deref(),
            FileForm::Document(document) => document.stack_name(),
            FileForm::Pairs(_) => None,
        }
    }

    /// A sentence for each key that the template `root` does not declare. `name` is the file's. A value that has
    /// swallowed another of the template's parameters is refused, since a change of that parameter would pass unseen.
    pub fn undeclared(&self, name: &str, root: &Value) -> Result<Vec<String>, Problem> {
        const MOST_NAMED: usize = 20;
        let declared = &root["Parameters"];
        let mut sentences = Vec::new();
        let mut unnamed = 0;
        // The last declared key, if it is a secret whose value may run on into what looks like another pair.
        let mut open_secret = None;
        for entry in self.in_order() {
            let key = &entry.key;
            if let Some(inner) = entry.inner_keys().find(|inner| declared.get(inner).is_some()) {
                let message = format!("in {name}, the value of {key} runs on into a value for {inner}");
                return Err(Problem::new(Code::BadFile, message).hint(
                    "Give each parameter a line or a list item of its own. If that is one value, put quotes around it.",
                ));
            }
            if let Some(declaration) = declared.get(key) {
                open_secret = if is_secret(declaration) && entry.is_open_ended { Some(key) } else { None };
                continue;
            }
            if sentences.len() == MOST_NAMED {
                unnamed += 1;
                continue;
            }
            let near = nearest_parameter(root, key);
            sentences.push(match open_secret {
                Some(secret) if entry.follows_another || near.is_none() => format!(
                    "In {name}, what follows the value of {secret} is no parameter of the template. \
                     If it is part of that value, put the value in quotes."
                ),
                _ => {
                    let guess = near.map(|near| format!(" Did you mean {near}?")).unwrap_or_default();
                    format!("{name} gives {key}, which the template does not declare.{guess}")
                }
            });
        }
        sentences.dedup();
        if unnamed > 0 {
            sentences.push(format!("{name} gives {unnamed} more that the template does not declare."));
        }
        Ok(sentences)
    }

    /// The text with `values` in place or added, and the rest as it was.
    pub fn with(&self, values: &FileValues) -> Result<String> {
        if let Some(name) = self.unknown().iter().find(|name| values.contains_key(*name)) {
            bail!("another tool works out the value of {name}, so it must be changed where that tool finds it");
        }
        let text = match &self.form {
            FileForm::Pairs(pairs) => pairs.with(values),
            FileForm::Document(document) => document.with(values)?,
            FileForm::Sam(config) => config.with(values)?,
        };
        let mut expected = self.values();
        expected.extend(values.clone());
        ensure!(
            Self::parse(&text, self.config_env.as_deref()).is_ok_and(|edited| edited.values() == expected),
            "this form of parameters file cannot hold the new values; use the AWS CLI's JSON form"
        );
        Ok(text)
    }
}

/// The refusal of a `--parameter` that the template `root` does not declare. `template` is what the user calls it.
pub fn no_such_parameter(template: &str, root: &Value, name: &str) -> Problem {
    let names: Vec<_> = root["Parameters"].as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect();
    let listed = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
    let guess = nearest_parameter(root, name).map(|near| format!("Did you mean {near}?"));
    Problem::new(Code::Usage, format!("{template} has no parameter {name}"))
        .detail(format!("Its parameters: {listed}."))
        .hint(guess.unwrap_or_else(|| "Correct the name, or leave it out.".to_owned()))
}

/// The parameter of the template `root` that `name` is most likely a misspelling of.
fn nearest_parameter<'a>(root: &'a Value, name: &str) -> Option<&'a str> {
    const LEAST_LIKENESS: f64 = 0.4;
    let likeness = |other: &str| strsim::normalized_damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase());
    let names = root["Parameters"].as_object()?.keys().map(String::as_str);
    names.filter(|other| likeness(other) >= LEAST_LIKENESS).max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// The `values` that no entry names.
fn absent<'a>(entries: impl Iterator<Item = &'a FileEntry>, values: &FileValues) -> FileValues {
    let named: BTreeSet<_> = entries.map(|entry| &entry.key).collect();
    let mut absent = values.clone();
    absent.retain(|key, _| !named.contains(key));
    absent
}

impl FileEntry {
    /// An entry of a form that marks where each value ends.
    fn new(key: String, value: Stated) -> Self {
        Self { key, value, follows_another: false, is_open_ended: false }
    }

    /// What looks like the key of another pair inside the value.
    fn inner_keys(&self) -> impl Iterator<Item = &str> {
        let key = regex!(r"[,;\s](?:ParameterKey=(\w+)|(\w+)=)");
        let text = match &self.value {
            Stated::Value(text) if self.is_open_ended => text,
            _ => "",
        };
        key.captures_iter(text).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()))
    }

    /// The value that `values` has for this entry, unless the entry already says so.
    fn outdated_by<'a>(&self, values: &'a FileValues) -> Option<&'a String> {
        values.get(&self.key).filter(|new| self.value != Stated::Value((*new).clone()))
    }
}

fn not_a_parameter(line: usize) -> String {
    format!("line {line}: this is not a parameter's name with one value; {FORMS}")
}
