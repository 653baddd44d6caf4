//! Tokens and cost. What the server does not state is unknown, never zero.

use std::fmt;

use crate::json::Json;
use crate::show::words::grouped;
use crate::trail::TurnStatus;

/// What one turn used, or several together.
#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    tokens: Option<u64>,
    dollars: Option<f64>,
    all_tokens: bool,
    all_dollars: bool,
    ended: bool,
}

impl Usage {
    /// Takes in one statement of a turn's metrics. Each is a total for the turn so far, so they never add up.
    pub(super) fn restate(&mut self, metrics: Json<'_>, status: TurnStatus) {
        let ended = status != TurnStatus::Open;
        if self.ended && !ended {
            return;
        }
        let count = |name| metrics.get(name)?.as_u64();
        let both_ways = || count("total_input_tokens")?.checked_add(count("total_output_tokens")?);
        let tokens = count("total_tokens").or_else(both_ways);
        let dollars = metrics.get("total_cost_in_usd").and_then(Json::as_f64);
        let dollars = dollars.filter(|dollars| dollars.is_finite() && *dollars >= 0.0);
        *self = Self {
            tokens,
            dollars,
            all_tokens: ended && tokens.is_some(),
            all_dollars: ended && dollars.is_some(),
            ended,
        };
    }

    /// The usage of two different turns.
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            tokens: [self.tokens, other.tokens].into_iter().flatten().reduce(u64::saturating_add),
            dollars: [self.dollars, other.dollars].into_iter().flatten().reduce(|one, other| one + other),
            all_tokens: self.all_tokens && other.all_tokens,
            all_dollars: self.all_dollars && other.all_dollars,
            ended: self.ended && other.ended,
        }
    }

    pub fn tokens(&self) -> Option<String> {
        self.tokens.map(|tokens| format!("{}{} tokens", at_least(self.all_tokens), grouped(tokens)))
    }

    pub fn cost(&self) -> Option<String> {
        self.dollars.map(|dollars| {
            let places = if dollars < 1.0 { 4 } else { 2 };
            format!("{}${dollars:.places$}", at_least(self.all_dollars))
        })
    }
}

fn at_least(whole: bool) -> &'static str {
    if whole { "" } else { "at least " }
}

impl fmt::Display for Usage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tokens, cost) = (self.tokens(), self.cost());
        write!(out, "{}, {}", tokens.as_deref().unwrap_or("tokens unknown"), cost.as_deref().unwrap_or("cost unknown"))
    }
}
