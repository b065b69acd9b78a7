//! The files that a run writes. A run never replaces a file that is not its own.

use std::path::Path;

use cairn_operation::{
    CallContext, Error, Result,
    export::numbered,
    journal::{Changed, Plan, change_files},
};
use cairn_repo::Access;

use super::StepExecutor;

impl StepExecutor<'_> {
    /// The first of `name.md`, `name-2.md` and so on that is this run's, or that is free.
    pub(super) fn reserve(&self, cx: &CallContext, wanted: &str) -> Result<String> {
        let roots = cx.roots()?;
        for path in numbered(Path::new(wanted)) {
            let path = roots.resolve_entry(&path)?;
            let native = roots.native(&path);
            let is_ours = self.journal.store.write(|transaction| -> cairn_store::Result<_> {
                let claimant = transaction.claimant(&native)?;
                if claimant.is_none() && native.symlink_metadata().is_err() {
                    transaction.claim(&native, &self.run.id)?;
                    return Ok(true);
                }
                Ok(claimant.is_some_and(|it| it == *self.run.id))
            })?;
            if is_ours {
                return Ok(path.to_string());
            }
        }
        Err(Error::Refused(format!("there are too many files named like {wanted}")))
    }

    pub(super) fn read(&self, cx: &CallContext, path: &str) -> Result<Option<String>> {
        let roots = cx.roots()?;
        let resolved = roots.resolve(Path::new(path))?;
        if !roots.native(&resolved).is_file() {
            return Ok(None);
        }
        self.note_artifact(path);
        Ok(Some(roots.read(&resolved, Access::Named)?.text))
    }

    /// Writing the same text twice changes nothing more.
    pub(super) fn write(
        &self,
        cx: &CallContext,
        path: &str,
        text: &str,
        appends: bool,
    ) -> Result<()> {
        change_files(cx, None, |roots| {
            let mut draft = roots.draft(Path::new(path))?;
            match draft.text_before().filter(|it| appends && !it.trim().is_empty()) {
                Some(before) if before.ends_with(text) => {}
                Some(before) => draft.rewrite(&format!("{}\n\n{text}", before.trim_end()))?,
                None => draft.rewrite(text)?,
            }
            Ok(Plan {
                steps: draft.steps()?,
                reply: Changed::saying(format!("Wrote {path}")),
                ..Plan::default()
            })
        })?;
        self.note_artifact(path);
        Ok(())
    }

    fn note_artifact(&self, path: &str) {
        self.run.change(|session| {
            let Some(run) = &mut session.workflow else { return };
            run.artifacts.retain(|it| it != path);
            run.artifacts.push(path.to_owned());
        });
    }
}
