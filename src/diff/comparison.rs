//! One pass over two templates, in the order in which CloudFormation would update their resources.

use serde_json::{Value, json};

use super::deployment::Deployment;
use super::difference::{Difference, Kind};
use super::resolver::{Assumption, Fate, Resolver};
use crate::aws::Instance;
use crate::inspect::Survey;
use crate::schema::{DOCUMENT, INSTANCE, LAUNCH_TEMPLATE, conditionally_create_only, create_only, is_unpredictable};
use crate::template::{Path, ascii_only, dynamic_references, parameters_behind, path, references};

pub struct Comparison<'a> {
    pub old: Resolver<'a>,
    pub new: Resolver<'a>,
    /// The stack that has the old template, if it was read.
    pub survey: Option<&'a Survey>,
    pub assumption: Assumption,
    /// Those of instances and of SSM documents. `WrittenEdits` has the rest.
    pub differences: Vec<Difference>,
}

/// A resource that both templates have, with its resolved properties in each.
pub struct Pair<'a> {
    pub id: &'a str,
    pub before: Value,
    pub after: Value,
}

impl Pair<'_> {
    pub fn differs(&self, property: &str) -> bool {
        let is_absent = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
        let (before, after) = (&self.before[property], &self.after[property]);
        before != after && !(is_absent(before) && is_absent(after))
    }
}

impl<'a> Comparison<'a> {
    pub fn new(old: &'a Deployment, new: &'a Deployment, survey: Option<&'a Survey>, assumption: Assumption) -> Self {
        let mut this = Self {
            old: Resolver::new(old, new, assumption),
            new: Resolver::new(new, old, assumption),
            survey,
            assumption,
            differences: Vec::new(),
        };
        // A document is looked at for its own sake, and any other resource for what is made from it.
        let needed = new.needed_by(&[INSTANCE, DOCUMENT]);
        let is_watched = |deployment: &Deployment, id: &str| {
            [INSTANCE, LAUNCH_TEMPLATE, DOCUMENT].contains(&deployment.kind(id)) || needed.contains(id)
        };
        for id in old.order.iter().filter(|id| is_watched(old, id)) {
            this.old.add(id);
        }
        for id in new.order.iter().filter(|id| is_watched(new, id)) {
            let after = this.new.add(id);
            let stays = old.kind(id) == new.kind(id) && this.existed(id) && this.new.exists(id) != false;
            let before = this.old.properties(id).clone();
            if stays && let Some(fate) = this.compare(Pair { id, before, after }) {
                this.new.set_fate(id, fate);
            }
        }
        this.compare_departures();
        this
    }

    /// The differences that keep `apply` from deploying the new template.
    pub fn beyond_apply(&self) -> impl Iterator<Item = &Difference> {
        self.differences.iter().filter(|found| !found.is_within_apply())
    }

    fn compare(&mut self, pair: Pair) -> Option<Fate> {
        let kind = self.new.deployment().kind(pair.id);
        if kind == INSTANCE {
            return self.compare_instance(pair).map(Fate::Replaced);
        }
        if kind == DOCUMENT {
            return self.compare_document(&pair).map(Fate::Replaced);
        }
        let properties = [&pair.after, &pair.before].into_iter().filter_map(Value::as_object).flatten();
        let mut changed = properties.map(|(name, _)| name.clone()).filter(|name| pair.differs(name));
        match create_only(kind).find(|property| pair.differs(property)) {
            Some(property) => Some(Fate::Replaced(property.to_owned())),
            None if kind == LAUNCH_TEMPLATE => changed.next().map(Fate::Versioned),
            None if self.assumption != Assumption::Doubting => None,
            None => changed.find(|name| is_unpredictable(kind, name)).map(Fate::Rerun),
        }
    }

    /// Returns a property that replaces the document, if one does.
    fn compare_document(&mut self, pair: &Pair) -> Option<String> {
        // These make a new version and no new document, if its UpdateMethod says so.
        let versioned = conditionally_create_only(DOCUMENT).filter(|_| pair.after["UpdateMethod"] != "NewVersion");
        let cause = ["Name", "DocumentType"].into_iter().chain(versioned).find(|property| pair.differs(property))?;
        if cause == "Name" || pair.after["Name"].is_null() {
            return Some(cause.to_owned());
        }
        self.add(pair.id, path![cause], Kind::NamedDocument);
        None
    }

    pub fn add(&mut self, resource: &str, property: Path, kind: Kind) {
        self.differences.push(Difference { resource: resource.to_owned(), property, kind });
    }

    /// Whether the resource is there before the deployment. In doubt, it is.
    pub fn existed(&mut self, id: &str) -> bool {
        match self.survey {
            Some(survey) => survey.resources.contains_key(id),
            None => self.old.exists(id) != false,
        }
    }

    pub fn instance(&self, id: &str) -> Option<&'a Instance> {
        self.survey?.instances.get(id).filter(|instance| instance.is_alive())
    }

    /// Where the new template writes `property`, a path within the resource's resolved properties.
    pub fn written(&mut self, id: &str, property: &Path) -> Path {
        self.new.locate(&path!["Resources", id, "Properties"].extended(property))
    }

    /// The expression that gives `property` its value.
    pub fn expression(&mut self, id: &str, property: &Path) -> &'a Value {
        let written = self.written(id, property);
        // A property that is gone has no expression, and its parent's is not its own.
        let is_gone = property.find(self.new.properties(id)).is_none();
        written.find(self.new.deployment().root()).filter(|_| !is_gone).unwrap_or(&Value::Null)
    }

    /// The fates of the resources that `property` refers to.
    pub fn fates_behind(&mut self, id: &str, property: &Path) -> Vec<(String, Fate)> {
        let found = references(self.expression(id, property)).into_iter();
        let fate = |target: &str, attribute: Option<&str>| match self.new.fate(target)? {
            Fate::Versioned(_) if attribute != Some("LatestVersionNumber") => None,
            fate => Some((target.to_owned(), fate.clone())),
        };
        found.filter_map(|found| fate(&found.target, found.attribute.as_deref())).collect()
    }

    /// The SSM parameters behind `property` that have moved since the last deployment.
    pub fn moved_behind(&mut self, id: &str, property: &Path) -> Vec<String> {
        let (old, new, expression) = (self.old.deployment(), self.new.deployment(), self.expression(id, property));
        let typed = parameters_behind(new.root(), expression).into_iter().filter(|name| self.has_new_value(name));
        let typed = typed.filter_map(|name| new.ssm_keys.get(&name).filter(|key| old.ssm_keys.get(&name) == Some(key)));
        let dynamic = dynamic_references(expression).into_iter().filter(|found| found.version.is_none());
        let dynamic = dynamic.filter_map(|found| new.scope.text(new.root(), &json!({ "Fn::Sub": found.name })));
        typed.cloned().chain(dynamic.filter(|name| old.ssm.get(name) != new.ssm.get(name))).collect()
    }

    pub fn has_new_value(&self, parameter: &str) -> bool {
        let [before, after] =
            [self.old.deployment(), self.new.deployment()].map(|deployment| deployment.scope.parameters.get(parameter));
        before.zip(after).is_some_and(|(before, after)| ascii_only(before) != ascii_only(after))
    }
}
