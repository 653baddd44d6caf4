//! The classes of part, as `--keep` takes them.

use clap::builder::PossibleValue;

use crate::bundle::Class;

impl clap::ValueEnum for Class {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Messages, Self::Arguments, Self::Results, Self::Instructions, Self::Tools, Self::Paths, Self::Other]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let (name, help) = match self {
            Self::Messages => ("messages", "What people and the model said, with uploads and reasons"),
            Self::Arguments => ("arguments", "The arguments of tool calls"),
            Self::Results => ("results", "What tools and probes returned"),
            Self::Instructions => ("instructions", "The agent's instructions"),
            Self::Tools => ("tools", "Tool descriptions and schemas"),
            Self::Paths => ("paths", "Paths on the server's host"),
            Self::Other => ("other", "All else, such as the model's name, token counts and unknown fields"),
        };
        Some(PossibleValue::new(name).help(help))
    }
}
