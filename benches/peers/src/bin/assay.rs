//! Assay does the same work as we do: RFC 8785 over structured events, and one signature.

use std::fs;
use std::path::Path;

use assay_evidence::{BundleWriter, EvidenceEvent, VerifyLimits, attestation};
use ed25519_dalek::SigningKey;
use proofmark_peers::{Lines, Outcome, SEED};

fn main() -> Outcome {
    proofmark_peers::run(record, verify)
}

/// Its default stops at 100,000 events.
fn limits() -> VerifyLimits {
    VerifyLimits { max_events: 1_000_000, ..VerifyLimits::default() }
}

fn record(events: Lines, folder: &Path) -> Outcome {
    let mut bundle = Vec::new();
    let mut writer = BundleWriter::new(&mut bundle);
    for (seq, event) in (0..).zip(events) {
        writer.add_event(EvidenceEvent::new(
            "bench.event",
            "urn:bench:agent",
            "run1",
            seq,
            serde_json::from_str(&event?)?,
        ));
    }
    writer.finish()?;
    let statement = attestation::statement_for_bundle_with_limits(&bundle, limits())?;
    let envelope = attestation::sign_statement(&statement, &SigningKey::from_bytes(&SEED))?;
    fs::write(folder.join("envelope.json"), serde_json::to_vec(&envelope)?)?;
    Ok(fs::write(folder.join("bundle.tar.gz"), bundle)?)
}

fn verify(folder: &Path) -> Outcome {
    let envelope = serde_json::from_slice(&fs::read(folder.join("envelope.json"))?)?;
    let (key, bundle) = (SigningKey::from_bytes(&SEED).verifying_key(), fs::read(folder.join("bundle.tar.gz"))?);
    attestation::verify_attestation_for_bundle_with_limits(&envelope, &key, &bundle, limits())?;
    Ok(())
}
