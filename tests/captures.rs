//! Sessions from a real TrueForge 0.1.4 server, recorded over loopback and verified.

use crate::support;
use crate::support::captures::{Capture, WRITES_DECLARED};
use proofmark::internals::bundle::{self, EntryKind};
use proofmark::internals::json::{Doc, differences};
use proofmark::{Terms, Verdict, WriteFate};

#[test]
fn each_capture_gets_its_expected_verdicts() {
    let table = std::fs::read_to_string(support::project("tests/captures/expected.tsv")).unwrap();
    let rows: Vec<Vec<_>> = table.lines().skip(1).map(|row| row.split('\t').collect()).collect();
    let captures = Capture::all();
    assert_eq!((rows.len(), captures.len()), (75, 75));
    let mut wrong = Vec::new();
    for (capture, row) in captures.iter().zip(rows) {
        assert!(capture.folder.ends_with(row[0]), "{}", row[0]);
        let bundle = capture.try_bundle();
        for (policy, expected) in [("", row[1]), (WRITES_DECLARED, row[2])] {
            let outcome = bundle.as_ref().ok().map(|bundle| support::verify(bundle, policy));
            let verdict = outcome.as_ref().map_or(Verdict::Error, |outcome| outcome.verdict());
            if !expected.split('|').any(|allowed| allowed == verdict.name()) {
                wrong.push(format!(
                    "{}: {verdict}, not {expected}: {:?}",
                    capture.name,
                    outcome.as_ref().map(support::codes)
                ));
            }
        }
    }
    assert_eq!(wrong, Vec::<String>::new());
}

/// The right verdict for the wrong reason is no good.
#[test]
fn each_capture_gets_its_verdict_for_the_right_reason() {
    let found: Vec<_> = Capture::recorded()
        .filter_map(|(capture, bundle)| {
            let [plain, declared] = ["", WRITES_DECLARED].map(|policy| support::found(&bundle, policy).join(" "));
            (!plain.is_empty() || !declared.is_empty()).then(|| format!("{}: {plain} / {declared}", capture.name))
        })
        .collect();
    insta::assert_snapshot!(found.join("\n"));
}

#[test]
fn no_write_is_said_to_have_run_that_did_not() {
    let policy = format!("{WRITES_DECLARED}read = [\"warehouse/state_hash\"]");
    for (capture, bundle) in Capture::recorded() {
        let truth = Doc::parse(capture.truth()).unwrap();
        let executed =
            truth.root().list("executed_calls").filter(|call| call.get("is_write").unwrap().as_bool().unwrap()).count();
        let writes = support::verify(&bundle, &policy).writes;
        let ran = writes.iter().filter(|write| write.fate == WriteFate::Ran).count();
        assert!(ran <= executed, "{}: {ran} reported, {executed} executed", capture.name);
    }
}

#[test]
fn every_event_is_rebuilt_value_for_value() {
    let mut total = 0;
    for (capture, bundle) in Capture::recorded() {
        let mut rebuilt = std::collections::HashMap::new();
        let keep = |entry: &bundle::Entry<'_>| {
            if entry.kind == Some(EntryKind::Event) {
                rebuilt.insert(entry.body.text("id").unwrap().into_owned(), entry.rebuild().json);
            }
            Ok(())
        };
        bundle::read(bundle.as_slice(), keep).unwrap();
        let is_turn_page = |path: &str| path.contains("/turns/") && path.contains("/events?limit=100");
        for (_, (_, page)) in capture.routes.0.iter().filter(|(path, _)| is_turn_page(path)) {
            for sent in Doc::parse(page).unwrap().root().list("data") {
                let ours = Doc::parse(rebuilt.remove(sent.text("id").unwrap().as_ref()).unwrap()).unwrap();
                assert_eq!(differences(sent, ours.root()), [], "{}", capture.name);
                total += 1;
            }
        }
        assert!(rebuilt.is_empty(), "{} has events that were never sent", capture.name);
    }
    assert!(total > 1000);
}

#[test]
fn a_live_match_gives_the_verdict_that_a_trusted_seal_does() {
    for (capture, bundle) in Capture::recorded() {
        let stub = capture.routes.serve();
        let terms = Terms { live: Some(stub.client()), anchor: Default::default(), ..support::terms("") };
        let (live, sealed) = (support::verify_on(&terms, &bundle), support::verify(&bundle, ""));
        assert_eq!(live.judgement.findings(), sealed.judgement.findings(), "{}", capture.name);
        assert_eq!(live.verdict(), sealed.verdict(), "{}", capture.name);
    }
}
