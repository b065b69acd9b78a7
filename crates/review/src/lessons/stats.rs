//! Whether lessons earn their place: how often each was used, and whether its mistake came back.

use std::{cmp::Reverse, collections::HashMap, fmt::Write};

use cairn_knowledge::{KnowledgeBase, Ledger, Lesson, markdown::one_line};
use cairn_operation::{CallContext, Result, TextReply, knowledge::read_lessons, notes::counted};

use super::reply::{LessonUse, LessonsData, LessonsReply};

pub(super) fn of(cx: &CallContext, base: &KnowledgeBase, limit: usize) -> Result<LessonsReply> {
    let lessons = read_lessons(cx, base);
    let ledger = Ledger::read(base)?;
    let uses = cx.store()?.read(|it| it.lesson_uses(base.folder()))?;
    let uses: HashMap<&str, (u32, &str)> =
        uses.iter().map(|(id, count, day)| (id.as_str(), (*count, day.as_str()))).collect();
    let mut recurrences = HashMap::<&str, usize>::new();
    for id in ledger.entries().filter(|it| it.rejected.is_none()).flat_map(|it| &it.repeats) {
        *recurrences.entry(id).or_default() += 1;
    }
    let mut records: Vec<LessonUse> = lessons
        .all()
        .map(|lesson @ Lesson { id, .. }| LessonUse {
            id: id.clone(),
            uses: uses.get(id.as_str()).map_or(0, |it| it.0),
            last_used: uses.get(id.as_str()).map(|it| it.1.to_owned()),
            strength: lesson.strength(),
            recurrences: recurrences.get(id.as_str()).copied().unwrap_or(0),
        })
        .collect();
    records.sort_by_key(|it| (Reverse(it.recurrences), Reverse(it.uses)));
    let used = records.iter().filter(|it| it.uses > 0).count();
    let recurred = records.iter().filter(|it| it.recurrences > 0).count();
    let mut text = format!(
        "{}: {used} used, {recurred} whose mistake came back\n",
        counted(records.len(), "lesson")
    );
    let total = records.len();
    records.truncate(limit);
    if !records.is_empty() {
        text += "Uses  Came back  Learnt  Last used   Lesson\n";
    }
    for LessonUse { id, uses, last_used, strength, recurrences } in &records {
        let _ = writeln!(
            text,
            "{uses:>4}  {recurrences:>9}  {strength:>6}  {:<10}  {}",
            last_used.as_deref().unwrap_or("never"),
            one_line(id)
        );
    }
    if total > limit {
        text += &format!("And {} more; raise the limit.\n", total - limit);
    }
    Ok(TextReply::new(text, LessonsData::Stats { lessons: records, total, used, recurred })
        .with_warnings(&lessons.warnings))
}
