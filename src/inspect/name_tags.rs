//! Which Name tags may be shown. EC2 shows a tag to anyone, and this tool still repeats none that a `NoEcho` value
//! gives.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{CONCURRENT_READS, MARKER, true_text};
use crate::aws::Aws;
use crate::template::{is_secret, parameters_behind, references};

/// Any Name tag of the template counts, since an instance can take its own from a loop or a launch template. A value
/// from another resource may be a secret that has passed through it.
pub fn has_secret_name_tag(root: &Value) -> bool {
    let secrets = root["Parameters"].as_object().into_iter().flatten().filter(|(_, declared)| is_secret(declared));
    let secrets = BTreeSet::from_iter(secrets.map(|(name, _)| name.clone()));
    if secrets.is_empty() {
        return false;
    }
    // An open run may have taken the instance, and so its tag, out of the template.
    if root["Resources"].get(MARKER).is_some() {
        return true;
    }
    let uses_a_secret = |tag| {
        let uses_a_resource = references(tag).iter().any(|used| root["Resources"].get(&used.target).is_some());
        uses_a_resource || !parameters_behind(root, tag).is_disjoint(&secrets)
    };
    let mut pending = vec![&root["Resources"]];
    while let Some(node) = pending.pop() {
        match node {
            tag if tag["Key"] == "Name" && uses_a_secret(tag) => return true,
            Value::Object(members) => pending.extend(members.values()),
            Value::Array(items) => pending.extend(items),
            _ => {}
        }
    }
    false
}

/// Those of `stack_ids` that are known, within `patience`, to have no secret in a Name tag.
pub async fn stacks_with_public_names(aws: &Aws, stack_ids: BTreeSet<String>, patience: Duration) -> BTreeSet<String> {
    if stack_ids.is_empty() {
        return stack_ids;
    }
    let deadline = Instant::now() + patience;
    // A stack without a `NoEcho` parameter needs no call of its own.
    let mut public = BTreeSet::new();
    if let Ok(Ok(listing)) = timeout_at(deadline, aws.stack_listing()).await {
        public.extend(listing.stacks.into_iter().filter(|stack| !stack.has_secrets()).map(|stack| stack.id));
    }
    let looks = (&stack_ids - &public).into_iter().map(async |id| (has_public_names(aws, &id).await, id));
    let in_time = stream::iter(looks).buffer_unordered(CONCURRENT_READS).take_until(sleep_until(deadline));
    for (is_public, id) in in_time.collect::<Vec<_>>().await {
        if is_public {
            public.insert(id);
        }
    }
    public
}

async fn has_public_names(aws: &Aws, stack_id: &str) -> bool {
    match aws.template(stack_id).await {
        Ok(stored) => true_text::original(&stored, None).is_ok_and(|template| !has_secret_name_tag(template.value())),
        // An instance's tags outlast its stack.
        Err(error) => error.is_not_found(),
    }
}
