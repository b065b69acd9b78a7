//! Adding, strengthening, changing and forgetting lessons.

use std::path::Path;

use cairn_repo::{Roots, redact};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Card, DISMISSED, FORGOTTEN, Format, Lesson, Lessons, Repeat, shelf::LEARNINGS};
use crate::{
    Edits, Error, Result,
    wording::{fingerprint, likeness, slug, terms},
};

/// The share of their words that two lessons have in common if they say the same.
const NEAR_DUPLICATE: f32 = 0.7;
const MAX_TEXT_BYTES: usize = 20_000;

/// In an edit, what is left out stays as it is.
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
    /// Otherwise one that was there has been strengthened or edited.
    pub is_new: bool,
    pub warnings: Vec<String>,
}

impl Lessons {
    /// `roots` have the code. With the same `key`, unless that is empty, it is recorded once.
    pub fn record(
        &mut self,
        draft: Draft,
        key: &str,
        time: &str,
        roots: &Roots,
    ) -> Result<Recorded> {
        let has_key = |it: &&Lesson| it.key == key || it.repeats.iter().any(|it| it.key == key);
        if let Some(lesson) = self.all().find(has_key).filter(|_| !key.is_empty()) {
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
            let words = gist(&new);
            let name: Vec<String> =
                slug(&new.action, "lesson").split('-').take(4).map(str::to_owned).collect();
            new.id = format!("{}-{}", name.join("-"), &fingerprint(&format!("{words}{time}"))[..6]);
            self.cards.push(Card::of(new.clone(), ""));
            return Ok(Recorded { is_new: true, ..self.replace(self.cards.len() - 1, new, roots) });
        };
        let mut known = self.cards[at].lesson.clone();
        let text = Some(gist(&new)).filter(|it| *it != gist(&known)).unwrap_or_default();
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

    /// It is confirmed for its code as that is now.
    pub fn edit(&mut self, typed: &str, draft: Draft, roots: &Roots) -> Result<Recorded> {
        let at = self.position(typed)?;
        let mut lesson = self.cards[at].lesson.clone();
        draft.apply_to(&mut lesson, roots)?;
        Ok(self.replace(at, lesson, roots))
    }

    /// In all its forms. A file that is not Cairn's stays, and its lesson is listed as forgotten.
    pub fn forget(&mut self, typed: &str) -> Result<Lesson> {
        let card = self.cards.remove(self.position(typed)?);
        self.discarded.extend(card.twins.iter().cloned().chain([card.form()]));
        Ok(card.lesson)
    }

    /// Forgets the one that was recorded with that key, unless it has been learnt again since.
    pub fn retract(&mut self, key: &str) {
        let own =
            self.all().find(|it| it.key == key && it.repeats.is_empty()).map(|it| it.id.clone());
        own.iter().for_each(|id| drop(self.forget(id)));
    }

    /// With `AI.md`.
    pub fn save(&self, edits: &mut Edits) -> Result<()> {
        for Card { lesson, .. } in self.cards.iter().filter(|it| it.is_changed) {
            let before =
                edits.base.read(&lesson.file).ok().and_then(|it| serde_json::from_str(&it).ok());
            edits.write(&lesson.file, &as_file(lesson, before.unwrap_or_default()))?;
        }
        let (own, foreign): (Vec<_>, Vec<_>) = self.discarded.iter().partition(|it| it.1.is_some());
        edits.append(FORGOTTEN, &foreign.iter().map(|it| it.0.clone()).collect::<Vec<_>>())?;
        own.iter().filter_map(|it| it.1.as_ref()).try_for_each(|file| edits.delete(file))?;
        let has_changed = !self.discarded.is_empty() || self.cards.iter().any(|it| it.is_changed);
        if has_changed { self.write_digest(edits) } else { Ok(()) }
    }

    /// One in another format, or in another worktree, gives way to a copy that is Cairn's own.
    fn replace(&mut self, at: usize, mut lesson: Lesson, roots: &Roots) -> Recorded {
        let old = &self.cards[at];
        self.discarded.extend(old.twins.iter().cloned().chain((!old.is_own()).then(|| old.form())));
        if !old.is_own() || lesson.file.is_empty() {
            let name = slug(&lesson.id, "lesson");
            let is_taken = self.all().any(|it| it.file == format!("{LEARNINGS}/{name}.json"));
            lesson.id = if is_taken {
                format!("{name}-{}", &fingerprint(&gist(&lesson))[..6])
            } else {
                name
            };
            lesson.file = format!("{LEARNINGS}/{}.json", lesson.id);
        }
        (lesson.format, lesson.stale) = (Format::Learning, false);
        let unknown = lesson.anchor(roots).into_iter().map(|it| format!("no file defines {it}"));
        let missing = lesson.flags(roots).into_iter().map(|it| it.to_string());
        let warnings = unknown.chain(missing).collect();
        self.cards[at] = Card { is_changed: true, ..Card::of(lesson, "") };
        Recorded { lesson: self.cards[at].lesson.clone(), is_new: false, warnings }
    }

    fn near_duplicate(&self, new: &Lesson) -> Option<usize> {
        let own = terms(&gist(new));
        let closeness = |(at, card): (usize, &Card)| {
            // Its terms include those of its gist, which are slower to get.
            let may_be = crate::wording::shared(&own, &card.terms) as f32
                >= own.len() as f32 * NEAR_DUPLICATE;
            let alike = match may_be.then(|| gist(&card.lesson))? {
                same if same.eq_ignore_ascii_case(&gist(new)) => 1.0,
                other => likeness(&own, &terms(&other)),
            };
            let agrees = || {
                (card.lesson.category == DISMISSED) == (new.category == DISMISSED)
                    && super::sense::agree(&card.lesson.action, &new.action)
            };
            (alike >= NEAR_DUPLICATE && agrees()).then_some((at, alike))
        };
        self.cards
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
            (&mut lesson.category, self.category.map(|it| slug(&it, ""))),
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
                field.extend((!field.contains(&word)).then_some(word));
            }
        }
        match gist(lesson).is_empty() {
            true => Err(Error::Refused("a lesson needs some words".to_owned())),
            false => Ok(()),
        }
    }
}

fn gist(lesson: &Lesson) -> String {
    format!("{} {}", lesson.context, lesson.action).trim().to_owned()
}

/// `fields` are those that the file has, of which the unknown ones stay.
fn as_file(lesson: &Lesson, mut fields: Map<String, Value>) -> String {
    let Ok(Value::Object(mut own)) = serde_json::to_value(lesson) else { return String::new() };
    own.retain(|key, _| !["file", "format", "stale"].contains(&key.as_str()));
    fields.retain(|key, value| match key.to_lowercase() {
        lower if own.contains_key(&lower) => lower == *key,
        // Its words and paths are in the lesson's own keys now, and would be read twice.
        lower if lower == "codified_improvements" => false,
        lower => lower != "status" || *value != "stale",
    });
    own.extend(fields.get("id").map(|id| ("id".to_owned(), id.clone())));
    fields.extend(own);
    format!("{:#}\n", Value::Object(fields))
}
