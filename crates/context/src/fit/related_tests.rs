//! The tests that go with the chosen code: they show how it is called, and where a new case belongs.

use rayon::prelude::*;

use super::{Fitter, choice::Choice, offered_file::OfferedFile};
use crate::{
    index::FileId,
    package::Entry,
    rank::{Candidate, subject_of},
    role::Role,
};

const MAX_FILES: usize = 2;
const MAX_CASES: usize = 6;
/// Of the chosen files, how many are important enough for their tests to be shown.
const SUBJECTS: usize = 3;
/// A test case that matches less than this, relative to its file's best, is about something else.
const MIN_RELEVANCE: f32 = 0.6;
/// A second test file must score nearly as well as the first, and one that shares only words with
/// the code nearly as well as the code.
const MIN_SHARE_OF_BEST: f32 = 0.75;

/// How a test file is related to the chosen code.
pub(super) enum TestRelation {
    NamedAfter(FileId),
    Uses(FileId),
    /// The test shares only words with the code, but may still reach it at run time.
    OnlyWords,
}

pub(super) fn choose(fitter: &Fitter, code: &[Choice], mut room: usize) -> Vec<Entry> {
    let is_unchosen =
        |test: &&Candidate| !code.iter().any(|choice| choice.file.candidate.id == test.id);
    let weigh = |test| {
        let relation = TestRelation::of(fitter, test, code);
        (test.score * relation.weight(), test, relation)
    };
    let mut related: Vec<(f32, &Candidate, TestRelation)> =
        fitter.ranking.tests.par_iter().filter(is_unchosen).map(weigh).collect();
    let best_passage =
        |file: &Candidate| file.analysis.as_ref().map_or(0.0, |analysis| analysis.best);
    let min_passage_score =
        fitter.ranking.files.first().map_or(0.0, best_passage) * MIN_SHARE_OF_BEST;
    related.retain(|(_, test, relation)| {
        !matches!(relation, TestRelation::OnlyWords) || best_passage(test) >= min_passage_score
    });
    related.sort_by(|a, b| b.0.total_cmp(&a.0));
    let min_score = related.first().map_or(0.0, |(score, ..)| score * MIN_SHARE_OF_BEST);
    let mut entries = Vec::new();
    for (_, test, relation) in
        related.into_iter().take(MAX_FILES).filter(|(score, ..)| *score >= min_score)
    {
        let Some(source) = fitter.sources.get(test.id) else { continue };
        let file = OfferedFile::new(test, source, 0.0);
        let mut choice = Choice::empty(&file);
        let mut left = room;
        let is_close = |case: &usize| {
            let case = &test.passages()[*case];
            case.relevance >= MIN_RELEVANCE && case.passage.symbol.is_some()
        };
        for case in file.by_relevance().into_iter().take(MAX_CASES).filter(is_close) {
            choice.take(case, &mut left);
        }
        if choice.is_empty() {
            continue;
        }
        let entry = choice.entry(fitter.request.format, &relation.describe(fitter));
        if entry.file.tokens <= room {
            room -= entry.file.tokens;
            entries.push(entry);
        }
    }
    entries
}

impl TestRelation {
    pub(super) fn of(fitter: &Fitter, test: &Candidate, code: &[Choice]) -> Self {
        let subject = |id: FileId| subject_of(fitter.sources.index.path(id));
        let own = subject(test.id);
        let chosen = code.iter().map(|choice| choice.file.candidate);
        let subjects: Vec<FileId> = chosen
            .filter(|file| file.role != Role::Test)
            .take(SUBJECTS)
            .map(|file| file.id)
            .collect();
        if let Some(namesake) = subjects.iter().find(|id| !own.is_empty() && subject(**id) == own) {
            return Self::NamedAfter(*namesake);
        }
        let uses = fitter.graph.uses(test.id);
        subjects
            .into_iter()
            .find(|subject| uses.contains_key(subject))
            .map_or(Self::OnlyWords, Self::Uses)
    }

    /// The opening of the file's reason.
    pub(super) fn describe(&self, fitter: &Fitter) -> String {
        match self {
            Self::NamedAfter(subject) | Self::Uses(subject) => {
                format!("tests {}; ", fitter.sources.index.path(*subject))
            }
            Self::OnlyWords => "related tests; ".to_owned(),
        }
    }

    fn weight(&self) -> f32 {
        match self {
            Self::NamedAfter(_) => 1.5,
            Self::Uses(_) => 1.0,
            Self::OnlyWords => 0.8,
        }
    }
}
