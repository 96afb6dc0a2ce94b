//! The template that `apply` is to end with, and how far it may differ from the deployed one.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::parameters::widening;
use crate::inspect::{Deployed, Values};
use crate::judge::Deployment;
use crate::problem::{Code, Problem};
use crate::secret::Secrets;
use crate::source::no_such_parameter;
use crate::template::{Edit, Patch, Template, default_of, is_from_ssm, is_secret, path};

const LISTED_DIFFERENCES: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Wanted")]
pub struct TargetTemplate {
    /// From the deployed text to the wanted one.
    pub patch: Patch,
    /// What `protect` already declares: new resources and parameters, and wider limits.
    pub additions: Vec<Edit>,
    /// The resources that `protect` creates.
    pub created: BTreeSet<String>,
    pub new_parameters: BTreeMap<String, String>,
    pub changed_parameters: BTreeMap<String, String>,
    /// The changed parameters that volume resources use, and which. Such a parameter changes only in `restore`.
    pub volume_parameters: BTreeMap<String, BTreeSet<String>>,
    /// Keeps the other users of a changed parameter, mapping or condition at their values, until the next update.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<Edit>,
    /// Whether this is only the part of the user's template that is made in place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_part: bool,
}

impl TargetTemplate {
    /// The logical id and the type of each resource that `protect` creates.
    pub fn created_types(&self) -> impl Iterator<Item = (&str, &str)> {
        self.additions.iter().filter_map(|edit| match edit {
            Edit::Set { path, value } if path.key(0) == Some("Resources") => {
                Some((path.key(1).filter(|id| self.created.contains(*id))?, value["Type"].as_str()?))
            }
            _ => None,
        })
    }

    /// `added` are the new resources that the edits need.
    pub fn new(old: &Deployment, new: &Deployment, mut added: BTreeSet<String>) -> Self {
        let old_root = old.written();
        let root = new.written();
        let (changed_parameters, new_parameters): (Values, Values) =
            new.input.plain_values().into_iter().partition(|(name, _)| old.declares(name));

        let declare =
            |section: &str, name: &String| Edit::Set { path: path![section, name], value: root[section][name].clone() };
        let mut additions: Vec<_> = added
            .iter()
            .map(|id| declare("Resources", id))
            .chain(new_parameters.keys().map(|name| declare("Parameters", name)))
            .collect();
        for section in ["Conditions", "Mappings"] {
            for (name, _) in root[section].as_object().into_iter().flatten() {
                if old_root[section].get(name).is_none() {
                    additions.push(declare(section, name));
                }
            }
        }
        for (name, value) in &changed_parameters {
            additions.extend(widening(&path!["Parameters", name], &old_root["Parameters"][name], value));
        }
        let is_off = |id: &String| {
            root["Resources"][id]["Condition"]
                .as_str()
                .is_some_and(|name| new.scope.condition(root, name) == Some(false))
        };
        added.retain(|id| !is_off(id));
        let patch = Patch::between(old.input.template.text(), new.input.template.text());
        Self {
            patch,
            additions,
            created: added,
            new_parameters,
            changed_parameters,
            volume_parameters: BTreeMap::new(),
            held: Vec::new(),
            is_part: false,
        }
    }

    /// The edits that `protect` makes to the original for the sake of this target.
    pub fn preparations(&self) -> Vec<Edit> {
        [&self.additions[..], &self.held].concat()
    }

    pub fn template(&self, original: &Template) -> Result<Template, Problem> {
        let text = self.patch.apply(original.text());
        text.and_then(|text| Template::parse(&text).ok())
            .ok_or_else(|| Problem::new(Code::BadState, "the plan does not fit its template"))
    }
}

pub fn other_differences(mut places: Vec<String>) -> Problem {
    let more = places.len().saturating_sub(LISTED_DIFFERENCES);
    places.truncate(LISTED_DIFFERENCES);
    if more > 0 {
        places.push(format!("and {more} more"));
    }
    Problem::new(Code::OtherDifferences, "the new template also differs in ways that `apply` does not deploy")
        .details(places)
        .hint("`apply` takes volume settings, added disks, security groups, and the new resources that those refer to.")
        .hint(
            "`cfn-inplace deploy` makes all the edits. With `--only-in-place`, `apply` leaves \
             the rest to your own tool.",
        )
}

/// The values of the new parameters, and of those that change. One that is at its Default follows a new Default.
pub fn new_values(deployed: &Deployed, root: &Value, given: &Secrets) -> Result<Values, Problem> {
    if let Some(unknown) = given.keys().find(|name| root["Parameters"].get(name).is_none()) {
        return Err(no_such_parameter("the new template", root, unknown));
    }
    let mut values = Values::new();
    for (name, declared) in root["Parameters"].as_object().into_iter().flatten() {
        let old = deployed.root()["Parameters"].get(name);
        let now = deployed.survey.stack.parameters.get(name);
        let follows_default =
            old.is_none_or(|old| default_of(old).as_ref() == now && default_of(old) != default_of(declared));
        let value = match given.get(name) {
            Some(value) => Some(value.expose().to_owned()),
            None if follows_default => default_of(declared),
            None => None,
        };
        let is_plain = !is_from_ssm(declared) && !is_secret(declared);
        match value.filter(|value| Some(value) != now) {
            Some(_) if !is_plain => {
                let message = format!("`apply` cannot give {name} a value, since it is NoEcho or comes from SSM");
                return Err(Problem::new(Code::Unsupported, message)
                    .hint("Leave that parameter out, and it keeps its deployed value."));
            }
            Some(value) => {
                values.insert(name.clone(), value);
            }
            None if old.is_none() => {
                return Err(Problem::new(Code::MissingAnswer, format!("the new parameter {name} has no value"))
                    .hint(format!("Give the value with `--parameter {name}=VALUE`.")));
            }
            None => {}
        }
    }
    Ok(values)
}
