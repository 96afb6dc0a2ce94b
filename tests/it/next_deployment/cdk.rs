//! The real CDK: the printed code goes into an app, and `cdk deploy` keeps the instance.
//!
//! `CFN_INPLACE_NODE_MODULES` names where `tests/cdk/package.json` is installed, and `python3` has `aws-cdk-lib`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{deploy_with, instance_count, tool};
use crate::resize::scene::{ROOT, Scene, words};
use crate::support::product::Run;
use crate::support::{Sandbox, text};

const TYPESCRIPT: &str = include_str!("../../cdk/app.ts");
const PYTHON: &str = include_str!("../../cdk/app.py");
pub const LATEST_AMI: &str = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-6.1-x86_64";

/// Each stack of the app, and the command that changes it. The AMI moves before the last.
const CASES: [(&str, &str); 5] = [
    ("bare", "resize --size 40"),
    ("retyped", "resize --type gp3"),
    ("faster", "resize --type gp3 --iops 4000 --throughput 250"),
    ("added", "add-volume --size 50 --throughput 300 --kms-key-id alias/data"),
    ("moved", "resize --size 40"),
];

pub fn node_modules() -> PathBuf {
    std::env::var_os("CFN_INPLACE_NODE_MODULES").expect("`.ci/run` sets CFN_INPLACE_NODE_MODULES").into()
}

pub fn cdk(sandbox: &Sandbox, arguments: &str) {
    let mut command = tool(sandbox, node_modules().join(".bin/cdk"), &format!("--no-notices {arguments}"));
    deploy_with(sandbox, &mut command);
}

/// Runs an app, which writes its cloud assembly into `directory`.
fn synthesize(sandbox: &Sandbox, program: &str, file: &str, directory: &str) {
    let mut command = tool(sandbox, program, file);
    let context = json!({"aws:cdk:enable-path-metadata": true}).to_string();
    Run::start(command.env("CDK_OUTDIR", directory).env("CDK_CONTEXT_JSON", context)).finish().assert_exit(0);
}

/// The compiler checks the types of what was pasted.
fn deploy_typescript(scene: &Scene, app: &str) {
    scene.save("app.ts", app);
    let flags = "--strict --skipLibCheck --target es2022 --module commonjs app.ts";
    Run::start(&mut tool(scene, node_modules().join(".bin/tsc"), flags)).finish().assert_exit(0);
    synthesize(scene, "node", "app.js", "typescript");
    cdk(scene, "deploy --app typescript --all --concurrency 5 --require-approval never");
}

/// Does to the instance of `stack` what the report says: its arguments give way, and the statements follow it.
fn paste(app: &str, stack: &str, snippet: &Value) -> String {
    let props = text(&snippet["props"]);
    let is_replaced = |line: &&str| {
        let name = line.trim_start().split([':', '=']).next().unwrap();
        line.ends_with(&format!("argument of {stack}")) && props.lines().any(|new| new.starts_with(name))
    };
    let with_code = |line: &str| {
        let indent = &line[..line.len() - line.trim_start().len()];
        let pasted = |code: &str| code.lines().map(|new| format!("{indent}{new}\n")).collect();
        match line.trim_start_matches([' ', '/', '#']).strip_suffix(stack) {
            Some("more arguments of ") => pasted(&props),
            Some("after the instance of ") => pasted(&text(&snippet["statements"])),
            _ => format!("{line}\n"),
        }
    };
    app.lines().filter(|line| !is_replaced(line)).map(with_code).collect()
}

#[cfg(unix)]
#[test]
#[ignore = "needs the CDK"]
fn the_printed_code_deploys_and_keeps_every_instance() {
    let mut scene =
        Scene { sandbox: Sandbox::empty(), stack: String::new(), fixture: String::new(), targets: &["Web3C8945DB"] };
    std::os::unix::fs::symlink(node_modules(), scene.home().join("node_modules")).unwrap();
    cdk(&scene, "bootstrap aws://123456789012/us-east-1");
    deploy_typescript(&scene, TYPESCRIPT);

    let (mut typescript, mut python) = (TYPESCRIPT.to_owned(), PYTHON.to_owned());
    for (stack, line) in CASES {
        scene.stack = stack.into();
        if stack == "moved" {
            scene.control("parameter", json!({"name": LATEST_AMI}));
        }
        let line = format!("{line} --allow-managed-stack --template typescript/{stack}.template.json");
        scene.refuses(&format!("{line} --write"), "bad_file", &["cloud assembly"]);
        let code = scene.done(&line)["edits"]["cdk"][0].take();
        assert_eq!(code["construct"], format!("{stack}/Web"));
        typescript = paste(&typescript, stack, &code["typescript"]);
        python = paste(&python, stack, &code["python"]);
    }

    // With no change at all, CloudFormation would not even store the app's template.
    typescript += "app.node.children.filter(cdk.Stack.isStack).forEach((stack) => new cdk.CfnWaitConditionHandle(stack, 'Unrelated'));\n";
    let baseline = scene.baseline();
    let stale = "--no-notices deploy --app typescript bare --require-approval never";
    super::try_deploy_with(&scene, &mut tool(&scene, node_modules().join(".bin/cdk"), stale)).assert_exit(1);
    baseline.assert_instances_unharmed();
    deploy_typescript(&scene, &typescript);
    baseline.assert_instances_unharmed();
    assert_eq!(instance_count(&scene), CASES.len());
    assert!(scene.stored().contains("WebAmiMap"), "the app's own template was not deployed");
    assert_eq!(scene.volume(&scene.id("Web3C8945DB"), ROOT)["size"], 40);

    scene.save("app.py", python);
    synthesize(&scene, "python3", "app.py", "python");
    for (stack, _) in CASES {
        let instance = |directory: &str| {
            let template: Value =
                serde_json::from_str(&scene.file(&format!("{directory}/{stack}.template.json"))).unwrap();
            json!([template["Resources"]["Web3C8945DB"], template["Mappings"]])
        };
        assert_eq!(instance("python"), instance("typescript"));
        scene.run(&words(&format!("check --stack {stack} --template python/{stack}.template.json"))).assert_exit(0);
    }
}
