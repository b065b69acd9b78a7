//! Accepting a project's own files, as the user has read them.

use std::path::Path;

use super::{
    file,
    project::{CONFIG, ProjectFile},
};
use crate::{Authority, CallContext, Operation, Result};

/// Accepts those files as they are now, or takes that back.
pub struct SetTrust<'a> {
    /// The files as they were shown to the user, so that a change since then is not accepted with them.
    pub files: &'a [ProjectFile],
    pub is_trusted: bool,
}

impl Operation for SetTrust<'_> {
    const NAME: &'static str = "trust";
    const AUTHORITY: Authority = Authority::User;
    type Reply = ();

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let Self { files, is_trusted } = self;
        for config in files
            .iter()
            .filter(|it| is_trusted && it.path.ends_with(Path::new(".cairn").join(CONFIG)))
        {
            file::read(&config.path)?;
            file::parse(&config.path, &config.text)?;
        }
        cx.store()?.write(|tx| {
            for file in files {
                tx.set_trusted_hash(&file.path, is_trusted.then(|| file.hash()).as_deref())?;
            }
            Ok(())
        })
    }
}
