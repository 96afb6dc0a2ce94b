//! The guard stops a replacement, but not a restart. So whatever could restart an instance is refused beforehand.

use super::drift::{Drift, has_unlisted_launch_disks, undeclared_settings, user_data_matches};
use crate::command::Command;
use crate::inspect::{Facts, stated_user_data};
use crate::plan::model::{Change, Remarks};
use crate::plan::stages::{Stage, StageEdits};
use crate::problem::{Code, Problem};
use crate::template::Template;

/// For the instances that stay in the stack. Their live UserData shows whether a value in it has moved.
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

/// For the instances that are imported.
pub fn check_drift(
    facts: &Facts,
    original: &Template,
    stage_edits: &StageEdits,
    changes: &[Change],
    remarks: &mut Remarks,
) -> Result<(), Problem> {
    let deployed = &facts.deployed;
    let intended = stage_edits.intended();
    let imported = stage_edits.last(original, &intended)?;
    let scope = deployed.scope.with_parameters(stage_edits.parameter_values(Stage::Import, &intended));
    for logical_id in &stage_edits.released {
        let Some((instance, found)) = deployed.survey.instances.get(logical_id).zip(facts.instances.get(logical_id))
        else {
            continue;
        };
        if !matches!(instance.state.as_str(), "running" | "stopped") {
            let message = format!("{logical_id} ({}) is {}", instance.id, instance.state);
            return Err(Problem::new(Code::InstanceState, message)
                .hint("Wait until the instance is running or stopped, then run this command again."));
        }
        let mut drift = Drift::find(imported.value(), &scope, logical_id, instance, &found.settings);
        if found.has_own_user_data
            && stated_user_data(imported.value(), &scope, logical_id).is_some_and(|text| text.is_empty())
        {
            drift.user_data_differs();
        }
        if drift.user_data_unknown {
            let cleared = found.settings.user_data.as_ref().is_some_and(Vec::is_empty);
            if cleared && found.user_data_drifted != Some(false) {
                drift.user_data_differs();
            }
            remarks.warnings.push(format!(
                "The UserData of {logical_id} could not be compared with the template. If it was changed by hand, the import may restart the instance."
            ));
        }
        for (name, drifted) in &found.opaque_drift {
            match drifted {
                Some(true) => drift.dangerous.push(format!("CloudFormation finds that its {name} has drifted.")),
                None if !(drift.user_data_unknown && *name == "UserData") => remarks.warnings.push(format!(
                    "The {name} of {logical_id} could not be fully compared with the template. If it was changed by hand, the import may restart the instance."
                )),
                _ => {}
            }
        }
        drift.check().map_err(|problem| {
            let sync = Command::ours("sync").option("--stack", &deployed.survey.stack.name);
            let problem = problem.hint("Make the instance and the template agree, then run this command again.");
            if drift.has_other_type {
                problem.hint("This writes the instance's type into the template:").command(sync)
            } else {
                problem
            }
        })?;
        let regroups = changes.iter().any(|change| change.logical_id == *logical_id && change.groups().is_some());
        let harmless = drift.harmless.iter().filter(|(name, _)| !(regroups && *name == "SecurityGroupIds"));
        remarks.warnings.extend(
            harmless.map(|(_, finding)| format!("{logical_id} has drifted, and the import may undo that: {finding}")),
        );
        let unjudged =
            drift.uncompared.iter().filter(|name| found.opaque_drift.iter().all(|(judged, _)| judged != name));
        remarks.warnings.extend(unjudged.map(|name| {
            format!(
                "The {name} of {logical_id} cannot be compared with the template. If it differs, \
                 the import may restart the instance."
            )
        }));
        if has_unlisted_launch_disks(imported.value(), &scope, logical_id, instance) {
            remarks.warnings.push(format!(
                "{logical_id} has both Volumes and data disks from its launch. Whether an import detaches those disks is \
                 not known; `cfn-inplace selftest` asks AWS."
            ));
        }
        remarks.warnings.extend(undeclared_settings(imported.value(), &scope, logical_id, found));
    }
    Ok(())
}
