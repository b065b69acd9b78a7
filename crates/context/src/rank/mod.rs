//! Which files, and which definitions in them, a task is about.
//!
//! A learned model gives probabilities in three stages, each of which costs more and sees less:
//! `shortlist` describes some 150 files from the index and the history, `content` the few that are
//! then parsed, and `lines` their passages. Most features are relative to the best file's, so they
//! mean the same for a five-word request and a five-page report.

mod analysis;
mod boilerplate;
mod commits;
mod content;
mod edits;
mod files;
mod focus;
mod history_features;
mod lines;
mod mentions;
mod model;
mod reason;
mod sample;
mod shortlist;
mod strength;
mod task;
mod word_features;
mod word_match;

use cairn_codemap::Language;
use cairn_repo::{Listing, RepoPath};
use foldhash::HashSet;
use rayon::prelude::*;

use crate::{
    history::{CommitId, Edit, History},
    index::{FileId, Index},
    role::Role,
    sources::Sources,
};
use analysis::Analyser;
pub(crate) use analysis::{Analysis, ScoredPassage};
pub(crate) use boilerplate::issue_forms;
use commits::CommitMatches;
use content::ContentFeatures;
use files::Matches;
use focus::Focus;
use history_features::HistoryFeatures;
use lines::PassageFeatures;
use mentions::Mention;
pub use model::Model;
use model::probabilities;
pub use sample::Sample;
pub use strength::Strength;
use strength::StrengthFeatures;
pub(crate) use task::Task;
use word_features::WordFeatures;
pub(crate) use word_features::subject_of;

pub(crate) const RANKED_FILES: usize = 50;
/// How many of the ranked files are parsed, to rank their definitions.
const ANALYSED_FILES: usize = 24;
const ANALYSED_TESTS: usize = 6;
/// A larger file is a table or a dump, and is read only if it is named or among the very best.
const MAX_ANALYSED_TERMS: u32 = 300_000;
/// How many of the commits that match best are looked into, for the lines that they changed.
const OPENED_COMMITS: usize = 24;
/// How many of the likeliest files point at passages in the others.
const FOCUSED_FILES: usize = 4;
/// How much likelier a file is for lying in the folder that the user works in, or for being a test or
/// a doc where a request speaks of those. Reports and commits have too few such cases to learn from.
const HINT_FACTOR: f32 = 3.0;

pub(crate) struct Ranking {
    /// The matching files, best first.
    pub(crate) files: Vec<Candidate>,
    /// The tests that match best, however low they rank among all files.
    pub(crate) tests: Vec<Candidate>,
    pub(crate) strength: Strength,
    strength_features: StrengthFeatures,
}

pub(crate) struct Candidate {
    pub(crate) id: FileId,
    /// The chance that this is the file which the task is about.
    pub(crate) score: f32,
    /// Only the best few files are analysed.
    pub(crate) analysis: Option<Analysis>,
    pub(crate) role: Role,
    /// What the history says of this file, in words.
    pub(crate) history_reason: Option<String>,
    mention: Mention,
    words: WordFeatures,
    history: HistoryFeatures,
    content: ContentFeatures,
    lines: Vec<PassageFeatures>,
}

/// What a ranking is made from.
pub(crate) struct Question<'a> {
    pub(crate) task: &'a Task,
    pub(crate) model: &'a Model,
    pub(crate) history: &'a History<'a>,
    /// The folder that the user works in. It is empty at the top.
    pub(crate) nearby: &'a RepoPath,
    pub(crate) listing: &'a Listing,
}

/// A question, with what the index and the history say to it.
#[derive(Clone, Copy)]
struct Evidence<'a> {
    question: &'a Question<'a>,
    task: &'a Task,
    index: &'a Index,
    history: &'a History<'a>,
    matches: &'a Matches,
    commits: &'a CommitMatches,
}

pub(crate) fn rank(question: &Question, sources: &Sources) -> Ranking {
    let Question { task, model, history, .. } = *question;
    let index = sources.index;
    let (matches, commits) = rayon::join(
        || files::score(task, index),
        || CommitMatches::new(task, history, index.ids().len()),
    );
    let evidence =
        Evidence { question, task, index, history, matches: &matches, commits: &commits };

    let mut files = shortlist::candidates(&evidence);
    let is_test = |file: &&Candidate| evidence.is_parsed_test(file.id, file.role);
    let mut tests: Vec<Candidate> =
        files.iter().filter(is_test).take(ANALYSED_TESTS).map(Candidate::as_test).collect();
    evidence.order(&mut files, 1.0, |file| model.shortlist.score(&file.shortlist_values()));

    let analysed = evidence.analyse(sources, &mut files, &mut tests);
    let (best, _) = files.split_at_mut(analysed);
    let content = content::describe(&evidence, sources, best, &tests);
    for (file, content) in best.iter_mut().zip(content) {
        file.content = content;
    }
    let total = best.iter().map(|file| file.score).sum();
    evidence.order(best, total, |file| model.files.score(&file.file_values()));
    evidence.weigh_passages(sources, best);
    for at in 0..analysed {
        best[at].history_reason = reason::from_history(&evidence, &best[at], best[0].id);
    }
    // A file that was not read ranks below all that were.
    for at in analysed.max(1)..files.len() {
        files[at].score = files[at].score.min(files[at - 1].score);
    }

    let strength_features = StrengthFeatures::of(&files, &evidence, sources);
    let strength = Strength::of(&files, &evidence, &strength_features, &model.strength);
    Ranking { files, tests, strength, strength_features }
}

impl Evidence<'_> {
    fn is_parsed_test(&self, id: FileId, role: Role) -> bool {
        role == Role::Test && Language::from_name(self.index.path(id).name()).is_some()
    }

    /// Shares the chance `total` among `files` by their scores, and sorts them.
    fn order(&self, files: &mut [Candidate], total: f32, score: impl Fn(&Candidate) -> f32 + Sync) {
        let hints = |file: &Candidate| {
            let is_nearby = self.index.path(file.id).is_within(self.question.nearby);
            let is_asked_for = file.role.is_asked_for(self.task) && self.task.directness() == 1.0;
            f32::from(is_nearby) + f32::from(is_asked_for)
        };
        let score = |file| score(file) + hints(file) * HINT_FACTOR.ln();
        let scores: Vec<f32> = files.par_iter().map(score).collect();
        for (file, chance) in files.iter_mut().zip(probabilities(&scores)) {
            file.score = chance * total;
        }
        files.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.id.cmp(&b.id)));
    }

    /// Reads the best files and the tests. Moves the files that were read to the front, and returns
    /// their number.
    fn analyse(
        &self,
        sources: &Sources,
        files: &mut [Candidate],
        tests: &mut [Candidate],
    ) -> usize {
        let best_few = files.iter_mut().enumerate().filter(|(place, file)| {
            let is_readable = self.index.lengths(file.id).body < MAX_ANALYSED_TERMS;
            file.is_named() && *place < RANKED_FILES
                || *place < 3
                || *place < ANALYSED_FILES && is_readable
        });
        let mut chosen: Vec<&mut Candidate> = best_few.map(|(_, file)| file).collect();
        let ids: HashSet<FileId> = chosen.iter().map(|file| file.id).collect();
        let is_useful =
            |commit: &CommitId| self.history.files_of(*commit).any(|it| ids.contains(&it));
        let useful = self.commits.best.iter().copied().filter(is_useful);
        let commits: Vec<CommitId> = useful.take(OPENED_COMMITS).collect();
        let analyser = Analyser::new(self.task, self.matches);
        // Git works in its own process, so waiting for it must not take one of the pool's threads.
        let edits = std::thread::scope(|scope| {
            let edits = scope.spawn(|| self.history.edits(&commits, &ids));
            let all = chosen.par_iter_mut().map(|file| &mut **file).chain(tests);
            all.with_max_len(1).for_each(|file| {
                let read = sources.get(file.id).zip(sources.passages(file.id));
                file.analysis = read.map(|(source, passages)| {
                    analyser.analyse_file(source, passages, &file.mention.lines)
                });
            });
            edits.join().unwrap_or_default()
        });
        chosen.into_par_iter().for_each(|file| {
            let own: Vec<&Edit> = edits.iter().filter(|edit| edit.file == file.id).collect();
            if let (Some(analysis), Some(source)) = (&mut file.analysis, sources.get(file.id)) {
                edits::credit(&mut analysis.passages, &source.file.text, &own, self.commits);
            }
        });
        files.sort_by_key(|file| file.analysis.is_none());
        files.partition_point(|file| file.analysis.is_some())
    }

    /// Gives each passage of `files` its chance within its file.
    fn weigh_passages(&self, sources: &Sources, files: &mut [Candidate]) {
        let focus_of = |file: &Candidate| {
            Some((file.id, file.score, Focus::of(file.passages(), sources.get(file.id)?)))
        };
        let leaders: Vec<_> = files.iter().take(FOCUSED_FILES).filter_map(focus_of).collect();
        files.par_iter_mut().with_max_len(1).for_each(|file| {
            let Some(source) = sources.get(file.id) else { return };
            let mut elsewhere = Focus::default();
            for (_, chance, focus) in leaders.iter().filter(|(id, ..)| *id != file.id) {
                elsewhere.add(focus, *chance);
            }
            file.lines = lines::describe(self, file, source, &elsewhere);
            let score = |it: &PassageFeatures| self.question.model.passages.score(&it.values());
            let chances = probabilities(&file.lines.iter().map(score).collect::<Vec<_>>());
            let passages = file.analysis.iter_mut().flat_map(|analysis| &mut analysis.passages);
            for (passage, chance) in passages.zip(chances) {
                passage.chance = chance;
            }
        });
    }
}

impl Candidate {
    fn new(
        id: FileId,
        role: Role,
        mention: Mention,
        words: WordFeatures,
        history: HistoryFeatures,
    ) -> Self {
        let (content, lines) = Default::default();
        Self {
            id,
            score: 0.0,
            analysis: None,
            role,
            history_reason: None,
            mention,
            words,
            history,
            content,
            lines,
        }
    }

    /// A copy that is scored by its words alone: the model knows which files fixes change, but not
    /// which tests go with them.
    fn as_test(&self) -> Self {
        let copy = Self::new(self.id, self.role, self.mention.clone(), self.words, self.history);
        Self { score: self.words.words.exp(), ..copy }
    }

    /// Whether the task gives this file's path.
    pub(crate) fn is_named(&self) -> bool {
        self.mention.is_path
    }

    pub(crate) fn passages(&self) -> &[ScoredPassage] {
        self.analysis.as_ref().map_or(&[], |analysis| &analysis.passages)
    }

    fn shortlist_values(&self) -> Vec<f32> {
        [&self.words.values()[..], &self.history.values()].concat()
    }

    fn file_values(&self) -> Vec<f32> {
        [&self.shortlist_values()[..], &self.content.values()].concat()
    }
}
