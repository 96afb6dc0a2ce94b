//! A stack's template, with the values that its expressions have now.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde_json::Value;

use super::gaps::unless_refused;
use super::survey::Survey;
use super::true_text::{mismatch, original};
use super::{Gaps, each};
use crate::aws::{Aws, Operation, SsmParameter, is_masked, url_suffix};
use crate::problem::Problem;
use crate::source::as_packaged;
use crate::template::{
    Path, Scope, Segment, Template, ascii_only, differences, expand_loops, floating_names, is_from_ssm, is_secret,
    references, with_loops_written_out,
};

pub const MARKER: &str = "CfnInplaceMarker";
const LISTED_DIFFERENCES: usize = 8;
/// A held value alone is no change, so a nested stack would not store it, and would disagree with its `TemplateURL`.
/// `deploy` therefore adds this output.
pub const HELD_OUTPUT: &str = "CfnInplaceHoldsImages";

/// SSM parameters as they are now, by name with any `:version`. `None` is one that does not exist, and one that could
/// not be read is absent.
pub type SsmParameters = BTreeMap<String, Option<SsmParameter>>;

#[derive(Clone, Debug)]
pub struct Deployed {
    pub survey: Survey,
    pub template: Template,
    /// The template as CloudFormation acts on it, if it has a transform.
    pub processed: Option<Value>,
    /// Never holds a `NoEcho` value.
    pub scope: Scope,
    /// The SSM parameters that the template follows.
    pub ssm: SsmParameters,
    pub latest_operation: Option<Operation>,
    /// The last create or update that succeeded.
    pub last_deployment: Option<Operation>,
}

impl Deployed {
    /// `file` is the user's copy of the deployed template, if they gave one.
    pub async fn read(aws: &Aws, survey: Survey, file: Option<&Template>, gaps: &Gaps) -> Result<Self> {
        let id = &survey.stack.id;
        let (stored, operations) = tokio::try_join!(aws.template(id), aws.operations(id, Operation::is_deployment))?;
        let template = original(&stored, file)?;
        let mut scope = survey.scope(template.value());
        let mut processed = None;
        if template.value().get("Transform").is_some() {
            let text = aws.processed_template(id).await?;
            processed = Template::parse(&text).ok().map(|parsed| parsed.value().clone());
        }
        if template.text().contains("ImportValue") {
            let exports = gaps.tolerate(aws.exports().await, "imported values are unknown")?;
            scope.exports = exports.unwrap_or_default();
        }
        let mut deployed = Self {
            last_deployment: operations.last().filter(|operation| operation.is_deployment()).cloned(),
            latest_operation: operations.into_iter().next(),
            survey,
            template,
            processed,
            scope,
            ssm: BTreeMap::new(),
        };
        deployed.ssm = read_ssm(aws, deployed.ssm_names(), gaps).await?;
        deployed.date_unchanged_values(aws).await?;
        Ok(deployed)
    }

    /// A run needs each instance that it changes in a place of its own. The stack takes that for the same template.
    pub fn write_out_loops(&mut self, logical_ids: &BTreeSet<String>) -> Result<(), Problem> {
        self.template = with_loops_written_out(&self.template, &self.scope, logical_ids)?;
        Ok(())
    }

    /// A value that was put again as it was has not moved, so it gets the time of the version that was deployed.
    async fn date_unchanged_values(&mut self, aws: &Aws) -> Result<()> {
        const MOST_VERSIONS: usize = 10;
        let deployed_at = self.deployed_at();
        for name in self.floating_names() {
            let Some(Some(now)) = self.ssm.get_mut(&name) else { continue };
            if now.modified <= deployed_at {
                continue;
            }
            for version in (1..now.version).rev().take(MOST_VERSIONS) {
                let Some(earlier) = unless_refused(aws.ssm_parameter(&format!("{name}:{version}")).await)?.flatten()
                else {
                    break;
                };
                if earlier.modified.is_some() && earlier.modified <= deployed_at {
                    if earlier.value == now.value {
                        now.modified = earlier.modified;
                    }
                    break;
                }
            }
        }
        Ok(())
    }

    fn ssm_names(&self) -> BTreeSet<String> {
        let mut names: BTreeSet<_> = self.ssm_parameters().into_values().filter(|key| !is_masked(key)).collect();
        names.extend(self.floating_names());
        names
    }

    /// The SSM parameters that dynamic references name without a version.
    fn floating_names(&self) -> BTreeSet<String> {
        let texts = self.floating().into_iter().filter_map(|site| site.text);
        texts.flat_map(|text| floating_names(&text)).collect()
    }

    /// When the last deployment began.
    pub fn deployed_at(&self) -> Option<DateTime<Utc>> {
        self.last_deployment.as_ref().and_then(Operation::started).or(self.survey.stack.created)
    }

    pub fn root(&self) -> &Value {
        self.template.value()
    }

    /// The template as written, with its loops written out, and as processed: each can show a reference.
    pub fn views(&self) -> Vec<Cow<'_, Value>> {
        let unrolled = self.processed.as_ref().and_then(|_| expand_loops(self.root(), &self.scope));
        let processed = self.processed.as_ref().map(Cow::Borrowed);
        [Cow::Borrowed(self.root())].into_iter().chain(unrolled.map(Cow::Owned)).chain(processed).collect()
    }

    /// The SSM key behind each SSM-typed parameter that a resource, output or condition uses. `NoEcho` masks it too.
    pub fn ssm_parameters(&self) -> BTreeMap<String, String> {
        let from_ssm = |name: &str| is_from_ssm(&self.root()["Parameters"][name]);
        let uses = references(self.root()).into_iter().filter(|found| found.path.key(0) != Some("Rules"));
        uses.filter(|found| from_ssm(&found.target))
            .filter_map(|found| Some((found.target.clone(), self.survey.stack.parameters.get(&found.target)?.clone())))
            .collect()
    }

    /// Whether an SSM-typed parameter is known to resolve to something else than was deployed.
    pub fn has_moved(&self, parameter: &str) -> bool {
        let stack = &self.survey.stack;
        let now = stack.parameters.get(parameter).and_then(|key| self.ssm.get(key)?.as_ref());
        let then = stack.resolved.get(parameter).filter(|value| !is_masked(value));
        now.zip(then).is_some_and(|(now, then)| now.value != *then && ascii_only(&now.value) != *then)
    }

    /// Whether CloudFormation evaluates the node at `path`. In doubt, it does.
    pub fn is_active(&self, path: &Path) -> bool {
        let root = self.root();
        let mut node = root;
        let mut in_if = false;
        for (depth, segment) in path.segments().iter().enumerate() {
            let holds = |name: Option<&Value>| self.scope.condition(root, name?.as_str()?);
            let is_resource_or_output = depth == 2;
            if is_resource_or_output && holds(node.get("Condition")) == Some(false) {
                return false;
            }
            let next = match segment {
                Segment::Key(key) => node.get(key),
                Segment::Index(1) if in_if && holds(node.get(0)) == Some(false) => return false,
                Segment::Index(2) if in_if && holds(node.get(0)) == Some(true) => return false,
                Segment::Index(index) => node.get(index),
            };
            in_if = matches!(segment, Segment::Key(key) if key == "Fn::If");
            let Some(next) = next else { return true };
            node = next;
        }
        true
    }
}

/// The name under which SSM gives one version of a parameter, or the latest.
pub fn versioned_name(name: &str, version: Option<&str>) -> String {
    match version {
        Some(version) => format!("{name}:{version}"),
        None => name.to_owned(),
    }
}

pub async fn read_ssm(aws: &Aws, names: BTreeSet<String>, gaps: &Gaps) -> Result<SsmParameters> {
    let found = each(names.iter().map(async |name| {
        gaps.tolerate(aws.ssm_parameter(name).await, "it is unknown whether values from SSM have moved")
    }));
    Ok(names.iter().zip(found.await?).filter_map(|(name, found)| Some((name.clone(), found?))).collect())
}

/// Refuses a `source` whose deployment would change the stack. A source may have local paths where the stack has
/// uploads, and edits that only concern other stacks, which CloudFormation does not store because they change nothing
/// here. `passed` are the values that go with the source, and `ignored` the places that `deploy` rewrites on its way.
pub fn check_is_source(
    deployed: &Deployed,
    source: &Template,
    passed: &BTreeMap<String, String>,
    ignored: &[Path],
) -> Result<(), Problem> {
    let packaged = as_packaged(source.value(), deployed.root());
    let (scope, _) = deployed.scope.matching(deployed.root(), &packaged);
    let in_effect = |scope: &Scope, root: &Value| scope.in_effect(expand_loops(root, scope).as_ref().unwrap_or(root));
    let theirs = in_effect(&scope.with_parameters(passed.clone()), &packaged);
    let mut ours = in_effect(&deployed.scope, deployed.root());
    if let Some(outputs) = ours.get_mut("Outputs").and_then(Value::as_object_mut) {
        outputs.remove(HELD_OUTPUT);
    }
    let is_empty = |root: &Value, path: &Path| path.find(root).is_none_or(|node| *node == serde_json::json!({}));
    let mut differing = differences(&theirs, &ours);
    differing.retain(|path| !ignored.iter().any(|place| path.starts_with(place)));
    // An empty section is as good as none.
    differing.retain(|path| path.segments().len() > 1 || !is_empty(&theirs, path) || !is_empty(&ours, path));
    if differing.is_empty() {
        return Ok(());
    }
    let place = |path| format!("It differs at {path} (line {}).", source.line(path).unwrap_or(1));
    Err(mismatch().details(differing.iter().take(LISTED_DIFFERENCES).map(place)))
}

impl Survey {
    /// The values that the expressions of `root` have in this stack.
    pub fn scope(&self, root: &Value) -> Scope {
        let stack = &self.stack;
        let partition = stack.partition();
        let mut scope = Scope::default();
        for (name, value) in &stack.parameters {
            let declared = &root["Parameters"][name];
            let value = if is_from_ssm(declared) { stack.resolved.get(name) } else { Some(value) };
            if let Some(value) = value.filter(|value| !is_secret(declared) && !is_masked(value)) {
                scope.parameters.insert(name.clone(), value.clone());
            }
        }
        let pseudo = [
            ("AWS::AccountId", self.identity.account.as_str()),
            ("AWS::Partition", partition),
            ("AWS::Region", &self.region),
            ("AWS::StackId", &stack.id),
            ("AWS::StackName", &stack.name),
            ("AWS::URLSuffix", url_suffix(partition)),
        ];
        scope.parameters.extend(pseudo.map(|(name, value)| (name.to_owned(), value.to_owned())));
        scope.physical_ids = self.resources.iter().map(|(id, found)| (id.clone(), found.physical_id.clone())).collect();
        for (logical_id, instance) in &self.instances {
            for (name, value) in &instance.attributes {
                scope.attributes.insert((logical_id.clone(), name.clone()), value.clone());
            }
        }
        scope
    }
}
