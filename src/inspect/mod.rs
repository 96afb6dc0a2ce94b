//! Reads AWS into plain values. Nothing here changes or judges anything.

mod deployed;
mod facts;
mod floating;
mod mounts;
mod original;
mod settings;
mod siblings;
mod survey;
#[cfg(all(test, feature = "sandbox"))]
mod tests;
mod user_data;

use std::cell::RefCell;

pub use deployed::{Deployed, check_is_source};
pub use facts::{Child, Facts, InstanceFacts, nested_stacks};
pub use floating::{Floating, Place};
use futures_util::{StreamExt, TryStreamExt, stream};
pub use mounts::Mounts;
pub use original::{ascii_only_value, same_template, with_characters_from};
pub use settings::Settings;
pub use siblings::{RegionStacks, Sibling, SiblingSearch, Siblings};
pub use survey::{Attached, Survey, existing_stack, find_stack};
pub use user_data::{has_moving_user_data, stated_user_data};

use crate::aws::{AwsError, AwsResult};
use crate::template::Value;
use crate::template::intrinsic::items;
use crate::text::push_new;

const CONCURRENT_READS: usize = 6;

/// Runs a few of `reads` at a time, and keeps their order.
pub async fn each<T, E>(reads: impl IntoIterator<Item = impl Future<Output = Result<T, E>>>) -> Result<Vec<T>, E> {
    stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await
}

/// The values of a map, or the items of a list.
pub fn children(node: &Value) -> impl Iterator<Item = &Value> {
    items(node).iter().chain(node.as_object().into_iter().flat_map(|map| map.values()))
}

/// The calls that only add assurance, and that AWS denied or does not support.
#[derive(Debug, Default)]
pub struct Gaps(RefCell<Vec<String>>);

impl Gaps {
    /// Turns a definite no into `None` and a warning that ends with `consequence`.
    pub fn tolerate<T>(&self, reply: AwsResult<T>, consequence: &str) -> AwsResult<Option<T>> {
        match reply {
            Err(error) if error.is_refusal() => Ok(self.warn(&error, consequence)),
            reply => reply.map(Some),
        }
    }

    /// The same for a server error too, where a run is safe without the answer.
    pub fn tolerate_outage<T>(&self, reply: AwsResult<T>, consequence: &str) -> AwsResult<Option<T>> {
        match reply {
            Err(error) if error.is_server_error() => Ok(self.warn(&error, consequence)),
            reply => self.tolerate(reply, consequence),
        }
    }

    fn warn<T>(&self, error: &AwsError, consequence: &str) -> Option<T> {
        push_new(&mut self.0.borrow_mut(), format!("{} failed ({}), so {consequence}.", error.action, error.code));
        None
    }

    pub fn into_warnings(self) -> Vec<String> {
        self.0.into_inner()
    }
}
