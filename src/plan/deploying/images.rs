//! An AMI that has moved in SSM is held at the live one in what is sent, so that the user's source needs no pin.

use crate::inspect::{Live, Subject, descend, full_name};
use crate::judge::Deployment;
use crate::plan::{image_field, ssm_key_at};
use crate::schema::INSTANCE;
use crate::template::{Edit, Path, is_from_ssm, path, plain_text};

/// Where one template gives a live instance its AMI. The instance may be in a nested stack.
struct ImageField {
    path: Path,
    instance: String,
    image: String,
}

pub struct MovedImage {
    /// The full name of the instance.
    pub instance: String,
    pub edit: Edit,
    pub sentence: String,
}

/// The AMIs that the new template of `subject` gives and that have moved, those which it passes down included.
pub fn moved_images(subject: &Subject, lineage: &[String]) -> Vec<MovedImage> {
    let Some(live) = subject.live() else { return Vec::new() };
    let [old, new] = subject.sides();
    let mut moved = Vec::new();
    for field in image_fields(subject, lineage) {
        let Some((path, key)) = moved_key([&old, &new], live, &field) else { continue };
        let ImageField { instance, image, .. } = field;
        let news = if live.ssm.get(&key).is_some_and(Option::is_some) { "has moved" } else { "cannot be read" };
        let sentence = format!(
            "{instance} keeps its AMI, {image}, although the SSM parameter {key} {news}. The template that is sent \
             states that AMI, and your file needs no edit."
        );
        moved.push(MovedImage { instance, edit: Edit::Set { path, value: image.into() }, sentence });
    }
    moved
}

fn image_fields(subject: &Subject, lineage: &[String]) -> Vec<ImageField> {
    let root = subject.new.template.value();
    let mut fields = Vec::new();
    if let Some(live) = subject.live() {
        for (id, instance) in &live.deployed.survey.instances {
            if instance.is_alive()
                && root["Resources"][id]["Type"] == INSTANCE
                && let Some(path) = image_field(root, id)
            {
                let image = instance.property("ImageId").to_owned();
                fields.push(ImageField { path, instance: full_name(lineage, id), image });
            }
        }
    }
    for (id, child) in &subject.children {
        let Some(nested) = &child.subject else { continue };
        for field in image_fields(nested, &descend(lineage, id)) {
            let parameter = nested.new.template.get(&field.path).and_then(|node| node["Ref"].as_str());
            if let Some(name) = parameter
                && !is_from_ssm(&nested.new.template.value()["Parameters"][name])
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
    let is_edited = match key_in(old) {
        Some((_, old_key)) => old_key != key,
        // A template in which the AMI is held still declares the parameter.
        None => is_typed(new) && !is_typed(old),
    };
    let now = live.ssm.get(&key).and_then(Option::as_ref).map(|found| &found.value);
    // A value from SSM may also only choose the AMI, as the key of a mapping.
    let stated = new.value_at(&path).map(|value| plain_text(&value)).filter(|text| !text.contains("{{resolve:"));
    let only_chooses = stated.as_ref().zip(now).is_some_and(|(stated, now)| stated != now);
    if is_edited || only_chooses || now == Some(&field.image) {
        return None;
    }
    Some((path, key))
}
