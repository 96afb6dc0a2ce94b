//! The values that a call to EC2 needs from a template. One that cannot be worked out is a refusal.

use serde_json::Value;

use super::writes::plain_text;
use crate::aws::Instance;
use crate::inspect::Facts;
use crate::plan::model::Id;
use crate::problem::{Code, Problem};
use crate::template::Scope;

/// The attributes that EC2 takes for the same thing as the resource's own id.
const ID_ATTRIBUTES: [&str; 4] = ["GroupId", "Id", "Arn", "KeyId"];

pub struct Ids<'a> {
    pub root: &'a Value,
    pub scope: &'a Scope,
}

impl Ids<'_> {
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
                .hint("Write it as one, with no unit.")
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
            let kind = self.root["Resources"][*resource]["Type"].as_str().unwrap_or_default();
            kind == "AWS::EC2::SecurityGroup" || kind.starts_with("AWS::KMS::")
        };
        match named.filter(holds_id) {
            Some(resource) => Ok(Some(
                self.scope
                    .physical_ids
                    .get(resource)
                    .cloned()
                    .map_or(Id::Created { resource: resource.to_owned() }, Id::Known),
            )),
            None => Ok(self.text(node, what)?.map(Id::Known)),
        }
    }

    /// The ids in a list, in its order, with `None` for an item that is absent.
    pub fn list(&self, node: &Value, what: &str) -> Result<Vec<Option<Id>>, Problem> {
        let computed =
            if node.is_array() { None } else { Some(self.scope.eval(self.root, node).ok_or_else(|| unknown(what))?) };
        let items = computed.as_ref().unwrap_or(node).as_array().into_iter().flatten();
        items.map(|item| self.id(item, what)).collect()
    }
}

fn unknown(what: &str) -> Problem {
    Problem::new(Code::Unsupported, format!("the value of {what} cannot be worked out"))
        .hint("Write it as a literal, a plain parameter, or a Ref to a resource of this stack.")
}

pub fn live_instance<'a>(facts: &'a Facts, logical_id: &str) -> Result<&'a Instance, Problem> {
    facts.deployed.survey.instances.get(logical_id).filter(|instance| instance.is_alive()).ok_or_else(|| {
        Problem::new(Code::InstanceState, format!("{logical_id} has no live instance"))
            .hint("There is nothing to keep: deploy the template as usual.")
    })
}
