//! A caller's context in the store. It is made when there is first something to keep in it.

use std::{collections::BTreeMap, path::Path};

use cairn_context::{Format, Preset, Rendering, SelectedDiff, Selection, Slice, View};
use cairn_repo::{Access, LineRange, RepoPath, Roots, SourceFile};
use cairn_store::{StoredContext, Transaction};
use serde::{Deserialize, Serialize};

use crate::{
    CallContext, Caller, Error, Result,
    call::{folders, in_workspace},
    engine::{KEPT_SECONDS, now},
    random_id,
    seen::save_seen_lines,
};

pub(crate) const MAX_FILES: usize = 10_000;

/// Where a call works.
pub(crate) struct Workplace {
    context: Option<String>,
    roots: Roots,
}

/// All of a selection but its files. It is stored, so its serialised form must stay readable.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    pub(crate) prompt: String,
    preset: Preset,
    diff: Option<SelectedDiff>,
    reasons: BTreeMap<String, String>,
}

impl CallContext<'_> {
    /// Those of the caller's context.
    pub(crate) fn roots(&self) -> Result<&Roots> {
        Ok(&self.place()?.roots)
    }

    fn place(&self) -> Result<&Workplace> {
        if let Some(place) = self.place.get() {
            return Ok(place);
        }
        let context = match (&self.connection.context, self.store()) {
            (Some(id), store) => Some(
                store?.read(|it| it.context(id))?.ok_or_else(|| Error::NoContext(id.clone()))?,
            ),
            (None, Ok(store)) => store.read(|it| it.context_of(&self.connection.id()))?,
            // Reading works without the store. Whatever needs it says so.
            (None, Err(_)) => None,
        };
        let roots = match (&context, self.start()) {
            (Some(context), Ok(start)) if folders(&start) == context.roots => start,
            (Some(context), _) => {
                self.confine(Roots::open(&context.roots).map_err(Error::RootGone)?)
            }
            (None, start) => start?,
        };
        Ok(self.place.get_or_init(|| Workplace { context: context.map(|it| it.id), roots }))
    }
}

pub(crate) fn load_selection(cx: &CallContext) -> Result<Selection> {
    let Workplace { context, roots } = cx.place()?;
    cx.store()?.read(|it| {
        // This very call may have made it since.
        let context = context
            .as_ref()
            .map_or_else(|| it.context_of(&cx.connection.id()), |id| it.context(id))?;
        context.map_or(Ok(Selection::default()), |context| load(it, &context, roots))
    })
}

/// No other change comes between reading the selection and storing it. Gives the result.
pub(crate) fn change_selection(
    cx: &CallContext,
    change: impl FnOnce(&mut Selection) -> Result<()>,
) -> Result<Selection> {
    let roots = cx.roots()?;
    roots.check_cancellation()?;
    in_context(cx, |it, context| {
        let before = load(it, &context, roots)?;
        let mut after = before.clone();
        change(&mut after)?;
        if after.files.len() > MAX_FILES {
            return Err(Error::SelectionTooLarge(MAX_FILES));
        }
        save(it, context, roots, &before, &after)?;
        Ok(after)
    })
}

pub(crate) fn replace_selection(cx: &CallContext, new: Selection) -> Result<()> {
    let replace = |selection: &mut Selection| {
        *selection = new;
        Ok(())
    };
    change_selection(cx, replace).map(drop)
}

/// Runs `work` in a transaction, with the caller's context, which is made if need be.
pub(crate) fn in_context<T>(
    cx: &CallContext,
    work: impl FnOnce(&Transaction, StoredContext) -> Result<T>,
) -> Result<T> {
    let place = cx.place()?;
    cx.store()?.write(|it| {
        let own = match it.context_of(&cx.connection.id())? {
            Some(context) => context,
            None => bind_new_context(cx, it, &cx.start().unwrap_or(place.roots.clone()))?,
        };
        let chosen = place.context.as_ref().map(|id| it.context(id)).transpose()?.flatten();
        let context = StoredContext { used_at: now(), ..chosen.unwrap_or(own) };
        it.save_context(&context)?;
        work(it, context)
    })
}

/// Skills bind at the start of each task, which must not cost the selection.
pub(crate) fn bind_roots(
    cx: &CallContext,
    it: &Transaction,
    roots: &Roots,
) -> Result<StoredContext> {
    let (connection, folders) = (cx.connection.id(), folders(roots));
    let bound = it.context_of(&connection)?.filter(|context| context.roots == folders);
    match bound.or(it.context_made_on(&connection, &folders)?) {
        Some(context) => Ok(it.bind(&connection, &context.id).map(|()| context)?),
        None => bind_new_context(cx, it, roots),
    }
}

fn bind_new_context(cx: &CallContext, it: &Transaction, roots: &Roots) -> Result<StoredContext> {
    it.delete_contexts_unused_since(now() - KEPT_SECONDS)?;
    let context = StoredContext {
        id: random_id(6)?,
        owner: cx.connection.caller.to_string(),
        made_on: cx.connection.id(),
        roots: folders(roots),
        settings: serde_json::to_string(&Settings::default())?,
        is_kept: matches!(cx.connection.caller, Caller::User | Caller::Session { .. }),
        used_at: now(),
    };
    it.save_context(&context)?;
    it.bind(&cx.connection.id(), &context.id)?;
    Ok(context)
}

/// Slices are stored where they were found, since a short way is easier to follow than a long.
pub(crate) fn render_selection(
    cx: &CallContext,
    selection: &mut Selection,
    format: Format,
) -> Result<Rendering> {
    let (roots, before) = (cx.roots()?, selection.files.clone());
    let rendering = in_workspace(cx, roots, |workspace| workspace.render(selection, format))?;
    let views = before.iter().zip(selection.files.values());
    let moved: Vec<_> = views.filter(|((_, old), new)| old != new).collect();
    if !moved.is_empty() {
        in_context(cx, |it, context| {
            for ((path, old), new) in moved {
                let native = roots.native(path);
                if load_view(it, &context.id, &native)?.as_ref() == Some(old) {
                    it.save_view(&context.id, &native, &serde_json::to_string(new)?)?;
                }
            }
            Ok(())
        })?;
    }
    Ok(rendering)
}

/// The caller was shown `lines` of a file, or all of it. What is selected never shrinks by that.
pub(crate) fn note_read(
    cx: &CallContext,
    file: &SourceFile,
    lines: Option<LineRange>,
) -> Result<()> {
    // It reads in order to decide, and has a budget to keep.
    if matches!(cx.connection.caller, Caller::Discovery { .. }) {
        return Ok(());
    }
    let native = cx.roots()?.native(&file.path);
    in_context(cx, |it, context| {
        save_seen_lines(cx, it, file, lines)?;
        widen(it, &context, &native, &file.text, lines)
    })
}

/// The Oracle must not be ignorant of a file that the caller has just written.
pub(crate) fn note_written(
    cx: &CallContext,
    path: &RepoPath,
    lines: Option<LineRange>,
) -> Result<()> {
    let roots = cx.roots()?;
    let (native, Ok(file)) = (roots.native(path), roots.read(path, Access::Named)) else {
        return Ok(());
    };
    in_context(cx, |it, context| match it.view(&context.id, &native)? {
        Some(_) => Ok(()),
        None => widen(it, &context, &native, &file.text, lines),
    })
}

/// `slices`, beside those that `view` has.
pub(crate) fn with_slices(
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

/// Moves the slices of a file, in every context, to where their code is now.
pub(crate) fn follow_everywhere(it: &Transaction, roots: &Roots, native: &Path) -> Result<()> {
    let views = it.views_of(native)?;
    let path = roots.relative(native).filter(|_| !views.is_empty());
    let Some(Ok(file)) = path.map(|path| roots.read(&path, Access::Named)) else { return Ok(()) };
    for (context, view) in views {
        if let View::Slices(mut slices) = serde_json::from_str(&view)? {
            slices.follow(&file.text);
            it.save_view(&context, native, &serde_json::to_string(&View::Slices(slices))?)?;
        }
    }
    Ok(())
}

/// Selects `lines` of a file too, or all of it.
fn widen(
    it: &Transaction,
    context: &StoredContext,
    native: &Path,
    text: &str,
    lines: Option<LineRange>,
) -> Result<()> {
    let view = match (load_view(it, &context.id, native)?, lines) {
        (Some(View::Full), _) => return Ok(()),
        (None, _) if file_count(it, context)? >= MAX_FILES => return Ok(()),
        (_, None) => View::Full,
        (old, Some(lines)) => with_slices(old, text, [lines.into()]),
    };
    Ok(it.save_view(&context.id, native, &serde_json::to_string(&view)?)?)
}

pub(crate) fn file_count(it: &Transaction, context: &StoredContext) -> Result<usize> {
    Ok(it.view_count(&context.id, &serde_json::to_string(&View::Excluded)?)?)
}

fn load_view(it: &Transaction, context: &str, native: &Path) -> Result<Option<View>> {
    Ok(it.view(context, native)?.map(|view| serde_json::from_str(&view)).transpose()?)
}

pub(crate) fn load(it: &Transaction, context: &StoredContext, roots: &Roots) -> Result<Selection> {
    let Settings { prompt, preset, diff, reasons } = serde_json::from_str(&context.settings)?;
    let mut selection = Selection { prompt, preset, diff, reasons, ..Selection::default() };
    for (native, view) in it.views(&context.id)? {
        // A client with wider roots may have moved the file out of these.
        if let Some(path) = roots.relative(&native) {
            selection.files.insert(path, serde_json::from_str(&view)?);
        }
    }
    Ok(selection)
}

pub(crate) fn save(
    it: &Transaction,
    context: StoredContext,
    roots: &Roots,
    before: &Selection,
    after: &Selection,
) -> Result<()> {
    // Rows keep their order, so from the first difference on they are written anew.
    let same = before.files.keys().zip(after.files.keys()).take_while(|(a, b)| a == b).count();
    for path in before.files.keys().skip(same) {
        it.delete_view(&context.id, &roots.native(path))?;
    }
    for (at, (path, view)) in after.files.iter().enumerate() {
        if at >= same || before.files[at] != *view {
            it.save_view(&context.id, &roots.native(path), &serde_json::to_string(view)?)?;
        }
    }
    let (prompt, diff) = (after.prompt.clone(), after.diff.clone());
    let reason = |path: &RepoPath| {
        Some((path.as_str().to_owned(), after.reasons.get(path.as_str())?.clone()))
    };
    let reasons = after.files.keys().filter_map(reason).collect();
    let settings = Settings { prompt, preset: after.preset, diff, reasons };
    Ok(it.save_context(&StoredContext { settings: serde_json::to_string(&settings)?, ..context })?)
}
