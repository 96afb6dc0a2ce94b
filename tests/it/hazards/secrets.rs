//! A `NoEcho` value reaches no file and no message.

use crate::resize::fixtures::{AMI, SERVER, worker};
use crate::resize::scene::{Scene, assert_mentions, before, each, words};

const SECRET: &str = "hunter2";

#[test]
fn render_writes_no_secret_wherever_the_template_uses_it() {
    let cases = [
        ("an SSM name", SERVER.replace(AMI, "!Sub '{{resolve:ssm:/${Key}/ami}}'")),
        ("InstanceType", SERVER.replace("t3.micro", "!Ref Key")),
        ("DeviceName", SERVER.replace("/dev/xvda", "!Sub /dev/${Key}")),
    ];
    each(cases, |_, server| {
        let scene = Scene::new(SERVER);
        scene.save("web.yaml", format!("Parameters:\n  Key: {{Type: String, NoEcho: true}}\n{}", before(&server)));
        let outcome =
            scene.run(&words(&format!("render --template web.yaml --size 16 --out out --parameter Key={SECRET}")));
        let files = std::fs::read_dir(scene.home().join("out")).into_iter().flatten();
        let written = String::from_iter(files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()));
        assert!(matches!(outcome.code, 0 | 3) && (outcome.code == 0) != written.is_empty(), "{outcome:?}");
        assert!(!format!("{outcome:?}{written}").contains(SECRET));
    });
}

#[test]
fn a_usage_error_does_not_repeat_a_value() {
    let scene = Scene::new(SERVER);
    scene.save("web.yaml", before(SERVER));
    for values in ["--parameter A=1 Key=hunter2", "--parameter Key hunter2", "--parameter hunter2"] {
        let outcome = scene.run(&words(&format!("render --template web.yaml --size 16 --out out --json {values}")));
        assert!(!format!("{:?}", outcome.assert_exit(2)).contains(SECRET), "{values}");
    }
}

#[test]
fn render_refuses_a_neighbours_unversioned_secret_as_resize_does() {
    let script = "      UserData: {'Fn::Base64': !Sub '${Server} {{resolve:secretsmanager:db}}'}\n";
    let scene = Scene::new(&format!("{SERVER}{}{script}", worker("8")));
    scene.refuses("resize --resource Server --size 16", "dynamic_reference", &["Worker"]);
    scene.save("web.yaml", before(&scene.fixture));
    let outcome = scene.run(&words("render --template web.yaml --resource Server --size 16 --out out")).assert_exit(3);
    assert_mentions(&outcome.stderr, &["restart Worker", "rotated"]);
}
