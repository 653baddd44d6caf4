//! Saying what redacted copies still show.

use std::collections::{BTreeMap, BTreeSet};

use crate::bundle::Class;
use crate::bundle::redact::Redacted;
use crate::checks::Needs;
use crate::phrases::{counted, listed};

/// What became of the parts of some bundles.
#[derive(Debug, Default)]
pub struct KeptParts {
    bundles: usize,
    withheld: usize,
    parts: BTreeMap<Class, usize>,
    /// For a class that was kept only for some tools, those.
    tools: BTreeMap<Class, BTreeSet<String>>,
}

impl KeptParts {
    pub(super) fn of(redacted: Redacted, needs: Option<Needs>, whole: &[Class]) -> Self {
        let tools = needs.map(|needs| [(Class::Arguments, needs.arguments_of), (Class::Results, needs.results_of)]);
        let tools = tools.into_iter().flatten().filter(|(class, tools)| !whole.contains(class) && !tools.is_empty());
        Self { bundles: 1, withheld: redacted.withheld, parts: redacted.kept, tools: tools.collect() }
    }

    pub fn add(&mut self, other: Self) {
        self.bundles += other.bundles;
        self.withheld += other.withheld;
        other.parts.into_iter().for_each(|(class, count)| *self.parts.entry(class).or_default() += count);
        other.tools.into_iter().for_each(|(class, tools)| self.tools.entry(class).or_default().extend(tools));
    }

    pub fn bundles(&self) -> usize {
        self.bundles
    }

    /// The totals, then a line for each sort of content that is in the clear.
    pub fn lines(&self) -> Vec<String> {
        let (withheld, bundles) = (counted(self.withheld, "part"), counted(self.bundles, "bundle"));
        let kept = match self.parts.values().sum::<usize>() {
            0 => "none.".to_owned(),
            count => format!("{count} in the clear:"),
        };
        let sort = |(class, count): (&Class, &usize)| {
            let (name, meaning) = words(*class);
            let tools = self.tools.get(class).map(|tools| format!(" (tools: {})", listed(tools)));
            format!("  {name}: {}, {meaning}{}", counted(*count, "part"), tools.unwrap_or_default())
        };
        std::iter::once(format!("Withheld {withheld} of {bundles}, and kept {kept}"))
            .chain(self.parts.iter().map(sort))
            .collect()
    }
}

/// What `--keep` calls a class, and what it holds.
fn words(class: Class) -> (&'static str, &'static str) {
    match class {
        Class::Messages => ("messages", "what people or the model said, with any uploads"),
        Class::Arguments => ("arguments", "what the model gave to tools"),
        Class::Results => ("results", "what tools or probes returned"),
        Class::Instructions => ("instructions", "the agent's prompt"),
        Class::Tools => ("tools", "descriptions and schemas"),
        Class::Paths => ("paths", "places on the server's host"),
        Class::Other => ("other", "such as the agent's settings, standing approvals and signed decisions"),
    }
}
