//! Ctrl-C. The first asks a run to stop where that is safe; the second, or one outside a run, leaves at once.

use std::sync::{Arc, Mutex, OnceLock};

use super::page::Page;
use crate::clock::Interrupt;
use crate::problem::{Code, Problem};

/// Prints why the process ends and how to go on, and gives the exit code.
type Farewell = Box<dyn Fn(Problem) -> u8 + Send>;

#[derive(Default)]
pub struct Signals {
    pub interrupt: Interrupt,
    /// Present once a command has begun to change things.
    farewell: Arc<Mutex<Option<Farewell>>>,
    listening: OnceLock<()>,
}

impl Signals {
    pub fn set_farewell(&self, farewell: Farewell) {
        if let Ok(mut slot) = self.farewell.lock() {
            *slot = Some(farewell);
        }
    }

    /// Says farewell for a process that cannot go on. `None` if nothing has been changed.
    pub fn farewell(&self, cause: Problem) -> Option<u8> {
        self.farewell.lock().ok()?.as_ref().map(|farewell| farewell(cause))
    }

    pub fn listen(&self) {
        self.listening.get_or_init(|| {
            let (interrupt, farewell) = (self.interrupt.clone(), Arc::clone(&self.farewell));
            let mut signals = Source::new();
            tokio::spawn(async move {
                loop {
                    // A terminal that closes can send SIGHUP twice, which must not count as a second Ctrl-C.
                    if signals.next().await == Signal::Stop || !interrupt.is_requested() {
                        react(&interrupt, &farewell);
                    }
                }
            });
        });
    }
}

#[derive(PartialEq)]
enum Signal {
    Stop,
    #[cfg(unix)]
    Hangup,
}

fn react(interrupt: &Interrupt, farewell: &Mutex<Option<Farewell>>) {
    const INTERRUPTED: u8 = 130;
    let farewell = farewell.lock();
    let farewell = farewell.as_ref().ok().and_then(|slot| slot.as_ref());
    if farewell.is_some() && !interrupt.is_requested() {
        interrupt.request();
        let notice = "Stopping. Nothing irreversible is sent from here on, and the instance goes back into its stack. \
                      Ctrl-C again leaves at once.";
        return Page::for_stderr().blank().paragraph(notice).show();
    }
    let terminal = console::Term::stderr();
    if terminal.is_term() {
        terminal.show_cursor().ok();
    }
    std::process::exit(
        farewell.map_or(INTERRUPTED, |farewell| farewell(Problem::new(Code::Interrupted, "stopped at once"))).into(),
    );
}

/// CI runners stop a job with SIGTERM, and a dropped terminal sends SIGHUP. Both count as Ctrl-C.
#[cfg(unix)]
struct Source([Option<tokio::signal::unix::Signal>; 3]);

#[cfg(unix)]
impl Source {
    fn new() -> Self {
        use tokio::signal::unix::{SignalKind, signal};
        // A handler would undo the protection of `nohup`.
        let hangup = (!is_ignored(libc::SIGHUP)).then(SignalKind::hangup);
        Self([Some(SignalKind::interrupt()), Some(SignalKind::terminate()), hangup].map(|kind| signal(kind?).ok()))
    }

    async fn next(&mut self) -> Signal {
        let [interrupt, terminate, hangup] = self.0.each_mut().map(async |source| match source {
            Some(source) => source.recv().await,
            None => std::future::pending().await,
        });
        tokio::select! {
            _ = interrupt => Signal::Stop,
            _ = terminate => Signal::Stop,
            _ = hangup => Signal::Hangup,
        }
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

#[cfg(not(unix))]
struct Source;

#[cfg(not(unix))]
impl Source {
    fn new() -> Self {
        Self
    }

    async fn next(&mut self) -> Signal {
        if tokio::signal::ctrl_c().await.is_err() { std::future::pending().await } else { Signal::Stop }
    }
}
