//! Logs that other projects have published.

use proofmark::internals::import::{self as importer, ImportError};

use crate::import::{import, verify};
use crate::support::{KEY, codes, shared};

const POLICY: &str = r#"[tools]
read = ["forge-spike-mcp/echo_read", "axiom-forge/assemble_context"]
write = ["forge-spike-mcp/echo_write", "irreversible-things/open_pull_request"]
"#;

fn read(name: &str) -> Vec<u8> {
    std::fs::read(shared(&format!("samples/wild/{name}"))).unwrap()
}

#[test]
#[ignore = "needs ../shared"]
fn each_log_gets_its_counts_and_its_verdict() {
    let found = [
        "SrikarNarra16-forge-agent/d_paused_state.jsonl",
        "SrikarNarra16-forge-agent/f_new_message_while_paused.jsonl",
        "SrikarNarra16-forge-agent/h_ungated.jsonl",
        "Manthan122006-AXIOM-FORGE/gemini-lite-cancel.json",
        "Manthan122006-AXIOM-FORGE/gemini-headers-timeout.json",
        "Jaival-Suthar-agentguard/trueforge-runtime.jsonl",
        "aryangorde8-bumpsmith/approval-call-tool.json",
    ]
    .map(|name| {
        let (bundle, imported) = import(read(name));
        let outcome = verify(&bundle, POLICY);
        let writes: Vec<_> = outcome.writes.iter().map(|write| write.fate).collect();
        let all = imported.events as u64 + imported.deltas;
        format!("{all} ({}) {} {writes:?} {}", imported.deltas, outcome.verdict(), codes(&outcome).join(" "))
    });
    let expected = [
        "53 (43) pass [Ran] ",
        // The log ends with an allow being sent for the waiting call, and shows nothing after it.
        "43 (34) pass [MayHaveRun] ",
        "27 (21) pass [] ",
        "8 (3) pass [] ",
        "4 (0) pass [] ",
        "6 (3) pass [] ",
        "10 (0) unproven [DidNotRun, MayHaveRun] events-missing turn-unfinished write-may-have-run",
    ];
    assert_eq!(found, expected);
}

#[test]
#[ignore = "needs ../shared"]
fn summaries_are_refused() {
    for name in ["aryangorde8-bumpsmith/deny.json", "ElijahUmana-oncall-trueforge-hackathon/oncall-denial-proof.json"] {
        let refusal = importer::import(read(name).as_slice(), None, &KEY, Vec::new());
        assert!(matches!(refusal, Err(ImportError::NoEvents(_))), "{name}");
    }
}
