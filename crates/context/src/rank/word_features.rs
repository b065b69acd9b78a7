//! Describes a file to the model by what the index and its path say.

use cairn_codemap::Language;
use cairn_repo::RepoPath;
use foldhash::HashMap;

use super::{
    Evidence, Role,
    mentions::Mention,
    model::{features, largest, places, share},
    word_match::{WordMatch, relative_to_best},
};
use crate::{
    index::FileId,
    role::centrality,
    terms::{Term, each_term, parts, words},
};

/// Files with these stems are known by their folder's name.
const FOLDER_STEMS: [&str; 4] = ["index", "mod", "__init__", "lib"];

/// The best few source files, tests, and docs or examples, each with a weight.
pub(super) type Leaders = [Vec<(FileId, f32)>; 3];

features! {
    /// What the index says of a file. A score is relative to the best file's.
    WordFeatures {
        /// The logarithm of the plain sum of the fields.
        words,
        words_place,
        body,
        body_title,
        body_code,
        body_place,
        defined,
        defined_title,
        defined_code,
        name,
        name_title,
        name_code,
        path,
        path_title,
        path_code,
        /// The share of the task's worth that is anywhere in the file.
        present,
        present_title,
        present_code,
        /// The scores for two of the task's words as one identifier, as shares of the task's worth.
        pairs,
        pairs_title,
        named_pairs,
        best_term,
        best_name,
        /// The share of the words in the file's name that the task has, and that its title has.
        stem_found,
        stem_in_title,
        /// The weight in the task of the file's whole name.
        stem_weight,
        stem_words,
        folder_found,
        mention,
        mention_is_path,
        mention_has_line,
        /// How surely the task names any source file.
        best_mention,
        /// Whether one of the best tests, and one of the best docs or examples, has the same name.
        namesake_test,
        namesake_other,
        /// The score of the other good files in the same folder.
        folder_score,
        size,
        definitions,
        depth,
        prior,
        is_source,
        is_test,
        is_doc,
        is_parsed,
        /// From -1 in a folder of tooling to 1 in one that is named as the main code's.
        centrality,
        task_terms,
        task_about_tests,
        task_about_docs,
    }
}

pub(super) fn describe(
    evidence: &Evidence,
    files: &[WordMatch],
    mentions: &HashMap<FileId, Mention>,
    leaders: &Leaders,
) -> Vec<WordFeatures> {
    let Evidence { task, index, matches, .. } = *evidence;
    let fields =
        [0, 1, 2, 3].map(|at| relative_to_best(files, move |id| matches.scores[id].fields()[at]));
    let best_score = largest(files.iter().map(|file| file.score));
    let body = |file: &WordMatch| matches.scores[file.id].body.all * file.prior;
    let body_places = places(&files.iter().map(body).collect::<Vec<_>>());
    let best_term = largest(files.iter().map(|file| matches.scores[file.id].best_term));
    let best_name = largest(files.iter().map(|file| matches.scores[file.id].best_name));
    let mention_of = |id| mentions.get(&id).map_or(0.0, |mention| mention.certainty);
    let sources = files.iter().filter(|file| file.role == Role::Source);
    let best_mention = largest(sources.map(|file| mention_of(file.id)));
    let mut folder_scores: HashMap<&str, f32> = HashMap::default();
    let folder_part = |file: &WordMatch| share(file.score, best_score).powi(3);
    for file in files {
        *folder_scores.entry(index.path(file.id).folder()).or_default() += folder_part(file);
    }
    let subjects = leaders.each_ref().map(|leaders| {
        let subject = |(id, weight): &(FileId, f32)| (subject_of(index.path(*id)), *weight);
        leaders.iter().map(subject).collect::<Vec<_>>()
    });
    let describe = |(place, file): (usize, &WordMatch)| {
        let (path, scores) = (index.path(file.id), &matches.scores[file.id]);
        let [body, defined, name, in_path] = fields.each_ref().map(|field| field(file.id));
        let present = scores.present.share_of(matches.worth);
        let (stem, subject) = (own_name(path), subject_of(path));
        let namesake = |kind: usize| {
            largest(subjects[kind].iter().filter(|it| it.0 == subject).map(|it| it.1))
        };
        let mention = mentions.get(&file.id);
        let found = task.share_found(stem);
        WordFeatures {
            words: (share(file.score, best_score) + 0.05).ln(),
            words_place: place as f32,
            body: body.all,
            body_title: body.title,
            body_code: body.code,
            body_place: body_places[place],
            defined: defined.all,
            defined_title: defined.title,
            defined_code: defined.code,
            name: name.all,
            name_title: name.title,
            name_code: name.code,
            path: in_path.all,
            path_title: in_path.title,
            path_code: in_path.code,
            present: present.all,
            present_title: present.title,
            present_code: present.code,
            pairs: share(scores.pairs.all, matches.worth.all),
            pairs_title: share(scores.pairs.title, matches.worth.title),
            named_pairs: share(scores.named_pairs.all, matches.worth.all),
            best_term: share(scores.best_term, best_term),
            best_name: share(scores.best_name, best_name),
            stem_found: found.all,
            stem_in_title: found.title,
            stem_weight: task.weight_of_whole(&stem.replace('-', "_")),
            stem_words: words(stem).flat_map(parts).count() as f32,
            folder_found: task
                .share_found(path.folder().rsplit('/').next().unwrap_or_default())
                .all,
            mention: mention_of(file.id),
            mention_is_path: mention.is_some_and(|it| it.is_path).into(),
            mention_has_line: mention.is_some_and(|it| !it.lines.is_empty()).into(),
            best_mention,
            namesake_test: namesake(1),
            namesake_other: namesake(2),
            folder_score: folder_scores[path.folder()] - folder_part(file),
            size: index.lengths(file.id).body as f32,
            definitions: index.lengths(file.id).defined as f32,
            depth: path.as_str().matches('/').count() as f32,
            prior: file.prior,
            is_source: (file.role == Role::Source).into(),
            is_test: (file.role == Role::Test).into(),
            is_doc: (file.role == Role::Doc).into(),
            is_parsed: Language::from_name(path.name()).is_some().into(),
            centrality: centrality(path),
            task_terms: task.terms.len() as f32,
            task_about_tests: task.is_about_tests.into(),
            task_about_docs: task.is_about_docs.into(),
        }
    };
    files.iter().enumerate().map(describe).collect()
}

/// The name that people call a file by.
pub(super) fn own_name(path: &RepoPath) -> &str {
    if FOLDER_STEMS.contains(&path.stem()) {
        path.folder().rsplit('/').find(|folder| *folder != "src").unwrap_or_default()
    } else {
        path.stem()
    }
}

/// The terms of a file's name, without those that mark a test: `test_cart`, `cart.spec` and
/// `CartTest` all have the subject of `cart`.
pub(crate) fn subject_of(path: &RepoPath) -> Vec<Term> {
    let is_mark = |part: &&str| {
        ["test", "tests", "spec", "unittest"].iter().any(|mark| part.eq_ignore_ascii_case(mark))
    };
    let mut terms = Vec::new();
    for part in words(own_name(path)).flat_map(parts).filter(|part| !is_mark(part)) {
        each_term(part, |term, _| terms.push(term));
    }
    terms
}
