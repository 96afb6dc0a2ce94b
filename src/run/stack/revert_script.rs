//! The script that undoes someone else's deployment. It changes real things, so a person runs it, never the tool.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use crate::aws::s3_url;
use crate::inspect::{Survey, with_characters_from};
use crate::plan::{Allowance, DELETE, MARKER, MODIFY, Stage};
use crate::problem::shell_word;
use crate::run::open_run::Run;
use crate::run::preview;
use crate::schema::{INSTANCE, VOLUME};
use crate::template::{Edit, Template, path};

pub fn write_revert_script(
    run: &Run<'_>,
    survey: &Survey,
    stored: &str,
    stage: Stage,
    ours: &Template,
) -> Result<PathBuf> {
    let added: BTreeSet<_> =
        survey.resources.keys().filter(|id| ours.get(&path!["Resources", *id]).is_none()).cloned().collect();
    let mut script = format!(
        "#!/bin/sh\n# Puts back the template of cfn-inplace run {}.\n\
         # The template that it replaces is saved here as theirs.txt.\nset -eu\ncd \"$(dirname \"$0\")\"\n",
        run.state.id
    );

    let theirs = with_characters_from(stored, ours.text()).map_or_else(|| Template::parse(stored), Ok)?;
    run.checkpoints.write("theirs.txt", theirs.text())?;
    let policies = added.iter().map(|id| path!["Resources", id, "DeletionPolicy"]);
    let exposed = policies.filter(|policy| theirs.get(policy).is_none_or(|value| value != "Retain"));
    let mut edits: Vec<_> = exposed.map(|path| Edit::Set { path, value: "Retain".into() }).collect();
    if !edits.is_empty() {
        edits.push(Edit::Set { path: path!["Resources", MARKER], value: run.state.marker.resource() });
        let others =
            survey.instances.keys().filter(|id| !added.contains(*id) && theirs.get(&path!["Resources", *id]).is_some());
        let policy = Allowance::default().all(MODIFY).sparing(others).document();
        script += &format!(
            "\n# Retain what they added, so that the next update deletes none of it: {}.\n",
            Vec::from_iter(added.clone()).join(", ")
        );
        script += &update_commands(run, survey, "retain-theirs", &theirs.apply(&edits)?, &BTreeMap::new(), &policy)?;
    }

    let mut values = run.state.baseline.parameters.clone();
    values.retain(|_, value| !value.contains('?'));
    // Their template may lack a parameter that `protect` declared.
    for stage in [Stage::Protect, stage] {
        values.extend(run.state.plan.stage_edits.parameter_values(stage, &run.state.outcome));
    }
    let holds_data =
        |id: &String| survey.resources.get(id).is_none_or(|found| found.kind == INSTANCE || found.kind == VOLUME);
    let movable = run.state.plan.affected.rewritten.keys().filter(|id| !holds_data(id));
    let movable = movable.filter(|id| ours.get(&path!["Resources", *id]).is_some());
    let leaving = added.iter().filter_map(|id| survey.resources.get(id)).map(|found| found.kind.as_str());
    let policy = Allowance::default().all(MODIFY).types(DELETE, leaving).ids("Update:Replace", movable).document();
    script += "\n# Deploy the run's template. Only what refers to the instance may be replaced, to point at it again.\n\
 # If they changed another instance's UserData or type, undoing that restarts it.\n";
    script += &update_commands(run, survey, "put-back", ours, &values, &policy)?;
    run.checkpoints.write("put-back.sh", &script)
}

/// Writes the files of one update, and returns the commands that deploy them. A parameter that `values` does not name
/// keeps its previous value.
fn update_commands(
    run: &Run<'_>,
    survey: &Survey,
    name: &str,
    template: &Template,
    values: &BTreeMap<String, String>,
    policy: &Value,
) -> Result<String> {
    let plan = &run.state.plan;
    let declared = template.value()["Parameters"].as_object().into_iter().flatten();
    let parameters = Value::from_iter(declared.map(|(key, _)| match values.get(key) {
        Some(value) => json!({ "ParameterKey": key, "ParameterValue": value }),
        None => json!({ "ParameterKey": key, "UsePreviousValue": true }),
    }));
    run.checkpoints.write(&format!("{name}.template"), template.text())?;
    run.checkpoints.write(&format!("{name}-parameters.json"), &format!("{parameters:#}\n"))?;
    run.checkpoints.write(&format!("{name}-policy.json"), &format!("{policy:#}\n"))?;
    let region = format!("--region {}", shell_word(&plan.stack.region));
    let stack = format!("{region} --stack-name {}", shell_word(&plan.stack.id));
    let capabilities: BTreeSet<_> =
        survey.stack.capabilities.iter().chain(&plan.stack.capabilities).map(|name| shell_word(name)).collect();
    let capabilities = if capabilities.is_empty() {
        String::new()
    } else {
        format!(" --capabilities {}", Vec::from_iter(capabilities).join(" "))
    };
    let (before, source, after) = match preview::location_if_large(plan, &run.state.id, name, template) {
        None => (String::new(), format!("--template-body file://{name}.template"), String::new()),
        Some((bucket, key)) => {
            let object = shell_word(&format!("s3://{bucket}/{key}"));
            let url = shell_word(&s3_url(&plan.stack.partition, &plan.stack.region, &bucket, &key));
            (
                format!("aws s3 cp {region} {name}.template {object}\n"),
                format!("--template-url {url}"),
                format!("aws s3 rm {region} {object}\n"),
            )
        }
    };
    Ok(format!(
        "{before}aws cloudformation update-stack {stack}{capabilities} \\\n  {source} \\\n  \
         --parameters file://{name}-parameters.json \\\n  --stack-policy-during-update-body file://{name}-policy.json\n\
         aws cloudformation wait stack-update-complete {stack}\n{after}"
    ))
}
