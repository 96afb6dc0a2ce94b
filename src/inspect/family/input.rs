//! A template that is about to be deployed, with the values that are given for it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::{Value, json};

use crate::aws::Stack;
use crate::files::TextFile;
use crate::inspect::deployed::{Deployed, versioned_name};
use crate::problem::{Code, Problem};
use crate::secret::{Secret, Secrets, concealed};
use crate::source::{no_such_parameter, parse_template, read_file};
use crate::template::{Template, default_of, dynamic_references, is_from_ssm, is_secret};

/// Parameter values by name.
pub type Values = BTreeMap<String, String>;

/// A template, the file that it came from, and the parameter values that were given for it.
#[derive(Clone)]
pub struct Input {
    pub template: Template,
    pub file: Option<String>,
    /// Which of the values are `NoEcho` depends on the templates, so all are kept as secrets.
    pub given: Secrets,
    /// The parameters that are given a value which only the deploying tool can work out.
    pub unknown: BTreeSet<String>,
    /// The parameters to which a parent stack passes what is only its own `Default`.
    pub assumed: BTreeSet<String>,
    /// The parameters to which a parent stack passes one of its `NoEcho` values.
    pub passed_secrets: BTreeSet<String>,
    /// Whether a parameter that is not given keeps the stack's value, whatever its `Default` becomes.
    pub keeps_values: bool,
    /// The parameters that a parent stack is taken to pass as the stack has them, and may not.
    pub doubted: BTreeSet<String>,
    /// Whether this is a stage of a run, whose gate and guard let none of its own resources be replaced.
    pub is_stage: bool,
    /// The arguments of `check --keep`.
    pub kept: BTreeSet<String>,
}

impl Input {
    pub fn parameters(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.template.value()["Parameters"].as_object().into_iter().flatten()
    }

    pub fn default_of(&self, name: &str) -> Option<String> {
        default_of(&self.template.value()["Parameters"][name])
    }

    pub fn secrets(&self) -> impl Iterator<Item = String> {
        let own = self.parameters().filter(|(_, declared)| is_secret(declared)).map(|(name, _)| name);
        own.chain(&self.passed_secrets).cloned()
    }

    /// What an update of `stack` sends. `None` keeps the previous value, and one that is left out takes its `Default`.
    pub fn parameters_for(&self, stack: &Stack) -> BTreeMap<String, Option<Secret>> {
        let declared = self.parameters().map(|(name, _)| name);
        let sent = declared.filter(|name| self.given.contains_key(*name) || stack.parameters.contains_key(*name));
        sent.map(|name| (name.clone(), self.given.get(name).cloned())).collect()
    }

    pub fn give(&mut self, values: Values) {
        self.given.extend(concealed(values));
    }

    /// The given values, without the `NoEcho` ones.
    pub fn plain_values(&self) -> Values {
        self.without_secrets(&self.given)
    }

    fn without_secrets(&self, values: &Secrets) -> Values {
        let secrets = BTreeSet::from_iter(self.secrets());
        let plain = values.iter().filter(|(name, _)| !secrets.contains(*name));
        plain.map(|(name, value)| (name.clone(), value.expose().to_owned())).collect()
    }

    /// A misspelt name would otherwise let the change that it carries pass unseen.
    pub fn check_declares(&self, names: &Values) -> Result<(), Problem> {
        let declared = &self.template.value()["Parameters"];
        let Some(unknown) = names.keys().find(|name| declared.get(name).is_none()) else { return Ok(()) };
        Err(no_such_parameter(self.file.as_deref().unwrap_or("the deployed template"), self.template.value(), unknown))
    }

    /// The values of this template's next deployment to a stack. What is not given stays, unless its `Default` was
    /// edited and the stack has the old one: some tools then deploy the new one.
    pub fn all_values_over(&self, deployed: &Deployed) -> Secrets {
        let stack = &deployed.survey.stack;
        let before = Self::of(deployed);
        let secrets: BTreeSet<_> = before.secrets().collect();
        let value = |name: &String| {
            let previous = stack.parameters.get(name);
            if previous.is_some() && secrets.contains(name) {
                return None;
            }
            if let Some(given) = self.given.get(name) {
                return Some(given.clone());
            }
            let is_at_default = |value: &String| before.default_of(name).as_ref() == Some(value);
            let follows_default = previous.is_none_or(|value| !self.keeps_values && is_at_default(value));
            if follows_default
                && !self.unknown.contains(name)
                && let Some(default) = self.default_of(name)
            {
                return Some(Secret::new(default));
            }
            previous.cloned().map(Secret::new)
        };
        self.parameters().filter_map(|(name, _)| Some((name.clone(), value(name)?))).collect()
    }

    /// As `all_values_over`, without the `NoEcho` ones. So no secret ever names an SSM parameter or a stack that is
    /// looked up.
    pub fn values_over(&self, deployed: &Deployed) -> Values {
        self.without_secrets(&self.all_values_over(deployed))
    }

    pub fn new(template: Template, file: Option<String>) -> Self {
        Self {
            template,
            file,
            given: Secrets::new(),
            unknown: BTreeSet::new(),
            assumed: BTreeSet::new(),
            passed_secrets: BTreeSet::new(),
            doubted: BTreeSet::new(),
            keeps_values: false,
            is_stage: false,
            kept: BTreeSet::new(),
        }
    }

    pub fn of(deployed: &Deployed) -> Self {
        Self::new(deployed.template.clone(), None)
    }

    /// The SSM parameters to read for a comparison with `deployed`.
    pub fn ssm_names(&self, deployed: &Deployed) -> BTreeSet<String> {
        let values = self.values_over(deployed);
        let mut names: BTreeSet<_> = self.ssm_keys(&values).into_values().collect();
        let mut before = deployed.scope.clone();
        for name in self.secrets() {
            before.parameters.remove(&name);
        }
        let after = before.with_parameters(values);
        for (root, scope) in [(self.template.value(), &after), (deployed.root(), &before)] {
            for found in dynamic_references(root).into_iter().filter(|found| found.service == "ssm") {
                let name = versioned_name(&found.name, found.version.as_deref());
                names.extend(scope.text(root, &json!({ "Fn::Sub": name })));
            }
        }
        names
    }

    pub fn ssm_keys(&self, values: &Values) -> Values {
        let secrets = BTreeSet::from_iter(self.secrets());
        let typed = self.parameters().filter(|(name, declared)| is_from_ssm(declared) && !secrets.contains(*name));
        typed.filter_map(|(name, _)| Some((name.clone(), values.get(name)?.clone()))).collect()
    }
}

pub fn read_input(path: &Path) -> Result<(TextFile, Input), Problem> {
    let file = read_file(path)?;
    let input = input_of(&file)?;
    Ok((file, input))
}

pub fn input_of(file: &TextFile) -> Result<Input, Problem> {
    let template = parse_template(file)?;
    let name = file.path().display().to_string();
    if !template.value()["Resources"].is_object() {
        return Err(Problem::new(Code::BadTemplate, format!("{name} has no `Resources`"))
            .hint("Give a CloudFormation template."));
    }
    Ok(Input::new(template, Some(name)))
}
