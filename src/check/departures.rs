//! Findings about an instance or a store of data that leaves its stack, or that changes its type.

use super::finding::{Consequence, Finding, Rule};
use super::wording::Wording;
use crate::judge::Departure;
use crate::schema::INSTANCE;
use crate::template::{Path, construct_path, path};

impl Wording<'_> {
    pub fn departure(&mut self, id: &str, how: &Departure) -> Finding {
        let is_retained = self.diff.is_retained(id);
        if self.old.kind(id) == INSTANCE {
            let verdict = if is_retained { Consequence::Abandons } else { Consequence::Terminates };
            let codes = [Rule::InstanceRenamed, Rule::InstanceRemoved, Rule::ConditionChanged];
            return self.departed(id, how, verdict, codes);
        }
        let verdict = if is_retained { Consequence::Abandons } else { Consequence::Deletes };
        let finding = self.departed(id, how, verdict, [Rule::DataRenamed, Rule::DataRemoved, Rule::DataRemoved]);
        // What uses the data loses it even if it is retained.
        let severity = if finding.certain { Consequence::Deletes.severity() } else { finding.severity };
        Finding { severity, ..finding }.detail(self.fate_of_removed_data(id))
    }

    fn departed(&self, id: &str, how: &Departure, verdict: Consequence, codes: [Rule; 3]) -> Finding {
        let [renamed, removed, switched_off] = codes;
        let at = |code, place: &Path, message| self.finding_at(code, verdict, id, place, message);
        let resource = path!["Resources", id];
        let condition = self.new.resource(id)["Condition"].as_str().unwrap_or_default();
        match how {
            Departure::Renamed(twin) => {
                let message = format!("It is now called {twin}, which to CloudFormation is another resource.");
                self.with_cdk_advice(id, twin, at(renamed, &path!["Resources", twin], message))
            }
            Departure::Removed => {
                let (finding, old) = (at(removed, &resource, "It is not in the template.".to_owned()), &self.old.input);
                match &old.file {
                    Some(file) => Finding { file: Some(file.clone()), line: old.template.line(&resource), ..finding },
                    None => finding,
                }
            }
            Departure::ConditionIsFalse => {
                at(switched_off, &resource.join("Condition"), format!("Its condition {condition} is false."))
            }
            Departure::ConditionIsUnknown => {
                let message =
                    format!("It depends on the condition {condition}, which has changed and cannot be evaluated here.");
                at(switched_off, &resource.join("Condition"), message)
                    .uncertain("`--stack`, `--parameter` or `--region` can decide the condition.")
            }
        }
    }

    fn with_cdk_advice(&self, id: &str, twin: &str, finding: Finding) -> Finding {
        if !self.is_cdk {
            return finding;
        }
        let keep_id = format!("`(construct.node.defaultChild as cdk.CfnResource).overrideLogicalId('{id}')`");
        let construct = construct_path(self.old.root(), id);
        let user_data = [self.diff.old.properties(id), self.diff.new.properties(twin)].map(|it| &it["UserData"]);
        if construct.is_none() || construct != construct_path(self.new.root(), twin) || user_data[0] == user_data[1] {
            return finding.remedy(&format!("Keep the logical id with {keep_id}."));
        }
        finding
            .detail(
                "Its UserData changes, and `userDataCausesReplacement` or `init` makes that part of the logical id.",
            )
            .remedy(&format!("Keep the logical id with {keep_id}. The new UserData then only restarts the instance."))
    }

    pub fn changed_type(&self, id: &str) -> Finding {
        let message = format!("Its type becomes {}, and CloudFormation cannot change a type.", self.new.kind(id));
        self.finding_at(Rule::TypeChanged, Consequence::Fails, id, &path!["Resources", id, "Type"], message)
    }
}
