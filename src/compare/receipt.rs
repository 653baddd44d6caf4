//! The signed receipt of a comparison.
//!
//! ```text
//! {"comparison":{"baseline":…,"candidate":…,"checks":…,"format":1,"policy":…,"time":…,"verdict":…},"signature":…}
//! ```
//!
//! The signature covers the RFC 8785 text of `comparison`, in the namespace `proofmark-comparison`.
//! A receipt says only which bundles to compare: its verdict is worked out again from them.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CHECKS, Comparison, Side};
use crate::checks::origin::{Origin, Signer};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::finding::{Check, Finding, Judgement, Verdict};
use crate::json::{self, Change, Digest, Doc, Hashing, Json};
use crate::trust::{self, PublicKey, Purpose, SigningKey};
use crate::verify::{EvidenceKind, Outcome, Terms};

crate::finding::codes! {
    INVALID = "comparison-altered", Integrity, Fail,
        "A comparison's receipt is malformed, or its signature is bad.",
        "Get the receipt again from its publisher; this copy was altered or damaged.";
    LATER = "comparison-unknown", Integrity, Unproven,
        "A comparison's receipt is in a later format, or says something that this version does not know.",
        "Upgrade Proofmark.";
    BUNDLE_REPLACED = "comparison-bundle-replaced", Integrity, Fail,
        "The file that a comparison's receipt names is not the bundle that was compared.",
        "Get the bundle again from the receipt's publisher; this copy was altered, or written over by another run.";
    BUNDLE_MISSING = "comparison-bundle-missing", Completeness, Unproven,
        "A bundle that a comparison's receipt names is not beside it, so its verdict cannot be worked out again.",
        "Put both bundles in the receipt's folder, under any names, and give the receipt by its path.";
    POLICY_MISSING = "comparison-policy-missing", Completeness, Unproven,
        "The runs were compared under a policy, and the result is not the same without one.",
        "Read the publisher's policy and, if you accept what it ignores, pass it with --policy.";
    DISAGREES = "comparison-misstated", Completeness, Unproven,
        "A comparison's receipt states another result than its bundles give under the same policy.",
        "Go by the checks above, which come from the bundles, and ask the signer why the receipt differs.";
}

const FORMAT: u64 = 1;

#[derive(Serialize, Deserialize)]
struct ComparisonStatement {
    baseline: NamedBundle,
    candidate: NamedBundle,
    /// The results of the comparison's own checks.
    checks: BTreeMap<String, String>,
    format: u64,
    /// The SHA-256 of the policy file.
    policy: Option<String>,
    time: Timestamp,
    verdict: String,
}

/// A bundle, as a receipt names it.
#[derive(Serialize, Deserialize)]
struct NamedBundle {
    bytes: u64,
    /// Its name then, with no folder. Only ever matched against the names beside the receipt.
    file: String,
    /// The hash of its last entry, by which a redacted copy is known.
    head: String,
    sha256: String,
}

/// The text of a signed receipt, whatever the verdict. Both bundles must be intact files.
pub fn issue(comparison: &Comparison, terms: &Terms, paths: [&Path; 2], key: &SigningKey) -> Result<String> {
    let [baseline, candidate] = [0, 1].map(|side| NamedBundle::of(&comparison.outcomes[side], paths[side]));
    let statement = ComparisonStatement {
        baseline: baseline?,
        candidate: candidate?,
        checks: own_checks(&comparison.outcomes[1].judgement),
        format: FORMAT,
        policy: policy_of(terms),
        time: terms.now.round(jiff::Unit::Second).unwrap_or(terms.now),
        verdict: comparison.verdict().to_string(),
    };
    let signature = key.sign(Purpose::Comparison, json::canonical(&statement)?.as_bytes())?;
    let receipt = serde_json::json!({"comparison": statement, "signature": signature});
    Ok(format!("{receipt:#}\n"))
}

fn own_checks(judgement: &Judgement) -> BTreeMap<String, String> {
    let own = judgement.checks().iter().filter(|(check, _)| CHECKS.contains(check));
    own.map(|(check, verdict)| (check.to_string(), verdict.to_string())).collect()
}

fn policy_of(terms: &Terms) -> Option<String> {
    terms.policy.digest().map(|digest| digest.to_string())
}

/// Whether this JSON is meant as a comparison's receipt.
pub fn recognise(root: Json<'_>) -> bool {
    root.get("comparison")
        .is_some_and(|statement| statement.get("baseline").is_some() || statement.get("format").is_some())
}

/// Checks the receipt's signature, and compares its bundles again on the caller's terms.
pub fn verify(terms: &Terms, name: &str, path: Option<&Path>, listed_by: Option<&Signer>, root: Json<'_>) -> Outcome {
    let mut outcome = Outcome::of(name, EvidenceKind::Comparison);
    let (statement, key) = match open(root) {
        Ok(opened) => opened,
        Err(finding) => {
            outcome.judgement.add(*finding);
            return outcome;
        }
    };
    outcome.judgement.ran(Check::Integrity, []);
    let time = terms.dates.judged_at(Digest::of(&*root.text("signature").unwrap_or_default()), terms.now);
    let signed = terms.anchor.signer(key, Purpose::Comparison, time).map(Origin::Sealed);
    let signed = signed.or_else(|finding| listed_by.cloned().map(Origin::Listed).ok_or(finding));

    let beside = path.map(files_beside).unwrap_or_default();
    let sides = [&statement.baseline, &statement.candidate].map(|named| named.find(terms, &beside, listed_by));
    // The receipt's origin is no better than that of the bundles which its verdict comes from.
    if sides.iter().flatten().any(|side| side.outcome().origin == Some(Origin::Waived)) {
        outcome.origin = Some(Origin::Waived);
    } else {
        terms.settle_origin(&mut outcome, signed, false);
    }
    match sides {
        [Ok(baseline), Ok(candidate)] => judge(terms, &statement, [baseline, candidate], &mut outcome),
        sides => sides.into_iter().filter_map(Result::err).for_each(|finding| outcome.judgement.add(*finding)),
    }
    terms.accept(&mut outcome);
    outcome
}

fn open(root: Json<'_>) -> Result<(ComparisonStatement, PublicKey), Box<Finding>> {
    if let Some(newer) = root.pointer("/comparison/format").and_then(Json::as_u64).filter(|format| *format > FORMAT) {
        return Err(
            Finding::new(&LATER, format_args!("it is in format {newer}, which this version cannot read")).into()
        );
    }
    let (Some(stated), Some(signature), 2, false) =
        (root.get("comparison"), root.text("signature"), root.pairs().count(), root.is_lossy())
    else {
        return Err(Finding::new(&INVALID, "the receipt is malformed").into());
    };
    let mut signed = String::new();
    json::write_canonical(&mut signed, stated);
    let key = trust::signer_of(&signature, Purpose::Comparison, signed.as_bytes())
        .map_err(|why| Finding::new(&INVALID, format_args!("the receipt's signature is bad: {why}")))?;
    let statement: ComparisonStatement = serde_json::from_str(&signed)
        .map_err(|why| Finding::new(&INVALID, format_args!("the receipt is malformed: {why}")))?;
    // Whatever is lost in reading it and writing it again is new.
    let known = Doc::parse(serde_json::json!(statement).to_string());
    let differences = known.map(|known| json::differences(known.root(), stated)).unwrap_or_default();
    match differences.into_iter().find(|difference| difference.change == Change::Added) {
        Some(new) => Err(Finding::new(&LATER, format_args!("it has the unknown member {}", new.pointer)).into()),
        None => Ok((statement, key)),
    }
}

/// Compares the two bundles, and adds their results to the receipt's.
fn judge(terms: &Terms, statement: &ComparisonStatement, sides: [Side; 2], outcome: &mut Outcome) {
    let (Comparison { outcomes, .. }, own) = Comparison::apart(terms, sides);
    let (found, policy) = (own_checks(&own), policy_of(terms));
    // What the publisher's policy ignores is no accusation, and what it forbids is not to be waved through.
    let agree = found.values().all(|verdict| verdict == Verdict::Pass.name());
    let depends_on_policy = match agree {
        true => statement.verdict != Verdict::Pass.name(),
        false => found != statement.checks && statement.verdict != Verdict::Fail.name(),
    };
    let redacted =
        outcomes.iter().zip([&statement.baseline, &statement.candidate]).any(|(side, named)| !named.is_exactly(side));
    let candidate = outcomes[1].path.clone();
    for side in outcomes {
        quote(outcome, &side.path, &side.judgement);
        outcome.error = outcome.error.take().or(side.error.map(|error| error.within(&side.path)));
        outcome.writes.extend(side.writes);
    }
    let stated_policy =
        statement.policy.as_ref().map_or("no policy".to_owned(), |digest| format!("the policy with sha256 {digest}"));
    if policy.is_none() && statement.policy.is_some() && depends_on_policy {
        let finding = Finding::new(&POLICY_MISSING, format_args!("the receipt was issued under {stated_policy}"));
        return outcome.judgement.add(finding);
    }
    quote(outcome, &candidate, &own);
    if policy != statement.policy {
        outcome
            .judgement
            .note(format_args!("The receipt was issued under {stated_policy}; this verdict is on your own terms."));
    } else if found != statement.checks && !redacted {
        let stated: Vec<_> = statement.checks.iter().map(|(check, verdict)| format!("{check} {verdict}")).collect();
        outcome.judgement.add(Finding::new(&DISAGREES, format_args!("the receipt says {}", stated.join(", "))));
    }
}

/// Adds what was found in the bundle at `path`, saying so. The receipt's own `origin` check speaks for a pass of that.
fn quote(outcome: &mut Outcome, path: &str, from: &Judgement) {
    let into = &mut outcome.judgement;
    into.rests_on_redacted(from.is_redacted());
    from.checks().keys().filter(|check| **check != Check::Origin).for_each(|check| into.ran(*check, []));
    for mut finding in from.findings().iter().cloned() {
        finding.message = format!("in {path}, {}", finding.message);
        into.add(finding);
    }
    from.notes().iter().for_each(|note| into.note(format_args!("{path}: {note}")));
}

/// The files in the receipt's own folder, with their sizes.
fn files_beside(receipt: &Path) -> Vec<(PathBuf, u64)> {
    let names = std::fs::read_dir(receipt.with_file_name(".")).into_iter().flatten().flatten();
    let paths = names.map(|entry| receipt.with_file_name(entry.file_name()));
    let mut files: Vec<_> = paths
        .filter_map(|path| path.metadata().ok().filter(|file| file.is_file()).map(|file| (path, file.len())))
        .collect();
    files.sort();
    files
}

impl NamedBundle {
    fn of(outcome: &Outcome, path: &Path) -> Result<Self> {
        let (Some(bundle), Some(sha256)) = (&outcome.bundle, outcome.sha256) else {
            return Err(Error::new(format_args!("{} is not an intact bundle", outcome.path)));
        };
        Ok(Self {
            bytes: path.metadata().context(format_args!("cannot read {}", path.display()))?.len(),
            file: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            head: bundle.head.to_string(),
            sha256: sha256.to_string(),
        })
    }

    fn is_exactly(&self, outcome: &Outcome) -> bool {
        outcome.sha256.is_some_and(|digest| digest.is_spelt(&self.sha256))
    }

    /// The file with this digest, under any name, or else a redacted copy under its own.
    fn find(&self, terms: &Terms, beside: &[(PathBuf, u64)], listed_by: Option<&Signer>) -> Result<Side, Box<Finding>> {
        let has_name = |path: &Path| path.file_name().is_some_and(|name| name == self.file.as_str());
        let has_digest = |path: &Path| {
            File::open(path)
                .and_then(|file| Hashing::new(file).finish())
                .is_ok_and(|digest| digest.is_spelt(&self.sha256))
        };
        let named = beside.iter().find(|(path, _)| has_name(path));
        let exact = named.into_iter().chain(beside).find(|(path, size)| *size == self.bytes && has_digest(path));
        let missing = |why: &dyn std::fmt::Display| {
            Finding::new(&BUNDLE_MISSING, format_args!("{} (sha256 {}): {why}", self.file, self.sha256))
        };
        let (path, _) = exact.or(named).ok_or_else(|| missing(&"no file beside the receipt is this bundle"))?;
        let file = files::open(path).map_err(|error| missing(&error))?;
        // A signed list that covers the receipt covers the exact bytes that the receipt names.
        let side = Side::examine(terms, &path.to_string_lossy(), file, listed_by.filter(|_| exact.is_some()));
        let outcome = side.outcome();
        let is_copy = exact.is_none() && outcome.bundle.as_ref().is_some_and(|bundle| bundle.head.is_spelt(&self.head));
        if self.is_exactly(outcome) || is_copy {
            return Ok(side);
        }
        Err(Finding::new(&BUNDLE_REPLACED, format_args!("{} does not have the sha256 {}", path.display(), self.sha256))
            .into())
    }
}
