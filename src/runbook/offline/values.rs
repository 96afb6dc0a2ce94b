//! What an expression is worth without AWS: as far as the user has said, if the Defaults hold, or as a formula.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::aws::{Identity, Stack, StackResource};
use crate::inspect::{Deployed, Survey};
use crate::schema::{NESTED_STACK, kind, template_property};
use crate::template::mappings::MappingList;
use crate::template::symbol::Text;
use crate::template::{
    Path, Reference, Scope, Template, default_of, expand_loops, is_from_ssm, is_secret, parameters_behind, references,
    scalar_text,
};

const PSEUDO_PARAMETERS: [&str; 4] = ["AWS::AccountId", "AWS::Partition", "AWS::Region", "AWS::StackName"];

pub struct OfflineValues {
    /// The stack as far as the template and the given parameters tell.
    pub deployed: Deployed,
    /// Every reference in the template.
    pub references: Vec<Reference>,
    /// The given parameters, and the `Default` of each other one.
    defaults: Scope,
    /// The parameters on whose values an edit rests.
    relied_on: RefCell<BTreeSet<String>>,
}

impl OfflineValues {
    pub fn new(template: &Template, parameters: &BTreeMap<String, String>, unknown: &BTreeSet<String>) -> Self {
        let root = template.value();
        let mut given = Scope { parameters: parameters.clone(), ..Scope::default() };
        let mut defaults = Scope::default();
        let references = references(root);
        for (name, declared) in root["Parameters"].as_object().into_iter().flatten() {
            // Whatever is worked out from a secret could end up in the runbook, or in a message.
            let could_leak = is_secret(declared)
                && references.iter().any(|found| found.target == *name && found.path.key(0) != Some("Conditions"));
            // What is given for a parameter from SSM, or is its Default, is a key in SSM and not the value.
            if is_from_ssm(declared) || could_leak {
                given.parameters.remove(name);
            } else if !unknown.contains(name) {
                defaults.parameters.extend(default_of(declared).map(|value| (name.clone(), value)));
            }
        }
        defaults.parameters.extend(given.parameters.clone());

        let resource = |(id, declared): (&str, &Value)| {
            let is_nested_stack = template_property(kind(declared)).is_some();
            let kind = if is_nested_stack { NESTED_STACK } else { kind(declared) };
            (id.to_owned(), StackResource { physical_id: String::new(), kind: kind.to_owned() })
        };
        let nobody = Identity { account: String::new(), arn: String::new() };
        let resources = template.resources().map(resource).collect();
        let processed = if template.text().contains("Fn::ForEach") { expand_loops(root, &defaults) } else { None };
        let deployed = Deployed {
            survey: Survey { resources, ..Survey::bare(nobody, "", Stack::default()) },
            template: template.clone(),
            processed,
            scope: given,
            ssm: BTreeMap::new(),
            latest_operation: None,
            last_deployment: None,
        };
        Self { deployed, references, defaults, relied_on: RefCell::default() }
    }

    pub fn root(&self) -> &Value {
        self.deployed.root()
    }

    pub fn given(&self) -> &Scope {
        &self.deployed.scope
    }

    /// The value, if the given parameters settle it.
    pub fn known(&self, node: &Value) -> Option<String> {
        self.given().text(self.root(), node)
    }

    /// The value if the Defaults hold.
    pub fn likely(&self, node: &Value) -> Option<String> {
        self.defaults.text(self.root(), node)
    }

    /// The value in terms of the stack's parameters, which assumes nothing.
    pub fn symbolic(&self, node: &Value) -> Option<Text> {
        self.in_terms_of_parameters(self.given(), node).map(|text| Text::parse(&text))
    }

    /// The value for [`Text::parse`], and the Defaults that it took to get that far.
    pub fn formula(&self, node: &Value) -> Option<(String, BTreeMap<String, String>)> {
        if let Some(text) = self.in_terms_of_parameters(self.given(), node) {
            return Some((text, BTreeMap::new()));
        }
        let assumed = self.values_of(&parameters_behind(self.root(), node));
        let scope = self.given().with_parameters(assumed.clone());
        Some((self.in_terms_of_parameters(&scope, node)?, assumed))
    }

    /// The text of `node`, if all that is unknown in it are parameters which a runbook can read from the stack.
    fn in_terms_of_parameters(&self, scope: &Scope, node: &Value) -> Option<String> {
        let is_readable = |name: &str| {
            let declared = self.root()["Parameters"].get(name);
            PSEUDO_PARAMETERS.contains(&name) || declared.is_some_and(|declared| !is_secret(declared))
        };
        scalar_text(&scope.partial(self.root(), node)).filter(|text| Text::parse(text).symbols().all(is_readable))
    }

    /// Records that an edit is right only if the parameters behind `node` are as given, or else their Defaults.
    pub fn rely_on(&self, node: &Value) {
        self.relied_on.borrow_mut().extend(parameters_behind(self.root(), node));
    }

    /// The same for a node that the given parameters settle by themselves.
    pub fn rely_on_given(&self, node: &Value) {
        let behind = parameters_behind(self.root(), node).into_iter();
        self.relied_on.borrow_mut().extend(behind.filter(|name| self.given().parameters.contains_key(name)));
    }

    /// The mappings under `properties`, in every branch that the given parameters leave open.
    pub fn mappings(&self, properties: &Path) -> MappingList<'_> {
        MappingList::read(self.root(), properties, &|condition| {
            let holds = self.given().condition(self.root(), condition.as_str()?)?;
            self.rely_on_given(&serde_json::json!({ "Condition": condition }));
            Some(holds)
        })
    }

    /// The given values, and the Defaults that the runbook will check.
    pub fn relied_on_scope(&self) -> Scope {
        self.given().with_parameters(self.values_of(&self.relied_on.borrow()))
    }

    /// The values that were relied on. Each value that is only a Default gets a note.
    pub fn premises(&self, notes: &mut Vec<String>) -> BTreeMap<String, String> {
        let premises = self.values_of(&self.relied_on.borrow());
        let assumed = premises.iter().filter(|(name, _)| !self.given().parameters.contains_key(*name));
        notes.extend(assumed.map(|(name, value)| {
            format!("{name} is assumed to have its Default, \"{value}\". If not, give `--parameter {name}=VALUE`.")
        }));
        premises
    }

    /// The given value or else the `Default` of each parameter, except for secrets.
    fn values_of(&self, names: &BTreeSet<String>) -> BTreeMap<String, String> {
        let is_secret = |name: &&String| is_secret(&self.root()["Parameters"][name]);
        let value = |name: &String| Some((name.clone(), self.defaults.parameters.get(name)?.clone()));
        names.iter().filter(|name| !is_secret(name)).filter_map(value).collect()
    }
}
