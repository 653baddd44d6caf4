//! The verdict as a signed in-toto Statement (v1), in a DSSE envelope, in a Sigstore bundle (v0.3).
//!
//! The signature is plain Ed25519 over `DSSEv1 LEN(type) type LEN(statement) statement`. The statement
//! holds paths, digests, verdicts, codes and acceptances, and none of the evidence's content.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

use super::json::OriginBasis;
use super::{Report, file_of};
use crate::error::{Error, Result};
use crate::finding::Verdict;
use crate::json::{self, Digest};
use crate::sets;
use crate::trust::SigningKey;
use crate::verify::{EvidenceKind, Outcome, Terms};

/// What `cosign verify-blob-attestation` takes after `--type`.
pub const PREDICATE_TYPE: &str = "urn:proofmark:verdict:v1";

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

/// The text of the Sigstore bundle. The results must have been reached with [`Terms::digests`].
pub fn attest(report: &Report, terms: &Terms, key: &SigningKey) -> Result<String> {
    let statement = json::canonical(&statement(report, terms)?)?;
    let signed = format!("DSSEv1 {} {PAYLOAD_TYPE} {} {statement}", PAYLOAD_TYPE.len(), statement.len());
    let hint = BASE64.encode(Digest::of(der(key.ed25519()?)).0);
    // cosign passes over a signature whose id is not the key's OpenSSH fingerprint.
    let key_id = key.public();
    let bundle = json!({
        "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
        "verificationMaterial": {"publicKey": {"hint": hint}},
        "dsseEnvelope": {
            "payloadType": PAYLOAD_TYPE,
            "payload": BASE64.encode(statement),
            "signatures": [{"keyid": key_id, "sig": BASE64.encode(key.sign_bare(signed.as_bytes())?)}],
        },
    });
    Ok(format!("{bundle}\n"))
}

/// The files that a report rests on, which its attestation must not replace.
pub fn files_behind(report: &Report) -> impl Iterator<Item = PathBuf> {
    let read = report.results.iter().map(|outcome| Path::new(&outcome.path));
    read.flat_map(|read| [read.into(), read.join(sets::LIST), read.join(sets::SIGNATURE)])
}

fn statement(report: &Report, terms: &Terms) -> Result<Value> {
    let subject = |outcome: &Outcome| Some(json!({"name": file_of(outcome), "digest": {"sha256": outcome.sha256?}}));
    let subjects: Vec<_> = report.results.iter().filter_map(subject).collect();
    // A pass is never signed for bytes that the statement does not name.
    // What is found of a witness's log, or of files together, is about files that have results of their own.
    let is_file = |outcome: &&Outcome| !matches!(outcome.kind, Some(EvidenceKind::WitnessLog | EvidenceKind::Set));
    let mut files = report.results.iter().filter(is_file);
    let unbound = files.any(|outcome| outcome.sha256.is_none() && outcome.verdict() == Verdict::Pass);
    if subjects.is_empty() || unbound {
        return Err(Error::new("there is no digest of the evidence to bind an attestation to"));
    }
    let mut statement = json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": subjects,
        "predicateType": PREDICATE_TYPE,
        "predicate": {
            "verdict": report.verdict(),
            "tally": report.tally(),
            "policy_sha256": report.policy,
            "verifier": concat!("proofmark ", env!("CARGO_PKG_VERSION")),
            "verified_at": terms.now,
            "results": report.results.iter().map(result).collect::<Vec<_>>(),
        },
    });
    if let Some(filter) = &report.filter {
        statement["predicate"]["filter"] = json!(filter);
    }
    Ok(statement)
}

fn result(outcome: &Outcome) -> Value {
    let mut result = json!({
        "path": file_of(outcome),
        "sha256": outcome.sha256,
        "format": outcome.format,
        "verdict": outcome.verdict(),
        "origin": outcome.origin.as_ref().map(OriginBasis::of),
        "checks": outcome.judgement.statuses(),
        "codes": outcome.judgement.findings().iter().map(|finding| finding.code.name).collect::<BTreeSet<_>>(),
    });
    let accepted = outcome.judgement.accepted().map(
        |finding| json!({"code": finding.code.name, "entries": finding.entries, "accepted": finding.acceptance()}),
    );
    let accepted: Vec<_> = accepted.collect();
    if !accepted.is_empty() {
        result["accepted"] = accepted.into();
    }
    result
}

/// A public key as cosign and OpenSSL read one.
pub fn pem(key: &[u8; 32]) -> String {
    format!("-----BEGIN PUBLIC KEY-----\n{}\n-----END PUBLIC KEY-----\n", BASE64.encode(der(key)))
}

/// The `SubjectPublicKeyInfo` of RFC 8410.
fn der(key: &[u8; 32]) -> Vec<u8> {
    const ED25519: [u8; 12] = [0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00];
    [ED25519.as_slice(), key].concat()
}
