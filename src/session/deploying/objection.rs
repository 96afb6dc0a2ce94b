//! The refusal of a deployment: an invalid template first, and then `--keep` ahead of the flags that accept the harm.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::parts::take_parts;
use super::review::check_is_valid;
use crate::aws::Aws;
use crate::command::Arguments;
use crate::inspect::Subject;
use crate::judge::{
    Allowed, Decided, Sender, Verdict, arguments_to_keep, decide_all, is_kept, judge, keepable_properties, split_kept,
};
use crate::plan::{Bucket, Destination, Holds, Judged, Update};
use crate::problem::{Code, Hint, Problem};
use crate::schema::INSTANCE;

/// `judged` is the family as it is now, before any edit in place.
pub async fn refusal(
    aws: &Aws,
    judged: &Judged,
    update: &Update,
    decided: &[Decided<'_>],
    mut objection: Problem,
) -> Result<Problem> {
    if objection.code == Code::NotAllowed {
        check_is_valid(aws, judged, update).await?;
    }
    objection.details.extend(unheld_properties(&judged.allowed, decided));
    let arguments = curing_arguments(&judged.subject, &judged.allowed, update, decided);
    if !arguments.is_empty() {
        let flags = Arguments::default().repeated("--keep", &arguments);
        let needs_bucket = update.bucket.is_none() && arguments.iter().any(|name| name.contains('/'));
        let bucket = if needs_bucket { " and a bucket in `--s3-bucket`" } else { "" };
        let offer =
            format!("To deploy all else, and leave those values as the instance has them, add `{flags}`{bucket}.");
        objection.hints.insert(0, Hint::Advice(offer));
    }
    Ok(objection)
}

fn unheld_properties(allowed: &Allowed, decided: &[Decided]) -> BTreeSet<String> {
    let mut sentences = BTreeSet::new();
    for (name, properties) in refused_properties(decided) {
        for property in properties.iter().filter(|property| is_kept(&allowed.kept, &name, property)) {
            sentences.insert(format!(
                "`--keep` cannot hold the {property} of {name}. It is made from something that may change, and whose \
                 deployed value the stack does not report: a NoEcho value, a resource's attribute or a dynamic reference."
            ));
        }
    }
    sentences
}

/// The further arguments of `--keep` with which their instances pass the judge.
fn curing_arguments(untouched: &Subject, allowed: &Allowed, update: &Update, decided: &[Decided]) -> BTreeSet<String> {
    /// A replacement hides what else would happen to the instance, so a trial can show more to keep.
    const TRIALS: usize = 3;
    let bucket =
        update.bucket.clone().unwrap_or(Bucket { name: "any".to_owned(), prefix: String::new(), encryption: None });
    let mut trial = allowed.clone();
    let mut refused = refused_properties(decided);
    let mut still_refused = BTreeSet::new();
    for _ in 0..TRIALS {
        let arguments = refused.iter().flat_map(|(name, properties)| arguments_to_keep(name, properties));
        let known = trial.kept.len();
        trial.kept.extend(arguments);
        if trial.kept.len() == known {
            break;
        }
        let mut subject = untouched.clone();
        let held = Holds::make(&mut subject, &trial, Destination::Deployment(Some(&bucket)));
        if held.and_then(|holds| take_parts(&mut subject, &holds, &|_, _| false)).is_err() {
            return BTreeSet::new();
        }
        let rulings = judge(&subject);
        let decided = decide_all(&rulings, &trial, Sender::Ourselves);
        refused = refused_properties(&decided);
        still_refused = decided.iter().filter(|it| it.is_refused()).map(|it| it.ruling.name()).collect();
    }
    let added = trial.kept.difference(&allowed.kept);
    added.filter(|argument| !still_refused.contains(split_kept(argument).0)).cloned().collect()
}

/// By the full name of the instance.
fn refused_properties(decided: &[Decided]) -> BTreeMap<String, BTreeSet<String>> {
    let keepable = keepable_properties();
    let mut refused: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for Decided { ruling, ground, .. } in decided.iter().filter(|it| it.is_refused() && it.ruling.kind == INSTANCE) {
        let Some(property) = ground.property.as_ref().filter(|property| keepable.contains(property.as_str())) else {
            continue;
        };
        // An edit in place is refused only because something else replaces the instance.
        if !matches!(ground.verdict, Verdict::InPlace | Verdict::Held) {
            refused.entry(ruling.name()).or_default().insert(property.clone());
        }
    }
    refused
}
