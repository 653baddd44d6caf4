//! The time for which a witness's key is trusted, against its log.

use super::*;
use crate::publish::authority::{Authority, P256};
use crate::support::KEY;
use crate::support::home::{Home, Ran};

/// A session that only its witness can clear. `set` has it and the log, and `own` is the witness's own folder.
fn home_with_a_command() -> Home {
    let (home, mut scene) = (Home::with_key(), Scene::preloaded());
    home.write("set/a.jsonl", scene.command(|scene| scene).done().session.bundle());
    for (name, bytes) in scene.log() {
        ["set/log", "own"].iter().for_each(|folder| home.write(&format!("{folder}/{name}"), &bytes));
    }
    home
}

/// The option limits the key as a witness's alone.
fn verify(home: &Home, option: &str, time: Timestamp, arguments: &str) -> Ran {
    let (key, time) = (KEY.public_line().unwrap(), time.strftime("%Y%m%d%H%M%SZ"));
    let witness = format!("witness namespaces=\"proofmark-witness\",{option}=\"{time}\" {key}");
    home.write("trusted", format!("team namespaces=\"proofmark-seal,file\" {key}\n{witness}"));
    home.run_line(&format!("verify {arguments} --trust trusted"))
}

#[track_caller]
fn assert_counts(ran: Ran, counts: bool) {
    if counts {
        ran.exits(0);
    } else {
        ran.exits(3).says("signer-untrusted").says("witness-does-not-cover");
    }
}

const WAYS: [&str; 4] = ["set", "set --witness set/log", "set --witness own", "set/a.jsonl --witness set/log"];

#[test]
fn with_no_time_stamp_a_witness_s_key_is_judged_now_whenever_its_log_says_that_it_was_sealed() {
    let home = home_with_a_command();
    home.run_line("seal set --key key --private").exits(0);
    let (day, now) = (SignedDuration::from_hours(24), Timestamp::now());
    for (time, is_past) in [(now - day, true), (now + day, false)] {
        for way in WAYS {
            assert_counts(verify(&home, "valid-before", time, way), !is_past);
            assert_counts(verify(&home, "valid-after", time, way), is_past);
        }
    }
}

#[test]
#[ignore = "needs openssl"]
fn a_witness_s_key_is_judged_at_the_first_stamp_on_any_copy_of_its_log() {
    let (home, authority) = (home_with_a_command(), Authority::start(P256, "sha256"));
    let before_stamp = Timestamp::now() - SignedDuration::from_mins(1);
    home.run_line(&format!("seal set --key key --private --timestamp {}", authority.url())).exits(0);
    let after_stamp = Timestamp::now() + SignedDuration::from_secs(1);
    std::thread::sleep(std::time::Duration::from_millis(1100));
    for way in WAYS {
        let dated = format!("{way} --tsa {}", authority.root());
        assert_counts(verify(&home, "valid-before", after_stamp, way), false);
        assert_counts(verify(&home, "valid-before", after_stamp, &dated), true);
        assert_counts(verify(&home, "valid-before", before_stamp, &dated), false);
        assert_counts(verify(&home, "valid-after", after_stamp, &dated), false);
    }
}
