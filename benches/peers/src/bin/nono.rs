//! nono has no field for arbitrary JSON, so each event travels as the URL of a log entry.

use std::fs;
use std::path::Path;

use nono::supervisor::UrlOpenRequest;
use nono::undo::SessionMetadata;
use nono::{ScrubPolicy, audit, trust};
use proofmark_peers::{Lines, Outcome};

fn main() -> Outcome {
    proofmark_peers::run(record, verify)
}

fn record(events: Lines, folder: &Path) -> Outcome {
    let mut recorder = audit::AuditRecorder::new(folder.to_owned())?;
    for event in events {
        let request = UrlOpenRequest { request_id: "r".into(), url: event?, child_pid: 1, session_id: "s".into() };
        recorder.record_open_url(request, true, None)?;
    }
    let mut metadata: SessionMetadata = serde_json::from_value(serde_json::json!({
        "session_id": "s", "started": "2027-01-01T12:00:00Z", "command": ["agent"], "tracked_paths": [],
        "snapshot_count": 0, "merkle_roots": [],
    }))?;
    (metadata.audit_event_count, metadata.audit_integrity) = (recorder.event_count(), recorder.finalize());
    let key = trust::generate_signing_key()?;
    let public = trust::export_public_key(&key)?;
    let (id, policy) = (trust::key_id_hex(&key)?, ScrubPolicy::secure_default());
    let (bundle, summary) = audit::sign_audit_attestation_bundle(&metadata, &key, &id, &public.to_base64(), &policy)?;
    metadata.audit_attestation = Some(summary);
    fs::write(folder.join("bundle.json"), bundle)?;
    fs::write(folder.join("key.der"), public.as_bytes())?;
    Ok(fs::write(folder.join("session.json"), serde_json::to_vec(&metadata)?)?)
}

fn verify(folder: &Path) -> Outcome {
    let metadata: SessionMetadata = serde_json::from_slice(&fs::read(folder.join("session.json"))?)?;
    let log = audit::verify_audit_log(folder, metadata.audit_integrity.as_ref())?;
    let (path, key) = (folder.join("bundle.json"), fs::read(folder.join("key.der"))?);
    let signed = audit::verify_audit_attestation_bundle(&trust::load_bundle(&path)?, &path, &metadata, Some(&key))?;
    let sound =
        log.records_verified && log.event_count_matches && signed.signature_verified && signed.merkle_root_matches;
    if sound && signed.expected_public_key_matches == Some(true) { Ok(()) } else { Err("not verified".into()) }
}
