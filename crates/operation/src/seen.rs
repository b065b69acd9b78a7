//! Which version of each file a caller has been shown, so that it cannot overwrite a later one.

use std::path::Path;

use cairn_context::{Mode, Package, View};
use cairn_repo::{Access, LineRange, Lines, RepoPath, SourceFile, Target, Version};
use cairn_store::{StoredContext, Transaction};

use crate::{
    CallContext, Caller, Error, Result,
    contexts::{MAX_FILES, file_count, in_context, load_view, save_view, with_slices},
};

/// Reading or editing a larger file does not select it: such a file is data, and following slices
/// through it would slow every edit.
const MAX_SELECTED_BYTES: u64 = 4 << 20;

/// The version of a file that the caller last saw, if it ever did.
pub fn seen_version(cx: &CallContext, path: &RepoPath) -> Result<Option<Version>> {
    let native = cx.roots()?.native(path);
    Ok(cx.store()?.read(|tx| tx.seen(&cx.connection.id(), &native))?)
}

/// Fails if the file has changed since the caller saw it. `now` is `None` if the file is missing.
pub fn check_fresh(cx: &CallContext, path: &RepoPath, now: Option<Version>) -> Result<()> {
    match seen_version(cx, path)?.zip(now) {
        Some((seen, now)) if seen != now => Err(Error::Stale(path.clone())),
        _ => Ok(()),
    }
}

/// The caller was shown `lines` of a file, or all of it. A change counts as seen only once
/// every line has been, in one read or in several.
fn save_seen_lines(
    cx: &CallContext,
    tx: &Transaction,
    file: &SourceFile,
    lines: Option<LineRange>,
) -> Result<()> {
    let native = cx.roots()?.native(&file.path);
    let connection = cx.connection.id();
    let is_changed = tx.seen(&connection, &native)?.is_some_and(|seen| seen != file.version);
    if is_changed && let Some(lines) = lines {
        let seen_lines = tx.seen_lines(&connection, &native)?.map(|it| serde_json::from_str(&it));
        let earlier: Option<(u64, Vec<LineRange>)> = seen_lines.transpose()?;
        let earlier = earlier.filter(|(version, _)| *version == file.version.0);
        let read = LineRange::merged([earlier.unwrap_or_default().1, vec![lines]].concat());
        if read != [LineRange { first: 1, last: Lines::new(&file.text).count() }] {
            let seen_lines = serde_json::to_string(&(file.version.0, read))?;
            return Ok(tx.save_seen_lines(&connection, &native, &seen_lines)?);
        }
    }
    Ok(tx.save_seen(&connection, &native, file.version)?)
}

/// Notes that the reply shows the contents in `package`.
pub fn note_shown(cx: &CallContext, package: &Package) {
    let contents = package.files.iter().filter(|file| file.mode != Mode::Codemap);
    cx.shown.borrow_mut().extend(contents.cloned());
}

/// Stores what was shown as seen. Of a reply that was cut, the caller may have seen any part or none.
pub(crate) fn record_shown(cx: &CallContext, is_whole_reply: bool) -> Result<()> {
    let files = cx.shown.take();
    let connection = cx.connection.id();
    if files.is_empty() {
        return Ok(());
    }
    let roots = cx.roots()?;
    in_context(cx, |tx, _| {
        for file in files {
            let native = roots.native(&file.path);
            if is_whole_reply && file.mode == Mode::Full || tx.seen(&connection, &native)?.is_none()
            {
                tx.save_seen(&connection, &native, file.version)?;
            }
        }
        Ok(())
    })
}

/// The caller was shown `lines` of a file, or all of it. What is selected never shrinks by that.
pub fn note_read(cx: &CallContext, file: &SourceFile, lines: Option<LineRange>) -> Result<()> {
    // Discovery reads in order to decide, and has a budget to keep.
    if matches!(cx.connection.caller, Caller::Discovery { .. }) {
        return Ok(());
    }
    let native = cx.roots()?.native(&file.path);
    in_context(cx, |tx, context| {
        save_seen_lines(cx, tx, file, lines)?;
        if file.text.len() as u64 > MAX_SELECTED_BYTES {
            return Ok(());
        }
        widen(tx, &context, &native, &file.text, lines)
    })
}

/// The Oracle must not be ignorant of a file that the caller has just written.
pub fn note_written(cx: &CallContext, path: &RepoPath, lines: Option<LineRange>) -> Result<()> {
    let roots = cx.roots()?;
    if roots.stamp(path).is_ok_and(|stamp| stamp.size > MAX_SELECTED_BYTES) {
        return Ok(());
    }
    let (native, Ok(file)) = (roots.native(path), roots.read(path, Access::Named)) else {
        return Ok(());
    };
    in_context(cx, |tx, context| match tx.view(&context.id, &native)? {
        Some(_) => Ok(()),
        None => widen(tx, &context, &native, &file.text, lines),
    })
}

/// Selects a file that the user has named, unless it cannot be read or is secret.
pub fn note_mentioned(cx: &CallContext, Target { path, ranges, .. }: &Target) -> Result<()> {
    let roots = cx.roots()?;
    let Ok(file) = roots.read(path, Access::Named) else { return Ok(()) };
    let ranges = Lines::new(&file.text).clamp(path, ranges).unwrap_or_default();
    let parts = if ranges.is_empty() { vec![None] } else { ranges.into_iter().map(Some).collect() };
    in_context(cx, |tx, context| {
        for lines in parts {
            widen(tx, &context, &roots.native(path), &file.text, lines)?;
        }
        Ok(())
    })
}

/// Selects `lines` of a file too, or all of it.
fn widen(
    tx: &Transaction,
    context: &StoredContext,
    native: &Path,
    text: &str,
    lines: Option<LineRange>,
) -> Result<()> {
    let view = match (load_view(tx, &context.id, native)?, lines) {
        (Some(View::Full), _) => return Ok(()),
        (None, _) if file_count(tx, context)? >= MAX_FILES => return Ok(()),
        (_, None) => View::Full,
        (old, Some(lines)) => with_slices(old, text, [lines.into()]),
    };
    save_view(tx, &context.id, native, view)
}
