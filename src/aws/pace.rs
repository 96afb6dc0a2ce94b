//! One call rate for concurrent tasks.

use std::cell::Cell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::clock::Clock;

/// With no margin, the network's jitter would fit one more call into a second.
const SECOND_WITH_MARGIN: Duration = Duration::from_millis(1100);
const MOST_SLOWING: f64 = 16.0;

/// Lets a call go at once while the last second has room for it, and slows all calls down while AWS throttles any.
pub struct Pace {
    clock: Clock,
    per_second: u32,
    /// 1 while AWS throttles nothing.
    slowing: Cell<f64>,
    /// When the latest calls were sent, oldest first. The lock is also the queue of those that wait.
    sent: Mutex<VecDeque<Instant>>,
}

impl Pace {
    pub fn new(clock: Clock, per_second: u32) -> Self {
        Self { clock, per_second: per_second.max(1), slowing: Cell::new(1.0), sent: Mutex::default() }
    }

    /// The mean time between two calls at the full rate.
    pub fn shortest_gap(&self) -> Duration {
        SECOND_WITH_MARGIN / self.per_second
    }

    pub async fn take_turn(&self) {
        let mut sent = self.sent.lock().await;
        if let Some(turn) = self.next_turn(&sent) {
            self.clock.sleep_until(turn).await;
        }
        sent.push_back(Instant::now());
        if sent.len() > self.per_second as usize {
            sent.pop_front();
        }
    }

    /// `None` if a call may go at once.
    fn next_turn(&self, sent: &VecDeque<Instant>) -> Option<Instant> {
        let mut turn = None;
        if sent.len() == self.per_second as usize {
            turn = Some(*sent.front()? + self.clock.scaled(SECOND_WITH_MARGIN));
        }
        if self.slowing.get() > 1.0 {
            let gap = self.shortest_gap().mul_f64(self.slowing.get());
            turn = turn.max(Some(*sent.back()? + self.clock.scaled(gap)));
        }
        turn
    }

    /// A throttled call halves the rate.
    pub fn slow_down(&self) {
        self.slowing.set((self.slowing.get() * 2.0).min(MOST_SLOWING));
    }

    /// Some twenty answered calls win back what one throttled call has cost.
    pub fn speed_up(&self) {
        self.slowing.set((self.slowing.get() * 0.97).max(1.0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_waits_only_when_the_last_second_is_full() {
        let pace = Pace::new(Clock::new(Duration::MAX), 3);
        let start = Instant::now();
        let mut sent = VecDeque::from([start, start + Duration::from_millis(5)]);
        assert_eq!(pace.next_turn(&sent), None);
        sent.push_back(start + Duration::from_millis(9));
        assert_eq!(pace.next_turn(&sent), Some(start + SECOND_WITH_MARGIN));
    }

    #[test]
    fn throttling_spaces_the_calls_out_and_answers_end_that() {
        let pace = Pace::new(Clock::new(Duration::MAX), 10);
        let start = Instant::now();
        let sent = VecDeque::from([start]);
        (0..10).for_each(|_| pace.slow_down());
        assert_eq!(pace.next_turn(&sent), Some(start + Duration::from_millis(110 * 16)));
        (0..100).for_each(|_| pace.speed_up());
        assert_eq!(pace.next_turn(&sent), None);
    }
}
