//! `proofmark sessions`.

use std::io::{self, Write};

use serde_json::json;

use super::console;
use super::server::ServerArgs;
use crate::error::Result;
use crate::finding::Verdict;
use crate::phrases::{counted, shortened};
use crate::record::decide::WaitingCall;
use crate::record::lookup::{self, SessionOverview};
use crate::report::terminal::{BOLD, DIM, Escaped};

#[derive(clap::Args)]
pub struct SessionsArgs {
    /// Only the sessions that wait for a decision, with their calls
    #[arg(long)]
    waiting: bool,
    /// Only the sessions of the saved agent with this name
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// How to write the list
    #[arg(long, value_enum, default_value_t)]
    format: SessionsFormat,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum SessionsFormat {
    #[default]
    Text,
    Json,
}

/// The characters of a call's arguments that the list shows. `decide` shows them all.
const SHOWN: usize = 200;

impl SessionsArgs {
    pub fn run(self) -> Result<Verdict> {
        let server = self.server.connect()?;
        let sessions = lookup::list(&server, self.agent.as_deref())?;
        let (mut rows, mut verdict) = (Vec::new(), Verdict::Pass);
        if self.waiting {
            for (listed, waiting) in sessions.iter().zip(lookup::waiting(&server, &sessions)?) {
                match waiting {
                    Ok(waiting) if waiting.gated.is_empty() => {}
                    Ok(waiting) => rows.push((listed, Some(waiting.gated))),
                    // One session that cannot be read should not hide the others.
                    Err(error) => {
                        console::error(&error.within(format_args!("session {}", listed.id)));
                        verdict = Verdict::Error;
                    }
                }
            }
        } else {
            rows.extend(sessions.iter().map(|listed| (listed, None)));
        }
        console::print(|out| match self.format {
            SessionsFormat::Text => write_text(&rows, out),
            SessionsFormat::Json => {
                writeln!(out, "{:#}", json!({"sessions": rows.iter().map(to_json).collect::<Vec<_>>()}))
            }
        })?;
        let total = counted(sessions.len(), "session");
        console::tell(match rows.iter().flat_map(|(_, calls)| calls).map(Vec::len).sum() {
            _ if !self.waiting => format!("{} has {total}.", server.address()),
            0 if verdict == Verdict::Pass => format!("No call waits for a decision in {total}."),
            calls => format!(
                "Waiting: {}, in {} of {total}. Run `proofmark decide SESSION`.",
                counted(calls, "call"),
                rows.len()
            ),
        });
        Ok(verdict)
    }
}

type SessionRow<'r> = (&'r SessionOverview, Option<Vec<WaitingCall>>);

fn write_text(rows: &[SessionRow<'_>], out: &mut impl Write) -> io::Result<()> {
    let agent = |listed: &SessionOverview| Escaped(listed.session.agent.as_deref().unwrap_or("-")).to_string();
    let width = rows.iter().map(|(listed, _)| agent(listed).chars().count()).max().unwrap_or_default();
    let mut out = io::BufWriter::new(out);
    for (listed, calls) in rows {
        let session = &listed.session;
        let time = session.updated_at.parse().map_or("-".to_owned(), |time: jiff::Timestamp| format!("{time:.0}"));
        let title = Escaped(shortened(session.title.as_deref().unwrap_or_default(), 60));
        let line =
            format!("{BOLD}{}{BOLD:#}  {DIM}{time}{DIM:#}  {:width$}  {title}", Escaped(&listed.id), agent(listed));
        writeln!(out, "{}", line.trim_end())?;
        for call in calls.iter().flatten() {
            let arguments =
                call.arguments.as_ref().map(ToString::to_string).or(call.written.clone()).unwrap_or_default();
            writeln!(out, "  {} {}", Escaped(&call.tool), Escaped(shortened(&arguments, SHOWN)))?;
        }
    }
    out.flush()
}

fn to_json((SessionOverview { id, session }, calls): &SessionRow<'_>) -> serde_json::Value {
    let mut row = json!({"id": id, "updated_at": session.updated_at, "agent": session.agent, "title": session.title});
    if let Some(calls) = calls {
        let call = |call: &WaitingCall| json!({"call": call.id, "thread": call.thread, "tool": call.tool, "arguments": call.arguments});
        row["waiting"] = calls.iter().map(call).collect();
    }
    row
}
