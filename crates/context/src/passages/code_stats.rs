//! Counts a passage's comments, branches and imports. Comments use the same words as tasks, so they match
//! well, but the fault is in the logic. The counts are guessed line by line, in the same way for
//! all languages.

use serde::{Deserialize, Serialize};

use crate::terms::words;

const COMMENT_OPENINGS: [&str; 6] = ["//", "/*", "* ", "*/", "# ", "-- "];
const IMPORT_OPENINGS: [&str; 7] =
    ["import ", "from ", "use ", "pub use ", "using ", "#include", "require "];
const DOC_QUOTES: &str = "\"\"\"";

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct CodeStats {
    bytes: usize,
    comment_bytes: usize,
    pub(crate) branches: usize,
    pub(crate) imports: usize,
}

/// Measures a file's passages. They must come in order, since a long docstring spans several.
#[derive(Default)]
pub(super) struct StatsCounter {
    is_in_docstring: bool,
    pub(super) whole: CodeStats,
}

impl CodeStats {
    /// The share of the text that is comments, from 0 to 1.
    pub(crate) fn comment_share(self) -> f32 {
        self.comment_bytes as f32 / self.bytes.max(1) as f32
    }
}

impl StatsCounter {
    pub(super) fn measure(&mut self, code: &str) -> CodeStats {
        let mut stats = CodeStats::default();
        for line in code.lines().map(str::trim) {
            let quotes = line.matches(DOC_QUOTES).count();
            stats.bytes += line.len();
            if self.is_in_docstring
                || quotes > 0
                || COMMENT_OPENINGS.iter().any(|opening| line.starts_with(opening))
            {
                stats.comment_bytes += line.len();
            } else {
                stats.imports += usize::from(is_import(line));
                stats.branches += words(line).filter(|word| is_branch(word)).count();
            }
            self.is_in_docstring ^= quotes % 2 == 1;
        }
        self.whole.bytes += stats.bytes;
        self.whole.branches += stats.branches;
        self.whole.imports += stats.imports;
        self.whole.comment_bytes += stats.comment_bytes;
        stats
    }
}

fn is_import(line: &str) -> bool {
    IMPORT_OPENINGS.iter().any(|opening| line.starts_with(opening)) || line.contains("= require(")
}

fn is_branch(word: &str) -> bool {
    matches!(word, "if" | "elif" | "else" | "for" | "while" | "match" | "case" | "try" | "return")
}
