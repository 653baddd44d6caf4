//! A successful run's directory: an index that binds the other files, and the proposal among them.

use serde_json::{Value, json};

use super::answer::ModelAnswer;
use super::codes::{CONTRADICTION, FILE_MISSING, LINK, MALFORMED, OTHER_CANDIDATE, OUTSIDE_SCHEMA};
use super::inputs::{Corpus, Manifest, PriorRun, bound, exact};
use super::relay::{self, HarnessRecord, VERIFIED};
use super::{INDEX, NO_SESSION, canonical, judgment, live};
use crate::finding::{Check, Finding};
use crate::json::{self, Doc, Json};
use crate::receipts::beside::Beside;
use crate::receipts::shape::{Checked, Hex, all_differ, fault, require, says};
use crate::receipts::{ReceiptError, policy};
use crate::verify::{Outcome, Terms};

const AWAITING: &str = "AWAITING_HUMAN_APPROVAL";

/// The files of the judgment session, each after the key that holds its hash.
const JUDGMENT_FILES: [(&str, &str); 3] = [
    ("judgment_runtime_preflight_sha256", "judgment_runtime_preflight.json"),
    ("judgment_persisted_events_sha256", "judgment_persisted_events.json"),
    ("judgment_execution_evidence_sha256", "judgment_execution_evidence.json"),
];

/// The index's hashes of what the agent was given, each with the prior's name for it.
const GIVEN: [(&str, &str); 4] = [
    ("instructions_sha256", "instructions_sha256"),
    ("caller_tool_descriptions_sha256", "caller_tool_descriptions_sha256"),
    ("runtime_tool_surface_sha256", "runtime_tool_surface_sha256"),
    ("agent_capability_manifest_sha256", "runtime_tool_surface_manifest_sha256"),
];

/// A proposal proves nothing alone, so it stands or falls with the run whose index binds it.
pub fn verify_proposal(
    terms: &Terms,
    proposal: Json<'_>,
    beside: &Beside,
    outcome: &mut Outcome,
) -> Result<(), ReceiptError> {
    let missing = || {
        fault(&FILE_MISSING, format_args!("a proposal counts only with its verified run, and {INDEX} is not beside it"))
    };
    let index = exact(INDEX, &beside.read(INDEX)?.ok_or_else(missing)?)?;
    let is_bound = says(index.root(), "/change_proposal_sha256", &Hex::of(canonical::text(proposal)));
    require(is_bound, &LINK, "it is not the proposal of the run beside it")?;
    verify(terms, index.root(), beside, outcome)
}

pub fn verify(terms: &Terms, index: Json<'_>, beside: &Beside, outcome: &mut Outcome) -> Result<(), ReceiptError> {
    outcome.ids.extend(index.text("run_id").map(|id| ("run", id.into_owned())));
    let hash = |key: &str| index.text(key).ok_or_else(|| fault(&MALFORMED, format_args!("the index has no {key}")));
    let file = |key, name| bound(beside, name, &hash(key)?);
    let document = |(key, name)| Ok::<_, ReceiptError>(exact(name, &file(key, name)?)?);

    let sealed = hash("corpus_manifest_sha256")?;
    let manifest = Manifest::read(&file("corpus_manifest_sha256", "corpus_manifest.json")?)?;
    let prior = PriorRun::read(&file("prior_knowledge_sha256", "PRIOR_KNOWLEDGE.json")?, &sealed)?;
    let raw = file("raw_model_output_sha256", "raw_model_response.json")?;
    let evidence = document(("candidate_verification_sha256", "candidate_verification_evidence.json"))?;
    let proposal = document(("change_proposal_sha256", "change_proposal.json"))?;
    let corpus = manifest.corpus(beside, "corpus/")?;
    let record = HarnessRecord::read(evidence.root())?;
    let judgement = &mut outcome.judgement;
    if says(index, "/schema", "judgment_run_artifact/v1") {
        judgement
            .add(Finding::new(&FILE_MISSING, "version 1 of the index keeps none of the judgment session's events"));
    } else {
        let [preflight, events, gate] = JUDGMENT_FILES.map(document);
        let (preflight, events, gate) = (preflight?, events?, gate?);
        prior.require_tool_surface(beside)?;
        require_constants(index, &prior)?;
        judgement.ran(Check::Sequence, judgment::check([&preflight, &events, &gate].map(Doc::root), &raw, &prior));
        outcome.session = gate.root().text("session_id").map(String::from);
    }
    judgement.ran(Check::Integrity, []);
    judgement.ran(Check::Recompute, record.reasons());

    let (answer, _) = ModelAnswer::read(&raw)?;
    answer.require_listed(&manifest)?;
    answer.require_references(&prior)?;
    answer.require_quotations(&corpus)?;
    require_stored(index, &answer, &corpus, &prior)?;
    let (number, claim, repair) = answer.repair()?;
    let mut candidate = corpus.clone();
    candidate
        .entry(claim.path.clone())
        .and_modify(|text| *text = text.replacen(&repair.before_exact, &repair.after_exact, 1));
    judgement.ran(Check::Recompute, record.other_artifacts(&candidate, &sealed, &manifest.verification));

    let caveats: Vec<_> = proposal.root().list("not_established").filter_map(Json::as_str).collect();
    let expected = json!({
        "schema": "change_proposal/v2", "proposal_id": format!("CP-{number:03}"), "finding_id": format!("F-{number:03}"),
        "corpus_manifest_sha256": sealed, "not_established": caveats,
        "target": {"path": claim.path, "original_sha256": corpus.get(&claim.path).map(Hex::of)},
        "change": {
            "operation": "REPLACE_EXACT_BYTES", "before_exact": repair.before_exact, "after_exact": repair.after_exact,
            "resulting_file_sha256": candidate.get(&claim.path).map(Hex::of),
        },
        "verification": {
            "status": VERIFIED, "exit_code": 0, "execution_evidence_sha256": hash("candidate_verification_sha256")?,
            "command_manifest_sha256": record.command_manifest_sha256,
            "candidate_stdout_sha256": record.result.as_ref().map(|result| &result.stdout_sha256),
        },
        "authority": {"state": AWAITING, "approval_required": true, "apply_capability_exposed_to_agent": false, "applied": false},
    });
    if let Some(pointer) = difference(&expected, proposal.root(), "") {
        judgement.add(Finding::new(
            &OTHER_CANDIDATE,
            format_args!("the proposal is not the one that this run gives, at {pointer}"),
        ));
    }
    let mut kept = caveats.iter().map(|caveat| &**caveat).collect::<Vec<_>>();
    kept.sort_unstable();
    let keeps_caveats = claim.not_established.iter().all(|caveat| kept.binary_search(&caveat.as_str()).is_ok());
    require(keeps_caveats, &CONTRADICTION, "the proposal leaves out something that its finding did not establish")?;
    let in_limits = all_differ(&kept)
        && kept.iter().chain([&claim.path.as_str()]).all(|text| (1..=512).contains(&text.chars().count()));
    judgement.ran(
        Check::Values,
        (!in_limits).then(|| {
            Finding::new(&OUTSIDE_SCHEMA, "a path or a not_established item repeats, or is not 1 to 512 characters")
        }),
    );

    policy::not_applied(&terms.policy, NO_SESSION, judgement);
    outcome.ids.push(("proposal", format!("CP-{number:03}")));
    judgement.note("The proposal awaits a person's approval. A true quotation and an exit code of 0 do not show that the finding or the repair is right.");
    if &*record.verifier_sha256 != relay::VERIFIER_SHA256 {
        judgement.note("The sandbox's verifier is not the one that the project is known to have published.");
    }
    let Some((server, session)) = terms.live.as_ref().zip(outcome.session.as_deref()) else {
        judgement.note("The directory keeps none of the relay's events, so the sandbox's record is the harness's word. --live checks it.");
        return Ok(());
    };
    let envelope =
        json!({"success": true, "response": {"exitCode": 0, "result": canonical::text_of(&json!(record.result))}});
    live::confirm(server, [session, &record.session_id], &raw, &envelope, judgement)
}

/// What every index says, and what it repeats from the prior.
fn require_constants(index: Json<'_>, prior: &PriorRun) -> Checked {
    require(
        says(prior.root(), "/schema", "prior_knowledge/v2"),
        &MALFORMED,
        "a version 1 prior cannot govern this run",
    )?;
    for (own, priors) in GIVEN {
        let agrees = index.text(own).zip(prior.gives(priors)).is_some_and(|(hash, given)| given.is(&hash));
        require(agrees, &CONTRADICTION, format_args!("the index's {own} is not the prior's"))?;
    }
    let contract = prior.root().text("governing_contract_v9_addendum_sha256");
    let same_contract = contract.is_none_or(|hash| says(index, "/judgment_contract_sha256", &hash));
    require(same_contract, &CONTRADICTION, "the index's judgment_contract_sha256 is not the prior's")?;
    let fixed = [
        ("/schema", json!("judgment_run_artifact/v2")),
        ("/run_completed", json!(true)),
        ("/findings_admissible", json!(true)),
        ("/classification_correct", json!(false)),
        ("/status", json!("BREAKER_PENDING")),
        ("/authority/proposal_state", json!(AWAITING)),
        ("/authority/target_mutated", json!(false)),
    ];
    fixed.into_iter().try_for_each(|(pointer, value)| {
        let holds = index.pointer(pointer).is_some_and(|own| own.to_value() == value);
        require(holds, &CONTRADICTION, format_args!("the index's {pointer} is not {value}"))
    })
}

fn require_stored(index: Json<'_>, answer: &ModelAnswer, corpus: &Corpus, prior: &PriorRun) -> Checked {
    let expected: Value =
        (1..).zip(&answer.findings).map(|(number, claim)| claim.stored(number, corpus, prior)).collect();
    difference(&expected, index.get("findings").unwrap_or(index), "/recompute_command").map_or(Ok(()), |pointer| {
        Err(fault(&CONTRADICTION, format_args!("the index does not store the model's findings, at /findings{pointer}")))
    })
}

/// The first place where `found` is not as expected, but for a member whose pointer ends in `ignored`.
fn difference(expected: &Value, found: Json<'_>, ignored: &str) -> Option<String> {
    let Ok(expected) = Doc::parse(expected.to_string()) else { return Some(String::new()) };
    let mut pointers = json::differences(expected.root(), found).into_iter().map(|difference| difference.pointer);
    pointers.find(|pointer| ignored.is_empty() || !pointer.ends_with(ignored))
}
