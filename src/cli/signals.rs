//! Stopping on SIGTERM or Ctrl-C.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};

use super::console;
use crate::error::{Context, Result};
use crate::finding::Verdict;

/// A flag that the first SIGTERM or Ctrl-C sets. A second one ends the process at once.
pub fn stop_flag() -> Result<Arc<AtomicBool>> {
    let stop = Arc::<AtomicBool>::default();
    for signal in [SIGTERM, SIGINT] {
        signal_hook::flag::register_conditional_default(signal, stop.clone())
            .and_then(|_| signal_hook::flag::register(signal, stop.clone()))
            .context("cannot listen for signals")?;
    }
    Ok(stop)
}

/// How long a stop waits for the server. Container runtimes kill after 10 s.
const STOP_GRACE: Duration = Duration::from_secs(8);

/// A request cannot be called off, so a server that hangs would hold up a stop for minutes. Leaving loses
/// nothing: a bundle under way has no name yet, and the finished ones are sealed meanwhile.
pub fn leave_soon_after(stop: Arc<AtomicBool>, verdict: Verdict) {
    std::thread::spawn(move || {
        while !stop.load(Ordering::Relaxed) {
            std::thread::sleep(Duration::from_millis(250));
        }
        std::thread::sleep(STOP_GRACE);
        console::tell("Stopped without waiting for the sessions in hand. The next run records them.");
        std::process::exit(verdict.exit_code().into());
    });
}
