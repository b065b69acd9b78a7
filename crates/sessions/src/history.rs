//! Reads back through a session's transcript, and copies it into a fork.

use cairn_models::Message;
use cairn_store::Transaction;

use crate::{
    Event, Logged, Result, Session, SessionId, Sessions, Status, conversation::conversation,
    session::now,
};

impl Sessions {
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
