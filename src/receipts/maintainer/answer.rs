//! The model's answer: findings that quote the corpus and refer to the prior, and one repair.

use serde::Deserialize;
use serde_json::{Value, json};

use super::canonical;
use super::codes::FINDING;
use super::inputs::{CORPUS_BYTES, Corpus, Manifest, PriorRun};
use crate::json::Doc;
use crate::receipts::shape::{Checked, Hex, fault, require, sole, typed};

const MOST_FINDINGS: usize = 8;
const PROSE_BYTES: usize = 16_384;
const REPAIR_BYTES: usize = 8_192;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelAnswer {
    schema: String,
    pub findings: Vec<ModelFinding>,
}

/// One of the model's findings.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelFinding {
    condition: String,
    why_it_matters: String,
    confidence_basis: String,
    pub path: String,
    exact_bytes: String,
    evidence: Vec<String>,
    pub not_established: Vec<String>,
    novelty: String,
    #[serde(deserialize_with = "Option::deserialize")]
    known_condition_id: Option<String>,
    #[serde(deserialize_with = "Option::deserialize")]
    repair: Option<Repair>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Repair {
    pub before_exact: String,
    pub after_exact: String,
}

impl ModelAnswer {
    /// Applies every rule that needs no other file.
    pub fn read(raw: &[u8]) -> Checked<(Self, Doc<'static>)> {
        let doc = canonical::parse(raw).map_err(|why| fault(&FINDING, format_args!("the answer {why}")))?;
        let answer: Self = typed(doc.root(), &FINDING, "the answer")?;
        require(answer.schema == "judgment_response/v1", &FINDING, "the answer has another schema")?;
        require(answer.findings.len() <= MOST_FINDINGS, &FINDING, "the answer has too many findings")?;
        answer.each(ModelFinding::broken_rule)?;
        answer.repair()?;
        Ok((answer, doc))
    }

    /// The one repair, with its finding and that finding's number.
    pub fn repair(&self) -> Checked<(usize, &ModelFinding, &Repair)> {
        let repairs =
            (1..).zip(&self.findings).filter_map(|(number, claim)| Some((number, claim, claim.repair.as_ref()?)));
        sole(repairs).ok_or_else(|| fault(&FINDING, "the answer does not have exactly one repair"))
    }

    fn each(&self, broken_rule: impl Fn(&ModelFinding) -> Option<&'static str>) -> Checked {
        let broken = (1..).zip(&self.findings).find_map(|(number, claim)| Some((number, broken_rule(claim)?)));
        broken.map_or(Ok(()), |(number, rule)| Err(fault(&FINDING, format_args!("finding {number} {rule}"))))
    }

    pub fn require_references(&self, prior: &PriorRun) -> Checked {
        self.each(|claim| {
            let unknown = claim.known_condition_id.as_ref().is_some_and(|id| !prior.knows(id));
            unknown.then_some("refers to a condition that is not in the prior")
        })
    }

    pub fn require_listed(&self, manifest: &Manifest) -> Checked {
        self.each(|claim| manifest.file(&claim.path).is_none().then_some("is about a file that is not in the corpus"))?;
        let (_, _, repair) = self.repair()?;
        let fits = manifest.size() + repair.after_exact.len() <= CORPUS_BYTES + repair.before_exact.len();
        require(fits, &FINDING, "the repair makes the corpus too large")
    }

    pub fn require_quotations(&self, corpus: &Corpus) -> Checked {
        self.each(|claim| {
            claim.line_in(corpus).is_none().then_some("quotes bytes that are not in its file exactly once")
        })
    }
}

impl ModelFinding {
    fn broken_rule(&self) -> Option<&'static str> {
        let is_list = |texts: &[String]| !texts.is_empty() && texts.iter().all(|text| !text.is_empty());
        let prose = [&self.condition, &self.why_it_matters, &self.confidence_basis];
        let figure = self.confidence_basis.trim().trim_end_matches('%').trim_end();
        let cites = match self.novelty.as_str() {
            "NEW" => Some(false),
            "CONFIRMS_KNOWN" | "CHANGES_KNOWN" => Some(true),
            _ => None,
        };
        let in_bounds = |repair: &Repair| {
            repair.before_exact == self.exact_bytes
                && repair.after_exact != repair.before_exact
                && repair.after_exact.len() <= REPAIR_BYTES
        };
        let rules = [
            (prose.iter().all(|text| (1..=PROSE_BYTES).contains(&text.len())), "has a text that is empty or too long"),
            (!figure.parse().is_ok_and(f64::is_finite), "gives a bare number as its confidence_basis"),
            ((1..=CORPUS_BYTES).contains(&self.exact_bytes.len()), "quotes nothing, or too much"),
            (is_list(&self.evidence) && is_list(&self.not_established), "has an empty list, or an empty item in one"),
            (
                cites == Some(self.known_condition_id.is_some()),
                "has a novelty that does not go with its known_condition_id",
            ),
            (
                self.repair.as_ref().is_none_or(in_bounds),
                "has a repair that does not replace just its quotation, within bounds",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map(|(_, otherwise)| otherwise)
    }

    /// The line at which the quotation starts, if it is in the file exactly once.
    fn line_in(&self, corpus: &Corpus) -> Option<usize> {
        let text = corpus.get(&self.path)?;
        let (start, _) = sole(text.match_indices(&self.exact_bytes))?;
        Some(1 + text[..start].matches('\n').count())
    }

    /// The finding as the run's index must store it, but for its command line, which is never run.
    pub fn stored(&self, number: usize, corpus: &Corpus, prior: &PriorRun) -> Value {
        let quoted = json!({
            "kind": "EXACT_BYTES_PRESENT_ONCE", "path": self.path, "file_sha256": corpus.get(&self.path).map(Hex::of),
            "exact_bytes_sha256": Hex::of(&self.exact_bytes), "occurrence_count": 1,
        });
        let known = self.known_condition_id.iter().map(|id| {
            json!({"kind": "PRIOR_KNOWLEDGE_MATCH", "known_condition_id": id, "prior_knowledge_sha256": prior.sha256})
        });
        json!({
            "finding_id": format!("F-{number:03}"),
            "observed": {"file": self.path, "line": self.line_in(corpus), "exact_bytes": self.exact_bytes},
            "evidence": std::iter::once(quoted).chain(known).collect::<Value>(),
            "why_it_matters": self.why_it_matters, "novelty": self.novelty, "confidence_basis": self.confidence_basis,
            "not_established": self.not_established, "prior_knowledge_sha": prior.sha256,
            "proposed_action": if self.repair.is_some() { format!("CP-{number:03}") } else { "NONE".to_owned() },
        })
    }
}
