//! Whether a task is about this repository at all. The files' probabilities cannot tell, since they
//! are relative and some file always comes first.

use cairn_codemap::Language;
use foldhash::HashSet;
use serde::Serialize;

use super::{
    Candidate, Evidence, ScoredPassage,
    model::{Network, features, largest, share},
    task::{Score, WeightedTerm},
};
use crate::{sources::Sources, terms::parts};

/// A task may be written in another language than the code's, and still name the code well.
const FOREIGN_WORD_WEIGHT: f32 = 0.1;
/// Words that would fit more files than this by chance alone do not single any out.
const MAX_EQUALLY_LIKELY_FILES: f32 = 50.0;
/// A request means each of its words, so it must score this much if the repository lacks one.
const MARGIN_FOR_UNKNOWN_WORD: f32 = 0.75;
const JUDGED_FILES: usize = 3;

/// How well the task matched anything at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Strength {
    Strong,
    Weak,
    None,
}

features! {
    /// How much of the task the repository has. Most are shares of the task's worth.
    StrengthFeatures {
        known,
        known_title,
        known_code,
        /// The same for the words that any file of code has, and that several have.
        in_code,
        in_code_title,
        usual_in_code,
        usual_in_code_title,
        /// The share of the task's compound names, such as `parse_header`, that any file has.
        compounds_known,
        compounds,
        compounds_defined,
        /// How many files have the task's terms, as a mean logarithm.
        spread,
        spread_title,
        in_file,
        in_file_title,
        in_file_code,
        in_passage,
        in_passage_title,
        passage_score,
        heading,
        path,
        path_title,
        stem_in_title,
        mention,
        defines_compound,
        quoted,
        known_to_commits,
        known_to_commits_title,
        in_commit,
        in_commit_title,
        in_commit_of_file,
        best_chance,
        files,
        task_terms,
        title_terms,
        /// The weight of the task's heaviest word that hardly any file has, and how many are in the title.
        heaviest_unknown,
        unknown_in_title,
        /// The task's pairs of words that are one identifier in the best files, or in a commit's title.
        pairs,
        pairs_in_commits,
        /// The weight of a word times the share of the files that have it, as all have the project's name.
        heaviest_common,
        heaviest_in_paths,
        /// How many source files the task names that this repository has, and has not.
        files_found,
        files_missing,
    }
}

impl Strength {
    pub(super) fn of(
        ranked: &[Candidate],
        evidence: &Evidence,
        features: &StrengthFeatures,
        network: &Network,
    ) -> Self {
        let Evidence { task, matches, index, .. } = *evidence;
        // Common words are all found somewhere, and still point nowhere in particular.
        let terms = task.terms.iter().zip(&matches.term_worth);
        let rarity: f32 = terms.map(|(term, worth)| worth / term.weight).sum();
        let is_specific = rarity >= (index.ids().len() as f32 / MAX_EQUALLY_LIKELY_FILES).ln();
        let is_pointed = (is_specific || features.path > 0.0) && !task.is_vague;
        // A long report may name `setup.py` in passing, but a request means what it names.
        let names_code = ranked.iter().take(JUDGED_FILES).any(Candidate::is_named)
            || features.defines_compound > 0.0;
        let is_request = task.directness() == 1.0;
        let lacks_word = is_request && features.unknown_in_title > 0.0;
        let needed = if lacks_word { MARGIN_FOR_UNKNOWN_WORD } else { 0.0 };
        if ranked.is_empty() {
            Self::None
        } else if names_code && is_request
            || (is_pointed || names_code) && network.score(&features.values()) > needed
        {
            Self::Strong
        } else {
            Self::Weak
        }
    }
}

impl StrengthFeatures {
    pub(super) fn of<'a>(ranked: &[Candidate], evidence: &Evidence<'a>, sources: &Sources) -> Self {
        let Evidence { task, matches, commits, history, index, .. } = *evidence;
        let [mut worth, mut known, mut weight, mut spread] = [Score::default(); 4];
        let [mut in_code, mut usual_in_code] = [Score::default(); 2];
        let (mut compounds, mut compounds_known) = (0.0, 0.0);
        for (at, term) in task.terms.iter().enumerate() {
            let files = matches.term_files[at] as f32;
            let is_foreign = !term.word.is_ascii() && files == 0.0;
            let factor = if is_foreign { FOREIGN_WORD_WEIGHT } else { 1.0 };
            worth.add(term, factor * matches.term_worth[at]);
            known.add(term, files.min(1.0) * matches.term_worth[at]);
            let code_files = matches.term_code_files[at] as f32;
            in_code.add(term, code_files.min(1.0) * matches.term_worth[at]);
            usual_in_code.add(term, (code_files / 4.0).min(1.0) * matches.term_worth[at]);
            weight.add(term, factor * term.weight);
            spread.add(term, term.weight * files.ln_1p() / (index.ids().len() as f32).ln_1p());
            if is_compound(&term.word) {
                compounds += term.weight;
                compounds_known += files.min(1.0) * term.weight;
            }
        }
        let names = task.names.iter().zip(&matches.name_files);
        let defined = names.filter(|(name, files)| **files > 0 && is_compound(&name.word));
        let judged = &ranked[..ranked.len().min(JUDGED_FILES)];
        let best = |value: &dyn Fn(&Candidate) -> f32| largest(judged.iter().map(value));
        let best_score = |scores: &mut dyn Iterator<Item = Score>| {
            scores.fold(Score::default(), Score::max).share_of(worth)
        };
        let passages = || judged.iter().flat_map(Candidate::passages);
        let in_file = best_score(&mut judged.iter().map(|it| matches.scores[it.id].present));
        let in_passage = best_score(&mut passages().map(|it| it.present));
        let path = best_score(&mut judged.iter().map(|it| matches.scores[it.id].path));
        let (known, spread) = (known.share_of(worth), spread.share_of(weight));
        let if_history = |score: Score| {
            score.share_of(commits.worth).times(if history.commits.is_empty() {
                f32::NAN
            } else {
                1.0
            })
        };
        let known_to_commits = if_history(commits.known_worth);
        let in_commit =
            if_history(commits.scores.iter().copied().fold(Score::default(), Score::max));
        let of_files = judged.iter().filter_map(|it| commits.best_of(it.id, history));
        let of_files = of_files.map(|it| commits.scores[it]).fold(Score::default(), Score::max);
        let counted = |files: &'a [usize]| task.terms.iter().zip(files);
        let unknown = || {
            let rare = counted(&matches.term_files)
                .filter(|(_, files)| **files <= index.ids().len() / 1000);
            rare.map(|(term, _)| term).filter(|term| term.word.is_ascii())
        };
        let heaviest = |files| {
            let part = |(term, files): (&WeightedTerm, &usize)| {
                term.weight * share(*files as f32, index.ids().len() as f32)
            };
            largest(counted(files).map(part))
        };
        let mut pairs_in_commits = Score::default();
        for pair in task.pairs.iter().filter(|pair| history.with_term(pair.term).len() > 0) {
            pairs_in_commits.add(pair, pair.weight);
        }
        let written = task.text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
        let file_names =
            written.filter(|name| name.contains('.') && Language::from_name(name).is_some());
        let (found, missing): (HashSet<&str>, HashSet<&str>) =
            file_names.partition(|name| !index.ending_in(name).is_empty());
        Self {
            known: known.all,
            known_title: known.title,
            known_code: if worth.code > 0.0 { known.code } else { f32::NAN },
            in_code: in_code.share_of(worth).all,
            in_code_title: in_code.share_of(worth).title,
            usual_in_code: usual_in_code.share_of(worth).all,
            usual_in_code_title: usual_in_code.share_of(worth).title,
            compounds_known: compounds_known / compounds,
            compounds,
            compounds_defined: defined.map(|(name, _)| name.weight).sum(),
            spread: spread.all,
            spread_title: spread.title,
            in_file: in_file.all,
            in_file_title: in_file.title,
            in_file_code: if worth.code > 0.0 { in_file.code } else { f32::NAN },
            in_passage: in_passage.all,
            in_passage_title: in_passage.title,
            passage_score: share(largest(passages().map(ScoredPassage::score)), worth.all),
            heading: share(largest(passages().map(|it| it.heading)), worth.all),
            path: path.all,
            path_title: path.title,
            stem_in_title: best(&|it| it.words.stem_in_title),
            mention: best(&|it| it.words.mention),
            defines_compound: best(&|it| compound_name_worth(it, sources))
                / worth.all.max(f32::EPSILON),
            quoted: best(&|it| it.analysis.as_ref().map_or(0.0, |it| it.quoted)),
            known_to_commits: known_to_commits.all,
            known_to_commits_title: known_to_commits.title,
            in_commit: in_commit.all,
            in_commit_title: in_commit.title,
            in_commit_of_file: if_history(of_files).all,
            best_chance: best(&|it| it.score),
            files: index.ids().len() as f32,
            task_terms: task.terms.len() as f32,
            title_terms: task.terms.iter().filter(|term| term.is_in_title).count() as f32,
            heaviest_unknown: largest(unknown().map(|term| term.weight)),
            unknown_in_title: unknown().filter(|term| term.is_in_title).count() as f32,
            pairs: best(&|it| it.words.pairs),
            pairs_in_commits: if_history(pairs_in_commits).all,
            heaviest_common: heaviest(&matches.term_files),
            heaviest_in_paths: heaviest(&matches.term_paths),
            files_found: found.len() as f32,
            files_missing: missing.len() as f32,
        }
    }
}

/// A task and a file hardly share a name such as `parse_header` by chance, as they may `parse`.
fn is_compound(name: &str) -> bool {
    parts(name).nth(1).is_some()
}

fn compound_name_worth(file: &Candidate, sources: &Sources) -> f32 {
    let Some(source) = sources.get(file.id) else { return 0.0 };
    let is_wanted = |passage: &&ScoredPassage| {
        passage.is_named && passage.symbol(source).is_some_and(|it| is_compound(&it.name))
    };
    largest(file.passages().iter().filter(is_wanted).map(|passage| passage.name))
}
