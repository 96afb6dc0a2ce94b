//! CloudFormation reads each `Fn::GetAtt` live at every update, with the caller's permissions.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::aws::{Aws, explain};
use crate::inspect::find_stack;
use crate::schema::kind;
use crate::template::{Template, references};

#[derive(Default)]
pub struct AttributeReads {
    pub actions: BTreeSet<String>,
    /// What the user has to add by hand.
    pub warnings: Vec<String>,
}

impl AttributeReads {
    /// For the `template`, or else for the `stack`'s. The policy is still printed where AWS is out of reach.
    pub async fn find(
        connect: impl Future<Output = Result<Aws>>,
        stack: Option<&str>,
        template: Option<&Template>,
    ) -> Self {
        let mut reads = Self::default();
        let mut types = template.map(types_with_attributes).unwrap_or_default();
        let stack_to_read = if template.is_some() { None } else { stack };
        if types.is_empty() && stack_to_read.is_none() {
            return reads;
        }
        let aws = connect.await;
        if let Some(stack) = stack_to_read {
            match deployed_types(aws.as_ref(), stack).await {
                Ok(deployed) => types = deployed,
                Err(cause) => reads.warnings.push(format!(
                    "The stack's template could not be read ({cause}). Add the permissions to read each resource that \
                     it names in Fn::GetAtt, or pass `--template`."
                )),
            }
        }
        for kind in types {
            let permissions = match &aws {
                Ok(aws) => aws.read_permissions(&kind).await.ok(),
                Err(_) => None,
            };
            reads.add(&kind, permissions.unwrap_or_default());
        }
        reads
    }

    fn add(&mut self, kind: &str, permissions: Vec<String>) {
        if permissions.is_empty() {
            self.warnings.push(format!(
                "The template uses Fn::GetAtt on {kind}. Add the permissions that its schema lists under \
                 `handlers.read`: `aws cloudformation describe-type --type RESOURCE --type-name {kind}`."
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
        anyhow::Ok(types_with_attributes(&Template::parse(&text)?))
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
