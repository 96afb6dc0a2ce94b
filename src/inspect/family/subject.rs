//! What the judge is given.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};

use super::input::Input;
use crate::aws::{Instance, LaunchSource};
use crate::command::Arguments;
use crate::inspect::deployed::{Deployed, SsmParameters};
use crate::inspect::settings::LiveSettings;
use crate::schema::NESTED_STACK;
use crate::template::StackOutput;

/// The logical ids of the nested stacks that lead to a stack, from the top.
pub type Lineage = Vec<String>;

/// As in `Network/Gateway`.
pub fn full_name(lineage: &[String], logical_id: &str) -> String {
    descend(lineage, logical_id).join("/")
}

pub fn descend(lineage: &[String], logical_id: &str) -> Lineage {
    lineage.iter().cloned().chain([logical_id.to_owned()]).collect()
}

/// A template that is about to be deployed, what it would replace, and the same for each stack nested in it.
#[derive(Clone)]
pub struct Subject {
    pub new: Input,
    pub baseline: ComparedWith,
    /// The flags that give `new` to another command, if it would take them.
    pub flags: Option<Arguments>,
    /// By logical id.
    pub children: BTreeMap<String, Child>,
}

#[derive(Clone)]
pub struct Child {
    /// Absent if neither of its templates could be read.
    pub subject: Option<Subject>,
    /// Why an edit to its template would go unseen, if it would.
    pub unread: Option<String>,
}

/// What a template is compared with.
#[derive(Clone)]
pub enum ComparedWith {
    File(Box<Earlier>),
    Stack(Box<Live>),
}

#[derive(Clone)]
pub struct Earlier {
    pub old: Input,
    pub region: Option<String>,
    /// The stack that the user's files name.
    pub stack: Option<String>,
}

#[derive(Clone)]
pub struct Live {
    pub deployed: Deployed,
    /// The SSM parameters that `Input::ssm_names` asks for.
    pub ssm: SsmParameters,
    /// The version that an instance was launched from, by logical id.
    pub launch_templates: BTreeMap<String, LaunchSource>,
    /// By logical id, for the instances whose settings can matter.
    pub settings: BTreeMap<String, LiveSettings>,
    /// The living instances that the stack made and no longer has.
    pub strays: Vec<Instance>,
    /// The latest version of each of the stack's launch templates, by logical id. One that could not be read is absent.
    pub latest_versions: BTreeMap<String, LaunchSource>,
    /// What the templates read with `Fn::GetStackOutput`. One that could not be read is absent.
    pub stack_outputs: BTreeMap<StackOutput, OutputNow>,
    /// The logical ids of the nested stacks that the new template drops, and in which there is nothing to lose.
    pub empty_children: BTreeSet<String>,
    /// The stacks that import each export which the deployment changes, by its name. An unused export is absent.
    pub importers: BTreeMap<String, Vec<String>>,
}

#[derive(Clone)]
pub struct OutputNow {
    pub value: String,
    /// When its stack was last created or updated.
    pub deployed_at: Option<DateTime<Utc>>,
}

impl Subject {
    pub fn new(new: Input, baseline: ComparedWith) -> Self {
        Self { new, baseline, flags: None, children: BTreeMap::new() }
    }

    pub fn live(&self) -> Option<&Live> {
        match &self.baseline {
            ComparedWith::Stack(live) => Some(live),
            ComparedWith::File(_) => None,
        }
    }

    /// Each stack that was read, the parents first.
    pub fn family(&self) -> Vec<(Lineage, &Self, &Live)> {
        let mut all = Vec::from_iter(self.live().map(|live| (Lineage::new(), self, live)));
        for (id, child) in &self.children {
            for (mut lineage, nested, live) in child.subject.iter().flat_map(Self::family) {
                lineage.insert(0, id.clone());
                all.push((lineage, nested, live));
            }
        }
        all
    }

    /// The types of the resources that the stack and those nested in it have. `None` if one could not be read.
    pub fn live_types(&self) -> Option<BTreeSet<&str>> {
        let resources = self.live()?.deployed.survey.resources.values();
        let mut types = BTreeSet::from_iter(resources.map(|resource| resource.kind.as_str()));
        types.remove(NESTED_STACK);
        for child in self.children.values() {
            types.extend(child.subject.as_ref()?.live_types()?);
        }
        Some(types)
    }
}
