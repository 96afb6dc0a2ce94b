//! A compact, exact difference between two texts.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use similar::{Algorithm, DiffTag};

/// A line longer than this, as in minified JSON, is compared from comma to comma.
const LONG_LINE: usize = 400;
/// After this time the search settles for a longer patch, which is still exact.
const SEARCH_TIME: Duration = Duration::from_secs(2);

/// What turns one text into another, to the byte.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    /// A digest of both texts.
    check: String,
    hunks: Vec<Hunk>,
}

/// How many bytes to copy, how many to skip after them, and the text to put in their place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
struct Hunk(usize, usize, String);

impl Patch {
    pub fn between(from: &str, to: &str) -> Patch {
        let old = pieces(from);
        let new = pieces(to);
        let deadline = Some(Instant::now() + SEARCH_TIME);
        let mut hunks = Vec::new();
        let mut unchanged = 0;
        for step in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline) {
            let (tag, old_range, new_range) = step.as_tag_tuple();
            let old = old.get(old_range).unwrap_or_default().concat();
            if tag == DiffTag::Equal {
                unchanged += old.len();
            } else {
                let new = new.get(new_range).unwrap_or_default().concat();
                hunks.push(Hunk(std::mem::take(&mut unchanged), old.len(), new));
            }
        }
        Patch { check: digest(from, to), hunks }
    }

    /// `None` if the patch is damaged, or was made from another text.
    pub fn apply(&self, from: &str) -> Option<String> {
        let mut to = String::with_capacity(from.len());
        let mut rest = from;
        for Hunk(copy, skip, text) in &self.hunks {
            let (copied, after) = rest.split_at_checked(*copy)?;
            to.extend([copied, text]);
            rest = after.get(*skip..)?;
        }
        to.push_str(rest);
        if digest(from, &to) == self.check { Some(to) } else { None }
    }
}

fn pieces(text: &str) -> Vec<&str> {
    let lines = text.split_inclusive('\n');
    lines.flat_map(|line| line.split_inclusive(move |c| c == ',' && line.len() > LONG_LINE)).collect()
}

fn digest(from: &str, to: &str) -> String {
    let digest = Sha256::new().chain_update(Sha256::digest(from)).chain_update(to).finalize();
    digest.iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
