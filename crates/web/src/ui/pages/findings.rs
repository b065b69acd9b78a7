//! Todos, to decide on and to work off, and lessons.

use std::path::Path;

use cairn_operation::Result;
use cairn_review::{
    lessons::{LessonOp, ManageLessons},
    todos::{ManageTodos, TodoOp},
};
use serde_json::{Value, json};

use super::{Visit, context::lines_of};

const USUAL_ROWS: u32 = 50;
const LINES_AROUND: usize = 12;

pub(super) fn triage(visit: &Visit) -> Result<Value> {
    let listed = with_status(visit, Some("pending"))?;
    let mut pending: Vec<&Value> = listed["todos"].as_array().into_iter().flatten().collect();
    pending.sort_by_key(|it| it["priority"].as_str().unwrap_or("p9"));
    // A path names a todo even if another has its id.
    let paths: Vec<&str> = pending.iter().filter_map(|it| it["path"].as_str()).collect();
    let current = visit.query.get("todo").or(paths.first().copied());
    let at = paths.iter().position(|it| Some(*it) == current);
    let show = |path: &str| {
        visit.run(ManageTodos {
            op: TodoOp::Show,
            ids: vec![path.to_owned()],
            ..ManageTodos::default()
        })
    };
    let shown = current.map(show).transpose()?.map(|it| json!(it));
    Ok(json!({
        "file": shown.as_ref().and_then(|it| code_at(visit, &it["place"])), "shown": shown,
        "next": paths.get(at.map_or(0, |it| it + 1)),
        "previous": at.and_then(|it| paths.get(it.checked_sub(1)?)),
        "pending": pending, "listed": listed,
    }))
}

pub(super) fn board(visit: &Visit) -> Result<Value> {
    let rejected = with_status(visit, Some("rejected"))?["rejected"].take();
    Ok(
        json!({ "listed": with_status(visit, None)?, "rejected": rejected, "count": visit.rows(USUAL_ROWS) }),
    )
}

pub(super) fn lessons(visit: &Visit) -> Result<Value> {
    let (query, limit) =
        (visit.query.get("q").map(str::to_owned), Some(visit.rows(USUAL_ROWS) as usize));
    let listed = visit.run(ManageLessons {
        op: LessonOp::List,
        query: query.clone(),
        limit,
        ..ManageLessons::default()
    })?;
    Ok(json!({ "query": query, "listed": listed }))
}

fn with_status(visit: &Visit, status: Option<&str>) -> Result<Value> {
    Ok(json!(
        visit.run(ManageTodos { status: status.map(str::to_owned), ..ManageTodos::default() })?
    ))
}

fn code_at(visit: &Visit, place: &Value) -> Option<Value> {
    let [first, last] = ["line", "end_line"].map(|key| place[key].as_u64().unwrap_or(0) as usize);
    let (shown, marked) = (
        first.saturating_sub(LINES_AROUND)..=last.max(first) + LINES_AROUND,
        first..=last.max(first),
    );
    lines_of(
        &visit.at(Path::new(place["folder"].as_str()?)),
        place["path"].as_str()?,
        shown,
        &[marked],
    )
    .ok()
}
