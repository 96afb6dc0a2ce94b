//! The volume first, the volume only, and `sync` afterwards.

use serde_json::json;

use super::fixtures::{ATTACHMENT, HOW_TO, SERVER, sized};
use super::scene::{ROOT, Scene, assert_mentions, before, each, words};
use super::stopping::RESIZE;

impl Scene {
    fn modifications(&self) -> usize {
        self.disk(ROOT)["modifications"].as_array().unwrap().len()
    }
}

#[test]
fn volume_first_modifies_before_any_stack_operation() {
    let scene = Scene::new(SERVER);
    let baseline = scene.baseline();
    scene.hold("ExecuteChangeSet", 1);
    drop(scene.run_until_held(&words(&format!("{RESIZE} --volume-first"))).unwrap());
    assert_eq!((scene.disk(ROOT)["size"].take(), scene.operations()), (json!(16), 0));
    scene.control("clear-faults", json!({}));
    scene.run(&["resume"]).assert_exit(0);
    baseline.assert_promises(&["Server"]);
    scene.assert_edited();
}

#[test]
fn volume_only_works_on_a_broken_stack_and_sync_updates_it_later() {
    let scene = Scene::new(HOW_TO);
    let force = |status| scene.control("stack-status", json!({"stack": "web", "status": status}));
    force("UPDATE_ROLLBACK_FAILED");
    assert_mentions(&scene.expect(0, "resize --size 16 --volume-only")["next_command"], &["cfn-inplace sync"]);
    assert_eq!((scene.disk(ROOT)["size"].take(), scene.stored()), (json!(16), before(HOW_TO)));
    force("UPDATE_ROLLBACK_COMPLETE");
    scene.edits("sync");
    assert_eq!(scene.modifications(), 1);
    scene.changes_nothing(0, "nothing_to_do", "sync");
}

#[test]
fn volume_only_works_where_the_template_is_refused() {
    let scene = Scene::new(&format!("Transform: HouseStyle\n{SERVER}      UserData: !Base64 é\n"));
    scene.expect(0, "resize --size 16 --volume-only");
    assert_eq!((scene.disk(ROOT)["size"].take(), scene.operations()), (json!(16), 0));
}

#[test]
fn the_template_catches_up_without_a_modification() {
    each([("sync", ()), ("resize --size 16", ())], |line, ()| {
        let scene = Scene::new(HOW_TO);
        scene.modify_by_hand(&[("Size", "16")]);
        scene.edits(line);
        assert_eq!(scene.modifications(), 1);
    });
}

#[test]
fn a_resize_records_what_else_was_changed_by_hand() {
    let scene = Scene::new(&sized("<<8|16>>\n            VolumeType: <<gp2|gp3>>"));
    scene.modify_by_hand(&[("Size", "12"), ("VolumeType", "gp3")]);
    scene.edits("resize --size 16");
}

#[test]
fn sync_records_an_instance_type() {
    let parameter = "Parameters:\n  Kind: {Type: String, Default: <<t3.micro|m7i.large>>, AllowedValues: [t3.micro<<|, m7i.large>>]}\n";
    let cases = [
        ("a literal", sized("8").replace("t3.micro", "<<t3.micro|m7i.large>>")),
        ("a parameter", parameter.to_owned() + &sized("8").replace("t3.micro", "!Ref Kind")),
    ];
    each(cases, |_, fixture| {
        let scene = Scene::new(&fixture);
        scene.control("drift", json!({"id": scene.id("Server"), "instance_type": "m7i.large"}));
        scene.edits("sync");
        assert_eq!(scene.modifications(), 0);
    });
}

#[test]
fn sync_records_a_volume_resource_without_modifying_it_again() {
    let scene = Scene::new(&(sized("8") + &ATTACHMENT.replace("Size: 10", "Size: <<10|30>>"))).targeting(&["Data"]);
    scene.expect(0, "resize --device sdf --size 30 --volume-only");
    scene.settle();
    scene.edits("sync");
    assert_eq!(scene.disk("/dev/sdf")["modifications"].as_array().unwrap().len(), 1);
}

#[test]
fn volume_first_points_to_sync_if_the_stack_then_fails() {
    let scene = Scene::new(SERVER);
    scene.control("fail-operation", json!({}));
    assert_mentions(&scene.expect(1, "resize --size 16 --volume-first")["next_command"], &["cfn-inplace sync"]);
    scene.edits("sync");
}

#[test]
fn an_aborted_sync_says_that_the_template_is_still_behind() {
    let scene = Scene::new(SERVER);
    scene.modify_by_hand(&[("Size", "16")]);
    scene.kill_after("protect", "sync --stack web --yes");
    assert_eq!(scene.run(&["abort", "--json"]).assert_exit(0).json()["next_command"], "cfn-inplace sync --stack web");
}
