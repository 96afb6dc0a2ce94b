//! The commands of each guide in `docs/guides`, run as they stand.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::next_deployment::cdk::{cdk, node_modules};
use crate::next_deployment::{deploy_with, tool};
use crate::resize::fixtures::SERVER;
use crate::resize::scene::{ROOT, after, before};
use crate::support::{DEMO_STACK, Sandbox, text};

/// A reader, who answers yes to each question.
struct Reader<'a> {
    sandbox: &'a Sandbox,
}

impl<'a> Reader<'a> {
    fn new(sandbox: &'a Sandbox) -> Self {
        let reader = Self { sandbox };
        let binary = PathBuf::from(sandbox.command(&[]).get_program());
        let agreeing = format!(
            "#!/bin/sh\ncase \"$*\" in *--yes*) ;; *) set -- --yes \"$@\" ;; esac\nexec '{}' \"$@\"\n",
            binary.display()
        );
        reader.install("cfn-inplace", &agreeing);
        reader
    }

    fn install(&self, program: &str, script: &str) {
        let path = self.sandbox.home().join("bin").join(program);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, script).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn save(&self, name: &str, contents: &str) {
        fs::write(self.sandbox.home().join(name), contents).unwrap();
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.sandbox.home().join(name)).unwrap()
    }

    #[track_caller]
    fn types(&self, commands: &str) {
        let path = format!("{}:{}", self.sandbox.home().join("bin").display(), std::env::var("PATH").unwrap());
        // `-e` alone would go on after a list such as `a && b` had failed.
        let strict: String = commands.lines().map(|line| format!("{{ {line}; }} || exit\n")).collect();
        let mut shell = tool(self.sandbox, "/bin/sh", "-c");
        deploy_with(self.sandbox, shell.arg(strict).env("PATH", path).env("SAM_CLI_POLL_DELAY", "0.1"));
    }

    /// Types each `sh` block of `guide`, after `prepare` has done what the text before it asks for.
    #[track_caller]
    fn follows(&self, guide: &str, prepare: impl Fn(&str)) {
        let baseline = self.sandbox.baseline();
        let blocks = Vec::from_iter(guide.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0));
        assert!(!blocks.is_empty());
        for block in blocks {
            prepare(block);
            self.types(block);
            baseline.assert_instances_unharmed();
        }
    }

    /// Deploys a file as any other tool would, with an edit that makes it a real update.
    #[track_caller]
    fn deploys_again(&self, stack: &str, template: &str, values: &[(&str, &str)]) {
        let baseline = self.sandbox.baseline();
        let edited =
            self.file(template).replace("\nResources:\n", "\nResources:\n  Later: {Type: 'AWS::SNS::Topic'}\n");
        assert!(edited.contains("Later"));
        self.sandbox.deploy(stack, &edited, values);
        baseline.assert_instances_unharmed();
    }

    fn root(&self, stack: &str, resource: &str) -> Value {
        self.sandbox.volume(&self.sandbox.physical_id(stack, resource), ROOT)
    }
}

fn web() -> String {
    format!(
        "Parameters:\n  Env: {{Type: String, Default: dev}}\n{}",
        SERVER.replace("Server", "Web").replace("<<8|16>>", "<<20|40>>")
    )
}

#[test]
fn the_disk_is_full() {
    let sandbox = Sandbox::demo();
    let reader = Reader::new(&sandbox);
    reader.save("orders-db.yaml", &text(&sandbox.stack(DEMO_STACK)["template"]));
    reader.save("prod.json", r#"{"RootVolumeSize": "20"}"#);
    reader.follows(include_str!("../../docs/guides/disk-full.md"), |_| {});
    assert_eq!(reader.root(DEMO_STACK, "Database")["size"], 100);
    let values: Value = serde_json::from_str(&reader.file("prod.json")).unwrap();
    reader.deploys_again(DEMO_STACK, "orders-db.yaml", &[("RootVolumeSize", &text(&values["RootVolumeSize"]))]);
}

#[test]
fn dev_stage_and_prod() {
    let sandbox = Sandbox::empty();
    let reader = Reader::new(&sandbox);
    reader.save("web.yaml", &before(&web()));
    for name in ["dev", "stage", "prod"] {
        reader.save(&format!("{name}.json"), &json!({"Env": name}).to_string());
        sandbox.deploy(&format!("web-{name}"), &before(&web()), &[("Env", name)]);
    }
    reader.follows(include_str!("../../docs/guides/environments.md"), |block| {
        if block.contains("--plan-out") {
            reader.save("stage.json", r#"{"Env": "stage", "WebXvdaVolumeSize": "40"}"#);
        }
    });
    for (name, size) in [("dev", 40), ("stage", 40), ("prod", 100)] {
        let values: std::collections::BTreeMap<String, String> =
            serde_json::from_str(&reader.file(&format!("{name}.json"))).unwrap();
        let values = Vec::from_iter(values.iter().map(|(key, value)| (key.as_str(), value.as_str())));
        reader.deploys_again(&format!("web-{name}"), "web.yaml", &values);
        assert_eq!(reader.root(&format!("web-{name}"), "Web")["size"], size);
    }
}

#[test]
fn pipelines() {
    let sandbox = Sandbox::empty();
    let reader = Reader::new(&sandbox);
    sandbox.deploy("web", &before(&web()), &[("Env", "prod")]);
    reader.save("web.yaml", &before(&web()));
    reader.types(
        "git init -q && git add web.yaml && git -c user.name=test -c user.email=test@example.com commit -qm web
         git update-ref refs/remotes/origin/main HEAD",
    );
    reader.save("web.yaml", &after(&web()));
    reader.follows(include_str!("../../docs/guides/pipelines.md"), |_| {});
    assert_eq!(reader.root("web", "Web")["size"], 40);
    assert!(reader.file("policy.json").contains("ec2:ModifyVolume"));
    sandbox.try_deploy("web", &before(&web()), &[("Env", "prod")], &[]).unwrap_err();
}

#[test]
fn gp3_across_a_fleet() {
    let sandbox = Sandbox::empty();
    let reader = Reader::new(&sandbox);
    let template = before(&web()) + "            VolumeType: gp2\n";
    let stacks = ["app-1", "app-2", "app-3"];
    stacks.iter().for_each(|stack| sandbox.deploy(stack, &template, &[]));
    reader.save("app.yaml", &template);
    reader.follows(include_str!("../../docs/guides/gp3.md"), |_| {});
    for stack in stacks {
        reader.deploys_again(stack, "app.yaml", &[]);
        assert_eq!(reader.root(stack, "Web")["volume_type"], "gp3");
    }
}

/// The guide's part on the CDK, and that on SAM.
fn cdk_and_sam() -> (&'static str, &'static str) {
    include_str!("../../docs/guides/cdk-and-sam.md").split_once("## SAM").unwrap()
}

#[test]
#[ignore = "needs the CDK"]
fn the_cdk() {
    let sandbox = Sandbox::empty();
    let reader = Reader::new(&sandbox);
    symlink(node_modules(), sandbox.home().join("node_modules")).unwrap();
    reader.install("cdk", "#!/bin/sh\nexec node_modules/.bin/cdk --no-notices \"$@\"\n");
    reader.save("cdk.json", r#"{"app": "node app.js"}"#);
    let (first_stack, _) = include_str!("../cdk/edits.js").split_once(r#"server(stack("retyped")"#).unwrap();
    reader.save("app.js", first_stack);
    cdk(&sandbox, "bootstrap aws://123456789012/us-east-1");
    cdk(&sandbox, "deploy --all --require-approval never");
    reader.save("app.js", &first_stack.replace("process.env.EDITED", "true"));
    reader.follows(cdk_and_sam().0, |_| {});
    assert_eq!(reader.root("size", "Web3C8945DB")["size"], 40);
}

#[test]
#[ignore = "needs the SAM CLI"]
fn sam() {
    let sandbox = Sandbox::empty();
    let reader = Reader::new(&sandbox);
    let template = web()
        + "  Backup:
    Type: AWS::Serverless::Function
    Properties: {CodeUri: ./bin, Handler: index.handler, Runtime: python3.12, Timeout: <<3|9>>}
Transform: AWS::Serverless-2016-10-31
";
    let settings = "stack_name = 'web'\nresolve_s3 = true\ncapabilities = 'CAPABILITY_IAM'\n";
    reader.save("samconfig.toml", &format!("version = 0.1\n[default.deploy.parameters]\n{settings}"));
    reader.save("template.yaml", &before(&template));
    reader.types("sam deploy");
    reader.save("template.yaml", &after(&template));
    reader.follows(cdk_and_sam().1, |_| {});
    assert_eq!(reader.root("web", "Web")["size"], 40);
    assert!(text(&sandbox.stack("web")["template"]).contains("Timeout: 9"));
}
