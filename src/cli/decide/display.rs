//! What the approver sees, before and after deciding.

use std::io::{self, Write};

use crate::record::decide::{DecisionResults, Waiting};
use crate::report::terminal::{BOLD, DIM, Escaped};
use crate::trail::Fate;
use crate::trueforge::Response;

pub fn write_waiting(waiting: &Waiting, out: &mut impl Write) -> io::Result<()> {
    let groups = [
        ("Waiting for a decision", &waiting.gated),
        ("Not gated, and will run whatever you decide", &waiting.ungated),
        ("Waiting for an answer", &waiting.questions),
    ];
    for (heading, calls) in groups.into_iter().filter(|(_, calls)| !calls.is_empty()) {
        writeln!(out, "{heading}, in turn {}:", Escaped(&waiting.turn))?;
        for (number, call) in (1..).zip(calls) {
            let (tool, id, thread) = (Escaped(&call.tool), Escaped(&call.id), Escaped(&call.thread));
            writeln!(out, "\n  {number}. {BOLD}{tool}{BOLD:#}  {DIM}call {id}, thread {thread}{DIM:#}")?;
            let arguments = call
                .arguments
                .as_ref()
                .map_or("(not JSON that Proofmark can read)".to_owned(), |value| format!("{value:#}"));
            arguments.split('\n').try_for_each(|line| writeln!(out, "     {}", Escaped(line)))?;
            if let Some(written) = &call.written {
                writeln!(out, "     The model's own text differs from what the tool gets: {}", Escaped(written))?;
            }
        }
        writeln!(out)?;
    }
    Ok(())
}

pub fn write_results(
    waiting: &Waiting,
    responses: &[Response],
    aftermath: &DecisionResults,
    out: &mut impl Write,
) -> io::Result<()> {
    for ((call, response), fate) in waiting.gated.iter().zip(responses).zip(&aftermath.fates) {
        let decided = if *response == Response::Allow { "allowed" } else { "denied" };
        let fate = match fate {
            Fate::Ran => "ran",
            Fate::Unknown | Fate::Pending => "outcome not known",
            _ => "did not run",
        };
        writeln!(out, "{}: {decided}, signed, {fate}", Escaped(&call.tool))?;
    }
    aftermath.readings.iter().try_for_each(|(before, after)| match before.sha256 == after.sha256 {
        true => writeln!(out, "probe {}: unchanged, {:.12}", before.name, before.sha256),
        false => writeln!(out, "probe {}: changed from {:.12} to {:.12}", before.name, before.sha256, after.sha256),
    })
}
