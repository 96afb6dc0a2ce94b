//! Scalars under YAML 1.1, the version that CloudFormation reads: what bare text means, and how to quote.

use serde_json::{Number, Value};

/// A string, number or boolean as the string that CloudFormation would hand to a resource.
pub fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(flag) => Some(flag.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

/// The value of an unquoted scalar. Dates, and numbers that JSON cannot hold, stay strings.
pub fn resolve(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Value::Bool(true),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Value::Bool(false),
        _ => number(text).map_or_else(|| Value::from(text), Value::Number),
    }
}

fn number(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return None;
    }
    let digits = unsigned.replace('_', "");
    let negative = text.starts_with('-');
    if digits.contains('.') {
        float(&digits).and_then(|size| Number::from_f64(if negative { -size } else { size }))
    } else {
        integer(&digits).map(i128::from).and_then(|size| Number::from_i128(if negative { -size } else { size }))
    }
}

fn integer(digits: &str) -> Option<u64> {
    match digits.split_at_checked(2) {
        Some(("0x", hex)) => in_radix(hex, 16),
        Some(("0b", binary)) => in_radix(binary, 2),
        _ if digits.starts_with('0') => in_radix(digits, 8),
        _ => sexagesimal(digits),
    }
}

fn in_radix(digits: &str, radix: u32) -> Option<u64> {
    // `from_str_radix` would take a second sign.
    if digits.starts_with('+') {
        return None;
    }
    u64::from_str_radix(digits, radix).ok()
}

/// Decimal, or base 60 as in `1:30`.
fn sexagesimal(digits: &str) -> Option<u64> {
    let mut places = digits.split(':');
    let first = in_radix(places.next()?, 10)?;
    places.try_fold(first, |sum, place| {
        let sixtieths = in_radix(place, 10).filter(|&sixtieths| sixtieths < 60 && place.len() <= 2)?;
        sum.checked_mul(60)?.checked_add(sixtieths)
    })
}

fn float(digits: &str) -> Option<f64> {
    let (whole, fraction) = digits.split_once('.')?;
    match fraction.split_once(['e', 'E']) {
        Some((_, exponent)) if !exponent.starts_with(['-', '+']) => None,
        None if whole.contains(':') => format!("{}.{fraction}", sexagesimal(whole)?).parse().ok(),
        _ => digits.parse().ok(),
    }
}

/// A number as both JSON and YAML 1.1 read it: a float has a point and no exponent.
pub fn write_number(number: &Number) -> String {
    match number.as_f64() {
        Some(float) if number.is_f64() && float.fract() == 0.0 => format!("{float:.1}"),
        Some(float) if number.is_f64() => float.to_string(),
        _ => number.to_string(),
    }
}

/// The style of the collection that a scalar stands in.
#[derive(Clone, Copy, PartialEq)]
pub enum Surroundings {
    Block,
    /// Brackets or braces, within which more signs have a meaning.
    Flow,
}

/// Whether every YAML reader takes `text`, unquoted, for that same string.
pub fn can_be_plain(text: &str, surroundings: Surroundings) -> bool {
    let numeric = |c: char| c.is_ascii_hexdigit() || "xXoO_:.+-tTzZ ".contains(c);
    let like_number_or_date = text.starts_with(|first: char| first.is_ascii_digit()) && text.chars().all(numeric);
    text.starts_with(|first: char| first.is_alphanumeric() || "/_$(^".contains(first))
        && !like_number_or_date
        && !["y", "n", "yes", "no", "on", "off", "true", "false", "null"].iter().any(|w| text.eq_ignore_ascii_case(w))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(needs_escape)
        && !(surroundings == Surroundings::Flow && text.contains([',', '[', ']', '{', '}', ':', '?']))
}

/// Whether `c` is safe only as an escape between double quotes.
pub fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// `text` as it stands between double quotes, in JSON and YAML alike.
pub fn escape_double(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '"' => escaped.push_str("\\\""),
            '\\' => escaped.push_str("\\\\"),
            '\n' => escaped.push_str("\\n"),
            '\r' => escaped.push_str("\\r"),
            '\t' => escaped.push_str("\\t"),
            c if needs_escape(c) => escaped.push_str(&format!("\\u{:04x}", u32::from(c))),
            c => escaped.push(c),
        }
    }
    escaped
}

pub fn escape_single(text: &str) -> String {
    text.replace('\'', "''")
}

/// A scalar's text, or the JSON of anything else.
pub fn plain_text(value: &Value) -> String {
    scalar_text(value).unwrap_or_else(|| value.to_string())
}
