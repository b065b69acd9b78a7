//! Adding, strengthening, changing and forgetting lessons.

use std::path::Path;

use cairn_repo::{Roots, redact};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    DISMISSED, FORGOTTEN, Format, IndexedLesson, Lesson, Lessons, Repeat, loading::LEARNINGS,
};
use crate::{
    Edits, Error, Result,
    text::{fingerprint, label, shared, similarity, slug, terms},
};

/// Two lessons that share this much of their words may be duplicates.
const NEAR_DUPLICATE: f32 = 0.7;
const MAX_TEXT_BYTES: usize = 20_000;

/// The fields of a new or an edited lesson. In an edit, a field that is `None` stays as it is.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    pub context: Option<String>,
    pub action: Option<String>,
    pub rationale: Option<String>,
    pub category: Option<String>,
    pub source: Option<String>,
    pub tags: Option<Vec<String>>,
    pub paths: Option<Vec<String>>,
    pub symbols: Option<Vec<String>>,
}

#[derive(Serialize)]
pub struct Recorded {
    #[serde(flatten)]
    pub lesson: Lesson,
    /// False if an existing lesson was strengthened or edited.
    pub is_new: bool,
    pub warnings: Vec<String>,
}

impl Lessons {
    /// Adds a lesson, or strengthens its duplicate. A `key` that is not empty is recorded only once.
    pub fn record(
        &mut self,
        draft: Draft,
        key: &str,
        time: &str,
        roots: &Roots,
    ) -> Result<Recorded> {
        let has_key = |it: &&Lesson| it.key == key || it.repeats.iter().any(|it| it.key == key);
        if !key.is_empty()
            && let Some(lesson) = self.all().find(has_key)
        {
            return Ok(Recorded {
                is_new: lesson.key == key,
                lesson: lesson.clone(),
                warnings: Vec::new(),
            });
        }
        let mut new =
            Lesson { timestamp: time.to_owned(), key: key.to_owned(), ..Lesson::default() };
        draft.apply_to(&mut new, roots)?;
        let Some(at) = self.near_duplicate(&new) else {
            let words = summary(&new);
            let name: Vec<String> =
                slug(&new.action, "lesson").split('-').take(4).map(str::to_owned).collect();
            new.id = format!("{}-{}", name.join("-"), &fingerprint(&format!("{words}{time}"))[..6]);
            self.indexed.push(IndexedLesson::of(new.clone(), ""));
            return Ok(Recorded {
                is_new: true,
                ..self.replace(self.indexed.len() - 1, new, roots)
            });
        };
        let mut known = self.indexed[at].lesson.clone();
        let text = Some(summary(&new)).filter(|it| *it != summary(&known)).unwrap_or_default();
        // A person's reason adds to the known one. A run's, which has a key, only fills a gap.
        let is_new_reason = key.is_empty() && !known.rationale.contains(&new.rationale);
        if known.rationale.is_empty() || is_new_reason {
            known.rationale = format!("{}\n\n{}", known.rationale, new.rationale).trim().to_owned();
        }
        if known.category.is_empty() {
            known.category = new.category;
        } else if key.is_empty() && !new.category.is_empty() && new.category != known.category {
            new.tags.push(new.category);
        }
        known.repeats.push(Repeat {
            timestamp: new.timestamp,
            source: new.source,
            text,
            key: new.key,
        });
        for (own, more) in [
            (&mut known.tags, new.tags),
            (&mut known.paths, new.paths),
            (&mut known.symbols, new.symbols),
        ] {
            let more: Vec<String> = more.into_iter().filter(|it| !own.contains(it)).collect();
            own.extend(more);
        }
        Ok(self.replace(at, known, roots))
    }

    /// Edits a lesson, which also confirms it for its code as that is now.
    pub fn edit(&mut self, typed: &str, draft: Draft, roots: &Roots) -> Result<Recorded> {
        let at = self.position(typed)?;
        let mut lesson = self.indexed[at].lesson.clone();
        draft.apply_to(&mut lesson, roots)?;
        Ok(self.replace(at, lesson, roots))
    }

    /// Forgets every copy of a lesson. Another tool's file stays, and is listed as forgotten.
    pub fn forget(&mut self, typed: &str) -> Result<Lesson> {
        let item = self.indexed.remove(self.position(typed)?);
        self.discarded.extend(item.duplicates.iter().cloned().chain([item.location()]));
        Ok(item.lesson)
    }

    /// Forgets the lesson that was recorded with that key, unless it has been learnt again since.
    pub fn retract(&mut self, key: &str) {
        let own =
            self.all().find(|it| it.key == key && it.repeats.is_empty()).map(|it| it.id.clone());
        if let Some(id) = own {
            let _ = self.forget(&id);
        }
    }

    /// Writes the changed lessons, and updates `AI.md`.
    pub fn save(&self, edits: &mut Edits) -> Result<()> {
        for IndexedLesson { lesson, .. } in self.indexed.iter().filter(|it| it.is_changed) {
            let before =
                edits.base.read(&lesson.file).ok().and_then(|it| serde_json::from_str(&it).ok());
            edits.write(&lesson.file, &as_file(lesson, before.unwrap_or_default()))?;
        }
        let foreign = self.discarded.iter().filter(|it| !it.is_own);
        edits.append(FORGOTTEN, &foreign.map(|it| it.name.clone()).collect::<Vec<_>>())?;
        for file in self.discarded.iter().filter(|it| it.is_own) {
            edits.delete(&file.name)?;
        }
        let has_changed = !self.discarded.is_empty() || self.indexed.iter().any(|it| it.is_changed);
        if has_changed { self.write_digest(edits) } else { Ok(()) }
    }

    /// A lesson in another format or another worktree is replaced by a copy in Cairn's own format.
    fn replace(&mut self, at: usize, mut lesson: Lesson, roots: &Roots) -> Recorded {
        let old = &self.indexed[at];
        self.discarded.extend(old.duplicates.iter().cloned());
        if !old.is_own() {
            self.discarded.push(old.location());
        }
        if !old.is_own() || lesson.file.is_empty() {
            let name = slug(&lesson.id, "lesson");
            let is_taken = self.all().any(|it| it.file == format!("{LEARNINGS}/{name}.json"));
            lesson.id = if is_taken {
                format!("{name}-{}", &fingerprint(&summary(&lesson))[..6])
            } else {
                name
            };
            lesson.file = format!("{LEARNINGS}/{}.json", lesson.id);
        }
        lesson.format = Format::Learning;
        lesson.stale = false;
        let unknown = lesson.anchor(roots).into_iter().map(|it| format!("no file defines {it}"));
        let missing = lesson.flags(roots).into_iter().map(|it| it.to_string());
        let warnings = unknown.chain(missing).collect();
        self.indexed[at] = IndexedLesson { is_changed: true, ..IndexedLesson::of(lesson, "") };
        Recorded { lesson: self.indexed[at].lesson.clone(), is_new: false, warnings }
    }

    fn near_duplicate(&self, new: &Lesson) -> Option<usize> {
        let own = terms(&summary(new));
        let closeness = |(at, item): (usize, &IndexedLesson)| {
            // The indexed terms include those of the summary, which are slower to get.
            if (shared(&own, &item.terms) as f32) < own.len() as f32 * NEAR_DUPLICATE {
                return None;
            }
            let other = summary(&item.lesson);
            let score = if other.eq_ignore_ascii_case(&summary(new)) {
                1.0
            } else {
                similarity(&own, &terms(&other))
            };
            let agrees = || {
                (item.lesson.category == DISMISSED) == (new.category == DISMISSED)
                    && super::agreement::agree(&item.lesson.action, &new.action)
            };
            (score >= NEAR_DUPLICATE && agrees()).then_some((at, score))
        };
        self.indexed
            .iter()
            .enumerate()
            .filter_map(closeness)
            .max_by(|one, other| one.1.total_cmp(&other.1))
            .map(|it| it.0)
    }
}

impl Draft {
    fn apply_to(self, lesson: &mut Lesson, roots: &Roots) -> Result<()> {
        for (field, text) in [
            (&mut lesson.context, self.context),
            (&mut lesson.action, self.action),
            (&mut lesson.rationale, self.rationale),
            (&mut lesson.source, self.source),
            (&mut lesson.category, self.category.map(|it| label(&it))),
        ] {
            match text {
                Some(text) if text.len() > MAX_TEXT_BYTES => {
                    return Err(Error::Refused(format!(
                        "each text of a lesson may have {MAX_TEXT_BYTES} bytes; put more in docs/solutions/"
                    )));
                }
                Some(text) => *field = redact(text.trim()).0.into_owned(),
                None => {}
            }
        }
        let resolved =
            |typed: String| roots.resolve_entry(Path::new(&typed)).map(|it| it.to_string());
        let paths = self.paths.map(|all| {
            all.into_iter()
                .filter(|it| !it.trim().is_empty())
                .map(resolved)
                .collect::<cairn_repo::Result<Vec<_>>>()
        });
        for (field, list) in [
            (&mut lesson.tags, self.tags),
            (&mut lesson.symbols, self.symbols),
            (&mut lesson.paths, paths.transpose()?),
        ] {
            let Some(list) = list else { continue };
            field.clear();
            for word in list.iter().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()) {
                if !field.contains(&word) {
                    field.push(word);
                }
            }
        }
        if summary(lesson).is_empty() {
            return Err(Error::Refused("a lesson needs some words".to_owned()));
        }
        Ok(())
    }
}

fn summary(lesson: &Lesson) -> String {
    format!("{} {}", lesson.context, lesson.action).trim().to_owned()
}

/// The lesson as JSON. `fields` are the file's present ones, of which the unknown ones are kept.
fn as_file(lesson: &Lesson, mut fields: Map<String, Value>) -> String {
    let Ok(Value::Object(mut own)) = serde_json::to_value(lesson) else { return String::new() };
    own.retain(|key, _| !["file", "format", "stale"].contains(&key.as_str()));
    fields.retain(|key, value| match key.to_lowercase() {
        lower if own.contains_key(&lower) => lower == *key,
        // The improvements' words and paths are in the lesson's own keys now.
        lower if lower == "codified_improvements" => false,
        lower => lower != "status" || *value != "stale",
    });
    own.extend(fields.get("id").map(|id| ("id".to_owned(), id.clone())));
    fields.extend(own);
    format!("{:#}\n", Value::Object(fields))
}
