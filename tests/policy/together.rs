//! Sessions that are verified together, under redaction, a filter, `--live` and files that change.

use std::path::PathBuf;

use proofmark::internals::bundle::Class;
use proofmark::{Anchor, Report, Selection, SigningKey, Terms, Verdict};

use super::Inventory;
use super::shared_state::{PROBED, Recording, bundles, bystander, found_in, report, writer};
use crate::support::home::Home;
use crate::support::http::{Response, Stub};
use crate::support::session::SESSION;
use crate::support::withhold::without;
use crate::support::{self, KEY};

/// A server that holds these sessions as `s0`, `s1` and so on. It tells `asked` which one each request is for.
fn serve(recordings: &[Recording], asked: impl Fn(&str) + Send + Sync + 'static) -> Stub {
    let routes: Vec<_> = recordings.iter().map(|recording| recording.session.routes()).collect();
    Stub::start(move |request| {
        let index = (0..routes.len()).find(|index| request.target.contains(&format!("/s{index}")));
        let id = index.map(|index| format!("s{index}")).inspect(|id| asked(id)).unwrap_or(SESSION.to_owned());
        match routes[index.unwrap_or(0)].answer(&request.target.replace(&format!("/{id}"), &format!("/{SESSION}"))) {
            Response::Json(status, body) => Response::Json(status, body.replace(SESSION, &id)),
            other => other,
        }
    })
}

fn save(home: &Home, bundles: &[Vec<u8>]) -> Vec<PathBuf> {
    let save = |(index, bundle)| {
        home.write(&format!("s{index}"), bundle);
        home.path(&format!("s{index}"))
    };
    bundles.iter().enumerate().map(save).collect()
}

fn since(minute: u8, terms: &Terms, report: Report) -> Report {
    let since = format!("2027-01-01T12:{minute:02}:00Z").parse().ok();
    report.narrowed(terms, Selection { since, ..Selection::default() })
}

#[test]
fn a_withheld_reading_is_not_lost_with_a_session_that_a_filter_leaves_out() {
    let mut all = bundles(&[Recording::new().chat(0).probe("a"), Recording::new().chat(20).probe("b")]);
    let verdict = |all: &[Vec<u8>]| since(10, &support::terms(PROBED), report(all, PROBED)).verdict();
    assert_eq!(verdict(&all), Verdict::Fail);
    all[0] = without(Class::Results, &all[0]);
    assert_eq!(verdict(&all), Verdict::Unproven);
}

#[test]
fn a_withheld_reading_counts_in_a_session_that_is_not_held_to_the_rule() {
    let policy = format!("[[when]]\nsince = 2027-01-01T12:10:00Z\n{}", PROBED.replace("[[", "[[when."));
    let mut all = bundles(&[Recording::new().chat(0).probe("a"), Recording::new().chat(20).probe("b")]);
    assert_eq!(found_in(&all, &policy), ["set state-changed-without-approval"]);

    let home = Home::new();
    home.write("whole", &all[0]);
    home.write("policy", &policy);
    home.run(&["redact", "whole", "--policy", "policy", "-o", "copy"]).exits(0);
    all[0] = without(Class::Results, &all[0]);
    assert_eq!(found_in(&all, &policy), ["set state-not-compared"]);
    all[0] = home.read("copy");
    assert_eq!(found_in(&all, &policy), ["set state-changed-without-approval"]);
}

#[test]
fn a_filter_keeps_a_session_that_has_gone_on_at_the_server() {
    let home = Home::new();
    let paths = save(&home, &bundles(&[Recording::new().chat(0), Recording::new().chat(20)]));
    let server = serve(&[Recording::new().chat(0).turn(20, Inventory::writes), Recording::new().chat(20)], |_| ());
    let terms = support::terms("").with_live(server.client());
    let report = since(10, &terms, proofmark::verify_paths(&terms, &paths));
    assert_eq!(report.results.iter().flat_map(support::codes).collect::<Vec<_>>(), ["live-grown"]);
}

#[test]
fn probes_that_nobody_vouches_for_clear_no_other_session_by_going_live() {
    let (home, recordings) = (Home::new(), [writer(10), bystander("a", "a")]);
    let stranger = SigningKey::generate("").unwrap();
    let paths = save(&home, &[recordings[0].sealed("s0", &KEY), recordings[1].sealed("s1", &stranger)]);
    let (server, terms) = (serve(&recordings, |_| ()), support::terms(PROBED));
    let mut terms = terms.with_live(server.client());
    terms.anchor = Anchor::Local(terms.anchor.trust().clone());
    let report = proofmark::verify_paths(&terms, &paths);
    assert_eq!(report.results.iter().flat_map(support::codes).collect::<Vec<_>>(), ["state-not-read"]);
}

#[test]
fn a_file_that_is_replaced_between_the_two_readings_gives_no_verdict() {
    let (home, recordings) = (Home::new(), [writer(10), bystander("a", "b")]);
    let paths = save(&home, &bundles(&recordings));
    // The server is asked about a session once its file has been read.
    let (path, unprobed) = (paths[1].clone(), Recording::new().chat(0).chat(20).sealed("s1", &KEY));
    let server = serve(&recordings, move |id| {
        if id == "s1" {
            std::fs::write(&path, &unprobed).unwrap();
        }
    });
    let report = proofmark::verify_paths(&support::terms(PROBED).with_live(server.client()), &paths);
    let errors: Vec<_> = report.results.iter().filter_map(|outcome| outcome.error.as_ref()).collect();
    assert!(matches!(errors[..], [only] if only.to_string().contains("changed while")), "{report:#?}");
}
