//! The findings as SARIF 2.1.0, which code scanning services show on a pull request.

use clap::ValueEnum;
use serde_json::{Value, json};

use crate::check::{CheckReport, Finding, Rule};

pub fn log(report: &CheckReport) -> String {
    let notification = |level: &str, text: String| json!({ "level": level, "message": { "text": text } });
    let failures = report.unreadable.iter().map(|it| notification("error", format!("{}: {}", it.stack, it.error)));
    let listed = report.listed().map(|(label, text)| format!("{label}: {text}"));
    let notes = listed.chain(report.notes.iter().cloned()).map(|note| notification("note", note));
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": env!("CARGO_PKG_NAME"),
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Rule::value_variants().iter().map(describe_rule).collect::<Value>(),
            } },
            "invocations": [{
                "executionSuccessful": report.unreadable.is_empty(),
                "toolExecutionNotifications": failures.chain(notes).collect::<Value>(),
            }],
            "results": report.findings.iter().map(result).collect::<Value>(),
        }],
    });
    in_ascii(&format!("{log:#}"))
}

fn describe_rule(rule: &Rule) -> Value {
    json!({ "id": rule, "shortDescription": { "text": rule.summary() }, "help": { "text": rule.remedy() } })
}

/// JSON in ASCII is harmless to a terminal, whatever the template holds.
fn in_ascii(json: &str) -> String {
    let mut ascii = String::new();
    for c in json.chars() {
        match c {
            '\n' | ' '..='~' => ascii.push(c),
            _ => ascii.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
        }
    }
    ascii
}

fn result(finding: &Finding) -> Value {
    let mut text = vec![format!("{}: {}", finding.title(), finding.message)];
    text.extend(finding.details.iter().cloned());
    text.extend(finding.commands.iter().map(|command| format!("Instead: {command}")));
    text.push(format!("Remedy: {}", finding.remedy));
    let names = [finding.stack.as_deref(), Some(&finding.resource), finding.property.as_deref()];
    let qualified = names.into_iter().flatten().collect::<Vec<_>>().join("/");
    let mut location = json!({ "logicalLocations": [{ "name": finding.resource, "fullyQualifiedName": qualified }] });
    if let Some(file) = &finding.file
        && !file.contains("://")
    {
        let line = finding.line.unwrap_or(1);
        location["physicalLocation"] =
            json!({ "artifactLocation": { "uri": uri(file) }, "region": { "startLine": line } });
    }
    json!({
        "ruleId": finding.code,
        "level": finding.severity,
        "message": { "text": text.join("\n") },
        "locations": [location],
        "properties": { "verdict": finding.verdict, "certain": finding.certain },
    })
}

/// A path as a URI reference.
fn uri(file: &str) -> String {
    let path = file.replace(std::path::MAIN_SEPARATOR, "/");
    let encode = |byte: u8| {
        let is_safe = byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte);
        if is_safe { char::from(byte).to_string() } else { format!("%{byte:02X}") }
    };
    let encoded: String = path.trim_start_matches("./").bytes().map(encode).collect();
    if std::path::Path::new(file).is_absolute() {
        format!("file:///{}", encoded.trim_start_matches('/'))
    } else {
        encoded
    }
}
