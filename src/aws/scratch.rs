//! The calls that only `selftest` makes.
