//! Packages written to a file in the project.

use std::path::{Path, PathBuf};

use cairn_repo::RepoPath;

use crate::{
    CallContext, Error, Result,
    ids::random_id,
    journal::{Changed, Plan, change_files},
};

pub const FOLDER: &str = "prompt-exports";
const MAX_NUMBER: usize = 10_000;

/// Writes to `path`, or to a new file that is named after `kind`. No file is ever replaced.
pub fn export_file(
    cx: &CallContext,
    path: Option<&str>,
    kind: &str,
    text: &str,
) -> Result<RepoPath> {
    let roots = cx.roots()?;
    let path = match path {
        Some(path) => PathBuf::from(path),
        None => {
            let time = jiff::Timestamp::now().strftime("%Y-%m-%d-%H%M%S");
            let name = format!("{FOLDER}/{time}-{kind}-{}.md", random_id(2)?);
            roots.first_folder().join(name)
        }
    };
    change_files(cx, None, |roots| {
        let mut draft = roots.draft(&path)?;
        if draft.version_before().is_some() {
            return Err(Error::ExportExists(draft.path().clone()));
        }
        draft.rewrite(text)?;
        let reply = Changed::saying(format!("Exported {}", draft.path()));
        Ok(Plan { steps: draft.steps()?, reply, ..Plan::default() })
    })?;
    Ok(roots.resolve(&path)?)
}

/// `path`, then the same with `-2`, `-3` and so on before its extension.
pub fn numbered(path: &Path) -> impl Iterator<Item = PathBuf> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let extension = path.extension().map(|it| format!(".{}", it.display())).unwrap_or_default();
    let others = (2..=MAX_NUMBER)
        .map(move |number| path.with_file_name(format!("{stem}-{number}{extension}")));
    [path.to_owned()].into_iter().chain(others)
}
