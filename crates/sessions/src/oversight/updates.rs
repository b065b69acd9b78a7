//! News of a link's target, from when it happens until the overseer has handled it.

use cairn_store::Transaction;

use super::{Link, Overseer, StatusSummary, waking};
use crate::{
    CAIRN_SENDER, Error, Event, Request, Result, Session, SessionId, Sessions, State, Status,
};

/// A turn that completes has handled all that it was given.
pub(crate) fn note_end(tx: &Transaction, id: &SessionId, status: Status) -> Result<()> {
    raise(tx, id)?;
    Overseer::change(tx, id, |it| it.rested_at = waking::now_ms())?;
    for link in Link::from(tx, id)? {
        if status == Status::Completed && link.handled < link.given {
            Link { handled: link.given, ..link }.save(tx)?;
        }
    }
    Ok(())
}

/// A question is an update from the sessions above the asker too, unless it is for the asker's
/// parent to answer.
pub(crate) fn note_question(tx: &Transaction, asker: &SessionId, request: &Request) -> Result<()> {
    let asker = Session::load(tx, asker)?;
    let is_parents = request.is_for_agents() && asker.bounds.is_none();
    let above = if is_parents { &[][..] } else { &asker.ancestors };
    for id in above.iter().chain([&asker.id]) {
        raise(tx, id)?;
    }
    Ok(())
}

fn raise(tx: &Transaction, target: &SessionId) -> Result<()> {
    for link in Link::to(tx, target)? {
        Link { raised: link.raised + 1, ..link }.save(tx)?;
    }
    Ok(())
}

impl Sessions {
    /// Returns the overseers that will hear of the request. `only` names one of them.
    pub fn request_attention(
        &self,
        target: &SessionId,
        only: Option<&str>,
        words: &str,
    ) -> Result<Vec<SessionId>> {
        self.change_oversight(|tx| {
            let mut told = Vec::new();
            for link in Link::to(tx, target)? {
                if only.is_none_or(|id| link.overseer.starts_with(id))
                    && Overseer::is_on(tx, &link.overseer)?
                {
                    told.push(link.overseer.clone());
                    let attention = Some(words.to_owned());
                    Link { raised: link.raised + 1, attention, ..link }.save(tx)?;
                }
            }
            if told.is_empty() {
                Err(Error::Denied("no such overseer is linked to you".into()))
            } else {
                Ok(told)
            }
        })
    }

    /// Returns the statuses of those sessions for the overseer. With `handles`, their updates count
    /// as handled.
    pub fn summaries(
        &self,
        overseer: &SessionId,
        ids: &[SessionId],
        handles: bool,
    ) -> Result<Vec<StatusSummary>> {
        let _transitions = self.pause_transitions();
        let summaries = self.store.write(|tx| {
            let summary = |id: &SessionId| {
                let link = Link::between(tx, overseer, id)?;
                if let Some(link) = link.clone().filter(|it| handles && it.new_updates() > 0) {
                    Link { given: link.raised, handled: link.raised, attention: None, ..link }
                        .save(tx)?;
                }
                self.summary(tx, id, link.as_ref())
            };
            ids.iter().map(summary).collect::<Result<Vec<_>>>()
        })?;
        if handles && summaries.iter().any(|it| it.new_updates > 0) {
            self.signals.announce(overseer);
        }
        Ok(summaries)
    }

    /// At the start of a turn, adds the updates that the overseer has not had yet to its
    /// conversation.
    pub(crate) fn give_updates(&self, tx: &Transaction, overseer: &SessionId) -> Result<()> {
        if !Overseer::is_on(tx, overseer)? {
            return Ok(());
        }
        let mut text = String::new();
        let mut headlines = Vec::new();
        for link in Link::from(tx, overseer)? {
            let summary = self.summary(tx, &link.target, Some(&link))?;
            // A crash raises no update.
            if link.has_news() || summary.report.state == State::Unavailable {
                text += &format!("\n{summary}");
                headlines.push(summary.status_line());
                Link { given: link.raised, attention: None, ..link }.save(tx)?;
            }
        }
        if text.is_empty() {
            return Ok(());
        }
        let text = format!("{}{text}", include_str!("../../prompts/updates.md"));
        Event::Message { from: CAIRN_SENDER.to_owned(), text, headlines }.append(tx, overseer)
    }
}
