use serde_json::json;

use super::{at, value};
use crate::template::{Scope, Value, differences, expand_loops, parameters_behind};

const TEMPLATE: &str = "
Parameters:
  Env: {Type: String}
  Zones: {Type: 'List<AWS::EC2::AvailabilityZone::Name>'}
  Secret: {Type: String, Default: unused}
Mappings:
  Sizes: {prod: {root: 50, again: !FindInMap [Sizes, prod, again]}}
Conditions:
  Prod: !Equals [!Ref Env, prod]
  Dev: !Not [!Condition Prod]
  Unknown: !Equals [!Ref Secret, x]
  Either: !Or [!Condition Unknown, !Condition Prod]
  Both: !And [!Condition Unknown, !Condition Dev]
  Open: !And [!Condition Unknown, !Condition Prod]
  Cycle: !Not [!Condition Cycle]
  Typed: !Equals [true, 'true']
Nested: !If [Prod, !If [Dev, 1, 2], 3]
Stuck: !If [Prod, !If [Unknown, 1, 2], 3]
";

fn scope() -> Scope {
    let pairs = |pairs: &[(&str, &str)]| pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    Scope {
        parameters: pairs(&[("Env", "prod"), ("Zones", "a, b"), ("AWS::Region", "eu-west-1")]),
        physical_ids: pairs(&[("Web", "i-1")]),
        attributes: [(("Db".into(), "Endpoint.Port".into()), "5432".into())].into(),
        exports: pairs(&[("prod-vpc", "vpc-1")]),
    }
}

fn eval(expression: &str) -> Option<Value> {
    scope().eval(&value(TEMPLATE), &value(expression))
}

#[test]
fn functions_give_their_values() {
    for (expression, expected) in [
        ("!Ref Web", json!("i-1")),
        ("!Ref Zones", json!(["a", "b"])),
        ("!GetAtt Db.Endpoint.Port", json!("5432")),
        ("!GetAtt [Db, Endpoint.Port]", json!("5432")),
        ("!Sub '${AWS::Region} ${Db.Endpoint.Port} ${!Web} $Web ${'", json!("eu-west-1 5432 ${Web} $Web ${")),
        ("!Sub ['${Web}-${Env}', {Web: 7}]", json!("7-prod")),
        ("!Join [-, [1, !Ref 'AWS::NoValue', !Ref Env]]", json!("1-prod")),
        ("!Select ['1', !Split [/, a/b]]", json!("b")),
        ("!Select [1, [!Ref Secret, b]]", json!("b")),
        ("!FindInMap [Sizes, !Ref Env, root]", json!(50)),
        ("!FindInMap [Sizes, dev, root, {DefaultValue: 8}]", json!(8)),
        ("!If [Prod, 1, !Ref Secret]", json!(1)),
        ("!If [Unknown, prod, !Ref Env]", json!("prod")),
        ("!Base64 hi", json!("aGk=")),
        ("{Fn::ImportValue: !Sub '${Env}-vpc'}", json!("vpc-1")),
        ("!Cidr [10.0.0.0/16, 2, 8]", json!(["10.0.0.0/24", "10.0.1.0/24"])),
        ("!Cidr ['2001:db8::/56', 2, 64]", json!(["2001:db8::/64", "2001:db8:0:1::/64"])),
        ("{Fn::Length: !Ref Zones}", json!(2)),
        ("{Fn::ToJsonString: {a: !Ref Env}}", json!(r#"{"a":"prod"}"#)),
        ("!Ref AWS::NoValue", json!(null)),
        ("{a: !If [Dev, 1, !Ref 'AWS::NoValue'], b: 2}", json!({"b": 2})),
    ] {
        assert_eq!(eval(expression), Some(expected), "{expression}");
    }
}

#[test]
fn what_is_unknown_or_malformed_has_no_value() {
    for expression in [
        "!Ref Secret",
        "[1, !Sub '${Web.PublicIp}']",
        "!If [Unknown, 1, 2]",
        "!If [Prod, 1]",
        "!GetAZs ''",
        "!Select [2, [a, b]]",
        "!Select [1, [!If [Unknown, a, !Ref 'AWS::NoValue'], b]]",
        "!FindInMap [Sizes, dev, root]",
        "!FindInMap [Sizes, !Ref Secret, root, {DefaultValue: 8}]",
        "!FindInMap [Sizes, prod, again]",
        "!Cidr [10.0.0.0/24, 2, 8]",
        "{a: 1, Fn::Transform: {Name: Macro}}",
    ] {
        assert_eq!(eval(expression), None, "{expression}");
    }
}

#[test]
fn a_string_that_doubles_at_each_level_is_given_up() {
    let doubling = (0..40).fold(json!("x"), |inner, _| json!({"Fn::Sub": ["${a}${a}", {"a": inner}]}));
    assert_eq!(scope().text(&json!({}), &doubling), None);
}

#[test]
fn conditions_have_three_values() {
    let root = value(TEMPLATE);
    let names = ["Prod", "Dev", "Unknown", "Either", "Both", "Open", "Cycle", "Typed", "Absent"];
    let expected = [Some(true), Some(false), None, Some(true), Some(false), None, None, Some(true), None];
    assert_eq!(names.map(|name| scope().condition(&root, name)), expected);
}

#[test]
fn a_long_chain_of_conditions_does_not_overflow_the_stack() {
    let chain = (0..20_000).map(|n| (format!("C{n}"), json!({"Condition": format!("C{}", n + 1)})));
    let root = json!({"Conditions": chain.collect::<Value>()});
    assert_eq!(scope().condition(&root, "C0"), None);
    assert!(parameters_behind(&root, &json!({"Condition": "C0"})).is_empty());
}

#[test]
fn follow_takes_the_active_branch() {
    let root = value(TEMPLATE);
    assert_eq!(scope().follow(&root, &at("Nested")), Ok(at("Nested.Fn::If.1.Fn::If.2")));
    assert_eq!(scope().follow(&root, &at("Stuck")), Err("Unknown".into()));
    assert_eq!(scope().follow(&root, &at("Absent")), Ok(at("Absent")));
}

#[test]
fn parameters_are_found_through_conditions() {
    let behind = |node| Vec::from_iter(parameters_behind(&value(TEMPLATE), &value(node)));
    assert_eq!(behind("!If [Both, !Ref Web, !Sub '${Zones}']"), ["Env", "Secret", "Zones"]);
    assert_eq!(behind("{Condition: Dev, Type: X}"), ["Env"]);
    assert!(behind("!If [Cycle, 1, 2]").is_empty());
}

#[test]
fn loops_are_written_out() {
    let looped = "
Parameters: {Zones: {Type: CommaDelimitedList}}
Resources:
  Fn::ForEach::Outer:
    - Z
    - !Ref Zones
    - Fn::ForEach::Inner:
        - Net
        - [1.0/8]
        - R${Z}&{Net}:
            DependsOn: Web${Z}
            P: [!Ref Net, !Sub '${Z}-${Env}', !GetAtt [!Sub 'Web${Z}', Ip], {Ref: !Sub 'Web${Z}'}]
";
    let resource = |zone: &str| {
        let web = format!("Web{zone}");
        let sub = format!("{zone}-${{Env}}");
        json!({"DependsOn": web, "P": ["1.0/8", {"Fn::Sub": sub}, {"Fn::GetAtt": [web, "Ip"]}, {"Ref": web}]})
    };
    let expanded = expand_loops(&value(looped), &scope()).unwrap();
    assert_eq!(expanded["Resources"], json!({"Ra108": resource("a"), "Rb108": resource("b")}));
    assert_eq!(expand_loops(&value(looped), &Scope::default()), None);
    assert_eq!(expand_loops(&value("Fn::ForEach::Twice: [X, [a, b], {Same: 1}]"), &scope()), None);
}

#[test]
fn differences_ignore_spelling() {
    let left = value("{a: 8, b: !GetAtt A.B.C, c: [1, 2], d: {x: 1}, e: !Ref A, f: ~}");
    let right = value("{b: !GetAtt [A, B.C], a: '8', c: [1, 3, 4], d: {w: 1}, e: !Sub A, f: []}");
    assert_eq!(differences(&left, &right), ["c.1", "c.2", "d.x", "d.w", "e", "f"].map(at));
}
