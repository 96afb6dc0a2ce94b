//! Brings expressions into a normal form, in which two that must have the same value are equal.
//!
//! `Scope::eval` gives up on a value of which any part is unknown. Here that part becomes a symbol, and the rest is
//! still compared. Every scalar becomes a string.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use super::side::Side;
use super::symbol::{is_known, is_known_text, known_text, symbol};
use crate::schema::{NESTED_STACK, copies_property, is_physical_id, kind};
use crate::template::intrinsic::{Part, as_call, call, dotted, items, split_attribute, sub_arguments, sub_parts};
use crate::template::{MAX_BYTES, Path, Segment, mangle, scalar_text};

const DEEPEST: usize = 400;

static SSM_REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{resolve:ssm:([^{}]+)\}\}").expect("the pattern is a valid constant"));

/// What an update does to a resource that others refer to, with the property that is the cause.
#[derive(Clone, Debug)]
pub enum Fate {
    Replaced(String),
    /// A launch template with a new version.
    Versioned(String),
    /// It is updated, and may come out with another id or other attributes.
    Rerun(String),
}

pub struct Resolver<'a> {
    pub side: &'a Side,
    /// The other template's `Mappings`.
    counterpart: &'a Value,
    /// Whether a parameter that only has its `Default` leaves conditions and mappings undecided.
    doubts_defaults: bool,
    /// The normal `Properties` of the resources that have been resolved so far.
    pub properties: HashMap<&'a str, Value>,
    pub fates: BTreeMap<&'a str, Fate>,
    conditions: HashMap<String, Value>,
    lookups: HashMap<String, Value>,
    /// Set within a condition or the keys of a mapping.
    deciding: bool,
    in_mapping: bool,
    depth: usize,
}

impl<'a> Resolver<'a> {
    pub fn new(side: &'a Side, other: &'a Side, doubts_defaults: bool) -> Self {
        Self {
            side,
            counterpart: &other.root()["Mappings"],
            doubts_defaults,
            properties: HashMap::new(),
            fates: BTreeMap::new(),
            conditions: HashMap::new(),
            lookups: HashMap::new(),
            deciding: false,
            in_mapping: false,
            depth: 0,
        }
    }

    pub fn resolve(&mut self, node: &Value) -> Value {
        if self.depth > DEEPEST {
            return opaque("a deeply nested value", node);
        }
        self.depth += 1;
        let value = match (node, as_call(node)) {
            (_, Some((function, argument))) => self.call(function, argument),
            (Value::Object(map), _) => match map.get("Condition").and_then(Value::as_str) {
                Some(name) if self.deciding && map.len() == 1 => self.condition(name),
                _ => without_nulls(map.iter().map(|(key, child)| (key.clone(), self.resolve(child)))),
            },
            (Value::Array(list), _) => list.iter().map(|item| self.resolve(item)).filter(|it| !it.is_null()).collect(),
            (scalar, _) => scalar_text(scalar).map_or(Value::Null, |text| self.finish(text)),
        };
        self.depth -= 1;
        value
    }

    /// `"true"`, `"false"` or a symbol.
    pub fn condition(&mut self, name: &str) -> Value {
        if let Some(decided) = self.conditions.get(name) {
            return decided.clone();
        }
        // It counts as unknown while it is being decided, which ends a cycle.
        self.conditions.insert(name.to_owned(), symbol(name, "").into());
        let decided = self.decide(&self.side.root()["Conditions"][name]);
        self.conditions.insert(name.to_owned(), decided.clone());
        decided
    }

    /// Whether the resource exists, in the same form.
    pub fn exists(&mut self, logical_id: &str) -> Value {
        match self.side.resource(logical_id) {
            Value::Null => "false".into(),
            resource => resource["Condition"].as_str().map_or("true".into(), |name| self.condition(name)),
        }
    }

    /// Where in the template the node at the normal `path` is written, or as near as can be told.
    pub fn locate(&mut self, path: &Path) -> Path {
        let (mut node, mut written) = (self.side.root(), Vec::new());
        for segment in path.segments() {
            while let Some(("Fn::If", argument)) = as_call(node)
                && let Some(holds) = known_text(&self.condition(argument[0].as_str().unwrap_or_default()))
            {
                let branch = if holds == "true" { 1 } else { 2 };
                written.extend([Segment::from("Fn::If"), branch.into()]);
                node = &argument[branch];
            }
            let found = match segment {
                Segment::Key(key) => node.get(key).map(|child| (segment.clone(), child)),
                Segment::Index(index) => {
                    let mut present = items(node).iter().enumerate().filter(|(_, item)| !self.resolve(item).is_null());
                    present.nth(*index).map(|(index, child)| (index.into(), child))
                }
            };
            let Some((step, child)) = found else { break };
            written.push(step);
            node = child;
        }
        written.into()
    }

    fn decide(&mut self, node: &Value) -> Value {
        let around = std::mem::replace(&mut self.deciding, true);
        let value = self.resolve(node);
        self.deciding = around;
        value
    }

    /// Fills in what is known of a string's SSM references.
    fn finish(&self, mut text: String) -> Value {
        if text.contains("{{resolve:ssm:") {
            let value = |found: &Captures| match self.side.ssm.get(&found[1]) {
                Some(value) => value.clone(),
                None if self.doubts_defaults && self.side.unsure.contains_key(&found[1]) => symbol(&found[1], "unsure"),
                None => symbol(&format!("ssm:{}", &found[1]), &found[1]),
            };
            text = SSM_REFERENCE.replace_all(&text, value).into_owned();
        }
        if self.side.is_mangled && !text.is_ascii() { mangle(&text).into() } else { text.into() }
    }

    fn call(&mut self, function: &str, argument: &Value) -> Value {
        match (function, items(argument)) {
            ("Ref", _) if argument.is_string() => return self.reference(argument.as_str().unwrap_or_default()),
            ("Fn::Sub", _) if sub_arguments(argument).0.is_string() => return self.sub(argument),
            ("Fn::If", [Value::String(name), yes, no]) => {
                let condition = self.condition(name);
                return match known_text(&condition) {
                    Some(holds) => self.resolve(if holds == "true" { yes } else { no }),
                    None => choice(&condition, &self.resolve(yes), &self.resolve(no)),
                };
            }
            ("Fn::FindInMap", [map, first, second, options @ ..]) if !self.in_mapping => {
                return self.find_in_map([map, first, second], options);
            }
            _ => {}
        }
        let argument = self.resolve(argument);
        let is = |operand: &Value, truth: &str| operand == truth;
        let partly = match (function, items(&argument)) {
            ("Fn::GetAtt", _) => dotted(&argument).map(|name| self.reference(&name)),
            ("Fn::Join", [Value::String(separator), Value::Array(parts)]) => {
                let pieces = parts.iter().flat_map(|part| [separator.clone(), as_text(part)]).skip(1);
                concatenate(pieces).map(|text| self.finish(text))
            }
            ("Fn::Select", [index, Value::Array(list)]) => {
                known_text(index).and_then(|index| list.get(index.parse::<usize>().ok()?)).cloned()
            }
            ("Fn::GetAZs", _) if argument == "" => Some(opaque(function, &self.reference("AWS::Region"))),
            ("Fn::Equals", [left, right]) if left == right => Some("true".into()),
            ("Fn::And", operands) if operands.iter().any(|operand| is(operand, "false")) => Some("false".into()),
            ("Fn::Or", operands) if operands.iter().any(|operand| is(operand, "true")) => Some("true".into()),
            _ => None,
        };
        let evaluated = || {
            let whole = is_known(&argument).then(|| call(function, argument.clone()))?;
            self.side.scope.eval(self.side.root(), &whole).map(|value| scalar_text(&value).map_or(value, Value::from))
        };
        partly.or_else(evaluated).unwrap_or_else(|| opaque(function, &argument))
    }

    /// A parameter, a resource or `Resource.Attribute`.
    fn reference(&mut self, name: &str) -> Value {
        let Side { scope, assumed, secrets, unsure, .. } = self.side;
        match scope.parameters.get(name) {
            _ if name == "AWS::NoValue" => return Value::Null,
            Some(_) if self.deciding && self.doubts_defaults && assumed.contains(name) => {
                return symbol(name, "").into();
            }
            _ if self.doubts_defaults && unsure.contains_key(name) => return symbol(name, "unsure").into(),
            Some(value) if !self.deciding && secrets.contains(name) => {
                return symbol(name, &format!("={value}")).into();
            }
            Some(value) if !is_known_text(value) => return value.as_str().into(),
            Some(_) => return self.resolve(&scope.eval(self.side.root(), &json!({ "Ref": name })).unwrap_or_default()),
            None => {}
        }
        let (id, attribute) = split_attribute(name);
        let resource = self.side.resource(id);
        let attribute = attribute.filter(|attribute| !is_physical_id(resource, attribute));
        let copied = attribute.filter(|attribute| copies_property(kind(resource), attribute));
        if let Some(value) = copied.and_then(|attribute| self.properties.get(id)?.get(attribute)) {
            return value.clone();
        }
        let name = if attribute.is_some() { name } else { id };
        let is_new = match self.fates.get(id) {
            Some(Fate::Replaced(_)) => true,
            Some(Fate::Versioned(_)) => attribute == Some("LatestVersionNumber"),
            Some(Fate::Rerun(_)) => attribute.is_some() || kind(resource) != NESTED_STACK,
            None => false,
        };
        let known = match attribute {
            _ if is_new => return symbol(&format!("a new {name}"), "").into(),
            Some(attribute) => scope.attributes.get(&(id.to_owned(), attribute.to_owned())),
            None => scope.physical_ids.get(id),
        };
        // A parameter can take over a resource's name.
        known.cloned().unwrap_or_else(|| symbol(name, kind(resource))).into()
    }

    fn sub(&mut self, argument: &Value) -> Value {
        let (template, variables) = sub_arguments(argument);
        let mut values = HashMap::new();
        let pieces = sub_parts(template.as_str().unwrap_or_default()).into_iter().map(|part| match part {
            Part::Text(text) => text.to_owned(),
            Part::Variable { name, .. } => String::clone(values.entry(name).or_insert_with(|| {
                as_text(&match variables.and_then(|own| own.get(name)) {
                    Some(own) => self.resolve(own),
                    None => self.reference(name),
                })
            })),
        });
        concatenate(pieces).map_or_else(|| opaque("Fn::Sub", argument), |text| self.finish(text))
    }

    fn find_in_map(&mut self, keys: [&Value; 3], options: &[Value]) -> Value {
        let keys = keys.map(|key| self.decide(key));
        let default = options.first().map(|options| self.resolve(&options["DefaultValue"]));
        let question = json!([keys, default]).to_string();
        if let Some(answer) = self.lookups.get(&question) {
            return answer.clone();
        }
        let mut candidates = Vec::new();
        gather(&self.side.root()["Mappings"], self.counterpart, &keys, String::new(), &mut candidates);
        candidates.sort_by(|a, b| a.0.cmp(&b.0));
        self.in_mapping = true;
        let mut rows: Vec<_> = candidates.into_iter().map(|(row, value)| (row, self.resolve(value))).collect();
        self.in_mapping = false;
        if rows.is_empty() || !keys.iter().all(is_known) {
            rows.extend(default.map(|default| (String::new(), default)));
        }
        let answer = match rows.first() {
            Some((_, first)) if rows.iter().all(|(_, value)| value == first) => first.clone(),
            _ => opaque("Fn::FindInMap", &json!([keys[1..], rows])),
        };
        self.lookups.insert(question, answer.clone());
        answer
    }
}

/// The entries that `keys` could pick, each with the unknown keys that lead to it. A row that only one template has
/// is left out: no stack can use it in both.
fn gather<'a>(level: &'a Value, other: &Value, keys: &[Value], row: String, found: &mut Vec<(String, &'a Value)>) {
    let Some((key, rest)) = keys.split_first() else { return found.push((row, level)) };
    if let Some(key) = known_text(key) {
        return level.get(key).into_iter().for_each(|next| gather(next, &other[key], rest, row.clone(), found));
    }
    let shared = level.as_object().into_iter().flatten().filter(|(key, _)| other.is_null() || !other[key].is_null());
    shared.for_each(|(key, next)| gather(next, &other[key], rest, format!("{row}/{key}"), found));
}

/// An `Fn::If` that cannot be decided, pushed as deep as it goes so that a difference has a precise path.
fn choice(condition: &Value, yes: &Value, no: &Value) -> Value {
    match (yes, no) {
        _ if yes == no => yes.clone(),
        (Value::Object(a), Value::Object(b)) if as_call(yes).is_none() && as_call(no).is_none() => {
            let keys = a.keys().chain(b.keys().filter(|key| !a.contains_key(*key)));
            without_nulls(keys.map(|key| (key.clone(), choice(condition, &yes[key], &no[key]))))
        }
        _ => json!({ "Fn::If": [condition, yes, no] }),
    }
}

fn without_nulls(entries: impl Iterator<Item = (String, Value)>) -> Value {
    entries.filter(|(_, value)| !value.is_null()).collect::<Map<_, _>>().into()
}

fn opaque(label: &str, identity: &Value) -> Value {
    let mut identity = identity.clone();
    identity.sort_all_objects();
    symbol(label, &identity.to_string()).into()
}

fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => as_text(&opaque("Fn::If", other)),
    }
}

/// `None` beyond the size of any template, since nested functions can double a string at each level.
fn concatenate(mut pieces: impl Iterator<Item = String>) -> Option<String> {
    pieces.try_fold(String::new(), |text, piece| (text.len() <= MAX_BYTES).then(|| text + &piece))
}
