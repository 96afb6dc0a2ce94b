//! Whether a `?` in the template is a character that GetTemplate lost. Deploying it would be a real change.

use std::collections::BTreeSet;

use regex::regex;
use serde_json::{Value, json};

use crate::aws::{ChangeSet, Detail};
use crate::inspect::Facts;
use crate::plan::stages::{StageEdits, edited, freezing_edits, member};
use crate::problem::{Code, Problem};
use crate::template::Template;
use crate::template::intrinsic::children;

/// The deployed template as we know it, to be previewed: it must change nothing.
#[derive(Clone, Debug)]
pub struct LostCharactersProbe {
    pub template: Template,
    from_file: bool,
    /// The properties in which a moved value is frozen. A preview may list them either way.
    frozen: BTreeSet<(String, String)>,
}

impl LostCharactersProbe {
    pub fn new(original: &Template, stage_edits: &StageEdits, facts: &Facts) -> Result<Option<Self>, Problem> {
        let values = original.value().to_string();
        if values.is_ascii() && !values.contains('?') {
            return Ok(None);
        }
        let edits = freezing_edits(original.value(), stage_edits.frozen.iter().filter(|frozen| frozen.moved), &[]);
        let frozen =
            edits.iter().filter_map(|edit| member(edit.path())).map(|(id, name)| (id.to_owned(), name.to_owned()));
        Ok(Some(Self { frozen: frozen.collect(), template: edited(original, &edits)?, from_file: facts.from_file }))
    }

    pub fn judge(&self, preview: &ChangeSet) -> Result<(), Problem> {
        if preview.found_no_changes() {
            return Ok(());
        }
        if preview.status == "FAILED" {
            return Err(self.refusal(vec![preview.reason.clone()]));
        }
        let mut places = self.changed_places(preview);
        if !self.from_file {
            places.extend(self.suspects_beyond_the_preview());
        }
        let details: Vec<_> = places.iter().map(|place| format!("The run would change {place}.")).collect();
        if details.is_empty() { Ok(()) } else { Err(self.refusal(details)) }
    }

    fn changed_places(&self, preview: &ChangeSet) -> BTreeSet<String> {
        let mut places = BTreeSet::new();
        for row in &preview.rows {
            let direct = row.details.iter().filter(|detail| detail.source != "Automatic" && !detail.follows_another());
            for name in direct.map(Detail::member) {
                if !self.frozen.contains(&(row.logical_id.clone(), name.to_owned())) {
                    places.insert(format!("{name} of {}", row.logical_id));
                }
            }
            if row.action != "Modify" {
                places.insert(row.logical_id.clone());
            }
        }
        places
    }

    /// A preview never shows outputs, and here it cannot vouch for the frozen properties.
    fn suspects_beyond_the_preview(&self) -> Vec<String> {
        let root = self.template.value();
        let mut suspects = Vec::new();
        for (key, output) in root["Outputs"].as_object().into_iter().flatten() {
            let shown = json!([output["Value"], output["Export"], { "Condition": output["Condition"] }]);
            let text = text_behind(root, &shown);
            // Another stack reads an export, so there not even a `?` that looks like a URL's is taken on trust.
            let is_suspect =
                if output.get("Export").is_some() { text.contains('?') } else { may_have_lost_characters(&text) };
            if is_suspect {
                suspects.push(format!("the output {key}"));
            }
        }
        for (id, name) in &self.frozen {
            if may_have_lost_characters(&text_behind(root, &root["Resources"][id]["Properties"][name])) {
                suspects.push(format!("{name} of {id}"));
            }
        }
        suspects
    }

    pub fn refusal(&self, details: Vec<String>) -> Problem {
        let problem = if self.from_file {
            Problem::new(Code::TemplateMismatch, "the `--template` file is not the deployed template")
                .hint("Give the file as it was last deployed. Its characters outside ASCII count too.")
        } else {
            Problem::new(Code::NonAsciiTemplate, "the template has characters that CloudFormation returns only as `?`")
                .hint("Give the deployed source file with `--template FILE`.")
        };
        problem.details(details)
    }
}

fn may_have_lost_characters(text: &str) -> bool {
    // A shell's exit status, and the start of a URL's query, are plain question marks.
    regex!(r#"\$\?|://[^?\s"]*\?[\w-]+="#).replace_all(text, "").contains('?')
}

/// The text of `node`, and of the conditions and the maps that its value depends on.
fn text_behind(root: &Value, node: &Value) -> String {
    let mut waiting = vec![node];
    let mut seen = BTreeSet::new();
    let mut text = node.to_string();
    while let Some(node) = waiting.pop() {
        for declaration in declarations_named_by(root, node) {
            if seen.insert(std::ptr::from_ref(declaration)) {
                text += &declaration.to_string();
                waiting.push(declaration);
            }
        }
        waiting.extend(children(node));
    }
    text
}

/// The condition and the map that `node` itself names. A map whose name is computed may be any of the `Mappings`.
fn declarations_named_by<'a>(root: &'a Value, node: &Value) -> Vec<&'a Value> {
    let mut declarations = Vec::new();
    if let Some(name) = node["Fn::If"][0].as_str().or(node["Condition"].as_str()) {
        declarations.push(&root["Conditions"][name]);
    }
    if let Some(keys) = node.get("Fn::FindInMap") {
        declarations.push(keys[0].as_str().map_or(&root["Mappings"], |name| &root["Mappings"][name]));
    }
    declarations
}

/// Whether the template may have lost characters in places that no preview judges, such as comments.
pub fn may_have_lost_text(facts: &Facts) -> bool {
    !facts.from_file && may_have_lost_characters(facts.deployed.template.text())
}
