//! `AWS::CloudFormation::Stack`. A child's whole operation runs within its parent's.

use serde_json::Value;

use super::Subject;
use crate::sandbox::cfn::{Family, Launch, NO_UPDATES};
use crate::sandbox::request::Params;
use crate::sandbox::template::{entries, scalar};
use crate::sandbox::world::World;

/// Stands for a child whose bucket the sandbox does not have, as with a vendor's template. It may hold anything.
const PLACEHOLDER: &str = "Resources:\n  Placeholder:\n    Type: Sandbox::Unknown::Contents\n";
const MAX_DEPTH: usize = 10;

impl World {
    pub(super) fn create_child(&mut self, subject: Subject) -> Result<String, String> {
        let mut params = self.child_request(subject)?;
        params.set("StackName", &self.generated_name(subject));
        let parent = &self.cfn.stacks[subject.stack];
        let (root, depth) = parent.family.as_ref().map_or((&parent.id, 1), |family| (&family.root, family.depth + 1));
        if depth > MAX_DEPTH {
            return Err(format!("The sandbox nests stacks at most {MAX_DEPTH} deep."));
        }
        let family = Family { parent: parent.id.clone(), root: root.clone(), depth };
        let child = self.create_stack(&params, Some(family))?;
        self.run_child(child, "CREATE_COMPLETE", "created")
    }

    /// Each update of the parent applies the child's URL and parameters anew, and so resolves its SSM values anew.
    /// The parent's stack policy has no say in the child (DOC, "Prevent updates to stack resources").
    pub(super) fn update_child(&mut self, subject: Subject, id: &str) -> Result<(), String> {
        let (child, params) = (self.cfn.find(id)?, self.child_request(subject)?);
        match self.update_stack(child, &params, Launch::default()) {
            Err(error) if error.message == NO_UPDATES => Ok(()),
            Err(error) => Err(error.into()),
            Ok(()) => self.run_child(child, "UPDATE_COMPLETE", "updated").map(drop),
        }
    }

    pub(super) fn delete_child(&mut self, id: &str) -> Result<(), String> {
        let child = self.cfn.find(id)?;
        self.delete_stack(child, None);
        self.run_child(child, "DELETE_COMPLETE", "deleted").map(drop)
    }

    pub(super) fn child_outputs(&self, id: &str) -> Option<Value> {
        let child = &self.cfn.stacks[self.cfn.find(id).ok()?];
        let outputs = child.outputs.iter().map(|(name, output)| (format!("Outputs.{name}"), output.value.clone()));
        (child.deployed.body != PLACEHOLDER).then(|| outputs.collect())
    }

    fn run_child(&mut self, child: usize, success: &str, done: &str) -> Result<String, String> {
        self.settle_stack(child);
        let child = &self.cfn.stacks[child];
        let reason = child.first_failure().unwrap_or_default();
        match child.status == success {
            true => Ok(child.id.clone()),
            false => Err(format!("Embedded stack {} was not successfully {done}: {reason}", child.id)),
        }
    }

    fn child_request(&self, subject: Subject) -> Result<Params, String> {
        let (url, mut params) = (subject.require("TemplateURL")?, Params::default());
        let parent = &self.cfn.stacks[subject.stack].deployed;
        for (n, capability) in (1..).zip(&parent.capabilities) {
            params.set(&format!("Capabilities.member.{n}"), capability);
        }
        if let Some(role) = &parent.role {
            params.set("RoleARN", role);
        }
        if !self.locate_object(url).is_some_and(|(bucket, _)| self.buckets.contains_key(&bucket)) {
            params.set("TemplateBody", PLACEHOLDER);
            return Ok(params);
        }
        params.set("TemplateURL", url);
        for (n, (name, value)) in (1..).zip(entries(&subject.properties["Parameters"])) {
            let value = scalar(value).ok_or("Value of property Parameters must be an object with String properties")?;
            params.set(&format!("Parameters.member.{n}.ParameterKey"), name);
            params.set(&format!("Parameters.member.{n}.ParameterValue"), &value);
        }
        Ok(params)
    }
}
