//! The three cards that the vault draws, rebuilt from the receipt and the candidate.

use super::contract::{AUDIENCE, PURPOSE};
use super::parts::{Candidate, Receipt};
use crate::json::{self, Json};

pub struct Cards {
    pub clearance: String,
    pub receipt: String,
    pub chart: String,
}

impl Cards {
    /// The candidate has met the contract, so only the receipt's id can hold anything to escape.
    pub fn of(receipt: &Receipt, candidate: &Candidate<'_>, suppressed: f64) -> Self {
        let Receipt { query, contract_hash, output_hash, dataset_version, policy_version, .. } = receipt;
        let id =
            receipt.id.replace('\\', r"\\").replace('"', "\\\"").replace(|char: char| char.is_ascii_control(), " ");
        let number = |number: f64| json::canonical(&number).unwrap_or_default();
        let label = |row: Json<'_>| {
            let values: Vec<_> = candidate.dimensions.iter().filter_map(|dimension| row.text(dimension)).collect();
            format!("\"{}\"", values.join(" · "))
        };
        let rows = candidate.json.list("rows");
        let values = rows.clone().filter_map(|row| row.get(&candidate.metric)?.as_f64()).map(number);
        let note = format!(
            "note = TextContent(\"{} finest-granularity aggregate cells suppressed inside the vault (k >= 3)\", \"small\")\n",
            number(suppressed)
        );
        let [clearance, receipt, chart] = [
            format!(
                include_str!("clearance.txt"),
                purpose = PURPOSE,
                audience = AUDIENCE,
                query = query,
                contract_hash = contract_hash,
                output_hash = output_hash,
                suppressed = number(suppressed),
            ),
            format!(
                include_str!("receipt.txt"),
                id = id,
                query = query,
                contract_hash = contract_hash,
                output_hash = output_hash,
                dataset_version = dataset_version,
                policy_version = policy_version,
            ),
            format!(
                include_str!("chart.txt"),
                id = id,
                metric = candidate.metric,
                dimensions = candidate.dimensions.join(", "),
                labels = rows.map(label).collect::<Vec<_>>().join(", "),
                values = values.collect::<Vec<_>>().join(", "),
                note_name = if suppressed > 0.0 { ", note" } else { "" },
                note = if suppressed > 0.0 { &note } else { "" },
            ),
        ]
        .map(|card| card.lines().collect::<Vec<_>>().join("\n"));
        Self { clearance, receipt, chart }
    }
}
