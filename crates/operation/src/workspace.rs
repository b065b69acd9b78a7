//! Opens the `context` crate's workspace for a call, with its cache and its lessons.

use cairn_context::{Advisor, Format, Rendering, Selection, Workspace};
use cairn_repo::Roots;

use crate::{
    CallContext, Error, Result,
    contexts::{in_context, load_view, save_view},
    knowledge::advisor::lesson_advisor,
};

pub fn in_workspace<T>(
    cx: &CallContext,
    roots: &Roots,
    work: impl FnOnce(&Workspace) -> cairn_context::Result<T>,
) -> Result<T> {
    in_advised_workspace(cx, roots, &lesson_advisor(cx, roots)?, work)
}

pub fn in_advised_workspace<T>(
    cx: &CallContext,
    roots: &Roots,
    advisor: &dyn Advisor,
    work: impl FnOnce(&Workspace) -> cairn_context::Result<T>,
) -> Result<T> {
    let temporary;
    let caches = match &cx.connection.engine.cache_folder {
        Some(folder) => folder.as_path(),
        None => {
            let failed = |cause| Error::Io { action: "make a folder for the cache", cause };
            temporary = cairn_repo::TemporaryFolder::new().map_err(failed)?;
            temporary.path()
        }
    };
    let memory = &cx.connection.engine.memory;
    let workspace =
        Workspace::new(roots.clone().with_tracker(&memory.tracker), caches, cx.progress);
    Ok(work(&workspace.with_memory(memory).with_advisor(advisor))?)
}

/// Slices that have moved are stored at their new lines, since a small move is easier to follow.
pub fn render_selection(
    cx: &CallContext,
    selection: &mut Selection,
    format: Format,
) -> Result<Rendering> {
    let roots = cx.roots()?;
    let before = selection.files.clone();
    let rendering = in_workspace(cx, roots, |workspace| workspace.render(selection, format))?;
    let views = before.iter().zip(selection.files.values());
    let moved: Vec<_> = views.filter(|((_, old), new)| old != new).collect();
    if !moved.is_empty() {
        in_context(cx, |tx, context| {
            for ((path, old), new) in moved {
                let native = roots.native(path);
                if load_view(tx, &context.id, &native)?.as_ref() == Some(old) {
                    save_view(tx, &context.id, &native, new.clone())?;
                }
            }
            Ok(())
        })?;
    }
    Ok(rendering)
}
