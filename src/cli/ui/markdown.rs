//! The findings as Markdown, for a comment on a pull request.

use crate::check::CheckReport;
use crate::text::printable;

/// GitHub refuses a comment of more than 65,536 characters.
const LONGEST: usize = 60_000;

pub fn comment(report: &CheckReport) -> String {
    let mut blocks = Vec::new();
    for finding in &report.findings {
        let severity = if finding.is_error() { "Error" } else { "Warning" };
        let mut lines = vec![
            format!("#### {severity}: {}\n", plain(&finding.title())),
            format!("{} (`{}`)\n", plain(&finding.place()), finding.code.name()),
        ];
        lines.extend([&finding.message].into_iter().chain(&finding.details).map(|text| format!("- {}", plain(text))));
        lines.push(format!("- **Remedy:** {}", plain(&finding.remedy)));
        for (index, command) in finding.commands.iter().enumerate() {
            // An indented block has no end that the text in it could imitate.
            lines.push(format!("\n{}\n\n    {}", if index == 0 { "Instead:" } else { "Or:" }, command));
        }
        blocks.push(lines.join("\n"));
    }
    let unreadable = report.unreadable.iter().map(|it| ("Not checked", format!("{}: {}", it.stack, it.error)));
    let notes = report.notes.iter().map(|note| ("Note", note.clone()));
    let asides = unreadable.chain(report.listed()).chain(notes);
    blocks.extend(asides.map(|(label, text)| format!("**{label}:** {}", plain(&text))));

    let mut text = format!("### cfn-inplace check found {}\n\n{}\n", report.summary(), report.tally());
    for (index, block) in blocks.iter().enumerate() {
        if text.len() + block.len() > LONGEST {
            return text + &format!("\n{} more did not fit. `--format text` has them all.\n", blocks.len() - index);
        }
        text += &format!("\n{block}\n");
    }
    text
}

/// Text from a template must not become markup, a link or a mention. What stands between backticks stays code.
fn plain(text: &str) -> String {
    let text = printable(text);
    let parts: Vec<_> = text.split('`').collect();
    let spell = |(index, part): (usize, &&str)| {
        if index % 2 == 1 && index + 1 < parts.len() && !part.is_empty() && !parts[index + 1].is_empty() {
            return format!("`{part}`");
        }
        let mut escaped = if index % 2 == 1 { "\\`".to_owned() } else { String::new() };
        for c in part.chars() {
            match c {
                '\\' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '$' => escaped.extend(['\\', c]),
                '@' | '#' => escaped += &format!("&#{};&#8203;", u32::from(c)),
                _ => escaped.push(c),
            }
        }
        if index % 2 == 1 && index + 1 < parts.len() { escaped + "\\`" } else { escaped }
    };
    parts.iter().enumerate().map(spell).collect()
}
