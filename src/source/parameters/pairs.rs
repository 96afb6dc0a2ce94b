//! `Key=Value` and `ParameterKey=Key,ParameterValue=Value`, as they are given on a command line.

use std::ops::Range;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::{Regex, regex};

use super::{FileEntry, FileValues, Stated, absent, not_a_parameter};

/// All that comes before a value: a quote around the whole pair, and the key in either notation.
static HEAD: LazyLock<Regex> = LazyLock::new(|| {
    let shorthand = r#"ParameterKey=["']?(?<long>\w+)["']?,\s*(?<member>ParameterValue|UsePreviousValue)="#;
    let pattern = format!(r#"^(?:export\s+)?(?<quote>["'])?(?:{shorthand}|(?<short>[A-Za-z0-9_]+)(?<gap>\s*)=)"#);
    Regex::new(&pattern).expect("the pattern is a valid constant")
});

const NOT_PREVIOUS: &str = ",UsePreviousValue=false";

/// Where the text comes from, which decides what a space means and where a new pair goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PairsLayout {
    /// Lines, with comments.
    File,
    /// One string of a configuration file, with any number of pairs.
    Inline,
    /// One item of a list, which is one pair whatever it holds.
    Item,
}

#[derive(Clone, Debug)]
pub struct Pairs {
    text: String,
    layout: PairsLayout,
    pairs: Vec<WrittenPair>,
}

#[derive(Clone, Debug)]
struct WrittenPair {
    entry: FileEntry,
    /// What a new value replaces: the old one inside any quotes, or `UsePreviousValue=true`.
    place: Range<usize>,
    end: usize,
    is_shorthand: bool,
    is_quoted: bool,
}

impl Pairs {
    /// Whether `text` starts as a file of pairs, or holds only comments.
    pub fn is_file_of_pairs(text: &str) -> bool {
        lines(text).next().is_none_or(|line| HEAD.is_match(&text[line]))
    }

    pub fn parse(text: &str, layout: PairsLayout) -> Result<Self> {
        let mut pairs: Vec<WrittenPair> = Vec::new();
        let mut number = 1;
        let mut counted = 0;
        for line in lines(text) {
            number += text[counted..line.start].matches('\n').count();
            counted = line.start;
            let mut start = line.start;
            while !is_end_of_line(&text[start..line.end]) {
                let mut pair = read_pair(text, start..line.end, layout, number)?;
                pair.entry.follows_another = start > line.start;
                start = line.end - text[pair.end..line.end].trim_start().len();
                pairs.push(pair);
            }
        }
        Ok(Self { text: text.to_owned(), layout, pairs })
    }

    /// An item's value may have several lines, and starts no comment.
    pub fn parse_item(text: &str) -> Option<Self> {
        let pair = read_pair(text, 0..text.len(), PairsLayout::Item, 1).ok()?;
        Some(Self { text: text.to_owned(), layout: PairsLayout::Item, pairs: vec![pair] })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn entries(&self) -> impl Iterator<Item = &FileEntry> {
        self.pairs.iter().map(|pair| &pair.entry)
    }

    /// The text with the pairs that it has brought up to date.
    pub fn updated(&self, values: &FileValues) -> String {
        let mut text = self.text.clone();
        for pair in self.pairs.iter().rev() {
            let Some(new) = pair.entry.outdated_by(values) else { continue };
            let member = if pair.entry.value == Stated::Previous { "ParameterValue=" } else { "" };
            text.replace_range(pair.place.clone(), &format!("{member}{}", pair.escape(new)));
        }
        text
    }

    /// The updated text, with the missing pairs added.
    pub fn with(&self, values: &FileValues) -> String {
        let mut text = self.updated(values);
        let last = self.pairs.last();
        let shares_a_line = self.layout == PairsLayout::Inline || last.is_some_and(|pair| pair.entry.follows_another);
        // What comes after the last pair is the same in both texts.
        let tail = self.text.len() - last.map_or(0, |pair| pair.end);
        let is_continued = self.text.lines().any(|line| line.trim_end().ends_with(" \\"));
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        for (key, value) in absent(self.entries(), values) {
            let pair = self.spell(&key, &value);
            if shares_a_line || is_continued {
                let space = if text.trim().is_empty() { "" } else { " " };
                text.insert_str(text.len() - tail, &format!("{space}{pair}"));
            } else if text.is_empty() || text.ends_with('\n') {
                text += &format!("{pair}{newline}");
            } else {
                text += &format!("{newline}{pair}");
            }
        }
        text
    }

    /// A new pair, in the notation of the last.
    pub fn spell(&self, key: &str, value: &str) -> String {
        match self.pairs.last() {
            Some(last) if last.is_shorthand => {
                format!("ParameterKey={key},ParameterValue={}", value.replace(',', "\\,"))
            }
            Some(last) if last.is_quoted && self.layout == PairsLayout::Inline => format!("{key}=\"{value}\""),
            _ => format!("{key}={value}"),
        }
    }
}

impl WrittenPair {
    fn escape(&self, value: &str) -> String {
        if self.is_shorthand && !self.is_quoted { value.replace(',', "\\,") } else { value.to_owned() }
    }
}

/// Where the lines are that are neither empty nor comments, without the spaces around them.
fn lines(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    text.split_inclusive(['\n', '\r']).filter_map(move |line| {
        end += line.len();
        let line = line.trim_start_matches('\u{feff}').trim_start();
        let start = end - line.len();
        if is_end_of_line(line) { None } else { Some(start..start + line.trim_end().len()) }
    })
}

/// Nothing is left but a comment, or the mark with which a shell continues a line.
fn is_end_of_line(rest: &str) -> bool {
    matches!(rest.trim(), "" | "\\" | "`") || rest.trim_start().starts_with('#')
}

fn starts_a_pair(rest: &str) -> bool {
    HEAD.is_match(rest.trim_start())
}

/// The pair at the start of `span`, which runs to the end of the line `number`.
fn read_pair(text: &str, span: Range<usize>, layout: PairsLayout, number: usize) -> Result<WrittenPair> {
    let head = HEAD.captures(&text[span.clone()]).with_context(|| not_a_parameter(number))?;
    let key = head.name("long").or(head.name("short")).map_or("", |key| key.as_str());
    if matches!(key, "ParameterKey" | "ParameterValue") {
        bail!("line {number}: write the AWS CLI's shorthand as ParameterKey=NAME,ParameterValue=VALUE");
    }
    let mut start = span.start + head[0].len();
    let is_spaced = head.name("gap").is_some_and(|gap| !gap.is_empty());
    if layout != PairsLayout::Item && (is_spaced || !starts_a_pair(&text[start..span.end])) {
        start = span.end - text[start..span.end].trim_start().len();
    }
    let around = head.name("quote").and_then(|quote| quote.as_str().chars().next());
    let ValueSpan { value, length } = value_span(&text[start..span.end], around, layout).with_context(|| {
        format!("line {number}: it is not clear where the value of {key} ends; put quotes around that value")
    })?;

    let is_shorthand = head.name("long").is_some();
    let is_quoted = value.start > 0;
    let mut place = start + value.start..start + value.end;
    let mut written = text[place.clone()].to_owned();
    if is_shorthand && !is_quoted {
        if written.ends_with(NOT_PREVIOUS) {
            place.end -= NOT_PREVIOUS.len();
        }
        written = text[place.clone()].replace("\\\\,", ",").replace("\\,", ",");
    }
    if layout == PairsLayout::File && !is_quoted && written == "=" {
        bail!("line {number}: this looks like the end of a value that was wrapped; put each value on one line");
    }
    let value = match head.name("member").filter(|member| member.as_str() == "UsePreviousValue") {
        Some(member) if written.eq_ignore_ascii_case("true") => {
            place.start = span.start + member.start();
            Stated::Previous
        }
        Some(_) => bail!(not_a_parameter(number)),
        None if layout == PairsLayout::Item => Stated::from_text(&written),
        None if is_quoted => Stated::from_text(&written.replace("\\\"", "\"")),
        None => Stated::from_text(&written.replace("\\ ", " ")),
    };
    let entry = FileEntry { key: key.to_owned(), value, follows_another: false, is_open_ended: !is_quoted };
    Ok(WrittenPair { entry, place, end: start + length, is_shorthand, is_quoted })
}

/// Where a value is in the rest of its line.
struct ValueSpan {
    /// Inside any quotes.
    value: Range<usize>,
    /// How much of the line the value takes, with its quotes.
    length: usize,
}

impl ValueSpan {
    fn bare(length: usize) -> Self {
        Self { value: 0..length, length }
    }

    fn before_quote(value: Range<usize>) -> Self {
        Self { length: value.end + 1, value }
    }
}

/// The value that `rest` starts with. `around` is a quote that was opened before the key. `None` if the text can be
/// read in two ways.
fn value_span(rest: &str, around: Option<char>, layout: PairsLayout) -> Option<ValueSpan> {
    if layout == PairsLayout::Item {
        return Some(ValueSpan::bare(rest.len()));
    }
    let is_unescaped = |at: &usize| !rest[..*at].ends_with('\\');
    let closing = |quote: char, from: usize| {
        let mut candidates = rest.match_indices(quote).map(|(at, _)| at).filter(|at| *at >= from).filter(is_unescaped);
        candidates.find(|at| rest[at + 1..].chars().next().is_none_or(char::is_whitespace))
    };
    if let Some(quote) = around {
        return closing(quote, 0).map(|end| ValueSpan::before_quote(0..end));
    }
    let opening = rest.chars().next().filter(|first| matches!(first, '"' | '\''));
    if let Some(end) = opening.and_then(|quote| closing(quote, 1)) {
        return Some(ValueSpan::before_quote(1..end));
    }
    if opening.is_some_and(|quote| !rest[1..].contains(quote)) {
        return None;
    }
    let mut spaces = rest.match_indices(char::is_whitespace).map(|(at, _)| at).filter(is_unescaped);
    let first_word = spaces.next().unwrap_or(rest.len());
    // `Build #42` is a value and a comment to a shell, and one value in a Java properties file.
    if regex!(r"^\s+#\S").is_match(&rest[first_word..]) && rest[..first_word].parse::<f64>().is_err() {
        return None;
    }
    if is_end_of_line(&rest[first_word..]) || starts_a_pair(&rest[first_word..]) {
        return Some(ValueSpan::bare(first_word));
    }
    // A value with spaces and no quotes takes the rest of its line, unless the line holds what may be another pair.
    if spaces.any(|at| starts_a_pair(&rest[at..])) { None } else { Some(ValueSpan::bare(rest.len())) }
}
