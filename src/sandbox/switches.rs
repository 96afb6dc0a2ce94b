//! One switch for each behaviour of AWS that is UNKNOWN. The first position is the default.

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub struct Switch {
    name: &'static str,
    positions: &'static [&'static str],
    question: &'static str,
}

// Evidence points both ways: no row (RECORDED, guardian/amigo PR 622), `True` (RECORDED-2, aws-cdk#38492).
pub const SWAP_PREVIEW: Switch = Switch {
    name: "swap_preview",
    positions: &["none", "conditional", "true"],
    question: "How does a change set show a reference swapped for the same literal, or back?",
};
// The no-op is RECORDED for mutable properties only (LocalStack, test_unrelated_changes_update_propagation).
pub const SWAP_EXECUTION: Switch = Switch {
    name: "swap_execution",
    positions: &["keeps", "replaces"],
    question: "Does that swap replace a resource if the property is create-only? If so, the preview has a row.",
};
// Live: RECORDED failures on stopped instances. Cached: RECORDED-2, cloudformation-coverage-roadmap#68.
pub const GET_ATT: Switch = Switch {
    name: "get_att",
    positions: &["live", "cached"],
    question: "Is Fn::GetAtt read at each operation, or kept from the resource's last update?",
};
// The error is what aws-ebs-csi-driver handles; an emulator and an old API page give the other two.
pub const NEVER_MODIFIED: Switch = Switch {
    name: "never_modified",
    positions: &["not_found", "empty", "null_fields"],
    question: "What does DescribeVolumesModifications say of a volume that was never modified?",
};
// Deleted: DOC, the API model. Obsolete: RECORDED-2.
pub const OTHER_CHANGE_SETS: Switch = Switch {
    name: "other_change_sets",
    positions: &["deleted", "obsolete"],
    question: "What becomes of a stack's other change sets when it is updated?",
};
pub const IMPORT_UNDER_TRANSFORM: Switch = Switch {
    name: "import_under_transform",
    positions: &["accepted", "refused"],
    question: "Can a template with a Transform import a resource?",
};
pub const IMPORT_INTO_CHILD: Switch = Switch {
    name: "import_into_child",
    positions: &["accepted", "refused"],
    question: "Can a nested stack import a resource directly?",
};
pub const POLICY_ONLY_DEPENDENTS: Switch = Switch {
    name: "policy_only_dependents",
    positions: &["unlisted", "dynamic"],
    question: "Does a change to a resource's policies or Metadata alone list its Fn::GetAtt dependents?",
};
pub const IMPORT_UNDER_DENIED_MODIFY: Switch = Switch {
    name: "import_under_denied_modify",
    positions: &["allowed", "blocked"],
    question: "Does a stack policy that denies Update:Modify block an import?",
};
pub const IMPORT_UNDER_ALARM: Switch = Switch {
    name: "import_under_alarm",
    positions: &["rolled_back", "allowed"],
    question: "Do rollback triggers apply to an import?",
};
pub const IMPORT_ROLLBACK_EXIT: Switch = Switch {
    name: "import_rollback_exit",
    positions: &["rollback_stack", "none"],
    question: "Which call leaves IMPORT_ROLLBACK_FAILED?",
};
// RECORDED in 2020 (blog.serverworks.co.jp/cfn-launchtemplate-ec2), unconfirmed since.
pub const LAUNCH_TEMPLATE_SETTINGS: Switch = Switch {
    name: "launch_template_settings",
    positions: &["overridden", "honoured"],
    question: "Do DisableApiTermination, EbsOptimized, InstanceInitiatedShutdownBehavior and Monitoring take effect \
               from a launch template?",
};
// aws-ebs-csi-driver guards against disagreement in both directions.
pub const VOLUME_READS: Switch = Switch {
    name: "volume_reads",
    positions: &["agree", "early", "late"],
    question: "Does DescribeVolumes show new values when the modification reaches optimizing, before, or a read later?",
};

// Omitted: RECORDED, boto3#4178. Given: the CDK reads it there to recognise a deployment with no changes.
pub const REASON_WITH_VALUES: Switch = Switch {
    name: "reason_with_values",
    positions: &["given", "omitted"],
    question: "Does a failed change set give its StatusReason when it is described with IncludePropertyValues?",
};

// No capture of an import's events with tokens is known.
pub const IMPORT_TOKENS: Switch = Switch {
    name: "import_tokens",
    positions: &["carried", "absent"],
    question: "Do the events of an import carry the request's token?",
};
// ECR's handler tried to delete an undeclared policy, and a log group's changed nothing (both RECORDED-2).
pub const UNDECLARED_AFTER_IMPORT: Switch = Switch {
    name: "undeclared_after_import",
    positions: &["kept", "reset"],
    question: "Does the update after an import reset the settings that the template does not declare?",
};

// A type that the region lacks is rejected (RECORDED). These three are in no region's registry.
pub const POLICY_PSEUDO_TYPES: Switch = Switch {
    name: "policy_pseudo_types",
    positions: &["rejected", "accepted"],
    question: "May a stack policy name Custom::…, AWS::CDK::Metadata and AWS::Serverless::… as types?",
};
pub const POLICY_UNMATCHED_WILDCARD: Switch = Switch {
    name: "policy_unmatched_wildcard",
    positions: &["accepted", "rejected"],
    question: "May a stack policy have a wildcard that matches no logical id?",
};
// The Deny wins: DOC. The last statement wins: RECORDED by LocalStack.
pub const POLICY_OVERLAP: Switch = Switch {
    name: "policy_overlap",
    positions: &["deny_wins", "last_wins"],
    question: "Which statement of a stack policy decides where an Allow and a Deny overlap?",
};
// Checked: DOC. Such a resource has neither a row nor an event (RECORDED, LocalStack test_direct_attribute_value_change).
pub const POLICY_ON_REFERRERS: Switch = Switch {
    name: "policy_on_referrers",
    positions: &["unchecked", "checked"],
    question: "Does an unchanged resource need Update:Modify because it refers to one that is updated?",
};
// LocalStack's test of this has an assertion that cannot fail.
pub const EMPTY_POLICY: Switch = Switch {
    name: "empty_policy",
    positions: &["allows", "denies"],
    question: "Does the stack policy {} allow every update, or none?",
};

// With an output that has not moved, the change set is empty (RECORDED, cloudformation-coverage-roadmap#2559).
pub const MOVED_STACK_OUTPUT: Switch = Switch {
    name: "moved_stack_output",
    positions: &["hidden", "shown"],
    question: "Does a change set show that the output behind Fn::GetStackOutput has moved?",
};
// A rollback is an update to the old properties, and each update makes a version (INFERRED).
pub const LAUNCH_TEMPLATE_ROLLBACK: Switch = Switch {
    name: "launch_template_rollback",
    positions: &["new_version", "restored"],
    question: "Does a rolled-back edit of a launch template leave a new latest version?",
};

const ALL: &[&Switch] = &[
    &SWAP_PREVIEW,
    &SWAP_EXECUTION,
    &GET_ATT,
    &NEVER_MODIFIED,
    &OTHER_CHANGE_SETS,
    &IMPORT_UNDER_TRANSFORM,
    &IMPORT_INTO_CHILD,
    &POLICY_ONLY_DEPENDENTS,
    &IMPORT_UNDER_DENIED_MODIFY,
    &IMPORT_UNDER_ALARM,
    &IMPORT_ROLLBACK_EXIT,
    &LAUNCH_TEMPLATE_SETTINGS,
    &VOLUME_READS,
    &REASON_WITH_VALUES,
    &IMPORT_TOKENS,
    &UNDECLARED_AFTER_IMPORT,
    &POLICY_PSEUDO_TYPES,
    &POLICY_UNMATCHED_WILDCARD,
    &POLICY_OVERLAP,
    &POLICY_ON_REFERRERS,
    &EMPTY_POLICY,
    &MOVED_STACK_OUTPUT,
    &LAUNCH_TEMPLATE_ROLLBACK,
];

#[derive(Default)]
pub struct Switches(BTreeMap<&'static str, &'static str>);

impl Switches {
    pub fn position(&self, switch: &Switch) -> &'static str {
        self.0.get(switch.name).copied().unwrap_or(switch.positions[0])
    }

    pub fn is(&self, switch: &Switch, position: &str) -> bool {
        assert!(switch.positions.contains(&position));
        self.position(switch) == position
    }

    pub fn set(&mut self, name: &str, position: &str) -> Result<(), String> {
        let switch = ALL.iter().find(|switch| switch.name == name).ok_or(format!("no switch is called {name}"))?;
        let known = switch.positions.iter().find(|known| **known == position);
        self.0.insert(switch.name, known.ok_or(format!("{name} has the positions {}", switch.positions.join(", ")))?);
        Ok(())
    }

    pub fn describe(&self) -> Value {
        let describe = |switch: &&Switch| {
            json!({
                "name": switch.name,
                "question": switch.question,
                "positions": switch.positions,
                "position": self.position(switch),
            })
        };
        ALL.iter().map(describe).collect()
    }
}
