//! Which version of each file a caller has been shown, so that it cannot overwrite a later one.

use cairn_context::{Mode, Package};
use cairn_repo::{LineRange, Lines, RepoPath, SourceFile, Version};
use cairn_store::Transaction;

use crate::{CallContext, Error, Result};

impl CallContext<'_> {
    /// The version of a file that the caller last saw, if it ever did.
    pub(crate) fn seen(&self, path: &RepoPath) -> Result<Option<Version>> {
        let native = self.roots()?.native(path);
        Ok(self.store()?.read(|it| it.seen(&self.connection.id(), &native))?)
    }

    /// Before all of a file is replaced. `now` is `None` if it is not there.
    pub(crate) fn check_fresh(&self, path: &RepoPath, now: Option<Version>) -> Result<()> {
        match self.seen(path)?.zip(now) {
            Some((seen, now)) if seen != now => Err(Error::Stale(path.clone())),
            _ => Ok(()),
        }
    }

    /// The caller was shown `lines` of a file, or all of it. A change counts as seen only once
    /// every line has been, in one read or in several.
    pub(crate) fn save_sight(
        &self,
        it: &Transaction,
        file: &SourceFile,
        lines: Option<LineRange>,
    ) -> Result<()> {
        let (native, connection) = (self.roots()?.native(&file.path), self.connection.id());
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
    pub(crate) fn note_shown(&self, package: &Package) {
        let contents = package.files.iter().filter(|file| file.mode != Mode::Codemap);
        self.shown.borrow_mut().extend(contents.cloned());
    }

    /// Of a reply that was cut, the caller may have seen any part or none.
    pub(crate) fn record_shown(&self, is_whole_reply: bool) -> Result<()> {
        let (files, connection) = (self.shown.take(), self.connection.id());
        if files.is_empty() {
            return Ok(());
        }
        let roots = self.roots()?;
        self.in_context(|it, _| {
            for file in files {
                let native = roots.native(&file.path);
                if is_whole_reply && file.mode == Mode::Full
                    || it.seen(&connection, &native)?.is_none()
                {
                    it.save_seen(&connection, &native, file.version)?;
                }
            }
            Ok(())
        })
    }
}
