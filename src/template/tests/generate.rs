//! Random templates in mixed styles and random edits, from a seed. The module's own writer is not used.

use proptest::prelude::Rng as _;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Map, json};

use super::all_paths;
use crate::template::{Edit, Value};

const TEXTS: [&str; 26] = [
    "gp3",
    "two words",
    "it's",
    "say \"hi\"",
    "yes",
    "8",
    "010",
    "",
    " padded ",
    "a: b",
    "a #b",
    "x,y]",
    "*star",
    "?",
    "日本語 😀",
    "back\\slash",
    "one\ntwo\n",
    "one\n\n  two",
    "kept\n\n",
    "\ttab",
    "${Fake}",
    "$",
    "{b}",
    "- a",
    "---",
    "# no comment\nat all\n",
];
pub const RESOURCES: [&str; 4] = ["Web", "Db", "Disk", "Alarm"];

/// Whether generated YAML has anchors, aliases and merge keys.
#[derive(Clone, Copy, PartialEq)]
pub enum Aliases {
    Never,
    Sometimes,
}

pub struct Dice(TestRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn text(&mut self) -> &'static str {
        self.pick(&TEXTS)
    }

    pub fn value(&mut self, depth: usize) -> Value {
        let target = self.pick(&RESOURCES);
        match self.below(if depth == 0 { 8 } else { 14 }) {
            0..=2 => self.text().into(),
            3 => self.pick(&[json!(8), json!(-1), json!(1.5), json!(true)]),
            4 => json!({"Ref": target}),
            5 => self.pick(&[json!({"Fn::GetAtt": format!("{target}.Ip")}), json!({"Fn::GetAtt": [target, "Ip"]})]),
            6 => json!({"Fn::Sub": format!("{}${{{target}}} ${{!Web}}${{Web.Ip}}", self.text().replace("Fake", "!F"))}),
            7 => json!({"Fn::Sub": ["${Db}:${Web}\n", {"Db": {"Ref": target}}]}),
            8 => json!({"Fn::Join": [self.text(), [self.value(0), self.value(0)]]}),
            9 => json!({"Fn::If": ["Always", self.value(depth - 1), self.value(depth - 1)]}),
            10 => json!({"Fn::Base64": self.value(0)}),
            11 => (0..self.below(4)).map(|_| self.value(depth - 1)).collect(),
            _ => (0..self.below(4)).map(|n| (format!("K{n}"), self.value(depth - 1))).collect(),
        }
    }

    pub fn template(&mut self) -> Value {
        let mut resources = Map::new();
        for id in &RESOURCES[..1 + self.below(RESOURCES.len())] {
            let mut resource = json!({"Type": "AWS::EC2::Instance"});
            if self.one_in(2) {
                resource["DependsOn"] = self.pick(&[json!("Web"), json!(["Web"]), json!(["Db", "Web", "Disk"])]);
            }
            resource["Properties"] = (0..1 + self.below(3)).map(|n| (format!("P{n}"), self.value(2))).collect();
            resources.insert(id.to_string(), resource);
        }
        json!({"Conditions": {"Always": {"Fn::Equals": [1, 1]}}, "Resources": resources})
    }

    /// A batch in which each edit suits the node that it names.
    pub fn edits(&mut self, root: &Value) -> Vec<Edit> {
        let paths = all_paths(root);
        let count = if paths.is_empty() { 0 } else { 1 + self.below(5) };
        let edit = |_| {
            let path = self.pick(&paths);
            match (self.below(4), path.find(root).unwrap()) {
                (0, _) => Edit::Remove { path },
                (1 | 2, Value::Array(_)) => Edit::Append { path, value: self.value(1) },
                (1 | 2, Value::Object(_)) => {
                    Edit::Set { path: path.join(self.text()).join("New"), value: self.value(1) }
                }
                (1 | 2, Value::String(text)) if !text.is_empty() => {
                    let from = text.chars().skip(self.below(text.chars().count())).take(3).collect();
                    Edit::Replace { path, from, to: self.text().into() }
                }
                _ => Edit::Set { path, value: self.value(2) },
            }
        };
        (0..count).map(edit).collect()
    }

    /// `root` as JSON or YAML, with either line end, and perhaps a byte order mark and no final line break.
    pub fn write(&mut self, root: &Value, aliases: Aliases) -> String {
        let mut text = match self.below(8) {
            0 => root.to_string(),
            1 => format!("{root:#}\n").replace("\n  ", self.pick(&["\n  ", "\n\t"])),
            _ => {
                let mut writer = Writer { dice: self, text: String::new(), anchored: Vec::new(), aliases };
                writer.entries(root, 0, FirstEntry::OnItsOwnLine);
                writer.text
            }
        };
        if self.one_in(3) {
            text = text.strip_suffix('\n').unwrap_or(&text).to_owned();
        }
        if self.one_in(4) {
            text = text.replace('\n', "\r\n");
        }
        if self.one_in(8) { format!("\u{feff}{text}") } else { text }
    }
}

struct Writer<'a> {
    dice: &'a mut Dice,
    text: String,
    /// Whether each anchor so far is on a map without a tag; `None` while its node is being written.
    anchored: Vec<Option<bool>>,
    aliases: Aliases,
}

#[derive(PartialEq)]
enum FirstEntry {
    OnItsOwnLine,
    OnTheDashLine,
}

impl Writer<'_> {
    fn entries(&mut self, collection: &Value, column: usize, first: FirstEntry) {
        let members: Vec<_> = match collection {
            Value::Object(map) => map.iter().map(|(key, value)| (format!("{key}:"), value)).collect(),
            list => list.as_array().unwrap().iter().map(|item| ("-".to_owned(), item)).collect(),
        };
        for (position, (lead, value)) in members.into_iter().enumerate() {
            if position > 0 || first == FirstEntry::OnItsOwnLine {
                if self.dice.one_in(8) {
                    self.text += &format!("{}# above\n", " ".repeat(self.dice.below(column + 1)));
                }
                self.text += &" ".repeat(column);
            }
            self.text += &lead;
            self.node(value, column, &lead);
        }
        if let Some(anchor) = self.earlier_anchor()
            && self.anchored[anchor] == Some(true)
            && collection.is_object()
        {
            self.text += &format!("{}<<: *a{anchor}\n", " ".repeat(column));
        }
    }

    fn earlier_anchor(&mut self) -> Option<usize> {
        let anchor = self.dice.below(4 * self.anchored.len() + 1);
        if matches!(self.anchored.get(anchor), Some(Some(_))) { Some(anchor) } else { None }
    }

    fn node(&mut self, value: &Value, column: usize, lead: &str) {
        let is_item = lead == "-";
        if let Some(anchor) = self.earlier_anchor() {
            self.text += &format!(" *a{anchor}");
            return self.end_line(column);
        }
        let is_anchored = self.aliases == Aliases::Sometimes && self.dice.one_in(4);
        let anchor = if is_anchored { Some(self.anchored.len()) } else { None };
        if let Some(anchor) = anchor {
            self.text += &format!(" &a{anchor}");
            self.anchored.push(None);
        }
        let (tag, body) = self.tag(value);
        let step = 1 + self.dice.below(4);
        let has_members = !all_paths(body).is_empty();
        if has_members && !self.dice.one_in(4) {
            if is_item && tag.is_empty() && anchor.is_none() && !self.dice.one_in(5) {
                self.text += &" ".repeat(step);
                self.entries(body, column + 1 + step, FirstEntry::OnTheDashLine);
            } else {
                self.text += format!(" {tag}").trim_end();
                self.end_line(column);
                let flush = body.is_array() && !is_item && self.dice.one_in(2);
                self.entries(body, column + if flush { 0 } else { step }, FirstEntry::OnItsOwnLine);
            }
        } else if let Some(text) = body.as_str().filter(|text| text.trim_start() == *text && !text.is_empty())
            && self.dice.one_in(if text.contains('\n') { 2 } else { 6 })
        {
            let chomping = ["-", "", "+"][text.len() - text.trim_end_matches('\n').len()];
            self.text += &format!(" {tag}|{chomping}\n");
            text.lines().for_each(|line| self.text += &format!("{}{line}\n", " ".repeat(column + step)));
        } else {
            let flow = self.untagged_flow(body, column);
            self.text += &format!(" {tag}{flow}");
            self.end_line(column);
        }
        if let Some(anchor) = anchor {
            self.anchored[anchor] = Some(body.is_object() && tag.is_empty());
        }
    }

    fn end_line(&mut self, column: usize) {
        let below = format!("\n{}# below\n", " ".repeat(column + 6));
        self.text += self.dice.pick(&["\n", "\n", "\n", "\n", "\n", " # beside\n", "\n\n", "  \n", &below]);
    }

    fn tag<'v>(&mut self, value: &'v Value) -> (String, &'v Value) {
        match value.as_object().and_then(|map| map.iter().next()) {
            Some((name, argument))
                if (name == "Ref" || name.starts_with("Fn::"))
                    && !(argument.is_number() || argument.is_boolean() || self.dice.one_in(3)) =>
            {
                (format!("!{} ", name.trim_start_matches("Fn::")), argument)
            }
            _ => (String::new(), value),
        }
    }

    fn flow(&mut self, value: &Value, column: usize) -> String {
        let (tag, body) = self.tag(value);
        tag + &self.untagged_flow(body, column)
    }

    fn untagged_flow(&mut self, value: &Value, column: usize) -> String {
        let margin = " ".repeat(column + 2);
        let comma = self.dice.pick(&[", ", ", ", " , ", ",\n", ", # between\n"]).replace('\n', &format!("\n{margin}"));
        match value {
            Value::Array(items) => {
                format!("[{}]", items.iter().map(|item| self.flow(item, column)).collect::<Vec<_>>().join(&comma))
            }
            Value::Object(map) => {
                let entries: Vec<_> = map.iter().map(|(key, v)| format!("'{key}': {}", self.flow(v, column))).collect();
                format!("{{ {} }}", entries.join(&comma))
            }
            Value::String(text) if ["gp3", "two words", "Ip"].contains(&&**text) || RESOURCES.contains(&&**text) => {
                text.clone()
            }
            Value::String(text) if !text.contains('\n') && self.dice.one_in(2) => {
                format!("'{}'", text.replace('\'', "''"))
            }
            other => other.to_string(),
        }
    }
}
