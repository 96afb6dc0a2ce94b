//! The stages of a resize, from a template alone.
