//! What someone without the key can do to a bundle. None of it may pass.

use std::sync::LazyLock;

use proofmark::{Check, Verdict};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::support::captures::Capture;
use crate::support::home::{Home, Ran};
use crate::support::session::{Session, message};
use crate::support::{self, codes, verify, verify_on};

static BUNDLE: LazyLock<Vec<u8>> = LazyLock::new(|| Capture::load("awkward-text-and-numbers").bundle());

fn lines(bundle: &[u8]) -> Vec<&[u8]> {
    bundle.split_inclusive(|&byte| byte == b'\n').collect()
}

#[track_caller]
fn refused(bundle: &[u8]) -> Verdict {
    let verdict = verify(bundle, "").verdict();
    assert!(matches!(verdict, Verdict::Fail | Verdict::Error), "{verdict}");
    verdict
}

proptest! {
    #![proptest_config(support::seeded(300))]

    #[test]
    fn a_flipped_bit_is_caught(at: Index, bit in 0..8u8) {
        let mut bundle = BUNDLE.clone();
        *at.get_mut(&mut bundle) ^= 1u8 << bit;
        refused(&bundle);
    }

    #[test]
    fn a_cut_tail_is_caught(at: Index) {
        refused(&BUNDLE[..at.index(BUNDLE.len())]);
    }

    #[test]
    fn an_inserted_byte_is_caught(at: Index, byte: u8) {
        let mut bundle = BUNDLE.clone();
        bundle.insert(at.index(bundle.len() + 1), byte);
        refused(&bundle);
    }

    #[test]
    fn swapped_lines_fail(one: Index, other: Index) {
        let mut lines = lines(&BUNDLE);
        let (one, other) = (one.index(lines.len()), other.index(lines.len()));
        prop_assume!(one != other);
        lines.swap(one, other);
        prop_assert_eq!(refused(&lines.concat()), Verdict::Fail);
    }
}

/// Parts of the seal line lie outside the signed bytes, so here every single bit is tried.
#[test]
fn every_bit_of_the_seal_counts() {
    let bundle = support::session::bundle_of(&[]);
    let terms = support::terms("");
    assert_eq!(verify_on(&terms, &bundle).judgement.checks()[&Check::Integrity], Verdict::Pass);
    for bit in lines(&bundle)[0].len() * 8..bundle.len() * 8 {
        let mut altered = bundle.clone();
        altered[bit / 8] ^= 1 << (bit % 8);
        assert_ne!(
            verify_on(&terms, &altered).judgement.checks().get(&Check::Integrity),
            Some(&Verdict::Pass),
            "bit {bit}"
        );
    }
}

#[test]
fn each_dropped_or_repeated_line_fails() {
    assert_eq!(verify(&BUNDLE, "").verdict(), Verdict::Pass);
    for index in 0..lines(&BUNDLE).len() {
        let (mut dropped, mut repeated) = (lines(&BUNDLE), lines(&BUNDLE));
        let line = dropped.remove(index);
        repeated.insert(index, line);
        assert_eq!([refused(&dropped.concat()), refused(&repeated.concat())], [Verdict::Fail; 2], "line {index}");
    }
}

#[test]
fn the_first_broken_link_is_named_however_far_in() {
    let mut session = Session::new();
    session.turn([message("Talk.")]);
    (0..3000).for_each(|index| _ = session.say(&format!("{index:0500}")));
    let bundle = String::from_utf8(session.done().bundle()).unwrap();
    assert_eq!(verify(bundle.as_bytes(), "").verdict(), Verdict::Pass);
    let altered = bundle.replace(&format!("{:0500}", 1500), "x").replace(&format!("{:0500}", 2900), "y");
    let outcome = verify(altered.as_bytes(), "");
    assert_eq!((codes(&outcome), &outcome.judgement.findings()[0].entries[..]), (vec!["part-altered"], &[1505][..]));
    assert_eq!(outcome.judgement.checks().len(), 1, "nothing else may be reported of an altered bundle");
}

#[test]
fn the_seal_of_another_bundle_does_not_fit() {
    let other = Capture::load("awkward-text-and-numbers").bundle();
    let mut lines = lines(&BUNDLE);
    *lines.last_mut().unwrap() = self::lines(&other).last().unwrap();
    assert_eq!(codes(&verify(&lines.concat(), "")), ["seal-invalid"]);
}

#[test]
fn a_resaved_bundle_is_an_error_that_names_the_cause() {
    let text = std::str::from_utf8(&BUNDLE).unwrap();
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases = [
        (text.replace('\n', "\r\n").into_bytes(), "line 1 ends in CRLF"),
        (format!("\u{feff}{text}").into_bytes(), "byte-order mark"),
        (format!("{text}\n").into_bytes(), &format!("line {} is blank", text.lines().count() + 1)),
        (text.replacen('\n', " \n", 1).into_bytes(), "has spaces around it"),
        (utf16, "UTF-16"),
        (Vec::new(), "empty"),
    ];
    let home = Home::new();
    for (bytes, cause) in cases {
        home.write("bundle.jsonl", bytes);
        home.run(&["verify", "bundle.jsonl", "--allow-unsigned"]).exits(2).says(cause);
    }
}

#[test]
fn a_line_past_the_limit_is_refused_without_reading_on() {
    let endless = std::io::Read::chain(&br#"{"entry":""#[..], std::io::repeat(b'a'));
    let outcome =
        proofmark::internals::verify::examine(&support::terms(""), "-", endless, None, None, |_| Ok(())).outcome;
    assert!(outcome.error.unwrap().message.contains("over the limit of 64 MiB"));
}

#[test]
fn a_closed_pipe_does_not_hide_a_fail() {
    let home = Home::new();
    home.write("bad.jsonl", Capture::load("write-not-gated-by-policy").bundle());
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Ran::of(
        home.command(&["verify", "bad.jsonl", "--allow-unsigned"]).stdout(writer.try_clone().unwrap()).stderr(writer),
    )
    .exits(1);
}

#[test]
fn over_several_files_fail_comes_before_error_before_unproven() {
    let home = Home::new();
    for (name, capture) in [
        ("pass", "write-approved"),
        ("unproven", "duplicate-approval-then-resume"),
        ("fail", "write-not-gated-by-policy"),
    ] {
        home.write(name, Capture::load(capture).bundle());
    }
    let cases: [(&[&str], _, _); 5] = [
        (&["pass"], 0, "PASS"),
        (&["pass", "unproven"], 3, "write-may-have-repeated"),
        (&["unproven", "missing", "pass"], 2, "cannot read missing"),
        (&["missing", "fail", "pass"], 1, "write-without-approval"),
        (&[], 2, "required"),
    ];
    for (paths, code, words) in cases {
        home.run(&[&["verify", "--allow-unsigned"], paths].concat()).exits(code).says(words);
    }
}

#[test]
fn text_from_a_bundle_cannot_drive_the_terminal() {
    let home = Home::new();
    let mut session = Session::new();
    session
        .turn([message("Go.")])
        .ungated("1", "inventory/x\u{1b}[2J\nPASS\u{202e}", serde_json::json!({}), "ok")
        .done();
    home.write("bundle.jsonl", session.bundle());
    let ran = Ran::of(home.command(&["verify", "bundle.jsonl", "--allow-unsigned"]).env("CLICOLOR_FORCE", "1"))
        .exits(3)
        .says("undeclared-tool");
    assert!(!ran.stdout.contains("\u{1b}[2J") && !ran.stdout.contains("\nPASS") && !ran.stdout.contains('\u{202e}'));
    ran.says(r"x\u{1b}[2J\nPASS\u{202e}");
}

/// Gives a few bytes at a time, with an interruption between, and then fails or ends.
struct Trickle<'a>(&'a [u8], bool, Option<std::io::ErrorKind>);

impl std::io::Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.1 = !self.1;
        match self.2 {
            _ if self.1 => Err(std::io::ErrorKind::Interrupted.into()),
            Some(failure) if self.0.is_empty() => Err(failure.into()),
            _ => self.0.by_ref().take(7).read(buffer),
        }
    }
}

#[test]
fn a_slow_pipe_is_waited_for_and_a_failing_one_is_an_error() {
    for (failure, verdict) in [(None, Verdict::Pass), (Some(std::io::ErrorKind::ConnectionReset), Verdict::Error)] {
        assert_eq!(proofmark::verify(&support::terms(""), "-", Trickle(&BUNDLE, false, failure)).verdict(), verdict);
    }
}

#[test]
fn nothing_at_all_is_an_error() {
    assert_eq!(refused(b""), Verdict::Error);
}
