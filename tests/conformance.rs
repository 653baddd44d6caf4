//! The frozen bundles in `tests/conformance`, and agreement with the verifier in `tests/independent`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::support;
use crate::support::captures::Capture;
use crate::support::home::{Home, Ran};
use proofmark::internals::bundle;
use proofmark::internals::trust::Purpose;
use proofmark::{ReadError, Trust};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

/// The layers that `verify.py` checks, and in which anything but a pass means that the bundle is refused.
const INTEGRITY_LAYERS: [&str; 4] = ["lines", "chain", "parts", "seal"];

/// A row of `expected.tsv`.
struct Case {
    file: String,
    verdict: String,
    codes: String,
    layer: String,
}

/// What chain, parts and seal alone say of a bundle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Trusted,
    Stranger,
    Refused,
}

fn suite(file: &str) -> PathBuf {
    support::project("tests/conformance").join(file)
}

fn read(file: &str) -> Vec<u8> {
    std::fs::read(suite(file)).unwrap()
}

fn cases() -> Vec<Case> {
    let case = |row: &str| {
        let fields: Vec<_> = row.split('\t').map(String::from).collect();
        let [file, verdict, codes, layer, _why] = fields.try_into().unwrap();
        Case { file, verdict, codes, layer }
    };
    String::from_utf8(read("expected.tsv")).unwrap().lines().skip(1).map(case).collect()
}

#[test]
fn each_bundle_gets_its_verdict_and_its_codes() {
    let (home, trust) = (Home::new(), suite("allowed_signers"));
    for Case { file, verdict, codes, .. } in cases() {
        let ran = Ran::of(home.command(&["verify", "--format", "json", "--trust"]).arg(&trust).arg(suite(&file)));
        let report = ran.json();
        let found: BTreeSet<_> = support::codes_of(&report["results"][0]).collect();
        let wanted = codes.split(' ').filter(|code| *code != "-").collect();
        assert_eq!((report["verdict"].as_str().unwrap(), found), (verdict.as_str(), wanted), "{file}");
        assert_eq!(["pass", "fail", "error", "unproven"][ran.code as usize], verdict, "{file}");
    }
}

#[test]
fn every_file_is_listed_once_under_its_layer() {
    let files = walkdir::WalkDir::new(suite("")).into_iter().map(Result::unwrap);
    let mut present: Vec<_> = files.filter(|file| !file.file_type().is_dir()).map(|file| file.into_path()).collect();
    let mut listed = ["README.md", "allowed_signers", "expected.tsv"].map(suite).to_vec();
    for case in cases() {
        assert!(case.file.starts_with(&format!("{}/", case.layer)), "{}", case.file);
        listed.push(suite(&case.file));
    }
    present.sort();
    listed.sort();
    assert_eq!(present, listed);
}

#[test]
fn every_integrity_finding_has_a_bundle() {
    let cases = cases();
    for code in bundle::CODES {
        assert!(cases.iter().any(|case| case.codes == code.name), "{}", code.name);
    }
}

#[test]
#[ignore = "needs ssh-keygen, and python3 with rfc8785"]
fn the_second_verifier_agrees_on_the_suite() {
    let cases = cases();
    let bundles: Vec<_> = cases.iter().map(|case| read(&case.file)).collect();
    for (case, theirs) in cases.iter().zip(second_opinions(&bundles)) {
        let wanted = match case.layer.as_str() {
            layer if case.verdict != "pass" && INTEGRITY_LAYERS.contains(&layer) => Standing::Refused,
            "trust" if case.verdict != "pass" => Standing::Stranger,
            _ => Standing::Trusted,
        };
        assert_eq!(theirs, wanted, "{}", case.file);
    }
}

#[test]
#[ignore = "needs ssh-keygen, and python3 with rfc8785"]
fn the_second_verifier_accepts_every_capture() {
    let bundles: Vec<_> = Capture::all().iter().filter_map(|capture| capture.try_bundle().ok()).collect();
    // One capture is of a deleted session.
    assert_eq!(second_opinions(&bundles), vec![Standing::Trusted; Capture::all().len() - 1]);
}

#[test]
#[ignore = "needs ssh-keygen, and python3 with rfc8785"]
fn the_second_verifier_agrees_on_random_alterations() {
    let originals = [
        "lines/minimal.jsonl",
        "lines/canonical-values.jsonl",
        "parts/verbatim.jsonl",
        "trust/stranger.jsonl",
        "session/ungated-write-withheld.jsonl",
        "session/recorded.jsonl",
    ]
    .map(read);
    let mut random = Xoshiro256PlusPlus::seed_from_u64(8790);
    let bundles: Vec<_> = originals.iter().cycle().take(3000).map(|original| altered(original, &mut random)).collect();
    let (trust, theirs) = (Trust::parse(&allowed_signers()).unwrap(), second_opinions(&bundles));
    for (bundle, theirs) in bundles.iter().zip(&theirs) {
        let ours = match bundle::read(bundle.as_slice(), |_| Ok(())) {
            Ok(intact) => trust
                .name_of(intact.signer(), Purpose::Seal, jiff::Timestamp::now())
                .map_or(Standing::Stranger, |_| Standing::Trusted),
            Err(ReadError::Broken(_) | ReadError::Unreadable(_)) => Standing::Refused,
        };
        assert_eq!(ours, *theirs, "{}", String::from_utf8_lossy(bundle));
    }
    assert_eq!(theirs.into_iter().collect::<BTreeSet<_>>().len(), 3, "some standing never came up");
}

/// One change to one line. Withholding a part is among them, and leaves the bundle intact.
fn altered(bundle: &[u8], random: &mut Xoshiro256PlusPlus) -> Vec<u8> {
    const INSERTS: &[u8] = b" \t\r\n\\\"0-.e,:[]{}";
    let mut lines: Vec<_> = bundle.split_inclusive(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect();
    let [line, other] = [(); 2].map(|()| random.random_range(0..lines.len()));
    let at = random.random_range(0..lines[line].len());
    match random.random_range(0..10) {
        0 => drop(lines.remove(line)),
        1 => lines.insert(other, lines[line].clone()),
        2 => lines.swap(line, other),
        3 => lines = [&lines[..line], &[lines[line][..at].to_vec()]].concat(),
        4 => drop(lines[line].remove(at)),
        5 => lines[line].insert(at, INSERTS[random.random_range(0..INSERTS.len())]),
        6 => {
            let mut value: Value = serde_json::from_slice(&lines[line]).unwrap();
            if let Some(open) = value.get_mut("open").and_then(Value::as_array_mut).filter(|open| !open.is_empty()) {
                let part = at % open.len();
                open[part] = Value::Null;
            }
            lines[line] = (proofmark::internals::json::canonical(&value).unwrap() + "\n").into_bytes();
        }
        _ => lines[line][at] ^= 1 << random.random_range(0..8),
    }
    lines.concat()
}

/// The suite's keys, and the one that seals the captures.
fn allowed_signers() -> String {
    format!("{}tester {}\n", String::from_utf8(read("allowed_signers")).unwrap(), support::KEY.public_line().unwrap())
}

/// What `verify.py` says of each bundle.
fn second_opinions(bundles: &[Vec<u8>]) -> Vec<Standing> {
    let home = Home::new();
    home.write("allowed_signers", allowed_signers());
    // Not `Home::program`: Python may need the caller's environment to find its packages.
    let mut python = std::process::Command::new("python3");
    python.current_dir(home.root()).arg(support::project("tests/independent/verify.py")).arg("allowed_signers");
    for (index, bundle) in bundles.iter().enumerate() {
        home.write(&index.to_string(), bundle);
        python.arg(index.to_string());
    }
    let ran = Ran::of(&mut python);
    assert_eq!((ran.stderr.as_str(), ran.stdout.lines().count()), ("", bundles.len()));
    let standing = |line: &str| match line.split('\t').next() {
        Some("trusted") => Standing::Trusted,
        Some("stranger") => Standing::Stranger,
        Some("altered" | "unreadable") => Standing::Refused,
        _ => panic!("verify.py printed {line}"),
    };
    ran.stdout.lines().map(standing).collect()
}
