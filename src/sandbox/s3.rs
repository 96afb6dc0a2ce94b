//! S3, as far as templates and the assets of the CDK and SAM need it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::request::{Params, percent_decode};
use super::wire::{ApiError, ApiResult, Reply, timestamp};
use super::world::{Scope, World, digest};

pub struct Bucket {
    pub owner: Scope,
    created: String,
    pub objects: BTreeMap<String, Vec<u8>>,
}

impl Bucket {
    /// All on one page.
    fn list(&self, params: &Params) -> Reply {
        let prefix = params.get("prefix").unwrap_or_default();
        let listed = self.objects.iter().filter(|(key, _)| key.starts_with(prefix));
        let contents: Vec<Value> = listed.map(|(key, body)| json!({"Key": key, "Size": body.len()})).collect();
        let result = json!({"KeyCount": contents.len(), "IsTruncated": false, "Contents": contents});
        Reply::xml(200, "ListBucketResult", "", &result)
    }
}

impl World {
    pub fn call_s3(&mut self, action: &str, params: &Params, body: &[u8]) -> ApiResult<Reply> {
        let (name, key) = (params.require("Bucket")?, params.require("Key")?);
        let empty = |status| Reply::new(status, "application/xml", "");
        match action {
            "ListBuckets" => return Ok(self.list_buckets(params)),
            "CreateBucket" => return self.create_bucket(name).map(|()| empty(200)),
            _ => {}
        }
        let missing = || ApiError::new("NoSuchBucket", "The specified bucket does not exist").status(404);
        let bucket = self.buckets.get_mut(name).ok_or_else(missing)?;
        // Another account's bucket is open to all, as a squatter's would be. Only the owner check refuses it (DOC).
        if params.get("ExpectedBucketOwner").is_some_and(|expected| expected != bucket.owner.account) {
            return Err(ApiError::new("AccessDenied", "Access Denied").status(403));
        }
        let region = bucket.owner.region.clone();
        if region != self.scope.region && action != "GetBucketLocation" {
            // DOC, S3 error responses.
            let message = "The bucket you are attempting to access must be addressed using the specified endpoint.";
            let error = json!({"Code": "PermanentRedirect", "Message": message});
            return Ok(Reply::xml(301, "Error", "", &error).header("x-amz-bucket-region", &region));
        }
        Ok(match action {
            "HeadBucket" => empty(200).header("x-amz-bucket-region", &region),
            // DOC: us-east-1 has no location constraint.
            "GetBucketLocation" => Reply::xml(200, "LocationConstraint", "", &region.replace("us-east-1", "").into()),
            // DOC: every bucket has at least this default.
            "GetBucketEncryption" => {
                let rule = json!({"Rule": {"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}});
                Reply::xml(200, "ServerSideEncryptionConfiguration", "", &rule)
            }
            "ListObjectsV2" => bucket.list(params),
            "PutObject" => {
                bucket.objects.insert(key.into(), body.to_vec());
                empty(200).header("etag", &format!("\"{}\"", digest(&String::from_utf8_lossy(body), 32)))
            }
            "GetObject" | "HeadObject" => {
                let missing = || ApiError::new("NoSuchKey", "The specified key does not exist.").status(404);
                Reply::new(200, "application/octet-stream", bucket.objects.get(key).ok_or_else(missing)?.clone())
            }
            "DeleteObject" => {
                bucket.objects.remove(key);
                empty(204)
            }
            other => return Err(ApiError::unknown_action(other)),
        })
    }

    fn list_buckets(&self, params: &Params) -> Reply {
        let listed = self.buckets.iter().filter(|(name, bucket)| {
            bucket.owner.account == self.scope.account
                && name.starts_with(params.get("prefix").unwrap_or_default())
                && params.get("bucket-region").is_none_or(|region| region == bucket.owner.region)
        });
        let buckets: Value = listed
            .map(|(name, it)| json!({"Name": name, "CreationDate": it.created, "BucketRegion": it.owner.region}))
            .collect();
        let owner = json!({"ID": digest(&self.scope.account, 64)});
        Reply::xml(200, "ListAllMyBucketsResult", "Bucket", &json!({"Buckets": buckets, "Owner": owner}))
    }

    pub fn create_bucket(&mut self, name: &str) -> ApiResult<()> {
        if let Some(bucket) = self.buckets.get(name) {
            let ours = bucket.owner.account == self.scope.account;
            let code = if ours { "BucketAlreadyOwnedByYou" } else { "BucketAlreadyExists" };
            return Err(ApiError::new(code, "The requested bucket name is not available.").status(409));
        }
        let bucket = Bucket { owner: self.scope.clone(), created: timestamp(self.now), objects: BTreeMap::new() };
        self.buckets.insert(name.into(), bucket);
        Ok(())
    }

    /// The bucket and key of a URL in virtual-hosted or path style. The host must be this partition's, or loopback.
    pub fn locate_object(&self, url: &str) -> Option<(String, String)> {
        let (host, path) = url.split_once("://")?.1.split_once('/')?;
        let path = percent_decode(path.split('?').next()?);
        let loopback = ["127.0.0.1:", "localhost:"].iter().any(|name| host.starts_with(name));
        if !loopback {
            let host = host.strip_suffix(self.scope.url_suffix())?;
            if let Some((bucket, _)) = host.rsplit_once(".s3.").or_else(|| host.rsplit_once(".s3-")) {
                return Some((bucket.into(), path));
            }
            host.strip_prefix("s3")?;
        }
        path.split_once('/').map(|(bucket, key)| (bucket.into(), key.into()))
    }
}
