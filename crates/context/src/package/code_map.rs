use std::fmt::Write;

use cairn_codemap::{Flaw, Outline, Symbol, Visibility};
use cairn_repo::LineRange;

/// The modules that import statements name, each once.
pub(crate) fn imported_modules(outline: &Outline) -> Vec<&str> {
    let mut seen = foldhash::HashSet::default();
    let written = outline.imports.iter().filter(|import| import.visibility != Visibility::Inline);
    written.map(|import| import.module.as_str()).filter(|module| seen.insert(*module)).collect()
}

/// An outline as text: a line for each definition that `keep` wants, headed by its line number and
/// indented by its nesting. A map of the whole file starts with its imports.
pub(crate) fn code_map(outline: &Outline, mut keep: impl FnMut(&Symbol) -> bool) -> String {
    let mut text = String::new();
    let mut previous = None;
    let mut left_out = 0;
    for symbol in &outline.symbols {
        if !keep(symbol) {
            left_out += 1;
            continue;
        }
        // `a, b = 1, 2` defines two names with one signature.
        let current = Some((symbol.line, &symbol.signature));
        if previous != current {
            previous = current;
            let _ = writeln!(
                text,
                "{}{}{}",
                symbol.line,
                " ".repeat(1 + 2 * usize::from(symbol.depth)),
                symbol.signature
            );
        }
    }
    let imports = imported_modules(outline);
    if left_out > 0 {
        let _ = writeln!(text, "… {left_out} more not shown");
    } else if !imports.is_empty() {
        text.insert_str(0, &format!("imports {}\n", imports.join(", ")));
    }
    if let Some(Flaw::CutShort { line }) = outline.flaw {
        let _ = writeln!(text, "… not mapped from line {line} on: too large or too slow to parse");
    }
    text
}

/// Whether `symbol` overlaps any of `ranges`. No ranges stand for the whole file.
pub(crate) fn overlaps(symbol: &Symbol, ranges: &[LineRange]) -> bool {
    ranges.is_empty()
        || ranges.iter().any(|range| range.first <= symbol.end_line && symbol.line <= range.last)
}
