//! The script that undoes someone else's deployment. The script changes real things, so a person runs it, never the tool.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use crate::aws::s3_url;
use crate::command::shell_word;
use crate::inspect::{MARKER, Survey, with_characters_from};
use crate::plan::{DELETE, Guard, Guarded, MODIFY, REPLACE, Stage};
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
    script += &retain_theirs(run, survey, &theirs, &added)?;
    script += &put_ours_back(run, survey, stage, ours, &added)?;
    run.checkpoints.write("put-back.sh", &script)
}

/// The commands that give Retain to the resources that they `added`. Empty if all have it.
fn retain_theirs(run: &Run<'_>, survey: &Survey, theirs: &Template, added: &BTreeSet<String>) -> Result<String> {
    let policies = added.iter().map(|id| path!["Resources", id, "DeletionPolicy"]);
    let exposed = policies.filter(|policy| theirs.get(policy).is_none_or(|value| value != "Retain"));
    let mut edits: Vec<_> = exposed.map(|path| Edit::Set { path, value: "Retain".into() }).collect();
    if edits.is_empty() {
        return Ok(String::new());
    }
    edits.push(Edit::Set { path: path!["Resources", MARKER], value: run.state.marker.resource() });
    let is_another_instance = |id: &String| survey.instances.contains_key(id) && !added.contains(id);
    let spared = guarded(survey, theirs, |id, _| if is_another_instance(id) { vec![MODIFY] } else { Vec::new() });
    let policy = Guard { denied_everywhere: vec![REPLACE, DELETE], resources: spared }.body();
    let comment = format!(
        "\n# Retain what they added, so that the next update deletes none of it: {}.\n",
        Vec::from_iter(added.clone()).join(", ")
    );
    Ok(comment + &update_commands(run, survey, "retain-theirs", &theirs.apply(&edits)?, &BTreeMap::new(), &policy)?)
}

fn put_ours_back(
    run: &Run<'_>,
    survey: &Survey,
    stage: Stage,
    ours: &Template,
    added: &BTreeSet<String>,
) -> Result<String> {
    let mut values = run.state.baseline.parameters.clone();
    values.retain(|_, value| !value.contains('?'));
    // Their template may lack a parameter that `protect` declared.
    for stage in [Stage::Protect, stage] {
        values.extend(run.state.plan.stage_edits.parameter_values(stage, &run.state.outcome));
    }
    let denied = |id: &String, kind: &str| {
        let points_at_instance =
            run.state.plan.affected.rewritten.contains_key(id) && kind != INSTANCE && kind != VOLUME;
        if added.contains(id) {
            vec![]
        } else if points_at_instance {
            vec![DELETE]
        } else {
            vec![REPLACE, DELETE]
        }
    };
    let policy = Guard { resources: guarded(survey, ours, denied), ..Guard::default() }.body();
    let comment = "\n# Deploy the run's template. Only what refers to the instance may be replaced, to point at it again.\n\
 # If they changed another instance's UserData or type, undoing that restarts it.\n";
    Ok(comment.to_owned() + &update_commands(run, survey, "put-back", ours, &values, &policy)?)
}

/// Each resource of the stack, with the actions that are `denied` on it while the template `sent` is deployed.
fn guarded<'a>(
    survey: &'a Survey,
    sent: &Template,
    denied: impl Fn(&String, &str) -> Vec<&'static str>,
) -> Vec<Guarded<'a>> {
    let guarded = survey.resources.iter().map(|(logical_id, resource)| Guarded {
        logical_id,
        kind: &resource.kind,
        is_written: sent.get(&path!["Resources", logical_id]).is_some(),
        denied: denied(logical_id, &resource.kind),
    });
    guarded.collect()
}

/// Writes the files of one update, and returns the commands that deploy them. A parameter that `values` does not name
/// keeps its previous value.
fn update_commands(
    run: &Run<'_>,
    survey: &Survey,
    name: &str,
    template: &Template,
    values: &BTreeMap<String, String>,
    policy: &str,
) -> Result<String> {
    let plan = &run.state.plan;
    let declared = template.value()["Parameters"].as_object().into_iter().flatten();
    let parameters = Value::from_iter(declared.map(|(key, _)| match values.get(key) {
        Some(value) => json!({ "ParameterKey": key, "ParameterValue": value }),
        None => json!({ "ParameterKey": key, "UsePreviousValue": true }),
    }));
    run.checkpoints.write(&format!("{name}.template"), template.text())?;
    run.checkpoints.write(&format!("{name}-parameters.json"), &format!("{parameters:#}\n"))?;
    run.checkpoints.write(&format!("{name}-policy.json"), &format!("{policy}\n"))?;
    let region = format!("--region {}", shell_word(&plan.stack.region));
    let stack = format!("{region} --stack-name {}", shell_word(&plan.stack.id));
    let capabilities: BTreeSet<_> =
        survey.stack.capabilities.iter().chain(&plan.stack.capabilities).map(|name| shell_word(name)).collect();
    let capabilities = if capabilities.is_empty() {
        String::new()
    } else {
        format!(" --capabilities {}", Vec::from_iter(capabilities).join(" "))
    };
    let update_from = |source: String| {
        format!(
            "aws cloudformation update-stack {stack}{capabilities} \\\n  {source} \\\n  \
             --parameters file://{name}-parameters.json \\\n  \
             --stack-policy-during-update-body file://{name}-policy.json\n\
             aws cloudformation wait stack-update-complete {stack}\n"
        )
    };
    let Some((bucket, key)) = preview::location_if_large(plan, &run.state.id, name, template) else {
        return Ok(update_from(format!("--template-body file://{name}.template")));
    };
    let object = shell_word(&format!("s3://{bucket}/{key}"));
    let url = shell_word(&s3_url(&plan.stack.partition, &plan.stack.region, &bucket, &key));
    let update = update_from(format!("--template-url {url}"));
    Ok(format!("aws s3 cp {region} {name}.template {object}\n{update}aws s3 rm {region} {object}\n"))
}
