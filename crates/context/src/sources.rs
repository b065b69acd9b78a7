//! Files with their outlines: parsed at most once per run, and kept in the cache between runs.

use std::sync::OnceLock;

use cairn_codemap::{Language, Outline};
use cairn_repo::{Access, Roots, SourceFile};

use crate::{
    cache::Cache,
    index::{FileId, Index},
    outlines,
};

pub(crate) struct Source {
    pub(crate) file: SourceFile,
    pub(crate) language: Option<Language>,
    pub(crate) outline: Outline,
}

/// The indexed files, read when first asked for.
pub(crate) struct Sources<'a> {
    pub(crate) index: &'a Index<'a>,
    roots: &'a Roots,
    cache: &'a Cache,
    loaded: Vec<OnceLock<Option<Box<Source>>>>,
}

impl Source {
    pub(crate) fn parse(file: SourceFile, cache: &Cache) -> Self {
        match outlines::load_or_parse(&file, cache) {
            Some((language, outline)) => Self { file, language: Some(language), outline },
            None => Self { file, language: None, outline: Outline::default() },
        }
    }
}

impl<'a> Sources<'a> {
    pub(crate) fn new(roots: &'a Roots, cache: &'a Cache, index: &'a Index<'a>) -> Self {
        Self { index, roots, cache, loaded: index.ids().map(|_| OnceLock::new()).collect() }
    }

    /// Reads and parses a file. Returns `None` if it has gone since it was indexed, or the work is
    /// cancelled.
    pub(crate) fn get(&self, id: FileId) -> Option<&Source> {
        let load = || {
            self.roots.check_cancellation().ok()?;
            let file = self.roots.read(self.index.path(id), Access::Listed).ok()?;
            Some(Box::new(Source::parse(file, self.cache)))
        };
        self.loaded[id].get_or_init(load).as_deref()
    }
}
