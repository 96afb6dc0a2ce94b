//! The least-privilege IAM policy, from the grants in `workflows/`.

mod attributes;
mod policy;

pub use attributes::AttributeReads;
pub use policy::{Arns, policy_document};
