//! Whether lessons earn their place: how often each was used, and whether its mistake came back.

use std::{cmp::Reverse, collections::HashMap, fmt::Write};

use cairn_knowledge::{Base, Ledger, Lesson, markdown::one_line};
use cairn_operation::{
    CallContext, Result,
    knowledge::read_lessons,
    notes::{Noted, counted},
};
use serde::Serialize;
use serde_json::json;

#[derive(Serialize)]
struct Record<'a> {
    id: &'a str,
    uses: u32,
    last_used: Option<&'a str>,
    strength: usize,
    /// The later findings that made its mistake again.
    recurrences: usize,
}

pub(super) fn of(cx: &CallContext, base: &Base, limit: usize) -> Result<Noted> {
    let (lessons, ledger, uses) = (
        read_lessons(cx, base),
        Ledger::read(base)?,
        cx.store()?.read(|it| it.lesson_uses(base.folder()))?,
    );
    let uses: HashMap<&str, (u32, &str)> =
        uses.iter().map(|(id, count, day)| (id.as_str(), (*count, day.as_str()))).collect();
    let mut recurrences = HashMap::<&str, usize>::new();
    for id in ledger.entries().filter(|it| it.rejected.is_none()).flat_map(|it| &it.repeats) {
        *recurrences.entry(id).or_default() += 1;
    }
    let mut records: Vec<Record> = lessons
        .all()
        .map(|lesson @ Lesson { id, .. }| Record {
            id,
            uses: uses.get(id.as_str()).map_or(0, |it| it.0),
            last_used: uses.get(id.as_str()).map(|it| it.1),
            strength: lesson.strength(),
            recurrences: recurrences.get(id.as_str()).copied().unwrap_or(0),
        })
        .collect();
    records.sort_by_key(|it| (Reverse(it.recurrences), Reverse(it.uses)));
    let (used, recurred) = (
        records.iter().filter(|it| it.uses > 0).count(),
        records.iter().filter(|it| it.recurrences > 0).count(),
    );
    let mut text = format!(
        "{}: {used} used, {recurred} whose mistake came back\n",
        counted(records.len(), "lesson")
    );
    let total = records.len();
    records.truncate(limit);
    text.extend((!records.is_empty()).then_some("Uses  Came back  Learnt  Last used   Lesson\n"));
    for Record { id, uses, last_used, strength, recurrences } in &records {
        let _ = writeln!(
            text,
            "{uses:>4}  {recurrences:>9}  {strength:>6}  {:<10}  {}",
            last_used.unwrap_or("never"),
            one_line(id)
        );
    }
    text.extend((total > limit).then(|| format!("And {} more; raise the limit.\n", total - limit)));
    Ok(Noted::warning_of(
        text,
        json!({ "lessons": records, "total": total, "used": used, "recurred": recurred }),
        &lessons.warnings,
    ))
}
