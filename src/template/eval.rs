//! Evaluates intrinsic functions and conditions. What is not known becomes a symbol, and the rest is still worked out,
//! so two expressions that must have the same value come out equal.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::Engine;
use serde_json::{Map, Value, json};

use super::intrinsic::{
    LOOP_PREFIX, SubPart, as_call, children, dotted, items, split_attribute, sub_arguments, sub_parts,
};
use super::read::{MAX_BYTES, MAX_DEPTH, MAX_NODES};
use super::stack_outputs::StackOutput;
use super::symbol::{is_known, is_known_text, known_text, symbol};
use super::{differences, scalar_text};

const MACRO: &str = "Fn::Transform";
/// The most bytes that the functions in one value may produce. Nested ones can multiply a text at each level.
pub const MAX_PRODUCED: usize = 16 << 20;

/// What is known about a stack. Anything absent is unknown: a parameter's `Default` is not assumed.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Pseudo parameters too. A list is given as its comma-separated text.
    pub parameters: BTreeMap<String, String>,
    /// By logical id.
    pub physical_ids: BTreeMap<String, String>,
    /// By logical id and attribute name.
    pub attributes: BTreeMap<(String, String), String>,
    /// By export name.
    pub exports: BTreeMap<String, String>,
}

/// What a reference is evaluated for.
#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    Value,
    /// A condition, or the keys of a mapping.
    Decision,
}

/// What a caller knows, or doubts, beyond a `Scope`.
pub trait Knowledge {
    /// The value of a parameter, a resource or `Resource.Attribute`, given the one that the scope has.
    fn reference(&self, name: &str, in_scope: Option<Value>, _usage: Usage) -> Value {
        in_scope.unwrap_or_else(|| symbol(name, "").into())
    }

    /// Every string, number and boolean passes through this, and may be replaced.
    fn scalar(&self, value: Value) -> Value {
        value
    }

    /// A call that cannot be worked out passes through this as a symbol, and may be replaced.
    fn unresolved(&self, _function: &str, symbol: Value) -> Value {
        symbol
    }

    /// Whether a key that is not known could lead to this row of `Mappings`.
    fn may_read_row(&self, _keys: &[&str]) -> bool {
        true
    }
}

impl Knowledge for () {}

pub struct Evaluator<'a, K> {
    scope: &'a Scope,
    root: &'a Value,
    pub knowledge: K,
    conditions: HashMap<String, Value>,
    lookups: HashMap<String, Value>,
    usage: Usage,
    /// Set within a value from `Mappings`, which may not look up another.
    in_mapping: bool,
    depth: usize,
    /// About how many bytes the functions within the outermost node have produced.
    produced: usize,
}

impl<'a, K: Knowledge> Evaluator<'a, K> {
    pub fn new(scope: &'a Scope, root: &'a Value, knowledge: K) -> Self {
        Self {
            scope,
            root,
            knowledge,
            conditions: HashMap::new(),
            lookups: HashMap::new(),
            usage: Usage::Value,
            in_mapping: false,
            depth: 0,
            produced: 0,
        }
    }

    /// `AWS::NoValue` gives null, and is dropped from lists and maps. An `Fn::If` that cannot be decided stays.
    pub fn evaluate(&mut self, node: &Value) -> Value {
        if self.depth > 3 * MAX_DEPTH {
            return opaque("a deeply nested value", node);
        }
        if self.depth == 0 {
            self.produced = 0;
        }
        self.depth += 1;
        let value = match (node, as_call(node)) {
            (_, Some(_)) if self.is_over_the_limit() => too_large(),
            (_, Some((function, argument))) => {
                let value = self.call(function, argument);
                if function != "Fn::If" {
                    self.produced += weight(&value);
                }
                value
            }
            (Value::Object(map), _) => self.map(map),
            (Value::Array(list), _) => {
                list.iter().map(|item| self.evaluate(item)).filter(|item| !item.is_null()).collect()
            }
            (Value::Null, _) => Value::Null,
            (scalar, _) => self.knowledge.scalar(scalar.clone()),
        };
        self.depth -= 1;
        value
    }

    /// Whether the last evaluation has been cut short.
    pub fn is_over_the_limit(&self) -> bool {
        self.produced > MAX_PRODUCED
    }

    /// A boolean, or a symbol.
    pub fn condition(&mut self, name: &str) -> Value {
        if let Some(decided) = self.conditions.get(name) {
            return decided.clone();
        }
        // The condition counts as unknown while it is being decided, which ends a cycle.
        self.conditions.insert(name.to_owned(), symbol(name, "").into());
        let value = self.decide(&self.root["Conditions"][name]);
        let decided = match truth(&value) {
            Some(holds) => holds.into(),
            None if is_known(&value) => opaque(name, &value),
            None => value,
        };
        self.conditions.insert(name.to_owned(), decided.clone());
        decided
    }

    fn decide(&mut self, node: &Value) -> Value {
        let outer = std::mem::replace(&mut self.usage, Usage::Decision);
        let value = self.evaluate(node);
        self.usage = outer;
        value
    }

    fn map(&mut self, map: &Map<String, Value>) -> Value {
        if map.len() == 1
            && let Some(Value::String(name)) = map.get("Condition")
            && self.root["Conditions"].get(name).is_some()
        {
            return self.condition(name);
        }
        without_nulls(map.iter().map(|(key, child)| {
            let value = self.evaluate(child);
            let is_generated = key == MACRO || key.starts_with(LOOP_PREFIX);
            (key.clone(), if is_generated { opaque(key, &value) } else { value })
        }))
    }

    fn call(&mut self, function: &str, argument: &Value) -> Value {
        match (function, items(argument)) {
            ("Fn::Sub", _) => self.sub(argument),
            ("Fn::If", [name, yes, no]) => match self.condition(&scalar_text(name).unwrap_or_default()) {
                Value::Bool(holds) => self.evaluate(if holds { yes } else { no }),
                undecided => choice(&undecided, &self.evaluate(yes), &self.evaluate(no)),
            },
            ("Fn::FindInMap", [map, first, second, options @ ..]) if !self.in_mapping => {
                self.find_in_map([map, first, second], options)
            }
            _ => {
                let argument = self.evaluate(argument);
                self.apply(function, &argument)
                    .unwrap_or_else(|| self.knowledge.unresolved(function, opaque(function, &argument)))
            }
        }
    }

    /// `argument` has been evaluated. `None` if it is malformed or too little of it is known, or only AWS can answer.
    fn apply(&self, function: &str, argument: &Value) -> Option<Value> {
        let text = |value: &Value| scalar_text(value).filter(|text| is_known_text(text));
        let number = |value: &Value| text(value)?.parse::<u32>().ok();
        let string =
            |text: String| if text.len() <= MAX_BYTES { Some(self.knowledge.scalar(text.into())) } else { None };
        match (function, items(argument)) {
            ("Ref", _) => Some(self.reference(&text(argument)?)),
            ("Fn::GetAtt", _) => Some(self.reference(&dotted(argument).filter(|name| name.contains('.'))?)),
            ("Fn::Equals", [left, right]) if differences(left, right).is_empty() => Some(true.into()),
            ("Fn::Equals", [_, _]) if is_known(argument) => Some(false.into()),
            ("Fn::Not", [operand]) => Some((!truth(operand)?).into()),
            ("Fn::And", operands @ [_, ..]) => Junction::And.of(operands),
            ("Fn::Or", operands @ [_, ..]) => Junction::Or.of(operands),
            ("Fn::Join", [separator, Value::Array(parts)]) => string(join(&scalar_text(separator)?, parts)?),
            ("Fn::Split", [separator, whole]) => split(&text(separator)?, &text(whole)?),
            ("Fn::Select", [index, Value::Array(list)]) => select(number(index)? as usize, list),
            ("Fn::Base64", _) => string(base64::engine::general_purpose::STANDARD.encode(text(argument)?)),
            ("Fn::Cidr", [block, count, bits]) => cidr(&text(block)?, number(count)?, number(bits)?),
            ("Fn::GetAZs", _) if argument == "" => Some(opaque(function, &self.reference("AWS::Region"))),
            ("Fn::ImportValue", _) => string(self.scope.exports.get(&text(argument)?)?.clone()),
            ("Fn::GetStackOutput", _) => Some(self.reference(&StackOutput::from_argument(argument)?.name())),
            ("Fn::Length", list) if argument.is_array() && !list.iter().any(may_be_absent) => {
                Some(self.knowledge.scalar(list.len().into()))
            }
            ("Fn::ToJsonString", _) if is_known(argument) => string(argument.to_string()),
            _ => None,
        }
    }

    fn reference(&self, name: &str) -> Value {
        if name == "AWS::NoValue" {
            return Value::Null;
        }
        let scalar = |text: &str| self.knowledge.scalar(text.into());
        let declared_type = self.root["Parameters"][name]["Type"].as_str().unwrap_or_default();
        let is_list = declared_type.contains("List<") || declared_type.contains("CommaDelimitedList");
        let in_scope = match (self.scope.parameters.get(name), split_attribute(name)) {
            (Some(value), _) if name == "AWS::NotificationARNs" => Some(value.split_terminator(',').collect()),
            (Some(value), _) if is_list && is_known_text(value) => {
                Some(value.split(',').map(str::trim).map(scalar).collect())
            }
            (Some(value), _) => Some(scalar(value)),
            (None, (id, None)) => self.scope.physical_ids.get(id).map(|id| id.as_str().into()),
            (None, (id, Some(attribute))) => {
                self.scope.attributes.get(&(id.to_owned(), attribute.to_owned())).map(|value| value.as_str().into())
            }
        };
        self.knowledge.reference(name, in_scope, self.usage)
    }

    fn sub(&mut self, argument: &Value) -> Value {
        let (written, variables) = sub_arguments(argument);
        let template = if written.is_string() { written.clone() } else { self.evaluate(written) };
        let Some(template) = template.as_str() else { return opaque("Fn::Sub", argument) };
        let mut values = HashMap::new();
        let pieces = sub_parts(template).into_iter().map(|part| match part {
            SubPart::Text(text) => text.to_owned(),
            SubPart::Variable { name, .. } => String::clone(values.entry(name).or_insert_with(|| {
                as_text(&match variables.and_then(|own| own.get(name)) {
                    Some(own) => self.evaluate(own),
                    None => self.reference(name),
                })
            })),
        });
        match concatenate(pieces) {
            Some(text) => self.knowledge.scalar(text.into()),
            None => {
                self.produced += MAX_PRODUCED;
                too_large()
            }
        }
    }

    /// With a key that is not known, the answer is still known if every entry that it could pick agrees.
    fn find_in_map(&mut self, keys: [&Value; 3], options: &[Value]) -> Value {
        let keys = keys.map(|key| self.decide(key)).map(|key| scalar_text(&key).map_or(key, Value::from));
        let default = options.first().and_then(|options| options.get("DefaultValue")).map(|node| self.evaluate(node));
        let question = json!([keys, default]).to_string();
        if let Some(answer) = self.lookups.get(&question) {
            return answer.clone();
        }
        let mut entries = Vec::new();
        self.gather(&self.root["Mappings"], &keys, &mut Vec::new(), &mut entries);
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        self.in_mapping = true;
        let mut rows: Vec<_> = entries.into_iter().map(|(row, entry)| (row, self.evaluate(entry))).collect();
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

    /// Finds the entries under `level` that `keys` could pick, each with the keys after the map's name.
    fn gather(&self, level: &'a Value, keys: &[Value], taken: &mut Vec<&'a str>, found: &mut Vec<(String, &'a Value)>) {
        // A macro within a map may give any keys, so the search ends there.
        let has_macro = !taken.is_empty() && level.get(MACRO).is_some();
        let (key, rest) = match keys.split_first() {
            Some(first_and_rest) if !has_macro => first_and_rest,
            _ => return found.push((taken.get(1..).unwrap_or_default().join("/"), level)),
        };
        let known_key = known_text(key);
        for (name, next) in level.as_object().into_iter().flatten() {
            taken.push(name);
            if known_key.map_or_else(|| self.knowledge.may_read_row(taken), |key| key == name) {
                self.gather(next, rest, taken, found);
            }
            taken.pop();
        }
    }
}

/// Equal to no other value, so that nothing which was not worked out passes for unchanged.
fn too_large() -> Value {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    symbol("a value that is too large", &COUNT.fetch_add(1, Ordering::Relaxed).to_string()).into()
}

/// About how many bytes `value` takes.
fn weight(value: &Value) -> usize {
    size_of::<Value>() + value.as_str().map_or(0, str::len) + children(value).map(weight).sum::<usize>()
}

fn truth(value: &Value) -> Option<bool> {
    scalar_text(value)?.parse().ok()
}

#[derive(Clone, Copy)]
enum Junction {
    And,
    Or,
}

impl Junction {
    /// One false operand settles an And, and one true operand an Or, whatever is unknown about the others.
    fn of(self, operands: &[Value]) -> Option<Value> {
        let decisive = matches!(self, Self::Or);
        let truths: Vec<_> = operands.iter().map(truth).collect();
        if truths.contains(&Some(decisive)) {
            Some(decisive.into())
        } else if truths.contains(&None) {
            None
        } else {
            Some((!decisive).into())
        }
    }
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

/// Whether an item may turn out to be `AWS::NoValue`, which moves the items after it.
fn may_be_absent(item: &Value) -> bool {
    item.is_null() || items(&item["Fn::If"]).iter().skip(1).any(may_be_absent)
}

fn split(separator: &str, whole: &str) -> Option<Value> {
    if separator.is_empty() || whole.matches(separator).count() >= MAX_NODES {
        return None;
    }
    Some(whole.split(separator).collect())
}

fn select(index: usize, list: &[Value]) -> Option<Value> {
    let up_to_chosen = list.get(..=index)?;
    if up_to_chosen.iter().any(may_be_absent) {
        return None;
    }
    up_to_chosen.last().cloned()
}

fn join(separator: &str, parts: &[Value]) -> Option<String> {
    let mut follows_a_part = false;
    concatenate(parts.iter().map(|part| {
        if may_be_absent(part) {
            // The separator comes and goes with the part.
            return as_text(&json!([separator, part]));
        }
        let separator = if std::mem::replace(&mut follows_a_part, true) { separator } else { "" };
        format!("{separator}{}", as_text(part))
    }))
}

pub(super) fn without_nulls(entries: impl Iterator<Item = (String, Value)>) -> Value {
    entries.filter(|(_, value)| !value.is_null()).collect()
}

fn opaque(label: &str, identity: &Value) -> Value {
    symbol(label, &canonical(identity.clone()).to_string()).into()
}

/// Without what makes no difference to CloudFormation: the order of keys, and the quotes around a number.
fn canonical(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(canonical).collect(),
        Value::Object(mut map) => {
            map.sort_keys();
            map.into_iter().map(|(key, child)| (key, canonical(child))).collect()
        }
        scalar => scalar_text(&scalar).into(),
    }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::Array(_) | Value::Object(_) => as_text(&opaque("Fn::If", value)),
        scalar => scalar_text(scalar).unwrap_or_default(),
    }
}

/// `None` beyond the size of any template, since nested functions can double a string at each level.
fn concatenate(pieces: impl Iterator<Item = String>) -> Option<String> {
    let mut text = String::new();
    for piece in pieces {
        if text.len() > MAX_BYTES {
            return None;
        }
        text += &piece;
    }
    Some(text)
}

/// The first `count` subnets of `block` that have `host_bits` bits of their own.
fn cidr(block: &str, count: u32, host_bits: u32) -> Option<Value> {
    let (address, prefix) = block.split_once('/')?;
    let (base, width): (u128, u32) = match address.parse().ok()? {
        IpAddr::V4(address) => (address.to_bits().into(), 32),
        IpAddr::V6(address) => (address.to_bits(), 128),
    };
    let free_bits = width.checked_sub(prefix.parse().ok()?)?;
    let room = 1u32.checked_shl(free_bits.checked_sub(host_bits)?).unwrap_or(u32::MAX);
    if count > room.min(256) {
        return None;
    }
    let network = base & u128::MAX.checked_shl(free_bits).unwrap_or(0);
    let subnets = (0..count).map(|index| {
        let bits = network | u128::from(index).checked_shl(host_bits)?;
        let address = if width == 32 { IpAddr::V4(u32::try_from(bits).ok()?.into()) } else { IpAddr::V6(bits.into()) };
        Some(format!("{address}/{}", width - host_bits))
    });
    subnets.collect()
}
