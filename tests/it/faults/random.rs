//! Seeded sequences of several faults, which also strike the commands that recover.

use super::driver::{Case, Recovery, Round, play_all};
use super::effect::{Call, Effect, Fault};
use super::person::ACTIONS;
use super::walk::{Course, UNDER_DEFAULTS, UNDER_SWITCHES};

/// SplitMix64, so that a seed means the same sequence in every version of every crate.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((mixed ^ (mixed >> 31)) % limit as u64) as usize
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }
}

pub fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect(variable))
}

/// The first fault of a command stops the command, and the others pass.
fn fault(dice: &mut Dice, calls: &[Call], command_number: usize, fault_number: usize) -> Fault {
    let is_first_command = command_number == 0;
    let passes = fault_number > 0;
    let writes_only = dice.below(2) == 0;
    let mut call = (*dice.pick(&Vec::from_iter(calls.iter().filter(|call| call.writes || !writes_only)))).clone();
    if !is_first_command {
        call.nth = 1 + dice.below(call.nth.div_ceil(2));
    }
    let effects = Effect::ALL.into_iter().filter(|effect| effect.passes() == passes && effect.suits(&call));
    // EC2 answers a repeated CreateVolume with the volume that it has made, whatever its capacity is now.
    let effects = effects.filter(|effect| is_first_command || *effect != Effect::NoCapacity);
    let fault = Fault::new(*dice.pick(&Vec::from_iter(effects)), &call);
    Fault { times: if passes { 1 + dice.below(2) } else { fault.times }, ..fault }
}

/// Two to four commands in a row, each with one fault that stops it and up to two that should not.
fn sequence<'a>(courses: &[&'a Course], seed: u64) -> Case<'a> {
    let dice = &mut Dice(seed);
    let course = *dice.pick(courses);
    let rounds = (0..2 + dice.below(3)).map(|n| Round {
        faults: (0..=dice.below(3)).map(|k| fault(dice, &course.clean.calls, n, k)).collect(),
        later: dice.below(2) == 0,
        recovery: *dice.pick(&Recovery::ALL),
    });
    let mut rounds: Vec<_> = rounds.collect();
    // No run can answer for a person's change that a stale read hides from it. Nor are faults meant for the person.
    let is_personal = |round: &Round| round.faults.iter().any(|fault| matches!(fault.effect, Effect::Person(_)));
    for round in rounds.iter_mut().skip_while(|round| !is_personal(round)) {
        let acts = is_personal(round);
        let hits_person =
            |fault: &Fault| acts && fault.effect.passes() && ACTIONS.contains(&fault.call.action.as_str());
        round.faults.retain(|fault| fault.effect != Effect::StaleRead && !hits_person(fault));
    }
    course.case(format!("seed {seed}: "), rounds)
}

fn play_sequences(courses: &[&Course], default_count: u64) {
    let first = number("CFN_INPLACE_SEED", 0);
    let seeds = first..first + number("CFN_INPLACE_SEQUENCES", default_count);
    play_all(seeds.map(|seed| sequence(courses, seed)).collect());
}

#[test]
fn a_few_sequences_are_survived() {
    play_sequences(&Vec::from_iter(&*UNDER_DEFAULTS), 8);
}

#[test]
#[ignore = "takes minutes"]
fn sequences_under_every_switch_are_survived() {
    play_sequences(&Vec::from_iter(UNDER_DEFAULTS.iter().chain(&*UNDER_SWITCHES)), 100);
}
