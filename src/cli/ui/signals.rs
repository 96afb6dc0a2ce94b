//! Ctrl-C. The first asks a run to stop where that is safe; the second, or one outside a run, leaves at once.

use std::sync::{Arc, Mutex, OnceLock};

use super::page::Page;
use crate::clock::Interrupt;
use crate::problem::{Code, Problem};

/// The exit code after a signal that came before any run.
pub const INTERRUPTED: u8 = 130;

/// Prints why the process ends and how to go on, and gives the exit code.
type Farewell = Box<dyn Fn(Problem) -> u8 + Send>;
type EarlyFarewell = fn(Problem) -> u8;

#[derive(Clone, Default)]
pub struct Signals {
    pub interrupt: Interrupt,
    /// Present once a run has begun.
    farewell: Arc<Mutex<Option<Farewell>>>,
    /// For a signal that comes before any run has begun.
    early_farewell: Arc<OnceLock<EarlyFarewell>>,
    listening: Arc<OnceLock<()>>,
}

impl Signals {
    pub fn set_early_farewell(&self, farewell: EarlyFarewell) {
        self.early_farewell.get_or_init(|| farewell);
    }

    pub fn set_farewell(&self, farewell: Farewell) {
        if let Ok(mut slot) = self.farewell.lock() {
            *slot = Some(farewell);
        }
    }

    /// Says farewell for a process that cannot go on. `None` if no run has begun.
    pub fn farewell(&self, cause: Problem) -> Option<u8> {
        self.farewell.lock().ok()?.as_ref().map(|farewell| farewell(cause))
    }

    pub fn listen(&self) {
        self.listening.get_or_init(|| self.spawn_listeners());
    }

    /// CI runners stop a job with SIGTERM, and a dropped terminal sends SIGHUP. Both count as Ctrl-C.
    #[cfg(unix)]
    fn spawn_listeners(&self) {
        use tokio::signal::unix::{SignalKind, signal};
        let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
        // A handler would undo the protection of `nohup`.
        if !is_ignored(libc::SIGHUP) {
            kinds.push(SignalKind::hangup());
        }
        for kind in kinds {
            let Ok(mut source) = signal(kind) else { continue };
            let signals = self.clone();
            tokio::spawn(async move {
                while source.recv().await.is_some() {
                    // A terminal that closes can send SIGHUP twice, which must not count as a second Ctrl-C.
                    if kind != SignalKind::hangup() || !signals.interrupt.is_requested() {
                        signals.react();
                    }
                }
            });
        }
    }

    #[cfg(not(unix))]
    fn spawn_listeners(&self) {
        let signals = self.clone();
        tokio::spawn(async move {
            while tokio::signal::ctrl_c().await.is_ok() {
                signals.react();
            }
        });
    }

    fn react(&self) {
        let farewell = self.farewell.lock();
        let farewell = farewell.as_ref().ok().and_then(|slot| slot.as_ref());
        if farewell.is_some() && !self.interrupt.is_requested() {
            self.interrupt.request();
            let notice = "Stopping. Nothing irreversible is sent from here on. An instance that is out of its stack \
                          goes back in. Ctrl-C again leaves at once.";
            return Page::for_stderr().blank().paragraph(notice).show();
        }
        let terminal = console::Term::stderr();
        if terminal.is_term() {
            terminal.show_cursor().ok();
        }
        let cause = Problem::new(Code::Interrupted, "stopped at once");
        let exit_code = match farewell {
            Some(farewell) => farewell(cause),
            None => self.early_farewell.get().map_or(INTERRUPTED, |farewell| farewell(cause)),
        };
        std::process::exit(exit_code.into());
    }
}

#[cfg(unix)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and without a new action the call only writes the present one into it.
    unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut present) == 0 && present.sa_sigaction == libc::SIG_IGN
    }
}
