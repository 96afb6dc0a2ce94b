//! `--cdk`, on an assembly that has a stage and a nested stack.

use serde_json::json;

use super::nested::{CHILD, parent_of};
use super::*;

fn synthesize(home: &Path, directory: &str, child: &str, account: &str) {
    let stack = |file: &str, name: &str| {
        let properties = json!({"templateFile": file, "stackName": name});
        json!({"type": "aws:cloudformation:stack", "environment": format!("aws://{account}/us-east-1"), "properties": properties})
    };
    let stage = json!({"type": "cdk:cloud-assembly", "properties": {"directoryName": "assembly-Prod"}});
    let parent = parent_of("https://s3.amazonaws.com/assets/not-uploaded.json")
        + "    Metadata: {'aws:asset:path': inner.json}\n";
    for (name, text) in [
        ("manifest.json", json!({"artifacts": {"New": stack("new.json", "new"), "Prod": stage}}).to_string()),
        ("new.json", FROM_SSM.to_owned()),
        ("assembly-Prod/manifest.json", json!({"artifacts": {"ProdWeb1A2B": stack("web.json", "web")}}).to_string()),
        ("assembly-Prod/web.json", parent),
        ("assembly-Prod/inner.json", child.to_owned()),
    ] {
        save(home, &format!("{directory}/{name}"), &text);
    }
}

#[test]
fn each_stack_is_compared_with_its_deployment_or_with_an_earlier_assembly() {
    let sandbox = Sandbox::empty();
    sandbox.deploy("web", &parent_of(&sandbox.upload("child", CHILD)), &[]);
    let check = |flags: &[&str]| sandbox.run(&[&["check", "--json", "--cdk"], flags].concat());
    synthesize(sandbox.home(), "same", CHILD, "123456789012");
    synthesize(sandbox.home(), "edited", &edit(CHILD, "ami-1", "ami-2"), "123456789012");
    synthesize(sandbox.home(), "foreign", CHILD, "210987654321");

    assert!(check(&["same", "--strict"]).assert_exit(0).stdout.contains("so it would be created"));
    for flags in [&["edited"][..], &["edited", "--stack", "web"], &["edited", "--against", "same"]] {
        assert_eq!(codes(&check(flags)), ["error create_only_property"]);
        assert_eq!(findings(&check(flags))[0]["file"], "edited/assembly-Prod/inner.json");
    }
    save(
        sandbox.home(),
        "same/manifest.json",
        &std::fs::read_to_string(sandbox.home().join("same/manifest.json"))
            .unwrap()
            .replace("us-east-1", "unknown-region"),
    );
    assert_eq!(account(&check(&["same", "--strict"]).assert_exit(3)), ["Inner modify safe", "new modify not_judged"]);
    assert_eq!(check(&["foreign"]).assert_exit(1).json()["unreadable"][0]["error"]["code"], "wrong_account");
    assert_eq!(check(&["same", "--stack", "wbe"]).assert_exit(3).json()["error"]["code"], "stack_not_found");
    assert_eq!(check(&["nowhere"]).assert_exit(3).json()["error"]["code"], "bad_file");
}
