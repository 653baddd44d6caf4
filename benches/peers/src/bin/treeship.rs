//! treeship signs every record, and links each to the one before.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use proofmark_peers::{Lines, Outcome, SEED};
use treeship_core::attestation::{self, Ed25519Signer, Envelope, Verifier};
use treeship_core::statements::{ActionStatement, payload_type};

fn main() -> Outcome {
    proofmark_peers::run(record, verify)
}

fn record(events: Lines, folder: &Path) -> Outcome {
    let signer = Ed25519Signer::from_bytes("key", &SEED)?;
    let mut out = BufWriter::new(File::create(folder.join("log.jsonl"))?);
    let mut parent = None;
    for event in events {
        let mut statement = ActionStatement::new("agent://bench", "event");
        (statement.meta, statement.parent_id) = (Some(serde_json::from_str(&event?)?), parent);
        let signed = attestation::sign(&payload_type("action"), &statement, &signer)?;
        out.write_all(&signed.envelope.to_json()?)?;
        out.write_all(b"\n")?;
        parent = Some(signed.artifact_id);
    }
    Ok(out.flush()?)
}

fn verify(folder: &Path) -> Outcome {
    let verifier = Verifier::from_signer(&Ed25519Signer::from_bytes("key", &SEED)?);
    let mut parent = None;
    for line in proofmark_peers::lines(folder.join("log.jsonl"))? {
        let envelope = Envelope::from_json(line?.as_bytes())?;
        let verified = verifier.verify(&envelope)?;
        if envelope.unmarshal_statement::<ActionStatement>()?.parent_id != parent {
            return Err("broken chain".into());
        }
        parent = Some(verified.artifact_id);
    }
    Ok(())
}
