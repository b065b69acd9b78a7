//! Saving the selection and putting it back, so that the web UI can undo a change to it.

use cairn_context::{Preset, SelectedDiff, Selection, View};
use cairn_operation::{
    Authority, CallContext, Operation, Result,
    contexts::{load_selection, replace_selection},
};
use cairn_repo::RepoPath;
use serde::{Deserialize, Serialize};

/// Returns the request that puts the selection back as it is now.
pub struct SaveSelection;

#[derive(Serialize, Deserialize)]
pub struct RestoreSelection {
    /// Each file, with the reason why it was chosen.
    files: Vec<(String, View, Option<String>)>,
    diff: Option<SelectedDiff>,
    prompt: String,
    preset: Preset,
}

impl Operation for SaveSelection {
    const NAME: &'static str = "select save";
    const AUTHORITY: Authority = Authority::User;
    type Reply = RestoreSelection;

    fn run(self, cx: &CallContext) -> Result<RestoreSelection> {
        let Selection { files, mut reasons, diff, prompt, preset, .. } = load_selection(cx)?;
        let with_reason = |(path, view): (RepoPath, View)| {
            (path.as_str().to_owned(), view, reasons.remove(path.as_str()))
        };
        Ok(RestoreSelection {
            files: files.into_iter().map(with_reason).collect(),
            diff,
            prompt,
            preset,
        })
    }
}

impl Operation for RestoreSelection {
    const NAME: &'static str = "select restore";
    const AUTHORITY: Authority = Authority::User;
    type Reply = ();

    fn run(self, cx: &CallContext) -> Result<()> {
        let Self { files, diff, prompt, preset } = self;
        let mut selection = Selection { diff, prompt, preset, ..Selection::default() };
        for (path, view, reason) in files {
            selection.files.insert(cx.roots()?.resolve(path.as_ref())?, view);
            selection.reasons.extend(reason.map(|it| (path, it)));
        }
        replace_selection(cx, selection)
    }
}
