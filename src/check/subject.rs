//! What a check is given, and what it gives.

use std::collections::{BTreeMap, BTreeSet};

use super::account::Change;
use super::finding::{Finding, Origin, Rule};
use crate::aws::{Instance, LaunchSource};
use crate::diff::{Deployment, Input, LiveUserData};
use crate::inspect::{Deployed, LiveSettings, SsmParameters};
use crate::template::{Edit, Path};

/// A template that is about to be deployed, what it would replace, and the same for each stack nested in it.
pub struct Subject {
    pub new: Input,
    pub baseline: Baseline,
    /// The flags that give `new` to another command, if it would take them.
    pub flags: Option<String>,
    /// By logical id.
    pub children: BTreeMap<String, Child>,
}

pub struct Child {
    /// Absent if neither of its templates could be read.
    pub subject: Option<Subject>,
    /// Why an edit to its template would go unseen, if it would.
    pub unread: Option<String>,
}

/// What a template is compared with.
pub enum Baseline {
    File(Box<Earlier>),
    Stack(Box<Live>),
}

pub struct Earlier {
    pub old: Input,
    pub region: Option<String>,
    /// The stack that the user's files name.
    pub stack: Option<String>,
}

pub struct Live {
    pub deployed: Deployed,
    /// Those that `Input::ssm_names` asks for.
    pub ssm: SsmParameters,
    /// The version that an instance was launched from, by logical id.
    pub launch_templates: BTreeMap<String, LaunchSource>,
    /// By logical id, for the instances whose settings can matter.
    pub settings: BTreeMap<String, LiveSettings>,
    /// The living instances that the stack made and no longer has.
    pub strays: Vec<Instance>,
}

#[derive(Default)]
pub struct Checked {
    pub findings: Vec<Finding>,
    pub changes: Vec<Change>,
    /// What could not be looked at.
    pub notes: Vec<String>,
    /// The lasting remedies that are plain edits.
    pub fixes: Vec<(Rule, Edit)>,
    /// Each `ImageId` that must stop following SSM, with the AMI that its instance has.
    pub pins: BTreeMap<Path, String>,
    /// The outputs that change, which a parent stack may use.
    pub outputs: BTreeSet<String>,
}

impl Subject {
    pub fn new(new: Input, baseline: Baseline) -> Self {
        Self { new, baseline, flags: None, children: BTreeMap::new() }
    }

    pub fn live(&self) -> Option<&Live> {
        match &self.baseline {
            Baseline::Stack(live) => Some(live),
            Baseline::File(_) => None,
        }
    }

    /// The old deployment, and the new one.
    pub fn sides(&self) -> [Deployment; 2] {
        match &self.baseline {
            Baseline::File(file) => Deployment::offline(file.old.clone(), self.new.clone(), file.region.as_deref()),
            Baseline::Stack(live) => live.sides(self.new.clone()),
        }
    }
}

impl Live {
    pub fn sides(&self, new: Input) -> [Deployment; 2] {
        let text = |(id, settings): (&String, &LiveSettings)| {
            Some((id.clone(), String::from_utf8_lossy(settings.user_data.as_ref()?).into_owned()))
        };
        let user_data: LiveUserData = self.settings.iter().filter_map(text).collect();
        Deployment::online(&self.deployed, new, &self.ssm, &user_data)
    }
}

impl Checked {
    pub fn origins(&mut self) -> impl Iterator<Item = &mut Origin> {
        let of_findings = self.findings.iter_mut().map(|finding| &mut finding.origin);
        of_findings.chain(self.changes.iter_mut().map(|change| &mut change.origin))
    }
}
