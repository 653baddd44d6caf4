//! Values agree with each other, with their digests and with their schemas.
//!
//! No message quotes a value, which may be a secret; digests are shown.

mod hidden;
mod occurrences;
mod shown;

use std::cell::OnceCell;

use hidden::Rivals;
use occurrences::{Holder, Occurrence};
use shown::{Deadlines, Messages};

use super::approvals::about;
use super::case::{Case, named};
use super::uploads::Uploads;
use crate::bundle::Content;
use crate::finding::{Check, Code, Finding, Judgement};
use crate::json::Digest;
use crate::policy::{Relation, Source, Test, Value, Values};
use crate::trail::{Landmarks, StepId};

crate::finding::codes! {
    DIFFERS = "value-differs", Values, Fail,
        "A value is not the one that it must equal.",
        "Hold the release and compare the entries named: what was checked may not be what was used.";
    DIGEST_MISMATCH = "value-digest-mismatch", Values, Fail,
        "A value does not have the SHA-256 that it must.",
        "Compare with `proofmark canon --digest`. sha256 is over the text as sent, canonical_sha256 over its RFC 8785 form.";
    BREAKS_SCHEMA = "value-breaks-schema", Values, Fail,
        "A value does not meet its JSON Schema.",
        "Read the entry named. TrueForge does not enforce a response format.";
    NOT_SHOWN = "value-not-shown", Values, Fail,
        "The model did not pass a text on to the person byte for byte, or not before the call that had to wait for it.",
        "Compare the tool's text with the model's messages: the person may have decided on something else.";
    QUOTE_NOT_UNIQUE = "value-quote-not-unique", Values, Fail,
        "A quote does not occur exactly once in its source.",
        "Read the quote. One that is missing is made up; one that repeats does not name a place.";
    UNAVAILABLE = "value-unavailable", Values, Unproven,
        "A value that a rule needs is withheld, cut short, missing, or has no one reading.",
        "Check the rule's tool and pointer, and verify the whole bundle. If the value need not occur, set optional = true.";
}

pub fn check(case: &Case<'_>, uploads: &Uploads, judgement: &mut Judgement) {
    for rule in &case.policy.values {
        let findings =
            case.typo(&UNAVAILABLE, rule.patterns()).map(|typo| vec![typo]).or_else(|| judge(case, uploads, rule));
        if let Some(findings) = findings {
            judgement.ran(Check::Values, named(rule.name.as_deref(), findings));
        }
    }
}

/// What is wrong with a value, said after its name.
type ValueFault = (&'static Code, String);

/// `None` if the rule has nothing to do.
fn judge<'c>(case: &'c Case<'_>, uploads: &'c Uploads, rule: &'c Values) -> Option<Vec<Finding>> {
    let (trail, source) = (case.trail, &rule.value);
    let mut found = occurrences::of(case, uploads, source, rule.every_call);
    let mut findings = hidden::findings(case, rule, &found);
    if found.is_empty() {
        let place = if trail.sightings.hidden.is_empty() { "" } else { " in the events" };
        let absent = || Finding::new(&UNAVAILABLE, format_args!("{source} does not occur{place}"));
        findings.extend((!rule.optional).then(absent));
        return Some(findings).filter(|findings| !findings.is_empty());
    }
    let deadlines = Deadlines::new(case, rule.shown_before(), &found);
    found.drain(..if rule.last { found.len() - 1 } else { 0 });
    let describe = |step: StepId, (code, what): ValueFault| {
        let finding = Finding::new(code, format_args!("{source} {what}"));
        let finding = finding.at([trail[step].entry]).in_turn(trail.turn_name(trail[step].turn));
        source.tool().into_iter().fold(finding, Finding::about)
    };
    let mut others: Vec<_> = (rule.tests.iter())
        .map(|test| if let Test::Against(_, other) = test { Some(OtherValue::new(case, uploads, other)) } else { None })
        .collect();
    let mut messages = None;
    for occurrence in found {
        let values = match occurrence.holder.values(trail, source) {
            Content::Present(values) => values,
            Content::Absent => vec![None],
            Content::Withheld => {
                findings.push(describe(occurrence.step, (&UNAVAILABLE, "is withheld or cut short".to_owned())));
                continue;
            }
        };
        for value in values {
            let Some(value) = value else {
                findings.push(describe(occurrence.step, (&UNAVAILABLE, "is not there".to_owned())));
                continue;
            };
            for (test, other) in rule.tests.iter().zip(&mut others) {
                let fault = match (test, other.as_mut(), value.text()) {
                    (Test::Against(relation, _), Some(other), _) => other.compare(case, occurrence, &value, *relation),
                    (Test::Shown, _, Some(text)) if !value.is_blank() => {
                        messages.get_or_insert_with(|| Messages::new(case)).seek(occurrence.step, text, None);
                        None
                    }
                    (Test::ShownBefore(_), _, Some(text)) if !value.is_blank() => {
                        let due = Some(deadlines.of(occurrence.step));
                        messages.get_or_insert_with(|| Messages::new(case)).seek(occurrence.step, text, due);
                        None
                    }
                    _ => alone(&value, test).map(|fault| (fault, None)),
                };
                findings.extend(fault.map(|(fault, entry)| describe(occurrence.step, fault).at(entry)));
            }
        }
    }
    findings.extend(messages.into_iter().flat_map(Messages::unshown).map(|unshown| {
        let is_sure = !unshown.may_be_hidden && if unshown.by.is_some() { case.is_whole } else { case.is_over };
        let (code, what) = if is_sure {
            (&NOT_SHOWN, "was not shown to the person byte for byte")
        } else {
            (&UNAVAILABLE, "is in no message that is here to read")
        };
        let when = unshown.by.map(|call| format!(" before {} was let go", trail[call.tool])).unwrap_or_default();
        describe(unshown.step, (code, format!("{what}{when}")))
            .at(unshown.by.into_iter().flat_map(|call| trail.entries_of(call)))
    }));
    findings.extend(deadlines.too_early.iter().filter(|_| !rule.optional).map(|call| {
        let code = if case.is_whole { &NOT_SHOWN } else { &UNAVAILABLE };
        about(trail, call, code, &format!("was let go before {source} occurred on its branch"))
    }));
    findings.dedup();
    Some(findings)
}

fn no_one_form() -> ValueFault {
    (
        &UNAVAILABLE,
        "cannot be judged: it takes a text that is blank, or JSON that readers take in different ways".to_owned(),
    )
}

/// The tests that need no other value.
fn alone(value: &Value, test: &Test) -> Option<ValueFault> {
    let has_digest = |found: Option<Digest>, pin: &Digest| match found {
        Some(found) => (found != *pin).then(|| (&DIGEST_MISMATCH, format!("has the SHA-256 {found}, not {pin}"))),
        None => Some(no_one_form()),
    };
    match test {
        Test::Is(constant) => differs(value, constant, "the policy's constant"),
        Test::Sha256(pin) => has_digest(value.text().map(Digest::of), pin),
        Test::CanonicalSha256(pin) => has_digest(value.canonical_digest(), pin),
        Test::Schema(schema) => schema.breach(&value.to_json()).map(|how| (&BREAKS_SCHEMA, how)),
        Test::Shown | Test::ShownBefore(_) | Test::Against(..) => Some(no_one_form()),
    }
}

fn differs(value: &Value, other: &Value, name: impl std::fmt::Display) -> Option<ValueFault> {
    match (value.equals(other), value.as_digest().zip(other.as_digest())) {
        (Some(true), _) => None,
        (_, Some((own, other))) => {
            (own != other).then(|| (&DIFFERS, format!("is {own:.12}, where {name} is {other:.12}")))
        }
        (Some(false), _) => Some((&DIFFERS, format!("differs from {name}"))),
        (None, _) => Some(no_one_form()),
    }
}

/// `digest` keeps that of `other`, which may be large and serve many values.
fn related(
    value: &Value,
    relation: Relation,
    other: &Value,
    source: &Source,
    digest: &OnceCell<Option<Digest>>,
) -> Option<ValueFault> {
    let is_digest = |work_out: &dyn Fn() -> Option<Digest>| match *digest.get_or_init(work_out) {
        Some(wanted) if value.as_digest() == Some(wanted) => None,
        Some(wanted) => Some((&DIGEST_MISMATCH, format!("is not {wanted}, the SHA-256 of {source}"))),
        None => Some(no_one_form()),
    };
    match relation {
        Relation::Equals => differs(value, other, source),
        Relation::Sha256Of => is_digest(&|| other.text().map(Digest::of)),
        Relation::CanonicalSha256Of => is_digest(&|| other.canonical_digest()),
        Relation::OccursOnceIn => match value.text().zip(other.text()) {
            Some((quote, text)) => miscount(quote, text).map(|how| (&QUOTE_NOT_UNIQUE, format!("{how} in {source}"))),
            None => Some(no_one_form()),
        },
    }
}

/// The other value of a test.
struct OtherValue<'c> {
    source: &'c Source,
    found: Vec<Occurrence<'c>>,
    landmarks: Landmarks<'c>,
    rivals: Rivals,
    /// Many values in a row can be held against the same one, which may be large.
    latest: Option<PairedValue>,
}

struct PairedValue {
    step: Option<StepId>,
    other: Content<Value>,
    digest: OnceCell<Option<Digest>>,
}

impl<'c> OtherValue<'c> {
    fn new(case: &'c Case<'_>, uploads: &'c Uploads, source: &'c Source) -> Self {
        let found = occurrences::of(case, uploads, source, false);
        let landmarks = case.lineage().landmarks(found.iter().map(|one| one.step));
        Self { source, found, landmarks, rivals: Rivals::of(case.trail, source), latest: None }
    }

    /// With the entry that holds the other value.
    fn compare(
        &mut self,
        case: &Case<'_>,
        own: Occurrence<'c>,
        value: &Value,
        relation: Relation,
    ) -> Option<(ValueFault, Option<u32>)> {
        let (trail, source) = (case.trail, self.source);
        let partner = match (own.holder, source) {
            (Holder::Call(attempt), _) if source.tool().is_some_and(|tool| tool.matches(&trail[attempt.tool])) => {
                Some(Occurrence { step: attempt.response.unwrap_or(attempt.call), ..own })
            }
            (Holder::Message(_), Source::Answer { .. }) => Some(own),
            _ => self.landmarks.before(own.step).map(|landmark| self.found[landmark.index]),
        };
        let key = partner.map(|partner| partner.step);
        self.latest.take_if(|latest| latest.step != key);
        let PairedValue { other, digest, .. } = self.latest.get_or_insert_with(|| {
            let other = match (source, partner) {
                (Source::Local { value: Some(value), .. }, _) => Content::Present(value.clone()),
                (_, Some(partner)) => partner.holder.values(trail, source).and_then(Value::only),
                _ => Content::Absent,
            };
            PairedValue { step: key, other, digest: OnceCell::new() }
        });
        let unavailable = |why| Some((&UNAVAILABLE, format!("cannot be compared: {source} {why}")));
        let may_be_stale =
            |other| key.is_some_and(|step| step < own.step && self.rivals.may_replace(trail, other, step, own.step));
        let fault = match &*other {
            Content::Withheld => unavailable("is withheld or cut short"),
            Content::Absent if partner.is_some() => unavailable("is not there"),
            Content::Absent => unavailable("does not occur before it on its branch"),
            Content::Present(other) if may_be_stale(other) => {
                unavailable("may since have been another, in a call that only the witness saw")
            }
            Content::Present(other) => related(value, relation, other, source, digest),
        };
        // In a log with gaps, the right partner may be among what is missing.
        let is_sure =
            case.is_whole || matches!(source, Source::Local { .. }) || key.is_some_and(|step| step >= own.step);
        fault.map(|(code, what)| ((if is_sure { code } else { &UNAVAILABLE }, what), key.map(|step| trail[step].entry)))
    }
}

/// Overlapping matches count, so `aa` occurs twice in `aaa`.
fn miscount(quote: &str, text: &str) -> Option<&'static str> {
    let finder = memchr::memmem::Finder::new(quote);
    match finder.find(text.as_bytes()).filter(|_| !quote.is_empty()) {
        Some(first) => finder.find(&text.as_bytes()[first + 1..]).map(|_| "occurs more than once"),
        None => Some("does not occur"),
    }
}
