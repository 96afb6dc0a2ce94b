//! Getting the user's own template to CloudFormation, as `aws cloudformation deploy` does.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::aws::{Aws, Body, Submission, s3_url};
use crate::plan::{Bucket, ClearedUpdate, StackRef, Update, check_can_be_sent, upload_key};
use crate::run::preview::{capabilities, rejected};
use crate::secret::Secret;
use crate::template::Template;

/// Uploads what has to be, and returns what to send.
pub async fn submit(aws: &Aws, stack: &StackRef, update: &Update, cleared: &ClearedUpdate) -> Result<Submission> {
    for (key, nested) in &cleared.nested_templates {
        upload(aws, update, key, nested).await?;
    }
    submit_template(aws, stack, update, &cleared.template, cleared.parameters.clone()).await
}

pub async fn submit_template(
    aws: &Aws,
    stack: &StackRef,
    update: &Update,
    template: &Template,
    parameters: BTreeMap<String, Option<Secret>>,
) -> Result<Submission> {
    check_can_be_sent(update, template)?;
    let body = match &update.bucket {
        Some(bucket) => {
            let key = upload_key(bucket, template);
            upload(aws, update, &key, template).await?;
            Body::Url(s3_url(&stack.partition, &stack.region, &bucket.name, &key))
        }
        None => Body::Inline(template.text().to_owned()),
    };
    let capabilities = capabilities(&update.capabilities, template);
    let settings = update.settings.clone();
    Ok(Submission { stack_id: stack.id.clone(), body, parameters, capabilities, settings, ..Submission::default() })
}

/// The bucket may be another account's, as a pipeline's often is.
async fn upload(aws: &Aws, update: &Update, key: &str, template: &Template) -> Result<()> {
    let Some(Bucket { name, encryption, .. }) = &update.bucket else { return Ok(()) };
    let is_there =
        !update.force_upload && aws.object_text(name, key, None).await.is_ok_and(|text| text == template.text());
    if !is_there {
        aws.put_object(name, key, None, encryption.as_ref(), template.text()).await.map_err(rejected)?;
    }
    Ok(())
}
