//! Sources that are not the text which the stack holds.

use std::io::Write;
use std::process::Stdio;

use super::{ENV, TEMPLATE, deploy_with, instance_count, tool};
use crate::resize::fixtures::{SERVER, holder};
use crate::resize::scene::{Scene, after, assert_mentions, before, each, words};
use crate::support::Sandbox;

const FUNCTION: &str = "  Backup:
    Type: AWS::Lambda::Function
    Properties:
      Code: ./fn  # packaged
      Handler: index.handler
      Runtime: python3.12
      Role: arn:aws:iam::123456789012:role/backup
      Description: Sauvegarde à minuit
      Environment: {Variables: {ID: !Ref Server}}
";

const SERVERLESS: &str = "  Backup:
    Type: AWS::Serverless::Function
    Properties: {CodeUri: ./fn, Handler: index.handler, Runtime: python3.12}
Transform: AWS::Serverless-2016-10-31
";

#[test]
fn the_run_keeps_the_uploads_and_the_source_its_paths() {
    let nested = "  Child:\n    Type: AWS::CloudFormation::Stack\n    Properties:\n      TemplateURL: ./fn\n";
    let cases = [
        ("Code", (FUNCTION, "{S3Bucket: uploads, S3Key: abc}")),
        ("CodeUri", (SERVERLESS, "'s3://uploads/abc'")),
        ("TemplateURL", (nested, "")),
    ];
    each(cases, |_, (resource, upload)| {
        let sandbox = Sandbox::empty();
        let child = sandbox.upload("child", &format!("Resources:\n{}", holder("Note", "text")));
        let source = format!("{SERVER}{resource}");
        let scene =
            Scene::with(sandbox, &source.replace("./fn", if upload.is_empty() { &child } else { upload }), &[], &[]);
        scene.save(TEMPLATE, format!("# The source.\n{}", before(&source)));
        scene.grows(&format!("--template {TEMPLATE} --write"));
        assert_eq!(scene.file(TEMPLATE), format!("# The source.\n{}", after(&source)));

        scene.save(TEMPLATE, after(&source).replace("t3.micro", "t3.large"));
        scene.refuses(&format!("resize --size 20 --template {TEMPLATE}"), "template_mismatch", &["InstanceType"]);
    });
}

#[test]
fn a_source_that_is_packaged_is_still_edited_after_a_resume() {
    let source = format!("{SERVER}{FUNCTION}");
    let scene = Scene::new(&source.replace("./fn", "{S3Bucket: uploads, S3Key: abc}").replace('à', "a"));
    scene.save(TEMPLATE, before(&source).replace('à', "a"));
    scene.kill_after("release", &format!("resize --stack web --size 16 --template {TEMPLATE} --write --yes"));
    scene.run(&["resume"]).assert_exit(0);
    assert_eq!(scene.file(TEMPLATE), after(&source).replace('à', "a"));
}

#[cfg(unix)]
#[test]
fn a_pipe_is_read_once_and_never_written() {
    each([("-", ()), ("/dev/stdin", ())], |name, ()| {
        let scene = Scene::new(SERVER);
        let piped = |flags: &str| {
            let mut command =
                scene.command(&words(&format!("resize --stack web --size 16 --yes --template {name} {flags}")));
            let mut child =
                command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
            child.stdin.take().unwrap().write_all(before(SERVER).replace(": 8", ": 8 # piped").as_bytes()).unwrap();
            let output = child.wait_with_output().unwrap();
            (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
        };
        let (code, said) = piped("--write");
        assert!(code == Some(2) && said.contains("is a pipe"), "{said}");
        let (code, said) = piped("");
        assert!(code == Some(0) && said.contains("VolumeSize: 16 # piped"), "{said}");
        scene.assert_edited();
    });
}

#[test]
fn what_a_build_generates_is_never_written() {
    let scene = Scene::new(SERVER);
    for (directory, beside, cause) in
        [("assembly", &["manifest.json", "cdk.out"][..], "cloud assembly"), (".aws-sam/build", &[], "sam build")]
    {
        std::fs::create_dir_all(scene.home().join(directory)).unwrap();
        beside.iter().for_each(|name| scene.save(&format!("{directory}/{name}"), "{}"));
        scene.save(&format!("{directory}/{TEMPLATE}"), before(SERVER));
        scene.refuses(&format!("resize --size 16 --template {directory}/{TEMPLATE} --write"), "bad_file", &[cause]);
        let fix = scene.run(&words(&format!("check --fix --template {directory}/{TEMPLATE}"))).assert_exit(3);
        assert_mentions(&fix.stderr, &[cause]);
    }
}

fn with_function(template: &str) -> Scene {
    let scene =
        Scene { sandbox: Sandbox::empty(), stack: "dev".into(), fixture: template.into(), targets: &["Server"] };
    scene.s3("PUT", "uploads", "").ok();
    std::fs::create_dir(scene.home().join("fn")).unwrap();
    scene.save("fn/index.py", "def handler(event, context): pass\n");
    scene.save(TEMPLATE, before(template));
    scene
}

#[test]
#[ignore = "needs the AWS CLI"]
fn package_and_deploy_keep_the_instance() {
    let scene = with_function(&format!("{SERVER}{FUNCTION}"));
    let deploy = |verb: &str| {
        let package =
            format!("package --template-file {TEMPLATE} --s3-bucket uploads --output-template-file packaged.yaml");
        for arguments in [package, format!("{verb}-stack --template-body file://packaged.yaml --stack-name dev")] {
            deploy_with(&scene, &mut tool(&scene, "aws", &format!("cloudformation {arguments}")));
        }
        scene.settle();
    };
    deploy("create");
    scene.done(&format!("resize --size 16 --template {TEMPLATE} --write"));
    assert_eq!(scene.file(TEMPLATE), after(&scene.fixture));
    scene.save("fn/index.py", "def handler(event, context): return 2\n");
    deploy("update");
    assert_eq!(instance_count(&scene), 1);
}

#[test]
#[ignore = "needs the SAM CLI"]
fn sam_deploys_each_environment_and_keeps_its_instance() {
    let scene = with_function(&format!("{ENV}{SERVER}{SERVERLESS}"));
    let environment = |name: &str| {
        format!(
            "[{name}.deploy.parameters]\nstack_name = \"{name}\"\nresolve_s3 = true\ncapabilities = \"CAPABILITY_IAM\"\n\
             parameter_overrides = \"Env=\\\"{name}\\\"\"\n"
        )
    };
    scene.save("samconfig.toml", format!("version = 0.1\n{}{}", environment("dev"), environment("prod")));
    let deploy_all = || {
        for name in ["dev", "prod"] {
            let arguments = format!("deploy --template {TEMPLATE} --config-env {name} --no-fail-on-empty-changeset");
            deploy_with(&scene, tool(&scene, "sam", &arguments).env("SAM_CLI_POLL_DELAY", "0.1"));
        }
    };
    deploy_all();
    let line =
        format!("resize --size 16 --template {TEMPLATE} --parameters-file samconfig.toml --config-env dev --write");
    scene.refuses(&line, "shared_template", &["prod"]);
    scene.done(&format!("{line} --parameterize"));
    assert_mentions(&scene.file(TEMPLATE), &["CodeUri: ./fn"]);
    deploy_all();
    assert_eq!(instance_count(&scene), 2);
    scene.assert_mappings_true();
}
