//! The gate of a deployment's last update. The preview may hold anything but what the user would have had to name.

use std::collections::BTreeSet;

use super::gate::Clearance;
use crate::aws::{ChangeSet, Detail, Row};
use crate::plan::ClearedUpdate;
use crate::problem::{Code, Problem};
use crate::schema::restarts_instance;
use crate::template::mappings::BLOCK_DEVICE_MAPPINGS;

pub fn check_accepted(preview: &ChangeSet) -> Result<(), Problem> {
    if preview.is_ready() || preview.found_no_changes() {
        return Ok(());
    }
    Err(Problem::new(Code::BadTemplate, "CloudFormation rejects the new template")
        .detail(&preview.reason)
        .hint("Fix the error above, then run this command again."))
}

/// `preview` must be the plain description: the one with values can leave rows out.
pub fn judge_update(update: &ClearedUpdate, preview: &ChangeSet) -> Result<Clearance, Problem> {
    check_accepted(preview)?;
    let kept: Vec<_> = preview
        .rows
        .iter()
        .filter(|row| update.kept.contains(&row.logical_id) || update.doubted.contains(&row.logical_id))
        .collect();
    let objections: Vec<_> = kept.iter().filter_map(|row| objection(update, row)).collect();
    if !objections.is_empty() {
        return Err(Problem::new(
            Code::GateStopped,
            "the preview of the update shows more than the templates do, so it was not run",
        )
        .details(objections)
        .hint("If you want that change, name the resource with `--allow-restart` or `--allow-replacement`."));
    }
    let is_unknown = |row: &Row| !["Add", "Modify", "Remove"].contains(&row.action.as_str());
    let may_replace = kept.iter().any(|row| row.replacement != "False");
    let is_doubtful = update.is_always_guarded || may_replace || preview.rows.iter().any(is_unknown);
    Ok(if is_doubtful { Clearance::Doubtful } else { Clearance::Safe })
}

/// The harm that new values of the parameters `names` do. No comparison sees that of a `NoEcho` value.
pub fn harm_from_parameters(update: &ClearedUpdate, preview: &ChangeSet, names: &BTreeSet<String>) -> Vec<String> {
    let is_caused = |detail: &Detail| detail.source == "ParameterReference" && names.contains(&detail.cause);
    let kept = preview.rows.iter().filter(|row| update.kept.contains(&row.logical_id) && row.action == "Modify");
    let caused = kept
        .map(|row| Row { details: row.details.iter().filter(|it| is_caused(it)).cloned().collect(), ..row.clone() });
    caused.filter_map(|row| objection(update, &row)).collect()
}

fn objection(update: &ClearedUpdate, row: &Row) -> Option<String> {
    let id = &row.logical_id;
    if row.action == "Remove" {
        return Some(format!("The update removes {id}."));
    }
    // The comparison has judged such properties by their values, which a preview does not know.
    let was_compared = |detail: &Detail| {
        !update.doubted.contains(id)
            && (detail.follows_another() || update.rewritten.contains(&(id.clone(), detail.name.clone())))
    };
    row.details.iter().filter(|detail| detail.attribute == "Properties").find_map(|detail| {
        let name = detail.member();
        let follows_what_stays = detail.follows_another() && !update.doubted.contains(id);
        if name == BLOCK_DEVICE_MAPPINGS && !update.changing_deletion.contains(id) && !follows_what_stays {
            Some(format!(
                "The update changes the {name} of {id}, which may replace the instance. If the values are only \
                 written differently, make that edit alone first, with `cfn-inplace apply`."
            ))
        } else if was_compared(detail) {
            None
        } else if update.uninterrupted.contains(id) && restarts_instance(name) {
            Some(format!("The update changes the {name} of {id}, which restarts the instance."))
        } else if update.unknown_properties.contains(&(id.clone(), name.to_owned())) {
            Some(format!("The update changes the {name} of {id}, which interrupts or loses something."))
        } else if row.replacement == "True" && detail.recreation == "Always" {
            Some(format!("The update replaces {id}, since its {name} changes."))
        } else {
            None
        }
    })
}
