//! One file for each rule, and the list of them.

mod ami_unpinned;
mod architecture_changed;
mod condition_changed;
mod create_only_property;
mod data_removed;
mod data_renamed;
mod data_replaced;
mod dependency_replaced;
mod disk_added;
mod disk_removed;
mod export_in_use;
mod group_instances_replaced;
mod group_set_changed;
mod instance_drift;
mod instance_not_running;
mod instance_removed;
mod instance_renamed;
mod launch_template_setting;
mod launch_template_version;
mod mapping_changed;
mod missing_ssm_parameter;
mod moved_ami;
mod named_document;
mod replacement_blocked;
mod restart;
mod run_open;
mod second_instance;
mod type_changed;
mod volume_changed;
mod volume_detached;
mod volume_drift;
mod volume_update_fails;

use super::definition::Definition;
use super::stack_check::StackCheck;
use crate::judge::Assumption;

/// In the order in which the help, the schema and SARIF list them.
pub static RULES: &[&Definition] = &[
    &volume_changed::RULE,
    &disk_added::RULE,
    &disk_removed::RULE,
    &mapping_changed::RULE,
    &group_set_changed::RULE,
    &launch_template_version::RULE,
    &moved_ami::RULE,
    &dependency_replaced::RULE,
    &create_only_property::RULE,
    &restart::RULE,
    &instance_removed::RULE,
    &instance_renamed::RULE,
    &condition_changed::RULE,
    &type_changed::RULE,
    &named_document::RULE,
    &launch_template_setting::RULE,
    &volume_drift::RULE,
    &missing_ssm_parameter::RULE,
    &run_open::RULE,
    &data_replaced::RULE,
    &data_removed::RULE,
    &data_renamed::RULE,
    &volume_update_fails::RULE,
    &volume_detached::RULE,
    &group_instances_replaced::RULE,
    &replacement_blocked::RULE,
    &architecture_changed::RULE,
    &ami_unpinned::RULE,
    &instance_not_running::RULE,
    &instance_drift::RULE,
    &second_instance::RULE,
    &export_in_use::RULE,
];

/// Runs the rules that look for more than the judge reports. Some add to the findings that are there, and findings on
/// one line are shown in this order.
pub fn run_searches(check: &mut StackCheck) {
    if check.comparison.assumption != Assumption::Doubting {
        replacement_blocked::search_attachments(check);
    }
    ami_unpinned::search(check);
    moved_ami::offer_pins(check);
    launch_template_setting::search(check);
    named_document::offer_fixes(check);
    volume_drift::search(check);
    for id in check.deployed_instances() {
        instance_drift::search_instance(check, id);
        instance_not_running::search_instance(check, id);
    }
    second_instance::search(check);
}
