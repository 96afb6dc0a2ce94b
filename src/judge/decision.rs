//! From a verdict and the user's flags to go, guard or refuse.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::keeping::{is_kept, split_kept};
use super::verdict::{Ground, Ruling, Verdict, WorstCase};
use crate::problem::{Code, Problem};

/// What the user has named. A resource of a nested stack is written as in `Network/Gateway`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Allowed {
    pub restarts: BTreeSet<String>,
    pub replacements: BTreeSet<String>,
    /// The arguments of `--keep`: an instance, or as in `Web.ImageId` one of its properties.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub kept: BTreeSet<String>,
}

impl Allowed {
    pub fn check_is_consistent(&self) -> Result<(), Problem> {
        let mut instances = self.kept.iter().map(|argument| split_kept(argument).0);
        let Some(name) = instances.find(|name| self.may_replace(name)) else { return Ok(()) };
        Err(Problem::new(Code::Usage, format!("`--keep` and `--allow-replacement` both name {name}"))
            .hint("Leave one out. A new instance would be launched with the values that are kept."))
    }

    pub fn may_restart(&self, name: &str) -> bool {
        self.restarts.contains(name) || self.may_replace(name)
    }

    pub fn may_replace(&self, name: &str) -> bool {
        self.replacements.contains(name)
    }
}

/// Who sends the update.
#[derive(Clone, Copy)]
pub enum Sender<'a> {
    /// Through the gate, under the guard, and with each nested stack locked.
    Ourselves,
    /// The function tells whether a stored policy keeps a resource from being replaced or removed.
    AnotherTool(&'a dyn Fn(&Ruling) -> bool),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Go,
    /// The user has named the resource.
    Allowed,
    /// The change goes ahead, since a policy or the gate stops the worst case.
    Guarded,
    Refuse(WayOut),
}

#[derive(Clone, Debug, PartialEq)]
pub enum WayOut {
    AllowRestart(String),
    AllowReplacement(String),
    /// A lock would do. So would allowing the replacement of this name.
    Lock(String),
    /// Only another template helps.
    Edit,
}

/// One ground of a ruling, and what is done about it.
pub struct Decided<'a> {
    pub ruling: &'a Ruling,
    pub ground: &'a Ground,
    pub decision: Decision,
}

pub fn decide_all<'a>(rulings: &'a [Ruling], allowed: &Allowed, sender: Sender) -> Vec<Decided<'a>> {
    let mut decided = Vec::new();
    for ruling in rulings {
        for ground in &ruling.grounds {
            decided.push(Decided { ruling, ground, decision: decide(ruling, ground, allowed, sender) });
        }
    }
    decided
}

/// What is still in place or held at this point is left to CloudFormation, and so is a loss.
fn decide(ruling: &Ruling, ground: &Ground, allowed: &Allowed, sender: Sender) -> Decision {
    let own_name = ruling.name();
    let name = ground.other_name.clone().unwrap_or(own_name.clone());
    let may_replace = allowed.may_replace(&name) || allowed.may_replace(&own_name);
    let may_restart = may_replace || allowed.may_restart(&name) || allowed.may_restart(&own_name);
    let passes_gate = ground.shows_in_preview && matches!(sender, Sender::Ourselves);
    let is_to_be_kept = ground.property.as_ref().is_some_and(|property| is_kept(&allowed.kept, &own_name, property));
    match ground.verdict {
        Verdict::Ordinary | Verdict::Unknown(WorstCase::Harmless) => Decision::Go,
        Verdict::Fails => Decision::Refuse(WayOut::Edit),
        _ if may_replace => Decision::Allowed,
        // The hold has failed, and the gate would let the restart through.
        Verdict::Restarts | Verdict::Unknown(WorstCase::Restart) if may_restart && is_to_be_kept => {
            Decision::Refuse(WayOut::Edit)
        }
        Verdict::Restarts | Verdict::Unknown(WorstCase::Restart) if may_restart => Decision::Allowed,
        Verdict::Unknown(WorstCase::Restart | WorstCase::Loss) if passes_gate => Decision::Guarded,
        Verdict::Unknown(WorstCase::Removal) => match sender {
            Sender::AnotherTool(is_locked) if !is_locked(ruling) => Decision::Refuse(WayOut::Lock(name)),
            Sender::AnotherTool(_) | Sender::Ourselves => Decision::Guarded,
        },
        Verdict::Restarts | Verdict::Unknown(WorstCase::Restart) => Decision::Refuse(WayOut::AllowRestart(name)),
        Verdict::InPlace | Verdict::Held | Verdict::Loses | Verdict::Unknown(WorstCase::Loss) => {
            Decision::Refuse(WayOut::AllowReplacement(name))
        }
    }
}

impl Decided<'_> {
    pub fn is_refused(&self) -> bool {
        matches!(self.decision, Decision::Refuse(_))
    }

    /// Whether a flag allows more than a restart here.
    pub fn allows_a_loss(&self) -> bool {
        self.decision == Decision::Allowed
            && !matches!(self.ground.verdict, Verdict::Restarts | Verdict::Unknown(WorstCase::Restart))
    }

    pub fn describe(&self) -> String {
        self.ruling.describe(self.ground)
    }
}
