//! A package of the files that the caller chose.

mod filling;

use std::ffi::OsString;

use cairn_repo::{Access, Located, RepoPath, SkipReason, Target};
use foldhash::HashSet;

use crate::{
    Error, Format, Mode, Package, Preset, Result, Workspace,
    package::{Brief, Changes, Parts},
    tree,
};
use filling::Filling;

/// About what the section tags and a note on the cut take.
const FRAME_TOKENS: usize = 50;

#[derive(Debug)]
pub struct PackRequest {
    /// Files, folders, ranges and globs. If there are none here or in `maps`, every file is packed.
    pub paths: Vec<OsString>,
    /// The paths to show as code maps.
    pub maps: Vec<OsString>,
    pub budget: Option<usize>,
    /// The most text that the files may come to, whatever the budget.
    pub max_bytes: usize,
    /// Whether the contents of a huge package may wait in a temporary file.
    pub may_spool: bool,
    pub diff: Option<String>,
    pub preset: Preset,
    pub prompt: String,
    pub format: Format,
}

impl Default for PackRequest {
    fn default() -> Self {
        Self {
            paths: Vec::new(),
            maps: Vec::new(),
            budget: None,
            // Past this a package is of no use to any model, and only costs memory.
            max_bytes: 256 << 20,
            may_spool: false,
            diff: None,
            preset: Preset::default(),
            prompt: String::new(),
            format: Format::default(),
        }
    }
}

impl Workspace<'_> {
    /// Packs the chosen files. Under a budget the diff goes first, then the files in order.
    pub fn pack(&self, request: &PackRequest) -> Result<Package> {
        let PackRequest { budget, format, preset, .. } = *request;
        let locate = |paths: &[OsString], none_means_all: bool| match paths {
            [] if !none_means_all => Ok(Located::default()),
            _ => self.roots.locate(paths),
        };
        let whole =
            locate(&request.paths, request.maps.is_empty() && preset != Preset::DiffFollowUp)?;
        let mapped = locate(&request.maps, false)?;
        let resolve = |typed: &[OsString]| -> Vec<RepoPath> {
            typed.iter().filter_map(|it| self.roots.resolve(it.as_ref()).ok()).collect()
        };
        let whole_paths = resolve(&request.paths);
        let map_paths = resolve(&request.maps);
        let is_wanted_whole = |path: &RepoPath| {
            nearest(&map_paths, path).is_some_and(|map| nearest(&whole_paths, path) > Some(map))
        };
        let mut wanted = merge(whole.targets, mapped.targets, is_wanted_whole);
        if preset == Preset::McpBuilder {
            for (_, mode) in &mut wanted {
                *mode = Mode::Codemap;
            }
        }
        let brief = Brief::new(format, preset, &request.prompt, budget)?;
        let changes = Changes::load(&self.roots, request.diff.as_deref(), &[], preset)?;

        let limit = budget.unwrap_or(usize::MAX);
        let (diff, left_out_of_diff) = changes.fit(format, limit - brief.block.tokens);
        let mut room = limit - brief.block.tokens - diff.tokens;
        let fill =
            |room: usize| Filling::new(self, request, &wanted, room.saturating_sub(FRAME_TOKENS));
        let mut filling = fill(room)?;
        let lessons = self.lessons(
            format,
            (&request.prompt, None),
            (&filling.entries, &changes.diff),
            budget,
            room,
        );
        if budget.is_some() && lessons.block.tokens > 0 {
            room -= lessons.block.tokens;
            filling = fill(room)?;
        }
        let assemble = |filling: &Filling, note: &str| {
            let entries = &filling.entries;
            Parts {
                format,
                note,
                tree: &tree::unmarked(entries),
                entries,
                diff: &diff,
                lessons: &lessons,
                brief: &brief,
            }
            .assemble(budget)
        };
        // The frame was a cautious guess, which must not cost a file if everything fits after all.
        if filling.was_short_of_tokens && filling.tokens_asked <= room {
            let everything = Filling::new(self, request, &wanted, usize::MAX)?;
            if assemble(&everything, &everything.note()).tokens <= limit {
                filling = everything;
            }
        }
        let mut package = loop {
            let package = assemble(&filling, &filling.note());
            match package.tokens.saturating_sub(limit) {
                0 => break package,
                _ if filling.entries.is_empty() => break assemble(&filling, ""),
                excess => filling.drop_last(excess),
            }
        };
        package.spool = filling.spool;
        package.skipped =
            [whole.skipped, mapped.skipped, filling.skipped, left_out_of_diff].concat();
        package.warnings.extend([whole.warnings, mapped.warnings, changes.diff.warnings].concat());
        let is_cut = package.skipped.iter().any(|skipped| skipped.reason == SkipReason::OverBudget);
        if is_cut && package.files.is_empty() && diff.tokens == 0 {
            let needed = brief.block.tokens + FRAME_TOKENS + filling.smallest.unwrap_or(0);
            return Err(Error::BudgetTooSmall { budget: limit, needed, what: "even one file" });
        }
        Ok(package)
    }
}

/// The length of the innermost of `folders` that holds `path`.
fn nearest(folders: &[RepoPath], path: &RepoPath) -> Option<usize> {
    folders.iter().filter(|it| path.is_within(it)).map(|it| it.as_str().len()).max()
}

/// A file that is asked for in both ways is a code map, unless it was named to be shown whole, or
/// a folder that lies inside the mapped one was.
fn merge(
    mut whole: Vec<Target>,
    mut mapped: Vec<Target>,
    is_wanted_whole: impl Fn(&RepoPath) -> bool,
) -> Vec<(Target, Mode)> {
    let is_named = |target: &Target| target.access == Access::Named;
    let kept = whole.iter().filter(|target| is_named(target) || is_wanted_whole(&target.path));
    let kept: HashSet<&RepoPath> = kept.map(|target| &target.path).collect();
    mapped.retain(|target| !kept.contains(&target.path));
    let as_maps: HashSet<&RepoPath> = mapped.iter().map(|target| &target.path).collect();
    whole.retain(|target| !as_maps.contains(&target.path));
    let whole = whole.into_iter().map(|target| (target, Mode::Full));
    let mut wanted: Vec<_> =
        whole.chain(mapped.into_iter().map(|target| (target, Mode::Codemap))).collect();
    // What the user named must not lose its place to a folder.
    wanted.sort_by_key(|(target, _)| !is_named(target));
    wanted
}
