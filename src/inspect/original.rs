//! Which text is the deployed template. GetTemplate turns each character outside ASCII into `?`.

use serde_json::Value;

use crate::problem::{Code, Problem};
use crate::template::{Edit, Path, Template, ascii_only, differences};

/// The text to deploy from: the user's file where it holds what GetTemplate lost, and otherwise GetTemplate's.
pub fn original(stored: &str, file: Option<&Template>) -> Result<Template, Problem> {
    let stored = without_bom(stored);
    let parsed = Template::parse(stored);
    let Some(file) = file else {
        return parsed.map_err(|error| unreadable(stored, &error.to_string()));
    };
    // Some uploaders turn CRLF into LF on the way.
    for text in [file.text().to_owned(), file.text().replace("\r\n", "\n")] {
        if ascii_only(&text) == stored {
            return Template::parse(&text).map_err(|error| unreadable(stored, &error.to_string()));
        }
    }
    let deployed = match parsed {
        Ok(deployed) => deployed,
        Err(_) if ascii_only(file.text()).trim_end() == stored.trim_end() => return Ok(file.clone()),
        Err(_) => return Err(mismatch()),
    };
    if differences(file.value(), deployed.value()).is_empty() {
        return Ok(deployed);
    }
    if differences(&ascii_only_value(file.value()), &ascii_only_value(deployed.value())).is_empty() {
        return file.without_aliases().map_err(|error| unreadable(file.text(), &error.to_string()));
    }
    // The file is a source that is rewritten on its way, or has moved on. It still has the lost characters.
    let true_text = |path: Path| {
        let (lost, truth) = (deployed.get(&path)?.as_str()?, file.get(&path)?.as_str()?);
        (ascii_only(truth) == lost).then(|| Edit::Set { value: truth.into(), path })
    };
    let edits: Vec<_> = differences(file.value(), deployed.value()).into_iter().filter_map(true_text).collect();
    deployed.apply(&edits).map_err(|error| unreadable(stored, &error.to_string()))
}

pub fn mismatch() -> Problem {
    Problem::new(Code::TemplateMismatch, "the `--template` file is not the deployed template")
        .hint("Give the file as it was last deployed, without your new edits, or leave `--template` out.")
}

/// The deployed template, with the lost characters of each line that `edited` still has. `None` if that adds none.
pub fn with_characters_from(stored: &str, edited: &str) -> Option<Template> {
    let (stored, true_lines) = (without_bom(stored), edited.split_inclusive('\n').collect::<Vec<_>>());
    let bare = |line: &str| ascii_only(line.trim_end_matches(['\r', '\n']));
    let mut lines: Vec<_> = stored.split_inclusive('\n').map(str::to_owned).collect();
    let (old, new): (Vec<_>, Vec<_>) =
        (lines.iter().map(|line| bare(line)).collect(), true_lines.iter().map(|line| bare(line)).collect());
    for operation in similar::capture_diff_slices(similar::Algorithm::Myers, &old, &new) {
        if let similar::DiffOp::Equal { old_index, new_index, len } = operation {
            for (line, truth) in lines.iter_mut().skip(old_index).zip(true_lines.iter().skip(new_index)).take(len) {
                *line = line.replacen(&bare(line), truth.trim_end_matches(['\r', '\n']), 1);
            }
        }
    }
    let text = lines.concat();
    Template::parse(&text).ok().filter(|_| text != stored || !edited.is_ascii())
}

/// Whether `stored`, from GetTemplate, can be `text`.
pub fn same_template(stored: &str, text: &str) -> bool {
    let stored = without_bom(stored);
    let value = |text| Template::parse(text).ok().map(|template| ascii_only_value(template.value()));
    ascii_only(stored) == ascii_only(text)
        || value(stored).zip(value(text)).is_some_and(|(a, b)| differences(&a, &b).is_empty())
}

fn without_bom(stored: &str) -> &str {
    stored.strip_prefix(['?', '\u{feff}']).unwrap_or(stored)
}

/// `value` as GetTemplate returns it.
pub fn ascii_only_value(value: &Value) -> Value {
    match value {
        Value::String(text) => ascii_only(text).into(),
        Value::Array(items) => items.iter().map(ascii_only_value).collect(),
        Value::Object(map) => map.iter().map(|(key, value)| (ascii_only(key), ascii_only_value(value))).collect(),
        other => other.clone(),
    }
}

fn unreadable(stored: &str, cause: &str) -> Problem {
    if stored.contains('?') {
        Problem::new(Code::NonAsciiTemplate, "the deployed template cannot be read as CloudFormation returns it")
            .detail(cause)
            .detail("CloudFormation returns `?` for each character outside ASCII.")
            .hint("Give the deployed source file with `--template FILE`.")
    } else {
        Problem::new(Code::BadTemplate, "the deployed template cannot be read").detail(cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(stored: &str, file: &str) -> Result<String, Code> {
        let file = Template::parse(file).unwrap();
        original(stored, Some(&file)).map(|template| template.text().to_owned()).map_err(|problem| problem.code)
    }

    #[test]
    fn the_file_gives_back_the_characters_that_were_lost() {
        assert_eq!(chosen("Description: caf?\n", "Description: café\r\n").unwrap(), "Description: café\n");
        assert_eq!(chosen("{\"Description\": \"caf?\"}", "Description: café\n").unwrap(), "Description: café\n");
    }

    #[test]
    fn a_file_that_only_looks_different_leaves_the_deployed_text_alone() {
        assert_eq!(chosen("{\"A\": 1, \"B\": 1}", "A: &one 1\nB: *one\n").unwrap(), "{\"A\": 1, \"B\": 1}");
    }

    #[test]
    fn a_file_that_differs_gives_back_only_the_lost_characters() {
        assert_eq!(chosen("A: s3://b/k\nB: caf?\n", "A: ./fn\nB: café\n").unwrap(), "A: s3://b/k\nB: café\n");
    }
}
