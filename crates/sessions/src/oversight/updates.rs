//! News of a link's target, from when it happens until the overseer has handled it.

use cairn_store::Transaction;

use super::{Link, Overseer, StatusSummary, waking};
use crate::{Error, Event, OWN_VOICE, Request, Result, Session, Sessions, State, Status};

/// A turn that completes has handled all that it was given.
pub(crate) fn note_end(it: &Transaction, id: &str, status: Status) -> Result<()> {
    raise(it, id)?;
    Overseer::change(it, id, |it| it.rested_at = waking::now())?;
    for link in Link::from(it, id)? {
        if status == Status::Completed && link.handled < link.given {
            Link { handled: link.given, ..link }.save(it)?;
        }
    }
    Ok(())
}

/// A question is an update from the sessions above the asker too, unless it is for the asker's
/// parent to answer.
pub(crate) fn note_question(it: &Transaction, asker: &str, request: &Request) -> Result<()> {
    let asker = Session::load(it, asker)?;
    let is_parents = request.is_for_agents() && asker.bounds.is_none();
    let above = asker.ancestors.iter().filter(|_| !is_parents);
    above.chain([&asker.id]).try_for_each(|id| raise(it, id))
}

fn raise(it: &Transaction, target: &str) -> Result<()> {
    Link::to(it, target)?
        .into_iter()
        .try_for_each(|link| Link { raised: link.raised + 1, ..link }.save(it))
}

impl Sessions {
    /// Returns the overseers that will hear of the request. `only` names one of them.
    pub fn request_attention(
        &self,
        target: &str,
        only: Option<&str>,
        words: &str,
    ) -> Result<Vec<String>> {
        self.change_oversight(|it| {
            let mut told = Vec::new();
            for link in Link::to(it, target)? {
                if only.is_none_or(|id| link.overseer.starts_with(id))
                    && Overseer::is_on(it, &link.overseer)?
                {
                    told.push(link.overseer.clone());
                    let attention = Some(words.to_owned());
                    Link { raised: link.raised + 1, attention, ..link }.save(it)?;
                }
            }
            match told.is_empty() {
                true => Err(Error::Denied("no such overseer is linked to you".into())),
                false => Ok(told),
            }
        })
    }

    /// Returns the statuses of those sessions for the overseer. With `handles`, their updates count
    /// as handled.
    pub fn summaries(
        &self,
        overseer: &str,
        ids: &[String],
        handles: bool,
    ) -> Result<Vec<StatusSummary>> {
        let _steady = self.while_steady();
        let summaries = self.store.write(|it| {
            let summary = |id: &String| {
                let link = Link::between(it, overseer, id)?;
                if let Some(link) = link.clone().filter(|it| handles && it.new_updates() > 0) {
                    Link { given: link.raised, handled: link.raised, attention: None, ..link }
                        .save(it)?;
                }
                self.summary(it, id, link.as_ref())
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
    pub(crate) fn give_updates(&self, it: &Transaction, overseer: &str) -> Result<()> {
        if !Overseer::is_on(it, overseer)? {
            return Ok(());
        }
        let mut text = String::new();
        let mut headlines = Vec::new();
        for link in Link::from(it, overseer)? {
            let summary = self.summary(it, &link.target, Some(&link))?;
            // A crash raises no update.
            if link.has_news() || summary.report.state == State::Unavailable {
                text += &format!("\n{summary}");
                headlines.push(summary.status_line());
                Link { given: link.raised, attention: None, ..link }.save(it)?;
            }
        }
        if text.is_empty() {
            return Ok(());
        }
        let text = format!("{}{text}", include_str!("../../prompts/updates.md"));
        Event::Message { from: OWN_VOICE.to_owned(), text, headlines }.append(it, overseer)
    }
}
