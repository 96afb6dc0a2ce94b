//! Other people's templates, from the folder that `CFN_INPLACE_CORPUS` names.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use regex::Regex;
use serde_json::{Value, json};

use super::{Rendering, STAGES, value};
use crate::support::{Sandbox, corpus, members, text};

/// Above any size in a sample, and within every volume type's limit.
const SIZE: u32 = 1023;

struct Sample {
    name: String,
    text: String,
    root: Value,
    /// The instances that have an EBS mapping.
    instances: Vec<String>,
}

/// The other reader refuses duplicate keys, so the earlier of each pair gets another name.
fn lenient_value(text: &str) -> Value {
    let mut lines: Vec<_> = text.lines().map(String::from).collect();
    let duplicate = Regex::new(r#"duplicate entry with key "([^"]+)" at line (\d+)"#).unwrap();
    for n in 0..100 {
        if let Some(found) = value(&lines.join("\n")) {
            return found;
        }
        let error = serde_yaml::from_str::<serde_yaml::Value>(&lines.join("\n")).unwrap_err().to_string();
        let found = duplicate.captures(&error).unwrap_or_else(|| panic!("{error}"));
        let start = found[2].parse::<usize>().unwrap() - 1;
        let is_key = |line: &&mut String| line.trim_start_matches([' ', '-', '"', '\'']).starts_with(&found[1]);
        let line = lines[start..].iter_mut().find(is_key).unwrap();
        *line = line.replacen(&found[1], &format!("Shadowed{n}"), 1);
    }
    panic!("too many duplicate keys")
}

fn samples() -> Vec<Sample> {
    let mut samples = Vec::new();
    for file in fs::read_dir(corpus()).unwrap().map(Result::unwrap) {
        let text = fs::read_to_string(file.path()).unwrap();
        if !text.contains("BlockDeviceMappings") {
            continue;
        }
        let root = lenient_value(&text);
        let has_mapping = |resource: &Value| {
            let mappings = resource["Properties"]["BlockDeviceMappings"].to_string();
            resource["Type"] == "AWS::EC2::Instance" && mappings.contains("\"Ebs\"")
        };
        let instances =
            members(&root["Resources"]).filter(|(_, it)| has_mapping(it)).map(|(id, _)| id.clone()).collect();
        samples.push(Sample { name: file.file_name().into_string().unwrap(), text, root, instances });
    }
    samples.retain(|sample| !sample.instances.is_empty());
    samples.sort_by(|a, b| a.name.cmp(&b.name));
    assert!(!samples.is_empty(), "the corpus has no instance with an EBS mapping");
    samples
}

/// The rule and message of each error of cfn-lint, by file. One process takes all the files.
fn lint(files: &[String]) -> BTreeMap<String, BTreeSet<String>> {
    let mut command = Command::new("cfn-lint");
    command.args(["--format", "json", "--ignore-checks", "W", "--region", "us-east-1", "--template"]).args(files);
    let output = command.env("AWS_EC2_METADATA_DISABLED", "true").output().unwrap();
    let mut errors = BTreeMap::<_, BTreeSet<_>>::new();
    for found in serde_json::from_slice::<Vec<Value>>(&output.stdout).unwrap() {
        let place = found["Location"]["Path"].as_array().into_iter().flatten().take(2);
        let error = format!("{} at {}", text(&found["Rule"]["Id"]), json!(Vec::from_iter(place)));
        if !text(&found["Message"]).contains("PLACEHOLDER") {
            errors.entry(text(&found["Filename"])).or_default().insert(error);
        }
    }
    errors
}

#[test]
#[ignore = "needs the corpus and cfn-lint"]
fn every_instance_with_an_ebs_mapping_renders() {
    let needed = Regex::new(r"VolumeSize|Default|MaxValue|MaxLength|AllowedValues|AllowedPattern|\b1023\b").unwrap();
    let (mut linted, mut count) = (Vec::new(), 0);
    let lints_all = std::env::var_os("CFN_INPLACE_EVERY_CASE").is_some();
    for (number, sample) in samples().into_iter().enumerate() {
        let render = |ids: &[String]| {
            let resources: String = ids.iter().map(|id| format!(" --resource {id}")).collect();
            Rendering::of_file(&sample.name, sample.text.as_bytes(), &format!("--size {SIZE}{resources}"))
        };
        for (index, id) in sample.instances.iter().enumerate() {
            let (rendering, place) = (render(std::slice::from_ref(id)), format!("{id} in {}", sample.name));
            let [protect, release, mut import] =
                ["protect", "release", "import"].map(|stage| lenient_value(&rendering.stage(stage)));
            assert_eq!(protect["Resources"][id]["DeletionPolicy"], "Retain", "{place}");
            assert!(import["Resources"].as_object_mut().unwrap().remove(id).is_some() && import == release, "{place}");
            let edits = rendering.edits();
            let added = Vec::from_iter(edits.iter().filter(|line| line.starts_with('+')));
            // In JSON, a line that gains a neighbour gains a comma.
            let only_gains_comma = |line: &&String| edits.contains(&format!("-{}", line[1..].trim_end_matches(',')));
            let added = Vec::from_iter(added.into_iter().filter(|line| !only_gains_comma(line)));
            let values = &rendering.outcome.json()["edits"]["parameters"];
            let gives_a_value = values.as_object().is_some_and(|values| !values.is_empty());
            let is_minimal = (gives_a_value || !added.is_empty()) && added.len() <= 3 && edits.len() <= 8;
            assert!(is_minimal && added.iter().all(|line| needed.is_match(line)), "{place}: {edits:?}");
            count += 1;
            // cfn-lint is slow, so a template's instances are linted as one change that has all their edits.
            if index == 0 && (lints_all || number % 5 == 0) {
                linted.push(if sample.instances.len() == 1 { rendering } else { render(&sample.instances) });
            }
        }
    }
    let files = |it: &Rendering| {
        ["deployed"].into_iter().chain(STAGES).map(|stage| it.path(stage).display().to_string()).collect()
    };
    let files: Vec<Vec<String>> = linted.iter().map(files).collect();
    let errors: BTreeMap<_, _> = std::thread::scope(|scope| {
        let halves = files.chunks(files.len().div_ceil(2).max(1)).map(|half| scope.spawn(|| lint(&half.concat())));
        Vec::from_iter(halves).into_iter().flat_map(|half| half.join().unwrap()).collect()
    });
    let of = |file: &String| errors.get(file).cloned().unwrap_or_default();
    let mut new = Vec::new();
    for (rendering, files) in linted.iter().zip(&files) {
        for (stage, file) in STAGES.iter().zip(&files[1..]) {
            new.extend(of(file).difference(&of(&files[0])).map(|error| format!("{} {stage}: {error}", rendering.name)));
        }
    }
    assert!(new.is_empty(), "{new:#?}");
    eprintln!("{count} instances were rendered, and {} templates linted", linted.len());
}

/// A value for each parameter that has no Default, and that its constraints allow.
fn invented_parameters(root: &Value) -> Vec<(String, String)> {
    let words =
        ["sample", "Sample123", "Sample-123!x", "10.0.0.0/16", "10.0.0.10", "a@example.com", "example.com", "1", ""];
    let invent = |declared: &Value| {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let kind = text(&declared["Type"]);
        let ids = [("Subnet", "subnet"), ("VPC", "vpc"), ("SecurityGroup::Id", "sg"), ("Image", "ami")];
        if let Some(first) = declared["AllowedValues"].get(0) {
            plain(first)
        } else if kind == "Number" {
            declared.get("MinValue").map_or("100".into(), plain)
        } else if kind.contains("SSM") {
            "/sample".into()
        } else if let Some((_, prefix)) = ids.iter().find(|(name, _)| kind.contains(name)) {
            let count = if kind.contains("List") { 3 } else { 1 };
            Vec::from_iter((0..count).map(|n| format!("{prefix}-0123456789abcdef{n}"))).join(",")
        } else if kind.contains("AvailabilityZone") {
            if kind.contains("List") { "us-east-1a,us-east-1b,us-east-1c" } else { "us-east-1a" }.into()
        } else {
            let pattern = declared["AllowedPattern"].as_str().and_then(|it| Regex::new(&format!("^(?:{it})$")).ok());
            let shortest = declared.get("MinLength").map_or(0, |it| plain(it).parse().unwrap());
            let fits = |word: &&str| word.len() >= shortest && pattern.as_ref().is_none_or(|it| it.is_match(word));
            words.into_iter().find(fits).unwrap_or("sample").into()
        }
    };
    let unset = members(&root["Parameters"]).filter(|(_, declared)| declared.get("Default").is_none());
    unset.map(|(name, declared)| (name.clone(), invent(declared))).collect()
}

#[test]
#[ignore = "needs the corpus"]
fn every_template_that_deploys_is_resized_in_the_sandbox() {
    let (samples, mut resized, mut misses) = (samples(), 0, Vec::new());
    for sample in &samples {
        let sandbox = Sandbox::empty();
        sandbox.control("invent", json!({}));
        sandbox.s3("PUT", "deployments", "");
        let parameters = invented_parameters(&sample.root);
        let parameters = Vec::from_iter(parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        if let Err(reason) = sandbox.try_deploy("sample", &sample.text, &parameters, &[]) {
            eprintln!("{} does not deploy with invented parameters: {reason}", sample.name);
            continue;
        }
        let resources = sandbox.stack("sample")["resources"].take();
        let created =
            Vec::from_iter(sample.instances.iter().map(String::as_str).filter(|id| resources.get(id).is_some()));
        if created.is_empty() {
            eprintln!("{} creates no such instance by default", sample.name);
            continue;
        }
        fs::write(sandbox.home().join(&sample.name), &sample.text).unwrap();
        let size = SIZE.to_string();
        let mut arguments = vec!["resize", "--stack", "sample", "--size", &size, "--template", &sample.name];
        arguments.extend(["--s3-bucket", "deployments", "--allow-managed-stack", "--yes", "--json"]);
        arguments.extend(created.iter().flat_map(|id| ["--resource", id]));
        let baseline = sandbox.baseline();
        let outcome = sandbox.run(&arguments);
        baseline.assert_promises(&created);
        let error = outcome.json()["error"].take();
        if outcome.code == 0 {
            let grown = members(&sandbox.state()["volumes"]).filter(|(_, it)| it["size"] == SIZE).count();
            assert_eq!(grown, created.len(), "{}", sample.name);
            resized += 1;
        } else if error["message"].to_string().contains("uses the macro") {
            eprintln!("{} is refused: {}", sample.name, error["message"]);
        } else {
            misses.push(format!("{}: {} {}", sample.name, error["message"], error["details"]));
        }
    }
    eprintln!("{resized} of {} templates were resized", samples.len());
    assert!(misses.is_empty(), "{misses:#?}");
    assert!(resized >= samples.len() / 2);
}
