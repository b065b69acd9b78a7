use cairn_codemap::Language;
use cairn_repo::SourceFile;
use foldhash::{HashMap, HashMapExt};

use super::{Lengths, defined::defined_name};
use crate::terms::{Field, Term, each_term, words};

/// One file's keys, and how often each occurs.
pub(super) struct Document {
    pub(super) counts: Vec<(u64, u32)>,
    pub(super) lengths: Lengths,
}

impl Document {
    pub(super) fn of(file: &SourceFile) -> Self {
        let expected_words = (file.text.len() / 40).min(1 << 16);
        // Most words repeat, so each is split and stemmed once.
        let mut repeats: HashMap<&str, u32> = HashMap::with_capacity(expected_words);
        for word in words(&file.text) {
            *repeats.entry(word).or_default() += 1;
        }

        let mut counts: HashMap<u64, u32> = HashMap::with_capacity(repeats.len() * 2);
        let mut add =
            |term: Term, field, count| *counts.entry(term.key(field)).or_default() += count;
        let mut lengths = Lengths::default();
        for (word, count) in repeats {
            each_term(word, |term, _| {
                add(term, Field::Body, count);
                lengths.body += count;
            });
        }
        if Language::detect(file.path.name(), cairn_repo::truncate(&file.text, 200)).is_some() {
            for name in file.text.lines().filter_map(defined_name) {
                add(Term::whole(name), Field::Name, 1);
                each_term(name, |term, _| {
                    add(term, Field::Defined, 1);
                    lengths.defined += 1;
                });
            }
        }
        for word in words(file.path.folder()) {
            each_term(word, |term, _| add(term, Field::Path, 1));
        }
        // A file's own name says more than its folders'.
        let name = file.path.name();
        let stem = match name.rsplit_once('.') {
            Some((stem, _)) if !stem.is_empty() => stem,
            _ => name,
        };
        for word in words(stem) {
            each_term(word, |term, _| add(term, Field::Path, 2));
        }
        Self { counts: counts.into_iter().collect(), lengths }
    }
}
