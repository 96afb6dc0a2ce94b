//! An HTTP request read as an AWS call.

use std::collections::BTreeMap;

use axum::http::request::Parts;
use serde::Serialize;
use serde_json::Value;

use super::wire::{ApiError, ApiResult};
use super::world::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Service {
    CloudFormation,
    CloudWatch,
    Ec2,
    Sts,
    Ssm,
    S3,
}

pub struct Request {
    pub service: Service,
    pub action: String,
    pub scope: Scope,
    pub access_key: String,
    pub params: Params,
    /// The payload, which only S3 reads.
    pub body: Vec<u8>,
}

impl Request {
    /// The signature's credential scope names the service and the region. The signature itself is not checked.
    pub fn read(head: &Parts, body: &[u8]) -> Result<Self, String> {
        let credential = header(head, "authorization").and_then(|value| value.split("Credential=").nth(1));
        let fields: Vec<&str> = credential.unwrap_or_default().split('/').collect();
        let [key, _, region, service, ..] = fields[..] else {
            return Err("This is the cfn-inplace sandbox. It takes signed AWS requests; any keys will do.".into());
        };
        let scope = Scope::signed_by(key, region);
        let service = match service {
            "cloudformation" => Service::CloudFormation,
            "monitoring" => Service::CloudWatch,
            "ec2" => Service::Ec2,
            "sts" => Service::Sts,
            "ssm" => Service::Ssm,
            "s3" => Service::S3,
            other => return Err(format!("The sandbox does not simulate {other}.")),
        };
        let mut params = Params::from_form(head.uri.query().unwrap_or_default().as_bytes());
        let action = if service == Service::S3 {
            Some(Self::read_s3(head, &mut params).into())
        } else if service == Service::Ssm {
            params.flatten("", &serde_json::from_slice(body).map_err(|error| error.to_string())?);
            header(head, "x-amz-target").and_then(|target| target.rsplit('.').next()).map(String::from)
        } else if service == Service::CloudWatch {
            params.flatten("", &ciborium::from_reader(body).map_err(|_| "The sandbox's CloudWatch speaks CBOR only.")?);
            head.uri.path().rsplit('/').next().map(String::from)
        } else {
            params.0.extend(Params::from_form(body).0);
            params.0.remove("Version");
            params.0.remove("Action")
        };
        let chunked = header(head, "x-amz-content-sha256").is_some_and(|hash| hash.starts_with("STREAMING-"));
        let body = if chunked { unchunk(body) } else { body.to_vec() };
        Ok(Self { service, action: action.unwrap_or_default(), scope, access_key: key.into(), params, body })
    }

    /// Gives the action, and adds the arguments that are in the path and the headers.
    fn read_s3(head: &Parts, params: &mut Params) -> &'static str {
        let path = percent_decode(head.uri.path().trim_start_matches('/'));
        let (bucket, key) = path.split_once('/').unwrap_or((&path, ""));
        params.0.remove("x-id");
        let action = match (head.method.as_str(), bucket.is_empty(), key.is_empty()) {
            ("GET", true, _) => "ListBuckets",
            ("GET", _, true) if params.get("location").is_some() => "GetBucketLocation",
            ("GET", _, true) if params.get("encryption").is_some() => "GetBucketEncryption",
            ("GET", _, true) if params.get("list-type") == Some("2") => "ListObjectsV2",
            _ if !params.0.is_empty() => "Unsupported",
            ("PUT", _, true) => "CreateBucket",
            ("HEAD", _, true) => "HeadBucket",
            ("PUT", _, false) => "PutObject",
            ("GET", _, false) => "GetObject",
            ("HEAD", _, false) => "HeadObject",
            ("DELETE", _, false) => "DeleteObject",
            _ => "Unsupported",
        };
        params.set("Bucket", bucket);
        params.set("Key", key);
        if let Some(owner) = header(head, "x-amz-expected-bucket-owner") {
            params.set("ExpectedBucketOwner", owner);
        }
        action
    }

    pub fn is_write(&self) -> bool {
        let reads = ["Describe", "Detect", "Get", "List", "Head", "Validate"];
        !reads.iter().any(|verb| self.action.starts_with(verb)) && !self.params.flag("DryRun")
    }
}

fn header<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name)?.to_str().ok()
}

pub fn percent_decode(text: &str) -> String {
    let escaped = text.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
    form_urlencoded::parse(escaped.as_bytes()).map(|(text, _)| text).collect()
}

/// The payload of an `aws-chunked` body: chunks of `hex size[;signature]\r\n data \r\n`, then checksum trailers.
fn unchunk(mut body: &[u8]) -> Vec<u8> {
    fn next(body: &[u8]) -> Option<(&[u8], &[u8])> {
        let (line, rest) = body.split_at_checked(body.iter().position(|byte| *byte == b'\n')? + 1)?;
        let size = usize::from_str_radix(str::from_utf8(line).ok()?.split(';').next()?.trim(), 16).ok()?;
        let (chunk, rest) = rest.split_at_checked(size).filter(|_| size > 0)?;
        Some((chunk, rest.get(2..)?))
    }
    let mut payload = Vec::new();
    while let Some((chunk, rest)) = next(body) {
        payload.extend_from_slice(chunk);
        body = rest;
    }
    payload
}

/// A call's arguments in the query protocol's flat form, such as `Filter.1.Value.2`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Params(pub BTreeMap<String, String>);

impl Params {
    fn from_form(form: &[u8]) -> Self {
        Self(form_urlencoded::parse(form).into_owned().collect())
    }

    fn flatten(&mut self, path: &str, value: &Value) {
        let below = |name: &str| if path.is_empty() { name.to_string() } else { format!("{path}.{name}") };
        match value {
            Value::Object(fields) => fields.iter().for_each(|(name, value)| self.flatten(&below(name), value)),
            Value::Array(items) => (1..).zip(items).for_each(|(n, item)| self.flatten(&below(&n.to_string()), item)),
            Value::String(text) => self.set(path, text),
            Value::Null => {}
            other => self.set(path, &other.to_string()),
        }
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.into(), value.into());
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn owned(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned()
    }

    pub fn require(&self, name: &str) -> ApiResult<&str> {
        let missing = || ApiError::new("MissingParameter", format!("The request must contain the parameter {name}"));
        self.get(name).ok_or_else(missing)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.get(name) == Some("true")
    }

    pub fn number(&self, name: &str) -> ApiResult<Option<u64>> {
        let invalid = |text| ApiError::new("InvalidParameterValue", format!("Invalid value '{text}' for {name}"));
        self.get(name).map(|text| text.parse().map_err(|_| invalid(text))).transpose()
    }

    /// Whether the argument was sent at all, if only as an empty list.
    pub fn mentions(&self, name: &str) -> bool {
        self.0.contains_key(name) || !self.below(&format!("{name}.")).0.is_empty()
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        (1..).map_while(|n| self.owned(&format!("{name}.{n}"))).collect()
    }

    pub fn structures(&self, name: &str) -> Vec<Params> {
        (1..).map(|n| self.below(&format!("{name}.{n}."))).take_while(|fields| !fields.0.is_empty()).collect()
    }

    /// A list of `Key` and `Value` structures.
    pub fn tags(&self, name: &str) -> BTreeMap<String, String> {
        let pair = |tag: &Params| Some((tag.owned("Key")?, tag.owned("Value").unwrap_or_default()));
        self.structures(name).iter().filter_map(pair).collect()
    }

    /// What the filters in `list` ask for, of those whose member `key` is `name`.
    pub fn filter_values(&self, list: &str, (key, name): (&str, &str), values: &str) -> Vec<String> {
        let named = self.structures(list).into_iter().filter(|filter| filter.get(key) == Some(name));
        named.flat_map(|filter| filter.list(values)).collect()
    }

    fn below(&self, prefix: &str) -> Params {
        let tail = self.0.range(prefix.to_string()..);
        Params(tail.map_while(|(name, value)| Some((name.strip_prefix(prefix)?.into(), value.clone()))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunked_body_loses_its_framing_and_trailers() {
        let body = b"3;chunk-signature=ab\r\na\nb\r\n2\r\ncd\r\n0\r\nx-amz-checksum-crc32:AAAA\r\n\r\n";
        assert_eq!(unchunk(body), b"a\nbcd");
    }

    #[test]
    fn a_path_keeps_its_plus_signs() {
        assert_eq!(percent_decode("a+b%20c=d&e"), "a+b c=d&e");
    }
}
