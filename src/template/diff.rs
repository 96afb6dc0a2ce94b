//! The difference between two texts of a template, as it may be shown.

use std::borrow::Cow;

use super::declaration::is_secret;
use super::document::Template;
use crate::text::unified_diff;

const MASK: &str = "****";

/// The `Default` of a `NoEcho` parameter is masked.
pub fn template_diff(before: &str, after: &str) -> String {
    unified_diff(&without_secrets(before), &without_secrets(after))
}

/// The same as `template_diff`, without parsing either text again.
pub fn diff_of_parsed(before: &Template, after: &Template) -> String {
    unified_diff(&with_secrets_masked(before), &with_secrets_masked(after))
}

fn without_secrets(text: &str) -> Cow<'_, str> {
    match Template::parse_document(text) {
        Ok(template) => with_secrets_masked(&template).into(),
        Err(_) => text.into(),
    }
}

/// Every line keeps its number.
fn with_secrets_masked(template: &Template) -> String {
    let text = template.text();
    let declared = template.value()["Parameters"].as_object().into_iter().flatten();
    let secrets = declared.filter(|(_, declaration)| is_secret(declaration));
    let mut spans = Vec::from_iter(secrets.flat_map(|(name, _)| template.spans(&["Parameters", name, "Default"])));
    spans.sort_by_key(|span| span.start);
    spans.dedup();

    let mut masked = String::new();
    let mut copied = 0;
    for span in spans.into_iter().filter(|span| !span.is_empty()) {
        masked += text.get(copied..span.start).unwrap_or_default();
        masked += &vec![MASK; text[span.clone()].split('\n').count()].join("\n");
        copied = copied.max(span.end);
    }
    masked += &text[copied..];
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_secret_default_is_shown() {
        for before in [
            "Parameters:\n  Token:\n    NoEcho: true\n    Default: hunter2\n  Size: {Default: 20}\n",
            "Parameters:\n  Token:\n    NoEcho: 'true'\n    Default: |\n      hunter2\n      hunter2\n  \
             Size: {Default: 20}\n",
            "Parameters: {Token: {NoEcho: true, Default: hunter2, Default: hunter2}, Size: {Default: 20}}",
            "Parameters:\n  A: {Default: &a hunter2}\n  Token: {NoEcho: true, Default: *a}\n  Size: {Default: 20}\n",
            r#"{"Parameters": {"Token": {"NoEcho": true, "Default": "hunter2"}, "Size": {"Default": 20}}}"#,
        ] {
            let diff = template_diff(before, &before.replace("20", "30"));
            assert!(diff.contains("30") && diff.contains(MASK) && !diff.contains("hunter2"), "{diff}");
        }
    }
}
