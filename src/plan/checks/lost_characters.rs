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
    pub fn new(original: &Template, stage_edits: &StageEdits, from_file: bool) -> Result<Option<Self>, Problem> {
        let values = original.value().to_string();
        if values.is_ascii() && !values.contains('?') {
            return Ok(None);
        }
        let edits = freezing_edits(original.value(), stage_edits.frozen.iter().filter(|frozen| frozen.moved), &[]);
        let frozen =
            edits.iter().filter_map(|edit| member(edit.path())).map(|(id, name)| (id.to_owned(), name.to_owned()));
        Ok(Some(Self { frozen: frozen.collect(), template: edited(original, &edits)?, from_file }))
    }

    pub fn judge(&self, preview: &ChangeSet) -> Result<(), Problem> {
        if preview.found_no_changes() {
            return Ok(());
        }
        if preview.status == "FAILED" {
            return Err(self.refusal(vec![preview.reason.clone()]));
        }
        let mut places = BTreeSet::new();
        for row in &preview.rows {
            let direct = row.details.iter().filter(|detail| detail.source != "Automatic" && !detail.follows_another());
            let names = direct.map(Detail::member);
            let changed = names.filter(|name| !self.frozen.contains(&(row.logical_id.clone(), (*name).to_owned())));
            places.extend(changed.map(|name| format!("{name} of {}", row.logical_id)));
            places.extend((row.action != "Modify").then(|| row.logical_id.clone()));
        }
        // A preview never shows outputs, and here it cannot vouch for the frozen properties.
        let root = self.template.value();
        let outputs = root["Outputs"].as_object().into_iter().flatten();
        let mut suspects = Vec::new();
        for (key, output) in outputs {
            let shown = json!([output["Value"], output["Export"], { "Condition": output["Condition"] }]);
            // Another stack reads an export, so there not even a `?` that looks like a URL's is taken on trust.
            let text = text_behind(root, &shown);
            let is_suspect =
                if output.get("Export").is_some() { text.contains('?') } else { may_have_lost_characters(&text) };
            suspects.extend(is_suspect.then(|| format!("the output {key}")));
        }
        for (id, name) in &self.frozen {
            let text = text_behind(root, &root["Resources"][id]["Properties"][name]);
            suspects.extend(may_have_lost_characters(&text).then(|| format!("{name} of {id}")));
        }
        places.extend(suspects.into_iter().filter(|_| !self.from_file));
        let details: Vec<_> = places.iter().map(|place| format!("The run would change {place}.")).collect();
        if details.is_empty() { Ok(()) } else { Err(self.refusal(details)) }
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
    let (mut waiting, mut seen) = (vec![node], BTreeSet::new());
    let mut text = node.to_string();
    while let Some(node) = waiting.pop() {
        let condition = node["Fn::If"][0].as_str().or(node["Condition"].as_str()).map(|name| &root["Conditions"][name]);
        let map = node
            .get("Fn::FindInMap")
            .map(|keys| keys[0].as_str().map_or(&root["Mappings"], |name| &root["Mappings"][name]));
        for reached in condition.into_iter().chain(map).filter(|reached| seen.insert(std::ptr::from_ref(*reached))) {
            text += &reached.to_string();
            waiting.push(reached);
        }
        waiting.extend(children(node));
    }
    text
}

/// Whether the template may have lost characters in places that no preview judges, such as comments.
pub fn may_have_lost_text(facts: &Facts) -> bool {
    !facts.from_file && may_have_lost_characters(facts.deployed.template.text())
}
