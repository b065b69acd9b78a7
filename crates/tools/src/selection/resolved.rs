//! What a request names, looked up on the disk before the selection is locked.

use cairn_codemap::Language;
use cairn_context::{Format, Sections, Slice};
use cairn_operation::{
    CallContext, Error, Result,
    arguments::given,
    contexts::{MAX_FILES, load_selection},
    workspace::render_selection,
};
use cairn_repo::{
    Access, LineRange, Lines, Locator, RepoPath, Roots, SkipReason, Skipped, Target, Warning,
};

use super::{FileSlices, ManageSelection, Mode, SelectionOp as Op, pattern::Pattern};
use crate::overview::DIFF_PATH;

const MAX_REPORTED_PROBLEMS: usize = 10;

#[derive(Default)]
pub(super) struct Resolved {
    pub(super) items: Vec<Item>,
    /// Problems with the paths that were named. They fail a strict request.
    pub(super) problems: Vec<String>,
    /// The files that were left out of folders and globs.
    pub(super) skipped: Vec<Skipped>,
    pub(super) warnings: Vec<Warning>,
}

pub(super) enum Item {
    Whole(RepoPath),
    /// `is_named` is false for one of a folder's files.
    Map {
        path: RepoPath,
        is_named: bool,
    },
    Slices {
        path: RepoPath,
        text: String,
        slices: Vec<Slice>,
    },
    LinesOfDeleted(RepoPath, Vec<Slice>),
    Selected(Pattern),
    Diff,
}

impl Resolved {
    pub(super) fn find(cx: &CallContext, request: &ManageSelection, op: Op) -> Result<Self> {
        let roots = cx.roots()?;
        let mut resolved = Self::default();
        if matches!(op, Op::Get | Op::Clear) {
            return Ok(resolved);
        }
        let locator = &mut roots.locator();
        for typed in &request.paths {
            let outcome = match op {
                Op::Remove | Op::Promote | Op::Demote => {
                    resolved.add_selected(roots, locator, typed, op)
                }
                _ => resolved.add_from_disk(cx, locator, typed, request),
            };
            resolved.note(outcome)?;
        }
        for file in &request.slices {
            if matches!(op, Op::Promote | Op::Demote) {
                return Err(Error::bad_call("promote and demote take `paths`, not `slices`"));
            }
            let slices = file.slices()?;
            let target = locator.file(file.path.as_ref()).map_err(Error::from);
            let outcome = target.and_then(|target| resolved.add_slices(roots, target, slices, op));
            resolved.note(outcome)?;
        }
        if op == Op::Remove {
            resolved.find_automatic(cx)?;
        }
        Ok(resolved)
    }

    fn find_automatic(&mut self, cx: &CallContext) -> Result<()> {
        let mut selection = load_selection(cx)?;
        let patterns = self.items.iter_mut().filter_map(|item| match item {
            Item::Selected(pattern)
                if !selection.files.keys().any(|path| pattern.matches(path)) =>
            {
                Some(pattern)
            }
            _ => None,
        });
        let patterns: Vec<&mut Pattern> = patterns.collect();
        if !patterns.is_empty() {
            let maps =
                render_selection(cx, &mut selection, Format::Xml)?.package(Sections::ALL).files;
            for pattern in patterns {
                pattern.automatic =
                    maps.iter().map(|map| &map.path).find(|path| pattern.names(path)).cloned();
            }
        }
        Ok(())
    }

    pub(super) fn all_problems(&self) -> String {
        self.problems[..self.problems.len().min(MAX_REPORTED_PROBLEMS)].join("; ")
    }

    /// A fault of one path is noted. Any other ends the call.
    fn note(&mut self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(Error::Repo(error)) if !matches!(error, cairn_repo::Error::Cancelled) => {
                self.problems.push(error.to_string());
                Ok(())
            }
            other => other,
        }
    }

    fn add_from_disk(
        &mut self,
        cx: &CallContext,
        locator: &mut Locator,
        typed: &str,
        request: &ManageSelection,
    ) -> Result<()> {
        if typed.is_empty() {
            return Err(Error::bad_call("a path is empty; `.` stands for every file"));
        }
        let roots = cx.roots()?;
        let located = locator.files(typed.as_ref())?;
        if self.items.len() + located.targets.len() > MAX_FILES {
            return Err(Error::SelectionTooLarge(MAX_FILES));
        }
        let count = self.items.len();
        self.skipped.extend(located.skipped);
        cx.progress.begin("Reading files", located.targets.len());
        for target in located.targets {
            roots.check_cancellation()?;
            cx.progress.step();
            if !target.ranges.is_empty() {
                return self.add_slices(roots, target, Vec::new(), Op::Add);
            }
            if request.mode == Mode::Slices {
                // Skills name a file in `paths` and give its lines in `slices`.
                if request.slices.iter().any(|file| file.path == typed) {
                    return Ok(());
                }
                return Err(Error::bad_call(format!(
                    "mode slices needs lines for {typed}; give them in `slices`"
                )));
            }
            match whole_or_map(roots, &target, request.mode) {
                Ok(item) => self.items.push(item),
                Err(skipped) if target.access == Access::Named => return Err(skipped.into()),
                Err(skipped) => self.skipped.push(skipped),
            }
        }
        if self.items.len() == count {
            self.problems.push(format!("{typed} has no file that can be selected"));
        }
        Ok(())
    }

    fn add_selected(
        &mut self,
        roots: &Roots,
        locator: &mut Locator,
        typed: &str,
        op: Op,
    ) -> Result<()> {
        let lines_of_deleted = || {
            let (path, lines) = typed.rsplit_once(':')?;
            let slices = LineRange::parse_list(lines).ok()?.into_iter().map(Slice::from).collect();
            Some(Item::LinesOfDeleted(roots.resolve(path.as_ref()).ok()?, slices))
        };
        let item = match (locator.file(typed.as_ref()), op) {
            (_, Op::Remove) if typed == DIFF_PATH => Item::Diff,
            (Ok(target), Op::Remove) if !target.ranges.is_empty() => {
                return self.add_slices(roots, target, Vec::new(), op);
            }
            (Err(_), Op::Remove) if let Some(item) = lines_of_deleted() => item,
            (Ok(target), Op::Promote) => whole_or_map(roots, &target, Mode::Full)?,
            (Ok(target), Op::Demote) => whole_or_map(roots, &target, Mode::CodemapOnly)?,
            _ => Item::Selected(Pattern::new(roots, typed)),
        };
        self.items.push(item);
        Ok(())
    }

    fn add_slices(
        &mut self,
        roots: &Roots,
        target: Target,
        mut slices: Vec<Slice>,
        op: Op,
    ) -> Result<()> {
        let file = roots.read(&target.path, Access::Named)?;
        slices.extend(target.ranges.into_iter().map(Slice::from));
        // A slice that is gone may have been past what is now the end.
        if op != Op::Remove {
            let lines = Lines::new(&file.text);
            for slice in &mut slices {
                slice.lines = lines.clamp(&file.path, &[slice.lines])?[0];
            }
        }
        self.items.push(Item::Slices { path: file.path, text: file.text, slices });
        Ok(())
    }
}

impl FileSlices {
    fn slices(&self) -> Result<Vec<Slice>> {
        let typed_ranges = given(&self.lines).map(LineRange::parse_list).transpose()?;
        let mut slices: Vec<Slice> = typed_ranges.into_iter().flatten().map(Slice::from).collect();
        for range in &self.ranges {
            let text =
                format!("{}-{}", range.start_line, range.end_line.unwrap_or(range.start_line));
            let described = |lines| Slice { lines, description: range.description.clone() };
            slices.extend(LineRange::parse_list(&text)?.into_iter().map(described));
        }
        if slices.is_empty() {
            let path = &self.path;
            return Err(Error::bad_call(format!("the slices of {path} need `lines` or `ranges`")));
        }
        Ok(slices)
    }
}

fn whole_or_map(roots: &Roots, target: &Target, mode: Mode) -> std::result::Result<Item, Skipped> {
    let file = roots.read_unredacted(&target.path, target.access)?;
    match (mode, Language::detect(file.path.name(), &file.text)) {
        (Mode::CodemapOnly, None) => Err(Skipped::new(&file.path, SkipReason::Unsupported)),
        (Mode::CodemapOnly, _) => {
            Ok(Item::Map { path: file.path, is_named: target.access == Access::Named })
        }
        _ => Ok(Item::Whole(file.path)),
    }
}
