//! Sending a plan's calls one by one, and recording what comes back.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use foldhash::HashSet;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::mcp::{Answer, Connection, Endpoint};
use super::plan::{Plan, Planned};
use crate::bundle::{Draft, EntryKind, Header, MadeBy, Writer};
use crate::error::{Context, Error, Result};
use crate::json::Doc;
use crate::probe::{ProbeReading, Probes};
use crate::trail::{Hints, Notice, ToolName, What};
use crate::trust::SigningKey;

/// A replay whose servers and probes have all answered, and that has sent no call yet.
pub struct Replay<'a> {
    plan: &'a Plan,
    probes: &'a Probes,
    servers: BTreeMap<&'a str, Listed>,
    first_readings: Vec<ProbeReading>,
}

struct Listed {
    connection: Connection,
    tools: Value,
}

/// What a replay came to. Its bundle is sealed either way.
#[derive(Debug, Default)]
pub struct Sent {
    pub calls: usize,
    /// The calls that were answered with an error.
    pub errors: usize,
    /// Why it stopped before its end.
    pub stopped: Option<Error>,
}

#[derive(Serialize)]
struct CallEntry<'a> {
    server: &'a str,
    tool: &'a str,
    write: bool,
    from: Value,
    arguments: &'a Map<String, Value>,
    #[serde(flatten)]
    answer: Option<&'a Answer>,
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
            let listed = Connection::open(endpoint, timeout)
                .and_then(|connection| Ok(Listed { tools: connection.tools()?, connection }))
                .map_err(|error| {
                    let hint = "give the server's whole Streamable HTTP address, which often ends in /mcp; --help says how to sign in";
                    let hint = error.hint.clone().unwrap_or_else(|| hint.to_owned());
                    error.within(format_args!("cannot talk MCP to {}", endpoint.address())).hint(hint)
                })?;
            refuse_new_writes(plan, name, &listed.tools)?;
            servers.insert(name, listed);
        }
        Ok(Self { plan, probes, servers, first_readings: probes.read()? })
    }

    /// Sends the calls. `go_on` is told how many are done before each one, and can stop the replay.
    pub fn run<W: Write>(self, out: W, key: &SigningKey, go_on: impl FnMut(usize) -> bool) -> Result<(W, Sent)> {
        let mut writer = Writer::start(out, &Header::new(MadeBy::Replay, None, None))?;
        let mut sent = Sent::default();
        sent.stopped = self.send(&mut writer, &mut sent, go_on).err();
        let end = match &sent.stopped {
            Some(error) => Notice { why: Some(error.message.clone()), ..Notice::of(What::ReplayStopped) },
            None => Notice::of(What::ReplayFinished),
        };
        push(&mut writer, EntryKind::Notice, &end)?;
        Ok((writer.seal(key, Timestamp::now())?, sent))
    }

    fn send(
        &self,
        writer: &mut Writer<impl Write>,
        sent: &mut Sent,
        mut go_on: impl FnMut(usize) -> bool,
    ) -> Result<()> {
        let sources = self.plan.sources.iter().map(|source| push(writer, EntryKind::Source, source));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        self.servers.iter().try_for_each(|(name, listed)| listed.record(writer, name, &listed.tools))?;
        record_readings(writer, &self.first_readings)?;
        let total = self.plan.calls().len();
        for call in self.plan.calls() {
            if !go_on(sent.calls) {
                return Err(Error::new(format_args!("it was interrupted after call {} of {total}", sent.calls)));
            }
            let server = self.servers.get(call.connector());
            let server = server.ok_or_else(|| Error::new(format_args!("{} has no server", call.tool)))?;
            sent.calls += 1;
            let answer = server.connection.call(&call.tool.name, call.arguments.clone());
            let recorded = record_call(writer, call, sources[call.source], answer.as_ref().ok());
            let this_call = format_args!("call {} of {total}, {},", sent.calls, call.tool);
            if let Err(error) = recorded {
                // A reply that no bundle can hold must not hide that the call was sent.
                record_call(writer, call, sources[call.source], None)?;
                return Err(error.within(format_args!("{this_call} got an answer that cannot be recorded")));
            }
            match answer.map_err(|error| error.within(format_args!("{this_call} got no answer and may have run")))? {
                Answer::Result(result) if result["isError"] != true => {}
                Answer::Result(_) | Answer::Error(_) => sent.errors += 1,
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
        for (name, listed) in &self.servers {
            let tools = listed
                .connection
                .tools()
                .map_err(|error| error.within(format_args!("cannot list {name}'s tools again")))?;
            if tools != listed.tools {
                listed.record(writer, name, &tools)?;
            }
        }
        Ok(())
    }
}

impl Listed {
    fn record(&self, writer: &mut Writer<impl Write>, name: &str, tools: &Value) -> Result<()> {
        let entry = json!({"server": name, "implementation": self.connection.implementation(), "tools": tools});
        push(writer, EntryKind::Tools, &entry).map(drop)
    }
}

/// A call that needed no approval as a read must not go to a server that says it writes.
fn refuse_new_writes(plan: &Plan, connector: &str, tools: &Value) -> Result<()> {
    let tools = Doc::parse(tools.to_string()).context(format_args!("cannot read {connector}'s tools"))?;
    let writes = tools.root().items().filter(|tool| Hints::read(*tool).writes() == Some(true));
    let writes: HashSet<_> = writes.filter_map(|tool| Some(ToolName::on(connector, &tool.text("name")?))).collect();
    match plan.calls().iter().find(|call| call.rests_on_annotations && writes.contains(&call.tool)) {
        Some(call) => Err(Error::new(format_args!(
            "{} ran unapproved as a read, and this server says that it writes, so nothing is sent",
            call.tool
        ))
        .hint("if it is safe to send, list it under read in the [tools] table of a --policy")),
        None => Ok(()),
    }
}

fn record_call(writer: &mut Writer<impl Write>, call: &Planned, source: u32, answer: Option<&Answer>) -> Result<u32> {
    let entry = CallEntry {
        server: call.connector(),
        tool: &call.tool.name,
        write: call.write,
        from: json!({"source": source, "entry": call.entry, "failed": call.failed}),
        arguments: &call.arguments,
        answer,
    };
    push(writer, EntryKind::Call, &entry)
}

fn record_readings(writer: &mut Writer<impl Write>, readings: &[ProbeReading]) -> Result<()> {
    readings.iter().try_for_each(|reading| writer.push(&reading.draft()?).map(drop))
}

fn push(writer: &mut Writer<impl Write>, kind: EntryKind, value: &impl Serialize) -> Result<u32> {
    writer.push(&Draft::of(kind, value, Some(Timestamp::now()))?)
}
