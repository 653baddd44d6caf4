//! Wording that the terminal and the page share.

use std::fmt::Display;

use jiff::Timestamp;

use crate::bundle::MadeBy;
use crate::checks::origin::Origin;
use crate::finding::{Check, Verdict};
use crate::trail::Time;
use crate::verify::Outcome;

/// Why the evidence can be believed, or why not. That is apart from whether it passes.
fn grounds(outcome: &Outcome) -> Result<String, &'static str> {
    match (outcome.judgement.checks().get(&Check::Integrity), &outcome.origin) {
        (Some(Verdict::Fail), _) => Err("it was altered, so nothing in it can be believed"),
        (None | Some(Verdict::Error | Verdict::Unproven), _) => Err("it was not shown to be unaltered"),
        (_, None) => Err("nothing that you trust vouches for it, so anyone could have written it"),
        (_, Some(Origin::Waived)) => Err("the origin check was waived, so anyone could have written it"),
        (_, Some(Origin::Sealed(signer))) => {
            let imported = outcome.bundle.as_ref().is_some_and(|bundle| bundle.made_by == MadeBy::Import);
            let how = if imported { "imported it from a log and sealed it" } else { "sealed it" };
            Ok(format!("it is unaltered since {} {how}", signer.name))
        }
        (_, Some(Origin::Listed(signer))) => Ok(format!("it is in a list of files that {} signed", signer.name)),
        (_, Some(Origin::Server)) => Ok("the live server holds the same turns and events".to_owned()),
    }
}

pub fn is_verified(outcome: &Outcome) -> bool {
    grounds(outcome).is_ok()
}

pub fn assurance(outcome: &Outcome) -> String {
    match grounds(outcome) {
        Ok(why) => format!("The evidence is verified: {why}."),
        Err(why) => format!("The evidence is not verified: {why}."),
    }
}

/// `1,234,567`.
pub fn grouped(number: impl Display) -> String {
    let mut digits = number.to_string();
    (1..digits.len()).rev().skip(2).step_by(3).for_each(|at| digits.insert(at, ','));
    digits
}

pub fn date(time: Timestamp) -> String {
    time.strftime("%-d %B %Y").to_string()
}

/// `None` if nobody signed the decision.
pub fn signed_by(approvers: &[String]) -> Option<String> {
    (!approvers.is_empty()).then(|| format!("signed by {}", approvers.join(" and ")))
}

pub fn date_and_time(time: Timestamp) -> String {
    time.strftime("%-d %B %Y, %H:%M:%S UTC").to_string()
}

pub fn moment(time: Time) -> String {
    Timestamp::from_millisecond(time.millis()).map(date_and_time).unwrap_or_default()
}

/// The time of day in UTC; empty if it is not known.
pub fn clock(time: Option<Time>) -> String {
    let time = time.and_then(|time| Timestamp::from_millisecond(time.millis()).ok());
    time.map(|time| time.strftime("%H:%M:%S").to_string()).unwrap_or_default()
}

/// `1 turn`, `2,500 turns`.
pub fn several(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// A finding's message as a sentence. It keeps its first letter, which may belong to a name.
pub fn sentence(message: &str) -> String {
    let is_word = message
        .split(' ')
        .next()
        .is_some_and(|first| ["the", "it", "a", "an", "no", "there", "line", "entry", "turn"].contains(&first));
    let (first, rest) = message.split_at(usize::from(is_word));
    format!("{}{rest}{}", first.to_uppercase(), if message.ends_with(['.', '…']) { "" } else { "." })
}
