//! What the judge says of a resource.

use std::collections::{BTreeSet, HashMap};

use super::changes::{Doubt, ResourceAction};
use crate::inspect::{Lineage, full_name};
use crate::schema::template_property;

/// What a deployment does to a resource, from the mildest to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// CloudFormation makes the change without harm.
    Ordinary,
    /// CloudFormation would replace the instance, and a run makes the change with the instance alive.
    InPlace,
    /// Nobody edited the value, which has moved in SSM. `deploy` sends the one that the stack has.
    Held,
    Unknown(WorstCase),
    Restarts,
    Loses,
    Fails,
}

/// The worst that can come of something unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WorstCase {
    /// No instance and no data is touched.
    Harmless,
    /// An instance, an attachment or data is replaced or removed, which a stack policy can deny.
    Removal,
    Restart,
    /// A loss that no policy is known to stop, as from another mapping.
    Loss,
}

/// The verdicts on one resource.
#[derive(Clone, Debug)]
pub struct Ruling {
    pub lineage: Lineage,
    /// The logical id, or the name of a macro.
    pub resource: String,
    pub kind: String,
    /// Absent if the templates show no change, and the resource is only at risk.
    pub action: Option<ResourceAction>,
    /// The property that replaces the resource.
    pub cause: Option<String>,
    pub doubt: Option<Doubt>,
    /// Each reason why the change is not an ordinary one.
    pub grounds: Vec<Ground>,
}

#[derive(Clone, Debug)]
pub struct Ground {
    pub verdict: Verdict,
    /// Absent for the resource as a whole.
    pub property: Option<String>,
    /// The name that a flag must give, where that is not the resource's own.
    pub other_name: Option<String>,
    /// Why the verdict is unknown, if no difference between the templates says so.
    pub doubt: Option<Doubt>,
    /// Whether a preview of the top stack shows the change, if there is one.
    pub shows_in_preview: bool,
    /// The logical ids of the resources from which the change comes.
    pub follows: BTreeSet<String>,
    /// Whether the change comes from an output of a nested stack or of another stack.
    pub follows_another_stack: bool,
}

impl Ground {
    pub fn new(verdict: Verdict) -> Self {
        Self {
            verdict,
            property: None,
            other_name: None,
            doubt: None,
            shows_in_preview: false,
            follows: BTreeSet::new(),
            follows_another_stack: false,
        }
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.verdict, Verdict::Unknown(_))
    }
}

impl Ruling {
    pub fn new(lineage: &[String], resource: &str, kind: &str) -> Self {
        Self {
            lineage: lineage.to_vec(),
            resource: resource.to_owned(),
            kind: kind.to_owned(),
            action: None,
            cause: None,
            doubt: None,
            grounds: Vec::new(),
        }
    }

    /// As in `Network/Gateway`.
    pub fn name(&self) -> String {
        full_name(&self.lineage, &self.resource)
    }

    pub(super) fn is_replaced_or_removed(&self) -> bool {
        self.action.is_some_and(ResourceAction::ends_resource)
    }

    /// Whether CloudFormation, left to itself, is sure to replace or remove the resource.
    pub fn is_surely_lost(&self) -> bool {
        let is_loss = |ground: &Ground| {
            matches!(ground.verdict, Verdict::InPlace | Verdict::Held | Verdict::Loses | Verdict::Fails)
        };
        self.is_replaced_or_removed() && self.grounds.iter().any(is_loss)
    }

    /// A sentence on one of the ruling's grounds. `check` has more to say.
    pub fn describe(&self, ground: &Ground) -> String {
        let name = self.name();
        let outcome = match ground.verdict {
            Verdict::Ordinary | Verdict::Unknown(WorstCase::Harmless) => format!("{name} changes"),
            Verdict::InPlace | Verdict::Held | Verdict::Loses => format!("{name} would be replaced or lost"),
            Verdict::Unknown(WorstCase::Removal | WorstCase::Loss) if template_property(&self.kind).is_some() => {
                format!("The nested stack {name} cannot be examined, and has an instance or data")
            }
            Verdict::Unknown(WorstCase::Removal | WorstCase::Loss) => format!("{name} may be replaced or lost"),
            Verdict::Unknown(WorstCase::Restart) => format!("{name} may be restarted"),
            Verdict::Restarts => format!("{name} would be restarted"),
            Verdict::Fails => format!("The update would fail on {name}"),
        };
        match (&ground.doubt, &ground.property) {
            (Some(doubt), _) => format!("{outcome}. {doubt}"),
            (None, Some(property)) => format!("{outcome}, because of its {property}."),
            (None, None) => format!("{outcome}."),
        }
    }
}

/// The rulings on one stack, in the order in which they were first asked for.
pub struct RulingsByName<'a> {
    lineage: &'a [String],
    rulings: Vec<Ruling>,
    positions: HashMap<String, usize>,
}

impl<'a> RulingsByName<'a> {
    pub fn new(lineage: &'a [String]) -> Self {
        Self { lineage, rulings: Vec::new(), positions: HashMap::new() }
    }

    pub fn entry(&mut self, resource: &str, kind: &str) -> &mut Ruling {
        let position = *self.positions.entry(resource.to_owned()).or_insert(self.rulings.len());
        if position == self.rulings.len() {
            self.rulings.push(Ruling::new(self.lineage, resource, kind));
        }
        &mut self.rulings[position]
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Ruling> {
        self.rulings.iter_mut()
    }

    pub fn into_vec(self) -> Vec<Ruling> {
        self.rulings
    }
}
