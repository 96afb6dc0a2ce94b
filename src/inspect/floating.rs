//! `{{resolve:ssm:…}}` without a version, which CloudFormation looks up again at every update.

use serde_json::{Value, json};

use super::deployed::Deployed;
use crate::template::{Path, Reference, dynamic_references, floating_names, references};

const OPENING: &str = "{{resolve:ssm";

#[derive(Clone, Debug)]
pub struct Floating {
    pub path: Path,
    pub spelling: Spelling,
    /// The text that holds the reference, with its variables filled in, if they are known.
    pub text: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Spelling {
    /// Written whole, as this text, inside a string.
    Inside(String),
    /// Put together by `Fn::Join`.
    Joined,
    /// The value of the parameter that is used here.
    Parameter(Reference),
}

impl Deployed {
    /// The floating references that CloudFormation evaluates.
    pub fn floating(&self) -> Vec<Floating> {
        let mut sites = self.written_whole();
        self.collect_joined(self.root(), &mut Path::default(), &mut sites);
        for found in references(self.root()) {
            if let Some(text) = self.scope.parameters.get(&found.target).filter(|value| value.contains(OPENING)) {
                sites.push(Floating {
                    path: found.path.clone(),
                    text: Some(text.clone()),
                    spelling: Spelling::Parameter(found),
                });
            }
        }
        sites.retain(|site| {
            matches!(site.path.key(0), Some("Resources" | "Outputs" | "Mappings" | "Globals"))
                && site.text.as_ref().is_none_or(|text| !floating_names(text).is_empty())
                && self.is_active(&site.path)
                && self.is_resolved(&site.path)
        });
        sites
    }

    /// Where CloudFormation leaves a reference as text, pinning its version would be a change. A reference stays text
    /// in `Metadata`, and an output shows whether its own did.
    fn is_resolved(&self, path: &Path) -> bool {
        match (path.key(0), path.key(1), path.key(2)) {
            (Some("Resources"), _, Some("Metadata")) => false,
            (Some("Outputs"), Some(name), _) => {
                self.survey.stack.outputs.get(name).is_some_and(|shown| !shown.contains(OPENING))
            }
            _ => true,
        }
    }

    fn written_whole(&self) -> Vec<Floating> {
        let root = self.root();
        let mut sites = Vec::new();
        for found in dynamic_references(root) {
            let is_floating = found.service.starts_with("ssm") && found.version.is_none();
            if !is_floating || !found.path.find(root).is_some_and(Value::is_string) {
                continue;
            }
            // The string may be the first argument of an `Fn::Sub`, whose second has the variables.
            let second_argument = found.path.parent().and_then(|parent| parent.find(root)?.get(1).cloned());
            let variables = second_argument.filter(Value::is_object).unwrap_or_else(|| json!({}));
            let text = self.scope.text(root, &json!({ "Fn::Sub": [found.text, variables] }));
            sites.push(Floating { path: found.path, spelling: Spelling::Inside(found.text), text });
        }
        sites
    }

    fn collect_joined(&self, node: &Value, path: &mut Path, sites: &mut Vec<Floating>) {
        let left_open = |piece: &Value| {
            piece.as_str().and_then(|text| text.rsplit_once(OPENING)).is_some_and(|(_, rest)| !rest.contains("}}"))
        };
        let pieces = node.get("Fn::Join").and_then(|arguments| arguments.get(1)?.as_array());
        if pieces.is_some_and(|pieces| pieces.iter().any(left_open)) {
            let text = self.scope.text(self.root(), node);
            sites.push(Floating { path: path.clone(), spelling: Spelling::Joined, text });
        } else {
            path.each_child(node, |_| true, |path, child| self.collect_joined(child, path, sites));
        }
    }
}
