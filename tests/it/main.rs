//! Every integration test, in one binary. They run the real `cfn-inplace` against its own sandbox, over HTTP.
#![cfg(feature = "sandbox")]

mod sandbox;
mod support;
