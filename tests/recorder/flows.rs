//! The two flows that run alike on a real server and on the stand-in.

use crate::recorder::site::{GATED, Site};

pub const STATE_RULE: &str = "[[state]]\nhash = { probe = \"stock\" }\nchanged_by = [\"inventory/*\"]\n";

pub fn deny_then_allow(site: &Site) {
    site.approver("alice", STATE_RULE);
    site.approver("bob", "");
    let (session, probe, writes) = (site.session(&GATED), site.probe(), site.world.writes());
    let decide =
        |flag| site.run(&["decide", &session, flag, "--approver-key", "alice", "--probe", &probe, "-o", "s.jsonl"]);

    site.ask(&session, "set bolt 0");
    decide("--deny")
        .exits(0)
        .says("\"quantity\": 0")
        .says("denied, signed, did not run")
        .says("probe stock: unchanged");
    assert_eq!(site.world.writes(), writes);

    site.ask(&session, "set bolt 55");
    decide("--allow").exits(0).says("inventory/set_stock: allowed, signed, ran").says("probe stock: changed");
    decide("--allow").exits(2).says("waits for a decision");
    assert_eq!(site.world.writes(), writes + 1);

    let verified = site.run(&["verify", "s.jsonl", "--policy", "alice.toml", "--live"]).exits(0);
    verified
        .says("signed the denial")
        .says("signed the allow")
        .says("alice")
        .says("4 readings")
        .says("are independent");
    assert_eq!(site.codes(&["s.jsonl", "--policy", "bob.toml"]), ["approver-signature-missing"]);
    assert!(!site.run(&["verify", "s.jsonl"]).exits(0).stdout.contains("alice"));

    site.run(&["record", &session, "-o", "unsigned.jsonl"]).exits(0);
    assert!(
        site.codes(&["unsigned.jsonl", "--policy", "alice.toml"]).contains(&"approver-signature-missing".to_owned())
    );
}

pub fn follow_through_change_restart_and_deletion(site: &Site, restart: impl Fn()) {
    // A real server may hold older sessions.
    let since = jiff::Timestamp::now() - jiff::SignedDuration::from_millis(1);
    let follower = site.follow(&["--since", &since.to_string(), "--probe", &site.probe()]);
    site.run(&["record", "--all", "-o", "log"]).exits(2).says("another recorder");
    let session = site.session(&GATED);
    let bundle = format!("log/{session}.jsonl");

    site.ask(&session, "set nut 1");
    site.awaits(&bundle, r#""kind":"probe""#, 1);
    site.approver("carol", "");
    site.run(&["decide", &session, "--allow", "--approver-key", "carol", "-o", "log"]).exits(0);
    site.regate(&session, &[]);
    site.awaits("told.txt", "the session's spec changed", 1);
    assert_eq!(site.text("found.txt"), "");

    restart();
    site.ask(&session, "set nut 2");
    site.awaits("found.txt", "fail write-without-approval", 1);
    site.awaits(&bundle, r#""type":"turn.done""#, if site.text(&bundle).contains("turn.update") { 2 } else { 3 });
    follower.stops_cleanly();
    assert_eq!(site.text("found.txt").lines().count(), 1);
    assert_eq!(site.codes(&["log", "--policy", "carol.toml"]), ["write-without-approval"]);

    let follower = site.follow(&["--since", &since.to_string()]);
    site.delete(&session);
    site.awaits("found.txt", "unproven session-deleted", 1);
    follower.stops_cleanly();
    assert_eq!(site.text("found.txt").lines().count(), 1, "an old finding was printed again");
    assert_eq!(site.codes(&["log", "--policy", "carol.toml"]), ["session-deleted", "write-without-approval"]);
}
