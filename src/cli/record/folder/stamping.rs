//! `--timestamp`, for a recorder's folder.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::cli::{console, seal};
use crate::error::Result;
use crate::sets::SIGNATURE;
use crate::timestamp::Authority;

/// The first stamps come sooner than the interval, so that what a follower catches up on is dated at once.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(60);

pub struct Stamping<'a> {
    folder: &'a Path,
    authority: Authority,
    /// The signature that was there when the last stamp was asked for.
    stamped: Option<Vec<u8>>,
}

impl<'a> Stamping<'a> {
    pub fn new(folder: &'a Path, address: &str) -> Result<Self> {
        Ok(Self { folder, authority: Authority::new(address)?, stamped: None })
    }

    /// Whether there was a new list to stamp.
    pub fn renew(&mut self) -> Result<bool> {
        let signature = std::fs::read(self.folder.join(SIGNATURE)).ok();
        if signature == self.stamped {
            return Ok(false);
        }
        seal::stamp(self.folder, &self.authority)?;
        self.stamped = signature;
        Ok(true)
    }

    /// Renews beside `work`, so that an authority that hangs holds up no recording.
    pub fn during<T>(&mut self, interval: Duration, work: impl FnOnce() -> T) -> T {
        let (working, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let mut pause = FIRST_PAUSE.min(interval);
                let mut wait = pause;
                while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                    let renewed = self.renew();
                    if renewed != Ok(false) {
                        pause = (pause * 4).min(interval);
                    }
                    wait = match renewed {
                        Ok(true) => pause,
                        Ok(false) => FIRST_PAUSE.min(interval),
                        Err(error) => {
                            console::tell(format_args!("warning: {error}"));
                            pause.min(RETRY)
                        }
                    };
                }
            });
            let _working = working;
            work()
        })
    }
}
