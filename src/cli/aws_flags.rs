//! The command line of `aws cloudformation deploy`, put into the form that our parser takes.

use std::ffi::OsString;

/// The flags of the AWS CLI that `deploy` has too.
const SHARED: &str = "template-file stack-name s3-bucket force-upload s3-prefix kms-key-id parameter-overrides \
    capabilities no-execute-changeset disable-rollback no-disable-rollback role-arn notification-arns \
    fail-on-empty-changeset no-fail-on-empty-changeset tags profile region endpoint-url ca-bundle";
/// The AWS CLI's flags that mean nothing here. Certificates are checked and requests are signed in any case.
const IGNORED: &str = "debug no-verify-ssl no-paginate output query color no-sign-request cli-read-timeout \
    cli-connect-timeout cli-binary-format no-cli-pager cli-auto-prompt no-cli-auto-prompt cli-error-format";
/// The flags of `IGNORED` that take a value.
const IGNORED_WITH_VALUE: &str =
    "output query color cli-read-timeout cli-connect-timeout cli-binary-format cli-error-format";
/// With an empty value, each of these flags counts as left out.
const NONE_IF_EMPTY: &str = "s3-bucket kms-key-id role-arn profile region endpoint-url";

/// A flag with the words after it, or the words before the first flag.
struct FlagGroup {
    /// The flag's full name, if the AWS CLI has that flag.
    name: Option<&'static str>,
    /// Whether the first word has the value too, after `=`.
    is_joined: bool,
    words: Vec<OsString>,
}

/// `arguments` as they are, unless their command is `deploy`. `commands` are the names of all commands.
pub fn as_ours(arguments: Vec<OsString>, commands: &[&str]) -> Vec<OsString> {
    let is_a_command = |word: &OsString| commands.iter().any(|name| word == name);
    let Some(command_at) = (1..arguments.len()).find(|at| is_a_command(&arguments[*at])) else { return arguments };
    if arguments[command_at] != "deploy" {
        return arguments;
    }

    let groups = grouped_by_flag(arguments, command_at);
    let mut words = Vec::new();
    for (position, group) in groups.iter().enumerate() {
        // In the AWS CLI, the last use of a flag wins.
        let is_overridden = group.name.is_some() && groups[position + 1..].iter().any(|later| later.name == group.name);
        if !is_overridden && !group.has_no_effect() {
            words.extend_from_slice(&group.words);
        }
    }
    words
}

fn grouped_by_flag(arguments: Vec<OsString>, command_at: usize) -> Vec<FlagGroup> {
    let mut groups = vec![FlagGroup { name: None, is_joined: false, words: Vec::new() }];
    for (position, word) in arguments.into_iter().enumerate() {
        let is_a_flag = position > 0 && word.to_string_lossy().starts_with("--");
        let starts_a_group = is_a_flag || position == command_at;
        match groups.last_mut() {
            Some(group) if !starts_a_group && !group.is_complete() => group.words.push(word),
            _ => groups.push(FlagGroup::starting_with(word)),
        }
    }
    groups
}

fn is_in(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}

/// The AWS CLI takes any prefix that only one of its flags has.
fn full_name(written: &str) -> Option<&'static str> {
    let names = || SHARED.split_whitespace().chain(IGNORED.split_whitespace());
    let mut longer = names().filter(|name| name.starts_with(written));
    match (longer.next(), longer.next()) {
        (Some(only), None) => Some(only),
        _ => names().find(|name| *name == written),
    }
}

impl FlagGroup {
    fn starting_with(word: OsString) -> Self {
        let text = word.to_str().and_then(|text| text.strip_prefix("--")).unwrap_or_default();
        let (written, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
        let Some(name) = full_name(written) else { return Self { name: None, is_joined: false, words: vec![word] } };
        let spelled = value.map_or(format!("--{name}"), |value| format!("--{name}={value}"));
        Self { name: Some(name), is_joined: value.is_some(), words: vec![spelled.into()] }
    }

    /// Whether the next word is no value of this flag. A word such as `-v` must outlive a flag that is dropped.
    fn is_complete(&self) -> bool {
        let Some(name) = self.name else { return false };
        let values = self.words.len() - 1 + usize::from(self.is_joined);
        if is_in(IGNORED_WITH_VALUE, name) || is_in(NONE_IF_EMPTY, name) { values == 1 } else { is_in(IGNORED, name) }
    }

    fn has_no_effect(&self) -> bool {
        let Some(name) = self.name else { return false };
        let is_empty = self.words.last().is_some_and(|word| word.is_empty() || *word == *format!("--{name}="));
        is_in(IGNORED, name) || (is_in(NONE_IF_EMPTY, name) && is_empty)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn abbreviations_repeats_and_idle_flags_are_settled_for_deploy_alone() {
        let settled = |line: &str| {
            let words = as_ours(line.split(' ').map(OsString::from).collect(), &["deploy", "resize"]);
            words.join(" ".as_ref()).into_string().unwrap()
        };
        for (line, expected) in [
            ("x --region a --debug deploy --reg=b --color off -v", "x deploy --region=b -v"),
            (
                "x deploy --parameter A=1 --keep Web --parameter-o B=2 C=3",
                "x deploy --keep Web --parameter-overrides B=2 C=3",
            ),
            ("x deploy --s3-bucket  --kms-key-id= --parameters-file p", "x deploy --parameters-file p"),
            ("x resize --stack deploy --debug", "x resize --stack deploy --debug"),
        ] {
            assert_eq!(settled(line), expected);
        }
    }
}
