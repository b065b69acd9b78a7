//! Finds sessions by what was said in them, and by their names, groups and ids.

use std::{
    collections::{HashMap, HashSet},
    ops::ControlFlow,
};

use cairn_store::{SessionFilter, Transaction};
use serde::{Deserialize, Serialize};

use crate::{Logged, Report, Result, Session, Sessions};

const BYTES_BEFORE_MATCH: usize = 60;
const BYTES_AFTER_MATCH: usize = 140;
/// A shorter start of an id would be that of many sessions by chance.
const MIN_ID_BYTES: usize = 4;

#[derive(Serialize, Deserialize)]
pub struct Hit {
    #[serde(flatten)]
    pub session: Report,
    /// The latest event that matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<String>,
}

/// An event's id, and its words around the match.
type Quote = (i64, String);

impl From<Report> for Hit {
    fn from(session: Report) -> Self {
        Self { session, event_id: None, excerpt: None }
    }
}

impl Sessions {
    /// Finds the sessions that have each word or quoted phrase somewhere, in any case. Those that
    /// have them all in one event come first, then those that have them all in their labels.
    pub fn search(
        &self,
        filter: &SessionFilter,
        query: &str,
        count: usize,
        is_wanted: impl Fn(&Session) -> bool,
    ) -> Result<Vec<Hit>> {
        let terms = terms_of(query);
        let _transitions = self.pause_transitions();
        self.store.read(|tx| {
            let mut found = Vec::new();
            let mut seen = HashSet::new();
            let mut add = |id: &str, quote: Option<Quote>| {
                if seen.insert(id.to_owned()) {
                    found.extend(
                        Session::load(tx, id).ok().filter(&is_wanted).map(|it| (it, quote)),
                    );
                }
                found.len() < count
            };
            let has_room = visit_matches(tx, filter, &terms, |_| true, |id, it| add(id, Some(it)))?;
            if has_room {
                for (id, quote) in scattered_matches(tx, filter, &terms)? {
                    if !add(&id, quote) {
                        break;
                    }
                }
            }
            let hit = |(session, quote): (Session, Option<Quote>)| {
                let (event_id, excerpt) = quote.unzip();
                Ok(Hit { session: self.describe(tx, session)?, event_id, excerpt })
            };
            found.into_iter().map(hit).collect()
        })
    }
}

/// The words and the quoted phrases of a query, in lower case.
fn terms_of(query: &str) -> Vec<String> {
    let mut terms = Vec::new();
    for (at, part) in query.to_lowercase().split(['"', '“', '”']).enumerate() {
        if at % 2 == 1 {
            terms.extend(Some(on_one_line(part)).filter(|it| !it.is_empty()));
        } else {
            terms.extend(part.split_whitespace().map(str::to_owned));
        }
    }
    if terms.is_empty() { vec![query.trim().to_owned()] } else { terms }
}

/// Calls `visit` with each candidate's latest event that has all of `terms`, while it returns true.
/// Returns false if it was stopped.
fn visit_matches(
    tx: &Transaction,
    filter: &SessionFilter,
    terms: &[String],
    is_candidate: impl Fn(&str) -> bool,
    mut visit: impl FnMut(&str, Quote) -> bool,
) -> Result<bool> {
    let words: Vec<String> = terms.iter().flat_map(|it| it.split(' ')).map(str::to_owned).collect();
    let mut seen = HashSet::new();
    let mut goes_on = true;
    tx.search_events(filter, &words, |session, stored| {
        if !seen.contains(&session)
            && is_candidate(&session)
            && let Ok(logged) = Logged::parse(stored)
            && let Some(excerpt) = excerpt(&on_one_line(&logged.event.words()), terms)
        {
            goes_on = visit(&session, (logged.event_id, excerpt));
            seen.insert(session);
        }
        if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    Ok(goes_on)
}

/// The sessions that have each term in some event or in their labels.
fn scattered_matches(
    tx: &Transaction,
    filter: &SessionFilter,
    terms: &[String],
) -> Result<Vec<(String, Option<Quote>)>> {
    let mut left = tx.session_labels(filter)?;
    let mut quotes = HashMap::new();
    // The longest term is likely to rule out the most.
    let mut longest_first: Vec<&String> = terms.iter().collect();
    longest_first.sort_by_key(|it| std::cmp::Reverse(it.len()));
    for term in longest_first {
        let is_labelled = |(id, labels): &&(String, String)| {
            term.len() >= MIN_ID_BYTES && id.starts_with(term)
                || labels.to_lowercase().contains(term)
        };
        let mut lacking: HashSet<String> =
            left.iter().filter(|it| !is_labelled(it)).map(|it| it.0.clone()).collect();
        // For a single term, the events have been searched already.
        if terms.len() > 1 && !lacking.is_empty() {
            let candidates = lacking.clone();
            let note = |id: &str, quote| {
                quotes.entry(id.to_owned()).or_insert(quote);
                lacking.remove(id);
                !lacking.is_empty()
            };
            visit_matches(
                tx,
                filter,
                std::slice::from_ref(term),
                |id| candidates.contains(id),
                note,
            )?;
        }
        left.retain(|it| !lacking.contains(&it.0));
    }
    let mut matches: Vec<_> =
        left.into_iter().map(|(id, _)| (id.clone(), quotes.remove(&id))).collect();
    matches.sort_by_key(|it| it.1.is_some());
    Ok(matches)
}

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn excerpt(text: &str, terms: &[String]) -> Option<String> {
    let lower = text.to_lowercase();
    let places: Option<Vec<usize>> = terms.iter().map(|term| lower.find(term)).collect();
    // Lower case is seldom longer or shorter, and then the excerpt is only a little off.
    let at = *places?.first()?;
    let start = text.floor_char_boundary(at.saturating_sub(BYTES_BEFORE_MATCH));
    let end = text.floor_char_boundary(at + BYTES_AFTER_MATCH);
    let [before, after] = [start > 0, end < text.len()].map(|is_cut| if is_cut { "…" } else { "" });
    Some(format!("{before}{}{after}", text[start..end].trim()))
}
