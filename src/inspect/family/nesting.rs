//! What a parent stack passes down to a nested one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::input::Input;
use crate::ebs::MAPPING_KEYS;
use crate::files::tidy;
use crate::inspect::deployed::Deployed;
use crate::secret::{Secret, Secrets};
use crate::source::published_file;
use crate::template::symbol::is_known_text;
use crate::template::{Reference, default_of, is_secret, references};

/// A nested stack that both of its parent's templates have.
pub struct Nesting {
    pub logical_id: String,
    pub before: Passing,
    pub after: Passing,
}

/// What one of the parent's templates says of a nested stack.
pub struct Passing {
    /// A URL, or a path from the parent's own file. Absent if it cannot be worked out.
    pub location: Option<String>,
    /// The file in a cloud assembly that the CDK uploads to that location.
    pub asset: Option<String>,
    pub values: Secrets,
    /// The parameters whose values rest on a `Default` of the parent.
    pub assumed: BTreeSet<String>,
    /// The parameters whose values rest on one of the parent's `NoEcho` values.
    pub secrets: BTreeSet<String>,
}

impl Passing {
    /// A parameter that the parent leaves out has its `Default`, whatever it had before.
    pub fn given_to(&self, input: Input) -> Input {
        let given = input.parameters().filter_map(|(name, declaration)| {
            Some((name.clone(), self.values.get(name).cloned().or_else(|| default_of(declaration).map(Secret::new))?))
        });
        Input { given: given.collect(), assumed: self.assumed.clone(), passed_secrets: self.secrets.clone(), ..input }
    }
}

impl Nesting {
    /// For a child that is deployed. A value that cannot be compared with the child's own, and that is the same in
    /// both of the parent's templates, is the one that the child has.
    pub fn given_over(&self, input: Input, child: &Deployed) -> Input {
        let mut input = self.after.given_to(input);
        input.passed_secrets.extend(self.before.secrets.clone());
        let may_have_changed = changed_by_a_run(child);
        for (name, deployed) in &child.survey.stack.parameters {
            let is_hidden = is_secret(&child.root()["Parameters"][name]);
            let is_comparable = !is_hidden
                && !deployed.contains("{{resolve:")
                && input.given.get(name).is_none_or(|value| is_known_text(value.expose()));
            if !is_comparable && self.before.values.get(name) == self.after.values.get(name) {
                input.given.remove(name);
                if may_have_changed.contains(name) {
                    input.doubted.insert(name.clone());
                }
                if !is_hidden {
                    input.given.insert(name.clone(), Secret::new(deployed));
                }
            }
        }
        input
    }
}

/// The parameters that the child's latest deployment may have changed without its parent, since that was a run.
fn changed_by_a_run(child: &Deployed) -> BTreeSet<String> {
    if !child.last_deployment.as_ref().is_some_and(|operation| operation.is_step_of_a_run("restore")) {
        return BTreeSet::new();
    }
    let sets_a_volume = |found: &Reference| {
        let keys = Vec::from_iter((0..found.path.segments().len()).filter_map(|depth| found.path.key(depth)));
        keys.contains(&"Ebs") && keys.iter().any(|key| MAPPING_KEYS.contains(key))
    };
    references(child.root()).into_iter().filter(sets_a_volume).map(|found| found.target).collect()
}

pub fn unreadable(error: impl std::fmt::Display) -> String {
    format!("Its template cannot be read: {error}.")
}

/// The file that a parent in the file `parent` names for a nested stack, unless that is in S3.
pub fn local_file(parent: Option<&str>, passing: &Passing) -> Option<PathBuf> {
    let parent = Path::new(parent.filter(|parent| !parent.contains("://"))?);
    let beside = |name: &String| tidy(&parent.with_file_name(name));
    let published = || published_file(parent.parent()?, passing.location.as_deref()?);
    if let Some(asset) = passing.asset.as_ref().map(beside)
        && asset.is_file()
    {
        return Some(asset);
    }
    if let Some(file) = published() {
        return Some(file);
    }
    let location = passing.location.as_ref()?;
    if location.contains("://") { None } else { Some(beside(location)) }
}
