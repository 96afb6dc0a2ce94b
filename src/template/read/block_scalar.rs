//! Where a `|` or `>` scalar really ends.

use std::ops::Range;

use crate::template::source::{BREAKS, SourceText, leading_spaces};
use crate::template::syntax::Chomping;

/// Gives the scalar's chomping and the end of its last line; libyaml's `span` also covers the empty lines below.
/// Takes from `value` the line break that was added to a text that had none at its end.
pub fn measure(source: SourceText, span: Range<usize>, value: &mut String) -> (Chomping, usize) {
    let mut header = source.after(span.start + 1).chars().take(2).take_while(|c| "+-123456789".contains(*c));
    let chomping = match header.find(|c| !c.is_ascii_digit()) {
        Some('-') => Chomping::Strip,
        Some(_) => Chomping::Keep,
        None => Chomping::Clip,
    };
    let lines = || source.lines_below(span.start).take_while(|&(start, _)| start < span.end);
    let has_text = |line: &&str| leading_spaces(line) < line.len();
    let indent = match (lines().map(|(_, line)| line).find(has_text), value.split(BREAKS).find(has_text)) {
        (Some(written), Some(read)) => leading_spaces(written).saturating_sub(leading_spaces(read)),
        _ if value.contains(' ') => 0,
        _ => usize::MAX,
    };
    let last = lines().filter(|(start, line)| {
        let is_kept = chomping == Chomping::Keep && start + line.len() < source.text.len();
        has_text(line) || line.len() > indent || is_kept
    });
    let end = source.line_end(last.last().map_or(span.start, |(start, _)| start));
    let holds_added_break = match chomping {
        Chomping::Strip => false,
        Chomping::Clip => end == source.text.len(),
        Chomping::Keep => span.end > source.text.len(),
    };
    if holds_added_break && value.ends_with('\n') {
        value.pop();
    }
    (chomping, end)
}
