//! The release contract: which tables the vault may release.

use std::collections::BTreeSet;

use regex::regex;

use super::codes::SMALL_GROUP;
use super::parts::Candidate;
use crate::json::Json;
use crate::receipts::shape::{Checked, all_differ, require, says};

pub const PURPOSE: &str = "weekly support trend";
pub const AUDIENCE: &str = "support leadership";
const SOURCE: &str = "support";
const DATASET_VERSION: &str = "support-tickets-v1";
const POLICY_VERSION: &str = "policy-v1";
const SMALLEST_GROUP: f64 = 3.0;
const MOST_COLUMNS: usize = 5;
const MOST_ROWS: usize = 50;
const MOST_DIMENSIONS: usize = 3;

enum Domain {
    /// A dimension.
    OneOf(&'static [&'static str]),
    /// A metric, from zero up.
    UpTo { most: f64, whole: bool },
}

const COLUMNS: [(&str, Domain); 5] = [
    ("week", Domain::OneOf(&["2026-W30", "2026-W31", "2026-W32", "2026-W33"])),
    ("region", Domain::OneOf(&["NA", "EU", "APAC"])),
    ("category", Domain::OneOf(&["billing", "login", "performance"])),
    ("ticket_count", Domain::UpTo { most: 1_000_000.0, whole: true }),
    ("avg_resolution_hours", Domain::UpTo { most: 100_000.0, whole: false }),
];

impl Domain {
    fn of(column: &str) -> Option<&'static Self> {
        COLUMNS.iter().find(|(name, _)| *name == column).map(|(_, domain)| domain)
    }

    fn holds(&self, value: Json<'_>) -> bool {
        match *self {
            Self::OneOf(allowed) => allowed.iter().any(|text| value.is(text)),
            Self::UpTo { most, whole } => {
                if whole { integer(value) } else { value.as_f64() }.is_some_and(|number| (0.0..=most).contains(&number))
            }
        }
    }
}

/// A finite number without a fraction, however it is spelt.
pub fn integer(value: Json<'_>) -> Option<f64> {
    value.as_f64().filter(|number| number.fract() == 0.0)
}

/// The contract's codes for what the candidate breaks, in the contract's order, repeats included.
pub fn breaches(candidate: &Candidate<'_>) -> Vec<&'static str> {
    let Candidate { json, columns, dimensions, metric } = candidate;
    let mut codes = Breaches::default();
    codes.unless(says(*json, "/purpose", PURPOSE), "purpose_not_authorized");
    codes.unless(says(*json, "/audience", AUDIENCE), "audience_not_authorized");
    codes.unless(json.get("minGroupSize").and_then(Json::as_f64) == Some(SMALLEST_GROUP), "min_group_size_mismatch");

    codes.unless(!columns.is_empty(), "no_columns");
    let few_columns = codes.unless(columns.len() <= MOST_COLUMNS, "too_many_columns");
    if few_columns {
        codes.unless(all_differ(columns), "duplicate_column");
        for column in columns {
            codes.unless(Domain::of(column).is_some(), "column_not_allowlisted");
        }
    }
    let rows = json.list("rows").count();
    codes.unless(rows > 0, "no_rows");
    if codes.unless(rows <= MOST_ROWS, "too_many_rows") && few_columns {
        json.list("rows").for_each(|row| codes.row(row, columns));
    }

    codes.unless(says(*json, "/queryPlan/sourceDataset", SOURCE), "plan_source_not_allowed");
    if codes.unless(dimensions.len() <= MOST_DIMENSIONS, "too_many_dimensions") {
        codes.unless(all_differ(dimensions), "duplicate_dimension");
        for dimension in dimensions {
            codes.unless(matches!(Domain::of(dimension), Some(Domain::OneOf(_))), "plan_dimension_not_allowed");
        }
    }
    codes.unless(matches!(Domain::of(metric), Some(Domain::UpTo { .. })), "plan_metric_not_allowed");
    codes.unless(json.pointer("/queryPlan/filters/0").is_none(), "plan_filter_not_allowed");
    codes.unless(json.pointer("/queryPlan/joins/0").is_none(), "plan_join_not_allowed");
    codes.unless(set_of(columns) == set_of(dimensions.iter().chain([metric])), "columns_plan_mismatch");

    let text = |pointer| json.pointer(pointer).and_then(Json::as_str).unwrap_or_default();
    codes.unless(text("/provenance/sourceDataset") == text("/queryPlan/sourceDataset"), "provenance_source_mismatch");
    codes.unless(text("/provenance/datasetVersion") == DATASET_VERSION, "dataset_version_mismatch");
    codes.unless(text("/datasetVersion") == DATASET_VERSION, "dataset_version_mismatch");
    codes.unless(text("/policyVersion") == POLICY_VERSION, "policy_version_mismatch");
    let query = text("/provenance/queryId");
    let plain = query.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    codes.unless(plain && (1..=64).contains(&query.len()), "value_out_of_domain");
    codes.0
}

/// The contract takes each row's `group_size` on trust. These show the vault's rule broken all the same.
pub fn require_true_groups(candidate: &Candidate<'_>) -> Checked {
    let rows = candidate.json.list("rows");
    let large = rows.clone().filter_map(|row| row.get("ticket_count")?.as_f64()).all(|count| count >= SMALLEST_GROUP);
    require(large, &SMALL_GROUP, "a row counts fewer tickets than the smallest group that may be released")?;
    let cells = rows.map(|row| candidate.dimensions.iter().map(|dimension| row.text(dimension)).collect::<Vec<_>>());
    require(all_differ(cells), &SMALL_GROUP, "two rows are for the same group")
}

fn set_of<'n>(names: impl IntoIterator<Item = &'n String>) -> BTreeSet<&'n String> {
    names.into_iter().collect()
}

#[derive(Default)]
struct Breaches(Vec<&'static str>);

impl Breaches {
    fn unless(&mut self, holds: bool, code: &'static str) -> bool {
        self.0.extend((!holds).then_some(code));
        holds
    }

    fn row(&mut self, row: Json<'_>, columns: &[String]) {
        for (key, _) in row.members() {
            self.unless(key == "group_size" || columns.iter().any(|column| *column == key), "row_field_undeclared");
        }
        for column in columns {
            self.unless(row.get(column).is_some(), "row_field_missing");
        }
        match row.get("group_size").and_then(integer) {
            Some(size) => self.unless(size >= SMALLEST_GROUP, "group_size_below_minimum"),
            None => self.unless(false, "group_size_missing"),
        };
        for (key, value) in row.members() {
            self.unless(Domain::of(&key).is_none_or(|domain| domain.holds(value)), "value_out_of_domain");
            match value.as_str() {
                // No allowed value looks like this, so the pattern is compiled only for a table that is refused.
                Some(_) if Domain::of(&key).is_some_and(|domain| domain.holds(value)) => true,
                Some(text) => self
                    .unless(!regex!(r"@|[0-9][0-9\s\u{FEFF}()-]{6}").is_match(&text), "value_contains_contact_pattern"),
                None => self.unless(value.as_f64().is_some_and(f64::is_finite), "value_not_releasable"),
            };
        }
    }
}
