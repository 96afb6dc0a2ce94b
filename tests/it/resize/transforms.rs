//! Templates that CloudFormation processes first.

use super::fixtures::{SERVER, holder};
use super::scene::{ROOT, Scene, before, each};

const EXTENSIONS: &str = "Transform: AWS::LanguageExtensions\n";
const LOOP: &str = "  Fn::ForEach::Notes:
    - Name
    - [A, B]
    - Note${Name}:
        Type: AWS::SSM::Parameter
        Properties: {Type: String, Value: !Sub '${Name} ${Server.PrivateIp}'}
";
const FUNCTION: &str = "  Function:
    Type: AWS::Serverless::Function
    Properties:
      Runtime: python3.13
      Handler: index.handler
      InlineCode: pass
      Environment: {Variables: {SERVER: !Ref Server}}
";

fn fixtures() -> [(&'static str, String); 4] {
    let sam = "Transform: AWS::Serverless-2016-10-31\n";
    let globals = "Globals:\n  Function:\n    Environment: {Variables: {IP: !GetAtt Server.PrivateIp}}\n";
    [
        ("ToJsonString", format!("{EXTENSIONS}{SERVER}{}", holder("Note", "{'Fn::ToJsonString': {Id: !Ref Server}}"))),
        ("ForEach", format!("{EXTENSIONS}{SERVER}{LOOP}")),
        ("SAM", format!("{sam}{SERVER}{FUNCTION}")),
        ("SAM globals", format!("{sam}{globals}{SERVER}{FUNCTION}")),
    ]
}

#[test]
fn the_original_is_edited() {
    each(fixtures(), |_, fixture| drop(Scene::new(&fixture).grows("")));
}

#[test]
fn a_refused_trial_import_undoes_the_run_before_release() {
    each(fixtures(), |_, fixture| {
        let scene = Scene::new(&fixture);
        scene.switch("import_under_transform", "refused");
        assert_eq!(scene.expect(1, "resize --size 16")["error"]["code"], "import_unproven");
        assert!(!scene.sandbox.stack("web")["events"].to_string().contains("DELETE_SKIPPED"));
        assert_eq!(scene.stored(), before(&fixture));
        assert_eq!(scene.disk(ROOT)["size"], 8);
    });
}

#[test]
fn what_has_no_place_in_the_original_is_refused() {
    let made_up = LOOP.replace("[A, B]", "[Server]").replace("!Sub '${Name} ${Server.PrivateIp}'", "{Ref: !Ref Name}");

    let cases = [
        ("Server", format!("{EXTENSIONS}{SERVER}{made_up}")),
        ("HouseStyle", format!("Transform: HouseStyle\n{SERVER}")),
    ];
    each(cases, |phrase, fixture| Scene::new(&fixture).refuses("resize --size 16", "unsupported", &[phrase]));
}
