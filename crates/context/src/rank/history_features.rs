//! Describes a file to the model by the commits that changed it.

use foldhash::HashMap;

use super::{
    Evidence,
    model::{features, largest, places, share},
    word_match::{WordMatch, relative_to_best},
};
use crate::{index::FileId, terms::each_term};

const DAY_SECONDS: f32 = 86_400.0;

features! {
    /// What the history says of a file. All are unknown for a file without a history.
    HistoryFeatures {
        votes,
        votes_place,
        /// The score of the file's best commit, and the share of the task's worth that it has.
        best_commit,
        best_commit_title,
        best_commit_share,
        messages,
        messages_title,
        messages_code,
        association,
        association_title,
        association_code,
        best_association,
        /// The file's commits, as a share of the most changed candidate's.
        changes,
        recent_changes,
        small_changes,
        fixes,
        /// The file's commits that changed a test too, as those that change behaviour do.
        tested_changes,
        folder_votes,
        change_count,
        changes_per_size,
        /// The share of the latest commits that changed anything in the file's folder.
        folder_changes,
        commits_since_change,
        days_since_change,
        days_since_first_change,
        mean_commit_size,
        with_best_sources,
        with_best_tests,
        with_best_others,
    }
}

impl HistoryFeatures {
    const UNKNOWN: Self = Self::all(f32::NAN);
}

/// `together` says how files change with the best source files, tests and other files.
pub(super) fn describe(
    evidence: &Evidence,
    files: &[WordMatch],
    together: &[HashMap<FileId, f32>; 3],
) -> Vec<HistoryFeatures> {
    const LATEST_COMMITS: usize = 500;
    let Evidence { index, history, commits, .. } = *evidence;
    let Some(now) = history.commits.iter().map(|commit| commit.time).max() else {
        return vec![HistoryFeatures::UNKNOWN; files.len()];
    };
    let relative = |value: &dyn Fn(FileId) -> f32| -> Vec<f32> {
        let values: Vec<f32> = files.iter().map(|file| value(file.id)).collect();
        let best = largest(values.iter().zip(files).map(|(value, file)| value * file.prior));
        values.into_iter().map(|value| share(value, best)).collect()
    };
    let sum_over_commits =
        |weight: &dyn Fn(usize) -> f32| relative(&|id| history.commits_of(id).map(weight).sum());
    let votes = relative(&|id| commits.files[id].votes);
    let weighed = votes.iter().zip(files).map(|(votes, file)| votes * file.prior);
    let vote_places = places(&weighed.collect::<Vec<_>>());
    let best_association = relative(&|id| commits.files[id].best_association);
    let changes = sum_over_commits(&|_| 1.0);
    let recent_changes = sum_over_commits(&|commit| 0.5f32.powf(commit as f32 / 300.0));
    let small_changes = sum_over_commits(&|commit| 1.0 / history.size_of(commit));
    let fading =
        |commit: usize| 0.5f32.powf(commit as f32 / 1000.0) / history.size_of(commit).sqrt();
    let mut is_fix = vec![0.0; history.commits.len()];
    for word in ["fix", "bug", "closes", "resolves"] {
        each_term(word, |term, _| history.with_term(term).for_each(|(it, _)| is_fix[it] = 1.0));
    }
    let fixes = sum_over_commits(&|commit| is_fix[commit] * fading(commit));
    let tested_changes =
        sum_over_commits(&|commit| f32::from(history.commits[commit].has_tests) * fading(commit));
    let mut folder_votes: HashMap<&str, f32> = HashMap::default();
    for (file, votes) in files.iter().zip(&votes) {
        *folder_votes.entry(index.path(file.id).folder()).or_default() += votes * file.prior;
    }
    let messages = relative_to_best(files, |id| commits.files[id].messages);
    let association = relative_to_best(files, |id| commits.files[id].association);
    let best_title = largest(commits.scores.iter().map(|score| score.title));
    let latest = history.commits.len().min(LATEST_COMMITS);
    let mut folder_changes: HashMap<&str, f32> = HashMap::default();
    for commit in 0..latest {
        let mut folders: Vec<&str> =
            history.files_of(commit).map(|id| index.path(id).folder()).collect();
        folders.dedup();
        for folder in folders {
            *folder_changes.entry(folder).or_default() += 1.0 / latest as f32;
        }
    }
    let days_since = |commit: Option<usize>| {
        commit.map_or(f32::MAX, |it| {
            now.saturating_sub(history.commits[it].time) as f32 / DAY_SECONDS
        })
    };
    let describe = |(at, file): (usize, &WordMatch)| {
        let id = file.id;
        let count = history.commits_of(id).len() as f32;
        if count == 0.0 && !evidence.question.listing.has_history(index.path(id)) {
            return HistoryFeatures::UNKNOWN;
        }
        let best = commits.best_of(id, history);
        let title = largest(history.commits_of(id).map(|it| commits.scores[it].title));
        let with = together.each_ref().map(|shares| shares.get(&id).copied().unwrap_or(0.0));
        let (messages, association) = (messages(id), association(id));
        HistoryFeatures {
            votes: votes[at],
            votes_place: vote_places[at],
            best_commit: best.map_or(0.0, |it| commits.relative(it)),
            best_commit_title: share(title, best_title),
            best_commit_share: best
                .map_or(0.0, |it| share(commits.scores[it].all, commits.worth.all)),
            messages: messages.all,
            messages_title: messages.title,
            messages_code: messages.code,
            association: association.all,
            association_title: association.title,
            association_code: association.code,
            best_association: best_association[at],
            changes: changes[at],
            recent_changes: recent_changes[at],
            small_changes: small_changes[at],
            fixes: fixes[at],
            tested_changes: tested_changes[at],
            folder_votes: folder_votes[index.path(id).folder()] - votes[at] * file.prior,
            change_count: count,
            changes_per_size: changes[at] / (index.lengths(id).body as f32 + 100.0).sqrt(),
            folder_changes: folder_changes.get(index.path(id).folder()).copied().unwrap_or(0.0),
            commits_since_change: history.commits_of(id).next().map_or(f32::MAX, |it| it as f32),
            days_since_change: days_since(history.commits_of(id).next()),
            days_since_first_change: days_since(history.commits_of(id).next_back()),
            mean_commit_size: share(
                history.commits_of(id).map(|it| history.size_of(it)).sum(),
                count,
            ),
            with_best_sources: with[0],
            with_best_tests: with[1],
            with_best_others: with[2],
        }
    };
    files.iter().enumerate().map(describe).collect()
}
