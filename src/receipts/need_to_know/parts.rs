//! The bundle's sections, each read only once it has the right shape.

use serde_json::Value;

use super::codes::{CANDIDATE_MALFORMED, RECEIPT_MALFORMED};
use crate::json::{Json, Kind};
use crate::receipts::shape::{Checked, all_differ, fault, has_exactly, require, says};

pub const SECTIONS: [&str; 4] = ["receipt", "candidate", "evidence", "events"];

/// The most items that the format allows in a list.
pub const LIST_ITEMS: usize = 10_000;
const RECORD_KEYS: usize = 64;

/// A key or an id is read again for each item that might name it, so a long one would cost its square.
const NAME_BYTES: usize = 512;

pub fn is_record(value: Json<'_>) -> bool {
    let is_short = |name: Json<'_>| name.raw().len() <= NAME_BYTES;
    value.kind() == Kind::Object
        && value.pairs().count() <= RECORD_KEYS
        && value.pairs().all(|(key, own)| is_short(key) && (is_short(own) || !(key.is("id") || key.is("thread_id"))))
        && value.get("__proto__").is_none()
}

/// Whether there is a list, and all its items are `good`.
pub fn is_list_of(value: Option<Json<'_>>, good: impl Fn(Json<'_>) -> bool) -> bool {
    value.is_some_and(|list| list.kind() == Kind::Array && list.items().count() <= LIST_ITEMS && list.items().all(good))
}

pub fn is_safe_id(id: &str) -> bool {
    id.len() <= 128
        && id.starts_with(|first: char| first.is_ascii_alphanumeric())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

fn is_string(value: Json<'_>) -> bool {
    value.kind() == Kind::String
}

fn strings(holder: Json<'_>, key: &str) -> Vec<String> {
    holder.list(key).filter_map(Json::as_str).map(String::from).collect()
}

pub struct Receipt {
    pub id: String,
    pub query: String,
    pub contract_hash: String,
    pub output_hash: String,
    pub dataset_version: String,
    pub policy_version: String,
    pub value: Value,
}

impl Receipt {
    pub fn read(bundle: Json<'_>) -> Checked<Self> {
        const KEYS: [&str; 6] =
            ["receiptId", "queryId", "contractHash", "outputHash", "datasetVersion", "policyVersion"];
        let filled = |receipt: &Json<'_>| KEYS.iter().all(|key| receipt.text(key).is_some_and(|text| !text.is_empty()));
        let receipt = bundle.get("receipt").filter(|receipt| has_exactly(*receipt, &KEYS)).filter(filled);
        let receipt = receipt.ok_or_else(|| {
            fault(
                &RECEIPT_MALFORMED,
                format_args!("receipt must have exactly the non-empty strings {}", KEYS.join(", ")),
            )
        })?;
        let [id, query, contract_hash, output_hash, dataset_version, policy_version] =
            KEYS.map(|key| receipt.text(key).unwrap_or_default().into_owned());
        Ok(Self { id, query, contract_hash, output_hash, dataset_version, policy_version, value: receipt.to_value() })
    }
}

/// The session and the turns that the bundle says it is from.
pub struct Provenance {
    pub session: String,
    pub turns: Vec<String>,
}

impl Provenance {
    pub fn read(bundle: Json<'_>) -> Checked<Self> {
        let check = |holds, otherwise| require(holds, &RECEIPT_MALFORMED, otherwise);
        let evidence = bundle
            .get("evidence")
            .filter(|evidence| has_exactly(*evidence, &["sessionId", "agentType", "turnIds"]))
            .ok_or_else(|| fault(&RECEIPT_MALFORMED, "evidence must have exactly sessionId, agentType and turnIds"))?;
        let (session, turns) =
            (evidence.text("sessionId").unwrap_or_default().into_owned(), strings(evidence, "turnIds"));
        check(is_safe_id(&session), "evidence.sessionId is not an id")?;
        check(says(evidence, "/agentType", "inline"), "evidence.agentType is not inline")?;
        check(
            is_list_of(evidence.get("turnIds"), |id| id.as_str().is_some_and(|id| is_safe_id(&id)))
                && !turns.is_empty()
                && all_differ(&turns),
            "evidence.turnIds is not a non-empty list of distinct ids",
        )?;
        Ok(Self { session, turns })
    }
}

/// The table that was to be released.
pub struct Candidate<'a> {
    pub json: Json<'a>,
    pub columns: Vec<String>,
    pub dimensions: Vec<String>,
    pub metric: String,
}

impl<'a> Candidate<'a> {
    pub fn read(json: Json<'a>) -> Checked<Self> {
        const TEXTS: [&str; 4] = ["purpose", "audience", "datasetVersion", "policyVersion"];
        const OTHERS: [&str; 5] = ["columns", "rows", "minGroupSize", "queryPlan", "provenance"];
        const PLAN: [&str; 5] = ["sourceDataset", "metric", "dimensions", "filters", "joins"];
        const PROVENANCE: [&str; 3] = ["sourceDataset", "datasetVersion", "queryId"];
        let has_texts = |holder: Json<'_>, keys: &[&str]| keys.iter().all(|key| holder.get(key).is_some_and(is_string));
        let plan = json.get("queryPlan").filter(|plan| {
            has_exactly(*plan, &PLAN)
                && has_texts(*plan, &PLAN[..2])
                && is_list_of(plan.get("dimensions"), is_string)
                && PLAN[3..].iter().all(|key| is_list_of(plan.get(key), |_| true))
        });
        let provenance =
            json.get("provenance").filter(|own| has_exactly(*own, &PROVENANCE) && has_texts(*own, &PROVENANCE));
        for (holds, what) in [
            (has_exactly(json, &[&TEXTS[..], &OTHERS].concat()), "the candidate does not have exactly its nine keys"),
            (has_texts(json, &TEXTS), "the candidate's purpose, audience and versions must be strings"),
            (is_list_of(json.get("columns"), is_string), "candidate.columns is not a list of strings"),
            (is_list_of(json.get("rows"), is_record), "candidate.rows is not a list of records"),
            (json.get("minGroupSize").and_then(Json::as_f64).is_some(), "candidate.minGroupSize is not a number"),
            (provenance.is_some(), "candidate.provenance has the wrong shape"),
        ] {
            require(holds, &CANDIDATE_MALFORMED, what)?;
        }
        let plan = plan.ok_or_else(|| fault(&CANDIDATE_MALFORMED, "candidate.queryPlan has the wrong shape"))?;
        let metric = plan.text("metric").unwrap_or_default().into_owned();
        Ok(Self { json, columns: strings(json, "columns"), dimensions: strings(plan, "dimensions"), metric })
    }

    /// What `outputHash` covers: the rows, with only the declared columns.
    pub fn output(&self) -> Value {
        let project = |row: Json<'_>| {
            self.columns.iter().filter_map(|column| Some((column, row.get(column)?.to_value()))).collect::<Value>()
        };
        self.json.list("rows").map(project).collect()
    }

    /// What `contractHash` covers: everything else, with each row's group size.
    pub fn contract(&self) -> Value {
        let sizes = self.json.list("rows").filter_map(|row| row.get("group_size")).map(Json::to_value).collect();
        let kept = self.json.members().filter(|(key, _)| key != "rows").map(|(key, value)| (key, value.to_value()));
        kept.chain([("groupSizes".into(), sizes)]).collect()
    }
}
