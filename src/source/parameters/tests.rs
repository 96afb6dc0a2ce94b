use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::{FileValues, ParametersFile};

fn values(pairs: &[(&str, &str)]) -> FileValues {
    pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

fn parse(text: &str) -> ParametersFile {
    ParametersFile::parse(text, None).unwrap_or_else(|error| panic!("{error:#} in:\n{text}"))
}

/// Each form, with `<<before|after>>` around what changes when Size becomes 16 and Type is added.
const FORMS: [&str; 20] = [
    "[\n  {\"ParameterKey\": \"Size\", \"ParameterValue\": \"<<8|16>>\"}<<|,\n  {\n    \
     \"ParameterKey\": \"Type\",\n    \"ParameterValue\": \"gp3\"\n  }>>\n]\n",
    r#"{"Parameters": {"Size": <<8|16, "Type": "gp3">>}, "Tags": {}}"#,
    r#"["Size=<<8|16", "Type=gp3>>"]"#,
    r#"["ParameterKey=Size,ParameterValue=<<8|16", "ParameterKey=Type,ParameterValue=gp3>>"]"#,
    "# prod\r\nSize = \"<<8|16>>\" \r\n<<|Type=gp3\r\n>>",
    "Size=<<8|16\nType=gp3>>",
    "Stage=prod Size=<<8|16 Type=gp3>> # the root\n",
    "\"Name=my server\" \\\n  Size=<<8|16 Type=gp3>>\n",
    "export Size='<<8|16>>'\n<<|Type=gp3\n>>",
    "ParameterKey=Zones,ParameterValue=a\\,b ParameterKey=Size,ParameterValue=<<8|16 \
     ParameterKey=Type,ParameterValue=gp3>>\n",
    r#"{"Size": "<<8|16", "Type": "gp3>>"}"#,
    "# prod\nSize: <<8|16>>  # GiB\n<<|Type: gp3\n>>",
    "template-file-path: ./web.yaml\nparameters:\n  Size: <<8|16\n  Type: gp3>>\ntags:\n  Size: 8\n",
    "template:\n  path: web.yaml\nparameters:\n  Vpc: !stack_output vpc.yaml::Id\n  Name: {{ var.name }}\n  \
     Size: <<'8'|'16'\n  Type: gp3>>\n",
    "version = 0.1\n[default.deploy.parameters]\n\
     parameter_overrides = \"Size=\\\"<<8|16\\\" Type=\\\"gp3>>\\\"\" # all\n",
    "[default.deploy.parameters]\r\nparameter_overrides = 'Stage=\"a b\" Size=<<8|16 Type=gp3>>'\r\n",
    "[default.deploy.parameters]\nparameter_overrides = [\n  \"Size=<<8|16\",\n  \"Type=gp3>>\",\n]\n",
    "[default.deploy.parameters]\nparameter_overrides = \"\"\"\n  Stage=prod\n  Size=<<8|16 Type=gp3>>\n\"\"\"\n",
    "[default.global.parameters]\nparameter_overrides = [\"Size=<<8|16\", \"Type=gp3>>\"]\n[prod.deploy.parameters]\n\
     parameter_overrides = \"Size=9\"\n",
    "version: 0.1\ndefault:\n  deploy:\n    parameters:\n      parameter_overrides:\n        - Size=<<8|16\n        \
     - Type=gp3>>\n",
];

#[test]
fn each_form_is_read_and_edited_in_place() {
    let marks = regex::Regex::new(r"(?s)<<([^|]*)\|(.*?)>>").unwrap();
    for form in FORMS {
        let before = marks.replace_all(form, "$1");
        let after = marks.replace_all(form, "$2");
        let file = parse(&before);
        assert_eq!(file.values()["Size"], "8", "{before}");
        assert_eq!(file.with(&values(&[("Size", "8")])).unwrap(), before);
        assert_eq!(file.with(&values(&[("Size", "16"), ("Type", "gp3")])).unwrap(), after);
    }
}

#[test]
fn a_value_ends_where_the_next_pair_begins() {
    for (text, expected) in [
        ("A=1 B=2", &[("A", "1"), ("B", "2")][..]),
        ("A= B=2", &[("A", ""), ("B", "2")]),
        ("A=my server\nB=run --with=x", &[("A", "my server"), ("B", "run --with=x")]),
        ("A=\"x B=2\" C='y z'", &[("A", "x B=2"), ("C", "y z")]),
        ("A=x\\ y B=a=b#c", &[("A", "x y"), ("B", "a=b#c")]),
        ("ParameterKey=A,ParameterValue=\"x,y\"\nParameterKey=B,UsePreviousValue=true", &[("A", "x,y")]),
        ("ParameterKey=A,ParameterValue=1,UsePreviousValue=false", &[("A", "1")]),
        (r#"["A=x B=2 # y"]"#, &[("A", "x B=2 # y")]),
        ("A: [x, 2]\nB: '{{resolve:ssm:/b}}'", &[("A", "x,2"), ("B", "{{resolve:ssm:/b}}")]),
    ] {
        assert_eq!(parse(text).values(), values(expected), "{text}");
    }
}

#[test]
fn what_another_tool_works_out_is_unknown_and_is_never_overwritten() {
    for text in [
        "A=$SIZE",
        "A=app-$ENV",
        "A=%SIZE%",
        "A=$env:SIZE",
        "A=${SIZE:-8}",
        "A=\"$(cat size)\"",
        "A: ${{ vars.SIZE }}",
        r##"{"Parameters": {"A": "#{variables.Size}"}}"##,
        r#"{"A": {"Fn::GetParam": ["Out", "out.json", "Size"]}}"#,
        "parameters:\n  A: !environment_variable SIZE",
        "parameters:\n  A:\n    - x\n    - !stack_output vpc.yaml::Id",
        "parameters:\n  A: {{ var.size }}",
    ] {
        let file = parse(text);
        assert_eq!((file.values().len(), Vec::from_iter(file.unknown())), (0, vec!["A".to_owned()]), "{text}");
        assert!(file.with(&values(&[("A", "16")])).unwrap_err().to_string().contains("another tool"));
    }
}

#[test]
fn use_previous_value_gives_way_to_a_value() {
    for (before, after) in [
        (
            r#"[{"ParameterKey": "Size", "UsePreviousValue": true}]"#,
            r#"[{"ParameterKey": "Size", "ParameterValue": "16"}]"#,
        ),
        ("ParameterKey=Size,UsePreviousValue=true\n", "ParameterKey=Size,ParameterValue=16\n"),
    ] {
        assert!(parse(before).values().is_empty());
        assert_eq!(parse(before).with(&values(&[("Size", "16")])).unwrap(), after);
    }
}

#[test]
fn an_environment_of_sam_is_chosen_by_name_and_gains_overrides() {
    let text = "[dev.deploy.parameters]\nstack_name = \"dev\"\n\n[prod.global.parameters]\nstack_name = \"prod\"\n";
    let error = ParametersFile::parse(text, None).unwrap_err().to_string();
    assert!(error.contains("--config-env") && error.contains("dev, prod"), "{error}");
    let size = values(&[("Size", "16")]);
    let dev = ParametersFile::parse(text, Some("dev")).unwrap();
    assert_eq!(dev.with(&FileValues::new()).unwrap(), text);
    assert_eq!(dev.with(&size).unwrap(), text.replace("\"dev\"\n", "\"dev\"\nparameter_overrides = \"Size=16\"\n"));
    let prod = ParametersFile::parse(text, Some("prod")).unwrap();
    assert_eq!(prod.stack_name(), Some("prod"));
    assert_eq!(
        prod.with(&size).unwrap(),
        format!("{text}\n[prod.deploy.parameters]\nparameter_overrides = \"Size=16\"\n")
    );
    assert!(ParametersFile::parse("Size=8", Some("dev")).is_err());
}

#[test]
fn an_undeclared_key_is_named_with_the_nearest_unless_it_may_be_a_secret() {
    let root = json!({"Parameters": {"DiskSize": {}, "Password": {"NoEcho": true}}});
    let text = "DiskSzie=60\nOther=1\nPassword=a b=c hunter2=d\nDiskSiz=1";
    let said = parse(text).undeclared("prod.txt", &root).unwrap().join("\n");
    assert!(said.contains("prod.txt gives DiskSzie, which the template does not declare. Did you mean DiskSize?"));
    assert!(said.contains("gives Other, which the template does not declare.\n") && said.contains("gives DiskSiz,"));
    assert!(!said.contains("hunter2"), "{said}");
}

#[test]
fn a_value_that_swallows_another_parameter_is_refused() {
    let root = json!({"Parameters": {"A": {}, "Size": {}}});
    for (text, is_refused) in [
        ("A=hunter2,Size=60", true),
        ("A=hunter2;Size=60", true),
        ("\"A=hunter2 Size=60\"", true),
        ("[\"A=hunter2 Size=60\"]", true),
        ("ParameterKey=A,ParameterValue=hunter2,ParameterKey=Size,ParameterValue=60", true),
        ("A=OU=x,DC=corp", false),
        ("A=\"x,Size=60\"", false),
    ] {
        let problem = parse(text).undeclared("prod.txt", &root).err();
        assert_eq!(problem.is_some(), is_refused, "{text}");
        assert!(!format!("{problem:?}").contains("hunter2"));
    }
}

#[test]
fn a_bad_file_is_explained_without_its_values() {
    for (text, cause) in [
        ("Size=8\nhunter2\n", "line 2"),
        ("A=1\nName=my hunter2 Size=8\n", "line 2: it is not clear where the value of Name ends"),
        ("A=\"-----BEGIN\nMIIhunter2==\n", "line 1: it is not clear"),
        ("template: t.yaml\nParameters:\n  A: hunter2", "under `parameters`"),
        ("ParameterValue=hunter2,ParameterKey=A", "shorthand"),
        ("[\n{\"ParameterValue\": \"hunter2\"}]", "line 2"),
        ("{\"Parameters\": {\n\"A\": {\"B\": \"hunter2\"}}}", "line 2"),
        ("Resources: {A: hunter2}", "this is a template"),
        ("hunter2", "not a known form"),
        ("[\"A=hunter2\"", "not valid"),
        ("[default.deploy.parameters]\nparameter_overrides = \"A=hunter2", "line 2"),
        ("[default.deploy.parameters]\nparameter_overrides = \"file://hunter2.yaml\"", "parameter_overrides"),
    ] {
        let message = format!("{:#}", ParametersFile::parse(text, None).unwrap_err());
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
    }
    assert!(parse("A=1\n").with(&values(&[("A", "x\nB=2")])).is_err());
}

proptest::proptest! {
    #[test]
    fn no_text_panics(
        text in r#"([AB=,"'\\# é\n:\[\]{}]|ParameterKey=|,ParameterValue=|,UsePreviousValue=true){0,16}"#
    ) {
        if let Ok(file) = ParametersFile::parse(&text, None) {
            let edited = file.with(&values(&[("A", "16")]));
            assert!(edited.is_err() || parse(&edited.unwrap()).values()["A"] == "16");
        }
    }
}

/// Text that YAML 1.1 or JSON would read as something else, or that needs quotes in some form.
fn awkward_value() -> impl Strategy<Value = String> {
    let known = ["1.10", "012345670123", "22:22", "yes", "Off", "0x1F", "1_000", "1e3", "-0", "+1", "1.0E+2", ".5"];
    let long = "123456789012345678901234567890";
    prop_oneof![select(known.to_vec()).prop_map(str::to_owned), Just(long.to_owned()), "[0-9][0-9.:_eExo+-]{0,8}[0-9]"]
}

/// Each form with `VALUE` bare, where it can be.
const BARE_FORMS: [&str; 9] = [
    "Key: VALUE\n",
    "parameters:\n  Key: [VALUE]\n",
    "Other: &shared VALUE\nKey: *shared\n",
    "- ParameterKey: Key\n  ParameterValue: VALUE\n",
    r#"{"Parameters": {"Key": VALUE}}"#,
    r#"[{"ParameterKey": "Key", "ParameterValue": VALUE}]"#,
    r#"["Key=VALUE"]"#,
    "Key=VALUE\n",
    "[default.deploy.parameters]\nparameter_overrides = \"Key=VALUE\"\n",
];

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(23), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_value_is_read_and_written_as_it_is_spelled(old in awkward_value(), new in awkward_value()) {
        for form in BARE_FORMS {
            let file = parse(&form.replace("VALUE", &old));
            assert_eq!(file.values()["Key"], old, "{form}");
            let edited = file.with(&values(&[("Key", &new), ("Added", &new)])).expect(form);
            let read_back = parse(&edited).values();
            assert_eq!([&read_back["Key"], &read_back["Added"]], [&new, &new], "{edited}");
        }
    }
}

#[test]
fn an_error_gives_the_line_and_never_its_text() {
    for line in ["Token: *hunter2", "Token: !!hunter2", "Token: \"hunter2", "Token: hunter2: a", "Token: {hunter2: [}"]
    {
        let error = format!("{:#}", ParametersFile::parse(&format!("Size: 8\n{line}"), None).unwrap_err());
        assert!(error.contains("line 2") && !error.contains("hunter2"), "{error}");
    }
    let error = ParametersFile::parse("[default.deploy.parameters]\nhunter2 = 1\nhunter2 = 2\n", None).unwrap_err();
    assert_eq!(error.to_string(), "line 3: this is not valid TOML");
}

#[test]
fn a_line_that_can_be_read_in_two_ways_is_refused_by_its_number() {
    for text in ["Size=30\nLabel=Build #42\n", "Token=abc\nhunter2==\n"] {
        let error = format!("{:#}", ParametersFile::parse(text, None).unwrap_err());
        assert!(error.contains("line 2") && !error.contains("hunter2"), "{error}");
    }
}
