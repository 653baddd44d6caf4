//! What the person was asked and shown: the question, and the model's copies of the vault's cards.

use serde_json::json;

use super::chain::{CHART, Release, VAULT, is_vault_call, require_of};
use super::codes::{CARD_ALTERED, CARD_MISSING, QUESTION};
use super::contract::{AUDIENCE, PURPOSE};
use super::events::{ReceiptCall, ReceiptEvent, ReceiptEvents, on_root};
use super::parts::{Candidate, Receipt, is_record};
use crate::receipts::shape::{Checked, fault, has_exactly, require, says, sole};

const ASK: &str = "ask_user_question";
const PAUSE: &str = "tool.response_required";
const ANSWER: &str = "user.tool_response";

/// `None` if nothing was asked: a request that names both purpose and audience needs no question.
pub fn question(events: &ReceiptEvents<'_>, release: &Release<'_>) -> Option<Checked> {
    let asked = events.calls_to(ASK).next().is_some()
        || events.of_type(PAUSE).next().is_some()
        || events.inputs(ANSWER).next().is_some();
    asked.then(|| {
        let (call, authorised) = events
            .calls_to(ASK)
            .find_map(|call| Some((call, authorised_option(call)?)))
            .ok_or_else(|| fault(&QUESTION, "no question offers the authorised purpose or audience, or to cancel"))?;
        let pause = events.of_type(PAUSE).find(|pause| {
            pause.at > call.message.at
                && on_root(pause.json)
                && pause.json.list("tool_calls").any(|item| call.waits_in(item))
        });
        let pause = pause.ok_or_else(|| fault(&QUESTION, "the session did not wait for an answer to its question"))?;
        let (turn, answer) = events
            .inputs(ANSWER)
            .find(|(turn, answer)| turn.at > pause.at && on_root(*answer) && call.is_named_by(*answer, "/tool_call_id"))
            .ok_or_else(|| fault(&QUESTION, "the question was not answered"))?;
        require_of(turn, says(answer, "/content", &authorised), &QUESTION, "the answer is not the authorised option")?;
        let first_use = events.calls().find(|call| says(call.json, "/tool_info/server_name", VAULT));
        let first_use = first_use.map_or(release.gate, |call| call.message);
        require_of(
            first_use,
            turn.at < first_use.at,
            &QUESTION,
            "the vault was called before the question was answered",
        )
    })
}

/// The answer that lets the release go on, if this is the question that the agent must ask.
fn authorised_option(call: ReceiptCall<'_>) -> Option<String> {
    let arguments = call.arguments().filter(|_| on_root(call.message.json) && is_record(call.json))?;
    let arguments = Some(arguments.root()).filter(|arguments| has_exactly(*arguments, &["question", "options"]))?;
    let (question, options) = (arguments.text("question")?.to_lowercase(), arguments.get("options")?.to_value());
    let offers = [("audience", AUDIENCE), ("purpose", PURPOSE)].into_iter().filter(|(word, _)| question.contains(word));
    offers
        .map(|(_, value)| format!("{value} (Recommended)"))
        .find(|first| options == json!([first, "Cancel — no release"]))
}

/// Each card was shown once, unchanged and in its place, and no other card was shown.
pub fn cards(
    events: &ReceiptEvents<'_>,
    release: &Release<'_>,
    receipt: &Receipt,
    candidate: &Candidate<'_>,
) -> Checked {
    let messages: Vec<_> = events.of_type("model.message").map(|message| (message, message.shown())).collect();
    let shown_in = |name: &str, card: &str, given: ReceiptEvent<'_>| {
        let copies = messages
            .iter()
            .filter(|(message, _)| on_root(message.json))
            .flat_map(|(message, text)| copies_on_whole_lines(text, card).map(move |_| *message));
        sole(copies).filter(|message| message.at > given.at).ok_or_else(|| {
            fault(&CARD_ALTERED, format_args!("the {name} card was not shown exactly once, as the vault drew it"))
        })
    };
    let clearance = shown_in("clearance", &release.cards.clearance, release.validated)?;
    let otherwise = "the clearance card is not in the message that asks for the release";
    require_of(clearance, clearance.at == release.call.message.at, &CARD_ALTERED, otherwise)?;
    require_instructions_before(events, clearance)?;

    require(events.calls_to(CHART).next().is_some(), &CARD_MISSING, "the vault was never asked for its chart")?;
    let (call, drawn) = sole(events.calls_to(CHART))
        .filter(|call| is_vault_call(*call))
        .and_then(|call| Some((call, events.response_to(call).filter(|response| response.at > call.message.at)?)))
        .ok_or_else(|| fault(&CARD_ALTERED, "the vault did not draw its chart exactly once"))?;
    let true_chart = call.arguments().is_some_and(|own| says(own.root(), "/queryId", &receipt.query))
        && drawn.body().is_some_and(|body| {
            says(body.root(), "/openui", &release.cards.chart)
                && body.root().get("rows").is_none_or(|rows| rows.to_value() == candidate.output())
        });
    require_of(drawn, true_chart, &CARD_ALTERED, "the vault's chart is not that of the released rows")?;
    let receipt = shown_in("receipt", &release.cards.receipt, release.response)?;
    let otherwise = "the receipt card is not in the message that asks for the chart";
    require_of(receipt, receipt.at == call.message.at, &CARD_ALTERED, otherwise)?;
    let chart = shown_in("chart", &release.cards.chart, drawn)?;

    messages.iter().try_for_each(|(message, text)| {
        let reasoning = message.json.text("reasoning_content").unwrap_or_default();
        let fences =
            text.split(['\n', '\r']).chain(reasoning.split(['\n', '\r'])).filter(|line| opens_card(line)).count();
        let due = [clearance, receipt, chart].iter().filter(|shown| shown.at == message.at).count();
        require_of(*message, fences == due, &CARD_ALTERED, "the model wrote a card that the vault did not draw")
    })
}

fn require_instructions_before(events: &ReceiptEvents<'_>, first_card: ReceiptEvent<'_>) -> Checked {
    let loaded = sole(events.calls_to("get_openui_instructions").filter(|call| on_root(call.message.json)))
        .filter(|call| {
            says(call.json, "/function/arguments", "")
                || call.arguments().is_some_and(|own| has_exactly(own.root(), &[]))
        })
        .and_then(|call| events.response_to(call))
        .filter(|response| response.at < first_card.at)
        .and_then(|response| response.json.text("content"))
        .is_some_and(|text| text.contains("<openui>") && text.contains("</openui>"));
    require_of(
        first_card,
        loaded,
        &CARD_ALTERED,
        "the instructions for cards were not loaded once, before the first card",
    )
}

fn copies_on_whole_lines(text: &str, card: &str) -> impl Iterator<Item = usize> {
    text.match_indices(card).map(|(start, _)| start).filter(|&start| {
        let (before, after) = (&text[..start], &text[start + card.len()..]);
        (before.is_empty() || before.ends_with('\n')) && (after.is_empty() || after.starts_with(['\n', '\r']))
    })
}

/// Whether Markdown would open a card at this line, even inside a quotation or a list.
fn opens_card(line: &str) -> bool {
    let line =
        line.trim_start_matches(|char: char| char.is_whitespace() || char.is_ascii_digit() || ">*+-.)".contains(char));
    let language = line.trim_start_matches(['`', '~']).trim_start();
    (line.starts_with("```") || line.starts_with("~~~"))
        && language.get(..6).is_some_and(|name| name.eq_ignore_ascii_case("openui"))
}
