//! The few places that a task most likely needs, for a reader who can open them itself.

use cairn_repo::{LineRange, Lines, RepoPath};

use crate::{Strength, fit::Ranked};

const MAX_PLACES: usize = 6;
/// A task that makes no file this likely points nowhere.
const MIN_BEST_CHANCE: f32 = 0.1;
/// A place with less than this share of the best one's chance is left out.
const MIN_SHARE: f32 = 0.08;

pub struct Place {
    pub path: RepoPath,
    pub lines: LineRange,
    /// The signature of the definition there, if there is one.
    pub signature: Option<String>,
    pub code: String,
}

/// The likeliest places first. A weak match has none.
pub(crate) fn best(Ranked { ranking, sources, .. }: &Ranked) -> Vec<Place> {
    let best = ranking.files.first().map_or(0.0, |file| file.score);
    if ranking.strength != Strength::Strong || best < MIN_BEST_CHANCE {
        return Vec::new();
    }
    let mut all = Vec::new();
    for file in &ranking.files {
        // Lines outside definitions are mostly imports, which a reader finds unaided.
        let has_definitions = file.passages().iter().any(|it| it.passage.symbol.is_some());
        let useful =
            file.passages().iter().filter(|it| it.passage.symbol.is_some() || !has_definitions);
        all.extend(useful.map(|it| (file.score * it.chance, file.id, &it.passage)));
    }
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    let least = all.first().map_or(0.0, |it| it.0) * MIN_SHARE;
    let mut places = Vec::new();
    for (_, file, passage) in all.into_iter().take(MAX_PLACES).filter(|it| it.0 > least) {
        let Some(source) = sources.get(file) else { continue };
        places.push(Place {
            path: source.file.path.clone(),
            lines: passage.range,
            signature: passage.symbol.map(|at| source.outline.symbols[at].signature.clone()),
            code: Lines::new(&source.file.text).slice(passage.range).to_owned(),
        });
    }
    places
}
