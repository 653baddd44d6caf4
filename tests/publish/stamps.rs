//! `seal --timestamp`, `verify --tsa`, and keys that are judged at a stamped time.

use std::sync::atomic::Ordering;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use support::http::Stub;

use super::authority::{self, Authority, P256};
use super::decisions::{ANN, signed_by_ann};
use super::*;

const TOKEN: &str = "set/SHA256SUMS.sig.tsr";

fn stamp(home: &Home, url: &str) -> Ran {
    home.run(&["seal", "set", "--key", "key", "--accept-changes", "--timestamp", url])
}

/// A set that a loopback authority stamped, with that authority's root and the publisher's key.
fn stored() -> Home {
    let home = Home::new();
    home.shell(&format!("cp -r '{}'/. .", support::project("tests/publish/stamped").display())).exits(0);
    home
}

#[test]
fn a_stored_stamp_dates_its_set_after_the_certificates_have_expired() {
    let home = stored();
    let report = verify(&home, &["set", "--tsa", "root.pem"]).exits(0).says("by CN=Clock").json();
    let time: Timestamp = results(&report)[1]["stamped_at"].as_str().unwrap().parse().unwrap();
    verify(&home, &["set"]).exits(0).says("was not checked");

    let key = home.text("key.pub");
    for (minutes, with_stamp, words) in [(1, 0, "stamp"), (-1, 3, "was trusted only until")] {
        let until = (time + SignedDuration::from_mins(minutes)).strftime("%Y%m%d%H%M%SZ");
        home.write("key.pub", format!("team valid-before=\"{until}\" {key}"));
        verify(&home, &["set"]).exits(3).says("was trusted only until");
        for path in ["set", "set/SHA256SUMS", "set/a.jsonl"] {
            verify(&home, &[path, "--tsa", "root.pem"]).exits(with_stamp).says(words);
        }
    }
}

#[test]
fn a_stamp_that_is_missing_stale_or_altered_is_no_pass() {
    type Change = fn(&Home);
    let changes: [(Change, i32, &str); 5] = [
        (|home| home.remove(TOKEN), 3, "stamp-missing"),
        (|home| home.write(TOKEN, ""), 3, "stamp-missing"),
        (|home| home.write("set/SHA256SUMS.sig", home.text("set/SHA256SUMS.sig") + "\n"), 3, "stamp-missing"),
        (|home| home.write("root.pem", home.read("other-root.pem")), 3, "stamp-untrusted"),
        (
            |home| {
                let mut token = home.read(TOKEN);
                *token.last_mut().unwrap() ^= 1;
                home.write(TOKEN, token);
            },
            1,
            "stamp-altered",
        ),
    ];
    for (change, exit, code) in changes {
        let home = stored();
        change(&home);
        assert_eq!(verify(&home, &["set", "--tsa", "root.pem"]).exits(exit).codes(), [code]);
        home.run(&["verify", "set", "--allow-unsigned", "--tsa", "root.pem"]).exits(exit).says(code);
    }
    let home = stored();
    home.write("a.jsonl", home.read("set/a.jsonl"));
    assert_eq!(verify(&home, &["a.jsonl", "--tsa", "root.pem"]).exits(3).codes(), ["stamp-missing"]);
    verify(&home, &["set", "--tsa", "key.pub"]).exits(2).says("not a file of X.509 certificates");
    home.write("root.pem", format!("\u{FEFF}\r\n{}", home.text("root.pem").replace('\n', " \r\n")));
    verify(&home, &["set", "--tsa", "root.pem"]).exits(0);
}

#[test]
fn no_change_to_a_token_gives_another_time_or_authority() {
    let home = stored();
    let roots = proofmark::Roots::load(&home.path("root.pem")).unwrap();
    let (token, data) = (home.read(TOKEN), home.read("set/SHA256SUMS.sig"));
    let sound = roots.check(&token, &data).unwrap();
    let year = token.windows(4).position(|bytes| bytes == b"\x18\x0f20").unwrap() + 5;
    let mut refused = 0;
    for place in (0..token.len()).step_by(13).chain([year]) {
        let mut altered = token.clone();
        altered[place] ^= 1;
        assert!(roots.check(&token[..place], &data).is_err());
        match roots.check(&altered, &data) {
            // Some bytes, such as the version and the list of hashes, are neither signed nor used.
            Ok(stamp) => assert!(stamp == sound && place != year, "{place}"),
            Err(_) => refused += 1,
        }
    }
    assert!(refused * 13 > token.len() * 9 / 10, "{refused}");
}

#[test]
fn an_authority_that_fails_loses_nothing() {
    let old_token = stored().read(TOKEN);
    let replies = [
        (old_token, "made for other bytes"),
        (b"<html>".to_vec(), "not an RFC 3161"),
        (vec![0x30, 5, 0x30, 3, 2, 1, 2], "refusal"),
    ];
    for (reply, why) in replies {
        let (home, stub) = (with_set(), Stub::start(move |_| authority::binary(reply.clone())));
        let ran = stamp(&home, &stub.url().replace("//", "//ann:sesame@")).exits(2).says("Sealed 3 files").says(why);
        assert!(!ran.stderr.contains("sesame") && !home.path(TOKEN).exists());
        verify(&home, &["set"]).exits(0);
    }
    let home = Home::with_key();
    home.write("set/a.jsonl", passing());
    stamp(&home, "ftp://localhost").exits(2).says("not an http");
    assert_eq!(home.list("set"), ["a.jsonl"]);
}

#[test]
#[ignore = "needs openssl"]
fn openssl_accepts_our_stamps_and_we_its_own() {
    let curve = |name| P256.replace("P-256", name);
    for (kind, hash) in [
        (curve("P-256"), "sha256"),
        (curve("P-384"), "sha512"),
        (curve("P-521"), "sha512"),
        (curve("P-521"), "sha256"),
        ("rsa:2048".into(), "sha384"),
    ] {
        let (home, authority) = (with_set(), Authority::start(&kind, hash));
        let root = authority.root();
        assert_eq!(authority.requests(), 0);
        stamp(&home, &authority.url()).exits(0).says("Time-stamped at");
        let each = "for data in set/SHA256SUMS.sig set/SHA256SUMS.stamps/*.txt";
        home.shell(&format!("{each}; do openssl ts -verify -CAfile {root} -data $data -in $data.tsr; done")).exits(0);
        for trusted in ["root.pem", "middle.pem", "own.pem"] {
            verify(&home, &["set", "--tsa", authority.home.path(trusted).to_str().unwrap()]).exits(0);
        }

        // One made by hand, with another hash and no certificates in it.
        home.shell("rm -r set/SHA256SUMS.stamps; openssl ts -query -sha512 -data set/SHA256SUMS.sig -out query")
            .exits(0);
        home.write(TOKEN, authority::reply(&authority.home, &home.read("query")));
        assert_eq!(verify(&home, &["set", "--tsa", &root]).exits(3).codes(), ["stamp-untrusted"]);
        verify(&home, &["set", "--tsa", authority.home.path("own.pem").to_str().unwrap()]).exits(0);
    }
}

/// The claim in the authority's file `token`, signed as these options of `openssl cms` say.
fn signed_again(authority: &Authority, options: &str) -> Vec<u8> {
    let take = "openssl ts -reply -in token -token_out | openssl cms -verify -noverify -inform DER -binary -out claim";
    let sign = "openssl cms -sign -binary -nodetach -in claim -econtent_type id-smime-ct-TSTInfo -certfile middle.pem";
    authority.home.shell(&format!("{take} && {sign} {options} -outform DER -out again")).exits(0);
    authority.home.read("again")
}

#[test]
#[ignore = "needs openssl"]
fn a_token_signed_with_rsa_pss_counts_or_is_refused_by_name() {
    let (home, authority) = (with_set(), Authority::start("rsa:2048", "sha256"));
    stamp(&home, &authority.url()).exits(0);
    authority.home.write("token", home.read(TOKEN));
    let pss = |signer: &str, more: &str| {
        signed_again(
            &authority,
            &format!("-signer {signer}.pem -inkey {signer}.key -keyopt rsa_padding_mode:pss {more}"),
        )
    };
    let judged = |token: &[u8]| {
        home.write(TOKEN, token);
        verify(&home, &["set", "--tsa", &authority.root()])
    };
    for (hash, salt) in [("sha256", "digest"), ("sha256", "20"), ("sha384", "max"), ("sha512", "0")] {
        let mut token = pss("own", &format!("-md {hash} -keyopt rsa_pss_saltlen:{salt}"));
        judged(&token).exits(0).says("by CN=Clock");
        *token.last_mut().unwrap() ^= 1;
        assert_eq!(judged(&token).exits(1).codes(), ["stamp-altered"]);
    }
    for mask in ["sha1", "sha512"] {
        let token = pss("own", &format!("-md sha256 -keyopt rsa_mgf1_md:{mask}"));
        judged(&token).exits(3).says("stamp-untrusted").says("RSA-PSS with two different hashes");
    }

    let issue = "openssl req -x509 -nodes -days 1 -config /dev/null -CA middle.pem -CAkey middle.key \
        -addext extendedKeyUsage=critical,timeStamping";
    let chained = "-newkey rsa:2048 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest";
    for (name, options) in [("chained", chained), ("only", "-newkey rsa-pss")] {
        authority
            .home
            .shell(&format!("{issue} {options} -subj /CN={name} -keyout {name}.key -out {name}.pem"))
            .exits(0);
    }
    // The claim must be no older than these certificates.
    stamp(&home, &authority.url()).exits(0);
    authority.home.write("token", home.read(TOKEN));
    judged(&pss("chained", "")).exits(0).says("by CN=chained");
    judged(&pss("only", "")).exits(3).says("stamp-untrusted").says("a key that is only for RSA-PSS");
}

#[test]
#[ignore = "needs openssl"]
fn only_a_time_stamping_certificate_under_the_callers_root_counts() {
    let (home, authority, stranger) = (with_set(), Authority::start(P256, "sha256"), Authority::start(P256, "sha256"));
    // The stranger's root has the same name, and comes along in its token.
    stranger.home.shell("cat root.pem >> middle.pem").exits(0);
    stamp(&home, &stranger.url()).exits(0);
    verify(&home, &["set", "--tsa", &authority.root()]).exits(3).says("stamp-untrusted").says("1 earlier stamp");

    // A true token's claim, signed again by others who hold a certificate under that root.
    for (uses, exit) in [("critical,timeStamping", 0), ("critical,serverAuth", 3), ("timeStamping", 3)] {
        let issue =
            "openssl req -x509 -days 2 -key own.key -subj /CN=Other -CA middle.pem -CAkey middle.key -config /dev/null";
        authority.home.shell(&format!("{issue} -addext extendedKeyUsage={uses} -out other.pem")).exits(0);
        stamp(&home, &authority.url()).exits(0);
        authority.home.write("token", home.read(TOKEN));
        home.write(TOKEN, signed_again(&authority, "-signer other.pem -inkey own.key"));
        let words = if exit == 0 { "by CN=Other" } else { "not for time stamping alone" };
        verify(&home, &["set", "--tsa", &authority.root()]).exits(exit).says(words);
    }
}

/// An option that ends a key's validity between what has been signed and what will be.
fn retire() -> String {
    let until = Timestamp::now() + SignedDuration::from_secs(1);
    std::thread::sleep(Duration::from_millis(1100));
    format!("valid-before=\"{}\"", until.strftime("%Y%m%d%H%M%SZ"))
}

#[test]
#[ignore = "needs openssl"]
fn a_retired_keys_bundles_stay_good_and_its_later_ones_do_not() {
    let (home, authority) = (with_set(), Authority::start(P256, "sha256"));
    stamp(&home, &authority.url()).exits(0);
    let old = home.text("key.pub");
    home.write("key.pub", format!("old {} {old}", retire()));
    let dated = |path: &str| verify(&home, &[path, "--tsa", &authority.root()]);
    dated("set").exits(0);
    verify(&home, &["set"]).exits(3).says("was trusted only until");

    // The old key goes on signing, and has that stamped.
    home.write("set/late.jsonl", passing());
    stamp(&home, &authority.url()).exits(0);
    home.run(&["redact", "set", "-o", "public"]).exits(0);
    home.run(&["seal", "public", "--timestamp", &authority.url()]).exits(0);
    for folder in ["set", "public"] {
        let report = dated(folder).exits(3).says("was trusted only until").json();
        let verdicts: Vec<_> = results(&report).iter().map(|result| &result["verdict"]).collect();
        assert_eq!(verdicts, ["pass", "unproven", "pass", "unproven"], "{folder}");
        dated(&format!("{folder}/a.jsonl")).exits(0);
    }
    // Nobody can slip a later signature into an earlier stamp.
    home.shell("cd set/SHA256SUMS.stamps; first=$(ls *.txt | head -n 1); cat *.txt > all; mv all $first").exits(0);
    dated("set").exits(3).says("1 earlier stamp");
    dated("set/late.jsonl").exits(3).says("was trusted only until");

    // A list that is signed anew drops the token of the old one.
    home.write("set/README.txt", "Other.");
    seal(&home).exits(0);
    assert!(!home.path(TOKEN).exists());
}

#[test]
#[ignore = "needs openssl"]
fn a_follower_renews_its_stamp_and_outlasts_an_authority_that_is_down() {
    let (home, authority, mut session) = (Home::with_key(), Authority::start(P256, "sha256"), approved("ok"));
    let routes = std::sync::Arc::new(std::sync::Mutex::new(listed_routes(&session)));
    let served = routes.clone();
    let server = Stub::start(move |request| {
        let routes = served.lock().unwrap();
        routes.answer(if request.target.starts_with("/api/v1/sessions?") { "list" } else { &request.target })
    });
    let (url, root) = (authority.url(), authority.root());
    let record = ["record", "--all", "--server", &server.url(), "--key", "key", "-o", "set", "--timestamp", &url];
    let is_dated = || verify(&home, &["set", "--tsa", &root]).code == 0;
    let wait_until = |done: &dyn Fn() -> bool| {
        assert!((0..300).any(|_| {
            std::thread::sleep(Duration::from_millis(100));
            done()
        }));
    };

    authority.is_down.store(true, Ordering::SeqCst);
    home.run(&record).exits(2).says("503");
    verify(&home, &["set"]).exits(0);
    let mut command = home.command(&record);
    command.args(["--follow", "--interval", "0.1", "--timestamp-interval", "0.2"]).stderr(std::process::Stdio::null());
    let follower = Running(command.spawn().unwrap());
    wait_until(&|| authority.requests() > 2);
    authority.is_down.store(false, Ordering::SeqCst);
    wait_until(&is_dated);

    let first = home.read(TOKEN);
    *routes.lock().unwrap() = listed_routes(session.turn([message("Thanks.")]).say("Any time.").done());
    wait_until(&|| home.read(TOKEN) != first && is_dated());
    drop(follower);
    home.run(&record).exits(0).says("Time-stamped at");
    assert!(is_dated());
}

struct Running(std::process::Child);

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

/// A session's routes, with a list of sessions that has it under `list`.
fn listed_routes(session: &Session) -> support::http::Routes {
    let mut routes = session.routes();
    let own =
        routes.0.iter().find(|(path, _)| path.strip_prefix("/api/v1/sessions/").is_some_and(|id| !id.contains('/')));
    let mut own = serde_json::from_str::<Value>(&own.unwrap().1.1).unwrap()["data"].take();
    own["updated_at"] = format!("{:.3}", session.now).into();
    routes.0.insert("list".into(), (200, json!({"data": [own], "pagination": {}}).to_string()));
    routes
}

#[test]
#[ignore = "needs the test data of the sigstore-tsa crate, at REAL_TIME_STAMPS"]
fn tokens_of_real_authorities_verify_and_altered_ones_do_not() {
    use base64::Engine as _;
    use proofmark::StampError::{Altered, OtherData};
    let folder = std::path::PathBuf::from(std::env::var("REAL_TIME_STAMPS").expect("REAL_TIME_STAMPS"));
    let read = |name: &str| serde_json::from_slice::<Value>(&std::fs::read(folder.join(name)).unwrap()).unwrap();
    let bytes = |value: &Value| base64::prelude::BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap();
    for (bundle, root, signature, time) in [
        ("valid_bundle.json", "valid_trusted_root.json", "/messageSignature/signature", "2025-08-06T18:51:36Z"),
        (
            "github_sha384_bundle.json",
            "github_trusted_root.json",
            "/dsseEnvelope/signatures/0/sig",
            "2026-03-02T09:52:15Z",
        ),
    ] {
        let (bundle, root) = (read(bundle), read(root));
        let chains = root["timestampAuthorities"].as_array().unwrap().iter();
        let pem = |own: &Value| {
            format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", own["rawBytes"].as_str().unwrap())
        };
        let pem: String =
            chains.flat_map(|own| own["certChain"]["certificates"].as_array().unwrap()).map(pem).collect();
        let roots = proofmark::Roots::parse(pem.as_bytes()).unwrap();
        let mut token = bytes(
            &bundle["verificationMaterial"]["timestampVerificationData"]["rfc3161Timestamps"][0]["signedTimestamp"],
        );
        let data = bytes(bundle.pointer(signature).unwrap());
        assert_eq!(roots.check(&token, &data).unwrap().time.to_string(), time);
        assert_eq!(roots.check(&token, &data[1..]), Err(OtherData));
        *token.last_mut().unwrap() ^= 1;
        assert_eq!(roots.check(&token, &data), Err(Altered));
    }
}

#[test]
#[ignore = "needs openssl"]
fn a_leavers_approvals_stay_good_and_later_ones_do_not() {
    let (home, authority) = (Home::with_key(), Authority::start(P256, "sha256"));
    let (early, late) = (("inventory/set_stock", "bolts"), ("inventory/set_stock", "nuts"));
    home.write("set/a.jsonl", signed_by_ann(&[early]));
    stamp(&home, &authority.url()).exits(0);
    home.write("policy.toml", format!("[approvers]\nkeys = ['ann {} {}']", retire(), ANN.public_line().unwrap()));
    let dated = |path| verify(&home, &[path, "--policy", "policy.toml", "--tsa", &authority.root()]);
    dated("set").exits(0).says("signed the allow");
    verify(&home, &["set", "--policy", "policy.toml"]).exits(3).says("was trusted only until");

    // The session goes on, and is recorded, stamped and published again.
    home.write("set/a.jsonl", signed_by_ann(&[early, late]));
    stamp(&home, &authority.url()).exits(0);
    home.run(&["redact", "set", "-o", "public", "--policy", "policy.toml"]).exits(0);
    home.run(&["seal", "public", "--key", "key", "--timestamp", &authority.url()]).exits(0);
    for folder in ["set", "public"] {
        let ran = dated(folder).exits(3).says("was trusted only until").says("signed the allow");
        assert_eq!(ran.codes(), ["approver-signature-missing"]);
        assert_eq!(results(&ran.json())[0]["findings"][0]["turn"], "turn2");
    }
}
