//! The user's own files, as people save them.

use super::fixtures::{SERVER, by_parameter, holder, sized, worker};
use super::scene::{Scene, after, assert_mentions, before, each};

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

#[test]
fn a_source_keeps_its_encoding_and_line_ends() {
    type Save = fn(&str) -> Vec<u8>;
    let cases: [(_, Save); 5] = [
        ("BOM", |text| format!("\u{feff}{text}").into()),
        ("CRLF, deployed with LF", |text| text.replace('\n', "\r\n").into()),
        ("no final newline, deployed with one", |text| text.trim_end().into()),
        ("UTF-16LE", |text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes)),
        ("UTF-16BE", |text| utf16(text, u16::to_be_bytes)),
    ];
    let fixture = format!("# 注文 🙂\n{SERVER}{}", holder("Note", "데이터"));
    each(cases, |_, encode| {
        let scene = Scene::new(&fixture);
        scene.save("web.yaml", encode(&before(&fixture)));
        scene.done("resize --size 16 --template web.yaml --write");
        assert_eq!(std::fs::read(scene.home().join("web.yaml")).unwrap(), encode(&after(&fixture)));
        assert_eq!(scene.stored().trim_end(), after(&fixture).trim_end());
    });
}

#[test]
fn a_template_deployed_with_a_bom() {
    let scene = Scene::new(&format!("\u{feff}{SERVER}"));
    scene.save("web.yaml", before(&scene.fixture));
    scene.done("resize --size 16 --template web.yaml --write");
    assert_eq!(scene.file("web.yaml"), after(&scene.fixture));
}

#[test]
fn a_legacy_encoding_is_refused_with_the_way_out() {
    let scene = Scene::new(SERVER);
    let comment = b"# \x93\xfa\x96\x7b\x8c\xea\x82\xcc\x83\x52\x83\x81\x83\x93\x83\x67\x82\xc5\x82\xb7\n";
    scene.save("web.yaml", [comment, before(SERVER).as_bytes()].concat());
    let reply = scene.changes_nothing(3, "refused", "resize --size 16 --template web.yaml");
    assert_mentions(&reply["error"], &["line 1", "saved as UTF-8"]);
}

#[test]
fn an_anchor_in_the_source_does_not_carry_the_edit_to_a_sibling() {
    let scene = Scene::new(&format!("{SERVER}{}", worker("8")));
    scene.save("web.yaml", sized("&size 8") + &worker("*size"));
    scene.grows("--resource Server --template web.yaml --write");
    let read = |text: &str| serde_yaml::from_str::<serde_yaml::Value>(text).unwrap();
    assert_eq!(read(&scene.file("web.yaml")), read(&scene.stored()));
}

#[test]
fn parameters_files_in_each_form() {
    let cases = [
        ("AWS CLI", "[\r\n\t{\"ParameterKey\": \"Size\", \"ParameterValue\": \"<<8|16>>\"}\r\n]"),
        ("CodePipeline", "{\"Parameters\": {\"Other\": \"8\", \"Size\": \"<<8|16>>\"}, \"Tags\": {\"Size\": \"8\"}}\n"),
        ("Key=Value", "# sizes\nOtherSize=8\nSize=<<8|16>>\n"),
        ("Key=Value in JSON", "[\"Size=<<8|16>>\"]\n"),
    ];
    each(cases, |_, file| {
        let scene = Scene::new(&by_parameter("{Type: Number, Default: 8}"));
        scene.save("values", before(file));
        let plan = scene.changes_nothing(0, "planned", "resize --size 16 --parameters-file values --dry-run");
        assert_mentions(&plan["plan"]["edits"]["parameters_diff"], &["16"]);
        scene.grows("--parameters-file values --write");
        assert_eq!(scene.file("values"), after(file));
    });
}

#[cfg(unix)]
#[test]
fn a_write_keeps_the_mode_and_follows_a_link() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let scene = Scene::new(SERVER);
    let real = scene.home().join("real.yaml");
    scene.save("real.yaml", before(SERVER));
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&real, scene.home().join("web.yaml")).unwrap();
    scene.grows("--template web.yaml --write");
    assert_eq!(scene.file("real.yaml"), after(SERVER));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_parameters_file_shows_no_other_value_and_must_be_this_stacks() {
    let scene = Scene::new(&by_parameter("{Type: Number, Default: 8}"));
    scene.save("values", "Size=50\nPassword=hunter2\n");
    scene.refuses("resize --size 16 --parameters-file values", "bad_file", &["50"]);
    scene.save("values", "Size=8\nPassword=hunter2\n");
    assert!(!scene.grows("--parameters-file values").to_string().contains("hunter2"));
}
