//! Logs that were cut, thinned, shuffled or garbled: never a wrong pass, never an accusation.

use std::io::{self, Read};
use std::sync::LazyLock;

use proofmark::Verdict;
use proofmark::internals::bundle;
use proofmark::internals::import::{self as importer, ImportError};
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::json;

use crate::import::shapes::streamed;
use crate::import::{clean, events, import, json_lines, outcome};
use crate::support::{KEY, seeded};

fn lines() -> Vec<String> {
    events(&clean()).iter().map(|event| format!("{event}\n")).collect()
}

#[track_caller]
fn has_gap(log: impl AsRef<[u8]>, words: &str) {
    let gaps = import(&log).1.gaps;
    assert!(gaps.iter().any(|gap| gap.contains(words)), "no {words:?} in {gaps:?}");
    assert_eq!(outcome(log).verdict(), Verdict::Unproven);
}

fn refusal(log: impl Read + Send) -> ImportError {
    importer::import(log, None, &KEY, io::sink()).unwrap_err()
}

#[test]
fn a_missing_event_that_others_rest_on_is_unproven() {
    for (missing, event) in events(&clean()).iter().enumerate().filter(|(_, event)| event["content"] != "Done.") {
        let mut lines = lines();
        lines.remove(missing);
        assert_eq!(outcome(lines.concat()).verdict(), Verdict::Unproven, "{event}");
    }
}

#[test]
fn a_line_cut_anywhere_is_a_gap_and_costs_no_other_turn() {
    let mut lines = lines();
    let whole = lines[2].clone();
    for cut in 1..whole.len() - 1 {
        lines[2] = format!("{}\n", &whole[..cut]);
        has_gap(lines.concat(), "(line 3");
        assert!(import(lines.concat()).1.events >= lines.len() - 2, "{}", lines[2]);
    }
    lines[2] = whole[9..].to_owned();
    has_gap(lines.concat(), "cut off");
}

#[test]
fn what_cannot_be_read_or_placed_is_a_gap() {
    let log = lines().concat();
    let response = &events(&clean())[2];
    has_gap([log.as_bytes(), b"{\"type\":\"tool.response\",\"content\":\"caf\xE9\"}"].concat(), "not JSON");
    has_gap(format!("{log}{}", json!({"frame": response})), "wrapped");
    has_gap(format!("{log}{}", response.to_string().replace("event0", "event9")), "outside any turn");
    has_gap(log.replace(r#""id":"event000000000000000000003","#, ""), "no id");
    has_gap(json!({"data": events(&clean()), "pagination": {"nextPageToken": "?"}}).to_string(), "next page");
}

#[test]
fn bytes_that_were_overwritten_are_a_gap_wherever_they_are() {
    let lines = lines();
    for filler in [vec![0; 300], vec![0xFF; 300], (0..=255).rev().filter(|byte| !b"{\r\n".contains(byte)).collect()] {
        for (at, line_end) in [(0, ""), (1, "\n"), (1, ""), (lines.len(), "")] {
            // The read and its response are lost together, which leaves no other trace.
            let rest = &lines[if at == 1 { 3 } else { at }..];
            let (before, after) = (lines[..at].concat(), line_end.to_owned() + &rest.concat());
            has_gap([before.as_bytes(), b" ", &filler, after.as_bytes()].concat(), "zeroed");
        }
    }
    let prose = [b"\x1B[1mCaf\xE9\x1B[0m\n", lines.concat().as_bytes()].concat();
    assert_eq!(outcome(prose).verdict(), Verdict::Pass);
}

#[test]
fn a_message_that_lacks_its_first_or_last_delta_is_a_gap() {
    for missing in [2, 4] {
        let mut log = streamed(&events(&clean()));
        log.remove(missing);
        has_gap(json_lines(&log), "deltas");
    }
}

#[test]
fn other_lines_are_counted_and_are_no_gap() {
    let before =
        r#"$ curl -H "A: b" /sessions/{id}/turns -d '{"input":[{"type":"user.tool_approval","thread_id":"main"}]}'"#;
    let log = format!("{before}\n{}{{\"probe\":1}}\n42\nGot turn.done, so stopping.\n", lines().concat());
    assert_eq!((import(&log).1.skipped, outcome(&log).verdict()), (4, Verdict::Pass));
}

#[test]
fn a_file_with_no_events_is_told_apart() {
    for log in ["", "\n\n", "hello", "[]", r#"{"data":[]}"#, r#"{"types":["turn.done"],"type":"summary","id":"1"}"#] {
        assert!(matches!(refusal(log.as_bytes()), ImportError::NoEvents(_)), "{log}");
    }
    let ImportError::NoEvents(error) = refusal(&format!("\n{:#}", json!(events(&clean()))).as_bytes()[..900]) else {
        panic!()
    };
    assert!(error.hint.unwrap().contains("line 2 is cut off"));
}

#[test]
fn input_past_a_limit_is_refused() {
    let long_list = format!("[\n{}", format!("\"{}\",\n", "x".repeat(1 << 20)).repeat(65));
    let crowded = format!("[{}1]", r#"{"pagination":1},"#.repeat(500_001));
    let deep = "[".repeat(300) + &"]".repeat(300);
    let logs: [(Box<dyn Read + Send>, _); 4] = [
        (Box::new(crowded.as_bytes()), "over the limit of 500000 events"),
        (Box::new(io::repeat(b'x')), "a line is over the limit of 64 MiB"),
        (Box::new(long_list.as_bytes()), "starts on line 1 is over the limit of 64 MiB"),
        (Box::new(deep.as_bytes()), "nested deeper"),
    ];
    for (log, words) in logs {
        assert!(matches!(refusal(log), ImportError::Failed(error) if error.message.contains(words)), "{words}");
    }
}

static SAMPLES: LazyLock<[String; 4]> = LazyLock::new(|| {
    let stream = streamed(&events(&clean()));
    let frames = (1..).zip(&stream).map(|(id, event)| format!("data: {event}\nid: {id}\n\n")).collect();
    let page = json!({"data": events(&clean()), "pagination": {"limit": 9, "next_page_token": "eyJvZmZzZXQiOjB9"}});
    [json_lines(&stream).replace("thread_id", "threadId"), json_lines(stream.iter().rev()), frames, format!("{page:#}")]
});

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_shuffled_log_is_unproven(shuffled in Just(lines()).prop_shuffle()) {
        prop_assume!(shuffled != lines() && !shuffled.iter().rev().eq(&lines()));
        prop_assert_eq!(outcome(shuffled.concat()).verdict(), Verdict::Unproven);
    }

    #[test]
    fn a_garbled_log_gives_an_intact_bundle_or_an_error(
        sample in 0..4_usize,
        splices in prop::collection::vec((any::<Index>(), 0..40_usize, any::<Index>(), 0..400_usize, any::<Option<u8>>()), 1..5),
    ) {
        let mut log = SAMPLES[sample].clone().into_bytes();
        for (at, removed, from, copied, byte) in splices {
            let (at, from) = (at.index(log.len()), from.index(log.len()));
            let mut piece = log[from..log.len().min(from + copied * (removed % 2))].to_vec();
            piece.extend(byte);
            log.splice(at..log.len().min(at + removed), piece);
        }
        prop_assert!(importer::frames(log.as_slice()).count() <= log.len());
        match importer::import(log.as_slice(), None, &KEY, Vec::new()) {
            Ok((made, _)) => prop_assert!(bundle::read(made.as_slice(), |_| Ok(())).is_ok()),
            Err(error) => prop_assert!(matches!(error, ImportError::NoEvents(_)), "{error:?}"),
        }
    }
}
