//! Findings and notes that repeat, told once with a few examples.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::HashMap;

use super::terminal::{BOLD, Escaped, style_of_status};
use super::text::{next_step, place};
use crate::acceptance::Status;
use crate::finding::Finding;
use crate::phrases::{counted, shortened};

/// A code gets a group for each of this many tools, and one for all its other tools together.
const TOOLS_NAMED: usize = 4;

/// Characters of a message in an example.
const MESSAGE_CHARS: usize = 240;

/// The findings that share a status, a code and a tool.
pub(crate) struct Group<'r> {
    pub status: Status,
    code: &'r str,
    /// The tool, or how many tools, in words.
    pub about: Option<String>,
    /// Each with the path of its file, in the order of the report.
    pub findings: Vec<(&'r str, &'r Finding)>,
}

/// A group for each status and code. Worst first, and then by name.
pub(crate) fn by_code<'r>(findings: impl Iterator<Item = (&'r str, &'r Finding)>) -> Vec<Group<'r>> {
    let mut by_code = BTreeMap::<_, Vec<_>>::new();
    for (path, finding) in findings {
        by_code.entry((Reverse(finding.status()), finding.code.name)).or_default().push((path, finding));
    }
    let groups = by_code.into_iter();
    groups.map(|((Reverse(status), code), findings)| Group { status, code, about: None, findings }).collect()
}

/// A group for each status, code and tool. Worst first, and then the most frequent.
pub(crate) fn group<'r>(findings: impl Iterator<Item = (&'r str, &'r Finding)>) -> Vec<Group<'r>> {
    let mut groups: Vec<_> = by_code(findings).into_iter().flat_map(by_tool).collect();
    groups.sort_by_key(|group| Reverse((group.status, group.findings.len())));
    groups
}

fn by_tool(Group { status, code, findings, .. }: Group<'_>) -> impl Iterator<Item = Group<'_>> {
    let mut by_tool = BTreeMap::<_, Vec<_>>::new();
    for (path, finding) in findings {
        by_tool.entry(finding.tool.as_deref()).or_default().push((path, finding));
    }
    let mut tools: Vec<_> = by_tool.into_iter().collect();
    tools.sort_by_key(|(_, findings)| Reverse(findings.len()));
    let others = tools.split_off(if tools.len() > TOOLS_NAMED + 1 { TOOLS_NAMED } else { tools.len() });
    let named = tools.into_iter().map(|(tool, findings)| (tool.map(str::to_owned), findings));
    let others = (!others.is_empty()).then(|| {
        (Some(counted(others.len(), "other tool")), others.into_iter().flat_map(|(_, findings)| findings).collect())
    });
    named.chain(others).map(move |(about, findings)| Group { status, code, about, findings })
}

impl Group<'_> {
    /// Its status, code, tool and counts, on one line.
    pub fn write_heading(&self, of_several_files: bool, out: &mut impl Write) -> io::Result<()> {
        let style = style_of_status(self.status);
        write!(out, "  {style}{}{style:#} {BOLD}{}{BOLD:#}", self.status, self.code)?;
        self.about.iter().try_for_each(|about| write!(out, ", {}", Escaped(about)))?;
        write!(out, ": {}", counted(self.findings.len(), "finding"))?;
        if of_several_files {
            let files: foldhash::HashSet<_> = self.findings.iter().map(|(path, _)| path).collect();
            write!(out, " in {}", counted(files.len(), "file"))?;
        }
        writeln!(out)
    }

    pub fn write(&self, examples: usize, of_several_files: bool, out: &mut impl Write) -> io::Result<()> {
        writeln!(out)?;
        self.write_heading(of_several_files, out)?;
        // Examples from different files say more than several from one.
        let firsts = self.findings.chunk_by(|one, next| one.0 == next.0).map(|of_file| of_file[0]);
        let mut shown: Vec<_> = firsts.take(examples).collect();
        if shown.len() < examples {
            shown = self.findings.iter().take(examples).copied().collect();
        }
        for (path, finding) in &shown {
            let file = if of_several_files { format!("{path}: ") } else { String::new() };
            let place = place(finding).map(|place| format!("  ({place})")).unwrap_or_default();
            writeln!(
                out,
                "    {}",
                Escaped(format_args!("{file}{}{place}", shortened(&finding.message, MESSAGE_CHARS)))
            )?;
        }
        // Advice is for the examples, and reasons are for all that was accepted.
        let advised = if self.status == Status::Accepted { &self.findings } else { &shown };
        let mut steps = foldhash::HashSet::default();
        let steps: Vec<_> =
            advised.iter().map(|(_, finding)| next_step(finding)).filter(|step| steps.insert(step.clone())).collect();
        steps.iter().take(examples.max(2)).try_for_each(|step| writeln!(out, "    {}", Escaped(step)))?;
        match steps.len().saturating_sub(examples.max(2)) {
            0 => Ok(()),
            more => writeln!(out, "    And {}.", counted(more, "other acceptance")),
        }
    }
}

/// Texts that differ in no more than their numbers, together, in the order of the first of each.
pub(super) fn alike<T>(items: impl Iterator<Item = T>, text_of: impl Fn(&T) -> &str) -> Vec<Vec<T>> {
    let (mut groups, mut places) = (Vec::<Vec<T>>::new(), HashMap::default());
    for item in items {
        let is_number =
            |word: &&str| word.trim_matches(|char: char| char.is_ascii_punctuation()).parse::<u64>().is_ok();
        let form: Vec<_> = text_of(&item).split(' ').filter(|word| !is_number(word)).collect();
        let place = *places.entry(form.join(" ")).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}
