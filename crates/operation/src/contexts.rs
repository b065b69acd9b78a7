//! A caller's context in the store. It is made when there is first something to keep in it.

use std::{collections::BTreeMap, path::Path};

use cairn_context::{Preset, SelectedDiff, Selection, Slice, View};
use cairn_repo::{Access, RepoPath, Roots};
use cairn_sessions::now;
use cairn_store::{StoredContext, StoredView, Transaction};
use serde::{Deserialize, Serialize};

use crate::{
    CallContext, Caller, Error, Result, call::Workplace, clock::KEPT_SECONDS, folders::folders,
    ids::random_id,
};

pub const MAX_FILES: usize = 10_000;
/// How many contexts follow an edit at once, so that its cost does not grow with their number.
const FOLLOWING_CONTEXTS: u32 = 4;
/// A chat's context has this in place of the connection that made it.
pub const MADE_BY_CHAT: &str = "chat";

/// All of a selection but its files. This is stored, so its serialised form must stay readable.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub prompt: String,
    preset: Preset,
    diff: Option<SelectedDiff>,
    reasons: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    solutions: Option<Vec<String>>,
}

pub fn load_selection(cx: &CallContext) -> Result<Selection> {
    let Workplace { context, roots } = cx.place()?;
    cx.store()?.read(|tx| {
        // This call may have made the context since it looked up its place.
        let context = context
            .as_ref()
            .map_or_else(|| tx.context_of(&cx.connection.id()), |id| tx.context(id))?;
        context.map_or(Ok(Selection::default()), |context| load(tx, &context, roots))
    })
}

/// No other change comes between reading the selection and storing it. Returns the new selection.
pub fn change_selection(
    cx: &CallContext,
    change: impl FnOnce(&mut Selection) -> Result<()>,
) -> Result<Selection> {
    let roots = cx.roots()?;
    roots.check_cancellation()?;
    in_context(cx, |tx, context| {
        let before = load(tx, &context, roots)?;
        let mut after = before.clone();
        change(&mut after)?;
        if after.files.len() > MAX_FILES {
            return Err(Error::SelectionTooLarge(MAX_FILES));
        }
        save(tx, context, roots, &before, &after)?;
        Ok(after)
    })
}

pub fn replace_selection(cx: &CallContext, new: Selection) -> Result<()> {
    let replace = |selection: &mut Selection| {
        *selection = new;
        Ok(())
    };
    change_selection(cx, replace).map(drop)
}

/// Runs `work` in a transaction, with the caller's context, which is made if need be.
pub fn in_context<T>(
    cx: &CallContext,
    work: impl FnOnce(&Transaction, StoredContext) -> Result<T>,
) -> Result<T> {
    let place = cx.place()?;
    cx.store()?.write(|tx| {
        let own = match tx.context_of(&cx.connection.id())? {
            Some(context) => context,
            None => bind_new_context(cx, tx, &cx.start().unwrap_or(place.roots.clone()))?,
        };
        let chosen = place.context.as_ref().map(|id| tx.context(id)).transpose()?.flatten();
        let context = StoredContext { used_at: now(), ..chosen.unwrap_or(own) };
        tx.save_context(&context)?;
        work(tx, context)
    })
}

/// Skills bind at the start of each task, which must not cost the selection.
pub fn bind_roots(cx: &CallContext, tx: &Transaction, roots: &Roots) -> Result<StoredContext> {
    let connection = cx.connection.id();
    let folders = folders(roots);
    let bound = tx.context_of(&connection)?.filter(|context| context.roots == folders);
    match bound.or(tx.context_made_on(&connection, &folders)?) {
        Some(context) => {
            tx.bind(&connection, &context.id)?;
            Ok(context)
        }
        None => bind_new_context(cx, tx, roots),
    }
}

fn bind_new_context(cx: &CallContext, tx: &Transaction, roots: &Roots) -> Result<StoredContext> {
    tx.delete_contexts_unused_since(now() - KEPT_SECONDS)?;
    let context = StoredContext {
        id: random_id(6)?,
        owner: cx.connection.caller.to_string(),
        made_on: cx.connection.id(),
        roots: folders(roots),
        settings: serde_json::to_string(&Settings::default())?,
        is_kept: matches!(cx.connection.caller, Caller::User | Caller::Session { .. }),
        used_at: now(),
    };
    tx.save_context(&context)?;
    tx.bind(&cx.connection.id(), &context.id)?;
    Ok(context)
}

/// Adds `slices` to any that `view` has.
pub fn with_slices(
    view: Option<View>,
    text: &str,
    slices: impl IntoIterator<Item = Slice>,
) -> View {
    let mut all = match view {
        Some(View::Slices(slices)) => slices,
        _ => Default::default(),
    };
    all.add(text, slices);
    View::Slices(all)
}

/// Moves the slices of a file to where their code is now, in the contexts that were used last. The
/// others catch up when they are next read, as after an edit by another program.
pub(crate) fn follow_edit(
    cx: &CallContext,
    tx: &Transaction,
    roots: &Roots,
    native: &Path,
) -> Result<()> {
    let contexts = tx.contexts_slicing(native, &cx.connection.id(), FOLLOWING_CONTEXTS)?;
    let path = roots.relative(native).filter(|_| !contexts.is_empty());
    let Some(Ok(file)) = path.map(|path| roots.read(&path, Access::Named)) else { return Ok(()) };
    for context in contexts {
        if let Some(View::Slices(mut slices)) = load_view(tx, &context, native)? {
            slices.follow(&file.text);
            save_view(tx, &context, native, View::Slices(slices))?;
        }
    }
    Ok(())
}

pub fn file_count(tx: &Transaction, context: &StoredContext) -> Result<usize> {
    Ok(tx.view_count(&context.id, &serde_json::to_string(&View::Excluded)?)?)
}

pub(crate) fn load_view(tx: &Transaction, context: &str, native: &Path) -> Result<Option<View>> {
    tx.view(context, native)?.map(parse_view).transpose()
}

pub(crate) fn save_view(
    tx: &Transaction,
    context: &str,
    native: &Path,
    mut view: View,
) -> Result<()> {
    let base = match &mut view {
        View::Slices(slices) => std::mem::take(slices.base_mut()),
        _ => String::new(),
    };
    Ok(tx.save_view(context, native, &StoredView { json: serde_json::to_string(&view)?, base })?)
}

fn parse_view(StoredView { json, base }: StoredView) -> Result<View> {
    let mut view = serde_json::from_str(&json)?;
    if let View::Slices(slices) = &mut view {
        slices.base_mut().push_str(&base);
    }
    Ok(view)
}

pub fn load(tx: &Transaction, context: &StoredContext, roots: &Roots) -> Result<Selection> {
    let Settings { prompt, preset, diff, reasons, solutions } =
        serde_json::from_str(&context.settings)?;
    let mut selection =
        Selection { prompt, preset, diff, reasons, solutions, ..Selection::default() };
    for (native, view) in tx.views(&context.id)? {
        // A client with wider roots may have moved the file out of these.
        if let Some(path) = roots.relative(&native) {
            selection.files.insert(path, parse_view(view)?);
        }
    }
    Ok(selection)
}

pub fn save(
    tx: &Transaction,
    context: StoredContext,
    roots: &Roots,
    before: &Selection,
    after: &Selection,
) -> Result<()> {
    // Rows keep their order, so from the first difference on they are written anew.
    let same = before.files.keys().zip(after.files.keys()).take_while(|(a, b)| a == b).count();
    for path in before.files.keys().skip(same) {
        tx.delete_view(&context.id, &roots.native(path))?;
    }
    for (at, (path, view)) in after.files.iter().enumerate() {
        if at >= same || before.files[at] != *view {
            save_view(tx, &context.id, &roots.native(path), view.clone())?;
        }
    }
    let reason = |path: &RepoPath| {
        Some((path.as_str().to_owned(), after.reasons.get(path.as_str())?.clone()))
    };
    let reasons = after.files.keys().filter_map(reason).collect();
    let settings = Settings {
        prompt: after.prompt.clone(),
        preset: after.preset,
        diff: after.diff.clone(),
        reasons,
        solutions: after.solutions.clone(),
    };
    Ok(tx.save_context(&StoredContext { settings: serde_json::to_string(&settings)?, ..context })?)
}
