//! The log's format, and the chain of its segments.

use proofmark::internals::bundle::{self, Content, Draft, EntryKind, Header, Writer};
use proofmark::internals::checks::{self, Chain, CoverEnd};
use proofmark::internals::witness::{
    self, CallResult, Ending, LoggedAllow, MemoryLog, Position, Refusal, RunEnd, StateReading, ToolCall, ToolPage,
    WitnessRecord,
};
use proofmark::{Anchor, Digest, MadeBy, Terms, Trust, Verdict};
use serde_json::json;

use super::{at, read_segment};
use crate::support::home::Home;
use crate::support::session::{Session, message};
use crate::support::withhold::withhold_all;
use crate::support::{KEY, codes, verify, verify_on};

type Files = Vec<(String, Vec<u8>)>;

fn write(quantity: u32) -> WitnessRecord {
    WitnessRecord::Call(ToolCall::new("inventory", None, "set_stock", &format!(r#"{{"quantity":{quantity}}}"#), true))
}

/// Segments 1 and 2 are a run that was killed, 3 one that stopped, and 4 one that is running.
fn three_runs() -> Files {
    let mut log = MemoryLog::start(&KEY, &["inventory"], at(0)).unwrap();
    log.push(at(10), &write(1)).unwrap();
    log.rotate(at(100)).unwrap();
    log.push(at(250), &write(2)).unwrap();
    log.restart(RunEnd { killed: true, until: at(200) }, at(1000)).unwrap();
    log.restart(RunEnd { killed: false, until: at(1500) }, at(2000)).unwrap();
    log.files(at(3000)).unwrap()
}

fn chain_of(files: &Files) -> Chain {
    let segments: Vec<_> = files.iter().map(|(name, bytes)| (name.as_str(), read_segment(bytes).0)).collect();
    let [chain] = checks::chains(segments.iter().map(|(name, segment)| (*name, segment))).try_into().unwrap();
    chain
}

fn found(chain: &Chain) -> Vec<String> {
    chain.judgement.findings().iter().map(|finding| format!("{}: {}", finding.code.name, finding.message)).collect()
}

fn stretches(chain: &Chain) -> Vec<(i64, i64, CoverEnd)> {
    let millis = |time: jiff::Timestamp| time.as_millisecond() - at(0).as_millisecond();
    chain.covered.iter().map(|covered| (millis(covered.from), millis(covered.until), covered.end)).collect()
}

fn every_record() -> Vec<WitnessRecord> {
    let reading = StateReading {
        name: "stock".into(),
        started: at(1),
        ended: at(2),
        sha256: Content::Present(Digest::of("secret state")),
        content: Content::Present("secret state".into()),
    };
    let call = ToolCall {
        params: Content::Present(r#"{"_meta":{"a":"secret"}}"#.into()),
        allow: Some(LoggedAllow { session: "s".into(), event: "e".into(), call: "c".into(), standing: true }),
        before: vec![reading.clone()],
        ..ToolCall::new("inventory", Some("pmw-1-2"), "set_stock", r#"{"n":9007199254740993,"secret":"\ud800"}"#, true)
    };
    let result = CallResult::new(Position { segment: 1, entry: 2 }, Ending::RpcError, Some(r#"{"message":"secret"}"#));
    let tools = r#"[{"annotations":{"readOnlyHint":true},"name":"get_stock","description":"secret"}]"#.into();
    vec![
        WitnessRecord::Call(call),
        WitnessRecord::Result(CallResult { status: Some(500), after: vec![reading], ..result }),
        WitnessRecord::Call(ToolCall {
            refused: Some(Refusal::AlreadyRan),
            ..ToolCall::new("a", None, "b", "null", true)
        }),
        WitnessRecord::Tools(ToolPage { server: "inventory".into(), session: None, partial: true, tools }),
    ]
}

fn segment_with(records: &[WitnessRecord]) -> Vec<u8> {
    let mut log = MemoryLog::start(&KEY, &["inventory"], at(0)).unwrap();
    for record in records {
        log.push(at(5), record).unwrap();
    }
    log.files(at(9)).unwrap().remove(0).1
}

#[test]
fn every_record_reads_back_as_it_was_written() {
    let (_, logged) = read_segment(&segment_with(&every_record()));
    assert_eq!(logged.into_iter().map(|logged| logged.record).collect::<Vec<_>>(), every_record());
}

#[test]
fn a_redacted_log_keeps_who_called_what_and_when() {
    let redacted = withhold_all(&segment_with(&every_record()));
    assert!(!String::from_utf8_lossy(&redacted).contains("secret"));
    let (segment, logged) = read_segment(&redacted);
    let (WitnessRecord::Call(call), WitnessRecord::Call(whole)) = (&logged[0].record, every_record().remove(0)) else {
        panic!()
    };
    let before =
        vec![StateReading { sha256: Content::Withheld, content: Content::Withheld, ..whole.before[0].clone() }];
    assert_eq!(*call, ToolCall { arguments: Content::Withheld, params: Content::Withheld, before, ..whole });
    assert_eq!((logged[0].at, segment.counts.writes, segment.counts.refused), (at(5), 1, 1));
}

#[test]
fn an_issued_id_names_its_log() {
    let mut log = MemoryLog::start(&KEY, &["inventory"], at(0)).unwrap();
    let session = log.open_session(at(1), "inventory").unwrap();
    let (segment, _) = read_segment(&log.stop(at(2)).unwrap()[0].1);
    assert_eq!(witness::log_named_in(&session), Some(segment.opening.log.as_str()));
    assert_eq!(witness::log_named_in("2f1c-44aa"), None);
}

#[test]
fn each_run_covers_its_own_time_and_a_killed_one_only_until_its_last_seal() {
    let chain = chain_of(&three_runs());
    assert_eq!(chain.judgement.verdict(), Verdict::Pass);
    let expected = [(0, 200, CoverEnd::Killed), (1000, 1500, CoverEnd::Stopped), (2000, 3000, CoverEnd::Open)];
    assert_eq!(stretches(&chain), expected);
}

#[test]
fn a_missing_segment_shows_and_its_time_is_not_covered() {
    let mut files = three_runs();
    files.remove(1);
    let chain = chain_of(&files);
    assert_eq!(found(&chain), ["witness-segment-missing: segment 2 is missing or cannot be believed"]);
    assert_eq!(stretches(&chain)[0], (0, 100, CoverEnd::Open));
    files.remove(0);
    assert_eq!(
        found(&chain_of(&files)),
        ["witness-segment-missing: segments 1 to 2 are missing or cannot be believed"]
    );
}

#[test]
fn swapped_segments_show() {
    let mut files = three_runs();
    (files[0].0, files[1].0) = (witness::file_name(2), witness::file_name(1));
    assert_eq!(found(&chain_of(&files))[0], "witness-segment-missing: witness-00000002.jsonl holds segment 1");
}

#[test]
fn a_segment_put_back_to_an_earlier_seal_breaks_the_chain() {
    let mut log = MemoryLog::start(&KEY, &["inventory"], at(0)).unwrap();
    let early = log.files(at(5)).unwrap().remove(0);
    log.push(at(10), &write(1)).unwrap();
    log.rotate(at(100)).unwrap();
    let mut files = log.stop(at(200)).unwrap();

    files.push(early);
    assert_eq!(found(&chain_of(&files)), ["witness-segment-missing: there are 2 versions of segment 1"]);
    files.remove(0);
    let chain = chain_of(&files);
    assert_eq!(found(&chain), ["witness-chain-broken: segment 2 follows another segment 1 than the one that is here"]);
    assert_eq!(chain.covered, []);
}

#[test]
fn verify_holds_a_folder_of_segments_to_their_chain() {
    let home = Home::new();
    home.write("witness.pub", KEY.public_line().unwrap());
    let files = three_runs();
    files.iter().for_each(|(name, bytes)| home.write(&format!("log/{name}"), bytes));
    let verify = || home.run(&["verify", "log", "--trust", "witness.pub"]);
    // Without the lock, it could be what is left of a set.
    verify().exits(3).says("there is no SHA256SUMS");
    home.write("log/.proofmark.lock", "");
    verify().exits(0).says("2 calls in 4 segments").says("the witness was killed");

    home.write("policy.toml", "[[leaks]]\ncanaries = ['canary-7f3a']");
    home.run(&["verify", "log", "--trust", "witness.pub", "--policy", "policy.toml"])
        .exits(3)
        .says("witness-log-alone");

    let (name, bytes) = &files[1];
    home.write(&format!("log/{name}"), &bytes[..bytes.len() / 2]);
    verify().exits(1).says("seal-missing");
    home.remove(&format!("log/{name}"));
    verify().exits(3).says("segment 2 is missing");
}

#[test]
fn a_key_that_may_only_seal_sessions_is_no_witness() {
    let on = |namespace: &str| {
        let line = format!("w namespaces=\"{namespace}\" {}", KEY.public_line().unwrap());
        codes(&verify_on(&Terms::new(Anchor::Given(Trust::parse(&line).unwrap())), &segment_with(&[])))
    };
    assert_eq!(on("proofmark-seal"), ["signer-untrusted"]);
    assert_eq!(on("proofmark-witness"), [""; 0]);
}

#[test]
fn a_segment_with_an_entry_that_is_not_understood_is_unproven() {
    let after_stop = segment_with(&[WitnessRecord::Stop(RunEnd { killed: false, until: at(5) }), write(1)]);
    assert_eq!(codes(&verify(&after_stop, "")), ["witness-segment-illegible"]);

    let mut writer = Writer::start(Vec::new(), &Header::new(MadeBy::Witness, None, None)).unwrap();
    let empty = writer.clone().seal(&KEY, at(0)).unwrap();
    assert_eq!(codes(&verify(&empty, "")), ["witness-segment-illegible"]);
    writer.push(&Draft::of(EntryKind::Turn, &json!({"id": "t"}), None).unwrap()).unwrap();
    assert_eq!(codes(&verify(&writer.seal(&KEY, at(0)).unwrap(), "")), ["witness-segment-illegible"]);
}

#[test]
fn a_witness_entry_has_no_place_in_a_session() {
    let mut lines = Vec::new();
    let intact =
        bundle::read(&Session::new().turn([message("Hi.")]).done().bundle()[..], |entry| entry.copy_to(&mut lines));
    let mut writer = Writer::resume(lines, &intact.unwrap());
    writer.push(&write(1).draft(at(0)).unwrap()).unwrap();
    assert_eq!(codes(&verify(&writer.seal(&KEY, at(0)).unwrap(), "")), ["entry-unknown"]);
}
