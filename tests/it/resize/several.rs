//! Several volumes and instances in one run.

use serde_json::json;

use super::fixtures::{SERVER, by_parameter, sized, worker};
use super::scene::{ROOT, Scene, assert_mentions, each};

const BOTH: &str = "resize --resource Server --resource Worker --size 16";

fn pair(fixture: &str) -> Scene {
    Scene::new(fixture).targeting(&["Server", "Worker"])
}

#[test]
fn any_number_takes_four_operations() {
    let data = "        - {DeviceName: /dev/sdf, Ebs: {VolumeSize: <<20|50>>}}\n";
    let follows = "      UserData: {'Fn::Base64': !Sub 'join ${Server.PrivateIp}'}\n    DependsOn: Server\n";
    let typed = |kind: &str| format!("8\n            VolumeType: {kind}");
    let cases = [
        ("resize --device /dev/xvda=16 --device sdf=+30", format!("{SERVER}{data}")),
        (BOTH, format!("{SERVER}{}{follows}", worker("<<10|16>>"))),
        (BOTH, by_parameter("{Type: Number, Default: <<8|16>>}") + &worker("!Ref Size")),
        (
            "resize --all --from-type gp2 --type gp3 --throughput 125",
            sized(&typed("standard")) + &worker(&typed("gp2")),
        ),
    ];
    each(cases, |line, fixture| {
        let scene = pair(&fixture);
        if line.contains("--all") {
            scene.done(line);
            let types = ["Server", "Worker"].map(|name| scene.volume(&scene.id(name), ROOT)["volume_type"].take());
            assert_eq!(types, ["standard", "gp3"]);
        } else {
            scene.edits(line);
        }
        assert_eq!(scene.operations(), 4);
    });
}

#[test]
fn a_shared_parameter_cannot_hold_two_sizes() {
    let data = "        - {DeviceName: /dev/sdf, Ebs: {VolumeSize: !Ref Size}}\n";
    let scene = Scene::new(&(by_parameter("{Type: Number, Default: 8}") + data));
    scene.done("resize --device /dev/xvda=16 --device /dev/sdf=50");
    assert_eq!(json!([scene.disk(ROOT)["size"], scene.disk("/dev/sdf")["size"]]), json!([16, 50]));
}

#[test]
fn with_one_refused_the_template_is_true_to_each() {
    let literal = format!("{SERVER}{}", worker("8"));
    let shared = by_parameter("{Type: Number, Default: 8}") + &worker("!Ref Size");
    each([("Worker", literal), ("Worker", shared.clone()), ("Server", shared)], |refused, fixture| {
        let scene = pair(&fixture);
        scene.save("web.yaml", scene.stored());
        let root = |name: &str| scene.volume(&scene.id(name), ROOT);
        scene.control("volume", json!({"id": root(refused)["id"], "used": 4}));
        let reply = scene.expect(1, &format!("{BOTH} --template web.yaml --write"));
        assert_mentions(&reply["error"], &[refused]);
        for name in ["Server", "Worker"] {
            assert_eq!(root(name)["size"], if name == refused { 8 } else { 16 }, "{name}");
        }
        scene.assert_mappings_true();
        assert_eq!(scene.file("web.yaml"), scene.stored());
    });
}
