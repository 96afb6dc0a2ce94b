//! `cdk synth && cfn-inplace apply --cdk cdk.out && cdk deploy`, with the real CDK.

use std::collections::BTreeMap;

use super::*;
use crate::next_deployment::cdk::{LATEST_AMI, cdk, node_modules};
use crate::next_deployment::{deploy_with, tool};

const WEB_ID: &str = "Web3C8945DB";

fn files(sandbox: &Sandbox) -> BTreeMap<std::path::PathBuf, Vec<u8>> {
    let paths = std::fs::read_dir(sandbox.home().join("cdk.out")).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.is_file()).map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}

#[cfg(unix)]
#[test]
#[ignore = "needs the CDK"]
fn the_three_commands_keep_every_instance() {
    let sandbox = Sandbox::empty();
    std::os::unix::fs::symlink(node_modules(), sandbox.home().join("node_modules")).unwrap();
    save(&sandbox, "app.js", include_str!("../../cdk/edits.js"));
    save(&sandbox, "cdk.json", r#"{"app": "node app.js"}"#);
    let run = |line: &str, environment: &[(&str, &str)]| {
        let mut command = tool(&sandbox, node_modules().join(".bin/cdk"), &format!("--no-notices {line}"));
        deploy_with(&sandbox, command.envs(environment.iter().copied()));
    };
    let deploy_all = "deploy --all --concurrency 6 --require-approval never";
    cdk(&sandbox, "bootstrap aws://123456789012/us-east-1");
    run(deploy_all, &[]);
    let baseline = sandbox.baseline();
    let live_image = text(&sandbox.instance(&sandbox.physical_id("pinned", WEB_ID))["image"]);
    sandbox.control("parameter", json!({"name": LATEST_AMI}));

    let edited = [("EDITED", "1"), ("LIVE_AMI", &live_image)];
    // Without this metadata, only the list of assets names the nested template.
    run("synth --quiet --no-asset-metadata", &edited);
    let assembly = files(&sandbox);
    let reply = sandbox.run(&arguments("apply --cdk cdk.out --yes --json")).assert_exit(0).json();
    assert_eq!(reply["deployments"].as_array().unwrap().len(), 6);
    assert!(files(&sandbox) == assembly, "the assembly was written to");
    run(deploy_all, &edited);

    baseline.assert_instances_unharmed();
    let child = members(&sandbox.state()["stacks"]).find(|(_, it)| !it["parent"].is_null()).unwrap().0.clone();
    for (stack, device, field, value) in [
        ("size", "/dev/xvda", "size", json!(40)),
        ("retyped", "/dev/xvda", "volume_type", json!("gp3")),
        ("disk", "/dev/sdf", "size", json!(50)),
        ("pinned", "/dev/xvda", "size", json!(40)),
        (&child, "/dev/xvda", "size", json!(40)),
    ] {
        assert_eq!(sandbox.volume(&sandbox.physical_id(stack, WEB_ID), device)[field], value, "{stack}");
    }
    assert_eq!(sandbox.groups(&sandbox.physical_id("group", WEB_ID)).len(), 2);
    assert!(members(&sandbox.state()["instances"]).all(|(_, instance)| instance["tags"]["Revision"] == "2"));
}
