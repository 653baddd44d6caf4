//! Findings that share a code say different things, and point at different entries.

use serde_json::json;

use crate::sessions::SET;
use crate::support::session::{Session, allow, bundle_of, denial, deny, message, refusal};
use crate::support::verify;

fn told(bundle: &[u8]) -> String {
    let outcome = verify(bundle, "");
    let findings = outcome.judgement.findings().iter();
    findings
        .map(|finding| format!("{} {:?} {:?}: {}\n", finding.code.name, finding.turn, finding.entries, finding.message))
        .collect()
}

#[test]
fn each_doubt_is_explained() {
    let pending = || {
        let mut session = Session::started();
        session.call("1", SET, json!({})).request("1").done();
        session
    };
    let tell = |session: &mut Session| told(&session.done().bundle());
    let with_ungated = |count| {
        let mut session = Session::started();
        session.tools = (0..count).map(|index| json!({"name": format!("tool{index}")})).collect();
        tell(session.ungated("1", "exec", json!({}), "{}"))
    };
    let before_any_turn = Session::started().done().entries().split_off(3);
    insta::assert_snapshot!(
        [
            tell(Session::started().ungated("1", SET, json!({}), "ok")),
            tell(pending().turn([]).respond("1", "ok")),
            tell(pending().turn([]).respond("1", &denial())),
            tell(pending().turn([deny("1")]).respond("1", &refusal("timed out"))),
            tell(pending().turn([deny("1")]).respond("1", &denial()).ungated("1", SET, json!({}), &denial())),
            tell(pending().turn([message("No.")]).respond("1", &refusal("cancelled"))),
            tell(pending().turn([allow("1")]).end("cancelled").turn([]).respond("1", "ok")),
            tell(Session::started().ungated("1", SET, json!({}), "Waiting for user to authenticate.")),
            tell(Session::started().call("1", SET, json!({})).end("error").turn([message("Stop.")])),
            told(&Session::started().bundle()),
            told(&bundle_of(&before_any_turn)),
            with_ungated(5),
            with_ungated(6),
        ]
        .concat()
    );
}
