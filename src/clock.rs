//! All waiting goes through here.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::problem::{Code, Problem};

/// Tests set this to shorten every pause. It does not touch `--timeout`.
const TIME_SCALE_VARIABLE: &str = "CFN_INPLACE_TIME_SCALE";

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    scale: f64,
    timeout: Duration,
}

impl Clock {
    pub fn new(timeout: Duration) -> Self {
        let scale = std::env::var(TIME_SCALE_VARIABLE).ok().and_then(|text| text.parse().ok());
        Self { scale: scale.filter(|scale| (0.0..=1.0).contains(scale)).unwrap_or(1.0), timeout }
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration.mul_f64(self.scale)).await;
    }

    /// Pauses before retry number `attempt`, counted from 0.
    pub async fn back_off(&self, attempt: u32) {
        let ceiling = Duration::from_millis(400 << attempt.min(5));
        let jitter = f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 510.0;
        self.sleep(ceiling.mul_f64(0.5 + jitter)).await;
    }

    /// Starts looking for something that AWS may have, and not show yet.
    pub fn patience(&self) -> Patience {
        Patience { clock: *self, looks: 0 }
    }

    /// Starts a polling loop that waits for `what`.
    pub fn wait(&self, what: impl Into<String>) -> Wait {
        Wait {
            clock: *self,
            what: what.into(),
            started: Instant::now(),
            polls: 0,
            usual: None,
            last_pause: Duration::ZERO,
        }
    }
}

/// Set when the user asks to stop.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Reads can lag behind a change by a minute or more, so what is not listed yet is neither absent nor complete.
pub struct Patience {
    clock: Clock,
    looks: usize,
}

impl Patience {
    const PAUSES_IN_SECONDS: [f32; 10] = [0.2, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 15.0, 15.0, 15.0];

    pub fn is_left(&self) -> bool {
        self.looks < Self::PAUSES_IN_SECONDS.len()
    }

    /// Pauses before another look. Returns false, at once, when what the last look showed has to be believed.
    pub async fn look_again(&mut self) -> bool {
        let Some(seconds) = Self::PAUSES_IN_SECONDS.get(self.looks) else { return false };
        self.clock.sleep(Duration::from_secs_f32(*seconds)).await;
        self.looks += 1;
        true
    }
}

/// Spaces out the calls of concurrent tasks, and slows them all down while AWS throttles any.
pub struct Pace {
    shortest_gap: Duration,
    gap: Cell<Duration>,
    next: Cell<Instant>,
}

impl Pace {
    const MOST_SLOWING: u32 = 16;

    pub fn new(clock: Clock, per_second: u32) -> Self {
        // With no margin, the network's jitter would fit one more call into a second.
        let gap = (Duration::from_millis(1100) / per_second.max(1)).mul_f64(clock.scale);
        Self { shortest_gap: gap, gap: Cell::new(gap), next: Cell::new(Instant::now()) }
    }

    pub async fn take_turn(&self) {
        let turn = Instant::now().max(self.next.get());
        self.next.set(turn + self.gap.get());
        tokio::time::sleep_until(turn.into()).await;
    }

    /// A throttled call halves the rate, and it takes some twenty others to win that back.
    pub fn adapt(&self, was_throttled: bool) {
        let gap = self.gap.get().mul_f64(if was_throttled { 2.0 } else { 0.97 });
        self.gap.set(gap.clamp(self.shortest_gap, self.shortest_gap * Self::MOST_SLOWING));
    }
}

/// The work of AWS that a run waits for again and again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    Preview,
    Operation,
    Modification,
}

/// The shortest time that each kind of work has taken so far. Looking often before then would only spend calls.
#[derive(Clone, Default)]
pub struct UsualTimes(Rc<RefCell<BTreeMap<Work, Duration>>>);

impl UsualTimes {
    /// A shorter wait may have begun when its work was nearly done.
    const SHORTEST: Duration = Duration::from_secs(1);

    pub fn expect(&self, work: Work, wait: Wait) -> Wait {
        Wait { usual: self.0.borrow().get(&work).copied(), ..wait }
    }

    /// To be called when `wait` has ended.
    pub fn learn(&self, work: Work, wait: &Wait) {
        // The looks of an expected wait are far apart, so its last one tells something only if the work ended early.
        let is_news = wait.usual.is_none_or(|usual| wait.started.elapsed() < usual);
        if is_news && wait.last_pause >= Self::SHORTEST {
            let mut times = self.0.borrow_mut();
            let usual = times.entry(work).or_insert(wait.last_pause);
            *usual = wait.last_pause.min(*usual);
        }
    }
}

pub struct Wait {
    clock: Clock,
    what: String,
    started: Instant,
    polls: usize,
    usual: Option<Duration>,
    /// How long it had lasted when its work was last seen unfinished.
    last_pause: Duration,
}

impl Wait {
    /// Pauses between two polls, or fails once the timeout has passed.
    pub async fn pause(&mut self) -> Result<(), Problem> {
        let waited = self.started.elapsed();
        let Some(left) = self.clock.timeout.checked_sub(waited) else {
            let seconds = self.clock.timeout.as_secs();
            return Err(Problem::new(Code::Timeout, format!("gave up waiting for {} after {seconds} s", self.what))
                .hint("AWS carries on by itself. `--timeout` allows a longer wait."));
        };
        self.last_pause = waited;
        self.clock.sleep(interval(self.polls, waited, self.usual).min(left)).await;
        self.polls += 1;
        Ok(())
    }

    pub fn polls(&self) -> usize {
        self.polls
    }
}

/// Two quick looks for an answer that is already there, then a pace that slows as the wait grows. Up to the `usual`
/// time the looks are few, and never so few that work which ends early is missed for long.
fn interval(polls: usize, waited: Duration, usual: Option<Duration>) -> Duration {
    const LONGEST_BEFORE_USUAL: Duration = Duration::from_secs(8);
    const LONGEST: Duration = Duration::from_secs(15);
    let steady = (waited / 25).clamp(Duration::from_millis(250), LONGEST);
    match (polls, usual) {
        (_, Some(usual)) => match usual.checked_sub(waited) {
            Some(left) if left > steady * 2 => (left * 2 / 3).min(LONGEST_BEFORE_USUAL).max(steady),
            // The work was still unfinished at `usual`, and had ended one pause later. These two looks halve that pause.
            Some(left) => left + steady / 2,
            None if waited < usual + steady * 3 / 4 => steady / 2,
            None => steady,
        },
        (0, None) => Duration::from_millis(20),
        (1, None) => Duration::from_millis(60),
        (2..=4, None) => Duration::from_millis(450),
        (_, None) => steady.max(waited / 18).min(LONGEST),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times_of_polls(usual: Option<Duration>) -> Vec<Duration> {
        let mut times = vec![Duration::ZERO];
        for polls in 0..400 {
            let now = times[polls];
            times.push(now + interval(polls, now, usual));
        }
        times
    }

    #[test]
    fn no_second_of_a_wait_holds_more_than_five_polls() {
        for usual in [None, Some(Duration::from_secs(1)), Some(Duration::from_secs(60))] {
            let times = times_of_polls(usual);
            assert!(times.windows(6).all(|six| six[5] - six[0] >= Duration::from_secs(1)));
            assert!(times[400] - times[399] >= Duration::from_secs(10));
        }
    }

    #[test]
    fn work_that_is_expected_takes_few_polls_and_is_not_missed_for_long() {
        let usual = Duration::from_secs(60);
        let mut times = times_of_polls(Some(usual));
        times.retain(|time| *time < usual);
        assert!(times.len() < 12, "{times:?}");
        assert!(times.windows(2).all(|two| two[1] - two[0] <= Duration::from_secs(8)));
    }

    #[test]
    fn throttling_slows_the_pace_and_answers_restore_it() {
        let pace = Pace::new(Clock { scale: 1.0, timeout: Duration::MAX }, 10);
        (0..10).for_each(|_| pace.adapt(true));
        assert_eq!(pace.gap.get(), Duration::from_millis(110 * 16));
        (0..100).for_each(|_| pace.adapt(false));
        assert_eq!(pace.gap.get(), Duration::from_millis(110));
    }
}
