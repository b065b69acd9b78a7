//! Spends a budget on what the ranking found.
//!
//! Most goes to the code that matches. Smaller shares go to its tests, to maps of what it uses and
//! to the tree; what those leave unspent returns to the code.

mod choice;
mod offered_file;
mod offers;
mod related_tests;

use cairn_repo::{Listing, RepoPath, SkipReason, Skipped};
use rayon::prelude::*;
use serde::Serialize;

use crate::{
    Error, Format, Mode, Package, Preset, Result, Strength, Workspace,
    graph::Graph,
    neighbours::{self, User},
    package::{Block, Brief, Changes, Entry, Lessons, Parts},
    rank::{self, RANKED_FILES, Ranking},
    role::Role,
    sources::Sources,
    tree,
};
use choice::Choice;
use offers::Offers;
use related_tests::TestRelation;

const TESTS: Share = Share { percent: 8, max_tokens: 4000 };
const MAPS: Share = Share { percent: 8, max_tokens: 5000 };
const TREE: Share = Share { percent: 4, max_tokens: 1000 };
/// Enough for the paths of a file or two.
const MIN_TREE_TOKENS: usize = 40;
/// A weak match gets at most this many tokens of the nearest code, not the whole budget.
const MAX_WEAK_TOKENS: usize = 4000;
/// About what the section tags take.
const FRAME_TOKENS: usize = 30;
/// Of the chosen files, how many are important enough for their dependencies to be shown.
const MAPPED_USERS: usize = 4;
const MAX_MAPS: usize = 12;
const RANKED_DEFINITIONS: usize = 20;

#[derive(Clone, Debug)]
pub struct ContextRequest {
    pub task: String,
    pub budget: usize,
    pub preset: Preset,
    pub format: Format,
    /// A diff to include in place of the preset's own.
    pub compare: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Context {
    #[serde(flatten)]
    pub package: Package,
    #[serde(rename = "match")]
    pub strength: Strength,
    /// The matching files, best first.
    pub ranking: Vec<RankedFile>,
    /// The matching definitions, best first.
    pub definitions: Vec<RankedDefinition>,
}

#[derive(Debug, Serialize)]
pub struct RankedFile {
    pub path: RepoPath,
    pub score: f64,
}

#[derive(Debug, Serialize)]
pub struct RankedDefinition {
    pub path: RepoPath,
    pub name: String,
    pub line: u32,
    pub end_line: u32,
    pub score: f64,
}

struct Share {
    percent: usize,
    max_tokens: usize,
}

/// Everything that stays the same while the package is shrunk to fit.
struct Fitter<'a> {
    request: &'a ContextRequest,
    listing: &'a Listing,
    sources: &'a Sources<'a>,
    graph: Graph<'a>,
    ranking: &'a Ranking,
    offers: Offers<'a>,
    brief: &'a Brief,
    diff: &'a Block,
}

/// A task that is ranked, and can be fitted to any budget.
pub(crate) struct Ranked<'a> {
    pub(crate) listing: &'a Listing,
    pub(crate) sources: &'a Sources<'a>,
    pub(crate) changes: &'a Changes,
    pub(crate) ranking: Ranking,
}

impl Workspace<'_> {
    pub(crate) fn fit(&self, request: &ContextRequest, ranked: &Ranked) -> Result<Context> {
        let Ranked { listing, sources, changes, ref ranking } = *ranked;
        let ContextRequest { budget, preset, format, .. } = *request;
        let brief = &Brief::new(format, preset, &request.task, Some(budget))?;
        let (diff, left_out_of_diff) = changes.fit(format, (budget - brief.block.tokens) * 2 / 3);
        let graph = Graph::new(sources);
        let offers = Offers::new(ranking, sources, &graph);
        let fitter =
            Fitter { request, listing, sources, graph, ranking, offers, brief, diff: &diff };
        let mut context = fitter.fit(|entries, room| {
            self.lessons(
                format,
                (&request.task, None),
                (entries, &changes.diff),
                Some(budget),
                room,
            )
        })?;
        let skipped = [&left_out_of_diff, &listing.skipped, &sources.index.skipped];
        context.package.skipped.extend(skipped.into_iter().flatten().cloned());
        Ok(context)
    }
}

impl Fitter<'_> {
    /// Builds a package within the budget. `advise` returns the lessons for some code, within some
    /// number of tokens.
    fn fit(&self, advise: impl Fn(&[Entry], usize) -> Lessons) -> Result<Context> {
        let budget = self.request.budget;
        let left = budget - self.brief.block.tokens - self.diff.tokens;
        let is_strong = self.ranking.strength == Strength::Strong;
        let mut room = if is_strong { left } else { left.min(MAX_WEAK_TOKENS) };
        let within = |room: usize| self.entries_within(room.saturating_sub(FRAME_TOKENS));
        let mut entries = within(room);
        let lessons = advise(&entries, left);
        if room > left - lessons.block.tokens {
            room = left - lessons.block.tokens;
            entries = within(room);
        }
        // Costs are close guesses until the text exists, so the room shrinks until the count fits.
        let mut cut = 0;
        let mut package = loop {
            let package = self.package_of(&entries, &lessons, room);
            if package.tokens <= budget {
                break package;
            }
            cut = (package.tokens - budget).max(2 * cut);
            room = room.saturating_sub(cut);
            entries = within(room);
        };
        let index = self.sources.index;
        let is_shown = |path: &RepoPath| {
            package.files.iter().any(|file| file.path == *path && file.mode != Mode::Codemap)
        };
        let missed =
            self.offers.files().map(|file| index.path(file.id)).filter(|path| !is_shown(path));
        if is_strong {
            package.skipped = missed
                .map(|path| {
                    Skipped::because(
                        path,
                        SkipReason::OverBudget,
                        "matches the task; raise the budget",
                    )
                })
                .collect();
        }
        // Past the cap on weak matches, a larger budget would not help.
        if package.files.is_empty()
            && self.diff.tokens == 0
            && let Some(cheapest) = self.offers.cheapest()
            && budget < self.brief.block.tokens + MAX_WEAK_TOKENS
        {
            let needed = self.brief.block.tokens + FRAME_TOKENS + MIN_TREE_TOKENS + cheapest;
            let what = "the task and any of its code";
            return Err(Error::BudgetTooSmall { budget, needed: needed.max(budget + 1), what });
        }
        package.warnings.extend(self.graph.warnings());
        let ranked = |file: &rank::Candidate| RankedFile {
            path: index.path(file.id).clone(),
            score: rounded(file.score),
        };
        let ranking = self.ranking.files.iter().take(RANKED_FILES).map(ranked).collect();
        Ok(Context {
            package,
            strength: self.ranking.strength,
            ranking,
            definitions: self.offers.best_definitions(RANKED_DEFINITIONS),
        })
    }

    /// Assembles a package. With no room, it holds only the brief, the diff and the lessons, which
    /// are known to fit.
    fn package_of(&self, entries: &[Entry], lessons: &Lessons, room: usize) -> Package {
        let format = self.request.format;
        let size = room.min(size_around(entries.iter().map(|entry| entry.file.tokens).sum()));
        let tree =
            tree::around(entries, self.listing, TREE.of(size).max(MIN_TREE_TOKENS).min(room));
        let note = match self.ranking.strength {
            _ if room == 0 => "",
            Strength::Strong => "",
            Strength::Weak => {
                "the task matches this repository only weakly. The code below is the nearest found, and may not be what the task needs."
            }
            Strength::None => "no file here matches the task, so no code is shown.",
        };
        Parts { format, note, tree: &tree, entries, diff: self.diff, lessons, brief: self.brief }
            .assemble(Some(self.request.budget))
    }

    fn entries_within(&self, room: usize) -> Vec<Entry> {
        let format = self.request.format;
        let for_tests = TESTS.of(room);
        let for_maps = MAPS.of(room);
        let room = room - TREE.of(room);
        if self.ranking.strength != Strength::Strong {
            return self
                .offers
                .choose(room)
                .iter()
                .map(|choice| choice.entry(format, "weak match: "))
                .collect();
        }
        let first_choices = self.offers.choose(room - for_tests - for_maps);
        let size = size_around(first_choices.iter().map(Choice::tokens).sum());
        let (tests, maps) = rayon::join(
            || related_tests::choose(self, &first_choices, for_tests.min(TESTS.of(size))),
            || self.maps(&first_choices, for_maps.min(MAPS.of(size))),
        );
        let spent: usize = tests.iter().chain(&maps).map(|entry| entry.file.tokens).sum();
        let choices = self.offers.choose(room - spent);
        let entry = |choice: &Choice| match choice.file.candidate {
            test if test.role == Role::Test => {
                choice.entry(format, &TestRelation::of(self, test, &choices).describe(self))
            }
            _ => choice.entry(format, ""),
        };
        let mut entries: Vec<Entry> = choices.par_iter().map(entry).collect();
        for extra in tests.into_iter().chain(maps) {
            if !entries.iter().any(|entry| entry.file.path == extra.file.path) {
                entries.push(extra);
            }
        }
        entries
    }

    fn maps(&self, code: &[Choice], room: usize) -> Vec<Entry> {
        let user = |choice: &Choice| User {
            id: choice.file.candidate.id,
            ranges: choice.ranges(),
            weight: choice.file.chance,
        };
        let users: Vec<User> = code.iter().take(MAPPED_USERS).map(user).collect();
        let is_shown = |id| code.iter().any(|choice| choice.file.candidate.id == id);
        let maps =
            neighbours::maps(self.sources, &self.graph, &users, is_shown, self.request.format);
        neighbours::within(maps.take(MAX_MAPS).flatten(), room).0
    }
}

impl Share {
    fn of(&self, room: usize) -> usize {
        (room.saturating_mul(self.percent) / 100).min(self.max_tokens)
    }
}

/// The size of a package with this much code. The shares are taken from it where it is less than the
/// budget, so that little code is not padded with tests and maps.
fn size_around(code_tokens: usize) -> usize {
    (code_tokens * 5 / 4).max(8000)
}

fn rounded(score: f32) -> f64 {
    (f64::from(score) * 1e6).round() / 1e6
}
