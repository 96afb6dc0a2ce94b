//! The shapes of template that must come back byte for byte.

use serde_json::json;

use super::fixtures::{AMI, ATTACHMENT, SERVER, by_parameter, holder, sized, worker};
use super::scene::{Scene, after, assert_mentions, before, each};
use crate::support::Sandbox;

const REFERENCES: &str = r#"  Short:
    Type: Example::Inert::Thing
    DependsOn: Server
    Metadata: {Owner: !Ref Server}
    Properties:
      Ref: !Ref Server # a comment
      Quoted: !Ref 'Server'
      Dotted: !GetAtt Server.PrivateIp
      Listed: !GetAtt [Server, PrivateDnsName]
      BlockListed: !GetAtt
        - Server
        - AvailabilityZone
      Sub: !Sub "${Server} ${Server.PublicIp} ${!Server} ${AWS::Region}"
      Variables: !Sub ['${Id}:${Server.InstanceId}', {Id: !Ref Server}]
      Shadowed: !Sub ['${Server}', {Server: other}]
      Script:
        Fn::Base64: !Sub |
          #!/bin/sh
          ping ${Server.PrivateIp}
      Folded: !Sub >-
        on ${Server}
        in ${Server.AvailabilityZone}
      Joined: !Join [',', [!Ref Server, !GetAtt Server.PublicDnsName]]
  Long:
    Type: Example::Inert::Thing
    DependsOn:
      - Short
      - Server
    Properties:
      Ref:
        Ref: Server
      Flow: {Ref: Server}
      Dotted:
        Fn::GetAtt: Server.PrivateIp
      Listed: {"Fn::GetAtt": [Server, VpcId]}
      Items:
      - Ref: Server
      - Fn::Sub: ${Server}
  Flow: {Type: Example::Inert::Thing, DependsOn: [Server], Properties: {Id: !Ref Server}}
Outputs:
  Id: {Value: !Ref Server}
  Address:
    Value: !GetAtt Server.PrivateIp
    Export: {Name: !Sub '${AWS::StackName}-address'}
"#;

const JSON: &str = r#"{
  "Parameters": {"Size": {"Type": "Number", "Default": "<<8|16>>"}},
  "Resources": {
    "Address": {"Type": "AWS::EC2::EIP", "DependsOn": ["Server"], "Properties": {"InstanceId": {"Ref": "Server"}}},
    "Server": {
      "Type": "AWS::EC2::Instance",
      "Properties": {
        "ImageId": "ami-0123456789abcdef0",
        "BlockDeviceMappings": [{"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": {"Ref": "Size"}}}]
      }
    }
  },
  "Outputs": {
    "Ip": {"Value": {"Fn::GetAtt": ["Server", "PrivateIp"]}},
    "Url": {"Value": {"Fn::Sub": "http:\/\/${Server.PrivateDnsName}/\u0041"}}
  }
}
"#;

#[test]
fn every_form_of_reference_is_frozen_and_thawed() {
    let scene = Scene::new(&format!("{SERVER}{ATTACHMENT}{REFERENCES}"));
    scene.deploy("user", &format!("Resources:\n{}", holder("Imported", "!ImportValue web-address")), &[]);
    scene.grows("");
}

#[test]
fn sizes_and_styles() {
    let number = "{Type: Number, Default: 8}";
    let shared = |rest: &str| by_parameter(number).replace("!Ref Size", "<<!Ref Size|16>>") + rest;
    let policy = |lines: &str| SERVER.replace("    Properties:", &format!("{lines}    Properties:"));
    let cases = [
        ("alone", SERVER.to_owned()),
        ("JSON", JSON.to_owned()),
        ("JSON on one line", JSON.replace(['\n', ' '], "")),
        ("JSON with tabs and CRLF", JSON.replace("  ", "\t").replace('\n', "\r\n")),
        ("CRLF", format!("{SERVER}{REFERENCES}").replace('\n', "\r\n")),
        ("no final newline", SERVER.trim_end().to_owned()),
        ("indented by four", SERVER.replace("  ", "    ").replace("- ", "-   ")),
        ("document markers", format!("---\n{SERVER}...\n")),
        ("single quotes", sized("'<<8|16>>' # GiB")),
        ("double quotes", sized("\"<<8|16>>\"")),
        ("duplicate keys", sized("4\n            VolumeSize: <<8|16>>")),
        ("a script ends the file", format!("{SERVER}      UserData:\n        Fn::Base64: |\n          echo hi")),
        ("a kept script ends the file", format!("{SERVER}{}", holder("Last", "|+\n        text\n"))),
        ("a string parameter", by_parameter("{Type: String, Default: '<<8|16>>'}")),
        ("a parameter that a sibling shares", shared(&worker("!Ref Size"))),
        ("a parameter that a resource shares", shared(&holder("Note", "!Sub ${Size} GiB"))),
        ("a parameter that a tag shares", shared("      Tags: [{Key: Size, Value: !Ref Size}]\n")),
        ("a parameter that an export shares", shared("Outputs:\n  Size: {Value: !Ref Size, Export: {Name: size}}\n")),
        ("a parameter that an output shows", shared("Outputs:\n  Size: {Value: !Ref Size}\n")),
        (
            "a parameter that a rule checks",
            shared("Rules:\n  Small: {Assertions: [Assert: !Equals [!Ref Size, '8']]}\n"),
        ),
        ("mappings without a volume", format!("{SERVER}        - {{DeviceName: /dev/sdb, VirtualName: ephemeral0}}\n")),
        ("its own policies", policy("    DeletionPolicy: Delete\n    UpdateReplacePolicy: Delete # really\n")),
        ("Metadata and a signal", policy("    Metadata: {A: b}\n    CreationPolicy: {ResourceSignal: {Count: 1}}\n")),
        ("its own DependsOn", policy("    DependsOn: Note\n") + &holder("Note", "text")),
    ];
    each(cases, |_, fixture| drop(Scene::new(&fixture).grows("--resource Server")));
}

#[test]
fn a_secret_keeps_its_value_and_is_never_shown_or_saved() {
    let fixture = format!(
        "Parameters:\n  Secret: {{Type: String, NoEcho: true, Default: unused}}\n{SERVER}      \
         UserData: {{'Fn::Base64': !Sub 'login ${{Secret}}'}}\n{}",
        holder("Copy", "!Ref Secret")
    );
    let scene = Scene::with(Sandbox::empty(), &fixture, &[("Secret", "hunter2-hunter2")], &[]);
    let mut seen = scene.grows("").to_string();
    assert_eq!(scene.parameter("Secret"), "hunter2-hunter2");
    let mut paths = vec![scene.home().join("state")];
    while let Some(path) = paths.pop() {
        match std::fs::read_dir(&path) {
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => seen += &std::fs::read_to_string(path).unwrap(),
        }
    }
    assert_mentions(&seen, &[AMI]);
    assert!(!seen.contains("hunter2") && !seen.contains("bG9naW4gaHVudGVy"), "the secret, plain or in base64");
}

#[test]
fn a_secret_size_grows_too() {
    let fixture = by_parameter("{Type: Number, NoEcho: true}");
    let scene = Scene::with(Sandbox::empty(), &fixture, &[("Size", "8")], &[]);
    scene.done("resize --size 16");
    assert_eq!(scene.disk("/dev/xvda")["size"], 16);
}

#[test]
fn text_outside_ascii_needs_the_source_and_then_survives() {
    let cases = [
        ("another resource", format!("{SERVER}{}", holder("Note", "注文 데이터 🙂"))),
        ("UserData", format!("{SERVER}      UserData: !Base64 echo é\n")),
        ("a tag", format!("{SERVER}      Tags: [{{Key: Name, Value: \"サーバー\"}}]\n")),
        ("an output", format!("{SERVER}Outputs:\n  Greeting: {{Value: héllo}}\n")),
        ("JSON", JSON.replace("\"ImageId\"", "\"Tags\": [{\"Key\": \"🙂\", \"Value\": \"é\"}], \"ImageId\"")),
    ];
    each(cases, |_, fixture| {
        let scene = Scene::new(&fixture);
        scene.refuses("resize --size 16", "non_ascii_template", &["--template"]);
        scene.save("source", before(&fixture));
        scene.grows("--template source --write");
        assert_eq!(scene.file("source"), after(&fixture));
    });
}

#[test]
fn a_source_that_differs_only_outside_ascii_is_found_out() {
    let scene = Scene::new(&format!("{SERVER}      UserData: !Base64 echo é\n"));
    scene.save("web.yaml", before(&scene.fixture).replace('é', "è"));
    scene.refuses("resize --size 16 --template web.yaml", "template_mismatch", &[]);
}

#[test]
fn a_real_question_mark_needs_no_source() {
    Scene::new(&format!("{SERVER}      UserData: !Base64 echo $?\n")).grows("");
}

#[test]
fn a_mangled_comment_is_a_warning() {
    let scene = Scene::new(&format!("# 日本語\n{SERVER}"));
    let reply = scene.done("resize --size 16");
    assert_eq!(scene.stored(), format!("# ???\n{}", after(SERVER)));
    assert_mentions(&reply["warnings"], &["--template"]);
}

#[test]
fn parameters_tags_and_topics_outside_ascii_are_never_sent_back() {
    let fixture = format!("Parameters:\n  Name: {{Type: String}}\n{SERVER}{}", holder("Note", "!Ref Name"));
    let more = [
        ("Tags.member.1.Key", "Team"),
        ("Tags.member.1.Value", "運用"),
        ("NotificationARNs.member.1", "arn:aws:sns:us-east-1:123456789012:events"),
    ];
    let scene = Scene::with(Sandbox::empty(), &fixture, &[("Name", "注文")], &more);
    scene.grows("");
    assert_eq!(scene.parameter("Name"), json!("注文"));
}
