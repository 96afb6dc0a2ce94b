//! Tests of in_place.
