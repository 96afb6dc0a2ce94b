//! A command that the user is advised to run: a program and its arguments, quoted only when it is shown.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Program {
    Ours,
    AwsCli,
    Shell,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(into = "String")]
#[schemars(with = "String", inline, description = "")]
pub struct Command {
    /// Variables that are set for this command alone.
    environment: Vec<(&'static str, String)>,
    pub program: Program,
    arguments: Arguments,
}

/// The words after a program's name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arguments(Vec<String>);

impl Program {
    fn name(self) -> &'static str {
        match self {
            Self::Ours => "cfn-inplace",
            Self::AwsCli => "aws",
            Self::Shell => "sh",
        }
    }
}

impl Command {
    fn new(program: Program, words: &str) -> Self {
        let arguments = Arguments(words.split_whitespace().map(str::to_owned).collect());
        Self { environment: Vec::new(), program, arguments }
    }

    /// `words` are fixed ones, such as `resize`.
    pub fn ours(words: &'static str) -> Self {
        Self::new(Program::Ours, words)
    }

    /// `words` are fixed ones, such as `ec2 modify-volume`.
    pub fn aws(words: &'static str) -> Self {
        Self::new(Program::AwsCli, words)
    }

    pub fn script(path: &std::path::Path) -> Self {
        Self::new(Program::Shell, "").word(path.display())
    }

    /// Reads a command back that was stored as text.
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = shlex::split(line)?.into_iter();
        let name = words.next()?;
        let program =
            [Program::Ours, Program::AwsCli, Program::Shell].into_iter().find(|known| known.name() == name)?;
        let command = Self { environment: Vec::new(), program, arguments: Arguments(words.collect()) };
        // A line that would be shown differently may use shell syntax, which quoting would break.
        if command.to_string() == line { Some(command) } else { None }
    }

    pub fn word(self, word: impl fmt::Display) -> Self {
        self.with(Arguments::default().word(word))
    }

    pub fn option(self, flag: &'static str, value: impl fmt::Display) -> Self {
        self.with(Arguments::default().option(flag, value))
    }

    pub fn optional(self, flag: &'static str, value: Option<impl fmt::Display>) -> Self {
        self.with(Arguments::default().optional(flag, value))
    }

    pub fn switches(self, flags: impl IntoIterator<Item = (&'static str, bool)>) -> Self {
        self.with(Arguments::default().switches(flags))
    }

    pub fn with(self, more: Arguments) -> Self {
        Self { arguments: self.arguments.with(more), ..self }
    }

    /// As `optional`, unless the command has that flag already.
    pub fn or_option(self, flag: &'static str, value: Option<impl fmt::Display>) -> Self {
        let is_the_flag = |word: &String| word.split('=').next() == Some(flag);
        if self.arguments.0.iter().any(is_the_flag) { self } else { self.optional(flag, value) }
    }

    pub fn with_variable(mut self, name: &'static str, value: Option<&str>) -> Self {
        self.environment.retain(|(other, _)| *other != name);
        if let Some(value) = value {
            self.environment.push((name, value.to_owned()));
        }
        self
    }

    /// The first argument, such as `resize`.
    pub fn name(&self) -> &str {
        self.arguments.0.first().map_or("", String::as_str)
    }
}

impl Arguments {
    pub fn word(mut self, word: impl fmt::Display) -> Self {
        self.0.push(word.to_string());
        self
    }

    /// A value that looks like a flag is joined to `flag` by `=`, so that no parser takes the value for a flag.
    pub fn option(self, flag: &'static str, value: impl fmt::Display) -> Self {
        let value = value.to_string();
        if value.starts_with('-') && value != "-" {
            self.word(format!("{flag}={value}"))
        } else {
            self.word(flag).word(value)
        }
    }

    pub fn optional(self, flag: &'static str, value: Option<impl fmt::Display>) -> Self {
        self.repeated(flag, value)
    }

    pub fn repeated(self, flag: &'static str, values: impl IntoIterator<Item: fmt::Display>) -> Self {
        values.into_iter().fold(self, |arguments, value| arguments.option(flag, value))
    }

    /// Adds each flag that is paired with `true`.
    pub fn switches(mut self, flags: impl IntoIterator<Item = (&'static str, bool)>) -> Self {
        for (flag, is_on) in flags {
            if is_on {
                self = self.word(flag);
            }
        }
        self
    }

    pub fn with(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, value) in &self.environment {
            write!(f, "{name}={} ", shell_word(value))?;
        }
        write!(f, "{} {}", self.program.name(), self.arguments)
    }
}

impl fmt::Display for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(|word| shell_word(word))).join(" "))
    }
}

impl From<Command> for String {
    fn from(command: Command) -> Self {
        command.to_string()
    }
}

/// A control character, or one that reorders text.
pub fn is_hidden(c: char) -> bool {
    (c.is_control() && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` as one word of a POSIX shell command, on one line and with no character that a terminal would act on.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=,+%@".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.to_owned();
    }
    let text = text.replace('\0', "");
    if !text.contains(needs_escape) {
        return shlex::try_quote(&text).map(String::from).unwrap_or_default();
    }
    // A command substitution drops line breaks at its end. `$'…'` does not, but older shells lack it.
    if text.ends_with('\n') {
        format!("$'{}'", with_octal_escapes(&text))
    } else {
        format!("\"$(printf '{}')\"", with_octal_escapes(&text))
    }
}

/// A tab does not survive being copied from a terminal.
fn needs_escape(c: char) -> bool {
    is_hidden(c) || c == '\t'
}

fn with_octal_escapes(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        let looks_like_an_option = c == '-' && escaped.is_empty();
        if c == '\n' {
            escaped.push_str("\\n");
        } else if needs_escape(c) || "'\\%!".contains(c) || looks_like_an_option {
            escaped.extend(c.to_string().bytes().map(|byte| format!("\\{byte:03o}")));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(unix)]
    fn a_shell_reads_each_word_as_it_was() {
        for text in ["", "a b", "it's", "$HOME `id`", "two\nlines", "-n\t100% \\n 'q' é\u{1b}[0m\u{202e}1", "end\n"] {
            let shell = if text.ends_with('\n') { "bash" } else { "sh" };
            let word = shell_word(text);
            assert!(!word.contains(is_hidden), "{word}");
            let echoed = std::process::Command::new(shell).args(["-c", &format!("printf %s {word}")]).output();
            assert_eq!(String::from_utf8(echoed.unwrap().stdout).unwrap(), text);
        }
    }

    #[test]
    fn a_value_is_never_taken_for_a_flag() {
        let command = Command::ours("apply").option("--template", "-t.json").option("--parameter", "Note=--region x");
        let completed = command.or_option("--region", Some("eu-west-1")).or_option("--template", Some("other"));
        let expected = "cfn-inplace apply --template=-t.json --parameter 'Note=--region x' --region eu-west-1";
        assert_eq!(completed.to_string(), expected);
    }
}
