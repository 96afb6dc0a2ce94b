//! The stacks of a CDK app, from the manifest of its cloud assembly.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::files::TextFile;
use crate::problem::{Code, Problem};
use crate::template::intrinsic::items;
use crate::template::scalar_text;

/// Stages nest one assembly in another, and never this deep.
const DEEPEST: usize = 10;

pub struct AssemblyStack {
    pub name: String,
    pub template: PathBuf,
    /// Absent if the stack goes wherever the credentials point.
    pub account: Option<String>,
    pub region: Option<String>,
    pub parameters: BTreeMap<String, String>,
    /// Where the CDK uploads the template, as an `s3://` URL with `${AWS::…}` for the account and the region.
    upload_url: Option<String>,
}

impl AssemblyStack {
    pub fn bucket(&self, account: &str, region: &str) -> Option<String> {
        let (bucket, _) = self.upload_url.as_ref()?.strip_prefix("s3://")?.split_once('/')?;
        Some(bucket.replace("${AWS::AccountId}", account).replace("${AWS::Region}", region))
    }
}

/// The file of the assembly in `directory` that the CDK uploads to `url`, by its lists of assets.
pub fn published_file(directory: &Path, url: &str) -> Option<PathBuf> {
    let paths = std::fs::read_dir(directory.join(".")).ok()?.flatten().map(|entry| entry.path());
    paths.filter(|path| path.to_string_lossy().ends_with(".assets.json")).find_map(|path| {
        let assets: Value = serde_json::from_str(TextFile::read(&path).ok()?.text()).ok()?;
        let is_at_url = |destination: &Value| {
            destination["objectKey"].as_str().is_some_and(|key| url.ends_with(&format!("/{key}")))
        };
        let mut files = assets["files"].as_object()?.values();
        let file =
            files.find(|file| file["destinations"].as_object().is_some_and(|all| all.values().any(is_at_url)))?;
        Some(directory.join(file["source"]["path"].as_str()?))
    })
}

/// The stacks with these names, or with no names all of them. An assembly that lacks one is refused.
pub fn chosen_stacks(directory: &Path, names: &[String]) -> Result<Vec<AssemblyStack>, Problem> {
    let mut stacks = assembly_stacks(directory)?;
    let missing = names.iter().find(|name| stacks.iter().all(|stack| stack.name != **name));
    if missing.is_some() || stacks.is_empty() {
        let which = missing.map(|name| format!(" \"{name}\"")).unwrap_or_default();
        return Err(Problem::new(Code::StackNotFound, format!("{} has no stack{which}", directory.display()))
            .details(stacks.iter().map(|stack| format!("It has \"{}\".", stack.name)))
            .hint("Run `cdk synth` again, or give `--stack` a name that the assembly has."));
    }
    stacks.retain(|stack| names.is_empty() || names.contains(&stack.name));
    Ok(stacks)
}

/// Those of its stages too.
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
                let known = |part: &str| (!part.starts_with("unknown-")).then(|| part.to_owned());
                let values = properties["parameters"].as_object().into_iter().flatten();
                stacks.push(AssemblyStack {
                    name: properties["stackName"].as_str().unwrap_or(id).to_owned(),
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

/// As the manifest lists them, but each after those that it depends on.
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
