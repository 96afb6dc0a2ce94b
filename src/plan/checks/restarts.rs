//! The guard stops a replacement, but not a restart. So whatever could restart an instance is refused beforehand.

use std::collections::BTreeSet;

use serde_json::json;

use super::drift::{Drift, has_unlisted_disks, undeclared_settings, user_data_matches};
use crate::aws::Instance;
use crate::command::Command;
use crate::inspect::{Facts, InstanceFacts, stated_user_data};
use crate::plan::model::{Action, Change, Remarks};
use crate::plan::scoped::Scoped;
use crate::plan::stages::{Stage, StageEdits};
use crate::problem::{Code, Problem};
use crate::template::Template;
use crate::text::listed;

/// Refuses a run if a value has moved in the UserData of an instance that stays in the stack.
pub fn check_staying(facts: &Facts, stage_edits: &StageEdits) -> Result<(), Problem> {
    let deployed = &facts.deployed;
    let staying = facts.instances.iter().filter(|(id, _)| !stage_edits.released.contains(id));
    for (id, found) in staying.filter(|(id, _)| deployed.has_moving_user_data(id)) {
        if user_data_matches(deployed.root(), &deployed.scope, id, &found.settings) == Some(false) {
            let stack = &deployed.survey.stack.name;
            return Err(Problem::new(Code::MovedValue, format!("any update of stack \"{stack}\" could restart {id}"))
                .detail("Its UserData holds an address or a value from SSM, and is not what the template gives now.")
                .hint(
                    "When the instance may be restarted, deploy the UserData that it should have. Then run this \
                     command again.",
                ));
        }
    }
    Ok(())
}

/// Refuses a run if an instance that is imported differs from its template in a way that could restart it.
pub fn check_drift(
    facts: &Facts,
    original: &Template,
    stage_edits: &StageEdits,
    changes: &[Change],
    remarks: &mut Remarks,
) -> Result<(), Problem> {
    let deployed = &facts.deployed;
    let intended = stage_edits.intended();
    let imported = stage_edits.final_template(original, &intended)?;
    let scope = deployed.scope.with_parameters(stage_edits.parameter_values(Stage::Import, &intended));
    let template = Scoped { root: imported.value(), scope: &scope };
    for logical_id in &stage_edits.released {
        let Some(instance) = deployed.survey.instances.get(logical_id) else { continue };
        let Some(found) = facts.instances.get(logical_id) else { continue };
        let import = ImportedInstance { template: &template, logical_id, instance, found };
        import.check_state()?;
        let drift = import.drift();

        // A disk at risk comes first, since no cure of other drift would help. One that was attached by hand is drift.
        if !drift.has_other_attachments {
            import.check_no_disk_is_at_risk(changes)?;
        }
        check_is_harmless(&drift, &deployed.survey.stack.name)?;
        import.check_all_is_compared(&drift)?;
        import.warn_of_drift(&drift, changes, remarks);
    }
    Ok(())
}

struct ImportedInstance<'a> {
    /// The template that the run ends with, with the parameter values of the import.
    template: &'a Scoped<'a>,
    logical_id: &'a str,
    instance: &'a Instance,
    found: &'a InstanceFacts,
}

impl ImportedInstance<'_> {
    fn check_state(&self) -> Result<(), Problem> {
        let Instance { id, state, .. } = self.instance;
        if matches!(state.as_str(), "running" | "stopped") {
            return Ok(());
        }
        Err(Problem::new(Code::InstanceState, format!("{} ({id}) is {state}", self.logical_id))
            .hint("Wait until the instance is running or stopped, then run this command again."))
    }

    /// What a comparison with EC2 shows, and what CloudFormation's own drift detection adds.
    fn drift(&self) -> Drift {
        let Self { template, logical_id, instance, found } = *self;
        let mut drift = Drift::find(template.root, template.scope, logical_id, instance, &found.settings);
        let is_unstated =
            || stated_user_data(template.root, template.scope, logical_id).is_some_and(|text| text.is_empty());
        if found.has_own_user_data && is_unstated() {
            drift.user_data_differs();
        }
        let is_cleared = found.settings.user_data.as_ref().is_some_and(Vec::is_empty);
        if drift.user_data_unknown && found.user_data_drifted.unwrap_or(is_cleared) {
            drift.user_data_differs();
        }
        for (name, drifted) in &found.opaque_drift {
            if *drifted == Some(true) {
                drift.dangerous.push(format!("CloudFormation finds that its {name} has drifted."));
            }
        }
        drift
    }

    /// A hidden part of the UserData matches any text, and so would match lines that were added by hand.
    fn has_just_the_stated_lines(&self) -> bool {
        let Self { template, logical_id, found, .. } = *self;
        let Some(stated) = stated_user_data(template.root, template.scope, logical_id) else { return false };
        let live = String::from_utf8_lossy(found.settings.user_data.as_deref().unwrap_or_default());
        live.lines().count() == found.settings.resolved(&stated).lines().count()
    }

    /// Refuses a property that would restart the instance if it had drifted, and of which nobody can tell.
    fn check_all_is_compared(&self, drift: &Drift) -> Result<(), Problem> {
        let found = self.found;
        let mut unknown = BTreeSet::new();
        if drift.user_data_unknown && found.user_data_drifted.is_none() {
            unknown.insert("UserData");
        }
        for (name, drifted) in &found.opaque_drift {
            // UserData whose known text matches has been compared, as far as anyone can if detection has no answer.
            let is_partly_compared =
                *name == "UserData" && !found.is_drift_detection_denied && self.has_just_the_stated_lines();
            if drifted.is_none() && !is_partly_compared {
                unknown.insert(*name);
            }
        }
        if unknown.is_empty() {
            return Ok(());
        }
        let is_user_data_unread = unknown.contains("UserData") && found.settings.user_data.is_none();
        let names = listed(unknown);
        let message = format!("the {names} of {} cannot be compared with the template", self.logical_id);
        let way_out = if is_user_data_unread {
            "Use credentials that allow ec2:DescribeInstanceAttribute."
        } else if found.is_drift_detection_denied {
            "Use credentials that allow cloudformation:DetectStackResourceDrift."
        } else {
            "Only CloudFormation can compare it, and its drift detection gave no answer. Try again later."
        };
        Err(Problem::new(Code::Drift, message)
            .detail("If someone has changed it by hand, the import could restart the instance.")
            .hint(way_out))
    }

    fn check_no_disk_is_at_risk(&self, changes: &[Change]) -> Result<(), Problem> {
        let Self { template, logical_id, instance, .. } = *self;
        let is_new_disk =
            |change: &&Change| change.logical_id == logical_id && matches!(change.action, Action::AddVolume(_));
        let added = changes.iter().filter(is_new_disk).count();
        if !has_unlisted_disks(template.root, template.scope, logical_id, instance, added) {
            return Ok(());
        }
        let has_empty_list = template.root["Resources"][logical_id]["Properties"]["Volumes"] == json!([]);
        let way_out = if has_empty_list {
            "Its Volumes is empty. Take that property out of the template, deploy, and run this command again."
        } else {
            "Leave its BlockDeviceMappings as they are, even if a disk has grown: the template then deploys as \
             before, and keeps the instance. A new disk can be an AWS::EC2::Volume in Volumes. To work on the \
             stack's other instances, name them with `--resource`."
        };
        Err(Problem::new(Code::DiskAtRisk, format!("an import could detach a data disk of {logical_id}"))
            .detail(
                "The instance has a Volumes property, and would be imported with data disks that Volumes does not list. \
                 Whether an import detaches such disks is not known.",
            )
            .hint(way_out))
    }

    /// Warns of what the import may undo, and of what is not known to be safe.
    fn warn_of_drift(&self, drift: &Drift, changes: &[Change], remarks: &mut Remarks) {
        let Self { template, logical_id, found, .. } = *self;
        let changes_groups = changes.iter().any(|change| change.logical_id == logical_id && change.groups().is_some());
        for (name, finding) in &drift.harmless {
            let is_changed_by_the_run = changes_groups && name == "SecurityGroupIds";
            if !is_changed_by_the_run {
                remarks.warnings.push(format!("{logical_id} has drifted, and the import may undo that: {finding}"));
            }
        }
        for name in &drift.uncompared {
            let is_left_to_cloudformation = found.opaque_drift.iter().any(|(opaque, _)| name.starts_with(opaque));
            if !is_left_to_cloudformation {
                remarks.warnings.push(format!(
                    "The {name} of {logical_id} cannot be compared with the template. If it differs, \
                     the import may restart the instance."
                ));
            }
        }
        if found.opaque_drift.contains(&("UserData", None)) {
            remarks.warnings.push(format!(
                "The UserData of {logical_id} matches the template, but for the values that AWS does not show. If one \
                 of those was changed by hand, the import may restart the instance."
            ));
        }
        remarks.warnings.extend(undeclared_settings(template.root, template.scope, logical_id, found));
    }
}

fn check_is_harmless(drift: &Drift, stack_name: &str) -> Result<(), Problem> {
    let Err(problem) = drift.check() else { return Ok(()) };
    let problem = problem.hint("Make the instance and the template agree, then run this command again.");
    if !drift.has_other_type {
        return Err(problem);
    }
    let sync = Command::ours("sync").option("--stack", stack_name);
    Err(problem.hint("This writes the instance's type into the template:").command(sync))
}
