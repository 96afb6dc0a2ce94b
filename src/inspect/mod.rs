//! Reads AWS into plain values. Nothing here changes or judges anything.

mod deployed;
mod facts;
mod floating;
mod original;
mod settings;
mod siblings;
mod survey;
#[cfg(all(test, feature = "sandbox"))]
mod tests;
mod user_data;

use std::sync::Mutex;

pub use deployed::{Deployed, check_is_source};
pub use facts::{Child, Facts, InstanceFacts, nested_stacks};
pub use floating::{Floating, Place};
use futures_util::{StreamExt, TryStreamExt, stream};
pub use original::{ascii_only_value, same_template, with_characters_from};
pub use settings::Settings;
pub use siblings::{Sibling, Siblings};
pub use survey::{Attached, Survey, find_stack};
pub use user_data::{has_moving_user_data, stated_user_data};

use crate::aws::{AwsError, AwsResult};
use crate::text::push_new;

const CONCURRENT_READS: usize = 6;

/// Runs a few of `reads` at a time, and keeps their order.
pub async fn each<T, E>(reads: impl IntoIterator<Item = impl Future<Output = Result<T, E>>>) -> Result<Vec<T>, E> {
    stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await
}

/// The calls that only add assurance, and that AWS denied or does not support.
#[derive(Debug, Default)]
pub struct Gaps(Mutex<Vec<String>>);

impl Gaps {
    /// Turns a definite no into `None` and a warning that ends with `consequence`.
    pub fn tolerate<T>(&self, reply: AwsResult<T>, consequence: &str) -> AwsResult<Option<T>> {
        self.tolerate_if(reply, consequence, AwsError::is_refusal)
    }

    /// The same for a server error too, where a run is safe without the answer.
    pub fn tolerate_outage<T>(&self, reply: AwsResult<T>, consequence: &str) -> AwsResult<Option<T>> {
        self.tolerate_if(reply, consequence, |error| error.is_refusal() || error.is_server_error())
    }

    fn tolerate_if<T>(
        &self,
        reply: AwsResult<T>,
        consequence: &str,
        is_gap: fn(&AwsError) -> bool,
    ) -> AwsResult<Option<T>> {
        match reply {
            Err(error) if is_gap(&error) => {
                let warning = format!("{} failed ({}), so {consequence}.", error.action, error.code);
                if let Ok(mut warnings) = self.0.lock() {
                    push_new(&mut warnings, warning);
                }
                Ok(None)
            }
            reply => reply.map(Some),
        }
    }

    pub fn into_warnings(self) -> Vec<String> {
        self.0.into_inner().unwrap_or_default()
    }
}
