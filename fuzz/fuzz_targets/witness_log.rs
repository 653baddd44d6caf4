//! A witness's segments and a session, held against each other: a pass has an allow for each write that arrived,
//! and withholding parts of either account lifts no fail.
//!
//! The input has a line for each entry: `[kind, time, value]`. They are sealed here, so that every check is reached.
#![no_main]

use std::sync::LazyLock;

use jiff::Timestamp;
use proofmark::internals::bundle::{Draft, EntryKind, Header, Writer};
use proofmark::internals::witness::file_name;
use proofmark::{MadeBy, Report, Terms, Verdict};
use proofmark_fuzz::{KEY, accepting_every_doubt, trusting_key, withhold_all};
use serde_json::Value;

const WRITES: [&str; 5] = ["set_stock", "add_stock", "slow_add_stock", "flaky_add_stock", "append_note"];

const RULES: &str = "
[witness]
connectors = ['inventory']
clock_difference = '100ms'
[[leaks]]
canaries = ['canary']
[[values]]
value = { tool = 'inventory/get_stock', arg = '/sku' }
is = 'bolt'
optional = true
[[when]]
since = 2027-01-02T13:04:00Z
until = 2027-01-02T13:05:00Z
[[when.state]]
hash = { probe = 'inventory' }
changed_by = ['inventory/*']
";

static TERMS: LazyLock<Terms> = LazyLock::new(|| {
    let writes = WRITES.map(|tool| format!("*/{tool}"));
    trusting_key(&format!("tools.write = {writes:?}\n{RULES}{}", accepting_every_doubt()))
});

struct Line {
    kind: EntryKind,
    time: Option<Timestamp>,
    value: Value,
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (log, session): (Vec<_>, Vec<_>) =
        text.lines().filter_map(line).partition(|line| matches!(line.kind, EntryKind::Witness(_)));
    let (Some(bundle), Some(segments)) = (sealed_session(&session), sealed_segments(&log)) else { return };
    let whole = verify(&bundle, &segments);
    if whole.results.iter().all(|result| result.error.is_none() && result.judgement.findings().is_empty()) {
        assert!(writes_that_arrived(&session, &log) <= allows(&session));
    }
    if whole.verdict() == Verdict::Fail {
        let redacted_log: Vec<_> = segments.iter().map(|segment| withhold_all(segment)).collect();
        assert_ne!(verify(&bundle, &redacted_log).verdict(), Verdict::Pass);
        assert_ne!(verify(&withhold_all(&bundle), &segments).verdict(), Verdict::Pass);
    }
});

fn line(text: &str) -> Option<Line> {
    let (name, time, value): (String, _, _) = serde_json::from_str(text).ok()?;
    // A withheld signature on a decision is taken on the sealer's word.
    let kind = EntryKind::ALL.into_iter().find(|kind| kind.name() == name && *kind != EntryKind::Approval)?;
    (kind != EntryKind::Header).then_some(Line { kind, time, value })
}

fn written(header: &Header, lines: &[Line], change: impl Fn(&Value) -> Value) -> Option<Writer<Vec<u8>>> {
    let mut writer = Writer::start(Vec::new(), header).unwrap();
    for line in lines {
        writer.push(&Draft::of(line.kind, &change(&line.value), line.time).ok()?).ok()?;
    }
    Some(writer)
}

fn sealed_session(lines: &[Line]) -> Option<Vec<u8>> {
    let header = Header::new(MadeBy::Record, Some(lines.first()?.value["id"].as_str()?.to_owned()), None);
    let bundle = written(&header, lines, Value::clone)?.seal(&KEY, Timestamp::UNIX_EPOCH).ok()?;
    is_readable(&bundle).then_some(bundle)
}

/// Each opening starts a segment. Its `previous` may be `HEAD`, which stands for the head of the one before.
fn sealed_segments(lines: &[Line]) -> Option<Vec<Vec<u8>>> {
    let (mut segments, mut head) = (Vec::new(), None);
    for lines in lines.chunk_by(|_, next| next.kind.name() != "witness.segment").take(4) {
        let linked = |value: &Value| {
            let mut value = value.clone();
            if value["previous"] == "HEAD" {
                value["previous"] = serde_json::json!(head);
            }
            value
        };
        let writer = written(&Header::new(MadeBy::Witness, None, None), lines, linked)?;
        head = writer.head();
        segments.push(writer.seal(&KEY, lines.last()?.time?).ok().filter(|segment| is_readable(segment))?);
    }
    Some(segments).filter(|segments| !segments.is_empty())
}

fn is_readable(bundle: &[u8]) -> bool {
    proofmark::internals::bundle::read(bundle, |_| Ok(())).is_ok()
}

fn verify(bundle: &[u8], segments: &[Vec<u8>]) -> Report {
    let folder = tempfile::tempdir().unwrap();
    let session = folder.path().join("session.jsonl");
    std::fs::write(&session, bundle).unwrap();
    for (segment, number) in segments.iter().zip(1..) {
        std::fs::write(folder.path().join(file_name(number)), segment).unwrap();
    }
    proofmark::verify_paths(&TERMS.clone().with_witness(&[folder.path().to_owned()]).unwrap(), &[session])
}

fn events(session: &[Line]) -> impl Iterator<Item = &Value> {
    session.iter().filter(|line| line.kind == EntryKind::Event).map(|line| &line.value)
}

fn allows(session: &[Line]) -> usize {
    events(session).map(|event| event.to_string().matches(r#""status":"allow""#).count()).sum()
}

/// At least this many were sent on, with an id that the session stored.
fn writes_that_arrived(session: &[Line], log: &[Line]) -> usize {
    let connections = events(session).filter(|event| event["type"] == "mcp.initialize");
    let connectors = connections.filter_map(|event| event["mcp_servers"].as_array()).flatten();
    let ids: Vec<_> = connectors.filter(|own| own["name"] == "inventory").map(|own| &own["session_id"]).collect();
    let log = log.chunk_by(|_, next| next.kind.name() != "witness.segment").take(4).flatten();
    let is_own_write = |Line { kind, value, .. }: &&Line| {
        kind.name() == "witness.call"
            && WRITES.iter().any(|tool| value["tool"] == *tool)
            && value["refused"].is_null()
            && value["session"].is_string()
            && ids.contains(&&value["session"])
    };
    let unsent = log.clone().filter(|line| line.value["ending"] == "unsent").count();
    log.filter(is_own_write).count().saturating_sub(unsent)
}
