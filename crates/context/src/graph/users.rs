//! What uses a file. In a large tree the index first narrows down which files could.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::{Graph, last_part, reexports, top_level};
use crate::{
    index::FileId,
    terms::{Field, each_term, words},
};

/// The most files that are parsed to see whether they use one file.
pub(crate) const MAX_USER_CANDIDATES: usize = 5000;
/// With no more files than this in its language, all of them are.
const FEW_FILES: usize = 300;

impl Graph<'_> {
    /// The files that use `id`, and whether there were too many candidates to check them all.
    pub(crate) fn users(&self, id: FileId) -> (Vec<FileId>, bool) {
        let family = self.family(id);
        let is_kin =
            |other: &FileId| *other != id && family.is_some() && self.family(*other) == family;
        let mut unchecked: HashSet<FileId> = self.index.ids().filter(is_kin).collect();
        let is_few = unchecked.len() <= FEW_FILES;
        let (mut users, mut checked, mut is_cut) = (Vec::new(), 0, false);
        let mut clues = self.clues(id);
        while !clues.is_empty() || checked == 0 {
            let evidence = self.evidence(id, &clues);
            let mut candidates: Vec<FileId> = unchecked
                .iter()
                .copied()
                .filter(|file| is_few || evidence.contains_key(file))
                .collect();
            let weight = |file: &FileId| evidence.get(file).copied().unwrap_or(0.0);
            candidates.sort_by(|a, b| weight(b).total_cmp(&weight(a)).then(a.cmp(b)));
            let room = MAX_USER_CANDIDATES.saturating_sub(checked);
            is_cut |= candidates.len() > room;
            candidates.truncate(room);
            checked += candidates.len().max(1);
            for file in &candidates {
                unchecked.remove(file);
            }
            let found: Vec<FileId> = candidates
                .into_par_iter()
                .filter(|user| self.uses(*user).contains_key(&id))
                .collect();
            // One of them may pass a name on under another, which its own users then spell.
            clues = found.iter().flat_map(|user| self.passed_on(*user, true)).collect();
            users.extend(found);
        }
        users.sort_unstable();
        (users, is_cut)
    }

    /// Whoever uses a file spells its name, its folder's, or a name that it offers.
    fn clues(&self, id: FileId) -> Vec<&str> {
        let path = self.index.path(id);
        let mut clues: Vec<&str> =
            words(path.stem()).chain(words(last_part(path.folder()))).collect();
        let (mut open, mut seen) = (vec![id], HashSet::default());
        while let Some(file) = open.pop() {
            let Some(source) = self.sources.get(file).filter(|_| seen.insert(file)) else {
                continue;
            };
            clues.extend(top_level(source).map(|symbol| last_part(&symbol.name)));
            clues.extend(self.passed_on(file, false));
            for import in reexports(source) {
                let is_star = import.names.iter().any(|binding| binding.local == "*");
                open.extend(
                    is_star
                        .then(|| self.resolve(file, import, "*"))
                        .flatten()
                        .map(|place| place.file),
                );
            }
        }
        clues
    }

    fn passed_on(&self, id: FileId, only_renamed: bool) -> Vec<&str> {
        let bindings =
            self.sources.get(id).into_iter().flat_map(reexports).flat_map(|import| &import.names);
        bindings
            .filter(|binding| !only_renamed || binding.name != binding.local)
            .map(|binding| binding.local.as_str())
            .collect()
    }

    /// The files that spell any of the clues. Rare clues weigh most.
    fn evidence(&self, id: FileId, clues: &[&str]) -> HashMap<FileId, f32> {
        let key = |clue: &&str| {
            // The last term of an identifier is the whole of it.
            let mut whole = None;
            each_term(clue, |term, _| whole = Some(term));
            whole.map(|term| term.key(Field::Body))
        };
        // `from . import *` and `use super::*` spell nothing.
        let siblings = self.index.in_folder(self.index.path(id).folder());
        let mut evidence: HashMap<FileId, f32> =
            siblings.into_iter().map(|sibling| (sibling, 1.0)).collect();
        for postings in self.index.postings(&clues.iter().filter_map(key).collect::<Vec<_>>()) {
            for posting in &postings {
                *evidence.entry(posting.file as FileId).or_default() += 1.0 / postings.len() as f32;
            }
        }
        evidence
    }
}
