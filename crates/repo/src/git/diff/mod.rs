//! The changes between two states of a repository, file by file and without their secrets.

mod notebooks;
mod submodules;

use std::{fmt::Write, path::Path};

use super::{Repository, comparison::Comparison, literal, process::run_up_to, run, split_paths};
use crate::{
    Access, Error, RepoPath, Result, Roots, SkipReason, Skipped, SourceFile, Warning, decode_text,
    other_tools, platform, secrets,
    source::{classify, notebook},
};

const MAX_DIFF_BYTES: usize = 64 << 20;
const HEADER: &[u8] = b"diff --git ";

#[derive(Debug, Default)]
pub struct Diff {
    pub patches: Vec<Patch>,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Warning>,
}

/// One file's changes as a unified diff, without its secrets.
#[derive(Clone, Debug)]
pub struct Patch {
    pub path: RepoPath,
    pub text: String,
}

impl Roots {
    /// `spec` is `uncommitted`, `staged`, `unstaged`, `back:N`, `mergebase:X`, a revision (compared
    /// from its merge base with `HEAD`), `A..B`, `A...B` or `COMMIT^!`. No paths stand for all.
    pub fn diff(&self, spec: &str, paths: &[impl AsRef<Path>]) -> Result<Diff> {
        let repositories = self.repositories(paths).map_err(|error| match error {
            Error::NoRepository => Error::BadComparison {
                spec: spec.to_owned(),
                problem: "this folder is not in a git repository",
            },
            other => other,
        })?;
        let mut diff = Diff::default();
        let mut failures = Vec::new();
        for repository in &repositories {
            let comparison = Comparison::resolve(repository.root, spec);
            match comparison.and_then(|it| repository.add_changes(&it, &mut diff)) {
                // A branch need not exist in every root.
                Err(error @ Error::BadComparison { .. }) => failures.push((repository, error)),
                outcome => outcome?,
            }
        }
        if failures.len() == repositories.len() {
            return Err(failures.swap_remove(0).1);
        }
        for (repository, error) in failures {
            diff.warnings.push(Warning::about(repository.name(), error.to_string()));
        }
        Ok(diff)
    }
}

impl Repository<'_> {
    fn add_changes(&self, comparison: &Comparison, diff: &mut Diff) -> Result<()> {
        let root = self.root;
        let mut is_hidden = root.cairnignore_filter();
        let read = |path: &RepoPath| {
            let qualified = root.qualified(path);
            let access =
                if self.named.contains(&qualified) { Access::Named } else { Access::Listed };
            SourceFile::read(&root.native(path), &qualified, access)
        };
        let output =
            run_up_to(root, &self.with_pathspecs(&comparison.arguments()), MAX_DIFF_BYTES)?;
        let mut sections = split_sections(&output);
        if output.len() > MAX_DIFF_BYTES {
            let (_, path) = section_paths(sections.pop().unwrap_or_default());
            let message =
                format!("the diff is cut at {} MiB, before this file", MAX_DIFF_BYTES >> 20);
            diff.warnings.push(Warning::about(&root.qualified(&path), message));
        }
        for section in sections {
            root.cancellation.check()?;
            let (old, new) = section_paths(section);
            let path = root.qualified(&new);
            // A hunk from the middle of a key or a bundle does not show what it is; the file does.
            let reason = match read(&new) {
                _ if classify::reason_from_name(&old) == Some(SkipReason::Secret) => {
                    Some(SkipReason::Secret)
                }
                _ if is_hidden(&new) || is_hidden(&old) => Some(SkipReason::Cairnignore),
                Err(Skipped { reason, .. })
                    if reason == SkipReason::Secret || reason.is_included_when_named() =>
                {
                    Some(reason)
                }
                _ => None,
            };
            match reason {
                Some(reason) => diff.skipped.push(left_out_of_diff(&path, reason)),
                None if notebook::is_notebook(&new)
                    && let Some(patch) = self.patch_of_cells(section, &new) =>
                {
                    diff.add(path, &self.with_root_name(patch, &old, &new));
                }
                None => {
                    if changes_line_ends(section) {
                        diff.warnings.push(Warning::about(
                            &path,
                            "its line ends changed, which the diff does not show",
                        ));
                    }
                    diff.add(path, &self.with_root_name(decode_text(section.to_vec()), &old, &new));
                }
            }
        }
        if let Comparison::Since(_) = comparison {
            let mut room = MAX_DIFF_BYTES.saturating_sub(output.len());
            let untracked = self.with_pathspecs(&["ls-files", "-z", "-o", "--exclude-standard"]);
            let untracked = split_paths(&run(root, &untracked)?);
            let mut untracked = untracked.iter().map(|it| RepoPath::from_bytes(it)).collect();
            let has_tracked_files = |folder: &RepoPath| {
                run(root, &["ls-files".into(), "--".into(), literal(folder)])
                    .is_ok_and(|it| !it.is_empty())
            };
            for skipped in
                other_tools::remove_from(&mut untracked, root.folder(), has_tracked_files)
            {
                diff.skipped.push(Skipped { path: root.qualified(&skipped.path), ..skipped });
            }
            for relative in untracked {
                root.cancellation.check()?;
                let path = root.qualified(&relative);
                match read(&relative) {
                    _ if is_hidden(&relative) => {
                        diff.skipped.push(left_out_of_diff(&path, SkipReason::Cairnignore))
                    }
                    Ok(file) if file.text.len() <= room => {
                        room -= file.text.len();
                        diff.add(path, &patch_that_adds(&file, &root.native(&relative)));
                    }
                    Ok(_) => diff.skipped.push(left_out_of_diff(&path, SkipReason::OverLimit)),
                    Err(skipped) => diff.skipped.push(left_out_of_diff(&path, skipped.reason)),
                }
            }
        }
        self.add_changes_in_submodules(comparison, diff, is_hidden)
    }

    /// Among several roots, a patch's header must say which one its file is in.
    fn with_root_name(&self, patch: String, old: &RepoPath, new: &RepoPath) -> String {
        if self.name().as_str().is_empty() {
            return patch;
        }
        let (header, hunks) = patch.split_at(patch.find("\n@@ ").unwrap_or(patch.len()));
        let mut header = header.to_owned();
        for (side, path) in [("a", old), ("b", new)] {
            header = header
                .replace(&format!(" {side}/{path}"), &format!(" {side}/{}/{path}", self.name()));
        }
        header + hunks
    }
}

impl Patch {
    /// How many lines the patch adds, and how many it removes.
    pub fn line_counts(&self) -> (usize, usize) {
        let lines = || self.text.lines().skip_while(|line| !line.starts_with("@@"));
        let count = |mark| lines().filter(|line| line.starts_with(mark)).count();
        (count('+'), count('-'))
    }

    pub fn change(&self) -> &'static str {
        let opens = |start: &str| self.text.lines().take(6).any(|line| line.starts_with(start));
        let kinds = [("new file", "added"), ("deleted file", "deleted"), ("rename ", "renamed")];
        kinds.into_iter().find(|(start, _)| opens(start)).map_or("modified", |(_, kind)| kind)
    }
}

impl Diff {
    fn add(&mut self, path: RepoPath, text: &str) {
        let clean = secrets::redact_patch(&path, text).into_owned();
        if clean != text {
            self.warnings
                .push(Warning::about(&path, "secrets in its diff were replaced by [REDACTED]"));
        }
        self.patches.push(Patch { path, text: clean });
    }
}

fn left_out_of_diff(path: &RepoPath, reason: SkipReason) -> Skipped {
    Skipped::because(path, reason, "changed, but left out of the diff")
}

/// Whether one side of a patch has CRLF and the other has none.
fn changes_line_ends(patch: &[u8]) -> bool {
    let has_crlf = |mark: u8| {
        let hunks = patch.split(|byte| *byte == b'\n').skip_while(|line| !line.starts_with(b"@@"));
        hunks.filter(|line| line.first() == Some(&mark)).map(|line| line.ends_with(b"\r")).max()
    };
    has_crlf(b'-').zip(has_crlf(b'+')).is_some_and(|(old, new)| old != new)
}

fn patch_that_adds(file: &SourceFile, native: &Path) -> String {
    let mode = native.metadata().ok().as_ref().and_then(platform::mode);
    let mode = if mode.is_some_and(|mode| mode & 0o100 != 0) { 100_755 } else { 100_644 };
    let SourceFile { path, text, .. } = file;
    let mut patch = format!("diff --git a/{path} b/{path}\nnew file mode {mode}\n");
    if !text.is_empty() {
        let _ =
            writeln!(patch, "--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{} @@", text.lines().count());
        patch.extend(text.split_inclusive('\n').flat_map(|line| ["+", line]));
        if !text.ends_with('\n') {
            patch.push_str("\n\\ No newline at end of file\n");
        }
    }
    patch
}

/// Splits a diff by file. Every line of content has a prefix, so a header at the start of a line is
/// a real one.
fn split_sections(output: &[u8]) -> Vec<&[u8]> {
    let headers = memchr::memmem::find_iter(output, HEADER);
    let mut bounds: Vec<usize> = headers.filter(|at| *at == 0 || output[at - 1] == b'\n').collect();
    bounds.push(output.len());
    bounds.windows(2).map(|pair| &output[pair[0]..pair[1]]).collect()
}

/// Returns a patch's old and new path. Patches have no `-z` form, so git's quoting is undone here.
fn section_paths(section: &[u8]) -> (RepoPath, RepoPath) {
    let head = || section.split(|byte| *byte == b'\n').take(6);
    let field = |name: &[u8]| head().find_map(|line| line.strip_prefix(name));
    if let (Some(old), Some(new)) = (field(b"rename from "), field(b"rename to ")) {
        return (RepoPath::from_bytes(&unquote(old)), RepoPath::from_bytes(&unquote(new)));
    }
    // Otherwise the header is `a/NAME b/NAME`: two halves of equal length.
    let both = field(HEADER).unwrap_or_default();
    let path = RepoPath::from_bytes(unquote(&both[..both.len() / 2]).get(2..).unwrap_or_default());
    (path.clone(), path)
}

fn unquote(name: &[u8]) -> Vec<u8> {
    let [b'"', quoted @ .., b'"'] = name else { return name.to_vec() };
    let mut bytes = Vec::with_capacity(quoted.len());
    let mut rest = quoted;
    while !rest.is_empty() {
        let (byte, length) = match *rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') * 64 + (b - b'0') * 8 + (c - b'0'), 4)
            }
            [b'\\', letter, ..] => {
                let control = b"abtnvfr".iter().position(|known| *known == letter);
                (control.map_or(letter, |index| index as u8 + 7), 2)
            }
            _ => (rest[0], 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    bytes
}
