//! A template as one stack sees it. A value that a call to EC2 needs, and that cannot be worked out, is a refusal.

use serde_json::Value;

use crate::inspect::Deployed;
use crate::plan::model::Id;
use crate::problem::{Code, Problem};
use crate::schema::{SECURITY_GROUP, kind};
use crate::template::{Path, Scope, plain_text};

/// The attributes that EC2 takes for the same thing as the resource's own id.
const ID_ATTRIBUTES: [&str; 4] = ["GroupId", "Id", "Arn", "KeyId"];

pub struct Scoped<'a> {
    pub root: &'a Value,
    pub scope: &'a Scope,
}

impl<'a> Scoped<'a> {
    pub fn of(deployed: &'a Deployed) -> Self {
        Self { root: deployed.root(), scope: &deployed.scope }
    }

    /// Null if there is none.
    pub fn node(&self, path: &Path) -> &'a Value {
        path.find(self.root).unwrap_or(&Value::Null)
    }

    /// The value at `path`, if it is known.
    pub fn text_at(&self, path: &Path) -> Option<String> {
        self.scope.text(self.root, path.find(self.root)?)
    }

    /// `path`, continued into the active branch of each `Fn::If` if all their conditions are known.
    pub fn follow(&self, path: Path) -> Path {
        self.scope.follow(self.root, &path).unwrap_or(path)
    }

    /// `None` is a value that is absent. `what` names it in a refusal.
    pub fn text(&self, node: &Value, what: &str) -> Result<Option<String>, Problem> {
        match self.scope.eval(self.root, node) {
            Some(Value::Null) => Ok(None),
            Some(value) if !value.is_array() && !value.is_object() && !value.to_string().contains("{{resolve:") => {
                Ok(Some(plain_text(&value)))
            }
            _ => Err(unknown(what)),
        }
    }

    pub fn number(&self, node: &Value, what: &str) -> Result<Option<u32>, Problem> {
        let not_whole = |text: &str| {
            Problem::new(Code::OutOfLimits, format!("{what} is \"{text}\", not a whole number"))
                .hint("Write a whole number, with no unit.")
        };
        self.text(node, what)?.map(|text| text.parse().map_err(|_| not_whole(&text))).transpose()
    }

    /// As `text`, but it may also name a resource, even one that does not exist yet.
    pub fn id(&self, node: &Value, what: &str) -> Result<Option<Id>, Problem> {
        let attribute = match &node["Fn::GetAtt"] {
            Value::String(dotted) => dotted.split_once('.'),
            pair => pair[0].as_str().zip(pair[1].as_str()),
        };
        let named = node["Ref"]
            .as_str()
            .or(attribute.filter(|(_, name)| ID_ATTRIBUTES.contains(name)).map(|(resource, _)| resource));
        let holds_id = |resource: &&str| {
            let kind = kind(&self.root["Resources"][*resource]);
            kind == SECURITY_GROUP || kind.starts_with("AWS::KMS::")
        };
        let Some(resource) = named.filter(holds_id) else { return Ok(self.text(node, what)?.map(Id::Known)) };
        let existing = self.scope.physical_ids.get(resource).cloned();
        Ok(Some(existing.map_or(Id::Created { resource: resource.to_owned() }, Id::Known)))
    }

    /// The ids in the list at `path`, in its order, with `None` for an item that is absent.
    pub fn list(&self, path: &Path) -> Result<Vec<Option<Id>>, Problem> {
        let (node, what) = (self.node(path), &path.to_string());
        let computed =
            if node.is_array() { None } else { Some(self.scope.eval(self.root, node).ok_or_else(|| unknown(what))?) };
        let items = computed.as_ref().unwrap_or(node).as_array().into_iter().flatten();
        items.map(|item| self.id(item, what)).collect()
    }
}

fn unknown(what: &str) -> Problem {
    Problem::new(Code::Unsupported, format!("the value of {what} cannot be worked out"))
        .hint("Write the value as a literal, a plain parameter, or a Ref to a resource of this stack.")
}
