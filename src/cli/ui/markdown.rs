//! The findings as Markdown, for a comment on a pull request.

use crate::check::{CheckReport, Finding, Unreadable};
use crate::text::printable;

/// GitHub refuses a comment of more than 65,536 characters.
const LONGEST: usize = 60_000;

pub fn comment(report: &CheckReport) -> String {
    let mut blocks = Vec::from_iter(report.findings.iter().map(finding_block));
    for Unreadable { stack, error } in &report.unreadable {
        blocks.push(aside("Not checked", &format!("{stack}: {error}")));
    }
    blocks.extend(report.listed().map(|(label, text)| aside(label, &text)));
    blocks.extend(report.notes.iter().map(|note| aside("Note", note)));

    let mut text = format!("### cfn-inplace check found {}\n\n{}\n", report.summary(), report.tally());
    for (index, block) in blocks.iter().enumerate() {
        if text.len() + block.len() > LONGEST {
            return text + &format!("\n{} more did not fit. `--format text` has them all.\n", blocks.len() - index);
        }
        text += &format!("\n{block}\n");
    }
    text
}

fn finding_block(finding: &Finding) -> String {
    let severity = if finding.is_error() { "Error" } else { "Warning" };
    let mut lines = vec![
        format!("#### {severity}: {}\n", plain(&finding.title())),
        format!("{} (`{}`)\n", plain(&finding.place()), finding.code.name()),
        format!("- {}", plain(&finding.message)),
    ];
    lines.extend(finding.details.iter().map(|detail| format!("- {}", plain(detail))));
    lines.push(format!("- **Remedy:** {}", plain(&finding.remedy)));
    for (index, command) in finding.commands.iter().enumerate() {
        let label = if index == 0 { "Instead:" } else { "Or:" };
        // An indented block has no end that the command could imitate.
        lines.push(format!("\n{label}\n\n    {command}"));
    }
    lines.join("\n")
}

fn aside(label: &str, text: &str) -> String {
    format!("**{label}:** {}", plain(text))
}

/// Text from a template must not become markup, a link or a mention. What stands between backticks stays code.
fn plain(text: &str) -> String {
    let text = printable(text);
    let parts: Vec<_> = text.split('`').collect();
    let mut markdown = String::new();
    for (index, part) in parts.iter().enumerate() {
        let follows_opening_backtick = index % 2 == 1;
        if !follows_opening_backtick {
            markdown += &escaped(part);
            continue;
        }
        markdown += &match parts.get(index + 1) {
            Some(next) if !part.is_empty() && !next.is_empty() => format!("`{part}`"),
            // Two backticks in a row would open a span that ends elsewhere.
            Some(_) => format!("\\`{}\\`", escaped(part)),
            None => format!("\\`{}", escaped(part)),
        };
    }
    markdown
}

fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '\\' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '$' => escaped.extend(['\\', c]),
            // A space of no width keeps a mention or an issue's number from becoming a link.
            '@' | '#' => escaped += &format!("&#{};&#8203;", u32::from(c)),
            _ => escaped.push(c),
        }
    }
    escaped
}
