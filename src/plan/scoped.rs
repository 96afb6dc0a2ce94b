//! A template as one stack sees it. A value that a call to EC2 needs, and that cannot be worked out, is a refusal.

use serde_json::Value;

use crate::inspect::Deployed;
use crate::plan::model::Id;
use crate::problem::{Code, Problem};
use crate::schema::{SECURITY_GROUP, kind};
use crate::template::intrinsic::items;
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

    /// The node at `path`, or null if there is none.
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

    /// `None` is a value that is absent. `what` names the value in a refusal.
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

    /// As `text`, but the node may also name a resource, even one that does not exist yet.
    pub fn id(&self, node: &Value, what: &str) -> Result<Option<Id>, Problem> {
        let has_usable_id = |resource: &&str| {
            let kind = kind(&self.root["Resources"][*resource]);
            kind == SECURITY_GROUP || kind.starts_with("AWS::KMS::")
        };
        let Some(resource) = resource_identified_by(node).filter(has_usable_id) else {
            return Ok(self.text(node, what)?.map(Id::Known));
        };
        Ok(Some(match self.scope.physical_ids.get(resource) {
            Some(id) => Id::Known(id.clone()),
            None => Id::Created { resource: resource.to_owned() },
        }))
    }

    /// The ids in the list at `path`, in its order, with `None` for an item that is absent.
    pub fn list(&self, path: &Path) -> Result<Vec<Option<Id>>, Problem> {
        let node = self.node(path);
        let what = &path.to_string();
        // A list that is written out is not evaluated, since an item may name a resource that does not exist yet.
        let list =
            if node.is_array() { node } else { &self.scope.eval(self.root, node).ok_or_else(|| unknown(what))? };
        items(list).iter().map(|item| self.id(item, what)).collect()
    }

    /// As `list`, without the items that are absent.
    pub fn present_ids(&self, path: &Path) -> Result<Vec<Id>, Problem> {
        Ok(self.list(path)?.into_iter().flatten().collect())
    }
}

/// The name that `node` takes an id from, through a `Ref` or an attribute that is as good as the id.
fn resource_identified_by(node: &Value) -> Option<&str> {
    if let Some(name) = node["Ref"].as_str() {
        return Some(name);
    }
    let (resource, attribute) = match &node["Fn::GetAtt"] {
        Value::String(dotted) => dotted.split_once('.')?,
        pair => (pair[0].as_str()?, pair[1].as_str()?),
    };
    if ID_ATTRIBUTES.contains(&attribute) { Some(resource) } else { None }
}

fn unknown(what: &str) -> Problem {
    Problem::new(Code::Unsupported, format!("the value of {what} cannot be worked out"))
        .hint("Write the value as a literal, a plain parameter, or a Ref to a resource of this stack.")
}
