//! What each op does to a selection. Nothing here touches the disk.

use cairn_codemap::Language;
use cairn_context::{Selection, Slice, View};
use cairn_operation::contexts::with_slices;
use cairn_repo::{LineRange, Lines, RepoPath, Warning};

use super::{
    SelectionOp as Op,
    pattern::Pattern,
    resolved::{Item, Resolved},
};

/// Returns whether any item applied. Each item that did not becomes a problem.
pub(super) fn apply(op: Op, resolved: &mut Resolved, selection: &mut Selection) -> bool {
    if matches!(op, Op::Set | Op::Clear) {
        selection.files.clear();
        selection.diff = None;
    }
    let mut has_effect = false;
    for item in std::mem::take(&mut resolved.items) {
        if let Item::Slices { path, .. } = &item
            && op != Op::Remove
            && selection.files.get(path) == Some(&View::Full)
        {
            resolved
                .warnings
                .push(Warning::about(path, "it was selected whole; now only these lines are"));
        }
        match apply_item(op, item, selection) {
            Ok(()) => has_effect = true,
            Err(missing) => resolved.problems.push(format!("{missing} is not in the selection")),
        }
    }
    has_effect
}

/// The error names what is not selected.
fn apply_item(op: Op, item: Item, selection: &mut Selection) -> Result<(), String> {
    let files = &mut selection.files;
    match item {
        Item::Whole(path) => drop(files.insert(path, View::Full)),
        Item::Map { path, is_named } => {
            // Mapping a folder must not take away the files that were chosen from it.
            if is_named || matches!(files.get(&path), None | Some(View::Excluded)) {
                files.insert(path, View::Codemap);
            }
        }
        Item::Slices { path, text, slices } if op == Op::Remove => {
            return remove_lines(selection, &path, Some(&text), &slices);
        }
        Item::Slices { path, text, slices } => {
            let view = with_slices(files.get(&path).cloned(), &text, slices);
            files.insert(path, view);
        }
        Item::LinesOfDeleted(path, slices) => return remove_lines(selection, &path, None, &slices),
        Item::Selected(pattern) => return change_selected(op, &pattern, selection),
        Item::Diff => return selection.diff.take().map(drop).ok_or("a diff".to_owned()),
    }
    Ok(())
}

fn change_selected(op: Op, pattern: &Pattern, selection: &mut Selection) -> Result<(), String> {
    let mut count = 0;
    selection.files.retain(|path, view| {
        if *view == View::Excluded || !pattern.matches(path) {
            return true;
        }
        count += 1;
        match op {
            Op::Promote => *view = View::Full,
            Op::Demote if Language::from_name(path.name()).is_some() => *view = View::Codemap,
            _ => {}
        }
        op != Op::Remove
    });
    match &pattern.automatic {
        _ if count > 0 => {}
        Some(file) => drop(selection.files.insert(file.clone(), View::Excluded)),
        None => return Err(pattern.typed.clone()),
    }
    Ok(())
}

/// `text` is the file as it is now, if it is there.
fn remove_lines(
    selection: &mut Selection,
    path: &RepoPath,
    text: Option<&str>,
    cuts: &[Slice],
) -> Result<(), String> {
    let view = selection.files.get_mut(path).ok_or_else(|| path.to_string())?;
    if let (View::Full, Some(text)) = (&view, text) {
        let lines = LineRange { first: 1, last: Lines::new(text).count() };
        let whole = (lines.last > 0).then(|| Slice::from(lines));
        *view = with_slices(None, text, whole);
    }
    let View::Slices(slices) = view else { return Err(format!("the text of {path}")) };
    if let Some(text) = text {
        slices.follow(text);
    }
    slices.remove(&cuts.iter().map(|cut| cut.lines).collect::<Vec<_>>());
    if slices.is_empty() {
        selection.files.shift_remove(path);
    }
    Ok(())
}
