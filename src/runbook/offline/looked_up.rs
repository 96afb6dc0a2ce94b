//! The values that must be frozen and that only AWS knows. Each is a placeholder, with the way to look it up.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::request::needs_a_plan;
use super::values::OfflineValues;
use crate::digest::digest;
use crate::inspect::{Floating, Spelling};
use crate::judge::lookups;
use crate::plan::{Frozen, Source, Write, attributes_used, is_in_mappings, pinning_edit, with_version};
use crate::problem::{Code, Problem};
use crate::schema::{INSTANCE, LAUNCH_TEMPLATE};
use crate::template::intrinsic::items;
use crate::template::symbol::Text;
use crate::template::{Edit, Form, Path, floating_names, is_from_ssm, is_list, is_secret, path};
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

/// A frozen value that `restore` takes from SSM again. `expected` is a value or a placeholder.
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
    /// Which key the AMI follows cannot be told, so the AMI counts as moved.
    Unknown {
        logical_id: String,
    },
}

impl Lookup {
    /// The placeholder. The `@` makes YAML quote it, so that whatever takes its place stays a string.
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
pub struct ValuesToFreeze {
    pub frozen: Vec<Frozen>,
    pub looked_up: Vec<Lookup>,
    pub watches: Vec<Watch>,
}

pub fn values_to_freeze(
    values: &OfflineValues,
    released: &[String],
    writes: &[Write],
) -> Result<ValuesToFreeze, Problem> {
    let mut found = ValuesToFreeze::default();
    for logical_id in released {
        for attribute in attributes_used(&values.references, logical_id) {
            let value = found.placeholder(match &attribute {
                None => Lookup::InstanceId(logical_id.clone()),
                Some(name) => Lookup::Attribute(logical_id.clone(), name.clone()),
            });
            found.frozen.push(Frozen::new(Source::Instance { logical_id: logical_id.clone(), attribute }, value));
        }
    }
    for lookup in released.iter().cloned().map(Lookup::RootDevice) {
        let maps_the_root =
            |edit: &Edit| matches!(edit, Edit::Append { value, .. } if value["DeviceName"] == lookup.token());
        if writes.iter().flat_map(|write| &write.edits).any(maps_the_root) {
            found.placeholder(lookup);
        }
    }
    found.freeze_ssm_parameters(values);
    let mut texts = values.given().parameters.values().map(String::as_str).chain([values.deployed.template.text()]);
    if texts.any(|text| text.contains("resolve:")) {
        found.pin_dynamic_references(values)?;
    }
    Ok(found)
}

/// The floating references in the template, and those in the `Default` of a parameter that is not given.
fn floating_sites(values: &OfflineValues) -> Vec<Floating> {
    let mut sites = values.deployed.floating();
    for found in values.references.iter().filter(|found| !values.given().parameters.contains_key(&found.target)) {
        let default = values.root()["Parameters"][&found.target]["Default"].as_str().unwrap_or_default();
        if !floating_names(default).is_empty() && found.path.key(0) != Some("Rules") {
            let spelling = Spelling::Parameter(found.clone());
            sites.push(Floating { path: found.path.clone(), spelling, text: None });
        }
    }
    sites
}

/// Where the value at `site` is used: in that place or, for an entry of `Mappings`, at each of the `map_lookups` that
/// may read the entry.
fn uses_of(site: &Floating, root: &Value, map_lookups: &[Path]) -> Vec<Path> {
    if site.path.key(0) != Some("Mappings") {
        return vec![site.path.clone()];
    }
    let fits = |(position, key): (usize, &Value)| key.as_str().is_none_or(|key| site.path.key(position) == Some(key));
    let keys = |lookup: &Path| lookup.find(root).map_or(&[][..], |call| items(&call["Fn::FindInMap"]));
    map_lookups.iter().filter(|lookup| (1..4).zip(keys(lookup)).all(fits)).cloned().collect()
}

/// The text of the floating reference at `site`, with the stack's parameters as symbols where that is possible.
fn floating_text(values: &OfflineValues, site: &Floating) -> Option<String> {
    let root = values.root();
    let expression = match &site.spelling {
        Spelling::Inside(written) => {
            let second_argument = site.path.parent().and_then(|parent| parent.find(root)?.get(1));
            let variables = second_argument.filter(|argument| argument.is_object());
            let sub = json!({ "Fn::Sub": [written, variables.unwrap_or(&json!({}))] });
            let (text, assumed) = values.formula(&sub)?;
            if !assumed.is_empty() {
                values.rely_on(&sub);
            }
            return Some(text);
        }
        Spelling::Joined => site.path.find(root).cloned().unwrap_or_default(),
        Spelling::Parameter(reference) => json!({ "Ref": reference.target }),
    };
    let text = values.likely(&expression)?;
    values.rely_on(&expression);
    Some(text)
}

impl ValuesToFreeze {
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

    fn freeze_ssm_parameters(&mut self, values: &OfflineValues) {
        let declared = values.root()["Parameters"].as_object().into_iter().flatten();
        for (name, declaration) in declared.filter(|(_, declaration)| is_from_ssm(declaration)) {
            let source = Source::SsmParameter { name: name.clone(), key: String::new() };
            let frozen = Frozen::new(source, Lookup::Resolved(name.clone()).token());
            let uses: Vec<_> = values.references.iter().filter(|found| frozen.covers(found)).collect();
            // CloudFormation masks the value of a NoEcho parameter. If the value has moved, the preview shows it.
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

    fn pin_dynamic_references(&mut self, values: &OfflineValues) -> Result<(), Problem> {
        let sites = floating_sites(values);
        let map_lookups = lookups(values.root(), &Path::default());
        let used_at = |site: &Floating| uses_of(site, values.root(), &map_lookups);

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
                self.pin_image(values, id, &field, lookup);
                images.push(field);
            }
        }
        for site in &sites {
            let is_open = |path: &Path| !is_in_mappings(path) && !images.iter().any(|image| path.starts_with(image));
            if used_at(site).iter().any(is_open) {
                self.pin_versions(values, site)?;
            }
        }
        Ok(())
    }

    /// An `ImageId` takes the AMI that is in use, whichever key it follows.
    fn pin_image(&mut self, values: &OfflineValues, logical_id: &str, field: &Path, lookup: Lookup) {
        let token = self.placeholder(lookup);
        self.pin(Edit::Set { path: field.clone(), value: token.as_str().into() }, token.clone());
        let Some((text, premises)) = field.find(values.root()).and_then(|node| values.formula(node)) else {
            return self.watch(Watch::Unknown { logical_id: logical_id.to_owned() });
        };
        for (name, value) in premises {
            self.watch(Watch::Premise { name, value });
        }
        match floating_names(&text).pop() {
            Some(key) => self.watch(Watch::Value { key: Text::parse(&key), expected: token }),
            // The value of a parameter may itself be a reference.
            None if !text.starts_with("ami-") => self.watch(Watch::Unknown { logical_id: logical_id.to_owned() }),
            None => {}
        }
    }

    fn pin_versions(&mut self, values: &OfflineValues, site: &Floating) -> Result<(), Problem> {
        let Some(mut text) = floating_text(values, site) else {
            let message = format!("{} refers to a parameter in SSM whose name cannot be worked out", site.path);
            return Err(needs_a_plan(Code::DynamicReference, message)
                .hint("Or give what the name depends on, with `--parameter` or `--region`."));
        };
        let mut last = None;
        for name in floating_names(&text) {
            let token = self.placeholder(Lookup::Version(Text::parse(&name)));
            self.watch(Watch::Version { key: Text::parse(&name), expected: token.clone() });
            text = with_version(&text, &name, &token);
            last = Some(token);
        }
        if let Some(token) = last
            && let Some(edit) = pinning_edit(values.root(), site, &text, Some(&token))
        {
            self.pin(edit, token);
        }
        Ok(())
    }
}
