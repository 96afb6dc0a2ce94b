use serde_json::json;

use super::{parse, value};
use crate::template::{Patch, Scope, Value, dynamic_references, freeze, references};

fn listed(text: &str) -> Vec<String> {
    let found = references(&value(text)).into_iter();
    found.map(|r| format!("{:?} {} {} {}", r.form, r.target, r.attribute.unwrap_or("-".into()), r.path)).collect()
}

fn frozen(text: &str, literal: impl Into<Value>) -> String {
    let template = parse(text);
    let literal = literal.into();
    let to_web = references(template.value()).into_iter().filter(|reference| reference.target == "Web");
    let literals: Vec<_> = to_web.map(|reference| (reference, literal.clone())).collect();
    template.apply(&freeze(template.value(), &literals)).unwrap().text().to_owned()
}

#[test]
fn every_form_of_reference_is_found() {
    let text = "
Globals: {A: !Ref Web, B: !Ref 'AWS::Region'}
Resources:
  R:
    DependsOn: [Web]
    P:
      DependsOn: NotAResource
      G: [!GetAtt Db.Endpoint.Port, !GetAtt [Web, !Ref Name]]
      S: !Sub ['${Web} ${Web} ${!Db} ${Own} ${Web.Ip}', {Own: !Ref Db}]
  Fn::ForEach::L: [X, [a], {'R${X}': {DependsOn: Web, P: [!Ref X, !Sub '${X}${Web}']}}]
";
    let expected = [
        "Ref Web - Globals.A",
        "DependsOn Web - Resources.R.DependsOn[0]",
        "GetAtt Db Endpoint.Port Resources.R.P.G[0]",
        "GetAtt Web - Resources.R.P.G[1]",
        "Ref Name - Resources.R.P.G[1].Fn::GetAtt[1]",
        "Sub Web - Resources.R.P.S.Fn::Sub[0]",
        "Sub Web Ip Resources.R.P.S.Fn::Sub[0]",
        "Ref Db - Resources.R.P.S.Fn::Sub[1].Own",
        "DependsOn Web - Resources.Fn::ForEach::L[2].R${X}.DependsOn",
        "Sub Web - Resources.Fn::ForEach::L[2].R${X}.P[1].Fn::Sub",
    ];
    assert_eq!(listed(text), expected);
}

#[test]
fn freezing_puts_literals_in_place() {
    let text = "a: !Ref Web\nb: !Sub ${Web}/${ Web.Ip }/${!Web}/${Webs}\nc: !Sub ['${Web}', {Web: !Ref Web}]\n";
    assert_eq!(frozen(text, "i-1"), "a: i-1\nb: !Sub i-1/i-1/${!Web}/${Webs}\nc: !Sub ['${Web}', {Web: i-1}]\n");
}

#[test]
fn freezing_drops_dependencies() {
    let text =
        "Resources:\n  A: {T: 1, DependsOn: Web}\n  B: {T: 1, DependsOn: [Web, Web]}\n  C: {DependsOn: [Web, A]}\n";
    assert_eq!(frozen(text, Value::Null), "Resources:\n  A: {T: 1}\n  B: {T: 1}\n  C: {DependsOn: [A]}\n");
}

#[test]
fn a_frozen_literal_never_becomes_a_variable() {
    for (sub, literal, meaning) in [("${Web}", "${X}", "${X}"), ("$${Web}", "{X}", "${X}"), ("${Web}{X}", "$", "${X}")]
    {
        let root = value(&frozen(&format!("a: !Sub '{sub}'"), literal));
        assert_eq!(Scope::default().text(&root, &root["a"]).as_deref(), Some(meaning));
    }
}

#[test]
fn dynamic_references_are_split_into_their_fields() {
    let arn = "arn:aws:ssm:eu-west-1:111122223333:parameter/a";
    for (text, service, name, version) in [
        ("{{resolve:ssm:/a/b}}", "ssm", "/a/b", None),
        ("{{resolve:ssm-secure:a:3}}", "ssm-secure", "a", Some("3")),
        ("{{resolve:ssm:/${AWS::Region}/${Name}}}", "ssm", "/${AWS::Region}/${Name}", None),
        (&format!("{{{{resolve:ssm:{arn}:2}}}}"), "ssm", arn, Some("2")),
        ("{{resolve:secretsmanager:db:SecretString:password}}", "secretsmanager", "db", None),
        ("{{resolve:secretsmanager:db::::v1}}", "secretsmanager", "db", Some("v1")),
    ] {
        let found = dynamic_references(&json!({"a": [format!("{{{{resolve:open {text}}} and {text}")]}));
        let fields: Vec<_> = found.iter().map(|r| (&*r.text, &*r.service, &*r.name, r.version.as_deref())).collect();
        assert_eq!(fields, [(text, service, name, version); 2]);
        assert_eq!(found[0].path.to_string(), "a[0]");
    }
}

#[test]
fn a_dynamic_reference_may_be_joined_from_parts() {
    let found = dynamic_references(&value("a: !Join ['', ['{{resolve:ssm:/', !Ref Env, '}}', '{{resolve:ssm:b}}']]"));
    let found: Vec<_> = found.iter().map(|reference| format!("{} {}", reference.path, reference.name)).collect();
    assert_eq!(found, ["a /${Env}", "a.Fn::Join[1][3] b"]);
}

#[test]
fn a_patch_is_small_even_for_one_long_line() {
    for separator in [",\n", ","] {
        let from = (0..2000).map(|n| format!("\"key{n}\": {n}")).collect::<Vec<_>>().join(separator);
        let to = from.replace(": 7,", ": 8,").replace(": 1990,", ": é,");
        let patch = Patch::between(&from, &to);
        assert!(serde_json::to_string(&patch).unwrap().len() < 150);
        assert_eq!(patch.apply(&from), Some(to));
    }
}

#[test]
fn a_patch_refuses_another_text_and_damage() {
    let patch = Patch::between("é\nb\n", "é\nc");
    assert_eq!(patch.apply("è\nb\n"), None);
    for hunk in [json!([1, 0, ""]), json!([usize::MAX, 1, ""]), json!([3, usize::MAX, ""]), json!([3, 2, "d"])] {
        let mut damaged = serde_json::to_value(&patch).unwrap();
        damaged["hunks"][0] = hunk;
        assert_eq!(serde_json::from_value::<Patch>(damaged).unwrap().apply("é\nb\n"), None);
    }
}
