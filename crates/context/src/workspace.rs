use std::{io, path::Path};

use cairn_repo::{Listing, Progress, Root, Warning};

use crate::{Error, Result, cache::Cache, index::Index, sources::Sources};

/// A root, the cache that goes with it, and someone to tell about progress.
pub struct Workspace<'p> {
    pub(crate) root: Root,
    pub(crate) cache: Cache,
    pub(crate) progress: &'p dyn Progress,
}

impl<'p> Workspace<'p> {
    /// `caches` is the folder that holds the caches of all roots. It is made when first needed.
    pub fn new(root: Root, caches: &Path, progress: &'p dyn Progress) -> Self {
        Self { cache: Cache::for_root(caches, root.folder()), root, progress }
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
                let index =
                    Index::refresh(&self.root, &listing.files, cache, self.progress, from_scratch)?;
                let result = work(&Sources::new(&self.root, cache, &index));
                if !index.is_damaged() {
                    return Ok(result);
                }
            }
            Err(io::Error::other("a new index did not read back as written"))
        };
        attempt(&self.cache)
            .or_else(|cause| {
                let message =
                    format!("cannot use the cache, so this run indexed from scratch: {cause}");
                warnings.push(Warning::general(message));
                attempt(&Cache::temporary()?)
            })
            .map_err(Error::Cache)?
    }
}
