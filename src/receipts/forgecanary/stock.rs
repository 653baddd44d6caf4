//! ForgeCanary's stock fixture, and the hashes that it lets us rebuild.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::codes::NOT_STOCK;
use super::receipt::{CanaryDecision, CanaryJob, CanaryReceipt};
use crate::finding::{Check, Judgement};
use crate::json::{self, Digest};
use crate::receipts::shape::{Hex, unless};

pub const ACTIVATE: &str = "activate_compatibility_adapter";
pub const ADAPTER: &str = "explicit-fefo-v1";
pub const SCOPE: &str = "reserve_inventory:perishable-default";

/// Of `reserve_inventory`'s input schema, as the pinned libraries generate it.
const SCHEMA_SHA256: &str = "c2fca746662edaa15b961da32d11c112232d4fc69a363d190dba89c574cd0d8b";

/// ForgeCanary's client gives up after two minutes, so an activation is no older than this at `decisionAt`.
const ACTIVATION_WINDOW_MS: i64 = 120_000;

/// Id, SKU, quantity, and whether it is perishable.
pub const ORDERS: [(&str, &str, i64, bool); 6] = [
    ("FC-1001", "COLD-A", 4, true),
    ("FC-1002", "DRY-B", 2, false),
    ("FC-1003", "DRY-C", 5, false),
    ("FC-1004", "DRY-D", 1, false),
    ("FC-1005", "DRY-E", 3, false),
    ("FC-1006", "DRY-F", 6, false),
];

/// Id, SKU, expiry, unit cost in cents, and stock.
const LOTS: [(&str, &str, &str, i64, i64); 7] = [
    ("LOT-COLD-EARLY", "COLD-A", "2026-09-05", 1240, 20),
    ("LOT-COLD-CHEAP", "COLD-A", "2026-12-01", 810, 20),
    ("LOT-DRY-B", "DRY-B", "2028-01-01", 500, 50),
    ("LOT-DRY-C", "DRY-C", "2028-01-01", 500, 50),
    ("LOT-DRY-D", "DRY-D", "2028-01-01", 500, 50),
    ("LOT-DRY-E", "DRY-E", "2028-01-01", 500, 50),
    ("LOT-DRY-F", "DRY-F", "2028-01-01", 500, 50),
];

pub fn check(receipt: &CanaryReceipt, judgement: &mut Judgement) {
    let CanaryReceipt { schema, jobs, approval_history: history, approval, .. } = receipt;
    let rows = jobs
        .iter()
        .map(|job| json!({"orderId": job.order_id, "protocolEqual": job.protocol_equal, "oracle": oracle(job)}));
    let evidence = Hex::of_canonical(&json!({"schema": schema, "jobs": rows.collect::<Value>()}));
    let (inactive, inventory) = (Hex::of_canonical(&adapter(None)), Hex::of_canonical(&inventory(jobs)));
    let stock_schemas = [&schema.v1_hash, &schema.v2_hash].map(|hash| &**hash == SCHEMA_SHA256);
    let claims = [
        (
            history.iter().all(|decision| decision.evidence_hash() == &*evidence),
            "evidence hash is not that of its jobs and schemas",
        ),
        (stock_schemas.contains(&true), "schema hashes are not the stock tool's"),
        (
            history.iter().all(|decision| decision.adapter_state_hash_before == inactive),
            "adapter did not start from the stock state",
        ),
        (
            history.iter().all(|decision| decision.candidate_state_hash_before == inventory),
            "candidate state is not what its jobs leave of the stock inventory",
        ),
        (
            !receipt.is_approved() || was_activated(approval),
            "adapter state after the allow is not that of the approved activation",
        ),
    ];
    judgement.ran(Check::Values, unless(&NOT_STOCK, "the receipt's", claims));
}

/// The whole result of the oracle, of which a job keeps a part. Its texts are hashed.
fn oracle(job: &CanaryJob) -> Value {
    let invariant = match job.expected_lot_id {
        Some(_) => "Perishable inventory must be allocated from the earliest-expiring eligible lot (FEFO).",
        None => "The reservation must exist for the exact ordered quantity.",
    };
    let reason = match &job.candidate_lot_id {
        _ if job.candidate_passed => "Independent external-state invariant passed.".to_owned(),
        None => "No reservation exists.".to_owned(),
        Some(lot) => {
            format!("Reservation used {lot}; expected {}.", job.expected_lot_id.as_deref().unwrap_or("a valid lot"))
        }
    };
    json!({
        "orderId": job.order_id, "passed": job.candidate_passed, "expectedLotId": job.expected_lot_id,
        "actualLotId": job.candidate_lot_id, "invariant": invariant, "reason": reason,
        "reservationId": job.candidate_lot_id.as_ref().map(|_| format!("RSV-{}", job.order_id)),
    })
}

/// The candidate's state after its replays.
fn inventory(jobs: &[CanaryJob]) -> Value {
    let lot_of = |order: &str| jobs.iter().find(|job| job.order_id == order)?.candidate_lot_id.as_deref();
    let orders = ORDERS.map(
        |(id, sku, quantity, perishable)| json!({"id": id, "sku": sku, "quantity": quantity, "perishable": perishable}),
    );
    let lots = LOTS.map(|(id, sku, expires, cost, stock)| {
        let reserved: i64 = ORDERS.iter().filter(|order| lot_of(order.0) == Some(id)).map(|order| order.2).sum();
        json!({"id": id, "sku": sku, "expiresOn": expires, "unitCostCents": cost, "available": stock - reserved})
    });
    let reservations = ORDERS.iter().filter_map(|(id, sku, quantity, _)| {
        let lot = lot_of(id)?;
        Some(json!({"id": format!("RSV-{id}"), "orderId": id, "sku": sku, "quantity": quantity, "lotId": lot, "appliedPolicy": "lowest_cost"}))
    });
    json!({"orders": orders, "lots": lots, "reservations": reservations.collect::<Value>()})
}

/// The adapter's state after this activation or before any, but for the time.
fn adapter(activation: Option<&CanaryDecision>) -> Value {
    let argument = |name: &str| activation.map(|decision| &decision.arguments[name]);
    json!({
        "activatedAt": null, "active": activation.is_some(), "adapterId": argument("adapter_id"), "scope": argument("scope"),
        "approvedEvidenceHash": argument("evidence_receipt_hash"), "candidateSchemaHash": argument("candidate_schema_hash"),
    })
}

/// The receipt leaves out the time of activation, so each millisecond is tried.
fn was_activated(decision: &CanaryDecision) -> bool {
    const START: &str = r#"{"activatedAt":"#;
    let state = json::canonical(&adapter(Some(decision))).unwrap_or_default();
    let rest = state.strip_prefix(START).and_then(|rest| rest.strip_prefix("null")).unwrap_or_default();
    // Arguments of any other length have failed already, and must not be hashed so many times.
    rest.len() < 512
        && (0..=ACTIVATION_WINDOW_MS)
            .filter_map(|earlier| decision.decision_at.checked_sub(SignedDuration::from_millis(earlier)).ok())
            .any(|time| Digest::of(format!("{START}\"{time:.3}\"{rest}")).is_spelt(&decision.adapter_state_hash_after))
}
