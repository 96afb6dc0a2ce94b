//! The stacks of a CDK app, from the manifest of its cloud assembly.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::files::TextFile;
use crate::problem::{Code, Problem};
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
    for (id, artifact) in manifest["artifacts"].as_object().into_iter().flatten() {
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
