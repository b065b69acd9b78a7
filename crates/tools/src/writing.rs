//! What the tools that write text share: the checks on the new text, and the summary of the change.

use std::collections::HashSet;

use cairn_operation::{
    CallContext, Result,
    journal::{Changed, Plan},
    notes::counted,
    seen::{check_fresh, seen_version},
};
use cairn_repo::{Access, Draft, EditError, LineRange, REDACTION_MARKER};

use crate::{line_diff::LineDiff, syntax};

/// Replaces all of a file, unless that would destroy a change that the caller has not seen.
pub(super) fn rewrite_file(cx: &CallContext, draft: &mut Draft, text: &str) -> Result<()> {
    check_fresh(cx, draft.path(), draft.version_before())?;
    Ok(draft.rewrite(text)?)
}

/// `is_whole` says that the caller gave all of the new text.
pub(super) fn plan_writing(
    cx: &CallContext,
    draft: &Draft,
    is_whole: bool,
    with_diff: bool,
) -> Result<Plan> {
    let path = draft.path();
    let steps = draft.steps()?;
    let knows_all = is_whole || seen_version(cx, path)? == draft.version_before();
    let known = knows_all.then(|| (path.clone(), draft.version_after()));
    if steps.is_empty() {
        let reply = Changed::saying(format!(
            "{path} is unchanged: it has that text already, and keeps its line ends"
        ));
        return Ok(Plan { reply, known, ..Plan::default() });
    }
    let (before, after) = (draft.text_before(), draft.text_after());
    let old = before.as_deref().unwrap_or_default();
    check_copied_markers(cx, old, &after)?;
    let diff = LineDiff::new(old, &after);
    let changes = diff.changes();
    let added: usize = changes.iter().map(|[_, new]| new.len()).sum();
    let removed: usize = changes.iter().map(|[old, _]| old.len()).sum();
    let line = changes.first().map_or(1, |[_, new]| new.start + 1);
    let mut reply = Changed::saying(match before {
        None => format!("Created {path}, {}", counted(added, "line")),
        Some(_) => format!("Edited {path} from line {line}, +{added} -{removed}"),
    });
    if with_diff {
        reply.diff = diff.unified();
    }
    if let Some(line) = syntax::new_error(path, before.as_deref(), &after) {
        reply.warnings.push(format!(
            "the file was written, but now seems to have a syntax error near line {line}"
        ));
    }
    let last = changes.last().map_or(0, |[_, new]| new.end);
    let end = after.lines().count();
    let lines = LineRange { first: line.min(end) as u32, last: last.max(line).min(end) as u32 };
    let written = Some((path.clone(), (!is_whole && end > 0).then_some(lines)));
    Ok(Plan { steps, reply, known, written, ..Plan::default() })
}

/// Code that is moved from one file to another must not arrive without its secret.
fn check_copied_markers(cx: &CallContext, before: &str, after: &str) -> Result<()> {
    let new: HashSet<&str> = &marked_lines(after) - &marked_lines(before);
    if new.is_empty() {
        return Ok(());
    }
    let roots = cx.roots()?;
    for native in cx.store()?.read(|tx| tx.seen_paths(&cx.connection.id()))? {
        let Some(path) = roots.relative(&native) else { continue };
        let Ok(real) = roots.read_unredacted(&path, Access::Named) else { continue };
        let shown = cairn_repo::redact_file(&path, &real.text).0;
        if !(&marked_lines(&shown) - &marked_lines(&real.text)).is_disjoint(&new) {
            return Err(EditError::Redacted(path).into());
        }
    }
    Ok(())
}

fn marked_lines(text: &str) -> HashSet<&str> {
    if !text.contains(REDACTION_MARKER) {
        return HashSet::new();
    }
    text.lines().filter(|line| line.contains(REDACTION_MARKER)).map(str::trim).collect()
}
