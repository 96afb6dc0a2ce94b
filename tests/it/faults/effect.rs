//! What can happen to a run at one of its calls.

use super::person::Act;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    KillBefore,
    KillAfter,
    LostReply,
    Throttle,
    ServerError,
    Denial,
    Expiry,
    StaleRead,
    /// For a minute, reads do not show what the call did.
    Lag,
    NoCapacity,
    Signal(&'static str),
    Person(Act),
}

use Effect::{
    Denial, Expiry, KillAfter, KillBefore, Lag, LostReply, NoCapacity, Person, ServerError, Signal, StaleRead, Throttle,
};

impl Effect {
    pub const ALL: [Self; 17] = [
        KillBefore,
        KillAfter,
        LostReply,
        Throttle,
        ServerError,
        Denial,
        Expiry,
        StaleRead,
        Lag,
        NoCapacity,
        Signal("INT"),
        Signal("TERM"),
        Signal("HUP"),
        Person(Act::Restart),
        Person(Act::MoveImage),
        Person(Act::AttachDisk),
        Person(Act::Regroup),
    ];

    /// Whether a run has to get past it without help.
    pub fn passes(self) -> bool {
        matches!(self, LostReply | Throttle | ServerError | StaleRead | Lag)
    }

    /// Whether a run may rightly end short of its goal, or report a failure, because of it.
    pub fn excuses(self) -> bool {
        matches!(self, Denial | NoCapacity | Signal(_) | Person(Act::Restart | Act::Regroup))
    }

    /// Every step writes, so a person who acts after each write acts between any two steps.
    pub fn suits(self, call: &Call) -> bool {
        match self {
            StaleRead => !call.writes,
            NoCapacity => call.writes && ["CreateVolume", "ModifyVolume"].contains(&call.action.as_str()),
            Signal(_) => call.writes && cfg!(unix),
            Lag | Person(_) => call.writes,
            _ => true,
        }
    }

    pub fn in_sandbox(self) -> &'static str {
        match self {
            KillBefore => "hold_before",
            KillAfter | Signal(_) | Person(_) => "hold_after",
            LostReply => "lost_reply",
            Throttle => "throttle",
            ServerError => "server_error",
            Denial => "deny",
            Expiry => "expired_token",
            StaleRead => "stale",
            Lag => "lag",
            NoCapacity => "no_capacity",
        }
    }
}

/// Counted within its action, since calls of different actions overlap.
#[derive(Clone, Debug)]
pub struct Call {
    pub action: String,
    pub nth: usize,
    pub writes: bool,
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub effect: Effect,
    pub call: Call,
    /// How many calls of the action it hits. 0 is all until the command ends.
    pub times: usize,
}

impl Fault {
    pub fn new(effect: Effect, call: &Call) -> Self {
        Self { effect, call: call.clone(), times: usize::from(!matches!(effect, Denial | Expiry | NoCapacity)) }
    }
}
