//! Finds the files that use a file. In a large tree the index first narrows down which files could.

use cairn_codemap::{Kind, Language};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::{Graph, last_part, reexports, top_level};
use crate::{
    index::FileId,
    terms::{Field, each_term, words},
};

/// The most files that are parsed to see whether they use one file.
pub(crate) const MAX_USER_CANDIDATES: usize = 5000;
/// If a language has no more files than this, all of them are parsed.
const FEW_FILES: usize = 300;

impl Graph<'_> {
    /// The files that use `id`, and whether there were too many candidates to check them all.
    pub(crate) fn users(&self, id: FileId) -> (Vec<FileId>, bool) {
        let family = self.family(id);
        let is_same_family =
            |other: &FileId| *other != id && family.is_some() && self.family(*other) == family;
        let mut unchecked: HashSet<FileId> = self.index.ids().filter(is_same_family).collect();
        let is_few = unchecked.len() <= FEW_FILES;
        let mut users = Vec::new();
        let mut checked = 0;
        let mut is_cut = false;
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
            // A user may re-export a name under another, which its own users then mention.
            clues = found.iter().flat_map(|user| self.reexported_names(*user, true)).collect();
            users.extend(found);
        }
        users.sort_unstable();
        (users, is_cut)
    }

    /// The words of which any user of a file must mention one: its name, its folder's, or a name
    /// that it exports.
    fn clues(&self, id: FileId) -> Vec<&str> {
        let path = self.index.path(id);
        let mut clues: Vec<&str> = words(path.stem()).collect();
        if self.is_used_by_name(id) {
            let symbols = self.sources.get(id).into_iter().flat_map(top_level);
            for name in symbols.filter(|it| it.kind != Kind::Module).map(|it| last_part(&it.name)) {
                // In C#, `[Audit]` means `AuditAttribute`.
                clues.extend([name].into_iter().chain(name.strip_suffix("Attribute")));
            }
            return clues;
        }
        clues.extend(words(last_part(path.folder())));
        let mut pending = vec![id];
        let mut seen = HashSet::default();
        while let Some(file) = pending.pop() {
            if !seen.insert(file) {
                continue;
            }
            let Some(source) = self.sources.get(file) else { continue };
            clues.extend(top_level(source).map(|symbol| last_part(&symbol.name)));
            clues.extend(self.reexported_names(file, false));
            for import in reexports(source) {
                let is_star = import.names.iter().any(|binding| binding.local == "*");
                if is_star && let Some(place) = self.resolve(file, import, "*") {
                    pending.push(place.file);
                }
            }
        }
        clues
    }

    /// Whether the file's language makes each user spell one of its names, wherever the file lies.
    fn is_used_by_name(&self, id: FileId) -> bool {
        use Language::*;
        matches!(self.family(id), Some(Java | CSharp | Php | Swift))
    }

    fn reexported_names(&self, id: FileId, only_renamed: bool) -> Vec<&str> {
        let bindings =
            self.sources.get(id).into_iter().flat_map(reexports).flat_map(|import| &import.names);
        bindings
            .filter(|binding| !only_renamed || binding.name != binding.local)
            .map(|binding| binding.local.as_str())
            .collect()
    }

    /// Scores the files that mention any of the clues. Rare clues weigh most.
    fn evidence(&self, id: FileId, clues: &[&str]) -> HashMap<FileId, f32> {
        let key = |clue: &&str| {
            // The last term of an identifier is the whole of it.
            let mut whole = None;
            each_term(clue, |term, _| whole = Some(term));
            whole.map(|term| term.key(Field::Body))
        };
        // Siblings always count, since `from . import *` and `use super::*` mention no name.
        let folder = self.index.path(id).folder();
        let siblings =
            if self.is_used_by_name(id) { Vec::new() } else { self.index.in_folder(folder) };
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
