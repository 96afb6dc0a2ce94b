//! Everything that planning needs to know, gathered concurrently.

use std::collections::BTreeMap;

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::deployed::Deployed;
use super::settings::{LiveSettings, launched_with};
use super::siblings::{SiblingSearch, Siblings};
use super::survey::{Survey, find_stack};
use super::user_data::stated_user_data;
use super::{Gaps, each, unless_refused};
use crate::aws::{Aws, AwsResult, ErrorKind, InheritedDisk, Instance, LaunchSource};
use crate::ids::DeviceName;
use crate::schema::{LAUNCH_TEMPLATE, restarting};
use crate::template::{Template, path};

#[derive(Clone, Debug)]
pub struct Facts {
    pub deployed: Deployed,
    /// Whether the template's text came from the user's file, and so has its true characters.
    pub from_file: bool,
    pub policy: Option<String>,
    /// By logical id: of the instances that were asked about, and of those whose UserData can move.
    pub instances: BTreeMap<String, InstanceFacts>,
    /// The stacks that import each output. An export whose use could not be read counts as used.
    pub importers: BTreeMap<String, Vec<String>>,
    /// The AMI in the latest version of each of the stack's launch templates.
    pub launch_images: BTreeMap<String, String>,
    pub parent: Option<Deployed>,
    pub siblings: Siblings,
    /// The state of each rollback alarm that exists, by name. `None` if they could not be read.
    pub alarms: Option<BTreeMap<String, String>>,
    /// Other people's change sets, which any update discards.
    pub pending_change_sets: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct InstanceFacts {
    pub settings: LiveSettings,
    /// The disks that the AMI and the launch template give, or `None` if that cannot be told.
    pub inherited: Option<BTreeMap<DeviceName, InheritedDisk>>,
    /// The settings that they give, by the name of the instance's property.
    pub launch_settings: BTreeMap<String, String>,
    /// Whether the instance has UserData that its launch did not give it. False if that cannot be told.
    pub has_own_user_data: bool,
    /// CloudFormation's own opinion, which decides when EC2 shows no UserData although the template has some.
    pub user_data_drifted: Option<bool>,
    /// For each property that interrupts and whose value only CloudFormation knows, whether it sees drift there.
    pub opaque_drift: Vec<(&'static str, Option<bool>)>,
    pub is_drift_detection_denied: bool,
}

impl Facts {
    pub async fn read(
        aws: &Aws,
        survey: Survey,
        file: Option<&Template>,
        logical_ids: &[String],
        search: SiblingSearch<'_>,
    ) -> Result<Self> {
        let gaps = Gaps::default();
        let id = survey.stack.id.clone();
        let (deployed, policy, change_sets) =
            tokio::join!(Deployed::read(aws, survey, file, &gaps), aws.stack_policy(&id), aws.change_sets(&id));
        let mut deployed = deployed?;
        deployed.write_out_loops(&logical_ids.iter().cloned().collect())?;
        let policy = match policy {
            // A policy that cannot be seen cannot be respected.
            Err(error) if error.kind == ErrorKind::Denied => return Err(error.into()),
            policy => gaps.tolerate(policy, "the stack is assumed to have no policy")?.flatten(),
        };
        let change_sets = gaps.tolerate_outage(change_sets, "pending change sets are unknown")?.unwrap_or_default();
        let pending = change_sets.into_iter().filter(|set| set.execution_status == "AVAILABLE").map(|set| set.name);

        let matters = |id: &String| logical_ids.contains(id) || deployed.has_moving_user_data(id);
        let asked = deployed.survey.instances.iter().filter(|(id, _)| matters(id));
        let instances = each(asked.map(async |(logical_id, instance)| {
            anyhow::Ok((logical_id.clone(), instance_facts(aws, &deployed, logical_id, instance, &gaps).await?))
        }));
        let (instances, importers, launch_images, parent, siblings, alarms) = tokio::try_join!(
            instances,
            importers(aws, &deployed, &gaps),
            launch_images(aws, &deployed, &gaps),
            parent(aws, &deployed),
            search.read(aws, &deployed.survey, deployed.root(), &gaps),
            alarms(aws, &deployed, &gaps),
        )?;
        Ok(Self {
            from_file: file.is_some(),
            instances: instances.into_iter().collect(),
            pending_change_sets: pending.filter(|name| !name.starts_with("cfn-inplace-")).collect(),
            warnings: gaps.into_warnings(),
            deployed,
            policy,
            importers,
            launch_images,
            parent,
            siblings,
            alarms,
        })
    }

    /// The facts as if the stack held `source`, which must mean the same to the stack as its own template.
    pub fn with_template(&self, source: &Template) -> Self {
        let mut facts = self.clone();
        facts.deployed.scope = self.deployed.scope.matching(self.deployed.root(), source.value()).0;
        facts.deployed.template = source.clone();
        facts
    }
}

async fn instance_facts(
    aws: &Aws,
    deployed: &Deployed,
    logical_id: &str,
    instance: &Instance,
    gaps: &Gaps,
) -> AwsResult<InstanceFacts> {
    let (settings, launch) = tokio::try_join!(
        LiveSettings::read_for(aws, instance, (deployed.root(), &deployed.scope, logical_id), gaps),
        launched_with(aws, &deployed.root()["Resources"][logical_id], instance)
    )?;
    let is_from_launch = |source: &LaunchSource| {
        let given = source.user_data.as_ref().and_then(|encoded| STANDARD.decode(encoded).ok());
        settings.user_data.as_ref().is_none_or(|live| live.is_empty() || given.as_ref() == Some(live))
    };
    let has_own_user_data = launch.as_ref().is_some_and(|source| !is_from_launch(source));
    let (inherited, launch_settings) = launch.map(|source| (source.disks, source.settings)).unzip();
    let states_user_data = deployed.template.get(&path!["Resources", logical_id, "Properties", "UserData"]).is_some();
    let opaque = opaque_properties(deployed, logical_id, &settings);
    let lacks_stated_user_data = states_user_data && settings.user_data.as_ref().is_some_and(Vec::is_empty);
    let mut detected = None;
    let mut is_drift_detection_denied = false;
    if !opaque.is_empty() || lacks_stated_user_data {
        let drifted = aws.drifted_properties(&deployed.survey.stack.id, logical_id).await;
        is_drift_detection_denied = drifted.as_ref().is_err_and(|error| error.kind == ErrorKind::Denied);
        // Nothing else can show this drift, so an outage is no reason to go on.
        detected = unless_refused(drifted)?.flatten();
    }
    let drifted = |name: &str| detected.as_ref()?.has_drifted(name);
    let opaque_drift = opaque.into_iter().map(|name| (name, drifted(name))).collect();
    Ok(InstanceFacts {
        settings,
        inherited,
        has_own_user_data,
        launch_settings: launch_settings.unwrap_or_default(),
        user_data_drifted: drifted("UserData"),
        opaque_drift,
        is_drift_detection_denied,
    })
}

/// The properties that would restart the instance, and that have a part whose value only CloudFormation knows.
fn opaque_properties(deployed: &Deployed, logical_id: &str, settings: &LiveSettings) -> Vec<&'static str> {
    let user_data = stated_user_data(deployed.root(), &deployed.scope, logical_id).unwrap_or_default();
    let has_unread_reference = settings.resolved(&user_data).contains("{{resolve:");
    let is_opaque = |name: &&str| match deployed.template.get(&path!["Resources", logical_id, "Properties", *name]) {
        Some(_) if *name == "UserData" && has_unread_reference => true,
        Some(node) => deployed.scope.eval(deployed.root(), node).is_none(),
        None => false,
    };
    restarting().filter(is_opaque).collect()
}

async fn alarms(aws: &Aws, deployed: &Deployed, gaps: &Gaps) -> Result<Option<BTreeMap<String, String>>> {
    let names = &deployed.survey.stack.rollback_alarms;
    if names.is_empty() {
        return Ok(Some(BTreeMap::new()));
    }
    Ok(gaps.tolerate_outage(aws.alarm_states(names).await, "the state of the rollback alarms is unknown")?)
}

async fn importers(aws: &Aws, deployed: &Deployed, gaps: &Gaps) -> Result<BTreeMap<String, Vec<String>>> {
    // An output moves only with a public address, such as `PublicIp` or `PublicDnsName`.
    let may_move = |output: &str| {
        let written = deployed.template.get(&path!["Outputs", output]);
        written.is_some_and(|written| written.to_string().contains("Public"))
    };
    let exports = deployed.survey.stack.exports.iter().filter(|(output, _)| may_move(output));
    let found = each(exports.map(async |(output, export)| {
        let importers = gaps.tolerate(aws.importers(export).await, "every export is assumed to be in use")?;
        anyhow::Ok((output.clone(), importers.unwrap_or_else(|| vec!["another stack".to_owned()])))
    }));
    Ok(found.await?.into_iter().collect())
}

async fn launch_images(aws: &Aws, deployed: &Deployed, gaps: &Gaps) -> Result<BTreeMap<String, String>> {
    let mut images = BTreeMap::new();
    if deployed.floating().is_empty() {
        return Ok(images);
    }
    for (logical_id, resource) in deployed.survey.resources.iter().filter(|(_, found)| found.kind == LAUNCH_TEMPLATE) {
        let latest = aws.launch_template(&resource.physical_id, "$Latest").await;
        let latest = gaps.tolerate(latest, "the AMI of a launch template is unknown")?;
        if let Some(image) = latest.and_then(|latest| latest.image_id) {
            images.insert(logical_id.clone(), image);
        }
    }
    Ok(images)
}

/// The parent only improves the advice, so one that cannot be read is no error.
async fn parent(aws: &Aws, child: &Deployed) -> Result<Option<Deployed>> {
    let Some(id) = &child.survey.stack.parent_id else { return Ok(None) };
    Ok(read_other_stack(aws, &child.survey, id).await.ok())
}

async fn read_other_stack(aws: &Aws, known: &Survey, stack_id: &str) -> Result<Deployed> {
    let survey = Survey::of(aws, known.identity.clone(), find_stack(aws, stack_id).await?).await?;
    Deployed::read(aws, survey, None, &Gaps::default()).await
}
