//! Which version of each file a caller has been shown, so that it cannot overwrite a later one.

use cairn_context::{Mode, Package};
use cairn_repo::{LineRange, Lines, RepoPath, SourceFile, Version};
use cairn_store::Transaction;

use crate::{CallContext, Error, Result, contexts::in_context};

/// The version of a file that the caller last saw, if it ever did.
pub(crate) fn seen_version(cx: &CallContext, path: &RepoPath) -> Result<Option<Version>> {
    let native = cx.roots()?.native(path);
    Ok(cx.store()?.read(|it| it.seen(&cx.connection.id(), &native))?)
}

/// Before all of a file is replaced. `now` is `None` if it is not there.
pub(crate) fn check_fresh(cx: &CallContext, path: &RepoPath, now: Option<Version>) -> Result<()> {
    match seen_version(cx, path)?.zip(now) {
        Some((seen, now)) if seen != now => Err(Error::Stale(path.clone())),
        _ => Ok(()),
    }
}

/// The caller was shown `lines` of a file, or all of it. A change counts as seen only once
/// every line has been, in one read or in several.
pub(crate) fn save_seen_lines(
    cx: &CallContext,
    it: &Transaction,
    file: &SourceFile,
    lines: Option<LineRange>,
) -> Result<()> {
    let (native, connection) = (cx.roots()?.native(&file.path), cx.connection.id());
    let is_changed = it.seen(&connection, &native)?.is_some_and(|seen| seen != file.version);
    if let Some(lines) = lines.filter(|_| is_changed) {
        let glimpse = it.glimpse(&connection, &native)?.map(|it| serde_json::from_str(&it));
        let earlier: Option<(u64, Vec<LineRange>)> = glimpse.transpose()?;
        let earlier = earlier.filter(|(version, _)| *version == file.version.0);
        let read = LineRange::merged([earlier.unwrap_or_default().1, vec![lines]].concat());
        if read != [LineRange { first: 1, last: Lines::new(&file.text).count() }] {
            let glimpse = serde_json::to_string(&(file.version.0, read))?;
            return Ok(it.save_glimpse(&connection, &native, &glimpse)?);
        }
    }
    Ok(it.save_seen(&connection, &native, file.version)?)
}

/// The reply has the contents in `package`.
pub(crate) fn note_shown(cx: &CallContext, package: &Package) {
    let contents = package.files.iter().filter(|file| file.mode != Mode::Codemap);
    cx.shown.borrow_mut().extend(contents.cloned());
}

/// Of a reply that was cut, the caller may have seen any part or none.
pub(crate) fn record_shown(cx: &CallContext, is_whole_reply: bool) -> Result<()> {
    let (files, connection) = (cx.shown.take(), cx.connection.id());
    if files.is_empty() {
        return Ok(());
    }
    let roots = cx.roots()?;
    in_context(cx, |it, _| {
        for file in files {
            let native = roots.native(&file.path);
            if is_whole_reply && file.mode == Mode::Full || it.seen(&connection, &native)?.is_none()
            {
                it.save_seen(&connection, &native, file.version)?;
            }
        }
        Ok(())
    })
}
