//! Takes files in order for as long as they fit.

use std::io;

use cairn_repo::{Access, Lines, RepoPath, SkipReason, Skipped, Target, batches};
use rayon::prelude::*;

use super::PackRequest;
use crate::{
    Error, Format, Mode, Result, Workspace,
    package::{Entry, Spool, code_map, overlaps},
    sources::Source,
};

/// How many files are read at once: enough to keep every core busy, few enough to bound the memory.
const BATCH_FILES: usize = 1024;
const BATCH_BYTES: u64 = 8 << 20;
/// After this much text, the rest goes to a spool, where that is allowed.
const MAX_HELD_BYTES: usize = 16 << 20;
/// With less room than this, no file is parsed to see whether its map would fit.
const MIN_MAP_TOKENS: usize = 50;

#[derive(Default)]
pub(super) struct Filling {
    pub(super) entries: Vec<Entry>,
    pub(super) skipped: Vec<Skipped>,
    pub(super) was_short_of_tokens: bool,
    /// The tokens of all files that were read, in the form in which they were asked for.
    pub(super) tokens_asked: usize,
    /// The cost of the smallest file that was read.
    pub(super) smallest: Option<usize>,
    pub(super) spool: Option<Spool>,
    tokens_left: usize,
    bytes_left: usize,
}

impl Filling {
    /// Takes the `wanted` files within `tokens`. A file that does not fit becomes a code map, if
    /// that fits.
    pub(super) fn new(
        workspace: &Workspace,
        request: &PackRequest,
        wanted: &[(Target, Mode)],
        tokens: usize,
    ) -> Result<Self> {
        workspace.progress.begin("Packing", wanted.len());
        let mut filling =
            Self { tokens_left: tokens, bytes_left: request.max_bytes, ..Self::default() };
        let size = |(target, _): &(Target, Mode)| {
            workspace.roots.stamp(&target.path).map_or(0, |stamp| stamp.size)
        };
        let mut read = 0;
        for batch in batches(wanted, BATCH_FILES, BATCH_BYTES, size) {
            read += batch.len();
            let render = |(target, mode): &(Target, Mode)| {
                workspace.roots.check_cancellation()?;
                workspace.progress.step();
                entry(workspace, target, *mode, request.format, "")
            };
            let entries: Vec<_> =
                batch.par_iter().with_max_len(8).map(render).collect::<Result<_>>()?;
            let taken_before = filling.entries.len();
            let mut refusal = None;
            for ((target, _), outcome) in batch.iter().zip(entries) {
                match outcome {
                    Ok(entry) => {
                        refusal =
                            filling.offer(workspace, target, entry, request.format)?.or(refusal)
                    }
                    Err(skipped) => filling.skipped.push(skipped),
                }
            }
            let is_huge = request.max_bytes - filling.bytes_left > MAX_HELD_BYTES;
            // Under a budget, the last files may yet be dropped, and the whole text is counted.
            if is_huge && request.may_spool && request.budget.is_none() {
                filling.spool_from(taken_before).map_err(Error::Spool)?;
            }
            // Reading the rest of a huge tree to find one more tiny file is not worth the wait.
            if let Some(reason) = refusal
                && (reason == SkipReason::OverLimit || filling.entries.len() == taken_before)
                && read < wanted.len()
            {
                filling.tokens_asked = usize::MAX;
                for (target, _) in &wanted[read..] {
                    filling.leave_out(&target.path, reason);
                }
                break;
            }
        }
        Ok(filling)
    }

    /// Code maps stay in memory, since they come before all contents.
    fn spool_from(&mut self, first: usize) -> io::Result<()> {
        let spool = match &mut self.spool {
            Some(spool) => spool,
            None => self.spool.insert(Spool::new()?),
        };
        let mut contents =
            self.entries[first..].iter_mut().filter(|it| it.file.mode != Mode::Codemap);
        contents.try_for_each(|entry| entry.move_text_to(spool))
    }

    /// Adds a file or its code map if either fits. Returns why the file was left out, if it was.
    fn offer(
        &mut self,
        workspace: &Workspace,
        target: &Target,
        asked: Entry,
        format: Format,
    ) -> Result<Option<SkipReason>> {
        self.tokens_asked += asked.file.tokens;
        self.smallest = Some(cost(&asked).min(self.smallest.unwrap_or(usize::MAX)));
        let is_map = asked.file.mode == Mode::Codemap;
        let Err(reason) = self.take(asked) else { return Ok(None) };
        self.was_short_of_tokens |= reason == SkipReason::OverBudget;
        let why = "as a code map, since the file is over the budget";
        if reason == SkipReason::OverBudget
            && !is_map
            && self.tokens_left >= MIN_MAP_TOKENS
            && let Ok(map) = entry(workspace, target, Mode::Codemap, format, why)?
            && self.take(map).is_ok()
        {
            return Ok(None);
        }
        self.leave_out(&target.path, reason);
        Ok(Some(reason))
    }

    fn take(&mut self, entry: Entry) -> std::result::Result<(), SkipReason> {
        let tokens_left =
            self.tokens_left.checked_sub(cost(&entry)).ok_or(SkipReason::OverBudget)?;
        self.bytes_left =
            self.bytes_left.checked_sub(entry.bytes()).ok_or(SkipReason::OverLimit)?;
        self.tokens_left = tokens_left;
        self.entries.push(entry);
        Ok(())
    }

    /// Drops the last files, up to at least this many tokens.
    pub(super) fn drop_last(&mut self, mut tokens: usize) {
        while tokens > 0
            && let Some(entry) = self.entries.pop()
        {
            tokens = tokens.saturating_sub(entry.file.tokens);
            self.leave_out(&entry.file.path, SkipReason::OverBudget);
        }
    }

    fn leave_out(&mut self, path: &RepoPath, reason: SkipReason) {
        let remedy = if reason == SkipReason::OverLimit {
            "pack one folder at a time"
        } else {
            "raise the budget"
        };
        self.skipped.push(Skipped::because(path, reason, remedy));
    }

    /// What the model is told about the cut.
    pub(super) fn note(&self) -> String {
        let is_cut = |skipped: &&Skipped| {
            matches!(skipped.reason, SkipReason::OverBudget | SkipReason::OverLimit)
        };
        match self.skipped.iter().filter(is_cut).count() {
            0 => String::new(),
            count => format!("left out for lack of room: {count} of the files asked for."),
        }
    }
}

/// The outer error ends the command; the inner one skips this file.
fn entry(
    workspace: &Workspace,
    target: &Target,
    mode: Mode,
    format: Format,
    why: &str,
) -> Result<std::result::Result<Entry, Skipped>> {
    let file = match workspace.roots.read(&target.path, target.access) {
        Ok(file) => file,
        Err(skipped) => return Ok(Err(skipped)),
    };
    let ranges = match target.ranges.as_slice() {
        [] => Vec::new(),
        asked => Lines::new(&file.text).clamp(&file.path, asked)?,
    };
    let mut entry = if mode == Mode::Codemap {
        let source = Source::parse(file, &workspace.cache);
        if source.language.is_none() {
            return Ok(Err(Skipped::new(&target.path, SkipReason::Unsupported)));
        }
        let map = code_map(&source.outline, |symbol| overlaps(symbol, &ranges));
        Entry::code_map(format, &source.file, &map, why)
    } else if ranges.is_empty() {
        Entry::full(format, &file, why)
    } else {
        Entry::slices(format, &Source::parse(file, &workspace.cache), ranges, why)
    };
    // This reason is obvious to whoever chose the files, so it is only in the reply and costs no
    // tokens.
    if why.is_empty() {
        let why = if target.access == Access::Named {
            "named"
        } else {
            "in a folder or pattern asked for"
        };
        entry.file.why = why.to_owned();
    }
    Ok(Ok(entry))
}

/// An entry's tokens, plus an estimate for its line in the tree.
fn cost(entry: &Entry) -> usize {
    entry.file.tokens + 2 + entry.file.path.name().len() / 4
}
