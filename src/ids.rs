//! Names that must not be mixed up. Each is stored and printed as its plain text.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! text_type {
    ($name:ident) => {
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[schemars(inline)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn new(text: impl Into<String>) -> Self {
                Self(text.into())
            }

            #[allow(dead_code, reason = "not every type needs it")]
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        /// CloudFormation and users give these names as plain text.
        impl PartialEq<String> for $name {
            fn eq(&self, text: &String) -> bool {
                self.0 == *text
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl From<&$name> for String {
            fn from(name: &$name) -> Self {
                name.0.clone()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

text_type!(InstanceId);
text_type!(VolumeId);
text_type!(DeviceName);
text_type!(ChangeKey);
