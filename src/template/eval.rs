//! Evaluates intrinsic functions and conditions, as far as what is known allows.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;

use base64::Engine;
use serde_json::{Map, Value};

use super::intrinsic::{LOOP_PREFIX, Part, as_call, dotted, items, split_attribute, sub_arguments, sub_parts};
use super::read::{MAX_BYTES, MAX_DEPTH};
use super::{Path, scalar_text};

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

impl Scope {
    /// The value of `node` in the template `root`; `None` if anything that it needs is unknown.
    /// `AWS::NoValue` gives null, and is dropped from lists and maps.
    pub fn eval(&self, root: &Value, node: &Value) -> Option<Value> {
        Evaluator::new(self, root).eval(node)
    }

    /// The value of `node` as a string, if it is a scalar.
    pub fn text(&self, root: &Value, node: &Value) -> Option<String> {
        Evaluator::new(self, root).text(node)
    }

    pub fn condition(&self, root: &Value, name: &str) -> Option<bool> {
        Evaluator::new(self, root).condition(name)
    }

    /// Descends from `path` into the active branch of each `Fn::If`. The error is a condition that cannot be decided.
    pub fn follow(&self, root: &Value, path: &Path) -> Result<Path, String> {
        let mut path = path.clone();
        while let Some(("Fn::If", argument)) = path.find(root).and_then(as_call)
            && let [condition, _, _] = items(argument)
        {
            let name = scalar_text(condition).unwrap_or_else(|| condition.to_string());
            let holds = self.condition(root, &name).ok_or(name)?;
            path = path.join("Fn::If").join(if holds { 1 } else { 2 });
        }
        Ok(path)
    }
}

struct Evaluator<'a> {
    scope: &'a Scope,
    root: &'a Value,
    /// A condition counts as unknown while it is being decided, which ends a cycle.
    conditions: HashMap<String, Option<bool>>,
    depth: usize,
    /// Set within a value from `Mappings`, which may not look up another.
    in_mapping: bool,
}

impl<'a> Evaluator<'a> {
    fn new(scope: &'a Scope, root: &'a Value) -> Self {
        Self { scope, root, conditions: HashMap::new(), depth: 0, in_mapping: false }
    }

    fn eval(&mut self, node: &Value) -> Option<Value> {
        if self.depth > 3 * MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let value = match (node, as_call(node)) {
            (_, Some((function, argument))) => self.call(function, argument),
            (Value::Object(map), _) => self.map(map),
            (Value::Array(items), _) => {
                items.iter().map(|item| self.eval(item)).filter(|item| *item != Some(Value::Null)).collect()
            }
            _ => Some(node.clone()),
        };
        self.depth -= 1;
        value
    }

    fn map(&mut self, map: &Map<String, Value>) -> Option<Value> {
        if let (1, Some(Value::String(name))) = (map.len(), map.get("Condition"))
            && self.declared("Conditions", name).is_some()
        {
            return self.condition(name).map(Value::Bool);
        }
        if map.keys().any(|key| key == "Fn::Transform" || key.starts_with(LOOP_PREFIX)) {
            return None;
        }
        let entries = map.iter().map(|(key, child)| Some((key.clone(), self.eval(child)?)));
        entries.filter(|entry| !matches!(entry, Some((_, Value::Null)))).collect()
    }

    fn declared(&self, section: &str, name: &str) -> Option<&'a Value> {
        self.root.get(section)?.get(name)
    }

    fn text(&mut self, node: &Value) -> Option<String> {
        scalar_text(&self.eval(node)?)
    }

    fn number(&mut self, node: &Value) -> Option<u32> {
        self.text(node)?.parse().ok()
    }

    fn truth(&mut self, node: &Value) -> Option<bool> {
        self.text(node)?.parse().ok()
    }

    fn condition(&mut self, name: &str) -> Option<bool> {
        if let Some(decided) = self.conditions.get(name) {
            return *decided;
        }
        self.conditions.insert(name.to_owned(), None);
        let holds = self.truth(self.declared("Conditions", name)?);
        self.conditions.insert(name.to_owned(), holds);
        holds
    }

    fn call(&mut self, function: &str, argument: &Value) -> Option<Value> {
        match (function, items(argument)) {
            ("Ref", _) => self.text(argument).and_then(|name| self.reference(&name)),
            ("Fn::GetAtt", _) => dotted(&self.eval(argument)?).and_then(|name| self.attribute(&name)),
            ("Fn::Sub", _) => self.sub(argument).map(Value::from),
            ("Fn::If", [name, yes, no]) => match self.condition(&scalar_text(name)?) {
                Some(holds) => self.eval(if holds { yes } else { no }),
                None => self.eval(yes).filter(|yes| self.eval(no).as_ref() == Some(yes)),
            },
            ("Fn::Equals", [left, right]) => Some(equal(&self.eval(left)?, &self.eval(right)?).into()),
            ("Fn::Not", [operand]) => self.truth(operand).map(|holds| (!holds).into()),
            ("Fn::And", operands @ [_, ..]) => self.junction(operands, false),
            ("Fn::Or", operands @ [_, ..]) => self.junction(operands, true),
            ("Fn::Join", [separator, list]) => self.join(separator, list),
            ("Fn::Split", [separator, text]) => {
                let separator = self.text(separator).filter(|separator| !separator.is_empty())?;
                Some(self.text(text)?.split(&separator).collect())
            }
            ("Fn::Select", [index, list]) => self.select(index, list),
            ("Fn::FindInMap", [map, first, second, options @ ..]) => self.find_in_map([map, first, second], options),
            ("Fn::Base64", _) => bounded(base64::engine::general_purpose::STANDARD.encode(self.text(argument)?)),
            ("Fn::Cidr", [block, count, bits]) => cidr(&self.text(block)?, self.number(count)?, self.number(bits)?),
            ("Fn::ImportValue", _) => self.scope.exports.get(&self.text(argument)?).cloned().map(Value::from),
            ("Fn::Length", _) => Some(self.eval(argument)?.as_array()?.len().into()),
            ("Fn::ToJsonString", _) => bounded(self.eval(argument)?.to_string()),
            // Only AWS can answer Fn::GetAZs and Fn::Transform.
            _ => None,
        }
    }

    fn reference(&self, name: &str) -> Option<Value> {
        if name == "AWS::NoValue" {
            return Some(Value::Null);
        }
        let Some(value) = self.scope.parameters.get(name) else {
            return self.scope.physical_ids.get(name).cloned().map(Value::from);
        };
        let declared_type = self.declared("Parameters", name).and_then(|parameter| parameter.get("Type")?.as_str());
        Some(if name == "AWS::NotificationARNs" {
            value.split_terminator(',').collect()
        } else if declared_type.is_some_and(|name| name.contains("List<") || name.contains("CommaDelimitedList")) {
            value.split(',').map(str::trim).collect()
        } else {
            value.as_str().into()
        })
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        let (resource, attribute) = split_attribute(name);
        self.scope.attributes.get(&(resource.to_owned(), attribute?.to_owned())).cloned().map(Value::from)
    }

    fn sub(&mut self, argument: &Value) -> Option<String> {
        let (template, variables) = sub_arguments(argument);
        let template = self.text(template)?;
        let mut known = HashMap::new();
        let mut result = String::new();
        for part in sub_parts(&template) {
            match part {
                Part::Text(text) => result.push_str(text),
                Part::Variable { name, .. } => {
                    let value = known.entry(name).or_insert_with(|| match variables.and_then(|own| own.get(name)) {
                        Some(own) => self.eval(own),
                        None if name.contains('.') => self.attribute(name),
                        None => self.reference(name),
                    });
                    let value = value.as_ref().filter(|_| result.len() <= MAX_BYTES)?;
                    result.push_str(&if value.is_null() { String::new() } else { scalar_text(value)? });
                }
            }
        }
        Some(result)
    }

    /// And or Or: one operand that is `decisive` settles it, whatever is unknown about the others.
    fn junction(&mut self, operands: &[Value], decisive: bool) -> Option<Value> {
        let truths: Vec<_> = operands.iter().map(|operand| self.truth(operand)).collect();
        if truths.contains(&Some(decisive)) {
            return Some(decisive.into());
        }
        (!truths.contains(&None)).then_some((!decisive).into())
    }

    fn join(&mut self, separator: &Value, list: &Value) -> Option<Value> {
        let separator = self.text(separator)?;
        let parts: Vec<_> = self.eval(list)?.as_array()?.iter().map(scalar_text).collect::<Option<_>>()?;
        if separator.len().saturating_mul(parts.len()) > MAX_BYTES { None } else { bounded(parts.join(&separator)) }
    }

    fn select(&mut self, index: &Value, list: &Value) -> Option<Value> {
        let index = self.number(index)? as usize;
        let Value::Array(written) = list else { return self.eval(list)?.get(index).cloned() };
        // Only the chosen item need be known, unless an unknown one before it may turn out to be no value.
        let mut position = 0;
        for item in written {
            match self.eval(item) {
                Some(Value::Null) => {}
                value if position == index => return value,
                None if matches!(as_call(item), Some(("Fn::If", _))) => return None,
                _ => position += 1,
            }
        }
        None
    }

    fn find_in_map(&mut self, [map, first, second]: [&Value; 3], options: &[Value]) -> Option<Value> {
        let map = self.text(map).filter(|_| !self.in_mapping).and_then(|name| self.declared("Mappings", &name))?;
        let included = |level: &Value| level.get("Fn::Transform").is_some();
        let found = match map.get(self.text(first)?) {
            Some(level) if included(level) => return None,
            Some(level) => level.get(self.text(second)?),
            None if included(map) => return None,
            None => None,
        };
        let Some(found) = found else { return self.eval(options.first()?.get("DefaultValue")?) };
        self.in_mapping = true;
        let value = self.eval(found);
        self.in_mapping = false;
        value
    }
}

/// Nested functions can double a string at each level.
fn bounded(text: String) -> Option<Value> {
    (text.len() <= MAX_BYTES).then(|| text.into())
}

fn equal(left: &Value, right: &Value) -> bool {
    super::differences(left, right).is_empty()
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
