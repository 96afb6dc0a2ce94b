//! The refusal of a last update that the judge objects to.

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

/// A flag allows only what its refusal has shown, and a replacement takes the latest AMI.
pub fn mentions_of_images(held: &Holds, decided: &[Decided]) -> Vec<String> {
    let replaced = decided.iter().filter(|decided| decided.is_refused() && decided.ruling.is_surely_lost());
    let names = BTreeSet::from_iter(replaced.map(|decided| decided.ruling.name()));
    names
        .iter()
        .filter(|name| held.with_moved_image.contains(*name))
        .map(|name| format!("The AMI of {name} has moved in SSM, and its replacement would take the latest."))
        .collect()
}

/// What `apply` refuses for want of a flag, `deploy` can be allowed to do.
pub fn refusal_of_apply(objection: Problem) -> Problem {
    if objection.code != Code::NotAllowed {
        return objection;
    }
    let problem = Problem { code: Code::OtherDifferences, ..objection.without_hints() };
    problem.hint("`cfn-inplace deploy` can restart or replace the resources that you name.")
}

/// An invalid template is refused first. Otherwise `--keep` is offered ahead of the flags that accept the harm.
/// `judged` is the family as it is now, before any edit in place.
pub async fn refusal_of_deploy(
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

/// A sentence for each property that is refused although `--keep` names it.
fn unheld_properties(allowed: &Allowed, decided: &[Decided]) -> BTreeSet<String> {
    let mut sentences = BTreeSet::new();
    for (name, properties) in refused_properties(decided) {
        for property in properties.iter().filter(|property| is_kept(&allowed.kept, &name, property)) {
            sentences.insert(format!(
                "`--keep` cannot hold the {property} of {name}. It is made from something that may change, and \
                 whose deployed value the stack does not report: a NoEcho value, a resource's attribute or a dynamic \
                 reference."
            ));
        }
    }
    sentences
}

/// The further arguments of `--keep` with which their instances pass the judge.
fn curing_arguments(untouched: &Subject, allowed: &Allowed, update: &Update, decided: &[Decided]) -> BTreeSet<String> {
    /// A replacement hides what else would happen to the instance, so a trial can show more to keep.
    const TRIALS: usize = 3;
    // A trial uploads nothing, so any bucket will do.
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
        let Ok(holds) = Holds::make(&mut subject, &trial, Destination::Deployment(Some(&bucket))) else {
            return BTreeSet::new();
        };
        if take_parts(&mut subject, &holds, &|_, _| false).is_err() {
            return BTreeSet::new();
        }
        let rulings = judge(&subject);
        let decided = decide_all(&rulings, &trial, Sender::Ourselves);
        refused = refused_properties(&decided);
        still_refused = decided.iter().filter(|it| it.is_refused()).map(|it| it.ruling.name()).collect();
    }
    let added = trial.kept.difference(&allowed.kept);
    let is_a_cure = |argument: &&String| {
        let (instance, _) = split_kept(argument);
        !still_refused.contains(instance)
    };
    added.filter(is_a_cure).cloned().collect()
}

/// The refused properties that `--keep` can name, by the full name of their instance.
fn refused_properties(decided: &[Decided]) -> BTreeMap<String, BTreeSet<String>> {
    let keepable = keepable_properties();
    let mut refused: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for Decided { ruling, ground, .. } in decided.iter().filter(|it| it.is_refused() && it.ruling.kind == INSTANCE) {
        let Some(property) = &ground.property else { continue };
        // An edit in place is refused only because something else replaces the instance.
        if keepable.contains(property.as_str()) && !matches!(ground.verdict, Verdict::InPlace | Verdict::Held) {
            refused.entry(ruling.name()).or_default().insert(property.clone());
        }
    }
    refused
}
