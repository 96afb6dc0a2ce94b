//! Tests of selftest.
