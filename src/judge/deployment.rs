//! The two sides of a comparison: each a template, with the values that its parameters have.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::likeness::{self, Likeness, LiveUserData};
use super::unreported::{add_latest_versions, add_stack_outputs, live_user_data, moved_addresses, size_behind};
use crate::inspect::{Deployed, Input, Live, SsmParameters, Values};
use crate::schema::{PUBLIC_ADDRESS, kind};
use crate::secret::{Secret, Secrets, concealed};
use crate::template::intrinsic::LOOP_PREFIX;
use crate::template::symbol::{is_known_text, symbol};
use crate::template::{Edge, Graph, Path, Scope, Template, expand_loops, is_secret};

/// A template with the values that it is deployed with.
pub struct Deployment {
    pub input: Input,
    pub scope: Scope,
    /// The parameters that are taken to have their `Default`.
    pub assumed: BTreeSet<String>,
    /// The parameters and SSM names that are taken to be unchanged and may not be, each with the reason.
    pub unsure: Values,
    /// The parameters whose values are never shown. `scope` has only a symbol for each.
    pub secrets: BTreeSet<String>,
    /// What the symbols of the secrets stand for, where that is known.
    pub secret_values: Secrets,
    /// What each `{{resolve:ssm:…}}` stands for.
    pub ssm: Values,
    /// The key of each SSM-typed parameter.
    pub ssm_keys: Values,
    /// AWS gives back `?` for each character outside ASCII, so a comparison with a stack cannot tell those apart.
    pub has_lost_characters: bool,
    /// The instances whose public address has moved since the last deployment.
    pub moved_addresses: BTreeSet<String>,
    /// What the live UserData of an instance or launch template shows of its lost characters, where it has any.
    pub user_data_characters: BTreeMap<String, Likeness>,
    /// The nested stacks that leave, and in which there is nothing to lose.
    pub empty_children: BTreeSet<String>,
    /// The logical ids, each after those that it refers to.
    pub order: Vec<String>,
    unrolled: Option<Value>,
}

impl Input {
    fn unsure_of_unknown(&self) -> Values {
        let reason =
            |name: &String| format!("Another tool works out the value of {name}. Give the value with `--parameter`.");
        self.unknown.iter().map(|name| (name.clone(), reason(name))).collect()
    }

    /// The given values of the parameters whose deployed values the stack does not report.
    fn masked_over(&self, deployed: &Deployed) -> Secrets {
        let is_masked = |name: &String| is_secret(&deployed.root()["Parameters"][name]);
        self.given.clone().into_iter().filter(|(name, _)| is_masked(name)).collect()
    }

    /// Each SSM name that could not be read, and each SSM-typed parameter that has it for its key.
    fn unsure_of_unread(&self, deployed: &Deployed, ssm: &SsmParameters) -> Values {
        let ssm_keys = self.ssm_keys(&self.values_over(deployed));
        let mut unsure = Values::new();
        for name in self.ssm_names(deployed).into_iter().filter(|name| !ssm.contains_key(name) && !is_pinned(name)) {
            let reason = format!("The SSM parameter {name} cannot be read, and may have moved.");
            for (parameter, _) in ssm_keys.iter().filter(|(_, key)| **key == name) {
                unsure.insert(parameter.clone(), reason.clone());
            }
            unsure.insert(name, reason);
        }
        unsure
    }

    fn unsure_over(&self, deployed: &Deployed, ssm: &SsmParameters, user_data: &LiveUserData) -> Values {
        let secrets = BTreeSet::from_iter(self.secrets());
        let mut unsure = self.unsure_of_unread(deployed, ssm);
        for (name, value) in self.masked_over(deployed) {
            let reason = match likeness::of_unreported(deployed, user_data, &name, value.expose()) {
                Likeness::Same => continue,
                Likeness::Different => {
                    format!("{name} is NoEcho, and its given value is not the one that the instance has.")
                }
                Likeness::Unknown => format!("{name} is NoEcho, so its given value cannot be compared."),
            };
            unsure.insert(name, reason);
        }
        for name in &self.doubted {
            unsure.insert(
                name.clone(),
                format!("A run may have changed {name}, and what the parent passes for it is not known."),
            );
        }
        let before = Self::of(deployed);
        for name in before.secrets().filter(|name| !self.keeps_values && !self.given.contains_key(name)) {
            if self.default_of(&name).is_some_and(|default| Some(default) != before.default_of(&name)) {
                let reason =
                    format!("{name} is NoEcho and has another Default, which counts unless a value is passed.");
                unsure.insert(name, reason);
            }
        }
        // Where some values are given, the deployment is taken to pass only those.
        if self.given.keys().any(|name| !secrets.contains(name)) {
            for name in self.left_to_default(deployed) {
                let reason = format!(
                    "{name} is not given, so `update-stack` resets it to its Default. Pass the value that the stack \
                     has."
                );
                unsure.insert(name, reason);
            }
        }
        unsure.extend(self.unsure_of_unknown());
        unsure
    }

    /// The parameters that are not given, and that the stack has at another value than their `Default`.
    pub fn left_to_default(&self, deployed: &Deployed) -> impl Iterator<Item = String> {
        let sizes = self.secrets().filter_map(|name| Some((name.clone(), size_behind(deployed, &name)?.to_string())));
        let mut values = self.all_values_over(deployed);
        values.extend(concealed(sizes.collect()));
        let differing = values.into_iter().filter(|(name, value)| {
            self.file.is_some()
                && !self.keeps_values
                && !self.given.contains_key(name)
                && !self.unknown.contains(name)
                && self.default_of(name).is_some_and(|it| it != value.expose())
        });
        differing.map(|(name, _)| name)
    }
}

impl Deployment {
    /// Without AWS, a parameter has its given value, or else its `Default`.
    pub fn offline(old: Input, new: Input, region: Option<&str>) -> [Self; 2] {
        let secrets: BTreeSet<_> = old.secrets().chain(new.secrets()).collect();
        let old = Self::without_stack(old, region).hiding(&secrets);
        let new = Self::without_stack(new, region).hiding(&secrets);
        [old, Self { unsure: new.input.unsure_of_unknown(), ..new }]
    }

    fn without_stack(input: Input, region: Option<&str>) -> Self {
        let mut values = Values::new();
        let mut assumed = BTreeSet::from_iter(input.assumed.iter().cloned());
        for (name, _) in input.parameters() {
            if let Some(given) = input.given.get(name) {
                values.insert(name.clone(), given.expose().to_owned());
            } else if !input.unknown.contains(name)
                && let Some(default) = input.default_of(name)
            {
                values.insert(name.clone(), default);
                assumed.insert(name.clone());
            }
        }
        let ssm_keys = input.ssm_keys(&values);
        values.extend(ssm_keys.iter().map(|(name, key)| (name.clone(), ssm_symbol(key))));
        if let Some(region) = region {
            values.insert("AWS::Region".to_owned(), region.to_owned());
        }
        let scope = Scope { parameters: values, ..Scope::default() };
        Self { assumed, ssm_keys, ..Self::new(input, scope) }
    }

    /// The stack as it was deployed, and as `new` would deploy it now.
    pub fn online(live: &Live, new: Input) -> [Self; 2] {
        let deployed = &live.deployed;
        let old = Input::of(deployed);
        let old_keys = old.ssm_keys(&deployed.survey.stack.parameters);
        let new_keys = new.ssm_keys(&new.values_over(deployed));
        let user_data = &live_user_data(live);
        let moved_addresses = moved_addresses(deployed, user_data);

        let mut old_scope = scope_as_deployed(deployed, &moved_addresses);
        let mut new_scope = scope_now(live, &new, &new_keys);
        let mut unsure = new.unsure_over(deployed, &live.ssm, user_data);
        add_masked_sizes(deployed, &new, [&mut old_scope, &mut new_scope], &mut unsure);
        add_stack_outputs(live, &new, user_data, [&mut old_scope, &mut new_scope], &mut unsure);
        add_latest_versions(live, [&mut old_scope, &mut new_scope], &mut unsure);

        let mut user_data_characters = BTreeMap::new();
        for (id, text) in user_data.iter().filter(|(_, text)| !text.is_ascii()) {
            user_data_characters.insert(id.clone(), likeness::of_characters(&new, &new_scope, id, text));
        }
        let secrets: BTreeSet<_> = old.secrets().chain(new.secrets()).collect();
        let build = |input, scope| Self {
            has_lost_characters: true,
            user_data_characters: user_data_characters.clone(),
            ..Self::new(input, scope).hiding(&secrets)
        };
        let old = Self {
            ssm: ssm_as_deployed(live),
            ssm_keys: old_keys,
            empty_children: live.empty_children.clone(),
            ..build(old, old_scope)
        };
        let new = Self { ssm: ssm_now(live), ssm_keys: new_keys, unsure, moved_addresses, ..build(new, new_scope) };
        [old, new]
    }

    /// The stack as it was deployed, and with `template` and the `given` values. All else is taken to stay as it is.
    pub fn edited(deployed: &Deployed, template: Template, given: Values) -> [Self; 2] {
        let scope = deployed.scope.with_parameters(given.clone());
        let old = Self::new(Input::of(deployed), deployed.scope.clone());
        [old, Self::new(Input { given: concealed(given), ..Input::new(template, None) }, scope)]
    }

    pub fn new(input: Input, scope: Scope) -> Self {
        let root = input.template.value();
        let unrolled = if input.template.text().contains(LOOP_PREFIX) { expand_loops(root, &scope) } else { None };
        let root = unrolled.as_ref().unwrap_or(root);
        let graph = Graph::new(&[root], &[Edge::Property]);
        Self {
            order: graph.in_order(root["Resources"].as_object().into_iter().flat_map(|resources| resources.keys())),
            moved_addresses: BTreeSet::new(),
            user_data_characters: BTreeMap::new(),
            empty_children: BTreeSet::new(),
            input,
            scope,
            assumed: BTreeSet::new(),
            unsure: Values::new(),
            secrets: BTreeSet::new(),
            secret_values: Secrets::new(),
            ssm: Values::new(),
            ssm_keys: Values::new(),
            has_lost_characters: false,
            unrolled,
        }
    }

    /// Equal secrets get equal symbols, and whatever is worked out from a symbol has only that in it.
    fn hiding(mut self, secrets: &BTreeSet<String>) -> Self {
        for (name, value) in &mut self.scope.parameters {
            if secrets.contains(name) && is_known_text(value) {
                self.secret_values.insert(name.clone(), Secret::new(value.as_str()));
                *value = symbol(name, &format!("={value}"));
            }
        }
        Self { secrets: secrets.clone(), ..self }
    }

    /// Whether no preview shows what some value of `unsure` will turn out to be.
    pub fn has_late_values(&self) -> bool {
        self.unsure.keys().any(|name| !self.secrets.contains(name))
    }

    pub fn written(&self) -> &Value {
        self.input.template.value()
    }

    pub fn declares(&self, parameter: &str) -> bool {
        self.written()["Parameters"].get(parameter).is_some()
    }

    /// The value of the node that is written at `path`, if it is known.
    pub fn value_at(&self, path: &Path) -> Option<Value> {
        self.value_at_node(path.find(self.written())?)
    }

    /// The value of an expression, if it is known.
    pub fn value_at_node(&self, node: &Value) -> Option<Value> {
        self.scope.eval(self.written(), node)
    }

    /// The template with its loops written out.
    pub fn root(&self) -> &Value {
        self.unrolled.as_ref().unwrap_or(self.written())
    }

    /// The logical ids of the resources of this type, in order.
    pub fn ids_of(&self, kind: &str) -> impl Iterator<Item = &String> {
        self.order.iter().filter(move |id| self.kind(id) == kind)
    }

    pub fn kind(&self, logical_id: &str) -> &str {
        kind(self.resource(logical_id))
    }

    /// Null if the template has no such resource.
    pub fn resource(&self, logical_id: &str) -> &Value {
        &self.root()["Resources"][logical_id]
    }
}

/// The values that `new` would be deployed with now. `ssm_keys` are the keys of its SSM-typed parameters.
fn scope_now(live: &Live, new: &Input, ssm_keys: &Values) -> Scope {
    let deployed = &live.deployed;
    let mut scope = deployed.scope.clone();
    scope.parameters.retain(|name, _| name.starts_with("AWS::"));
    for (name, value) in new.all_values_over(deployed) {
        scope.parameters.insert(name, value.expose().to_owned());
    }
    for (name, key) in ssm_keys {
        let keeps_key = deployed.survey.stack.parameters.get(name) == Some(key);
        let value = match (live.ssm.get(key), deployed.scope.parameters.get(name)) {
            (Some(Some(found)), _) => found.value.clone(),
            (_, Some(deployed_value)) if keeps_key => deployed_value.clone(),
            _ => ssm_symbol(key),
        };
        scope.parameters.insert(name.clone(), value);
    }
    scope
}

/// The values that the stack was deployed with. An address that has moved since is no longer known.
fn scope_as_deployed(deployed: &Deployed, moved_addresses: &BTreeSet<String>) -> Scope {
    let mut scope = deployed.scope.clone();
    for id in moved_addresses {
        for attribute in PUBLIC_ADDRESS {
            let old_address = symbol(&format!("the old {id}.{attribute}"), "");
            scope.attributes.insert((id.clone(), attribute.to_owned()), old_address);
        }
    }
    scope
}

/// Gives the old and the new scope each `NoEcho` size whose given value is not the size of its volume.
///
/// A size that is the volume's stays unsure: it may not be the deployed one, if the volume was grown by hand.
fn add_masked_sizes(deployed: &Deployed, input: &Input, [old, new]: [&mut Scope; 2], unsure: &mut Values) {
    for (name, given) in input.masked_over(deployed) {
        let Some(size) = size_behind(deployed, &name).map(|size| size.to_string()) else { continue };
        if size != given.expose() {
            unsure.remove(&name);
            old.parameters.insert(name.clone(), size);
            new.parameters.insert(name, given.expose().to_owned());
        }
    }
}

/// What each `{{resolve:ssm:…}}` stands for now.
fn ssm_now(live: &Live) -> Values {
    live.ssm.iter().filter_map(|(name, found)| Some((name.clone(), found.as_ref()?.value.clone()))).collect()
}

/// What each `{{resolve:ssm:…}}` was deployed as. Nothing reports that for a reference without a version.
fn ssm_as_deployed(live: &Live) -> Values {
    let mut values = Values::new();
    for (name, found) in &live.ssm {
        let Some(found) = found else { continue };
        let is_newer =
            found.modified.zip(live.deployed.deployed_at()).is_some_and(|(modified, deployed)| modified > deployed);
        let has_moved = is_newer && !is_pinned(name);
        let value = if has_moved { symbol(&format!("ssm:{name} as it was"), "") } else { found.value.clone() };
        values.insert(name.clone(), value);
    }
    values
}

/// The value under `key` in SSM, where it is not known. A typed parameter and a dynamic reference get the same one.
pub fn ssm_symbol(key: &str) -> String {
    symbol(&format!("ssm:{key}"), key)
}

/// Whether the name of an SSM parameter ends in a version. An ARN has colons too.
fn is_pinned(name: &str) -> bool {
    name.rsplit_once(':').is_some_and(|(_, version)| version.parse::<u64>().is_ok())
}
