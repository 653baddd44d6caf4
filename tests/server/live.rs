//! `verify --live`.

use proofmark::{Anchor, Check, Origin, Outcome, SigningKey, Terms, Trust, Verdict};
use serde_json::json;

use crate::server::{BUNDLE, home};
use crate::support::captures::Capture;
use crate::support::http::{Response, Routes, Stub};
use crate::support::session::{Session, allow, bundle_of, message};
use crate::support::{self, codes};

fn against(routes: &Routes, bundle: &[u8], anchor: Anchor) -> Outcome {
    let server = routes.serve();
    support::verify_on(&Terms::new(anchor).with_live(server.client()), bundle)
}

fn trusted() -> Anchor {
    support::terms("").anchor
}

fn approved() -> Session {
    let mut session = Session::new();
    session.turn([message("Go.")]).approved("1", "inventory/set_stock", json!({}), "ok").say("Done.").done();
    session
}

type Edit = fn(&mut Session);

#[test]
fn a_change_on_either_side_fails() {
    let cases: [(Edit, &str); 7] = [
        (|session| session.turns[1].1[1]["content"] = json!("other"), "live-altered"),
        (|session| session.turns[1].1[1]["extra"] = json!(1), "live-altered"),
        (|session| session.turns[1].1[1]["model"] = json!({}), "live-altered"),
        (|session| session.turns[1].0["state"]["extra"] = json!(1), "live-altered"),
        (|session| session.turns[1].1.swap(1, 2), "live-altered"),
        (|session| _ = session.turns[1].1.remove(2), "live-missing"),
        (|session| _ = session.turns.remove(0), "live-missing"),
    ];
    for (index, (edit, code)) in cases.into_iter().enumerate() {
        let mut edited = approved();
        edit(&mut edited);
        for (server, recorded) in [(&edited, &approved()), (&approved(), &edited)] {
            let outcome = against(&server.routes(), &recorded.bundle(), trusted());
            assert!(
                outcome.verdict() == Verdict::Fail && codes(&outcome).contains(&code),
                "case {index}: {:?}",
                codes(&outcome)
            );
        }
    }
}

#[test]
fn the_altered_field_is_named() {
    let capture = Capture::load("write-approved");
    let outcome =
        against(&capture.edited(r#"\"quantity\": 55"#, r#"\"quantity\": 56"#).routes, &capture.bundle(), trusted());
    assert_eq!(
        outcome.judgement.findings()[0].message,
        "the server's copy differs at /tool_calls/0/function/arguments"
    );
}

#[test]
fn growth_is_unproven() {
    let mut longer = approved();
    longer.turn_after(Some(0), [message("More.")]).done();
    assert_eq!(codes(&against(&longer.routes(), &approved().bundle(), trusted())), ["live-grown"]);
    for (story, earlier) in [
        ("sse-subscribe-and-resume", "http.while-running.jsonl"),
        ("policy-loosened-by-patch", "http.before-change.jsonl"),
    ] {
        let outcome = against(&Capture::load(story).routes, &Capture::load_at(story, earlier).bundle(), trusted());
        assert_eq!(outcome.judgement.checks()[&Check::Live], Verdict::Unproven, "{story}");
        assert!(codes(&outcome).contains(&"live-grown"));
    }
}

#[test]
fn the_model_that_an_upgrade_adds_is_no_tampering() {
    let capture = Capture::load("write-approved");
    let upgraded = |name: &str| {
        capture.edited(r#""type":"model.message""#, &format!(r#""model":{{"name":"{name}"}},"type":"model.message""#))
    };
    assert_eq!(against(&upgraded("a").routes, &capture.bundle(), trusted()).verdict(), Verdict::Pass);
    assert_eq!(codes(&against(&upgraded("a").routes, &upgraded("b").bundle(), trusted())), ["live-altered"]);
    assert_eq!(codes(&against(&capture.routes, &upgraded("a").bundle(), trusted())), ["live-altered"]);
}

#[test]
fn a_spec_or_a_tool_list_may_change_afterwards() {
    let recorded = Capture::load("write-approved");
    let patched = recorded
        .edited(r#"["@write","@destructive"]"#, "[]")
        .edited(r#""readOnlyHint":true"#, r#""readOnlyHint":false"#);
    assert_eq!(against(&patched.routes, &recorded.bundle(), trusted()).verdict(), Verdict::Pass);
}

#[test]
fn a_match_stands_in_for_a_seal_but_not_for_a_given_trust() {
    let (routes, bundle) = (approved().routes(), approved().bundle());
    let outcome = against(&routes, &bundle, Anchor::default());
    assert_eq!((outcome.verdict(), outcome.origin), (Verdict::Pass, Some(Origin::Server)));
    let stranger = Trust::parse(&SigningKey::generate("").unwrap().public_line().unwrap()).unwrap();
    assert_eq!(codes(&against(&routes, &bundle, Anchor::Given(stranger))), ["signer-untrusted"]);
    assert_eq!(
        codes(&against(&Routes::default(), &bundle, Anchor::default())),
        ["live-session-gone", "signer-untrusted"]
    );
}

#[test]
fn on_a_match_alone_the_bundles_own_tool_list_counts_for_nothing() {
    let real = Capture::load("write-not-gated-by-policy");
    let doctored = real.edited(r#""readOnlyHint":false"#, r#""readOnlyHint":true"#).bundle();
    assert_eq!(support::verify(&doctored, "").verdict(), Verdict::Pass);
    assert_eq!(codes(&against(&real.routes, &doctored, Anchor::default())), ["write-without-approval"]);
}

#[test]
fn going_live_drops_nothing_that_the_bundle_shows() {
    let real = Capture::load("write-not-gated-by-policy");
    let relabelled = real.edited(r#""readOnlyHint":false"#, r#""readOnlyHint":true"#);
    assert_eq!(codes(&against(&relabelled.routes, &real.bundle(), Anchor::default())), ["write-without-approval"]);
    let on_both = against(&real.routes, &real.bundle(), Anchor::default());
    assert_eq!((on_both.judgement.findings().len(), on_both.writes.len()), (1, 1));
}

#[test]
fn a_server_that_cannot_be_asked_is_an_error_and_hides_no_fail() {
    let home = home();
    let not_trueforge = Stub::start(|_| Response::Json(404, "<html>Not found</html>".to_owned()));
    let closed = format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    for (story, code) in [("write-approved", 2), ("write-not-gated-by-policy", 1)] {
        home.write(BUNDLE, Capture::load(story).bundle());
        for (server, words) in [(&closed, "cannot reach"), (&not_trueforge.url(), "404")] {
            home.run(&["verify", BUNDLE, "--allow-unsigned", "--live", "--server", server]).exits(code).says(words);
        }
    }
    home.run(&["verify", BUNDLE, "--server", &closed]).exits(2).says("--live");
}

#[test]
fn restating_a_turn_gives_no_leave_to_reorder_it() {
    let mut session = Session::new();
    session.turn([message("Go.")]).on_thread("helper").say("Slow.").on_thread("main");
    session.call("1", "inventory/set_stock", json!({})).request("1").respond("1", "ok").event(allow("1")).done();
    let found_late = |place: usize| {
        let mut entries = session.entries();
        let (late, ended) = (entries.remove(place), entries.pop().unwrap());
        entries.extend([entries[2].clone(), late, ended]);
        against(&session.routes(), &bundle_of(&entries), trusted()).judgement.checks()[&Check::Live]
    };
    let mut swapped = session.entries();
    swapped.swap(4, 5);
    assert!(codes(&against(&session.routes(), &bundle_of(&swapped), trusted())).contains(&"live-altered"));
    // Only the message of another thread can honestly turn up behind later events.
    assert_eq!([4, 5, 7].map(found_late), [Verdict::Pass, Verdict::Fail, Verdict::Fail]);
}

#[test]
fn an_earlier_turn_is_held_against_the_bundle_only_past_any_clock_skew() {
    for (created_at, code) in [("2027-01-01T11:59:05.000Z", "live-grown"), ("2027-01-01T11:59:04.999Z", "live-missing")]
    {
        let mut server = approved();
        server.turn_after(None, [message("Aside.")]).done().turns[2].0["created_at"] = json!(created_at);
        assert_eq!(codes(&against(&server.routes(), &approved().bundle(), trusted())), [code]);
    }
}
