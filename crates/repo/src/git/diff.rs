use std::{fmt::Write, io::Read, process::Stdio};

use super::{command, comparison::Comparison, failure, list};
use crate::{
    Access, Error, Reason, RepoPath, Result, Root, Skipped, SourceFile, Warning, classify,
    decode_text, secrets,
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

impl Root {
    /// `spec` is `uncommitted`, `staged`, `unstaged`, `back:N`, `mergebase:X`, a revision (compared
    /// from its merge base with `HEAD`), `A..B` or `A...B`.
    pub fn diff(&self, spec: &str) -> Result<Diff> {
        let comparison = Comparison::resolve(self.folder(), spec)?;
        let mut diff = Diff::default();
        let mut is_hidden = self.cairnignore_filter();
        let output = self.run_diff(&comparison.arguments())?;
        let mut sections = split_sections(&output);
        if output.len() > MAX_DIFF_BYTES {
            let (_, path) = section_paths(sections.pop().unwrap_or_default());
            let message =
                format!("the diff is cut at {} MiB, before this file", MAX_DIFF_BYTES >> 20);
            diff.warnings.push(Warning::about(&path, message));
        }
        for section in sections {
            let (old, new) = section_paths(section);
            let text = decode_text(section.to_vec());
            // A hunk from the middle of a key or a bundle does not show what it is; the file does.
            let file = self.read_unredacted(&new, Access::Listed);
            let reason = match &file {
                _ if classify::reason_from_name(&old) == Some(Reason::Secret) => {
                    Some(Reason::Secret)
                }
                _ if is_hidden(&new) => Some(Reason::Cairnignore),
                Err(Skipped { reason, .. })
                    if *reason == Reason::Secret || reason.yields_to_naming() =>
                {
                    Some(*reason)
                }
                _ => None,
            };
            match reason {
                Some(reason) => diff.skipped.push(left_out_of_diff(&new, reason)),
                None => diff.add(new, &text),
            }
        }
        if let Comparison::Since(_) = comparison {
            let mut room = MAX_DIFF_BYTES.saturating_sub(output.len());
            for path in list(self.folder(), &["ls-files", "-z", "-o", "--exclude-standard"])? {
                let path = RepoPath::from_bytes(&path);
                match self.read_unredacted(&path, Access::Listed) {
                    _ if is_hidden(&path) => {
                        diff.skipped.push(left_out_of_diff(&path, Reason::Cairnignore))
                    }
                    Ok(file) if file.text.len() <= room => {
                        room -= file.text.len();
                        diff.add(path, &patch_that_adds(&file));
                    }
                    Ok(_) => diff.skipped.push(left_out_of_diff(&path, Reason::OverLimit)),
                    Err(skipped) => diff.skipped.push(left_out_of_diff(&path, skipped.reason)),
                }
            }
        }
        Ok(diff)
    }

    /// At most one byte more than the limit, which tells that there was more.
    fn run_diff(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let mut git = command(self.folder(), arguments);
        let mut child =
            git.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(Error::GitMissing)?;
        let stdout = child.stdout.take();
        let (output, ended) = std::thread::scope(|scope| {
            let ended = scope.spawn(|| child.wait_with_output());
            let mut output = Vec::new();
            // Dropping the pipe ends a git that has more to say.
            let read =
                stdout.map(|pipe| pipe.take(MAX_DIFF_BYTES as u64 + 1).read_to_end(&mut output));
            (read.transpose().map(|_| output), ended.join().expect("waiting does not panic"))
        });
        let (output, ended) =
            (output.map_err(Error::GitMissing)?, ended.map_err(Error::GitMissing)?);
        if ended.status.success() || output.len() > MAX_DIFF_BYTES {
            Ok(output)
        } else {
            Err(failure(arguments, &ended.stderr))
        }
    }
}

impl Diff {
    fn add(&mut self, path: RepoPath, text: &str) {
        let clean = secrets::redact_patch(text).into_owned();
        if clean != text {
            self.warnings
                .push(Warning::about(&path, "secrets in its diff were replaced by [REDACTED]"));
        }
        self.patches.push(Patch { path, text: clean });
    }
}

fn left_out_of_diff(path: &RepoPath, reason: Reason) -> Skipped {
    Skipped::because(path, reason, "changed, but left out of the diff")
}

fn patch_that_adds(file: &SourceFile) -> String {
    let SourceFile { path, text, .. } = file;
    let mut patch = format!("diff --git a/{path} b/{path}\nnew file mode 100644\n");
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

/// Every line of content has a prefix, so a header at the start of a line is a real one.
fn split_sections(output: &[u8]) -> Vec<&[u8]> {
    let headers = memchr::memmem::find_iter(output, HEADER);
    let mut bounds: Vec<usize> = headers.filter(|at| *at == 0 || output[at - 1] == b'\n').collect();
    bounds.push(output.len());
    bounds.windows(2).map(|pair| &output[pair[0]..pair[1]]).collect()
}

/// The path before and after. Patches have no `-z` form, so git's quoting is undone here.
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
