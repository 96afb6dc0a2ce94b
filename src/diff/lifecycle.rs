//! Instances that a deployment takes out of the stack.

use std::collections::HashMap;

use serde_json::Value;

use super::comparison::Comparison;
use super::difference::{Departure, Kind};
use crate::schema::INSTANCE;
use crate::template::Path;

impl Comparison<'_> {
    pub fn compare_departures(&mut self) {
        let (old, new) = (self.old.deployment(), self.new.deployment());
        let arrivals = new.ids_of(INSTANCE).filter(|id| old.resource(id).is_null());
        let arrivals: HashMap<_, _> = arrivals.map(|id| (likeness(self.new.properties(id)), id)).collect();
        for id in old.ids_of(INSTANCE) {
            let twin = arrivals.get(&likeness(self.old.properties(id))).copied();
            if self.existed(id)
                && let Some(kind) = self.departure(id, twin)
            {
                self.add(id, Path::default(), kind);
            }
        }
    }

    /// `twin` is a new instance with the same properties.
    fn departure(&mut self, id: &str, twin: Option<&String>) -> Option<Kind> {
        let new = self.new.deployment();
        if new.resource(id).is_null() {
            return Some(Kind::Departure(twin.cloned().map_or(Departure::Removed, Departure::Renamed)));
        }
        if new.kind(id) != INSTANCE {
            return Some(Kind::TypeChanged);
        }
        match self.new.exists(id) {
            Value::Bool(true) => None,
            Value::Bool(false) => Some(Kind::Departure(Departure::ConditionIsFalse)),
            undecided if undecided == self.old.exists(id) => None,
            _ => Some(Kind::Departure(Departure::ConditionIsUnknown)),
        }
    }
}

/// The properties without the tags, which tend to be renamed along with the instance.
fn likeness(properties: &Value) -> String {
    let mut properties = properties.clone();
    properties.as_object_mut().map(|map| map.remove("Tags"));
    properties.sort_all_objects();
    properties.to_string()
}
