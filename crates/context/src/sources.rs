//! The indexed files with their outlines, read at most once per run.

use std::sync::{Arc, OnceLock};

use cairn_repo::{Access, Roots};

pub(crate) use crate::outlines::Source;
use crate::{
    cache::Cache,
    index::{FileId, Index},
    memory::{Memory, RecentSource},
    passages::Passages,
};

pub(crate) struct Sources<'a> {
    pub(crate) index: &'a Arc<Index>,
    roots: &'a Roots,
    cache: &'a Cache,
    memory: &'a Memory,
    loaded: Vec<OnceLock<Option<Arc<RecentSource>>>>,
}

impl<'a> Sources<'a> {
    pub(crate) fn new(
        roots: &'a Roots,
        cache: &'a Cache,
        memory: &'a Memory,
        index: &'a Arc<Index>,
    ) -> Self {
        Self { index, roots, cache, memory, loaded: index.ids().map(|_| OnceLock::new()).collect() }
    }

    /// Reads and parses a file. Returns `None` if it has gone since it was indexed, or the work is
    /// cancelled.
    pub(crate) fn get(&self, id: FileId) -> Option<&Source> {
        Some(&self.load(id)?.source)
    }

    pub(crate) fn passages(&self, id: FileId) -> Option<&Passages> {
        let RecentSource { source, passages } = self.load(id)?;
        Some(passages.get_or_init(|| source.passages(self.cache)))
    }

    fn load(&self, id: FileId) -> Option<&RecentSource> {
        let load = || {
            self.roots.check_cancellation().ok()?;
            let file = self.roots.read_unredacted(self.index.path(id), Access::Listed).ok()?;
            Some(self.memory.source(file, self.cache))
        };
        self.loaded[id].get_or_init(load).as_deref()
    }
}
