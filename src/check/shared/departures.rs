//! For the rules about an instance or a store of data that leaves its stack.

use super::retention::fate_of_data;
use crate::check::definition::Definition;
use crate::check::finding::{Consequence, Finding};
use crate::check::stack_check::StackCheck;
use crate::judge::Departure;
use crate::schema::{INSTANCE, NESTED_STACK};
use crate::template::{Path, construct_path, path};

/// `None` if the resource is not an instance.
pub fn departure_of_instance(check: &mut StackCheck, rule: &Definition, id: &str, how: &Departure) -> Option<Finding> {
    if check.old.kind(id) != INSTANCE {
        return None;
    }
    let consequence = if check.comparison.is_retained(id) { Consequence::Abandons } else { Consequence::Terminates };
    Some(departure(check, rule, consequence, id, how))
}

/// `None` if the resource is an instance.
pub fn departure_of_data(check: &mut StackCheck, rule: &Definition, id: &str, how: &Departure) -> Option<Finding> {
    if check.old.kind(id) == INSTANCE {
        return None;
    }
    let consequence = if check.comparison.is_retained(id) { Consequence::Abandons } else { Consequence::Deletes };
    let mut finding = departure(check, rule, consequence, id, how);
    if finding.certain {
        // What uses the data loses it even if the resource is retained.
        finding.severity = Consequence::Deletes.severity();
    }
    Some(finding.detail(fate_of_removed_data(check, id)))
}

fn departure(check: &StackCheck, rule: &Definition, consequence: Consequence, id: &str, how: &Departure) -> Finding {
    let at = |place: &Path, message| rule.at(check, consequence, id, place, message);
    let resource = path!["Resources", id];
    let condition = check.new.resource(id)["Condition"].as_str().unwrap_or_default();
    match how {
        Departure::Renamed(twin) => {
            let message = format!("It is now called {twin}, which to CloudFormation is another resource.");
            let finding = at(&path!["Resources", twin], message);
            if check.is_cdk { with_cdk_advice(check, id, twin, finding) } else { finding }
        }
        Departure::Removed => {
            let mut finding = at(&resource, "It is not in the template.".to_owned());
            if let Some(old_file) = &check.old.input.file {
                finding.file = Some(old_file.clone());
                finding.line = check.old.input.template.line(&resource);
            }
            finding
        }
        Departure::ConditionIsFalse => at(&resource.join("Condition"), format!("Its condition {condition} is false.")),
        Departure::ConditionIsUnknown => {
            let message =
                format!("It depends on the condition {condition}, which has changed and cannot be evaluated here.");
            at(&resource.join("Condition"), message)
                .uncertain("`--stack`, `--parameter` or `--region` can decide the condition.")
        }
    }
}

fn with_cdk_advice(check: &StackCheck, id: &str, twin: &str, finding: Finding) -> Finding {
    let keep_id = format!("`(construct.node.defaultChild as cdk.CfnResource).overrideLogicalId('{id}')`");
    let construct = construct_path(check.old.root(), id);
    let is_same_construct = construct.is_some() && construct == construct_path(check.new.root(), twin);
    let has_new_user_data =
        check.comparison.old.properties(id)["UserData"] != check.comparison.new.properties(twin)["UserData"];
    if !is_same_construct || !has_new_user_data {
        return finding.remedy(&format!("Keep the logical id with {keep_id}."));
    }
    finding
        .detail("Its UserData changes, and `userDataCausesReplacement` or `init` makes that part of the logical id.")
        .remedy(&format!("Keep the logical id with {keep_id}. The new UserData then only restarts the instance."))
}

fn fate_of_removed_data(check: &mut StackCheck, id: &str) -> String {
    let kind = check.old.kind(id);
    let policy = check.comparison.old.attribute(id, "DeletionPolicy");
    let is_own_database = kind == "AWS::RDS::DBCluster"
        || kind == "AWS::RDS::DBInstance" && check.comparison.old.properties(id)["DBClusterIdentifier"].is_null();
    let mut fate = if policy.is_null() && is_own_database {
        "It has no DeletionPolicy, and the default for this type, `Snapshot`, saves the data.".to_owned()
    } else if kind == NESTED_STACK && !check.comparison.is_retained(id) {
        "Every resource in it is deleted too, unless its own DeletionPolicy says `Retain`.".to_owned()
    } else {
        fate_of_data(kind, "DeletionPolicy", &policy)
    };
    if !check.new.resource(id).is_null() && check.comparison.new.attribute(id, "DeletionPolicy") != policy {
        fate += " The DeletionPolicy of the new template comes too late to count.";
    }
    fate
}
