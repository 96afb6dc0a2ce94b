//! The template that `apply` is to end with, and how far it may differ from the deployed one.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ids::Ids;
use super::parameters::widening;
use super::writes::{RESOURCE_KEYS, plain_text};
use crate::inspect::{Deployed};
use crate::schema::{INSTANCE, VOLUME};
use crate::problem::{Code, Problem};
use crate::source::no_such_parameter;
use crate::template::{Edit, Patch, Path, Scope, Template, differences, is_from_ssm, is_secret, path, references};

/// The properties of an instance that an import takes from the wanted template.
pub const IMPORTED_PROPERTIES: [&str; 3] = ["BlockDeviceMappings", "NetworkInterfaces", "SecurityGroupIds"];
const LISTED_DIFFERENCES: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Wanted {
    /// From the deployed text to the wanted one.
    pub patch: Patch,
    /// What `protect` already declares: new resources and parameters, and wider limits.
    pub additions: Vec<Edit>,
    /// The resources that `protect` creates.
    pub created: BTreeSet<String>,
    pub new_parameters: BTreeMap<String, String>,
    pub changed_parameters: BTreeMap<String, String>,
    /// Those of them that volume resources use, and which. They change only in `restore`.
    pub volume_parameters: BTreeMap<String, BTreeSet<String>>,
}

/// Whether an edit at `path` is one that a run makes in place.
pub fn is_in_place(root: &Value, path: &Path) -> bool {
    let Some(resource) = path.key(1).filter(|_| path.key(0) == Some("Resources") && path.key(2) == Some("Properties"))
    else {
        return false;
    };
    match (root["Resources"][resource]["Type"].as_str(), path.key(3)) {
        (Some(INSTANCE), Some("BlockDeviceMappings" | "SecurityGroupIds")) => true,
        (Some(INSTANCE), Some("NetworkInterfaces")) => {
            (4..path.segments().len()).any(|depth| path.key(depth) == Some("GroupSet"))
        }
        (Some(VOLUME), Some(property)) => RESOURCE_KEYS.contains(&property),
        _ => false,
    }
}

/// Where `Fn::FindInMap` is called, at or below `start`.
pub(super) fn lookups(root: &Value, start: &Path) -> Vec<Path> {
    match start.find(root) {
        Some(Value::Object(map)) if map.contains_key("Fn::FindInMap") => vec![start.clone()],
        Some(Value::Object(map)) => map.keys().flat_map(|key| lookups(root, &start.join(key))).collect(),
        Some(Value::Array(items)) => (0..items.len()).flat_map(|index| lookups(root, &start.join(index))).collect(),
        _ => Vec::new(),
    }
}

impl Wanted {
    /// The logical id and the type of each resource that `protect` creates.
    pub fn created_types(&self) -> impl Iterator<Item = (&str, &str)> {
        self.additions.iter().filter_map(|edit| match edit {
            Edit::Set { path, value } if path.key(0) == Some("Resources") => {
                Some((path.key(1).filter(|id| self.created.contains(*id))?, value["Type"].as_str()?))
            }
            _ => None,
        })
    }

    /// Also returns the values that expressions have under `new`. `given` are the user's parameter values.
    pub(super) fn new(
        deployed: &Deployed,
        new: &Template,
        given: &BTreeMap<String, String>,
    ) -> Result<(Self, Scope), Problem> {
        let (old_root, root) = (deployed.root(), new.value());
        let (new_parameters, changed_parameters) = parameter_values(deployed, root, given)?;
        let mut scope = deployed.scope.clone();
        scope.parameters.extend(new_parameters.clone().into_iter().chain(changed_parameters.clone()));

        // What the in-place edits refer to, directly or through new resources.
        let all = references(root);
        let is_new = |id: &String| root["Resources"].get(id).is_some() && old_root["Resources"].get(id).is_none();
        let mut added = BTreeSet::new();
        let is_ours = |added: &BTreeSet<String>, path: &Path| {
            is_in_place(root, path)
                || path.key(0) == Some("Resources") && path.key(1).is_some_and(|id| added.contains(id))
        };
        let is_rule = |path: &Path| {
            path.key(1).is_some_and(|id| {
                is_new(&id.to_owned())
                    && root["Resources"][id]["Type"]
                        .as_str()
                        .is_some_and(|kind| kind.starts_with("AWS::EC2::SecurityGroup"))
            })
        };
        loop {
            let used = all
                .iter()
                .filter(|found| is_ours(&added, &found.path) && is_new(&found.target))
                .map(|found| found.target.clone());
            // A new group's rules may be resources of their own, which point at the group.
            let rules = all
                .iter()
                .filter(|found| added.contains(&found.target) && is_rule(&found.path))
                .filter_map(|found| found.path.key(1).map(str::to_owned));
            let more: Vec<_> = used.chain(rules).filter(|id| !added.contains(id)).collect();
            if more.is_empty() {
                break;
            }
            added.extend(more);
        }

        let uses: Vec<_> = all.iter().cloned().chain(references(old_root)).collect();
        let only_ours =
            |name: &str| uses.iter().filter(|found| found.target == name).all(|found| is_ours(&added, &found.path));
        let is_used = |name: &str| uses.iter().any(|found| found.target == name);
        // The import takes the new `Mappings` along, and may change no other resource.
        let is_imported = |path: &Path| {
            is_in_place(root, path) && path.key(3).is_some_and(|name| IMPORTED_PROPERTIES.contains(&name))
        };
        let (old_ids, new_ids) = (Ids { root: old_root, scope: &deployed.scope }, Ids { root, scope: &scope });
        let is_same = |path: &Path| new_ids.value_at(path).is_some_and(|value| Some(value) == old_ids.value_at(path));
        let all_lookups = lookups(root, &Path::default());
        let looks_up_only_in_place = all_lookups.iter().all(|path| is_imported(path) || is_same(path))
            && all_lookups.iter().any(|path| is_imported(path) && !is_same(path));
        let explained = |path: &Path| match (path.key(0), path.key(1)) {
            (Some("Parameters"), Some(name)) => {
                let keeps_kind =
                    !matches!(path.key(2), Some("Type" | "NoEcho")) && root["Parameters"].get(name).is_some();
                keeps_kind && is_used(name) && only_ours(name)
            }
            (Some("Parameters"), None) => {
                old_root.get("Parameters").is_none()
                    && new_parameters.keys().all(|name| is_used(name) && only_ours(name))
            }
            (Some("Mappings"), _) => looks_up_only_in_place,
            _ => is_ours(&added, path),
        };
        let differing = differences(old_root, root).into_iter().filter(|path| !explained(path));
        let mut others: Vec<_> =
            differing.map(|path| format!("{path} (line {})", new.line(&path).unwrap_or(1))).collect();
        let mut volume_parameters = BTreeMap::new();
        for name in changed_parameters.keys() {
            let users = || uses.iter().filter(|found| found.target == *name);
            let kind = |path: &Path| root["Resources"][path.key(1).unwrap_or_default()]["Type"].as_str();
            let feeds = |wanted| users().any(|found| kind(&found.path) == Some(wanted));
            let stray = users()
                .find(|found| !is_in_place(root, &found.path) || feeds(INSTANCE) && kind(&found.path) == Some(VOLUME));
            if feeds(VOLUME) {
                volume_parameters
                    .insert(name.clone(), users().filter_map(|found| found.path.key(1).map(str::to_owned)).collect());
            }
            others.extend(stray.map(|found| format!("{}, through the parameter {name}", found.path)));
        }
        if !others.is_empty() {
            return Err(other_differences(others));
        }

        let declare =
            |section: &str, name: &String| Edit::Set { path: path![section, name], value: root[section][name].clone() };
        let mut additions: Vec<_> = added
            .iter()
            .map(|id| declare("Resources", id))
            .chain(new_parameters.keys().map(|name| declare("Parameters", name)))
            .collect();
        for (name, value) in &changed_parameters {
            additions.extend(widening(&path!["Parameters", name], &old_root["Parameters"][name], value));
        }
        let is_off = |id: &String| {
            root["Resources"][id]["Condition"].as_str().is_some_and(|name| scope.condition(root, name) == Some(false))
        };
        added.retain(|id| !is_off(id));
        let patch = Patch::between(deployed.template.text(), new.text());
        Ok((Self { patch, additions, created: added, new_parameters, changed_parameters, volume_parameters }, scope))
    }

    pub fn template(&self, original: &Template) -> Result<Template, Problem> {
        let text = self.patch.apply(original.text());
        text.and_then(|text| Template::parse(&text).ok())
            .ok_or_else(|| Problem::new(Code::BadState, "the plan does not fit its template"))
    }
}

pub(super) fn other_differences(mut places: Vec<String>) -> Problem {
    let more = places.len().saturating_sub(LISTED_DIFFERENCES);
    places.truncate(LISTED_DIFFERENCES);
    places.extend((more > 0).then(|| format!("and {more} more")));
    Problem::new(Code::OtherDifferences, "the new template also differs in ways that `apply` does not deploy")
        .details(places)
        .hint("`apply` takes volume settings, added disks, security groups, and the new resources that those refer to.")
        .hint("Do not deploy the rest before `cfn-inplace check` has passed it: it may be what replaces the instance.")
}

type Values = BTreeMap<String, String>;

/// The values of the new parameters, and of those that change. One that is at its Default follows a new Default.
fn parameter_values(deployed: &Deployed, root: &Value, given: &Values) -> Result<(Values, Values), Problem> {
    if let Some(unknown) = given.keys().find(|name| root["Parameters"].get(name).is_none()) {
        return Err(no_such_parameter("the new template", root, unknown));
    }
    let (mut new, mut changed) = (Values::new(), Values::new());
    for (name, declared) in root["Parameters"].as_object().into_iter().flatten() {
        let default = |declared: &Value| declared.get("Default").map(plain_text);
        let old = deployed.root()["Parameters"].get(name);
        let now = deployed.survey.stack.parameters.get(name);
        let follows_default = old.is_none_or(|old| default(old).as_ref() == now && default(old) != default(declared));
        let value = given.get(name).cloned().or(default(declared).filter(|_| follows_default));
        let is_plain = !is_from_ssm(declared) && !is_secret(declared);
        match value.filter(|value| Some(value) != now) {
            Some(_) if !is_plain => {
                return Err(Problem::new(
                    Code::Unsupported,
                    format!("`apply` cannot give {name} a value, since it is NoEcho or comes from SSM"),
                )
                .hint("Leave it out: it keeps the value that it has."));
            }
            Some(value) => drop(if old.is_some() { &mut changed } else { &mut new }.insert(name.clone(), value)),
            None if old.is_none() => {
                return Err(Problem::new(Code::MissingAnswer, format!("the new parameter {name} has no value"))
                    .hint(format!("Give it with `--parameter {name}=VALUE`.")));
            }
            None => {}
        }
    }
    Ok((new, changed))
}
