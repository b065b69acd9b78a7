//! What `cairn search` and the `file_search` tool share: running a search, and printing its lines.

use std::{fmt, ops::ControlFlow};

use cairn_operation::Result;
use cairn_repo::{FileMatches, Progress, Roots, Search, Skipped, Target};

/// A file's lines as ripgrep prints them: `7:match`, `8-context`, and `--` between groups.
pub struct MatchingLines<'a> {
    pub file: &'a FileMatches,
    pub has_context: bool,
    /// Each line starts with the file's path, as in `path:7:match`.
    pub shows_path: bool,
}

/// Calls `on_file` for each file that matches. Returns the files that could not be searched.
pub(crate) fn search_targets(
    search: &Search,
    roots: &Roots,
    targets: &[Target],
    progress: &dyn Progress,
    mut on_file: impl FnMut(FileMatches) -> ControlFlow<()>,
) -> Result<Vec<Skipped>> {
    let mut skipped = Vec::new();
    for outcome in search.run(roots, targets, progress) {
        match outcome.map(&mut on_file) {
            Ok(ControlFlow::Continue(())) => {}
            Ok(ControlFlow::Break(())) => break,
            Err(file) => skipped.push(file),
        }
    }
    roots.check_cancellation()?;
    Ok(skipped)
}

impl fmt::Display for MatchingLines<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let FileMatches { path, lines, .. } = self.file;
        for (at, line) in lines.iter().enumerate() {
            if self.has_context && at > 0 && lines[at - 1].line + 1 != line.line {
                writeln!(out, "--")?;
            }
            let mark = if line.is_match { ':' } else { '-' };
            if self.shows_path {
                write!(out, "{path}{mark}")?;
            }
            writeln!(out, "{}{mark}{}", line.line, line.text)?;
        }
        Ok(())
    }
}
