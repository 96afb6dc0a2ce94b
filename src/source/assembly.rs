//! The stacks of a CDK app, from the manifest of its cloud assembly.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use serde_json::Value;

use crate::files::TextFile;
use crate::problem::{Code, Problem};
use crate::template::intrinsic::items;
use crate::template::scalar_text;

/// Stages nest one assembly in another, and never this deep.
const DEEPEST: usize = 10;

pub struct AssemblyStack {
    pub name: String,
    /// What `cdk deploy` knows the stack by, as in `Prod/Web`.
    path: String,
    is_in_a_stage: bool,
    /// The stack's id in the manifest.
    id: String,
    /// The ids of what the stack depends on.
    dependencies: Vec<String>,
    pub template: PathBuf,
    /// Absent if the stack goes wherever the credentials point.
    pub account: Option<String>,
    pub region: Option<String>,
    pub parameters: BTreeMap<String, String>,
    /// Where the CDK uploads the template, as an `s3://` URL with `${AWS::…}` for the account and the region.
    upload_url: Option<String>,
}

impl AssemblyStack {
    /// By the CDK's patterns, in which only `**` crosses a `/`, or by the name that CloudFormation knows.
    pub fn answers_to(&self, pattern: &str) -> bool {
        let glob = GlobBuilder::new(pattern).literal_separator(true).build();
        self.name == pattern
            || self.path == pattern
            || glob.is_ok_and(|glob| glob.compile_matcher().is_match(&self.path))
    }

    pub fn bucket(&self, account: &str, region: &str) -> Option<String> {
        let (bucket, _) = self.upload_url.as_ref()?.strip_prefix("s3://")?.split_once('/')?;
        Some(bucket.replace("${AWS::AccountId}", account).replace("${AWS::Region}", region))
    }
}

/// The file of the assembly in `directory` that the CDK uploads to `url`, by its lists of assets.
pub fn published_file(directory: &Path, url: &str) -> Option<PathBuf> {
    let paths = std::fs::read_dir(directory.join(".")).ok()?.flatten().map(|entry| entry.path());
    let mut asset_lists = paths.filter(|path| path.to_string_lossy().ends_with(".assets.json"));
    let source = asset_lists.find_map(|list| source_of_asset(&list, url))?;
    Some(directory.join(source))
}

/// The path that the list of assets in the file `list` gives for the asset at `url`.
fn source_of_asset(list: &Path, url: &str) -> Option<String> {
    let assets: Value = serde_json::from_str(TextFile::read(list).ok()?.text()).ok()?;
    let is_at_url =
        |destination: &Value| destination["objectKey"].as_str().is_some_and(|key| url.ends_with(&format!("/{key}")));
    let mut files = assets["files"].as_object()?.values();
    let file = files.find(|file| file["destinations"].as_object().is_some_and(|all| all.values().any(is_at_url)))?;
    file["source"]["path"].as_str().map(str::to_owned)
}

/// The stacks that these patterns match, or with no pattern all of them. A pattern that matches nothing is refused.
pub fn chosen_stacks(directory: &Path, patterns: &[String]) -> Result<Vec<AssemblyStack>, Problem> {
    let mut stacks = assembly_stacks(directory)?;
    check_each_matches(directory, &stacks, patterns)?;
    stacks.retain(|stack| patterns.is_empty() || patterns.iter().any(|pattern| stack.answers_to(pattern)));
    Ok(stacks)
}

/// Whether the stacks that a named stack depends on are deployed with it.
#[derive(Clone, Copy, PartialEq)]
pub enum Dependencies {
    Included,
    LeftOut,
}

/// The stacks that `cdk deploy` takes for these patterns. No pattern means `--all`, which leaves the stages out.
pub fn stacks_to_deploy(
    directory: &Path,
    patterns: &[String],
    dependencies: Dependencies,
) -> Result<Vec<AssemblyStack>, Problem> {
    let mut stacks = assembly_stacks(directory)?;
    check_each_matches(directory, &stacks, patterns)?;
    let mut chosen = BTreeSet::new();
    // A stack comes after the stacks that it depends on.
    for stack in stacks.iter().rev() {
        let is_named = if patterns.is_empty() {
            !stack.is_in_a_stage
        } else {
            patterns.iter().any(|pattern| stack.answers_to(pattern))
        };
        if is_named || chosen.contains(&stack.id) {
            chosen.insert(stack.id.clone());
            if dependencies == Dependencies::Included {
                chosen.extend(stack.dependencies.clone());
            }
        }
    }
    if chosen.is_empty() {
        return Err(no_such_stack(directory, &stacks, "outside its stages"));
    }
    stacks.retain(|stack| chosen.contains(&stack.id));
    Ok(stacks)
}

fn check_each_matches(directory: &Path, stacks: &[AssemblyStack], patterns: &[String]) -> Result<(), Problem> {
    match patterns.iter().find(|pattern| !stacks.iter().any(|stack| stack.answers_to(pattern))) {
        Some(pattern) => Err(no_such_stack(directory, stacks, &format!("\"{pattern}\""))),
        None if stacks.is_empty() => Err(no_such_stack(directory, stacks, "at all")),
        None => Ok(()),
    }
}

fn no_such_stack(directory: &Path, stacks: &[AssemblyStack], which: &str) -> Problem {
    Problem::new(Code::StackNotFound, format!("{} has no stack {which}", directory.display()))
        .details(stacks.iter().map(|stack| format!("It has \"{}\".", stack.path)))
        .hint("Run `cdk synth` again, or give `--stack` what you give `cdk deploy`, such as 'Prod/*'.")
}

/// All stacks of the assembly, including the stacks of its stages.
pub fn assembly_stacks(directory: &Path) -> Result<Vec<AssemblyStack>, Problem> {
    stacks_in(directory, 0)
}

fn stacks_in(directory: &Path, depth: usize) -> Result<Vec<AssemblyStack>, Problem> {
    let refusal = |why: String| {
        Problem::new(Code::BadFile, format!("{} is not a cloud assembly", directory.display()))
            .detail(why)
            .hint("Run `cdk synth`, and give the directory that it writes, usually cdk.out.")
    };
    let file = TextFile::read(&directory.join("manifest.json")).map_err(|error| refusal(error.to_string()))?;
    let manifest: Value =
        serde_json::from_str(file.text()).map_err(|error| refusal(format!("manifest.json is not JSON: {error}")))?;
    let mut stacks = Vec::new();
    for (id, artifact) in in_order_of_deployment(&manifest["artifacts"]) {
        let properties = &artifact["properties"];
        let path = |key: &str| match properties[key].as_str() {
            Some(name) => Ok(directory.join(name)),
            None => Err(refusal(format!("In manifest.json, {id} has no {key}."))),
        };
        match artifact["type"].as_str() {
            Some("aws:cloudformation:stack") => {
                let place =
                    artifact["environment"].as_str().and_then(|url| url.strip_prefix("aws://")?.split_once('/'));
                let known = |part: &str| if part.starts_with("unknown-") { None } else { Some(part.to_owned()) };
                let values = properties["parameters"].as_object().into_iter().flatten();
                stacks.push(AssemblyStack {
                    name: properties["stackName"].as_str().unwrap_or(id).to_owned(),
                    path: artifact["displayName"].as_str().unwrap_or(id).to_owned(),
                    is_in_a_stage: depth > 0,
                    id: id.clone(),
                    dependencies: items(&artifact["dependencies"]).iter().filter_map(scalar_text).collect(),
                    template: path("templateFile")?,
                    upload_url: properties["stackTemplateAssetObjectUrl"].as_str().map(str::to_owned),
                    account: place.and_then(|(account, _)| known(account)),
                    region: place.and_then(|(_, region)| known(region)),
                    parameters: values.filter_map(|(name, value)| Some((name.clone(), scalar_text(value)?))).collect(),
                });
            }
            Some("cdk:cloud-assembly") if depth == DEEPEST => return Err(refusal(format!("{id} contains itself."))),
            Some("cdk:cloud-assembly") => stacks.extend(stacks_in(&path("directoryName")?, depth + 1)?),
            _ => {}
        }
    }
    Ok(stacks)
}

/// The artifacts as the manifest lists them, but each after the artifacts that it depends on.
fn in_order_of_deployment(artifacts: &Value) -> Vec<(&String, &Value)> {
    let mut waiting = Vec::from_iter(artifacts.as_object().into_iter().flatten());
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let is_waiting = |dependency: &Value| waiting.iter().any(|(id, _)| dependency == id.as_str());
        let ready = waiting.iter().position(|(_, artifact)| !items(&artifact["dependencies"]).iter().any(is_waiting));
        ordered.push(waiting.remove(ready.unwrap_or(0)));
    }
    ordered
}
