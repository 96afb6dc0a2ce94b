//! An AMI that has moved in SSM is held at the live one in what is sent, so that the user's source needs no pin.

use std::collections::{BTreeMap, BTreeSet};

use crate::aws::s3_url;
use crate::inspect::{HELD_OUTPUT, Live, Subject, descend, full_name};
use crate::judge::{Allowed, Deployment, ResourceAction, Verdict, judge, pass_values_down};
use crate::plan::model::key_of;
use crate::plan::{Bucket, edited, image_field, ssm_key_at};
use crate::problem::Problem;
use crate::schema::INSTANCE;
use crate::template::{Edit, Path, Template, is_from_ssm, path, plain_text};

#[derive(Default)]
pub struct HeldImages {
    /// A sentence for each instance.
    pub notes: Vec<String>,
    /// The full names of those instances.
    pub instances: BTreeSet<String>,
    /// The edited templates of nested stacks, by their keys in the bucket.
    pub nested_templates: BTreeMap<String, Template>,
    /// The full names of the instances that may be replaced, and so take the new AMI.
    pub following: BTreeSet<String>,
}

/// Where one template gives a live instance its AMI. The instance may be in a nested stack.
struct ImageField {
    path: Path,
    instance: String,
    image: String,
}

impl HeldImages {
    /// Edits the new templates of `subject`. That of a nested stack can be sent only through a `bucket`.
    pub fn hold(subject: &mut Subject, allowed: &Allowed, bucket: Option<&Bucket>) -> Result<Self, Problem> {
        let mut held = Self::default();
        let following = following_ssm(subject, allowed, bucket)?;
        held.hold_in(subject, &[], &following, bucket)?;
        Ok(held)
    }

    fn hold_in(
        &mut self,
        subject: &mut Subject,
        lineage: &[String],
        following: &BTreeSet<String>,
        bucket: Option<&Bucket>,
    ) -> Result<(), Problem> {
        let Some(live) = subject.live() else { return Ok(()) };
        let (partition, region) =
            (live.deployed.survey.stack.partition().to_owned(), live.deployed.survey.region.clone());
        let ([old, new], mut edits) = (subject.sides(), Vec::new());
        for field in image_fields(subject, lineage) {
            let Some((path, key)) = moved_key([&old, &new], live, &field) else { continue };
            let ImageField { instance, image, .. } = field;
            if following.contains(&instance) {
                self.following.insert(instance);
                continue;
            }
            let news = if live.ssm.get(&key).is_some_and(Option::is_some) { "has moved" } else { "cannot be read" };
            self.notes.push(format!(
                "{instance} keeps its AMI, {image}, although the SSM parameter {key} {news}. The template that is \
                 sent states that AMI, and your file needs no edit."
            ));
            edits.push(Edit::Set { path, value: image.into() });
            self.instances.insert(instance);
        }
        if !lineage.is_empty() && !edits.is_empty() {
            edits.push(Edit::Set { path: path!["Outputs", HELD_OUTPUT, "Value"], value: "true".into() });
        }
        subject.new.template = edited(&subject.new.template, &edits)?;

        let Some(bucket) = bucket else { return Ok(()) };
        pass_values_down(subject);
        for (id, child) in &mut subject.children {
            let Some(nested) = child.subject.as_mut().filter(|_| child.unread.is_none()) else { continue };
            let (unedited, place) = (nested.new.template.clone(), path!["Resources", id, "Properties", "TemplateURL"]);
            if subject.new.template.get(&place).is_none() {
                continue;
            }
            self.hold_in(nested, &descend(lineage, id), following, Some(bucket))?;
            if nested.new.template.text() != unedited.text() {
                let key = key_of(bucket, &nested.new.template);
                let url = s3_url(&partition, &region, &bucket.name, &key);
                subject.new.template = edited(&subject.new.template, &[Edit::Set { path: place, value: url.into() }])?;
                self.nested_templates.insert(key, nested.new.template.clone());
            }
        }
        Ok(())
    }
}

/// The named instances that take the latest AMI. A name that was given to get past an unknown must not also let an
/// AMI through that the refusal did not mention.
fn following_ssm(subject: &Subject, allowed: &Allowed, bucket: Option<&Bucket>) -> Result<BTreeSet<String>, Problem> {
    let mut following = allowed.replacements.clone();
    if following.is_empty() {
        return Ok(following);
    }
    let mut all_held = subject.clone();
    HeldImages::default().hold_in(&mut all_held, &[], &BTreeSet::new(), bucket)?;
    for ruling in judge(&all_held) {
        let is_replaced = ruling.action == Some(ResourceAction::Replace)
            && ruling.grounds.iter().any(|ground| ground.verdict == Verdict::Loses);
        let has_other_cause =
            ruling.grounds.iter().any(|ground| ground.is_unknown() || ground.verdict == Verdict::Loses);
        if has_other_cause && !is_replaced {
            following.remove(&ruling.name());
        }
    }
    Ok(following)
}

fn image_fields(subject: &Subject, lineage: &[String]) -> Vec<ImageField> {
    let (root, mut fields) = (subject.new.template.value(), Vec::new());
    let instances = subject.live().into_iter().flat_map(|live| &live.deployed.survey.instances);
    for (id, live) in instances.filter(|(id, live)| live.is_alive() && root["Resources"][id]["Type"] == INSTANCE) {
        let (instance, image) = (full_name(lineage, id), live.property("ImageId").to_owned());
        fields.extend(image_field(root, id).map(|path| ImageField { path, instance, image }));
    }
    for (id, child) in &subject.children {
        let Some(nested) = &child.subject else { continue };
        for field in image_fields(nested, &descend(lineage, id)) {
            let parameter = nested.new.template.get(&field.path).and_then(|node| node["Ref"].as_str());
            if let Some(name) = parameter.filter(|name| !is_from_ssm(&nested.new.template.value()["Parameters"][name]))
            {
                fields.push(ImageField { path: path!["Resources", id, "Properties", "Parameters", name], ..field });
            }
        }
    }
    fields
}

/// The node that follows SSM and its key, if that no longer gives the live AMI and nobody has edited the key.
fn moved_key([old, new]: [&Deployment; 2], live: &Live, field: &ImageField) -> Option<(Path, String)> {
    let key_in = |side: &Deployment| ssm_key_at(side.written(), &side.scope, &side.ssm_keys, &field.path);
    let (path, key) = key_in(new)?;
    let is_typed = |side: &Deployment| side.ssm_keys.values().any(|other| *other == key);
    // A template in which the AMI is held still declares the parameter.
    let is_edited = key_in(old).map_or(is_typed(new) && !is_typed(old), |(_, old_key)| old_key != key);
    let now = live.ssm.get(&key).and_then(Option::as_ref).map(|found| &found.value);
    // A value from SSM may also only choose the AMI, as the key of a mapping.
    let stated = new.value_at(&path).map(|value| plain_text(&value)).filter(|text| !text.contains("{{resolve:"));
    let only_chooses = stated.as_ref().zip(now).is_some_and(|(stated, now)| stated != now);
    (!is_edited && !only_chooses && now != Some(&field.image)).then_some((path, key))
}
