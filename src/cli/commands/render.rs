//! `render`: the stage templates and a runbook, made without AWS.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::cli::ui::{App, Page, Reply, Status, TargetArgs, parse_device};
use crate::ebs::Settings;
use crate::plan::{DeviceChoice, Workflow};
use crate::problem::{Code, Problem};
use crate::runbook::{Documents, OfflinePlan, RenderInput, RenderRequest, Runbook, VolumeTarget};
use crate::session::{
    Edits, Parameters, SavedPlan, assignments, parameters_diff, read_template, without_aliases, write_into,
};
use crate::source::no_such_parameter;
use crate::template::Template;

/// Write the four stage templates and a runbook of AWS CLI commands. It needs no AWS.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  cfn-inplace render --template web.yaml --size 100 --out change
  cfn-inplace render --template db.json --resource Primary --device /dev/sdf=+50 --parameter DataSize=200 --out change
  cfn-inplace render --plan approved.json --out change")]
pub struct Args {
    /// The source of the deployed template
    #[arg(long, value_name = "FILE", required_unless_present = "plan")]
    template: Option<PathBuf>,
    /// A plan saved by `resize --plan-out`, which gives real values in the place of placeholders
    #[arg(long, value_name = "FILE", conflicts_with_all = [
        "template", "stack", "resource", "device", "size", "volume_type", "iops", "throughput", "parameter",
        "parameterize",
    ])]
    plan: Option<PathBuf>,
    /// The directory to write into
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The stack's name, for the runbook [default: the runbook reads $STACK]
    #[arg(long)]
    stack: Option<String>,
    /// The logical id of an instance or an AWS::EC2::Volume. Can be repeated
    #[arg(long, value_name = "ID")]
    resource: Vec<String>,
    /// A device name, with its own size if you like. Can be repeated [default: the only mapping, or the root's]
    #[arg(long, value_name = "NAME[=SIZE]", value_parser = parse_device)]
    device: Vec<DeviceChoice>,
    #[command(flatten)]
    target: TargetArgs,
    /// A parameter's deployed value. Only those that bear on the edit matter. Can be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    parameter: Vec<String>,
    /// The deployed parameters, in any form that `resize` takes
    #[arg(long, value_name = "FILE")]
    parameters_file: Option<PathBuf>,
    /// This stack's environment in a samconfig file [default: default]
    #[arg(long, value_name = "NAME", requires = "parameters_file")]
    config_env: Option<String>,
    /// Give the new values new parameters, so that other stacks which use the template stay as they are
    #[arg(long)]
    parameterize: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Rendered {
    files: Vec<PathBuf>,
    changes: Vec<RenderedChange>,
    /// What the template and its parameters will differ by.
    edits: Edits,
    /// The marks for what only AWS knows. The runbook fills them in.
    placeholders: Vec<String>,
    notes: Vec<String>,
    warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Target")]
struct RenderedChange {
    logical_id: String,
    /// Absent for an `AWS::EC2::Volume`.
    device: Option<String>,
    to: Settings,
}

pub fn run(app: &App, args: &Args) -> Result<Reply> {
    let parameters = Parameters::read_if_given(args.parameters_file.as_deref(), args.config_env.as_deref())?;
    let mut subject = match (&args.template, &args.plan) {
        (Some(path), _) => from_template(app, args, path, parameters.as_ref())?,
        (None, Some(path)) => from_plan(path)?,
        (None, None) => return Err(Problem::new(Code::Usage, "give `--template` or `--plan`").into()),
    };
    if subject.offline.disks.is_empty() && subject.offline.stage_edits.writes.is_empty() {
        return Ok(Reply::nothing_to_do("Nothing to do: the template already has those values. No file was written."));
    }
    let documents = Documents::render(&subject)?;
    subject.offline.warnings.extend(documents.warnings.iter().cloned());
    let offline = &subject.offline;
    let mut edits = Edits {
        template_diff: documents.final_diff(&subject),
        parameters: offline.stage_edits.new_values(),
        other_stacks: subject.plan.as_ref().and_then(|plan| plan.sharing.clone()).unwrap_or_default(),
        ..Edits::default()
    };
    edits.parameters_diff = parameters.and_then(|file| parameters_diff(&file.parsed, &edits.parameters));

    let contents = file_contents(args, &subject, &documents, &edits);
    let inputs: Vec<_> = [&args.template, &args.plan, &args.parameters_file].into_iter().flatten().collect();
    let files = write_into(&args.out, &contents, &inputs)?;

    let change = |disk: &VolumeTarget| RenderedChange {
        logical_id: disk.logical_id.clone(),
        device: disk.device.as_ref().map(ToString::to_string),
        to: disk.to.clone(),
    };
    let rendered = Rendered {
        files,
        changes: offline.disks.iter().map(change).collect(),
        edits,
        placeholders: offline.looked_up.iter().map(|value| value.token()).collect(),
        notes: offline.notes.clone(),
        warnings: offline.warnings.clone(),
    };
    Ok(Reply::new(Status::Done, page(offline, &rendered), &rendered))
}

/// The name and the bytes of each file to write.
fn file_contents(args: &Args, subject: &RenderInput, documents: &Documents, edits: &Edits) -> Vec<(String, Vec<u8>)> {
    let plan = subject.plan.as_ref();
    let stack = plan.map(|plan| plan.stack.name.as_str()).or(args.stack.as_deref());
    let root = subject.templates.as_ref().map_or(&serde_json::Value::Null, |(_, plain)| plain.value());
    let runbook = Runbook { root, offline: &subject.offline, documents, edits, plan, stack };
    let mut contents = documents.files(subject.file.as_ref());
    contents.push(("helpers.sh".to_owned(), runbook.helpers().into_bytes()));
    contents.push(("RUNBOOK.md".to_owned(), runbook.markdown().into_bytes()));
    contents
}

fn from_template(app: &App, args: &Args, path: &Path, passed: Option<&Parameters>) -> Result<RenderInput> {
    let (file, source) = read_template(path)?;
    args.target.check_given(&args.device)?;
    let plain = without_aliases(&source)?;
    let undeclared = match passed {
        Some(file) => file.undeclared(plain.value())?,
        None => Vec::new(),
    };
    let request = RenderRequest {
        resources: args.resource.clone(),
        devices: args.device.clone(),
        asked: args.target.volume_request(),
        parameters: deployed_values(app, args, &plain, passed)?,
        unknown: passed.map(|file| file.unknown(plain.value())).unwrap_or_default(),
        has_parameters_file: passed.is_some(),
        parameterize: args.parameterize,
    };
    let mut offline = OfflinePlan::new(&plain, &request)?;
    offline.warnings.extend(undeclared);
    if file.is_utf16() {
        offline.notes.push("The templates are written in UTF-8, since CloudFormation does not take UTF-16.".to_owned());
    }
    Ok(RenderInput { offline, templates: Some((source, plain)), file: Some(file), plan: None })
}

fn from_plan(path: &Path) -> Result<RenderInput> {
    let saved = SavedPlan::read(path)?;
    if !matches!(saved.plan.workflow, Workflow::Resize | Workflow::Sync) {
        return Err(Problem::new(Code::Unsupported, "only a plan of `resize` has a runbook").into());
    }
    let template = saved.template()?;
    let offline = OfflinePlan::of_plan(&saved.plan, template.as_ref());
    Ok(RenderInput {
        offline,
        templates: template.map(|template| (template.clone(), template)),
        file: None,
        plan: Some(saved.plan),
    })
}

/// `--parameter` wins over the file, which may serve several templates and so name more than this one has.
fn deployed_values(
    app: &App,
    args: &Args,
    template: &Template,
    file: Option<&Parameters>,
) -> Result<BTreeMap<String, String>, Problem> {
    let is_declared = |name: &str| template.value()["Parameters"].get(name).is_some();
    let mut values = file.map(|file| file.parsed.values()).unwrap_or_default();
    values.retain(|name, _| is_declared(name));
    values.extend(app.global.region.clone().map(|region| ("AWS::Region".to_owned(), region)));
    let flagged = assignments(&args.parameter)?;
    if let Some(name) = flagged.keys().find(|name| !is_declared(name) && !name.starts_with("AWS::")) {
        return Err(no_such_parameter("the template", template.value(), name));
    }
    values.extend(flagged);
    Ok(values)
}

fn page(offline: &OfflinePlan, rendered: &Rendered) -> Page {
    let changes: Vec<_> = offline.disks.iter().map(|disk| format!("{} becomes {}", disk.label(), disk.to)).collect();
    let mut page = Page::for_stdout().section("Changes", &changes);
    if !rendered.edits.is_empty() {
        page = rendered.edits.write(page.heading("Edits to the template"));
    }
    let files: Vec<_> = rendered.files.iter().map(|path| path.display().to_string()).collect();
    page = page.section("Notes", &rendered.notes).section("Written", &files);
    if !rendered.warnings.is_empty() {
        page = page.blank();
    }
    page.each(&rendered.warnings, Page::warning)
}
