//! Signatures, trust files and the origin check.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use proofmark::internals::trust::{Distrust, Purpose, SignatureError, signer_of};
use proofmark::{SigningKey, Trust};
use ssh_key::{Algorithm, HashAlg, LineEnding, SshSig};

use crate::support::KEY;
use crate::support::captures::Capture;
use crate::support::home::Home;

fn bare_key() -> String {
    KEY.public_line().unwrap().trim_end_matches(" tester").to_owned()
}

fn name_at(file: &str, now: &str) -> Result<String, Distrust> {
    Trust::parse(&file.replace("KEY", &bare_key()))
        .unwrap()
        .name_of(KEY.public(), Purpose::Seal, now.parse().unwrap())
        .map(String::from)
}

const NOW: &str = "2027-06-01T12:00:00Z";

#[test]
fn both_forms_of_trust_file_name_the_signer() {
    let fingerprint = ssh_key::PublicKey::from_openssh(&bare_key()).unwrap().fingerprint(HashAlg::Sha256).to_string();
    let cases = [
        ("KEY", fingerprint.as_str()),
        ("KEY release team", "release team"),
        ("# old line endings\rKEY first\r", "first"),
        ("# who\n\n  release@example.com\tKEY comment\r\n", "release@example.com"),
        ("\"release team\" NAMESPACES=\"file,proofmark-*\" KEY", "release team"),
        ("ann,!bob,bob,*@corp KEY", "ann,*@corp"),
        ("me valid-before=\"20990101utc\" KEY", "me"),
        ("old valid-before=\"20200101Z\" KEY\nnew KEY", "new"),
    ];
    for (file, name) in cases {
        assert_eq!(name_at(file, NOW).as_deref(), Ok(name), "{file}");
    }
}

#[test]
fn every_option_is_honoured() {
    for list in ["file", "*,!proofmark-seal", "proofmark.seal", "proofmark-sea", "", "!other"] {
        assert_eq!(
            name_at(&format!("me namespaces=\"{list}\" KEY"), NOW),
            Err(Distrust::Namespace("proofmark-seal".into())),
            "{list}"
        );
    }
    assert!(name_at("me namespaces=\"proofmark-sea?,!file\" KEY", NOW).is_ok());
    let window = "me valid-after=\"202706011200Z\",valid-before=\"20270601120030Z\" KEY";
    let time = |text: &str| text.parse::<Timestamp>().unwrap();
    assert_eq!(name_at(window, "2027-06-01T11:59:59Z"), Err(Distrust::NotYet(time(NOW))));
    assert!(name_at(window, NOW).is_ok() && name_at(window, "2027-06-01T12:00:30Z").is_ok());
    assert_eq!(name_at(window, "2027-06-01T12:00:31Z"), Err(Distrust::Expired(time("2027-06-01T12:00:30Z"))));
}

/// The identity point, for which any message has a signature.
const WEAK: [u8; 32] = {
    let mut point = [0; 32];
    point[0] = 1;
    point
};

#[test]
fn a_line_that_cannot_be_used_vouches_for_nothing_and_spoils_nothing() {
    let weak = BASE64_STANDARD.encode([b"\0\0\0\x0bssh-ed25519\0\0\0\x20", &WEAK[..]].concat());
    let cases = [
        ("me cert-authority KEY", "line 1: the option cert-authority is not supported"),
        ("#\nme no-touch-required KEY", "line 2: the option no-touch-required"),
        ("valid-before=20200101 KEY", "before any name"),
        ("from=\"10.0.0.1\" KEY", "before any name"),
        ("me KEY valid-before=\"20200101\"", "after the key"),
        ("me namespaces=\"a\",namespaces=\"b\" KEY", "twice"),
        ("me valid-after=\"2027\" KEY", "not a time"),
        ("me valid-after=\"20271340\" KEY", "not a time"),
        ("me namespaces=\"a\" valid-before=\"20200101\" KEY", "where a comma should"),
        ("@revoked me KEY", "not supported"),
        ("# nothing", "no key"),
        ("!me KEY", "negated"),
        ("me,!m* KEY", "negated"),
        ("me ssh-ed25519 AAAA", "no public key"),
        (&format!("ssh-ed25519 {weak}"), "weak"),
    ];
    let other = SigningKey::generate("other").unwrap().public_line().unwrap();
    for (file, words) in cases {
        let error = Trust::parse(&file.replace("KEY", &bare_key())).unwrap_err();
        assert!(error.message.contains(words), "{file}: {error}");
        assert_eq!(name_at(&format!("{file}\nsound KEY"), NOW).as_deref(), Ok("sound"), "{file}");
        match name_at(&format!("{file}\n{other}"), NOW) {
            Err(Distrust::Unusable(why)) => assert!(why.contains(words), "{file}: {why}"),
            refusal => assert!(refusal == Err(Distrust::Unknown) && !file.contains("KEY"), "{file}"),
        }
    }
    assert!(Trust::parse(&KEY.to_openssh().unwrap()).unwrap_err().message.contains("private key"));
}

fn armoured(key: [u8; 32], signature: &[u8]) -> String {
    let key = ssh_key::public::Ed25519PublicKey(key).into();
    let signature = ssh_key::Signature::new(Algorithm::Ed25519, signature).unwrap();
    SshSig::new(key, "proofmark-seal", HashAlg::Sha512, signature).unwrap().to_pem(LineEnding::LF).unwrap()
}

#[test]
fn verification_is_strict() {
    let good = KEY.sign(Purpose::Seal, b"message").unwrap();
    assert_eq!(signer_of(&good, Purpose::Seal, b"message"), Ok(KEY.public()));
    assert_eq!(signer_of(&good, Purpose::Seal, b"massage"), Err(SignatureError::Invalid));
    assert_eq!(signer_of(&good.replace('\n', "\r\n"), Purpose::Seal, b"message"), Err(SignatureError::Malformed));
    for other in [Purpose::File, Purpose::Approval, Purpose::Comparison] {
        assert!(matches!(signer_of(&good, other, b"message"), Err(SignatureError::OtherPurpose { .. })));
    }

    let signature = SshSig::from_pem(&good).unwrap().signature_bytes().to_vec();
    let stranger = SigningKey::generate("").unwrap();
    // Adding the group's order to S gives a second spelling of the same signature.
    let order = const_hex::decode("edd3f55c1a631258d69cf7a2def9de1400000000000000000000000000000010").unwrap();
    let (mut unreduced, mut carry) = (signature.clone(), 0);
    for (byte, addend) in unreduced[32..].iter_mut().zip(order) {
        let sum = u16::from(*byte) + u16::from(addend) + carry;
        (*byte, carry) = (sum as u8, sum >> 8);
    }
    let forgeries = [
        armoured(WEAK, &[WEAK, [0; 32]].concat()),
        armoured(*stranger.public().ed25519().unwrap(), &signature),
        armoured(*KEY.public().ed25519().unwrap(), &unreduced),
    ];
    for forgery in forgeries {
        assert_eq!(signer_of(&forgery, Purpose::Seal, b"message"), Err(SignatureError::Invalid));
    }
}

#[test]
fn a_key_whose_halves_do_not_match_never_signs() {
    let mut bytes = ssh_key::PrivateKey::from_openssh(KEY.to_openssh().unwrap().as_str())
        .unwrap()
        .key_data()
        .ed25519()
        .unwrap()
        .clone();
    bytes.public = ssh_key::public::Ed25519PublicKey(*SigningKey::generate("").unwrap().public().ed25519().unwrap());
    let text = ssh_key::PrivateKey::from(bytes).to_openssh(LineEnding::LF).unwrap();
    assert!(SigningKey::from_openssh(&text, || unreachable!()).is_err());
}

#[test]
fn only_the_caller_decides_who_is_trusted() {
    let home = Home::new();
    home.write("in/bundle.jsonl", Capture::load("write-approved").bundle());
    // Neither the key in the seal nor any file beside the evidence may vouch for it.
    for name in ["in/allowed_signers", "in/bundle.jsonl.pub", "allowed_signers", "key.pub"] {
        home.write(name, KEY.public_line().unwrap());
    }
    home.write("in/policy.toml", "[tools]\nforbid = [\"*/*\"]");
    home.write("stranger.pub", SigningKey::generate("stranger").unwrap().public_line().unwrap());
    home.write("expired", format!("me valid-before=\"20200101\" {}", bare_key()));
    let verify = |options: &[&str]| home.run(&[&["verify", "in/bundle.jsonl"], options].concat());

    let report = verify(&["--format", "json"]).exits(3).says("signer-untrusted").json();
    assert_eq!(
        [&report["results"][0]["checks"]["integrity"], &report["results"][0]["checks"]["origin"]],
        ["pass", "unproven"]
    );
    verify(&["--trust", "stranger.pub"]).exits(3).says("signer-untrusted").says("by some other road");
    verify(&["--trust", "expired"]).exits(3).says("was trusted only until").says("change its options");
    verify(&["--trust", "key.pub"]).exits(0).says("sealed by tester");
    verify(&["--trust", "missing.pub"]).exits(2).says("cannot read missing.pub");
    verify(&["--allow-unsigned"]).exits(0).says("waived");
    assert!(verify(&["--allow-unsigned", "--format", "json"]).json()["results"][0]["checks"].get("origin").is_none());
    verify(&["--allow-unsigned", "--trust", "key.pub"]).exits(2).says("cannot be used with");
}
