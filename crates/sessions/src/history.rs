//! Searches sessions' transcripts, and copies one into a fork.

use std::{collections::HashSet, ops::ControlFlow};

use cairn_models::Message;
use cairn_store::{SessionFilter, Transaction};
use serde::{Deserialize, Serialize};

use crate::{
    Event, Logged, Report, Result, Session, SessionId, Sessions, Status,
    conversation::conversation, session::now,
};

const BYTES_BEFORE_MATCH: usize = 60;
const BYTES_AFTER_MATCH: usize = 140;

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

impl From<Report> for Hit {
    fn from(session: Report) -> Self {
        Self { session, event_id: None, excerpt: None }
    }
}

impl Sessions {
    /// Finds sessions with a message, a reply or a tool call that has every word, in any case.
    pub fn search(
        &self,
        filter: &SessionFilter,
        query: &str,
        count: usize,
        is_wanted: impl Fn(&Session) -> bool,
    ) -> Result<Vec<Hit>> {
        let words: Vec<String> =
            query.to_lowercase().split_whitespace().map(str::to_owned).collect();
        let _transitions = self.pause_transitions();
        self.store.read(|tx| {
            let mut found = Vec::new();
            let mut seen = HashSet::new();
            tx.search_events(filter, &words, |session, stored| {
                if !seen.contains(&session)
                    && let Ok(logged) = Logged::parse(stored)
                    && let Some(excerpt) = excerpt(&logged.event.words(), &words)
                {
                    let one = Session::load(tx, &session).ok().filter(&is_wanted);
                    found.extend(one.map(|it| (it, Some(logged.event_id), Some(excerpt))));
                    seen.insert(session);
                }
                if found.len() < count { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            let hit = |(session, event_id, excerpt)| {
                Ok(Hit { session: self.describe(tx, session)?, event_id, excerpt })
            };
            found.into_iter().map(hit).collect()
        })
    }

    /// Returns the session's conversation as another agent would be told it.
    pub fn conversation(&self, id: &SessionId) -> Result<Vec<Message>> {
        Ok(conversation(self.since_checkpoint(id)?, "", &[]))
    }

    /// Stores `fork` with a copy of the events of `source`, up to and with `last`.
    pub fn fork(
        &self,
        source: &SessionId,
        last: Option<i64>,
        mut fork: Session,
    ) -> Result<Session> {
        let mut events = self.events(source, 0, u32::MAX)?;
        events.retain(|it| last.is_none_or(|last| it.event_id <= last));
        self.store.write(|tx| fork.save_as_fork(tx, source, &events))?;
        self.signals.announce(&fork.id);
        Ok(fork)
    }

    /// Finds the last event since the checkpoint that is `wanted`, which sees the events newest
    /// first.
    pub(crate) fn find_last(
        &self,
        id: &SessionId,
        mut wanted: impl FnMut(&Event) -> bool,
    ) -> Result<Option<Event>> {
        const PAGE: u32 = 32;
        let first = self.store.read(|tx| tx.last_event(id, true))?;
        let mut before = i64::MAX;
        loop {
            if before <= first {
                return Ok(None);
            }
            let page = self.events_before(id, before, PAGE, None)?;
            let Some(oldest) = page.first() else { return Ok(None) };
            before = oldest.event_id;
            let mut newest_first = page.into_iter().rev().take_while(|it| it.event_id >= first);
            if let Some(found) = newest_first.find(|it| wanted(&it.event)) {
                return Ok(Some(found.event));
            }
        }
    }

    pub(crate) fn since_checkpoint(&self, id: &SessionId) -> Result<Vec<Event>> {
        let first = self.store.read(|tx| tx.last_event(id, true))?;
        Ok(self.events(id, first - 1, u32::MAX)?.into_iter().map(|it| it.event).collect())
    }
}

impl Session {
    pub(crate) fn save_as_fork(
        &mut self,
        tx: &Transaction,
        source: &SessionId,
        events: &[Logged],
    ) -> Result<()> {
        let said = |it: &Logged| match &it.event {
            Event::Reply { reply, .. } if !reply.text.trim().is_empty() => Some(reply.text.clone()),
            _ => None,
        };
        self.text = events.iter().rev().find_map(said).unwrap_or_default();
        let past = conversation(events.iter().map(|it| it.event.clone()), "", &[]);
        let is_mid_turn = !matches!(past.last(), Some(Message::Assistant(_)));
        (self.status, self.created_at) =
            (if is_mid_turn { Status::Cancelled } else { Status::Completed }, now());
        self.save(tx)?;
        for logged in events {
            logged.event.append_at(tx, &self.id, logged.made_at)?;
        }
        Event::Notice { text: format!("Forked from {source}") }.append(tx, &self.id)
    }
}

fn excerpt(text: &str, words: &[String]) -> Option<String> {
    let lower = text.to_lowercase();
    let places: Option<Vec<usize>> = words.iter().map(|word| lower.find(word)).collect();
    // Lower case is seldom longer or shorter, and then the excerpt is only a little off.
    let at = *places?.first()?;
    let start = text.floor_char_boundary(at.saturating_sub(BYTES_BEFORE_MATCH));
    let end = text.floor_char_boundary(at + BYTES_AFTER_MATCH);
    let [before, after] = [start > 0, end < text.len()].map(|is_cut| if is_cut { "…" } else { "" });
    Some(format!(
        "{before}{}{after}",
        text[start..end].split_whitespace().collect::<Vec<_>>().join(" ")
    ))
}
