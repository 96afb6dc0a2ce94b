//! The one line that a script prints on stdout: [`PREFIX`], then a [`FilesystemReport`] as JSON.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const PREFIX: &str = "cfn-inplace-result: ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Verdict")]
pub enum Growth {
    /// The probe found a file system that can be grown.
    Ready,
    /// The file system is larger than it was.
    Grown,
    /// The file system already filled its space.
    Unchanged,
    /// Growing it takes a person. Nothing was changed.
    Manual,
    /// The new space could not be used. Nothing was changed.
    Blocked,
    /// The script could not tell, or could not finish. It is safe to run again.
    Failed,
}

/// What the instance said about one volume.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FilesystemReport {
    pub verdict: Growth,
    pub message: String,
    pub filesystem: Option<String>,
    pub mount_point: Option<String>,
    /// Bytes available to ordinary users before the script ran.
    pub free_before: Option<u64>,
    /// Bytes available to ordinary users once the file system was grown.
    pub free_after: Option<u64>,
    /// What to run by hand as root or Administrator, once the volume has grown.
    #[serde(default)]
    pub commands: Vec<String>,
}

impl FilesystemReport {
    /// Finds the result in a command's output. The report's text is safe to print on a terminal.
    pub fn parse(stdout: &str) -> Option<Self> {
        let mut results = stdout.lines().filter_map(|line| line.trim_start_matches('\u{feff}').strip_prefix(PREFIX));
        let mut report: Self = results.find_map(|json| serde_json::from_str(json).ok())?;
        let texts = std::iter::once(&mut report.message)
            .chain(&mut report.filesystem)
            .chain(&mut report.mount_point)
            .chain(&mut report.commands);
        for text in texts {
            *text = text.replace(char::is_control, " ");
        }
        Some(report)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_result_among_other_lines() {
        let json = r#"{"verdict":"grown","message":"Grew it.","filesystem":"xfs","mount_point":"/my data",
            "free_before":0,"free_after":70368744177664,"commands":[]}"#;
        let stdout = format!("Welcome\r\n{PREFIX}{}\r\n--output truncated--", json.replace('\n', ""));
        let expected = FilesystemReport {
            verdict: Growth::Grown,
            message: "Grew it.".into(),
            filesystem: Some("xfs".into()),
            mount_point: Some("/my data".into()),
            free_before: Some(0),
            free_after: Some(1 << 46),
            commands: vec![],
        };
        assert_eq!(FilesystemReport::parse(&stdout), Some(expected));
    }

    #[test]
    fn a_missing_or_damaged_result_is_none() {
        assert_eq!(FilesystemReport::parse(""), None);
        assert_eq!(FilesystemReport::parse("failed to create script file."), None);
        for json in [r#"{"verdict":"grown","mess"#, r#"{"verdict":"fine","message":""}"#, "{}"] {
            assert_eq!(FilesystemReport::parse(&format!("{PREFIX}{json}")), None);
        }
    }

    #[test]
    fn control_characters_do_not_reach_the_terminal() {
        let json = r#"{"verdict":"manual","message":"a\u001b[2J","mount_point":"/\u009b","commands":["b\nc"]}"#;
        let report = FilesystemReport::parse(&format!("{PREFIX}{json}")).unwrap();
        assert_eq!(report.message, "a [2J");
        assert_eq!(report.mount_point.as_deref(), Some("/ "));
        assert_eq!(report.commands, ["b c"]);
    }
}
