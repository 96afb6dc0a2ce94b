//! CloudFormation reads each `Fn::GetAtt` live at every update, with the caller's permissions.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use crate::aws::{Aws, explain};
use crate::cli::app::App;
use crate::cli::sources::read_template;
use crate::inspect::find_stack;
use crate::schema::kind;
use crate::template::{Template, references};

#[derive(Default)]
pub struct AttributeReads {
    pub actions: BTreeSet<String>,
    /// What the user has to add by hand.
    pub warnings: Vec<String>,
}

/// The policy is still printed where AWS is out of reach, so only a bad `file` is an error.
pub async fn read(app: &App, stack: Option<&str>, file: Option<&Path>) -> Result<AttributeReads> {
    let mut reads = AttributeReads::default();
    let types = match (file, stack) {
        (Some(file), _) => types_with_attributes(&read_template(file)?.1),
        (None, Some(_)) => BTreeSet::new(),
        (None, None) => return Ok(reads),
    };
    if file.is_some() && types.is_empty() {
        return Ok(reads);
    }
    let aws = app.connect().await;
    let types = match stack.filter(|_| file.is_none()) {
        None => types,
        Some(stack) => match deployed_types(aws.as_ref(), stack).await {
            Ok(types) => types,
            Err(cause) => {
                reads.warnings.push(format!(
                    "The stack's template could not be read ({cause}). Add the permissions to read each resource that it \
                     names in Fn::GetAtt, or pass `--template`."
                ));
                return Ok(reads);
            }
        },
    };
    for kind in types {
        let permissions = match &aws {
            Ok(aws) => aws.read_permissions(&kind).await.ok(),
            Err(_) => None,
        };
        reads.add(&kind, permissions.unwrap_or_default());
    }
    Ok(reads)
}

impl AttributeReads {
    fn add(&mut self, kind: &str, permissions: Vec<String>) {
        if permissions.is_empty() {
            self.warnings.push(format!(
                "The template uses Fn::GetAtt on {kind}. Add the permissions that its schema lists under `handlers.read`: \
                 `aws cloudformation describe-type --type RESOURCE --type-name {kind}`."
            ));
        }
        let (reading, others): (Vec<_>, Vec<_>) = permissions.into_iter().partition(|action| only_reads(action));
        if !others.is_empty() {
            let others = others.join(", ");
            self.warnings
                .push(format!("Reading {kind} may also need {others}. These do more than read, so they are left out."));
        }
        self.actions.extend(reading);
    }
}

fn only_reads(action: &str) -> bool {
    let verb = action.split(':').nth(1).unwrap_or_default();
    ["Describe", "Get", "List"].iter().any(|start| verb.starts_with(start))
}

async fn deployed_types(aws: Result<&Aws, &anyhow::Error>, stack: &str) -> Result<BTreeSet<String>, String> {
    let aws = aws.map_err(|error| explain(error).message)?;
    let read = async {
        let text = aws.template(&find_stack(aws, stack).await?.id).await?;
        anyhow::Ok(types_with_attributes(&Template::parse(text.strip_prefix('?').unwrap_or(&text))?))
    };
    read.await.map_err(|error| explain(&error).message)
}

/// Every policy covers EC2 already. The attributes of a custom resource or a nested stack are stored, and not read.
fn types_with_attributes(template: &Template) -> BTreeSet<String> {
    let root = template.value();
    let with_attribute = references(root).into_iter().filter(|found| found.attribute.is_some());
    let kinds = with_attribute.map(|found| kind(&root["Resources"][&found.target]).to_owned());
    let is_covered = |kind: &str| kind.starts_with("AWS::EC2::") || kind.starts_with("AWS::CloudFormation::");
    kinds.filter(|kind| kind.starts_with("AWS::") && !is_covered(kind)).collect()
}
