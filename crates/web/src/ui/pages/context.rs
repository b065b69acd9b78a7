//! The selection with its file tree, and chats with the Oracle.

use std::ops::RangeInclusive;

use cairn_codemap::Language;
use cairn_engine::settings::ReadSettings;
use cairn_operation::Result;
use cairn_oracle::commands::ShowChat;
use cairn_tools::{commands::ReadLines, file_tree::ListFolder};
use serde_json::{Value, json};

use super::{Visit, joined, or_error};
use crate::ui::text::highlighted_lines;

/// The Context Builder's, for a package that another model reads.
const USUAL_BUDGET: usize = 60_000;
const ENTRIES_AT_ONCE: usize = 500;
const LINES_AT_ONCE: usize = 3000;
const MAX_SUGGESTIONS: usize = 200;

pub(super) fn page(visit: &Visit) -> Result<Value> {
    let overview = visit.tool("workspace_context", json!({ "include": ["tokens"] }))?;
    let chosen: Vec<&Value> = files_in(&overview).filter(|it| it["automatic"] != true).collect();
    let view = |path: &str| {
        let sliced = chosen.iter().find(|it| it["path"] == path && it["mode"] == "slices");
        let ranges = sliced
            .and_then(|it| serde_json::from_value::<Vec<[usize; 2]>>(it["ranges"].clone()).ok());
        let marked: Vec<_> =
            ranges.into_iter().flatten().map(|[first, last]| first..=last).collect();
        let first: usize = visit.query.number("line").unwrap_or(1);
        joined(
            or_error(lines_of(
                visit,
                path,
                first..=first.saturating_add(LINES_AT_ONCE - 1),
                &marked,
            )),
            json!({ "path": path }),
        )
    };
    let find = visit.query.get("find");
    let page = json!({
        "file": visit.query.get("file").map(view),
        "find": find,
        "found": find.map(|it| or_error(visit.tool("file_search", json!({ "pattern": it })))),
        "modes": chosen.iter().map(|it| [&it["path"], &it["mode"]]).collect::<Vec<_>>(),
        "budget": visit.query.number("budget").filter(|it| *it > 0).unwrap_or(USUAL_BUDGET),
        "prompt": visit.tool("prompt", json!({ "op": "get" }))?["prompt"],
        "presets": visit.tool("prompt", json!({ "op": "list_presets" }))?["presets"],
        "overview": overview,
    });
    Ok(if visit.is_refresh { page } else { joined(page, folder(visit)?) })
}

pub(super) fn folder(visit: &Visit) -> Result<Value> {
    let (folder, skip) = (visit.query.text("path"), visit.query.number("skip").unwrap_or(0));
    let listing = visit.run(ListFolder(folder.clone()))?;
    let all = listing
        .folders
        .iter()
        .map(|it| (it, true))
        .chain(listing.files.iter().map(|it| (it, false)));
    let shown = all.skip(skip).take(ENTRIES_AT_ONCE);
    let entries: Vec<Value> =
        shown.map(|(path, is_folder)| json!({ "path": path, "is_folder": is_folder })).collect();
    let next = skip.saturating_add(entries.len());
    let more = (listing.folders.len() + listing.files.len()).saturating_sub(next);
    let skipped = (more == 0).then_some(listing.skipped);
    Ok(
        json!({ "folder": folder, "entries": entries, "next": next, "more": more, "skipped": skipped }),
    )
}

/// Those whose own name has the text come first.
pub(super) fn paths(visit: &Visit) -> Result<Value> {
    let Some(typed) = visit.query.get("q") else {
        return Ok(json!(
            visit
                .run(ListFolder(String::new()))?
                .files
                .iter()
                .take(MAX_SUGGESTIONS)
                .collect::<Vec<_>>()
        ));
    };
    let wanted =
        json!({ "pattern": typed, "mode": "path", "regex": false, "max_results": MAX_SUGGESTIONS });
    let mut paths: Vec<String> =
        serde_json::from_value(visit.tool("file_search", wanted)?["paths"].take())?;
    let is_in_name = |path: &str| {
        path.rsplit('/').next().is_some_and(|it| it.to_lowercase().contains(&typed.to_lowercase()))
    };
    paths.sort_by_key(|it| (!is_in_name(it), it.len()));
    Ok(json!(paths))
}

pub(super) fn oracle(visit: &Visit) -> Result<Value> {
    let chat = visit.query.get("chat");
    let mut exchanges =
        chat.map(|id| visit.run(ShowChat { id: id.to_owned() })).transpose()?.unwrap_or_default();
    for exchange in &mut exchanges {
        let own_words = exchange
            .question
            .split_once("<user_instructions>\n")
            .and_then(|it| it.1.rsplit_once("</user_instructions>"));
        exchange.question = own_words.map_or(&*exchange.question, |it| it.0).trim_end().to_owned();
    }
    Ok(json!({
        "chat": chat, "exchanges": exchanges, "settings": visit.run(ReadSettings)?,
        "chats": visit.tool("oracle_utils", json!({ "op": "sessions" }))?["chats"],
        "selected": files_in(&visit.tool("manage_selection", json!({}))?).filter(|it| it["automatic"] != true).count(),
    }))
}

/// Lines are counted from 1.
pub(super) fn lines_of(
    visit: &Visit,
    path: &str,
    shown: RangeInclusive<usize>,
    marked: &[RangeInclusive<usize>],
) -> Result<Value> {
    let text = visit.run(ReadLines { path: path.into(), numbered: false })?.text;
    let all =
        highlighted_lines(&text, Language::detect(path.rsplit('/').next().unwrap_or(path), &text));
    let next = (all.len() > *shown.end()).then(|| shown.end() + 1);
    let line = |(number, html)| json!({ "number": number, "html": html, "is_marked": marked.iter().any(|it| it.contains(&number)) });
    let lines: Vec<Value> = (1..).zip(all).filter(|it| shown.contains(&it.0)).map(line).collect();
    Ok(json!({ "path": path, "lines": lines, "next": next }))
}

fn files_in(overview: &Value) -> impl Iterator<Item = &Value> {
    overview["files"].as_array().into_iter().flatten()
}
