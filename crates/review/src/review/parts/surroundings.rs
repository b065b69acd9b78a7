//! What a reviewer needs beside a diff: the changed definitions, their callers and their tests.

use std::collections::{BTreeMap, HashMap};

use cairn_context::{
    Definition, Definitions, Selection, View, count_tokens, is_constructor, lines_naming,
};
use cairn_operation::{CallContext, Result, contexts::with_slices, workspace::in_workspace};
use cairn_repo::{LineRange, Lines, Patch, RepoPath};

use super::{Piece, ReviewParts, splitting::hunk_of};

/// How much of a definition is shown, in lines: all of it up to the first number, and otherwise the
/// second number on each side of the line in question.
const OF_CHANGED: (u32, u32) = (150, 20);
const OF_USER: (u32, u32) = (50, 8);
/// For each changed definition, the most callers that are shown, and the most tests.
const MAX_USES: usize = 3;
/// For each changed definition, the most files that are searched for callers, and for tests.
const MAX_SEARCHED_FILES: usize = 6;
const MAX_NAMES: usize = 40;

/// The lines that show a patch's changes in `text`, which is the file after them.
pub(super) fn changed_definitions(patch: &Patch, text: &str) -> Vec<LineRange> {
    let (definitions, end) = (Definitions::of(&patch.path, text), Lines::new(text).count());
    let lines = changed_lines(patch).into_iter().filter(|_| end > 0);
    LineRange::merged(lines.map(|it| around(&definitions, it.min(end), end, OF_CHANGED)).collect())
}

/// Finds the lines to show for a name, in a file's text and its definitions.
type Finder = fn(&str, &Definitions, &str) -> Vec<LineRange>;

impl ReviewParts {
    /// Adds callers and tests of what `group` changes, and what it calls, each name's in turn, while `room` lasts.
    pub(super) fn add_uses(
        &self,
        cx: &CallContext,
        group: &[Piece],
        selection: &mut Selection,
        mut room: usize,
    ) -> Result<()> {
        let roots = cx.roots()?;
        let mut files: HashMap<RepoPath, Option<(String, Definitions)>> = HashMap::new();
        let parse = |path: &RepoPath| {
            let text = self.read(roots, path)?;
            let definitions = Definitions::of(path, &text);
            Some((text, definitions))
        };
        // Each name, with its qualifier.
        let mut names: Vec<(String, String)> = Vec::new();
        for Piece { patch, .. } in group {
            let file = files.entry(patch.path.clone()).or_insert_with_key(parse);
            let Some((_, definitions)) = file else { continue };
            for changed in changed_lines(patch).iter().filter_map(|it| definitions.around(*it)) {
                let name = name_in_use(changed, &patch.path);
                if !names.contains(&name) && names.len() < MAX_NAMES {
                    names.push(name);
                }
            }
        }
        let names: Vec<(&str, &str)> = names.iter().map(|it| (&*it.0, &*it.1)).collect();
        let users = in_workspace(cx, roots, |it| it.users_of(&names))?;
        // Each use, after its rank among those of its name and kind.
        let mut uses: Vec<(usize, RepoPath, LineRange)> = Vec::new();
        let mut add = |paths: Vec<RepoPath>, name: &str, find: Finder| {
            let mut own = Vec::new();
            for path in paths.into_iter().take(MAX_SEARCHED_FILES) {
                let file = files.entry(path.clone()).or_insert_with_key(parse);
                let Some((text, definitions)) = file else { continue };
                own.extend(find(text, definitions, name).into_iter().map(|it| (path.clone(), it)));
            }
            let count = own.len();
            uses.extend(
                own.into_iter().take(MAX_USES).enumerate().map(|(at, it)| (at, it.0, it.1)),
            );
            count
        };
        for (&(name, qualifier), users) in names.iter().zip(users) {
            cx.cancellation.check()?;
            add(users.sources, name, uses_in);
            // A new method has no test yet, but those of its type show where one would go.
            if add(users.tests, name, uses_in) == 0 && qualifier.starts_with(char::is_uppercase) {
                let of_type = in_workspace(cx, roots, |it| it.users_of(&[(qualifier, qualifier)]))?;
                add(of_type.into_iter().flat_map(|it| it.tests).collect(), qualifier, uses_in);
            }
        }
        let mut called = called_names(group);
        called.retain(|it| names.iter().all(|(name, _)| name != it));
        for (name, paths) in
            called.iter().zip(in_workspace(cx, roots, |it| it.definers_of(&called))?)
        {
            if paths.len() == 1 {
                add(paths, name, only_definition);
            }
        }
        uses.sort_by_key(|it| it.0);
        let mut added: BTreeMap<RepoPath, Vec<LineRange>> = BTreeMap::new();
        for (_, path, lines) in uses {
            let Some((text, _)) = &files[&path] else { continue };
            let is_shown = selection.files.get(&path) == Some(&View::Full)
                || added.get(&path).is_some_and(|it| it.contains(&lines));
            if !is_shown
                && let Some(left) = room.checked_sub(count_tokens(Lines::new(text).slice(lines)))
            {
                room = left;
                added.entry(path).or_default().push(lines);
            }
        }
        for (path, ranges) in added {
            let Some((text, _)) = &files[&path] else { continue };
            let old = selection.files.get(&path).cloned();
            if old.is_none() {
                selection.older.insert(path.clone());
            }
            selection
                .files
                .insert(path, with_slices(old, text, ranges.into_iter().map(Into::into)));
        }
        Ok(())
    }
}

/// The name that callers write, and the name of its type or its module.
fn name_in_use(Definition { name, parent, .. }: &Definition, path: &RepoPath) -> (String, String) {
    match parent {
        Some(parent) if is_constructor(name) => (parent.clone(), parent.clone()),
        Some(parent) => (name.clone(), parent.clone()),
        None => (name.clone(), path.stem().to_owned()),
    }
}

/// The names that the added lines call.
fn called_names(group: &[Piece]) -> Vec<&str> {
    let added = group.iter().flat_map(|it| it.patch.text.lines()).filter(|it| it.starts_with('+'));
    let mut names = Vec::new();
    for before in added.flat_map(|line| line.match_indices('(').map(|(at, _)| &line[..at])) {
        let name = before.rsplit(|it: char| !it.is_alphanumeric() && it != '_').next();
        names.extend(name.filter(|it| !it.is_empty() && !names.contains(it)));
    }
    names.truncate(MAX_NAMES);
    names
}

/// A plain word such as `get` is more likely a library's method than the project's.
fn only_definition(text: &str, definitions: &Definitions, name: &str) -> Vec<LineRange> {
    let is_meant = |it: &Definition| it.parent.is_none() || !is_plain_word(name);
    match definitions.named(name)[..] {
        [only] if is_meant(only) && only.lines.last - only.lines.first < OF_CHANGED.0 => {
            vec![around(definitions, only.lines.first, Lines::new(text).count(), OF_USER)]
        }
        _ => Vec::new(),
    }
}

fn is_plain_word(name: &str) -> bool {
    name.chars().all(char::is_lowercase)
}

/// An import is in no definition, and so is no use. Nor is a name that is only a word in a comment.
fn uses_in(text: &str, definitions: &Definitions, name: &str) -> Vec<LineRange> {
    let all = Lines::new(text);
    let end = all.count();
    let as_code = [format!("{name}("), format!(".{name}"), format!("::{name}")];
    let is_code = |line: &str| !is_plain_word(name) || as_code.iter().any(|it| line.contains(it));
    let is_use = |line: &u32| {
        is_code(all.line(*line)) && definitions.around(*line).is_some_and(|it| it.name != name)
    };
    let lines = lines_naming(text, name).filter(is_use);
    let mut ranges: Vec<_> = lines.map(|it| around(definitions, it, end, OF_USER)).collect();
    ranges.dedup();
    ranges
}

fn around(definitions: &Definitions, line: u32, end: u32, (most, margin): (u32, u32)) -> LineRange {
    match definitions.around(line).map(|it| it.lines) {
        Some(lines) if lines.last - lines.first < most => lines,
        _ => {
            LineRange { first: line.saturating_sub(margin).max(1), last: (line + margin).min(end) }
        }
    }
}

/// The lines of the new file that are added, or that come just before removed ones.
fn changed_lines(patch: &Patch) -> Vec<u32> {
    let mut changed = Vec::new();
    let mut next = None;
    let mut lines = patch.text.lines().peekable();
    while let Some(line) = lines.next() {
        let is_replaced = lines.peek().is_some_and(|it| it.starts_with(['+', '-', '\\']));
        match (hunk_of(line), &mut next) {
            (Some((first, _)), _) => next = Some(first.max(1)),
            (_, Some(number)) if line.starts_with('+') => {
                changed.push(*number);
                *number += 1;
            }
            (_, Some(number)) if line.starts_with('-') && !is_replaced => {
                changed.push((*number - 1).max(1));
            }
            (_, Some(number)) if !line.starts_with(['-', '\\']) => *number += 1,
            _ => {}
        }
    }
    changed
}
