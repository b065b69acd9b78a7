//! Making a worktree, and making it ready for work.

use std::{path::Path, time::Duration};

use cairn_agents::process::{Ending, Surroundings, run_shell};
use cairn_repo::{Checkout, Roots};

use super::{NewWorktree, Worktree};
use crate::{
    Error, Result, Scope,
    engine::{now, random_id},
};

const SETUP_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_NAME_WORDS: usize = 4;
const MAX_WORD_BYTES: usize = 12;

impl Scope<'_> {
    /// Of the working tree around `from`. It is named after `topic`. If it cannot be made ready,
    /// nothing of it is left.
    pub(crate) fn create_worktree(
        &self,
        from: &Path,
        topic: &str,
        wanted: NewWorktree,
    ) -> Result<Worktree> {
        let name = format!("{}-{}", slug(wanted.branch.as_deref().unwrap_or(topic)), random_id(2)?);
        self.create_named_worktree(from, name, wanted)
    }

    pub(crate) fn create_named_worktree(
        &self,
        from: &Path,
        name: String,
        wanted: NewWorktree,
    ) -> Result<Worktree> {
        let (own, scopes) = (self.own_session()?, wanted.scopes.clone());
        self.sessions()?
            .count_worktree(own.as_ref(), &scopes, || self.make_worktree(from, name, wanted))
    }

    fn make_worktree(&self, from: &Path, name: String, wanted: NewWorktree) -> Result<Worktree> {
        let roots = Roots::open(&[from])?;
        let checkout = roots.clone().with_cancellation(self.cancellation).checkout()?;
        let setup = self.config(&roots)?.file.worktrees.setup;
        let start = match &wanted.base_ref {
            Some(revision) => checkout.resolve(revision)?,
            None => checkout.commit_of(&checkout.snapshot()?.tree)?,
        };
        let worktree = Worktree {
            folder: self.connection.engine.worktrees_folder()?.join(&name),
            branch: wanted.branch.unwrap_or(format!("cairn/{name}")),
            origin: checkout.folder().to_owned(),
            home: self.home_of(checkout.folder())?,
            shared: checkout.common_ancestor("HEAD", &start),
            created_at: now(),
            name,
            start,
            ..Worktree::default()
        };
        if checkout.resolve(&format!("refs/heads/{}", worktree.branch)).is_ok() {
            return Err(Error::Refused(format!(
                "there is a branch {} already; choose a new name, and give that one as the base",
                worktree.branch
            )));
        }
        // Recorded first, so that a crash leaves nothing that `cairn worktrees` does not list.
        self.save_worktree(&worktree)?;
        let prepared = self.prepare_worktree(&checkout, &worktree, from, setup.as_deref());
        prepared.inspect_err(|_| drop(self.discard_worktree(&worktree))).map(|()| worktree)
    }

    fn prepare_worktree(
        &self,
        checkout: &Checkout,
        worktree: &Worktree,
        from: &Path,
        setup: Option<&str>,
    ) -> Result<()> {
        let Worktree { folder, branch, start, .. } = worktree;
        checkout.keep(&format!("{}/start", worktree.kept_name()), start)?;
        checkout.add_worktree(folder, branch, start)?;
        checkout.copy_included(folder)?;
        // Git knows of no empty folder.
        let place = worktree.place_of(&self.home_of(from)?);
        std::fs::create_dir_all(&place)
            .map_err(|cause| Error::Io { action: "make the session's folder", cause })?;
        let own = Roots::open(&[from])?;
        self.in_workspace(&Roots::open(&[place])?, |workspace| {
            workspace.share_index_of(&own);
            Ok(())
        })?;
        let Some(script) = setup else { return Ok(()) };
        let engine = &self.connection.engine;
        let mut variables = engine.environment.variables.clone();
        variables.insert("CAIRN_CHECKOUT".into(), worktree.home.to_string_lossy().into_owned());
        let surroundings =
            Surroundings { guard: engine.program()?.to_owned(), folder: folder.clone(), variables };
        let ran = run_shell(script, &surroundings, None, SETUP_TIMEOUT, &|| {}, &|| {
            self.cancellation.check().is_err()
        });
        let ran =
            ran.map_err(|cause| Error::Io { action: "run the worktree's set-up command", cause })?;
        self.cancellation.check()?;
        match ran.ending {
            Ending::Exited(0) => Ok(()),
            ending => Err(Error::Refused(format!(
                "the worktree's set-up command `{script}` {ending}:\n{}",
                cairn_repo::redact(ran.output.trim_end()).0
            ))),
        }
    }
}

fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let words: Vec<&str> =
        words.take(MAX_NAME_WORDS).map(|it| cairn_repo::truncate(it, MAX_WORD_BYTES)).collect();
    if words.is_empty() { "work".to_owned() } else { words.join("-").to_lowercase() }
}
