//! `proofmark witness`.

use std::path::PathBuf;
use std::time::Duration;

use super::console;
use super::keys::KeyArgs;
use super::probes::ProbeArgs;
use super::server::ServerArgs;
use super::signals::stop_flag;
use crate::error::{Error, Result};
use crate::finding::Verdict;
use crate::policy::Policy;
use crate::witness::{Config, Witness};

#[derive(clap::Args)]
pub struct WitnessArgs {
    /// Serve the Streamable HTTP MCP server at URL as /NAME; may be repeated
    ///
    /// NAME should be the connector's name in TrueForge, and must be under --enforce. The caller's credentials are passed on. The witness can hold them instead, in PROOFMARK_MCP_TOKEN or PROOFMARK_MCP_HEADER (with several servers, PROOFMARK_MCP_TOKEN_NAME). Callers must then present PROOFMARK_WITNESS_TOKEN.
    // Parsed later: clap would repeat a bad value, which may hold a password.
    #[arg(long = "to", value_name = "NAME=URL", required = true, num_args = 1..)]
    targets: Vec<String>,
    /// The folder for the log; an earlier log in it is carried on
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Listen here; port 0 takes any free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8791")]
    listen: String,
    #[command(flatten)]
    key: KeyArgs,
    /// Say which tools read and which write, and under --enforce which approvals count
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    #[command(flatten)]
    probes: ProbeArgs,
    /// Forward a write only if TrueForge holds an unspent allow for that tool and those arguments
    #[arg(long)]
    enforce: bool,
    #[command(flatten)]
    server: ServerArgs,
    /// Accept requests from pages at this web origin, besides those on loopback; may be repeated
    #[arg(long = "allow-origin", value_name = "ORIGIN")]
    origins: Vec<String>,
    /// Give up on an MCP server's answer after this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    call_timeout: u64,
}

impl WitnessArgs {
    pub fn run(self) -> Result<Verdict> {
        if self.server.server.is_some() && !self.enforce {
            return Err(
                Error::new("--server is only asked under --enforce").hint("add --enforce, or leave out --server")
            );
        }
        let stop = stop_flag()?;
        let witness = Witness::start(Config {
            targets: self.targets,
            folder: self.output.clone(),
            listen: self.listen,
            policy: self.policy.as_deref().map(Policy::load).transpose()?.unwrap_or_default(),
            probes: self.probes.load()?,
            enforce: self.enforce.then(|| self.server.connect()).transpose()?,
            origins: self.origins,
            timeout: Duration::from_secs(self.call_timeout),
            key: self.key.load()?,
            environment: |name| std::env::var(name).ok(),
            tell: |message| console::tell(message),
        })?;
        let (address, folder) = (witness.address()?, self.output.display());
        for name in witness.connectors() {
            // It goes on serving if nobody reads this.
            drop(console::print_line(format_args!("http://{address}/{name}")));
        }
        let mode = if self.enforce { "Writes need an allow." } else { "Every call is forwarded." };
        console::tell(format_args!("Witnessing into {folder}. {mode} Stop with Ctrl-C."));
        witness.run(&stop)?;
        console::tell(format_args!("Stopped. The log in {folder} is sealed."));
        Ok(Verdict::Pass)
    }
}
