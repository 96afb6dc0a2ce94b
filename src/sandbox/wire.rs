//! Replies and errors in each service's wire format.

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Value, json};

use super::request::{Params, Request, Service};

pub type ApiResult<T = Value> = Result<T, ApiError>;

#[derive(Clone, Debug)]
pub struct ApiError {
    pub status: u16,
    pub code: &'static str,
    pub message: String,
}

impl ApiError {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { status: 400, code, message: message.into() }
    }

    pub fn validation(message: impl Into<String>) -> Self {
        Self::new("ValidationError", message)
    }

    pub fn unknown_action(action: &str) -> Self {
        Self::new("InvalidAction", format!("The sandbox does not simulate the action {action}."))
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }
}

/// Inside a stack operation an error is only the reason that an event shows.
impl From<ApiError> for String {
    fn from(error: ApiError) -> Self {
        error.message
    }
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: vec![("content-type", content_type.into())], body: body.into() }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// An XML document whose list entries are called `entry`. If that is empty, a list repeats its own element.
    pub fn xml(status: u16, root: &str, entry: &str, content: &Value) -> Self {
        let mut body = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
        write_element(&mut body, root, entry, content);
        Self::new(status, "text/xml", body)
    }

    fn cbor(status: u16, content: &Value) -> Self {
        let mut body = Vec::new();
        // Writing to memory cannot fail.
        ciborium::into_writer(content, &mut body).ok();
        Self::new(status, "application/cbor", body).header("smithy-protocol", "rpc-v2-cbor")
    }

    pub fn success(request: &Request, id: &str, mut result: Value) -> Self {
        let action = &request.action;
        let root = format!("{action}Response");
        match request.service {
            Service::Ssm => Self::new(200, "application/x-amz-json-1.1", result.to_string()),
            Service::CloudWatch => Self::cbor(200, &result),
            Service::Ec2 => {
                result["requestId"] = id.into();
                Self::xml(200, &root, "item", &result)
            }
            _ => {
                let content = json!({format!("{action}Result"): result, "ResponseMetadata": {"RequestId": id}});
                Self::xml(200, &root, "member", &content)
            }
        }
    }

    pub fn failure(service: Service, id: &str, error: &ApiError) -> Self {
        let ApiError { status, code, message } = error;
        let (root, content) = match service {
            Service::Ssm => {
                let body = json!({"__type": code, "message": message, "Message": message});
                return Self::new(*status, "application/x-amz-json-1.1", body.to_string());
            }
            Service::CloudWatch => return Self::cbor(*status, &json!({"__type": code, "message": message})),
            Service::Ec2 => {
                ("Response", json!({"Errors": {"Error": {"Code": code, "Message": message}}, "RequestID": id}))
            }
            Service::S3 => ("Error", json!({"Code": code, "Message": message, "RequestId": id})),
            Service::CloudFormation | Service::Sts => {
                let side = if *status < 500 { "Sender" } else { "Receiver" };
                ("ErrorResponse", json!({"Error": {"Type": side, "Code": code, "Message": message}, "RequestId": id}))
            }
        };
        Self::xml(*status, root, "member", &content)
    }
}

fn write_element(out: &mut String, name: &str, entry: &str, content: &Value) {
    if content.is_null() {
        return;
    }
    if entry.is_empty()
        && let Value::Array(items) = content
    {
        return items.iter().for_each(|item| write_element(out, name, entry, item));
    }
    out.extend(["<", name, ">"]);
    match content {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| write_element(out, name, entry, value)),
        Value::Array(items) => items.iter().for_each(|item| write_element(out, entry, entry, item)),
        Value::String(text) => {
            // An XML reader would turn a bare CR into LF.
            out.push_str(&text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\r', "&#13;"));
        }
        other => out.push_str(&other.to_string()),
    }
    out.extend(["</", name, ">"]);
}

pub fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// The page that the call's `NextToken` asks for, and the token of the next one.
pub fn page<T>(items: Vec<T>, params: &Params, size: usize) -> ApiResult<(Vec<T>, Option<String>)> {
    // A token counts the items still to come, so that it stays true when new events arrive at the front.
    let left = params.number("NextToken")?.map_or(items.len(), |left| items.len().min(left as usize));
    let skipped = items.len() - left;
    let next = (left > size).then(|| (left - size).to_string());
    Ok((items.into_iter().skip(skipped).take(size).collect(), next))
}

/// Matches a pattern in which `*` stands for any text and `?` for one character.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    let (pattern, text): (Vec<char>, Vec<char>) = (pattern.chars().collect(), text.chars().collect());
    let (mut p, mut t, mut star) = (0, 0, None);
    while let Some(character) = text.get(t) {
        match (pattern.get(p), star) {
            (Some('*'), _) => (p, star) = (p + 1, Some((p + 1, t))),
            (Some(wanted), _) if wanted == character || *wanted == '?' => (p, t) = (p + 1, t + 1),
            (_, Some((after, from))) => (p, t, star) = (after, from + 1, Some((after, from + 1))),
            (_, None) => return false,
        }
    }
    pattern.iter().skip(p).all(|rest| *rest == '*')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_whole_texts() {
        assert!(wildcard("Update:*", "Update:Replace"));
        assert!(wildcard("arn:*:stack/w?b/*", "arn:aws:x:stack/web/1"));
        assert!(!wildcard("LogicalResourceId/Web", "LogicalResourceId/Web2"));
        assert!(!wildcard("a*b", "abc"));
    }
}
