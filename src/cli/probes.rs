//! The `--probe` option.

use std::time::Duration;

use crate::error::Result;
use crate::probe::Probes;

#[derive(clap::Args)]
pub struct ProbeArgs {
    /// Read outside state from NAME=https://..., NAME=file:PATH or NAME=command:COMMAND; may be repeated
    ///
    /// The reply, the file or the command's output is hashed and chained with its time. A [[state]] rule names it as hash = { probe = "NAME" }. The URL, path or command is not recorded, and gets none of TrueForge's credentials.
    // Parsed later: clap would repeat a bad value, which may hold a password.
    #[arg(long = "probe", value_name = "NAME=SOURCE")]
    probes: Vec<String>,
    /// Give up on a probe after this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    probe_timeout: u64,
}

impl ProbeArgs {
    pub fn load(&self) -> Result<Probes> {
        let probes = self.probes.iter().map(|probe| probe.parse()).collect::<Result<_>>()?;
        Probes::new(probes, Duration::from_secs(self.probe_timeout))
    }
}
