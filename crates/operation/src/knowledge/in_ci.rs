//! A review in CI takes lessons and dismissals from the base, so that a change cannot sway it.

use std::path::Path;

use cairn_knowledge::{KnowledgeBase, LESSON_FOLDERS, Ledger, Lessons};
use cairn_repo::TemporaryFolder;

use crate::{CallContext, Engine, Error, Result};

impl Engine {
    /// `None` outside CI, and for a review of the whole project, which has no base.
    pub fn base_commit(&self) -> Option<&str> {
        self.environment.ci_base.as_deref().filter(|it| !it.is_empty())
    }

    pub(crate) fn lessons(&self, base: &KnowledgeBase) -> Lessons {
        match self.read_at_base(base, |it| Ok(Lessons::read(it, None))) {
            Ok(Some(lessons)) => lessons,
            Ok(None) => Lessons::read(base, self.cache_folder.as_deref()),
            Err(error) => Lessons::none(format!("the base's lessons cannot be read: {error}")),
        }
    }

    /// `None` outside CI.
    fn read_at_base<T>(
        &self,
        base: &KnowledgeBase,
        read: impl FnOnce(&KnowledgeBase) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(commit) = self.base_commit() else { return Ok(None) };
        let copy = TemporaryFolder::new()
            .map_err(|cause| Error::Io { action: "copy the base's notes", cause })?;
        let checkout = base.roots().checkout()?;
        let inner = base.folder().strip_prefix(checkout.folder()).unwrap_or(Path::new(""));
        checkout.copy_out(commit, inner, &LESSON_FOLDERS, copy.path())?;
        read(&KnowledgeBase::at(copy.path())?).map(Some)
    }
}

pub fn ledger_for_review(cx: &CallContext, base: &KnowledgeBase) -> Result<Ledger> {
    let mut ledger = Ledger::read(base)?;
    if let Some(of_base) = cx.connection.engine.read_at_base(base, |it| Ok(Ledger::read(it)?))? {
        ledger.take_dismissals_from(of_base);
    }
    Ok(ledger)
}
