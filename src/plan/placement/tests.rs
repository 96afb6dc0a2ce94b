use super::Placement;
use crate::ids::ChangeKey;
use crate::plan::Write;
use crate::template::{Edit, Path, Scope, Template, apply_to_value, differences, path};

const TEMPLATE: &str = "\
Parameters:
  Env: {Type: String}
  Own: {Type: Number, Default: 8}
  Shared: {Type: Number, Default: 8}
Mappings:
  Sizes: {dev: {Disk: 8}, prod: {Disk: 50}}
Resources:
  Data: {Type: 'AWS::EC2::Volume', Properties: {Size: SIZE}}
  Logs: {Type: 'AWS::EC2::Volume', Properties: {Size: !Ref Shared}}
";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Given {
    Nothing,
    ParametersFile,
    Parameterize,
}

/// The places of the template that change, and the parameters that the stack is given, when `Data` grows in dev.
fn placed(size: &str, given: Given) -> [Vec<String>; 2] {
    let template = Template::parse(&TEMPLATE.replace("SIZE", size)).unwrap();
    let root = template.value();
    let parameters = [("Env", "dev"), ("Own", "8"), ("Shared", "8")].map(|(name, value)| (name.into(), value.into()));
    let placement = Placement {
        root,
        scope: &Scope { parameters: parameters.into(), ..Scope::default() },
        parameterize: given == Given::Parameterize,
        has_parameters_file: given == Given::ParametersFile,
        siblings: &[],
    };
    let growth = Edit::Set { path: path!["Resources", "Data", "Properties", "Size"], value: 16.into() };
    let write = Write::new(ChangeKey::new("Data".to_owned()), vec![growth], Some("Data".into()));
    let stage_edits = placement.stage_edits(Vec::new(), Vec::new(), vec![write]);
    let last = apply_to_value(root, &stage_edits.final_edits(root, &stage_edits.intended())).unwrap();
    let owner = |path: &Path| format!("{}.{}", path.key(0).unwrap(), path.key(1).unwrap());
    let mut changed = Vec::from_iter(differences(root, &last).iter().map(owner));
    changed.sort();
    changed.dedup();
    [changed, stage_edits.new_values().into_keys().collect()]
}

#[test]
fn a_new_value_goes_to_the_narrowest_place_that_gives_it() {
    let cases: [(_, _, &[&str], &[&str]); 8] = [
        ("8", Given::Nothing, &["Resources.Data"], &[]),
        ("!Ref Own", Given::Nothing, &["Parameters.Own"], &["Own"]),
        ("!Ref Own", Given::ParametersFile, &[], &["Own"]),
        ("!Ref Own", Given::Parameterize, &[], &["Own"]),
        ("!Ref Shared", Given::Nothing, &["Resources.Data"], &[]),
        ("!FindInMap [Sizes, !Ref Env, Disk]", Given::Nothing, &["Mappings.Sizes"], &[]),
        ("8", Given::Parameterize, &["Parameters.DataSize", "Resources.Data"], &["DataSize"]),
        ("!Ref Shared", Given::ParametersFile, &["Resources.Data"], &[]),
    ];
    for (size, given, changed, passed) in cases {
        assert_eq!(placed(size, given), [changed, passed], "{size} with {given:?}");
    }
}
