//! The two sides of a comparison: each a template, with the values that its parameters have.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::likeness;
use super::likeness::Likeness;
use super::likeness::LiveUserData;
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
    /// What those symbols stand for, where that is known.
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

    fn unsure_over(&self, deployed: &Deployed, ssm: &SsmParameters, user_data: &LiveUserData) -> Values {
        let (values, secrets) = (self.values_over(deployed), BTreeSet::from_iter(self.secrets()));
        let unread = |key: &str| format!("The SSM parameter {key} cannot be read, and may have moved.");
        let mut unsure = Values::new();
        for name in self.ssm_names(deployed).into_iter().filter(|name| !ssm.contains_key(name) && !is_pinned(name)) {
            let typed = self.ssm_keys(&values).into_iter().filter(|(_, key)| *key == name).map(|(typed, _)| typed);
            unsure.extend(typed.chain([name.clone()]).map(|user| (user, unread(&name))));
        }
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
        for name in self.left_to_default(deployed).filter(|_| self.given.keys().any(|name| !secrets.contains(name))) {
            let reason = format!(
                "{name} is not given, so `update-stack` resets it to its Default. Pass the value that the stack has."
            );
            unsure.insert(name, reason);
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
        let [old, new] = [old, new].map(|input| {
            let is_left_out = |name: &String| !input.given.contains_key(name) && !input.unknown.contains(name);
            let defaults = input.parameters().filter(|(name, _)| is_left_out(name));
            let mut values: Values =
                defaults.filter_map(|(name, _)| Some((name.clone(), input.default_of(name)?))).collect();
            let assumed = values.keys().chain(&input.assumed).cloned().collect();
            let given = |name: &String| Some((name.clone(), input.given.get(name)?.expose().to_owned()));
            values.extend(input.parameters().filter_map(|(name, _)| given(name)));
            let ssm_keys = input.ssm_keys(&values);
            values.extend(ssm_keys.iter().map(|(name, key)| (name.clone(), ssm_symbol(key))));
            values.extend(region.map(|region| ("AWS::Region".to_owned(), region.to_owned())));
            let scope = Scope { parameters: values, ..Scope::default() };
            Self { assumed, ssm_keys, ..Self::new(input, scope) }.hiding(&secrets)
        });
        [old, Self { unsure: new.input.unsure_of_unknown(), ..new }]
    }

    /// The stack as it was deployed, and as `new` would deploy it now.
    pub fn online(live: &Live, new: Input) -> [Self; 2] {
        let Live { deployed, ssm, .. } = live;
        let user_data = &live_user_data(live);
        let stack = &deployed.survey.stack;
        let values = new.values_over(deployed);
        let ssm_keys = new.ssm_keys(&values);
        let mut scope = deployed.scope.clone();
        scope.parameters.retain(|name, _| name.starts_with("AWS::"));
        scope
            .parameters
            .extend(new.all_values_over(deployed).into_iter().map(|(name, value)| (name, value.expose().to_owned())));
        for (name, key) in &ssm_keys {
            let now = ssm.get(key).and_then(|found| Some(&found.as_ref()?.value));
            let as_before = deployed.scope.parameters.get(name).filter(|_| stack.parameters.get(name) == Some(key));
            let value = now.or(as_before).cloned().unwrap_or_else(|| ssm_symbol(key));
            scope.parameters.insert(name.clone(), value);
        }

        let existing = || ssm.iter().filter_map(|(name, found)| Some((name, found.as_ref()?)));
        let now = existing().map(|(name, found)| (name.clone(), found.value.clone()));
        // Nothing reports what a reference without a version was deployed as.
        let then = existing().map(|(name, found)| {
            let has_moved =
                !is_pinned(name) && found.modified.zip(deployed.deployed_at()).is_some_and(|(at, last)| at > last);
            (name.clone(), if has_moved { symbol(&format!("ssm:{name} as it was"), "") } else { found.value.clone() })
        });
        let old = Input::of(deployed);
        let secrets: BTreeSet<_> = old.secrets().chain(new.secrets()).collect();
        let (old_keys, mut unsure) = (old.ssm_keys(&stack.parameters), new.unsure_over(deployed, ssm, user_data));
        let (mut old_scope, moved_addresses) = (deployed.scope.clone(), moved_addresses(deployed, user_data));
        for (id, attribute) in moved_addresses.iter().flat_map(|id| PUBLIC_ADDRESS.map(|name| (id, name))) {
            old_scope
                .attributes
                .insert((id.clone(), attribute.to_owned()), symbol(&format!("the old {id}.{attribute}"), ""));
        }
        // A size that is the volume's may still not be the deployed one, if the volume was grown by hand.
        for (name, given) in new.masked_over(deployed) {
            if let Some(size) =
                size_behind(deployed, &name).map(|size| size.to_string()).filter(|size| size != given.expose())
            {
                unsure.remove(&name);
                old_scope.parameters.insert(name.clone(), size);
                scope.parameters.insert(name, given.expose().to_owned());
            }
        }
        add_stack_outputs(live, &new, user_data, [&mut old_scope, &mut scope], &mut unsure);
        add_latest_versions(live, [&mut old_scope, &mut scope], &mut unsure);
        let mut user_data_characters = BTreeMap::new();
        for (id, text) in user_data.iter().filter(|(_, text)| !text.is_ascii()) {
            user_data_characters.insert(id.clone(), likeness::of_characters(&new, &scope, id, text));
        }
        let build = |input, scope| Self {
            has_lost_characters: true,
            user_data_characters: user_data_characters.clone(),
            ..Self::new(input, scope).hiding(&secrets)
        };
        let old = Self {
            ssm: then.collect(),
            ssm_keys: old_keys,
            empty_children: live.empty_children.clone(),
            ..build(old, old_scope)
        };
        [old, Self { ssm: now.collect(), ssm_keys, unsure, moved_addresses, ..build(new, scope) }]
    }

    /// The stack as it was deployed, and with `template` and the `given` values. All else is taken to stay as it is.
    pub fn edited(deployed: &Deployed, template: Template, given: Values) -> [Self; 2] {
        let scope = deployed.scope.with_parameters(given.clone());
        let old = Self::new(Input::of(deployed), deployed.scope.clone());
        [old, Self::new(Input { given: concealed(given), ..Input::new(template, None) }, scope)]
    }

    pub fn new(input: Input, scope: Scope) -> Self {
        let root = input.template.value();
        let unrolled = input.template.text().contains(LOOP_PREFIX).then(|| expand_loops(root, &scope)).flatten();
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

    /// With its loops written out.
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

    /// Null if there is none.
    pub fn resource(&self, logical_id: &str) -> &Value {
        &self.root()["Resources"][logical_id]
    }
}

/// The value under `key` in SSM, where it is not known. A typed parameter and a dynamic reference get the same one.
pub fn ssm_symbol(key: &str) -> String {
    symbol(&format!("ssm:{key}"), key)
}

/// Whether the name of an SSM parameter ends in a version. An ARN has colons too.
fn is_pinned(name: &str) -> bool {
    name.rsplit_once(':').is_some_and(|(_, version)| version.parse::<u64>().is_ok())
}
