//! Values that are sent as the stack has them, so that the user's source needs no pin: an AMI that has moved in SSM,
//! what `--keep` names, and the version of a launch template whose disks are changed in place.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::as_deployed::{as_deployed, describe_difference};
use super::images::moved_images;
use super::launch_disks::{LaunchDisks, MARK};
use crate::aws::s3_url;
use crate::digest::digest;
use crate::inspect::{Child, HELD_OUTPUT, Lineage, Nesting, Subject, descend, full_name};
use crate::judge::{Allowed, Deployment, Ground, ResourceAction, Ruling, Verdict, is_kept, judge, pass_values_down};
use crate::plan::model::{Bucket, upload_key};
use crate::plan::stages::edited;
use crate::problem::{Code, Problem};
use crate::schema::INSTANCE;
use crate::template::{Edit, Template, path, with_loops_written_out};

#[derive(Default)]
pub struct Holds {
    /// A sentence for each value that is held.
    pub sentences: Vec<String>,
    /// The full names of the instances whose AMI is held since it has moved.
    pub with_moved_image: BTreeSet<String>,
    /// The edited templates of nested stacks, by their keys in the bucket.
    pub nested_templates: BTreeMap<String, Template>,
    /// The full names of the instances that may be replaced, and so take the new AMI.
    pub following: BTreeSet<String>,
    /// By the lineage of their stack.
    pub launch_disks: BTreeMap<Lineage, Vec<LaunchDisks>>,
}

/// What becomes of the edited templates.
#[derive(Clone, Copy)]
pub enum Destination<'a> {
    /// The templates are sent. A nested stack's can be sent only through a bucket.
    Deployment(Option<&'a Bucket>),
    /// The templates are only checked, for what `--keep` alone would do.
    Check,
}

/// Writes the held values into the new templates of a family.
struct FamilyEditor<'a> {
    allowed: &'a Allowed,
    destination: Destination<'a>,
    /// The rulings on the family before anything is held, by full name.
    rulings: BTreeMap<String, Ruling>,
    /// The named instances that take the latest AMI.
    following: BTreeSet<String>,
    holds: Holds,
}

impl Holds {
    /// Edits the new templates of `subject`.
    pub fn make(subject: &mut Subject, allowed: &Allowed, destination: Destination) -> Result<Self, Problem> {
        let rulings = judge(subject).into_iter().map(|ruling| (ruling.name(), ruling)).collect();
        let mut editor =
            FamilyEditor { allowed, destination, rulings, following: BTreeSet::new(), holds: Self::default() };
        if !allowed.replacements.is_empty() {
            // A trial on a copy, with every AMI held, shows which of the named instances may take the latest one.
            let mut all_held = subject.clone();
            editor.hold_in(&mut all_held, &subject.sides(), &[])?;
            editor.following = following_ssm(&all_held, allowed);
            editor.holds = Self::default();
        }
        let sides = subject.sides();
        editor.hold_in(subject, &sides, &[])?;
        Ok(editor.holds)
    }
}

impl FamilyEditor<'_> {
    fn hold_in(&mut self, subject: &mut Subject, sides: &[Deployment; 2], lineage: &[String]) -> Result<(), Problem> {
        let unedited = subject.new.template.clone();
        self.hold_properties(subject, sides, lineage)?;
        if matches!(self.destination, Destination::Deployment(_)) {
            self.hold_images(subject, lineage)?;
        }
        self.hold_in_children(subject, lineage)?;

        let template = &subject.new.template;
        if !lineage.is_empty() && template.text() != unedited.text() {
            let path = path!["Outputs", HELD_OUTPUT, "Value"];
            let value = format!("{:.16}", digest(template.text())).into();
            subject.new.template = edited(template, &[Edit::Set { path, value }])?;
        }
        Ok(())
    }

    fn hold_properties(
        &mut self,
        subject: &mut Subject,
        sides: &[Deployment; 2],
        lineage: &[String],
    ) -> Result<(), Problem> {
        let [old, new] = sides;
        let mut edits = Vec::new();
        let mut edited_ids = BTreeSet::new();
        for id in new.ids_of(INSTANCE).filter(|id| old.kind(id) == INSTANCE) {
            let name = full_name(lineage, id);
            let Some(ruling) = self.rulings.get(&name).cloned() else { continue };
            let has_moved_image = ruling.grounds.iter().any(|ground| ground.verdict == Verdict::Held);
            if has_moved_image && !self.following.contains(&name) {
                edited_ids.insert(id.clone());
            }
            let mut properties = self.kept_properties(&ruling);
            if let Some(marking) = self.hold_launch_version(subject, sides, &ruling, &mut properties) {
                edits.push(marking);
            }
            for property in properties {
                let path = path!["Resources", id, "Properties", &property];
                edits.push(match as_deployed(subject.live(), sides, &ruling, &property)? {
                    Value::Null => Edit::Remove { path },
                    value => Edit::Set { path, value },
                });
                edited_ids.insert(id.clone());
                if is_kept(&self.allowed.kept, &name, &property) {
                    let difference = describe_difference(subject.live(), sides, id, &property);
                    self.holds.sentences.push(format!("{name} keeps its {property}. {difference}"));
                }
            }
        }
        let written_out = with_loops_written_out(&subject.new.template, &new.scope, &edited_ids)?;
        subject.new.template = edited(&written_out, &edits)?;
        Ok(())
    }

    /// The properties that `--keep` names, and that the new template would change.
    fn kept_properties(&self, ruling: &Ruling) -> BTreeSet<String> {
        let name = ruling.name();
        let mut properties = BTreeSet::new();
        for ground in ruling.grounds.iter().filter(|ground| ground.verdict != Verdict::Ordinary) {
            let Some(property) = &ground.property else { continue };
            // An edit that can be made in place is held only if it is named itself.
            let is_named = match ground.verdict {
                Verdict::InPlace => self.allowed.kept.contains(&format!("{name}.{property}")),
                _ => is_kept(&self.allowed.kept, &name, property),
            };
            if is_named {
                properties.insert(property.clone());
            }
        }
        properties
    }

    /// Adds `LaunchTemplate` to the held `properties` if its new version differs only in disks. Returns the edit that
    /// tells the next deployment so.
    fn hold_launch_version(
        &mut self,
        subject: &Subject,
        sides: &[Deployment; 2],
        ruling: &Ruling,
        properties: &mut BTreeSet<String>,
    ) -> Option<Edit> {
        const PROPERTY: &str = "LaunchTemplate";
        let is_at_stake = ruling.grounds.iter().any(|ground| ground.property.as_deref() == Some(PROPERTY));
        if !is_at_stake || matches!(self.destination, Destination::Check) {
            return None;
        }
        let name = ruling.name();
        let disks = LaunchDisks::find(&subject.live()?.deployed.survey, sides, &ruling.resource)?;
        let is_named = properties.contains(PROPERTY);
        let is_still_held = disks.was_held && !self.allowed.may_replace(&name);
        let is_for_disks = disks.are_all_that_differs && (!disks.requests.is_empty() || is_still_held);
        if !is_named && !is_for_disks {
            return None;
        }
        self.holds.launch_disks.entry(ruling.lineage.clone()).or_default().push(disks);
        if !is_for_disks {
            return None;
        }
        if properties.insert(PROPERTY.to_owned()) {
            self.holds.sentences.push(format!(
                "{name} keeps its version of the launch template. The later ones differ only in disks, which are \
                 changed in place."
            ));
        }
        Some(Edit::Set { path: path!["Resources", &ruling.resource, "Metadata", MARK], value: "true".into() })
    }

    fn hold_images(&mut self, subject: &mut Subject, lineage: &[String]) -> Result<(), Problem> {
        let mut edits = Vec::new();
        for moved in moved_images(subject, lineage) {
            if self.following.contains(&moved.instance) {
                self.holds.following.insert(moved.instance);
                continue;
            }
            edits.push(moved.edit);
            self.holds.sentences.push(moved.sentence);
            self.holds.with_moved_image.insert(moved.instance);
        }
        subject.new.template = edited(&subject.new.template, &edits)?;
        Ok(())
    }

    fn hold_in_children(&mut self, subject: &mut Subject, lineage: &[String]) -> Result<(), Problem> {
        if subject.children.is_empty() {
            return Ok(());
        }
        if matches!(self.destination, Destination::Deployment(None)) {
            return self.check_needs_no_bucket(lineage);
        }
        pass_values_down(subject);
        let survey = subject.live().map(|live| &live.deployed.survey);
        let partition_and_region = survey.map(|survey| (survey.stack.partition().to_owned(), survey.region.clone()));
        let mut edits = Vec::new();
        for nesting in Nesting::all_in(subject) {
            let id = &nesting.logical_id;
            let path = path!["Resources", id, "Properties", "TemplateURL"];
            let Some(Child { subject: Some(nested), unread: None }) = subject.children.get_mut(id) else { continue };
            if subject.new.template.get(&path).is_none() {
                continue;
            }
            let unedited = nested.new.template.clone();
            let sides = nesting.sides(nested);
            self.hold_in(nested, &sides, &descend(lineage, id))?;
            if let Destination::Deployment(Some(bucket)) = self.destination
                && let Some((partition, region)) = &partition_and_region
                && nested.new.template.text() != unedited.text()
            {
                let key = upload_key(bucket, &nested.new.template);
                edits.push(Edit::Set { path, value: s3_url(partition, region, &bucket.name, &key).into() });
                self.holds.nested_templates.insert(key, nested.new.template.clone());
            }
        }
        subject.new.template = edited(&subject.new.template, &edits)?;
        Ok(())
    }

    fn check_needs_no_bucket(&self, lineage: &[String]) -> Result<(), Problem> {
        let mut below = self.rulings.values().filter(|ruling| ruling.lineage.len() > lineage.len());
        let needs_an_edit = |ruling: &&Ruling| {
            let kept = self.kept_properties(ruling);
            ruling.grounds.iter().any(|ground| {
                let is_of_kept_property = ground.property.as_ref().is_some_and(|name| kept.contains(name));
                is_of_kept_property && ground.verdict != Verdict::Held
            })
        };
        let Some(ruling) = below.find(needs_an_edit) else { return Ok(()) };
        Err(Problem::new(Code::NeedsBucket, format!("`--keep` cannot hold {} without a bucket", ruling.name()))
            .detail("It is in a nested stack, whose edited template has to be put in S3.")
            .hint("Name a bucket with `--s3-bucket`."))
    }
}

/// The named instances that take the latest AMI. A name that was given to get past an unknown must not also let an
/// AMI through that the refusal did not mention.
fn following_ssm(all_held: &Subject, allowed: &Allowed) -> BTreeSet<String> {
    let mut following = allowed.replacements.clone();
    for ruling in judge(all_held) {
        let is_lost = ruling.grounds.iter().any(|ground| ground.verdict == Verdict::Loses);
        let is_replaced = is_lost && ruling.action == Some(ResourceAction::Replace);
        let has_other_cause = is_lost || ruling.grounds.iter().any(Ground::is_unknown);
        if has_other_cause && !is_replaced {
            following.remove(&ruling.name());
        }
    }
    following
}
