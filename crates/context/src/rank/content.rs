//! The second stage: describes each parsed file by its passages, and by its ties to the others.

use cairn_codemap::Kind;
use foldhash::HashSet;

use super::{
    Candidate, Evidence, ScoredPassage,
    commits::changing_with,
    focus::Focus,
    model::{features, largest, places, share},
    word_features::own_name,
};
use crate::{
    sources::{Source, Sources},
    terms::{Term, words},
};

/// How many of the likeliest files are looked at for ties to each other file.
const LEADERS: usize = 5;

features! {
    /// What a file's text says of it. A score is relative to the best file's.
    ContentFeatures {
        passage,
        passage_place,
        passage_title,
        passage_code,
        /// The best passage's score, where code with more branches counts for more.
        passage_logic,
        three_passages,
        /// The share of the task's worth that is in one passage.
        passage_present,
        passage_present_title,
        passage_pairs,
        heading,
        /// The share of the words in a definition's name that the title has, times the name's score.
        heading_in_title,
        named_function,
        named_type,
        quoted,
        quoted_share,
        comments,
        branches,
        imports,
        tests_inside,
        passage_count,
        /// How much the commits like the task changed the passages that match it.
        edited,
        edited_matches,
        /// Whether the best passages of the likeliest files use a name that this file defines.
        called,
        called_best,
        /// Whether this file uses the names of those passages.
        calling,
        imported,
        importing,
        /// How much the best tests use this file's names, and whether they import it.
        called_by_tests,
        imported_by_tests,
        /// Whether a likely file's best passage has the same name as one here, as in a copy.
        same_definition,
        same_folder,
        same_name,
        same_extension,
        with_leaders,
        leaders_with,
        larger_than_leaders,
    }
}

/// A parsed file, with what ties it to others.
struct Parsed<'a> {
    file: &'a Candidate,
    source: &'a Source,
    focus: Focus,
    defined: HashSet<Term>,
    imported: HashSet<Term>,
    name: Term,
}

impl<'a> Parsed<'a> {
    fn new(file: &'a Candidate, sources: &'a Sources) -> Option<Self> {
        let source = sources.get(file.id).filter(|_| file.analysis.is_some())?;
        let definitions = source.outline.symbols.iter().filter(|it| !it.kind.is_value());
        let mut imported = HashSet::default();
        for import in &source.outline.imports {
            let names = import.names.iter().map(|binding| binding.name.as_str());
            for part in import.module.split(['/', '.', ':']).chain(names) {
                imported.insert(whole_name(part));
            }
        }
        Some(Self {
            file,
            source,
            focus: Focus::of(file.passages(), source),
            defined: definitions.map(|symbol| Term::whole(&symbol.name)).collect(),
            imported,
            name: whole_name(own_name(&source.file.path)),
        })
    }

    fn best(&self, value: impl Fn(&ScoredPassage) -> f32) -> f32 {
        largest(self.file.passages().iter().map(value))
    }

    fn uses(&self, name: &Term) -> bool {
        self.file.passages().iter().any(|passage| passage.words.binary_search(name).is_ok())
    }
}

/// Describes the parsed ones among `files`, which are in the first stage's order.
pub(super) fn describe(
    evidence: &Evidence,
    sources: &Sources,
    files: &[Candidate],
    tests: &[Candidate],
) -> Vec<ContentFeatures> {
    let parsed: Vec<Parsed> = files.iter().filter_map(|it| Parsed::new(it, sources)).collect();
    let tests: Vec<Parsed> = tests.iter().filter_map(|it| Parsed::new(it, sources)).collect();
    let relative = |value: &dyn Fn(&Parsed) -> f32| -> Vec<f32> {
        let values: Vec<f32> = parsed.iter().map(value).collect();
        let best =
            largest(values.iter().zip(&parsed).map(|(value, it)| value * it.file.words.prior));
        values.into_iter().map(|value| share(value, best)).collect()
    };
    let passage = relative(&|it| it.best(ScoredPassage::score));
    let passage_places = places(&passage);
    let title = relative(&|it| it.best(|passage| passage.text.title));
    let code = relative(&|it| it.best(|passage| passage.text.code));
    let logic = relative(&|it| {
        it.best(|passage| {
            let branches = (1.0 + passage.stats.branches as f32).powf(0.15);
            passage.score() * branches * (1.0 - 0.5 * passage.stats.comment_share())
        })
    });
    let three = relative(&|it| {
        let mut scores: Vec<f32> = it.file.passages().iter().map(ScoredPassage::score).collect();
        scores.sort_unstable_by(|a, b| b.total_cmp(a));
        scores.iter().take(3).sum()
    });
    let heading = relative(&|it| it.best(|passage| passage.heading));
    let heading_in_title = relative(&|it| {
        it.best(|passage| match passage.symbol(it.source) {
            Some(symbol) if passage.heading > 0.0 => {
                passage.heading * evidence.task.share_found(&symbol.name).title.powi(2)
            }
            _ => 0.0,
        })
    });
    let named = |is_type: bool| {
        relative(&|it| {
            let is_kind = |passage: &ScoredPassage| {
                passage.symbol(it.source).is_some_and(|symbol| symbol.kind.is_type() == is_type)
            };
            it.best(|passage| if is_kind(passage) { passage.name } else { 0.0 })
        })
    };
    let (named_function, named_type) = (named(false), named(true));
    let quoted = relative(&|it| it.file.analysis.as_ref().map_or(0.0, |it| it.quoted));

    let leaders = &parsed[..parsed.len().min(LEADERS)];
    let history = evidence.history;
    let together = changing_with(leaders.iter().map(|it| (it.file.id, it.file.score)), history);
    // A name that many of the files define or use ties none of them together.
    let definers =
        |name: &Term| parsed.iter().filter(|it| it.defined.contains(name)).count() as f32;
    let users = |name: &Term| parsed.iter().filter(|it| it.uses(name)).count() as f32;
    let calls = |from: &Parsed, to: &Parsed| -> f32 {
        let used = from.focus.used.iter().filter(|(name, _)| to.defined.contains(name));
        used.map(|(name, weight)| weight / definers(name).powi(2)).sum::<f32>().sqrt()
    };
    let describe = |(at, it): (usize, &Parsed)| {
        let path = &it.source.file.path;
        let others = || leaders.iter().filter(|leader| leader.file.id != it.file.id);
        let tie = |strength: &dyn Fn(&Parsed) -> f32| -> f32 {
            others().map(|leader| leader.file.score * strength(leader)).sum()
        };
        let is = |is_so: &dyn Fn(&Parsed) -> bool| tie(&|leader| is_so(leader).into());
        let by_tests = |strength: &dyn Fn(&Parsed) -> f32| {
            let others = tests.iter().filter(|test| test.file.id != it.file.id);
            others.zip(1..).map(|(test, place)| strength(test) / place as f32).sum()
        };
        let worth = evidence.matches.worth;
        let stats = it.file.analysis.as_ref().map(|it| it.stats).unwrap_or_default();
        let passages = it.file.passages();
        let is_test = |passage: &&ScoredPassage| {
            passage.symbol(it.source).is_some_and(|symbol| symbol.kind == Kind::Test)
        };
        let if_history = |value: f32| if it.file.history.votes.is_nan() { f32::NAN } else { value };
        let own_commits: HashSet<usize> = history.commits_of(it.file.id).collect();
        ContentFeatures {
            passage: passage[at],
            passage_place: passage_places[at],
            passage_title: title[at],
            passage_code: code[at],
            passage_logic: logic[at],
            three_passages: three[at],
            passage_present: share(it.best(|it| it.present.all), worth.all),
            passage_present_title: share(it.best(|it| it.present.title), worth.title),
            passage_pairs: it.best(|passage| passage.pairs),
            heading: heading[at],
            heading_in_title: heading_in_title[at],
            named_function: named_function[at],
            named_type: named_type[at],
            quoted: it.file.analysis.as_ref().map_or(0.0, |it| it.quoted),
            quoted_share: quoted[at],
            comments: stats.comment_share(),
            branches: stats.branches as f32,
            imports: stats.imports as f32,
            tests_inside: share(
                passages.iter().filter(is_test).count() as f32,
                passages.len() as f32,
            ),
            passage_count: passages.len() as f32,
            edited: if_history(it.best(|passage| passage.edits)),
            edited_matches: if_history(it.best(|it| it.edits * it.relevance) * passage[at]),
            called: tie(&|leader| calls(leader, it)),
            called_best: tie(&|leader| it.focus.overlap(&leader.focus.used, definers)),
            calling: tie(&|leader| {
                let used = leader.focus.names.iter().filter(|(name, _)| it.uses(name));
                largest(used.map(|(name, weight)| weight / users(name).sqrt()))
            }),
            imported: is(&|leader| leader.imported.contains(&it.name)),
            importing: is(&|leader| it.imported.contains(&leader.name)),
            called_by_tests: by_tests(&|test| calls(test, it)),
            imported_by_tests: by_tests(&|test| test.imported.contains(&it.name).into()),
            same_definition: tie(&|leader| it.focus.overlap(&leader.focus.names, |_| 1.0)),
            same_folder: is(&|leader| leader.source.file.path.folder() == path.folder()),
            same_name: is(&|leader| leader.name == it.name),
            same_extension: is(&|leader| leader.source.file.path.extension() == path.extension()),
            with_leaders: if_history(together.get(&it.file.id).copied().unwrap_or(0.0)),
            leaders_with: if_history(tie(&|leader| {
                let shared =
                    history.commits_of(leader.file.id).filter(|it| own_commits.contains(it));
                shared.count() as f32 / (own_commits.len() as f32 + 2.0)
            })),
            larger_than_leaders: tie(&|leader| {
                ((it.file.words.size + 1.0) / (leader.file.words.size + 1.0)).ln()
            }),
        }
    };
    parsed.iter().enumerate().map(describe).collect()
}

/// A file's or a module's name as one term, so that `date-picker` and `DatePicker` are the same.
fn whole_name(name: &str) -> Term {
    Term::whole(&words(name).collect::<String>())
}
