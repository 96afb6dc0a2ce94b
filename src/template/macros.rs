//! What rewrites a template on its way to becoming resources.

use serde_json::Value;

use super::intrinsic::one_or_many;
use super::paths::Path;

const CALL: &str = "Fn::Transform";
/// The transforms that expand in the same way every time, from the template alone, and leave ordinary resources as
/// they are written.
const PREDICTABLE: [&str; 3] = ["AWS::LanguageExtensions", "AWS::Serverless-", "AWS::SecretsManager-"];

pub struct Macro {
    pub name: String,
    /// The node that the macro is given. The path is empty for a `Transform` of the whole template.
    pub path: Path,
}

impl Macro {
    pub fn is_predictable(&self) -> bool {
        PREDICTABLE.iter().any(|known| self.name.starts_with(known))
    }

    /// Rain's directives read files when the template is packaged, and CloudFormation never sees them.
    pub fn is_of_rain(&self) -> bool {
        self.name.starts_with("Rain::")
    }

    /// Whether the macro reads a file, which can change while the template does not.
    pub fn reads_a_file(&self) -> bool {
        self.name == "AWS::Include" || self.is_of_rain()
    }

    /// Whether the macro's output can be a part of this resource, or of a value that the resource uses.
    pub fn reaches(&self, logical_id: &str) -> bool {
        match (self.path.key(0), self.path.key(1)) {
            (Some("Resources"), Some(owner)) => owner == logical_id,
            (Some("Outputs" | "Metadata"), _) => false,
            _ => true,
        }
    }
}

/// The transforms that the template `root` declares, and those that it calls in any place.
pub fn macros(root: &Value) -> Vec<Macro> {
    let declared = one_or_many(&root["Transform"]).iter().filter_map(name_of);
    let mut found = Vec::from_iter(declared.map(|name| Macro { name: name.to_owned(), path: Path::default() }));
    find_calls(root, &mut Path::default(), &mut found);
    found
}

fn name_of(transform: &Value) -> Option<&str> {
    transform.as_str().or(transform["Name"].as_str())
}

fn find_calls(node: &Value, path: &mut Path, found: &mut Vec<Macro>) {
    for (key, argument) in node.as_object().into_iter().flatten() {
        let function = key.strip_prefix("Fn::").unwrap_or(key);
        if key == CALL {
            let name = name_of(argument).or(name_of(&argument[0])).unwrap_or(CALL);
            found.push(Macro { name: name.to_owned(), path: path.clone() });
        } else if function.starts_with("Rain::") {
            found.push(Macro { name: function.to_owned(), path: path.clone() });
        }
    }
    path.each_child(node, |_| true, |path, child| find_calls(child, path, found));
}
