//! What the model saw for one task, for `scripts/ranker` to learn from.

use cairn_repo::{LineRange, RepoPath};
use serde::Serialize;

use super::{
    Candidate, ContentFeatures, HistoryFeatures, PassageFeatures, Ranking, StrengthFeatures,
    WordFeatures,
};
use crate::index::Index;

/// Files or passages, each with its features.
type Rows<T> = Vec<(T, Vec<f32>)>;

#[derive(Serialize)]
pub struct Sample {
    shortlist: Rows<RepoPath>,
    files: Rows<RepoPath>,
    passages: Vec<(RepoPath, Rows<LineRange>)>,
    strength: Vec<f32>,
}

impl Sample {
    /// The names of the features of each part of the model, in the order of their values.
    pub fn feature_names() -> [(&'static str, Vec<&'static str>); 4] {
        let shortlist = [WordFeatures::NAMES, HistoryFeatures::NAMES].concat();
        let files = [&shortlist, ContentFeatures::NAMES].concat();
        [
            ("shortlist", shortlist),
            ("files", files),
            ("passages", PassageFeatures::NAMES.to_vec()),
            ("strength", StrengthFeatures::NAMES.to_vec()),
        ]
    }

    /// Passages are described only for the files at `paths`.
    pub(crate) fn of(ranking: &Ranking, index: &Index, paths: &[String]) -> Self {
        let path = |file: &Candidate| index.path(file.id).clone();
        let analysed = ranking.files.iter().filter(|file| file.analysis.is_some());
        let is_wanted =
            |file: &&Candidate| paths.iter().any(|it| it == index.path(file.id).as_str());
        let passages = |file: &Candidate| {
            let described = file.passages().iter().zip(&file.lines);
            described.map(|(it, features)| (it.passage.range, features.values().to_vec())).collect()
        };
        Self {
            shortlist: ranking.files.iter().map(|it| (path(it), it.shortlist_values())).collect(),
            files: analysed.clone().map(|it| (path(it), it.file_values())).collect(),
            passages: analysed.filter(is_wanted).map(|it| (path(it), passages(it))).collect(),
            strength: ranking.strength_features.values().to_vec(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Sample;
    use crate::Model;

    #[test]
    fn the_built_in_model_was_trained_on_todays_features() {
        let Model { shortlist, files, passages, strength } = Model::built_in();
        let forests = [shortlist, files, passages, strength];
        for (forest, (part, names)) in forests.into_iter().zip(Sample::feature_names()) {
            assert_eq!(forest.features, names, "{part}: train it again, as scripts/README.md says");
        }
        assert!(include_str!("model.json").len() < 1_000_000);
    }
}
