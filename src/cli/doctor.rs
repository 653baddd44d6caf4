//! `proofmark doctor`.

use std::io::{self, Write};
use std::path::PathBuf;

use super::console;
use super::server::ServerArgs;
use crate::error::Result;
use crate::finding::Verdict;
use crate::policy::Policy;
use crate::record::doctor::{self, Diagnosis};
use crate::report::terminal::{Escaped, style_of};

#[derive(clap::Args)]
#[command(after_help = super::exit::CODES)]
pub struct DoctorArgs {
    /// Take what is a read and what is a write from this policy file, before any annotations
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// How to write the report
    #[arg(long, value_enum, default_value_t = DoctorFormat::Text)]
    format: DoctorFormat,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum DoctorFormat {
    Text,
    Json,
}

impl DoctorArgs {
    pub fn run(self) -> Result<Verdict> {
        let policy = self.policy.as_deref().map(Policy::load).transpose()?.unwrap_or_default();
        let server = self.server.connect()?;
        let claims = doctor::examine(&server, &policy);
        let required = claims.iter().filter(|claim| claim.required);
        let verdict = required.map(|claim| claim.status).max().unwrap_or(Verdict::Unproven);
        console::print(|out| match self.format {
            DoctorFormat::Text => claims.iter().try_for_each(|claim| write_claim(claim, out)),
            DoctorFormat::Json => {
                let report = serde_json::json!({"verdict": verdict, "server": server.address(), "claims": claims});
                writeln!(out, "{report:#}")
            }
        })?;
        Ok(verdict)
    }
}

fn write_claim(
    Diagnosis { claim, status, required, message, hint, gates }: &Diagnosis,
    out: &mut impl Write,
) -> io::Result<()> {
    let style = style_of(*status);
    write!(out, "{claim:<17} {style}{status:<9}{style:#}")?;
    gates.iter().try_for_each(|gates| write!(out, "{}: ", Escaped(&gates.agent)))?;
    writeln!(
        out,
        "{}{}",
        Escaped(message),
        if *required || *status == Verdict::Pass { "" } else { " (not required)" }
    )?;
    hint.iter().try_for_each(|hint| writeln!(out, "{:27}Next: {}", "", Escaped(hint)))
}
