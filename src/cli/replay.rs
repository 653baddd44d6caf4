//! `proofmark replay`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::console;
use super::keys::{self, KeyArgs};
use super::probes::ProbeArgs;
use crate::checks::origin::Anchor;
use crate::error::{Context, Error, Result};
use crate::files::{self, Existing};
use crate::finding::Verdict;
use crate::phrases::counted;
use crate::policy::Policy;
use crate::replay::{Endpoint, Plan, Planned, Replay, ReplayInputs, ReplayJournal, route};
use crate::report::terminal::Escaped;
use crate::trust::Trust;
use crate::verify::Terms;

#[derive(clap::Args)]
pub struct ReplayArgs {
    /// The bundles whose calls to send, in this order
    #[arg(value_name = "BUNDLE", required_unless_present = "witness")]
    bundles: Vec<PathBuf>,
    /// Send the calls in this witness's folder instead, a sandbox's too; the bundles then say which writes were approved
    #[arg(long, value_name = "DIR")]
    witness: Option<PathBuf>,
    /// From a witness's log, also send the writes that nothing shows to be approved
    #[arg(long)]
    unapproved: bool,
    /// The MCP server, as a URL or as command:COMMAND; for several connectors, repeat it as CONNECTOR=SERVER
    ///
    /// Credentials come from PROOFMARK_MCP_TOKEN (a bearer token) and PROOFMARK_MCP_HEADER (Name: value). With several servers, each has variables of its own, such as PROOFMARK_MCP_TOKEN_INVENTORY. TrueForge's credentials are never sent.
    #[arg(long, value_name = "[CONNECTOR=]SERVER", required_unless_present = "dry_run")]
    to: Vec<String>,
    /// Leave out this connector's calls; may be repeated
    #[arg(long, value_name = "CONNECTOR")]
    skip: Vec<String>,
    /// The bundle to write
    #[arg(short, long, value_name = "FILE", required_unless_present = "dry_run")]
    output: Option<PathBuf>,
    /// Replace the bundle if it is already there
    #[arg(long)]
    force: bool,
    /// Send the writes without asking
    #[arg(short, long)]
    yes: bool,
    /// List the calls, and contact nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    probes: ProbeArgs,
    /// Trust the keys in this allowed_signers file or list of public keys [default: this machine's key]
    #[arg(long, value_name = "FILE")]
    trust: Option<PathBuf>,
    /// Verify the bundles under this policy file, which says what reads, what writes, and which values a server generates
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    #[command(flatten)]
    key: KeyArgs,
    /// Give up on a call after this many seconds; it is not sent again
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
}

impl ReplayArgs {
    pub fn run(self) -> Result<Verdict> {
        let (plan, probes) = (self.plan()?, self.probes.load()?);
        let endpoints = if self.to.is_empty() {
            BTreeMap::new()
        } else {
            route(&self.to, &plan.connectors(), |variable| std::env::var(variable).ok())?
        };
        let Some(path) = self.output.as_deref().filter(|_| !self.dry_run) else {
            return console::print(|out| list(out, plan.calls().iter())).map(|()| Verdict::Pass);
        };
        files::refuse_overwriting(path, self.inputs().files())?;
        let journal = ReplayJournal::create(path, Existing::from_force(self.force))?;
        let key = self.key.load()?;
        if probes.is_empty() {
            console::tell("warning: without a --probe, the replay will not show what its calls changed");
        }
        self.confirm(&plan, &endpoints)?;

        let replay = Replay::prepare(&plan, &endpoints, &probes, Duration::from_secs(self.timeout))?;
        let interrupted = super::signals::stop_flag()?;
        let bar = console::progress("Replaying", "{pos}/{len} calls");
        bar.set_length(plan.calls().len() as u64);
        let (journal, sent) = replay.run(journal, &key, |done| {
            bar.set_position(done as u64);
            !interrupted.load(Ordering::Relaxed)
        })?;
        journal.commit()?;
        drop(bar);
        sent.warnings().for_each(|warning| console::tell(format_args!("warning: {warning}")));
        if let Some(error) = sent.stopped {
            console::tell(format_args!("What was sent is sealed in {}, marked as unfinished.", path.display()));
            return Err(error.within("the replay stopped"));
        }
        console::tell(format_args!(
            "Sent {}; {} came back.",
            counted(sent.calls, "call"),
            counted(sent.errors, "error")
        ));
        console::print_line(path.display()).map(|()| Verdict::Pass)
    }

    fn plan(&self) -> Result<Plan> {
        let trust = self.trust.as_deref().map_or_else(keys::own_trust, Trust::load)?;
        let policy = self.policy.as_deref().map(Policy::load).transpose()?.unwrap_or_default();
        let terms = Terms { policy, ..Terms::new(Anchor::Given(trust)) };
        self.inputs().plan(&terms, |warning| console::tell(format_args!("warning: {warning}")))
    }

    fn inputs(&self) -> ReplayInputs<'_> {
        let Self { bundles, witness, skip, unapproved, .. } = self;
        ReplayInputs { bundles, witness: witness.as_ref(), skip, unapproved: *unapproved }
    }

    fn confirm(&self, plan: &Plan, endpoints: &BTreeMap<&str, Endpoint>) -> Result<()> {
        let writes = || plan.calls().iter().filter(|call| call.write);
        let count = writes().count();
        if self.yes || count == 0 {
            return Ok(());
        }
        let mut out = anstream::stderr();
        list(&mut out, writes()).context("cannot show the writes")?;
        endpoints.iter().for_each(|(name, endpoint)| console::tell(format_args!("{name} is {}", endpoint.address())));
        if plan.carries_values() {
            console::tell("Generated values in these will be replaced by the ones that the server gives.");
        }
        if !io::stdin().is_terminal() {
            return Err(Error::new("there is no terminal to ask on, so nothing is sent")
                .hint("pass --yes to send these writes"));
        }
        let mut answer = String::new();
        write!(out, "Send {} there? They will really run. [y/N] ", counted(count, "write"))
            .and_then(|()| io::stdin().read_line(&mut answer))
            .context("cannot ask")?;
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Error::new("nothing was sent")),
        }
    }
}

fn list<'p>(out: &mut impl Write, calls: impl Iterator<Item = &'p Planned>) -> io::Result<()> {
    let mut out = io::BufWriter::new(out);
    for call in calls {
        let (access, arguments) = (if call.write { "write" } else { "read" }, call.sent.arguments().raw());
        writeln!(out, "{access:<5}  {} {}", Escaped(&call.sent.tool), Escaped(arguments))?;
    }
    out.flush()
}
