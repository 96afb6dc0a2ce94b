//! Pure: what a deployment would do to an instance.
