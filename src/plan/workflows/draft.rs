//! What a workflow decides by itself: its changes, and the edits that state them in the template.

use std::collections::{BTreeMap, BTreeSet};

use super::proposal::Proposal;
use crate::aws::Instance;
use crate::ebs::KNOWN_TYPES;
use crate::inspect::Survey;
use crate::plan::checks::warn_of_mbr;
use crate::plan::model::{
    Action, Baseline, Change, Options, Plan, RecordedProperty, Remarks, Server, StackRef, Workflow,
};
use crate::plan::stages::{AffectedResources, StageEdits, TargetTemplate, Write};
use crate::template::{Edit, Template};

/// A workflow's own part of a plan.
pub struct Draft {
    pub workflow: Workflow,
    pub changes: Vec<Change>,
    pub writes: Vec<Write>,
    pub options: Options,
    pub remarks: Remarks,
    /// Present if the user has written the template to end with.
    pub target: Option<DraftTarget>,
}

pub struct DraftTarget {
    pub edited: TargetTemplate,
    /// The deployed template, without the resources and parameters that the edit adds.
    pub original: Template,
}

impl Draft {
    pub fn new(workflow: Workflow) -> Self {
        Self {
            workflow,
            changes: Vec::new(),
            writes: Vec::new(),
            options: Options::default(),
            remarks: Remarks::default(),
            target: None,
        }
    }

    /// Adds a change to an instance, with the edits that state it in the template.
    pub fn push(&mut self, change: Change, edits: Vec<Edit>) {
        self.writes.push(Write::new(change.key(), edits, None));
        self.changes.push(change);
    }

    /// A plan that does not touch the stack.
    pub fn without_stack(mut self, survey: &Survey) -> Proposal {
        self.warn_of_unknown_types();
        // With `--grow-filesystem`, the probe looks at the partition table.
        if !self.options.grow_filesystem {
            self.warn_of_mbr_roots();
        }
        let plan = Plan {
            workflow: self.workflow,
            stack: stack_ref(survey),
            servers: servers_of(&self.changes, survey),
            changes: self.changes,
            stage_edits: StageEdits::default(),
            affected: AffectedResources::default(),
            policy: None,
            locked_before: BTreeSet::new(),
            trial_import: false,
            is_plain_stack: false,
            unfrozen: Vec::new(),
            options: self.options,
            owner_advice: Vec::new(),
            sharing: None,
            followed_images: Vec::new(),
            update: None,
            notes: self.remarks.notes,
            warnings: self.remarks.warnings,
        };
        Proposal {
            plan,
            baseline: Baseline::default(),
            original: None,
            lost_characters_probe: None,
            source_edits: None,
        }
    }

    fn warn_of_unknown_types(&mut self) {
        for change in &self.changes {
            let volume_type = match &change.action {
                Action::Volume(volume) => &volume.to.volume_type,
                Action::AddVolume(new) => &new.spec.volume_type,
                Action::SecurityGroups(_) | Action::DeleteOnTermination(_) | Action::Record(_) => continue,
            };
            if !KNOWN_TYPES.contains(&volume_type.as_str()) {
                let known = KNOWN_TYPES.join(", ");
                let warning = format!("{volume_type} is none of the known types ({known}), so EC2 may refuse it.");
                self.remarks.warnings.push(warning);
            }
        }
    }

    fn warn_of_mbr_roots(&mut self) {
        for change in &self.changes {
            if let Some(volume) = change.volume()
                && volume.is_root
            {
                self.remarks.warnings.extend(warn_of_mbr(&change.logical_id, volume.from.size_gib, volume.to.size_gib));
            }
        }
    }
}

fn stack_ref(survey: &Survey) -> StackRef {
    let stack = &survey.stack;
    StackRef {
        name: stack.name.clone(),
        id: stack.id.clone(),
        account: survey.identity.account.clone(),
        region: survey.region.clone(),
        partition: stack.partition().to_owned(),
        capabilities: stack.capabilities.clone(),
        has_role: stack.role.is_some(),
    }
}

/// Each instance that `changes` concern, once.
fn servers_of(changes: &[Change], survey: &Survey) -> Vec<Server> {
    let mut servers: Vec<Server> = Vec::new();
    for change in changes {
        if servers.iter().any(|server| server.logical_id == change.logical_id) {
            continue;
        }
        let instance = survey.instances.get(&change.logical_id);
        servers.push(Server {
            logical_id: change.logical_id.clone(),
            instance_id: change.instance_id.clone(),
            is_windows: instance.is_some_and(|instance| instance.is_windows),
            is_stopped: instance.is_some_and(|instance| instance.is_stopped()),
            user_data_bytes: None,
            parameters: BTreeMap::new(),
            settings: BTreeMap::new(),
        });
    }
    servers
}

/// A change in which only the template follows, since the instance is already so.
pub fn template_only_change(logical_id: &str, instance: &Instance, property: &str, value: &str) -> Change {
    let action = Action::Record(RecordedProperty { property: property.to_owned(), value: value.to_owned() });
    Change::new(logical_id, instance, action)
}
