//! Reads AWS into plain values. Nothing here changes or judges anything.

mod account_stacks;
mod deployed;
mod facts;
mod family;
mod floating;
mod gaps;
mod history;
mod mounts;
mod name_tags;
mod settings;
mod siblings;
mod survey;
#[cfg(all(test, feature = "sandbox"))]
mod tests;
mod true_text;
mod user_data;

use futures_util::{StreamExt, TryStreamExt, stream};

pub use account_stacks::AccountStacks;
pub use deployed::{Deployed, HELD_OUTPUT, MARKER, SsmParameters, check_is_source, read_ssm};
pub use facts::{Facts, InstanceFacts};
pub use family::{
    Child, ComparedWith, Earlier, FamilyReader, Input, Lineage, Live, Lookahead, Nesting, OutputNow, Passing, Subject,
    Values, descend, full_name, input_of, local_file, read_input, unreadable,
};
pub use floating::{Floating, Spelling};
pub use gaps::{Gaps, unless_refused, unless_refused_or_down};
pub use history::RunHistory;
pub use mounts::{Mounts, platform_of};
pub use name_tags::{has_secret_name_tag, stacks_with_public_names};
pub use settings::LiveSettings;
pub use siblings::{AccountSearch, RegionStacks, Sibling, SiblingSearch, Siblings, is_a_revision};
pub use survey::{Attached, Survey, existing_stack, find_stack};
pub use true_text::{
    ascii_only_value, behind_question_marks, fill_question_marks, mismatch, same_template, with_characters_from,
    with_characters_of_result,
};
pub use user_data::{has_moving_user_data, stated_user_data, user_data_property};

const CONCURRENT_READS: usize = 6;

/// Runs a few of `reads` at a time, and keeps their order.
pub async fn each<T, E>(reads: impl IntoIterator<Item = impl Future<Output = Result<T, E>>>) -> Result<Vec<T>, E> {
    stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await
}
