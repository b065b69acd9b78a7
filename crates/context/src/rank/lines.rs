//! The third stage: describes each passage of a file, for the model to say which the task needs.

use cairn_codemap::Kind;
use foldhash::HashMap;

use super::{
    Candidate, Evidence, ScoredPassage,
    focus::{Focus, Names},
    model::{features, largest, places, share},
};
use crate::{constructors::is_constructor, sources::Source, terms::Term};

features! {
    /// What a passage is, and how it matches. A score is relative to the file's best passage.
    PassageFeatures {
        relevance,
        place,
        text,
        text_title,
        text_code,
        /// The share of the task's worth that is in the passage.
        present,
        present_title,
        pairs,
        heading,
        parent_heading,
        name,
        /// The share of the words in the name that the task has, and that its title has.
        name_found,
        name_in_title,
        is_named,
        any_named,
        is_cited,
        any_cited,
        quoted,
        edits,
        best_edit,
        edits_share,
        /// The relevance of the passages before and after, and of the best part of the same definition.
        before,
        after,
        same_definition,
        same_parent,
        distance_to_best,
        /// Whether the best passages here call this one, and whether this one calls them.
        called,
        calling,
        /// The same for the best passages of the other likely files.
        called_elsewhere,
        calling_elsewhere,
        named_elsewhere,
        /// How many of the file's passages use this one's name.
        users,
        /// The logarithm of the number of distinct words.
        size,
        lines,
        comments,
        branches,
        imports,
        is_function,
        is_type,
        is_value,
        is_test,
        is_constructor,
        is_definition_start,
        depth,
        position,
        passages_before,
        passages_after,
        passage_count,
        file_chance,
        task_terms,
    }
}

/// `elsewhere` is the focus of the other likely files.
pub(super) fn describe(
    evidence: &Evidence,
    file: &Candidate,
    source: &Source,
    elsewhere: &Focus,
) -> Vec<PassageFeatures> {
    let passages = file.passages();
    let focus = Focus::of(passages, source);
    let best = |value: fn(&ScoredPassage) -> f32| largest(passages.iter().map(value));
    let best_text = passages.iter().fold(Default::default(), |best, it| it.text.max(best));
    let (best_heading, best_parent) = (best(|it| it.heading), best(|it| it.parent_heading));
    let (best_name, best_edits) = (best(|it| it.name), best(|it| it.edits));
    let (any_named, any_cited) = (best(|it| it.is_named.into()), best(|it| it.is_cited.into()));
    let places = places(&passages.iter().map(|it| it.relevance).collect::<Vec<_>>());
    let best_at = places.iter().position(|place| *place == 0.0).unwrap_or(0);
    let last_line = passages.last().map_or(1, |it| it.passage.range.last) as f32;
    let name_of = |passage: &ScoredPassage| Some(Term::whole(&passage.symbol(source)?.name));

    let mut users: HashMap<Term, f32> =
        passages.iter().filter_map(name_of).map(|it| (it, 0.0)).collect();
    let mut by_definition: HashMap<Option<usize>, f32> = HashMap::default();
    for passage in passages {
        for word in &passage.words {
            users.entry(*word).and_modify(|count| *count += 1.0);
        }
        let best = by_definition.entry(passage.passage.symbol).or_default();
        *best = best.max(passage.relevance);
    }
    let if_history = |value: f32| if file.history.votes.is_nan() { f32::NAN } else { value };
    let relevance_at = |at: Option<usize>| passages.get(at?).map(|it| it.relevance);
    let describe = |(at, passage): (usize, &ScoredPassage)| {
        let (symbol, range) = (passage.symbol(source), passage.passage.range);
        let name = name_of(passage);
        let is_in = |names: &Names| name.and_then(|name| names.get(&name)).copied().unwrap_or(0.0);
        let uses = |names: &Names| {
            let is_used =
                |word: &Term| Some(*word) != name && passage.words.binary_search(word).is_ok();
            largest(names.iter().filter(|(word, _)| is_used(word)).map(|(_, weight)| *weight))
        };
        let is_kind = |is_so: fn(Kind) -> bool| symbol.is_some_and(|it| is_so(it.kind)).into();
        let parent = symbol
            .and_then(|it| if it.kind.is_type() { Some(&it.name) } else { it.parent.as_ref() });
        let found =
            symbol.filter(|_| passage.heading > 0.0).map(|it| evidence.task.share_found(&it.name));
        let (text, found) = (passage.text.share_of(best_text), found.unwrap_or_default());
        let present = passage.present.share_of(evidence.matches.worth);
        PassageFeatures {
            relevance: passage.relevance,
            place: places[at],
            text: text.all,
            text_title: text.title,
            text_code: text.code,
            present: present.all,
            present_title: present.title,
            pairs: passage.pairs,
            heading: share(passage.heading, best_heading),
            parent_heading: share(passage.parent_heading, best_parent),
            name: share(passage.name, best_name),
            name_found: found.all,
            name_in_title: found.title,
            is_named: passage.is_named.into(),
            any_named,
            is_cited: passage.is_cited.into(),
            any_cited,
            quoted: passage.quoted,
            edits: if_history(passage.edits),
            best_edit: if_history(passage.best_edit),
            edits_share: if_history(share(passage.edits, best_edits)),
            before: relevance_at(at.checked_sub(1)).unwrap_or(0.0),
            after: relevance_at(Some(at + 1)).unwrap_or(0.0),
            same_definition: by_definition[&passage.passage.symbol],
            same_parent: parent
                .and_then(|it| focus.parents.get(&Term::whole(it)))
                .copied()
                .unwrap_or(0.0),
            distance_to_best: at.abs_diff(best_at) as f32,
            called: is_in(&focus.used),
            calling: uses(&focus.names),
            called_elsewhere: is_in(&elsewhere.used),
            calling_elsewhere: uses(&elsewhere.names),
            named_elsewhere: is_in(&elsewhere.names),
            users: name.map_or(0.0, |name| users[&name]),
            size: (passage.words.len() as f32 + 1.0).ln(),
            lines: (range.last - range.first + 1) as f32,
            comments: passage.stats.comment_share(),
            branches: passage.stats.branches as f32,
            imports: passage.stats.imports as f32,
            is_function: is_kind(|kind| {
                matches!(kind, Kind::Function | Kind::Method | Kind::Macro)
            }),
            is_type: is_kind(Kind::is_type),
            is_value: is_kind(Kind::is_value),
            is_test: is_kind(|kind| kind == Kind::Test),
            is_constructor: symbol.is_some_and(|it| is_constructor(&it.name)).into(),
            is_definition_start: symbol.is_some_and(|it| range.contains(it.line)).into(),
            depth: symbol.map_or(-1.0, |it| it.depth.into()),
            position: range.first as f32 / last_line,
            passages_before: at as f32,
            passages_after: (passages.len() - at - 1) as f32,
            passage_count: passages.len() as f32,
            file_chance: file.score,
            task_terms: evidence.task.terms.len() as f32,
        }
    };
    passages.iter().enumerate().map(describe).collect()
}
