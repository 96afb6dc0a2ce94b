use super::*;

const MAPPING: &str = "        - DeviceName: /dev/sdf
          Ebs:
            VolumeSize: 50
            VolumeType: gp3
            DeleteOnTermination: false
";

fn with_mapping() -> String {
    TEMPLATE.replace("Outputs:\n", &format!("{MAPPING}Outputs:\n"))
}

#[test]
fn a_disk_is_attached_and_written_into_the_template_once() {
    let sandbox = deployed(TEMPLATE);
    let baseline = sandbox.baseline();
    let report = run(&sandbox, "add-volume", &["--size", "50"]).assert_exit(0).json();

    let disk = disk(&sandbox, "/dev/sdf");
    assert_eq!(report["new_volumes"]["Web /dev/sdf"], disk["id"]);
    assert_eq!((&disk["size"], &disk["tags"]), (&json!(50), &json!({"Team": "shop"})));
    assert_eq!(stored(&sandbox), with_mapping());
    baseline.assert_promises(&["Web"]);

    let again = run(&sandbox, "add-volume", &["--size", "50", "--device", "/dev/sdf"]).assert_exit(0).json();
    assert_eq!(again["status"], "nothing_to_do");
    assert_eq!(volume_count(&sandbox), 2);
}

#[test]
fn encryption_and_delete_on_termination_are_as_declared() {
    let sandbox = deployed(TEMPLATE);
    run(&sandbox, "add-volume", &["--size", "5", "--encrypted", "--delete-on-termination"]).assert_exit(0);
    let disk = disk(&sandbox, "/dev/sdf");
    assert_eq!((&disk["encrypted"], &disk["attachment"]["delete_on_termination"]), (&json!(true), &json!(true)));
    assert!(stored(&sandbox).contains("DeleteOnTermination: true\n            Encrypted: true\n"));
}

#[test]
fn a_name_in_use_or_an_impossible_disk_is_refused() {
    let sandbox = deployed(TEMPLATE);
    for (args, code) in [
        (["--size", "5", "--device", "/dev/sda"], "device_taken"),
        (["--size", "5", "--device", "/dev/nvme1n1"], "device_taken"),
        (["--size", "5", "--type", "st1"], "out_of_limits"),
        (["--size", "5", "--type", "io2"], "out_of_limits"),
    ] {
        assert_eq!(refusal(&sandbox, "add-volume", &args)["code"], code, "{args:?}");
    }
    assert_eq!(volume_count(&sandbox), 1);
}

#[test]
fn an_abort_deletes_a_disk_that_was_never_attached() {
    let sandbox = deployed(TEMPLATE);
    let baseline = sandbox.baseline();
    abort_after(&sandbox, "CreateVolume", "add-volume", &["--size", "50"]);
    assert!(sandbox.writes().contains(&"DeleteVolume".to_owned()));
    assert_eq!((volume_count(&sandbox), stored(&sandbox)), (1, TEMPLATE.to_owned()));
    baseline.assert_promises(&["Web"]);
}

#[test]
fn an_abort_keeps_a_disk_that_was_attached() {
    let sandbox = deployed(TEMPLATE);
    let baseline = sandbox.baseline();
    abort_after(&sandbox, "AttachVolume", "add-volume", &["--size", "50"]);
    assert_eq!(disk(&sandbox, "/dev/sdf")["size"], 50);
    assert_eq!(stored(&sandbox), with_mapping());
    baseline.assert_promises(&["Web"]);
}

#[test]
fn a_snapshot_that_does_not_exist_is_refused() {
    let arguments = ["--size", "20", "--snapshot-id", "snap-0000000000000dead"];
    assert_eq!(refusal(&deployed(TEMPLATE), "add-volume", &arguments)["code"], "snapshot_failed");
}
