//! S3, for templates that are too large to send inline.

use std::cell::RefCell;

use aws_sdk_s3::primitives::ByteStream;
use aws_sdk_s3::types::ServerSideEncryption;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::NO_ANSWER;
use super::{Aws, AwsError, AwsResult, ErrorKind, non_empty};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Encryption {
    S3Managed,
    KmsKey(String),
}

/// The value of `AWS::URLSuffix`.
pub fn url_suffix(partition: &str) -> &'static str {
    match partition {
        "aws-cn" => "amazonaws.com.cn",
        "aws-eusc" => "amazonaws.eu",
        "aws-iso" => "c2s.ic.gov",
        "aws-iso-b" => "sc2s.sgov.gov",
        "aws-iso-e" => "cloud.adc-e.uk",
        "aws-iso-f" => "csp.hci.ic.gov",
        _ => "amazonaws.com",
    }
}

/// In path style, which also suits a bucket with dots in its name.
pub fn s3_url(partition: &str, region: &str, bucket: &str, key: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');
    format!("https://s3.{region}.{}/{bucket}/{}", url_suffix(partition), utf8_percent_encode(key, ESCAPED))
}

/// The bucket and key of an S3 URL in either style.
pub fn parse_s3_url(url: &str) -> Option<(String, String)> {
    let (host, path) = url.split_once("://")?.1.split_once('/')?;
    let hosted = host.rfind(".s3.").or_else(|| host.rfind(".s3-")).map(|end| (&host[..end], path));
    let (bucket, key) = hosted.or_else(|| path.split_once('/'))?;
    Some((bucket.to_owned(), percent_decode_str(key).decode_utf8_lossy().into_owned()))
}

impl Aws {
    pub async fn bucket_names(&self) -> AwsResult<Vec<String>> {
        let reply = self.read("s3:ListAllMyBuckets", || self.s3.list_buckets().send()).await?;
        Ok(reply.buckets().iter().filter_map(|bucket| non_empty(bucket.name())).collect())
    }

    /// Fails unless `owner` owns the bucket.
    pub async fn check_bucket(&self, bucket: &str, owner: &str) -> AwsResult<()> {
        let send = || self.s3.head_bucket().bucket(bucket).expected_bucket_owner(owner).send();
        self.read("s3:ListBucket", send).await.map(drop)
    }

    /// Whoever owns the bucket could swap the template, so it must be `owner`, if there is one.
    pub async fn put_object(
        &self,
        bucket: &str,
        key: &str,
        owner: Option<&str>,
        encryption: Option<&Encryption>,
        body: &str,
    ) -> AwsResult<()> {
        let request = || {
            let request =
                self.s3.put_object().bucket(bucket).key(key).set_expected_bucket_owner(owner.map(str::to_owned));
            match encryption {
                None => request,
                Some(Encryption::S3Managed) => request.server_side_encryption(ServerSideEncryption::Aes256),
                Some(Encryption::KmsKey(id)) => {
                    request.server_side_encryption(ServerSideEncryption::AwsKms).ssekms_key_id(id)
                }
            }
        };
        self.idempotent_write("s3:PutObject", || request().body(ByteStream::from(body.as_bytes().to_vec())).send())
            .await
            .map(drop)
    }

    pub async fn delete_object(&self, bucket: &str, key: &str, owner: Option<&str>) -> AwsResult<()> {
        let send = || {
            self.s3.delete_object().bucket(bucket).key(key).set_expected_bucket_owner(owner.map(str::to_owned)).send()
        };
        self.idempotent_write("s3:DeleteObject", send).await.map(drop)
    }

    /// The bucket may be in another region. The SDK does not follow S3's redirect to that region.
    pub async fn object_text(&self, bucket: &str, key: &str, version: Option<&str>) -> AwsResult<String> {
        let action = "s3:GetObject";
        let bucket_region = RefCell::new(None);
        let get = async |aws: &Self| {
            let reply =
                aws.s3.get_object().bucket(bucket).key(key).set_version_id(version.map(str::to_owned)).send().await;
            let response = reply.as_ref().err().and_then(|error| error.raw_response());
            bucket_region
                .replace(non_empty(response.and_then(|response| response.headers().get("x-amz-bucket-region"))));
            reply
        };
        let reply = self.read(action, || get(self)).await;
        let reply = match bucket_region.take() {
            Some(region) if region != self.region => {
                let there = self.in_region(&region);
                there.read(action, || get(&there)).await?
            }
            _ => reply?,
        };
        let body = reply.body.collect().await.map_err(|error| AwsError {
            action,
            kind: ErrorKind::NoAnswer,
            code: NO_ANSWER.to_owned(),
            message: error.to_string(),
        })?;
        Ok(String::from_utf8_lossy(&body.to_vec()).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_partition_has_its_own_host() {
        assert_eq!(s3_url("aws", "eu-west-1", "a.b", "k"), "https://s3.eu-west-1.amazonaws.com/a.b/k");
        assert_eq!(s3_url("aws-cn", "cn-north-1", "b", "k"), "https://s3.cn-north-1.amazonaws.com.cn/b/k");
        assert_eq!(s3_url("aws-iso", "us-iso-east-1", "b", "k"), "https://s3.us-iso-east-1.c2s.ic.gov/b/k");
    }

    #[test]
    fn both_url_styles_are_read() {
        for url in [
            "https://s3.eu-west-1.amazonaws.com/my.bucket/a/b.yaml",
            "https://my.bucket.s3.amazonaws.com/a/b.yaml",
            "https://my.bucket.s3-eu-west-1.amazonaws.com/a/b.yaml",
        ] {
            assert_eq!(parse_s3_url(url), Some(("my.bucket".into(), "a/b.yaml".into())));
        }
    }
}
