//! Sending a plan's calls one by one, and recording what comes back.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use foldhash::HashSet;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::carry::{Carried, GeneratedValues};
use super::mcp::{Endpoint, McpAnswer, McpConnection};
use super::plan::{Plan, Planned};
use crate::bundle::{Draft, EntryKind, Header, MadeBy, Writer};
use crate::compare::stale::{self, Stale};
use crate::error::{Context, Error, Result};
use crate::json::{self, Doc, Json};
use crate::probe::{ProbeReading, Probes};
use crate::trail::{Hints, Notice, NoticeKind, ToolName};
use crate::trust::SigningKey;

/// A replay whose servers and probes have all answered, and that has sent no call yet.
pub struct Replay<'a> {
    plan: &'a Plan,
    probes: &'a Probes,
    servers: BTreeMap<&'a str, ConnectedServer>,
    first_readings: Vec<ProbeReading>,
}

struct ConnectedServer {
    connection: McpConnection,
    tools: Doc<'static>,
}

/// What a replay came to. Its bundle is sealed either way.
#[derive(Debug, Default)]
pub struct ReplayResult {
    pub calls: usize,
    /// The calls that were answered with an error.
    pub errors: usize,
    /// Why it stopped before its end.
    pub stopped: Option<Error>,
    /// By the rule that would carry it forward, the first stale value, and the call that was sent with it.
    stale: BTreeMap<String, (usize, Stale)>,
}

impl ReplayResult {
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.stale.iter().map(|(rule, (call, Stale { value, tool, .. }))| {
            format!(
                "call {call} was sent with {value:.80}, which {tool} gave in the source and not here. If the server makes it up, replay with this in a --policy: [compare] generated = [{rule}]"
            )
        })
    }
}

impl<'a> Replay<'a> {
    /// Does all that can fail without changing anything. `endpoints` has one for each of the plan's connectors.
    pub fn prepare(
        plan: &'a Plan,
        endpoints: &BTreeMap<&'a str, Endpoint>,
        probes: &'a Probes,
        timeout: Duration,
    ) -> Result<Self> {
        let mut servers = BTreeMap::new();
        for (&name, endpoint) in endpoints {
            let listed = McpConnection::open(endpoint, timeout)
                .and_then(|mut connection| Ok(ConnectedServer { tools: connection.tools()?, connection }))
                .map_err(|error| {
                    let hint = error.hint.clone().unwrap_or_else(|| endpoint.advice().to_owned());
                    error.within(format_args!("cannot talk MCP to {}", endpoint.address())).hint(hint)
                })?;
            refuse_new_writes(plan, name, listed.tools.root())?;
            servers.insert(name, listed);
        }
        Ok(Self { plan, probes, servers, first_readings: probes.read()? })
    }

    /// Sends the calls. `go_on` is told how many are done before each one, and can stop the replay.
    pub fn run<W: Write>(
        mut self,
        out: W,
        key: &SigningKey,
        go_on: impl FnMut(usize) -> bool,
    ) -> Result<(W, ReplayResult)> {
        let mut writer = Writer::start(out, &Header::new(MadeBy::Replay, None, None))?;
        let mut sent = ReplayResult::default();
        sent.stopped = self.send(&mut writer, &mut sent, go_on).err();
        let end = match &sent.stopped {
            Some(error) => Notice { why: Some(error.message.clone()), ..Notice::of(NoticeKind::ReplayStopped) },
            None => Notice::of(NoticeKind::ReplayFinished),
        };
        push(&mut writer, EntryKind::Notice, &end)?;
        Ok((writer.seal(key, Timestamp::now())?, sent))
    }

    fn send(
        &mut self,
        writer: &mut Writer<impl Write>,
        sent: &mut ReplayResult,
        mut go_on: impl FnMut(usize) -> bool,
    ) -> Result<()> {
        let sources = self.plan.sources.iter().map(|source| push(writer, EntryKind::Source, source));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        self.servers.iter().try_for_each(|(name, listed)| listed.record(writer, name))?;
        record_readings(writer, &self.first_readings)?;
        let total = self.plan.calls().len();
        let mut carrier = GeneratedValues::new(&self.plan.generated);
        for call in self.plan.calls() {
            if !go_on(sent.calls) {
                return Err(Error::new(format_args!("it was interrupted after call {} of {total}", sent.calls)));
            }
            let this_call = format!("call {} of {total}, {},", sent.calls + 1, call.sent.tool);
            let server = self.servers.get_mut(call.connector());
            let server = server.ok_or_else(|| Error::new(format_args!("{this_call} has no server")))?;
            let carried =
                carrier.carry(call).map_err(|error| error.within(format_args!("{this_call} was not sent")))?;
            sent.calls += 1;
            let answer = server.connection.call(&call.sent.tool.name, &carried.arguments);
            if let Err(error) = record_call(writer, call, &carried, sources[call.source], answer.as_ref().ok()) {
                // A reply that no bundle can hold must not hide that the call was sent.
                record_call(writer, call, &carried, sources[call.source], None)?;
                return Err(error.within(format_args!("{this_call} got an answer that cannot be recorded")));
            }
            let answer =
                answer.map_err(|error| error.within(format_args!("{this_call} got no answer and may have run")))?;
            let result = answer.success();
            sent.errors += usize::from(result.is_none());
            carrier.learn(call, result.as_deref());
            if let Some(stale) = carried.stale {
                sent.stale.entry(stale::rule_for(&stale)).or_insert((sent.calls, stale));
            }
            // The last reading shows what any supposed read changed.
            if call.write || sent.calls == total {
                record_readings(
                    writer,
                    &self
                        .probes
                        .read()
                        .map_err(|error| error.within(format_args!("after call {} of {total}", sent.calls)))?,
                )?;
            }
        }
        for (name, listed) in &mut self.servers {
            let tools = listed
                .connection
                .tools()
                .map_err(|error| error.within(format_args!("cannot list {name}'s tools again")))?;
            if !json::differences(tools.root(), listed.tools.root()).is_empty() {
                listed.tools = tools;
                listed.record(writer, name)?;
            }
        }
        Ok(())
    }
}

impl ConnectedServer {
    fn record(&self, writer: &mut Writer<impl Write>, name: &str) -> Result<()> {
        let about = json!({"server": name, "implementation": self.connection.implementation});
        push_with(writer, EntryKind::Tools, &about, [("tools", self.tools.root().raw())]).map(drop)
    }
}

/// A call that needed no approval as a read must not go to a server that says it writes.
fn refuse_new_writes(plan: &Plan, connector: &str, tools: Json<'_>) -> Result<()> {
    let writes = tools.items().filter(|tool| Hints::read(*tool).writes() == Some(true));
    let writes: HashSet<_> = writes.filter_map(|tool| Some(ToolName::on(connector, &tool.text("name")?))).collect();
    match plan.calls().iter().find(|call| call.rests_on_annotations && writes.contains(&call.sent.tool)) {
        Some(call) => Err(Error::new(format_args!(
            "{} ran unapproved as a read, and this server says that it writes, so nothing is sent",
            call.sent.tool
        ))
        .hint("if it is safe to send, list it under read in the [tools] table of a --policy")),
        None => Ok(()),
    }
}

fn record_call(
    writer: &mut Writer<impl Write>,
    call: &Planned,
    carried: &Carried,
    source: u32,
    answer: Option<&McpAnswer>,
) -> Result<u32> {
    let from = json!({"source": source, "entry": call.entry, "failed": call.failed});
    let mut about = json!({"server": call.connector(), "tool": call.sent.tool.name, "write": call.write, "from": from});
    if let Some(stale) = &carried.stale {
        about["stale"] = json!(stale);
    }
    let answer = answer.map(|answer| match answer {
        McpAnswer::Result(result) => ("result", result.root().raw()),
        McpAnswer::Error(error) => ("error", error.root().raw()),
    });
    push_with(writer, EntryKind::Call, &about, [("arguments", &*carried.arguments)].into_iter().chain(answer))
}

/// Adds members to the object `about` from their JSON text, which `serde_json` could change.
fn push_with<'t>(
    writer: &mut Writer<impl Write>,
    kind: EntryKind,
    about: &serde_json::Value,
    exact: impl IntoIterator<Item = (&'t str, &'t str)>,
) -> Result<u32> {
    let mut text = about.to_string();
    text.pop();
    exact.into_iter().for_each(|(name, value)| text.extend([",\"", name, "\":", value]));
    let entry = Doc::parse(text + "}").context("cannot write an entry")?;
    writer.push(&Draft::new(kind, entry.root(), Some(Timestamp::now())))
}

fn record_readings(writer: &mut Writer<impl Write>, readings: &[ProbeReading]) -> Result<()> {
    readings.iter().try_for_each(|reading| writer.push(&reading.draft()?).map(drop))
}

fn push(writer: &mut Writer<impl Write>, kind: EntryKind, value: &impl Serialize) -> Result<u32> {
    writer.push(&Draft::of(kind, value, Some(Timestamp::now()))?)
}
