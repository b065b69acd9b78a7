use std::{io, path::Path, sync::Arc};

use cairn_repo::{Listing, Progress, Roots, SkipReason, Warning, locked};

use crate::{Advisor, Error, Memory, Result, cache::Cache, index::Index, sources::Sources};

/// Some roots, their cache, and where to report progress.
pub struct Workspace<'p> {
    pub(crate) roots: Roots,
    pub(crate) cache: Cache,
    pub(crate) memory: Arc<Memory>,
    pub(crate) progress: &'p dyn Progress,
    pub(crate) advisor: Option<&'p dyn Advisor>,
}

impl<'p> Workspace<'p> {
    /// `caches` is the folder that holds the caches of all roots. It is made when first needed.
    pub fn new(roots: Roots, caches: &Path, progress: &'p dyn Progress) -> Self {
        let memory = Arc::new(Memory::new(None));
        Self { cache: Cache::for_roots(caches, &roots), roots, memory, progress, advisor: None }
    }

    /// Lets this workspace use what earlier ones have loaded.
    pub fn with_memory(self, memory: &Arc<Memory>) -> Self {
        Self { memory: memory.clone(), ..self }
    }

    /// Makes this workspace's packages include lessons from `advisor`.
    pub fn with_advisor(self, advisor: &'p dyn Advisor) -> Self {
        Self { advisor: Some(advisor), ..self }
    }

    /// Starts this workspace's index from that of `original`, of which it is a copy, so that only
    /// the files that differ are indexed. If that fails, all files are.
    pub fn share_index_of(&self, original: &Roots) {
        let _ = self.cache.share(&self.cache.beside(original));
    }

    /// Deletes the cache of roots that are about to be removed.
    pub fn remove_cache(&self) {
        let _ = self.cache.remove();
    }

    /// Every file, or an error if the listing was cut short.
    pub(crate) fn list(&self) -> Result<Listing> {
        let listing = self.roots.list();
        self.roots.check_cancellation()?;
        Ok(listing)
    }

    /// Runs `work` on an up-to-date index. Damage shows only when the damaged part is read, so
    /// `work` may run a second time, on a rebuilt index.
    pub(crate) fn with_index<T>(
        &self,
        listing: &Listing,
        warnings: &mut Vec<Warning>,
        work: impl Fn(&Sources) -> Result<T>,
    ) -> Result<T> {
        let attempt = |cache: &Cache| -> io::Result<Result<T>> {
            for from_scratch in [false, true] {
                let index = self.index(listing, cache, from_scratch)?;
                let result = work(&Sources::new(&self.roots, cache, &self.memory, &index));
                if !index.is_damaged() {
                    return Ok(result);
                }
            }
            Err(io::Error::other("a new index did not read back as written"))
        };
        let outcome = attempt(&self.cache).or_else(|cause| {
            if self.roots.check_cancellation().is_err() {
                return Err(cause);
            }
            let message =
                format!("cannot use the cache, so this run indexed from scratch: {cause}");
            warnings.push(Warning::general(message));
            attempt(&Cache::temporary()?)
        });
        self.roots.check_cancellation()?;
        outcome.map_err(Error::Cache)?
    }

    fn index(
        &self,
        listing: &Listing,
        cache: &Cache,
        from_scratch: bool,
    ) -> io::Result<Arc<Index>> {
        let recent = self.memory.workspace(cache);
        if let (Some(now), Some((then, index))) = (&listing.stamps, &*locked(&recent.index))
            && Arc::ptr_eq(now, then)
            && !from_scratch
        {
            return Ok(index.clone());
        }
        let index =
            Arc::new(Index::refresh(&self.roots, listing, cache, self.progress, from_scratch)?);
        // A file that could not be read, as for lack of file handles, may be readable next time.
        let is_complete = index.skipped.iter().all(|it| it.reason != SkipReason::Unreadable);
        *locked(&recent.index) =
            listing.stamps.clone().filter(|_| is_complete).zip(Some(index.clone()));
        Ok(index)
    }
}
