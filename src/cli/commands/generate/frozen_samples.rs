//! What version 1 of each stored format looked like, from `state/v1`. Every later release must open it whole.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use crate::plan::{Change, Marker, Plan, Stage, Step};
use crate::run::{State, Store};
use crate::session::SavedPlan;
use crate::template::Template;

/// The directory of each sample.
fn samples() -> Vec<PathBuf> {
    let first = Path::new(env!("CARGO_MANIFEST_DIR")).join("state/v1");
    let others = fs::read_dir(first.join("open")).unwrap().map(|entry| entry.unwrap().path());
    others.chain([first]).collect()
}

fn stopped_run(sample: &Path) -> (State, Template) {
    let store = Store::new(Some(sample.join("runs"))).unwrap();
    let state = store.list().pop().unwrap().unwrap();
    let original = store.original(&state).unwrap().unwrap();
    (state, original)
}

/// Serde skips a field that it does not know, so opening alone would not show that one was renamed.
fn assert_nothing_lost(file: &Path, opened: &impl Serialize) {
    fn compare(stored: &Value, opened: &Value, place: &str) {
        match (stored, opened) {
            (Value::Object(stored), Value::Object(opened)) => stored.iter().for_each(|(key, value)| {
                let place = format!("{place}/{key}");
                compare(value, opened.get(key).unwrap_or_else(|| panic!("{place} is lost")), &place);
            }),
            (Value::Array(stored), Value::Array(opened)) if stored.len() == opened.len() => {
                stored.iter().zip(opened).for_each(|(stored, opened)| compare(stored, opened, place));
            }
            _ => assert_eq!(stored, opened, "{place}"),
        }
    }
    let stored: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    compare(&stored["content"], &serde_json::to_value(opened).unwrap(), "content");
}

#[test]
fn a_stopped_run_opens_whole_and_knows_where_it_stands() {
    for sample in samples() {
        let (state, _) = stopped_run(&sample);
        assert_nothing_lost(&sample.join("runs").join(&state.id).join("state.json"), &state);
        let next = if state.plan.changes.iter().any(Change::is_direct) { Step::Modify } else { Step::Import };
        assert_eq!(state.next_step(), Some(next), "{sample:?}");
        assert!(state.is_outside());
    }
}

#[test]
fn a_stopped_run_still_renders_the_templates_that_it_began_with() {
    for sample in samples() {
        let (state, original) = stopped_run(&sample);
        assert_eq!(state.plan.stages().into_iter().filter(|stage| *stage != Stage::Trial).count(), 4);
        for stage in state.plan.stages() {
            let rendered =
                state.plan.stage_edits.render(&original, stage, &state.plan.intended(), &state.marker).unwrap();
            let file = sample.join("runs").join(&state.id).join(stage.name());
            let file = file.with_extension(original.format().extension());
            assert_eq!(rendered.text(), fs::read_to_string(&file).unwrap(), "{file:?}");
        }
    }
}

#[test]
fn a_saved_plan_opens_whole() {
    let with_plans = Vec::from_iter(samples().into_iter().filter(|sample| sample.join("plan.json").exists()));
    assert_eq!(with_plans.len(), 6);
    for sample in with_plans {
        let saved = SavedPlan::read(&sample.join("plan.json")).unwrap();
        assert_nothing_lost(&sample.join("plan.json"), &saved);
        assert_eq!(saved.template().unwrap().unwrap().text(), stopped_run(&sample).1.text());
    }
}

#[test]
fn a_marker_gives_back_the_plan_and_the_original_template() {
    for sample in samples() {
        let (state, original) = stopped_run(&sample);
        let stored = sample.join("stored-template").with_extension(original.format().extension());
        let stored = fs::read_to_string(stored).unwrap();
        let marker = Marker::find(&stored).unwrap();
        assert_eq!(marker, state.marker);
        let record = marker.read().unwrap();
        assert_eq!(record.plan, Plan { update: None, ..state.plan });
        assert_eq!(record.original(&stored, &marker).unwrap().text(), original.text());
    }
}
