//! Parameter values that may be `NoEcho` ones. Such a value can be compared, but neither shown nor stored.

use std::collections::BTreeMap;

use secrecy::{ExposeSecret, SecretString};

#[derive(Clone, Debug)]
pub struct Secret(SecretString);

/// By the parameter's name.
pub type Secrets = BTreeMap<String, Secret>;

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into().into())
    }

    /// The layer test lists the files that may call this.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}

pub fn concealed(values: BTreeMap<String, String>) -> Secrets {
    values.into_iter().map(|(name, value)| (name, Secret::new(value))).collect()
}
