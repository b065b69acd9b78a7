//! The record of all findings, one on each line so that git can merge the file.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{CodeQuote, Files, Finding, SIMILAR_TITLES};
use crate::{
    Edits, Error, KnowledgeBase, Priority, Result, Todo, base::MAX_NOTE_BYTES, text::fingerprint,
};

pub const LEDGER: &str = ".knowledge/findings.jsonl";
const ID_LENGTH: usize = 10;
/// Two titles this similar name the same fault, even in code that has changed.
const SAME_TITLES: f32 = 0.6;

#[derive(Default)]
pub struct Ledger {
    entries: Vec<Entry>,
    /// Lines that do not parse as entries. They are written back unchanged.
    unparsed_lines: Vec<String>,
    /// Entries that another ledger's dismissals override for now. They are written back too.
    overridden: Vec<Entry>,
    /// The ids of the dismissals that came from another ledger. They are not saved in this one.
    imported_ids: Vec<String>,
    pub warnings: Vec<String>,
}

/// One line of the ledger. Older forms of it must stay readable.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub id: String,
    pub status: FindingStatus,
    pub priority: Priority,
    pub title: String,
    #[serde(flatten)]
    pub place: CodeQuote,
    pub reviewers: Vec<String>,
    pub found: String,
    /// The run that last changed the status, so that it can recognise its own work after a crash.
    pub run: String,
    /// The pull request or the branch where the code was last seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub todo: Option<String>,
    /// No second opinion could be had, so the next review asks for one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unvalidated: bool,
    /// Why the finding was dismissed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The lessons whose mistake the finding repeats.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repeats: Vec<String>,
    /// The path and the text of the finding's todo, if that was rejected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejected: Option<(String, String)>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingStatus {
    #[serde(alias = "Fixed", alias = "FIXED")]
    Fixed,
    #[default]
    #[serde(alias = "Open", alias = "OPEN")]
    Open,
    #[serde(alias = "Dismissed", alias = "DISMISSED")]
    Dismissed,
}

impl Ledger {
    pub fn read(base: &KnowledgeBase) -> Result<Self> {
        Ok(Self::parse(&base.read_list(LEDGER)?))
    }

    pub fn parse(text: &str) -> Self {
        let mut ledger = Self::default();
        let mut positions = foldhash::HashMap::default();
        for (number, line) in (1..).zip(text.lines()).filter(|it| !it.1.trim().is_empty()) {
            let Some(entry) =
                serde_json::from_str::<Entry>(line).ok().filter(|it| !it.id.is_empty())
            else {
                ledger.warnings.push(format!(
                    "{LEDGER}:{number} is no finding, and is kept at the file's end"
                ));
                ledger.unparsed_lines.push(line.to_owned());
                continue;
            };
            // A merge may have kept both sides' lines.
            let at = *positions.entry(entry.id.clone()).or_insert(ledger.entries.len());
            match ledger.entries.get_mut(at) {
                Some(duplicate) if duplicate.status < entry.status => *duplicate = entry,
                Some(_) => {}
                None => ledger.entries.push(entry),
            }
        }
        ledger
    }

    /// Makes only `other`'s dismissals count. Saving still writes this ledger's own dismissals.
    pub fn take_dismissals_from(&mut self, other: Self) {
        let is_dismissed = |it: &Entry| it.status == FindingStatus::Dismissed;
        let theirs: Vec<Entry> = other.entries.into_iter().filter(is_dismissed).collect();
        self.imported_ids = theirs.iter().map(|it| it.id.clone()).collect();
        let is_displaced = |it: &mut Entry| is_dismissed(it) || self.imported_ids.contains(&it.id);
        self.overridden = self.entries.extract_if(.., is_displaced).collect();
        self.entries.extend(theirs);
    }

    pub fn save(&self, edits: &mut Edits) -> Result<()> {
        let own = self.entries.iter().filter(|it| !self.imported_ids.contains(&it.id));
        let own = own.filter(|entry| self.overridden.iter().all(|it| it.id != entry.id));
        let lines = own.chain(&self.overridden).filter_map(|it| serde_json::to_string(it).ok());
        let text: String =
            lines.chain(self.unparsed_lines.iter().cloned()).map(|it| it + "\n").collect();
        if text.is_empty() && edits.base.read_list(LEDGER)?.is_empty() {
            return Ok(());
        }
        edits.write(LEDGER, &text)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter()
    }

    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.entries.iter_mut()
    }

    pub fn get(&self, id: &str) -> Option<&Entry> {
        self.entries.iter().find(|it| it.id == id)
    }

    pub fn get_mut(&mut self, id: &str) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|it| it.id == id)
    }

    /// The entries about the code at `place`, each with where its own code is now.
    pub fn around(&self, place: &CodeQuote, files: &mut Files) -> Vec<(&Entry, CodeQuote)> {
        let mut found = Vec::new();
        for entry in &self.entries {
            // The entry's file may have been renamed.
            if (entry.place.path == place.path || !files.has(&entry.place.path))
                && let Some(now) = files.follow(&entry.place, &place.path)
                && now.overlaps(place)
            {
                found.push((entry, now));
            }
        }
        found
    }

    /// The entry for the same finding. A model words a finding anew each time, so the same lines are
    /// enough, unless the finding is more severe and is also a p1 or another reviewer's.
    pub(super) fn recognise(&self, finding: &Finding, files: &mut Files) -> Option<&Entry> {
        let is_same = |(entry, now): &(&Entry, CodeQuote)| {
            finding.title_similarity(&entry.title) >= SIMILAR_TITLES
                || now.has_lines_of(&finding.place)
                    && (finding.priority >= entry.priority
                        || finding.priority != Priority::P1 && finding.is_by_any(&entry.reviewers))
        };
        let rank = |entry: &&Entry| {
            ((finding.title_similarity(&entry.title) * 100.0) as u32, entry.status)
        };
        self.around(&finding.place, files)
            .into_iter()
            .filter(is_same)
            .map(|it| it.0)
            .max_by_key(rank)
    }

    /// Adds or updates the finding's entry. This may reuse a fixed one whose edit did not fix it.
    pub fn enter(&mut self, finding: &Finding, date: &str) -> &mut Entry {
        let Finding { title, place, known_as, .. } = finding;
        let is_continued = |it: &Entry| {
            it.place.path == place.path
                && match it.status {
                    FindingStatus::Fixed => finding.title_similarity(&it.title) >= SAME_TITLES,
                    _ => it.place == *place && it.title == *title,
                }
        };
        let known = self.entries.iter().position(|it| Some(&it.id) == known_as.as_ref());
        let entry = match known.or_else(|| self.entries.iter().position(is_continued)) {
            Some(at) => &mut self.entries[at],
            None => {
                let around = place.neighbours.as_deref().unwrap_or_default();
                self.entry(&format!("{}{}{title}{around}", place.path, place.quote), date)
            }
        };
        entry.title = title.clone();
        entry.place = place.clone();
        entry.priority = finding.priority;
        entry.reviewers = finding.reviewers.clone();
        entry
    }

    /// Removes an entry that a late validation has refuted. If it has a todo, the user decides.
    pub fn withdraw(&mut self, id: &str) {
        self.entries.retain(|it| it.id != id || it.todo.is_some() || !it.unvalidated);
    }

    /// Dismisses a todo's finding. The entry keeps the whole todo, so that it can be restored.
    pub fn reject(
        &mut self,
        base: &KnowledgeBase,
        todo: &Todo,
        reason: Option<&str>,
        date: &str,
    ) -> Result<&Entry> {
        let bytes = base.read_bytes(&todo.path, MAX_NOTE_BYTES)?.unwrap_or_default();
        let text =
            String::from_utf8(bytes).unwrap_or_else(|it| cairn_repo::decode_text(it.into_bytes()));
        // A copy of a todo names the same finding, and must not take the place of the first.
        let is_own = |it: &Entry| {
            Some(&it.id) == todo.finding.as_ref()
                && it.rejected.as_ref().is_none_or(|it| it.0 == todo.path)
        };
        let entry = match self.entries.iter().position(is_own) {
            Some(at) => &mut self.entries[at],
            None => {
                let entry = self.entry(&format!("{}{text}", todo.path), date);
                entry.title = todo.title.clone();
                entry.priority = todo.priority.unwrap_or_default();
                entry
            }
        };
        entry.status = FindingStatus::Dismissed;
        entry.reason = reason.map(str::to_owned);
        entry.todo = Some(todo.id.clone());
        entry.rejected = Some((todo.path.clone(), text));
        Ok(entry)
    }

    /// Finds an entry with that status, by its id or by its todo's number.
    pub fn named(&mut self, typed: &str, status: FindingStatus) -> Option<&mut Entry> {
        let is_meant = |it: &&mut Entry| {
            it.status == status
                && (it.id == typed || it.todo.as_ref().is_some_and(|id| Todo::has_id(id, typed)))
        };
        self.entries.iter_mut().rfind(is_meant)
    }

    pub fn dismissed(&mut self, typed: &str) -> Result<&mut Entry> {
        self.named(typed, FindingStatus::Dismissed).ok_or_else(|| {
            Error::Refused(format!(
                "no todo {typed} was rejected; `cairn todos --rejected` lists those that were"
            ))
        })
    }

    fn entry(&mut self, identity: &str, date: &str) -> &mut Entry {
        let id = fingerprint(identity)[..ID_LENGTH].to_owned();
        let at = self.entries.iter().position(|it| it.id == id).unwrap_or_else(|| {
            self.entries.push(Entry { id, found: date.to_owned(), ..Entry::default() });
            self.entries.len() - 1
        });
        &mut self.entries[at]
    }
}
