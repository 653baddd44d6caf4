"""Finds the places in a Rust file where a decision can be changed, and guards each change by its number."""

import re
from typing import NamedTuple

# Added to the library. With MUTANTS_REACHED it also lists, in that file, each mutant that a run comes to.
RUNTIME = """
#[allow(dead_code, missing_docs)]
mod mutant {
    use std::io::Write;
    use std::sync::atomic::{AtomicBool, Ordering};
    static CHOSEN: std::sync::LazyLock<Option<usize>> =
        std::sync::LazyLock::new(|| std::env::var("MUTANT").ok()?.parse().ok());
    static REACHED: [AtomicBool; 1000] = [const { AtomicBool::new(false) }; 1000];
    pub fn mutant(number: usize) -> bool {
        if !REACHED[number].swap(true, Ordering::Relaxed) && let Ok(path) = std::env::var("MUTANTS_REACHED") {
            let mut file = std::fs::File::options().append(true).open(path).unwrap();
            file.write_all(format!("{number}\\n").as_bytes()).unwrap();
        }
        *CHOSEN == Some(number)
    }
    pub trait Quantify: Iterator + Sized {
        fn all_if(&mut self, all: bool, test: impl FnMut(Self::Item) -> bool) -> bool {
            if all { self.all(test) } else { self.any(test) }
        }
    }
    impl<I: Iterator> Quantify for I {}
}
"""

IMPORT = "\n#[allow(unused_imports)]\nuse crate::mutant::{Quantify, mutant};\n"

NOT_CODE = re.compile(r'//.*|r#".*?"#|"(?:\\.|[^"\\])*"|#\[cfg\(test\)\][\s\S]*')
OPERAND_ENDS = re.compile(r"[;,]|\s(&&|\|\||=>|\{)|$")
OPERAND_STARTS = re.compile(r"([;,]|[|&:}]\s|\s=\s|=>\s|\b(if|return|while)\s)$")


class Mutant(NamedTuple):
    start: int
    end: int
    kind: str
    # With GUARD where the test for its number goes.
    replacement: str


def group_end(code, at, ends=None):
    """Where the bracket around `at` closes, or `ends` first matches outside any inner bracket."""
    depth = 0
    while depth > 0 or not (code[at] in ")]}" or ends and ends.match(code, at)):
        depth += (code[at] in "([{") - (code[at] in ")]}")
        at += 1
    return at


def operand_start(code, at):
    depth = 0
    while depth > 0 or not (code[at - 1] in "([{" or OPERAND_STARTS.search(code, max(at - 8, 0), at)):
        at -= 1
        depth += (code[at] in ")]}") - (code[at] in "([{")
    return at


def mutants(text):
    code = NOT_CODE.sub(lambda found: "_" * len(found[0]), text)
    found = []

    def add(start, end, kind, form):
        old = text[start:end]
        if not re.search(r"\blet\b|//", old):
            found.append(Mutant(start, end, kind, form.replace("OLD", old)))

    for operator in re.finditer(r"(?<=[\w)\]?])\s+(&&|\|\|)\s", code):
        form = "(GUARD || OLD)" if operator[1] == "&&" else "(!GUARD && OLD)"
        add(operand_start(code, operator.start()), operator.start(), "drop an operand", form)
        add(operator.end(), group_end(code, operator.end(), OPERAND_ENDS), "drop an operand", form)
    for operator in re.finditer(r" (<=|>=|<|>) ", code):
        start, end = operand_start(code, operator.start()), group_end(code, operator.end(), OPERAND_ENDS)
        other = operator[1][0] if "=" in operator[1] else operator[1] + "="
        swapped = f"{text[start:operator.start()]} {other} {text[operator.end():end]}"
        add(start, end, "move a bound", f"(if GUARD {{ {swapped} }} else {{ OLD }})")
    for condition in re.finditer(r"\bif ", code):
        add(condition.end(), group_end(code, condition.end(), re.compile(r"\s(\{|=>)")), "negate", "GUARD != (OLD)")
    for call in re.finditer(r"\.filter\((\|[^|]*\| )?", code):
        form = "GUARD || (OLD)" if call[1] else "|item| GUARD || OLD(item)"
        add(call.end(), group_end(code, call.end()), "drop a filter", form)
    for call in re.finditer(r"\.(all|any)\(", code):
        add(call.start(), call.end(), "swap all and any", f".all_if(GUARD != {str(call[1] == 'all').lower()}, ")
    for call in re.finditer(r"\.because_withheld\(", code):
        add(call.end(), group_end(code, call.end()), "negate", "GUARD != (OLD)")
    for call in re.finditer(r"\b(set\.)?(judgement\.add|findings\.push|findings\.extend)\(", code):
        add(call.start(), group_end(code, call.end()) + 1, "drop a finding", "if !GUARD { OLD }")
    return sorted(set(found))


def mutated(text, numbered):
    """`numbered` are mutants that do not overlap, each with its number. Every line keeps its own number."""
    for number, mutant in sorted(numbered, key=lambda pair: pair[1], reverse=True):
        lines = "\n" * text.count("\n", mutant.start, mutant.end)
        new = mutant.replacement.replace("GUARD", f"mutant({number})").replace("\n", " ")
        text = text[: mutant.start] + new + lines + text[mutant.end :]
    return text + IMPORT
