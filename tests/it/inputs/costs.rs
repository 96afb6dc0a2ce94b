//! Each input that once took minutes or gigabytes, under a cap on both. `bench/` measures the growth.

use super::*;

/// With 1 GiB of data and 20 s of CPU, which is many times what any of them needs.
fn capped(sandbox: &Sandbox, line: &str) -> Outcome {
    in_a_shell(sandbox, &format!("ulimit -d 1048576; ulimit -t 20; cfn-inplace {line}"))
}

fn commit(sandbox: &Sandbox) {
    let git = "git -c user.name=test -c user.email=test@example.invalid";
    let script = format!("echo bin > .gitignore; git init -q -b main && git add -A && {git} commit -qm base");
    in_a_shell(sandbox, &script).assert_exit(0);
}

#[test]
fn a_template_that_nests_itself_is_not_judged() {
    let sandbox = Sandbox::empty();
    let child = |n| format!("  Next{n}: {{Type: AWS::CloudFormation::Stack, Properties: {{TemplateURL: web.yaml}}}}\n");
    save(&sandbox, "web.yaml", &(WEB.to_owned() + &String::from_iter((0..4).map(child))));
    capped(&sandbox, "check --template web.yaml --against web.yaml --strict").assert_exit(3);
}

#[test]
fn functions_that_multiply_a_text_are_refused() {
    let sandbox = Sandbox::empty();
    save(&sandbox, "old.yaml", WEB);
    let repeated = (0..6).fold(json!("a,"), |value, _| json!({"Fn::Sub": ["${a}".repeat(10), {"a": value}]}));
    let split = json!(vec![json!({"Fn::Split": [",", repeated]}); 40]);
    let encoded = (0..90).fold(json!("a"), |value, _| json!({"Fn::Base64": value}));
    for value in [split, json!(vec![encoded; 40])] {
        save(&sandbox, "new.yaml", &format!("{WEB}      SecurityGroupIds: {value}\n"));
        let outcome = capped(&sandbox, "check --template new.yaml --against old.yaml").assert_exit(3);
        assert_mentions(&outcome.stderr, &["limit of 16 MiB"]);
    }
}

#[test]
fn long_files_of_pairs_are_read() {
    let sandbox = Sandbox::empty();
    let pairs = String::from_iter((0..150_000).map(|n| format!("label_{n}=Some text\n")));
    save(&sandbox, "web.yaml", WEB);
    save(&sandbox, "messages.properties", &format!("label_size=Size\n{pairs}"));
    commit(&sandbox);
    capped(&sandbox, "check --since main").assert_exit(0);
    capped(&sandbox, "check --template web.yaml --against web.yaml --parameters-file messages.properties")
        .assert_exit(0);
}

#[test]
fn in_flat_directories_a_file_goes_with_the_template_of_its_name() {
    let sandbox = Sandbox::empty();
    for n in 0..100 {
        save(&sandbox, &format!("templates/svc{n}-stack.yaml"), WEB);
        save(&sandbox, &format!("params/svc{n}-prod.json"), r#"{"Size": "20"}"#);
    }
    commit(&sandbox);
    save(&sandbox, "params/svc1-prod.json", r#"{"Size": "30"}"#);
    let findings = capped(&sandbox, "check --since main --json").assert_exit(3).json()["findings"].take();
    assert_eq!((findings.as_array().unwrap().len(), &findings[0]["file"]), (1, &json!("templates/svc1-stack.yaml")));
}

#[test]
fn planning_reads_no_run_that_has_ended() {
    let sandbox = deployed();
    run(&sandbox, "resize --stack web --size 16 --yes").assert_exit(0);
    // Reading a pipe that has no writer would never end.
    in_a_shell(&sandbox, "cd state/2* && rm state.json && mkfifo state.json").assert_exit(0);
    run(&sandbox, "resize --stack web --size 32 --dry-run").assert_exit(0);
}

#[test]
fn the_name_of_an_environment_does_not_take_a_file_from_its_template() {
    let sandbox = Sandbox::empty();
    save(&sandbox, "templates/web.yaml", WEB);
    let alarms = "Parameters: {Size: {Type: Number}}\nResources: {Topic: {Type: AWS::SNS::Topic}}\n";
    save(&sandbox, "templates/prod-alarms.yaml", alarms);
    save(&sandbox, "params/prod.json", r#"{"Size": "20"}"#);
    save(&sandbox, "params/web-dev.json", r#"{"Size": "20"}"#);
    commit(&sandbox);
    save(&sandbox, "params/prod.json", r#"{"Size": "30"}"#);
    capped(&sandbox, "check --since main").assert_exit(3);
}
