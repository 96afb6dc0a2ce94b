//! The values that must be frozen and that only AWS knows. Each is a placeholder, with the way to look it up.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::request::needs_a_plan;
use super::values::Values;
use crate::digest::digest;
use crate::inspect::{Floating, Spelling};
use crate::judge::lookups;
use crate::plan::{Frozen, Source, Write, attributes_used, is_in_mappings, pinning_edit, with_version};
use crate::problem::{Code, Problem};
use crate::schema::{INSTANCE, LAUNCH_TEMPLATE};
use crate::template::intrinsic::items;
use crate::template::symbol::Text;
use crate::template::{Edit, Form, Path, Reference, floating_names, is_from_ssm, is_list, is_secret, path, references};
use crate::text::push_new;

/// A value that the runbook reads from AWS. The first field is a logical id, except in `Resolved` and `Version`.
#[derive(Clone, Debug, PartialEq)]
pub enum Lookup {
    InstanceId(String),
    Attribute(String, String),
    RootDevice(String),
    Image(String),
    LaunchImage(String),
    /// The deployed value of an SSM-typed parameter.
    Resolved(String),
    /// The version of an SSM parameter that the last deployment saw.
    Version(Text),
}

/// A frozen value that `restore` takes from SSM again. What it expects is a value or a placeholder.
#[derive(Clone, Debug, PartialEq)]
pub enum Watch {
    /// The value under the key that this parameter of the stack holds.
    Parameter {
        name: String,
        expected: String,
    },
    Value {
        key: Text,
        expected: String,
    },
    Version {
        key: Text,
        expected: String,
    },
    /// Another watch names the right key only if this parameter of the stack has this value.
    Premise {
        name: String,
        value: String,
    },
    /// Which key it follows cannot be told, so it counts as moved.
    Unknown {
        logical_id: String,
    },
}

impl Lookup {
    /// It starts with a sign that makes YAML quote it, so that whatever takes its place stays a string.
    pub fn token(&self) -> String {
        let (owner, what) = match self {
            Self::InstanceId(id) => (id.clone(), "Id"),
            Self::Attribute(id, attribute) => (id.clone(), attribute.as_str()),
            Self::RootDevice(id) => (id.clone(), "RootDevice"),
            Self::Image(id) | Self::LaunchImage(id) => (id.clone(), "ImageId"),
            Self::Resolved(name) => (name.clone(), "Value"),
            Self::Version(key) => (digest(&key.to_string()).chars().take(8).collect(), "Version"),
        };
        let plain = |text: &str| -> String {
            text.chars()
                .map(|c| if c.is_ascii_alphanumeric() { c.into() } else { format!("_{:x}", c as u32) })
                .collect()
        };
        format!("@PLACEHOLDER-{}-{}@", plain(&owner), plain(what))
    }
}

impl Watch {
    pub fn of_frozen(frozen: &Frozen) -> Vec<Self> {
        match &frozen.source {
            _ if frozen.moved => Vec::new(),
            Source::Instance { .. } => Vec::new(),
            Source::SsmParameter { name, .. } => {
                vec![Self::Parameter { name: name.clone(), expected: frozen.value.clone() }]
            }
            Source::Dynamic { versions, .. } => versions
                .iter()
                .map(|(key, version)| Self::Version { key: Text::literal(key), expected: version.to_string() })
                .collect(),
        }
    }
}

#[derive(Default)]
pub struct Found {
    pub frozen: Vec<Frozen>,
    pub looked_up: Vec<Lookup>,
    pub watches: Vec<Watch>,
}

pub fn find(values: &Values, released: &[String], writes: &[Write]) -> Result<Found, Problem> {
    let mut found = Found::default();
    let all = references(values.root());
    for logical_id in released {
        for attribute in attributes_used(&all, logical_id) {
            let value = found.placeholder(match &attribute {
                None => Lookup::InstanceId(logical_id.clone()),
                Some(name) => Lookup::Attribute(logical_id.clone(), name.clone()),
            });
            found.frozen.push(Frozen::new(Source::Instance { logical_id: logical_id.clone(), attribute }, value));
        }
    }
    for lookup in released.iter().cloned().map(Lookup::RootDevice) {
        let adds_it = |edit: &Edit| matches!(edit, Edit::Append { value, .. } if value["DeviceName"] == lookup.token());
        if writes.iter().flat_map(|write| &write.edits).any(adds_it) {
            found.placeholder(lookup);
        }
    }
    found.typed_parameters(values, &all);
    let mut sources = values.given().parameters.values().map(String::as_str).chain([values.deployed.template.text()]);
    if sources.any(|text| text.contains("resolve:")) {
        found.dynamic(values, &all)?;
    }
    Ok(found)
}

impl Found {
    fn placeholder(&mut self, lookup: Lookup) -> String {
        let token = lookup.token();
        if self.looked_up.iter().all(|other| other.token() != token) {
            self.looked_up.push(lookup);
        }
        token
    }

    fn pin(&mut self, edit: Edit, value: String) {
        self.frozen.push(Frozen::new(Source::Dynamic { versions: BTreeMap::new(), edit }, value));
    }

    fn watch(&mut self, watch: Watch) {
        push_new(&mut self.watches, watch);
    }

    fn typed_parameters(&mut self, values: &Values, all: &[Reference]) {
        let declared = values.root()["Parameters"].as_object().into_iter().flatten();
        for (name, declaration) in declared.filter(|(_, declaration)| is_from_ssm(declaration)) {
            let source = Source::SsmParameter { name: name.clone(), key: String::new() };
            let frozen = Frozen::new(source, Lookup::Resolved(name.clone()).token());
            let uses: Vec<_> = all.iter().filter(|found| frozen.covers(found)).collect();
            // CloudFormation masks the value of a NoEcho parameter. If that has moved, the preview shows it.
            if uses.is_empty() || is_secret(declaration) {
                continue;
            }
            let token = self.placeholder(Lookup::Resolved(name.clone()));
            self.watch(Watch::Parameter { name: name.clone(), expected: token.clone() });
            if !is_list(declaration) {
                self.frozen.push(frozen);
                continue;
            }
            // How many items the list has is not known.
            for found in uses.into_iter().filter(|found| found.form == Form::Ref) {
                let value = json!({ "Fn::Split": [",", token] });
                self.pin(Edit::Set { path: found.path.clone(), value }, token.clone());
            }
        }
    }

    fn dynamic(&mut self, values: &Values, all: &[Reference]) -> Result<(), Problem> {
        let root = values.root();
        let mut sites = values.deployed.floating();
        for found in all.iter().filter(|found| !values.given().parameters.contains_key(&found.target)) {
            let default = root["Parameters"][&found.target]["Default"].as_str().unwrap_or_default();
            if !floating_names(default).is_empty() && found.path.key(0) != Some("Rules") {
                let spelling = Spelling::Parameter(found.clone());
                sites.push(Floating { path: found.path.clone(), spelling, text: None });
            }
        }
        let lookups = lookups(root, &Path::default());
        let used_at = |site: &Floating| -> Vec<Path> {
            if site.path.key(0) != Some("Mappings") {
                return vec![site.path.clone()];
            }
            let fits =
                |(position, key): (usize, &Value)| key.as_str().is_none_or(|key| site.path.key(position) == Some(key));
            let keys = |lookup: &Path| lookup.find(root).map_or(&[][..], |call| items(&call["Fn::FindInMap"]));
            lookups.iter().filter(|lookup| (1..4).zip(keys(lookup)).all(fits)).cloned().collect()
        };

        let mut images = Vec::new();
        for (id, resource) in values.deployed.template.resources() {
            let properties = path!["Resources", id, "Properties"];
            let (owner, lookup) = match resource["Type"].as_str() {
                Some(INSTANCE) => (properties, Lookup::Image(id.to_owned())),
                Some(LAUNCH_TEMPLATE) => (properties.join("LaunchTemplateData"), Lookup::LaunchImage(id.to_owned())),
                _ => continue,
            };
            let field = owner.join("ImageId");
            if sites.iter().flat_map(&used_at).any(|path| path.starts_with(&field)) {
                self.image(values, id, &field, lookup);
                images.push(field);
            }
        }
        for site in &sites {
            let is_open = |path: &Path| !is_in_mappings(path) && !images.iter().any(|image| path.starts_with(image));
            if used_at(site).iter().any(is_open) {
                self.versions(values, site)?;
            }
        }
        Ok(())
    }

    /// An `ImageId` takes the AMI that is in use, whichever key it follows.
    fn image(&mut self, values: &Values, logical_id: &str, field: &Path, lookup: Lookup) {
        let token = self.placeholder(lookup);
        self.pin(Edit::Set { path: field.clone(), value: token.as_str().into() }, token.clone());
        let Some((text, premises)) = field.find(values.root()).and_then(|node| values.formula(node)) else {
            return self.watch(Watch::Unknown { logical_id: logical_id.to_owned() });
        };
        premises.into_iter().for_each(|(name, value)| self.watch(Watch::Premise { name, value }));
        match floating_names(&text).pop() {
            Some(key) => self.watch(Watch::Value { key: Text::parse(&key), expected: token }),
            // The value of a parameter may itself be a reference.
            None if !text.starts_with("ami-") => self.watch(Watch::Unknown { logical_id: logical_id.to_owned() }),
            None => {}
        }
    }

    fn versions(&mut self, values: &Values, site: &Floating) -> Result<(), Problem> {
        let root = values.root();
        let path = site.path.clone();
        let expression = match &site.spelling {
            Spelling::Inside(written) => {
                let variables = path.parent().and_then(|parent| parent.find(root)?.get(1)).filter(|it| it.is_object());
                json!({ "Fn::Sub": [written, variables.unwrap_or(&json!({}))] })
            }
            Spelling::Joined => path.find(root).cloned().unwrap_or_default(),
            Spelling::Parameter(reference) => json!({ "Ref": reference.target }),
        };
        let text = match &site.spelling {
            Spelling::Inside(_) => values.formula(&expression).map(|(text, assumed)| (text, !assumed.is_empty())),
            Spelling::Joined | Spelling::Parameter(_) => values.likely(&expression).map(|text| (text, true)),
        };
        let Some((mut text, assumes)) = text else {
            let message = format!("{path} refers to a parameter in SSM whose name cannot be worked out");
            return Err(needs_a_plan(Code::DynamicReference, message)
                .hint("Or give what the name depends on, with `--parameter` or `--region`."));
        };
        if assumes {
            values.rely_on(&expression);
        }
        let mut last = None;
        for name in floating_names(&text) {
            let token = self.placeholder(Lookup::Version(Text::parse(&name)));
            self.watch(Watch::Version { key: Text::parse(&name), expected: token.clone() });
            text = with_version(&text, &name, &token);
            last = Some(token);
        }
        if let Some(token) = last
            && let Some(edit) = pinning_edit(root, site, &text, Some(&token))
        {
            self.pin(edit, token);
        }
        Ok(())
    }
}
