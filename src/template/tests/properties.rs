//! What must hold for any template and any edits.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::generate::{Aliases, Dice, RESOURCES};
use super::{all_paths, parse};
use crate::template::{Edit, Format, Patch, Scope, Template, Value, apply_to_value, freeze, path, references};

fn generated(seed: u64, aliases: Aliases) -> (Dice, Template) {
    let mut dice = Dice::new(seed);
    let root = dice.template();
    let template = parse(&dice.write(&root, aliases));
    (dice, template)
}

/// The template's value according to serde_json or serde_yaml.
fn second_reading(template: &Template) -> Value {
    fn long_form(value: serde_yaml::Value) -> Value {
        match value {
            serde_yaml::Value::Tagged(tagged) => {
                let tag = tagged.tag.to_string().replace('!', "");
                json!({ if tag == "Ref" { tag } else { format!("Fn::{tag}") }: long_form(tagged.value) })
            }
            serde_yaml::Value::Sequence(items) => items.into_iter().map(long_form).collect(),
            serde_yaml::Value::Mapping(map) => {
                map.into_iter().map(|(key, value)| (key.as_str().unwrap().to_owned(), long_form(value))).collect()
            }
            scalar => serde_json::to_value(scalar).unwrap(),
        }
    }
    let text = template.text().trim_start_matches('\u{feff}');
    match template.format() {
        Format::Json => serde_json::from_str(text).unwrap(),
        Format::Yaml => long_form(serde_yaml::from_str(text).unwrap()),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn edited_text_means_the_edited_value_to_another_reader(seed: u64) {
        let (mut dice, template) = generated(seed, Aliases::Never);
        prop_assert_eq!(&second_reading(&template), template.value());
        let edits = dice.edits(template.value());
        let edited = template.apply(&edits).unwrap();
        prop_assert_eq!(second_reading(&edited), apply_to_value(template.value(), &edits).unwrap());
    }

    #[test]
    fn aliases_change_nothing_about_an_edit(seed: u64) {
        let (mut dice, template) = generated(seed, Aliases::Sometimes);
        let edits = dice.edits(template.value());
        let plain = template.apply(&edits).unwrap().without_aliases().unwrap();
        prop_assert!(!plain.has_aliases());
        prop_assert_eq!(plain.value(), &apply_to_value(template.value(), &edits).unwrap());
    }

    #[test]
    fn text_outside_the_edited_resource_stays(seed: u64) {
        let (mut dice, template) = generated(seed, Aliases::Never);
        let db = path!["Resources", "Db"];
        let mut edits = dice.edits(template.value());
        edits.retain(|edit| edit.path().parent().is_some_and(|parent| parent.starts_with(&db)));
        let text = template.text();
        let edited = template.apply(&edits).unwrap();
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let above = lines[..template.line(&db).unwrap() - 1].concat();
        prop_assert!(edited.text().starts_with(&above));
        let disk = path!["Resources", "Disk"];
        if template.get(&disk).is_some() {
            prop_assert!(edited.text().ends_with(&lines[template.line(&disk).unwrap()..].concat()));
        }
    }

    #[test]
    fn a_new_number_changes_one_line(seed: u64) {
        let (_, template) = generated(seed, Aliases::Never);
        for path in all_paths(template.value()).into_iter().filter(|path| template.get(path).unwrap().is_number()) {
            let edited = template.apply(&[Edit::Set { path, value: json!(100) }]).unwrap();
            let old = template.text().split('\n');
            let new = edited.text().split('\n');
            prop_assert_eq!(old.clone().count(), new.clone().count());
            prop_assert_eq!(old.zip(new).filter(|(old, new)| old != new).count(), 1);
        }
    }

    #[test]
    fn freezing_leaves_every_other_resource_resolving_the_same(seed: u64) {
        let (mut dice, template) = generated(seed, Aliases::Never);
        let root = template.value();
        let mut scope = Scope::default();
        for id in RESOURCES {
            scope.physical_ids.insert(id.into(), dice.text().into());
            scope.attributes.insert((id.into(), "Ip".into()), dice.text().into());
        }
        let to_web = references(root).into_iter().filter(|reference| reference.target == "Web");
        let literals: Vec<_> = to_web
            .map(|reference| {
                let literal = match &reference.attribute {
                    Some(attribute) => &scope.attributes[&("Web".to_owned(), attribute.clone())],
                    None => &scope.physical_ids["Web"],
                };
                (reference, json!(literal))
            })
            .collect();
        let mut edits = freeze(root, &literals);
        edits.push(Edit::Remove { path: path!["Resources", "Web"] });
        let released = template.apply(&edits).unwrap();
        prop_assert!(references(released.value()).iter().all(|reference| reference.target != "Web"));
        prop_assert_eq!(released.resources().count(), template.resources().count() - 1);
        for (id, resource) in released.resources() {
            let before = scope.eval(root, &root["Resources"][id]["Properties"]).unwrap();
            prop_assert_eq!(scope.eval(released.value(), &resource["Properties"]), Some(before));
        }
    }

    #[test]
    fn a_patch_undoes_edits_to_the_byte(seed: u64) {
        let (mut dice, template) = generated(seed, Aliases::Sometimes);
        let edited = template.apply(&dice.edits(template.value())).unwrap();
        let saved = serde_json::to_string(&Patch::between(edited.text(), template.text())).unwrap();
        let undone = serde_json::from_str::<Patch>(&saved).unwrap().apply(edited.text());
        prop_assert_eq!(undone.as_deref(), Some(template.text()));
    }
}
