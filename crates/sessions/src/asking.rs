//! A question's way: stored by the run that asks, answered from any frontend, and taken up again.

use std::fs;

use cairn_repo::Cancellation;
use cairn_store::{StoredInteraction, Transaction};

use crate::{
    Answer, Error, Event, Request, Responder, Response, Result, Run, Session, Sessions,
    interaction::Placed, new_id, oversight::note_question,
};

impl Run {
    /// Whether it needs no answer, since it is a command and all are approved.
    pub fn is_granted(&self, request: &Request) -> bool {
        request.is_answered_by_yes() && self.may_run_commands()
    }

    /// Waits for as long as it takes. If the same was asked before a restart, that answer counts.
    /// `tool` must have done nothing yet, since it is run again if the engine stops meanwhile.
    pub fn ask(
        &self,
        tool: &str,
        request: &Request,
        place: String,
        cancellation: &Cancellation,
    ) -> Result<Answer> {
        let (store, signals) = (&self.sessions.store, &self.sessions.signals);
        let (news, request) =
            (signals.subscribe(vec![self.tree.clone()]), self.secrets.cleaned(request)?);
        let text = serde_json::to_string(&Placed { request: request.clone(), place })?;
        let open = store.read(|it| self.interactions(it))?;
        let id = match open.iter().find(|it| is_for(it, &request)) {
            Some(earlier) => earlier.id.clone(),
            None if open.is_empty() && self.is_granted(&request) => return Ok(Answer::Allowed),
            None => new_id(3)?,
        };
        if open.iter().all(|it| it.id != id) {
            store.write_durably(|it| {
                // An answer that is left over would make a call that is running look like one that waits.
                open.iter()
                    .filter(|it| it.tool == tool && it.answer.is_some())
                    .try_for_each(|old| it.delete_interaction(&old.id))?;
                it.save_interaction(&StoredInteraction {
                    id: id.clone(),
                    session: self.id.clone(),
                    tool: tool.to_owned(),
                    request: text,
                    answer: None,
                })?;
                Event::Asked { interaction_id: id.clone(), request: request.clone() }
                    .append(it, &self.id)?;
                note_question(it, &self.id, &request)
            })?;
            signals.announce(&self.tree);
        }
        let answer = loop {
            self.cancellation.check().map_err(|_| Error::Cancelled)?;
            let own = store.read(|it| self.interactions(it))?.into_iter().find(|it| it.id == id);
            match own.filter(|_| cancellation.check().is_ok()).map(|it| it.answer) {
                Some(Some(answer)) => break Ok(serde_json::from_str(&answer)?),
                Some(None) if self.is_granted(&request) => break Ok(Answer::Allowed),
                Some(None) => news.wait(None),
                None => break Err(Error::Cancelled),
            }
        };
        // The question, and any answer, must be there when the engine is back.
        self.sessions.closing.check().map_err(|_| Error::Cancelled)?;
        store.write_durably(|it| it.delete_interaction(&id))?;
        self.note_activity();
        signals.announce(&self.tree);
        answer
    }

    /// What `tool` has asked and not yet acted on.
    pub fn open_requests(&self, tool: &str) -> Result<Vec<Request>> {
        let open = self.sessions.store.read(|it| self.interactions(it))?;
        open.iter()
            .filter(|it| it.tool == tool)
            .map(|it| Ok(serde_json::from_str(&it.request)?))
            .collect()
    }

    /// For an agent that cannot be taken back to the call that asked. Gives what was answered.
    pub fn drop_open_questions(&self) -> Result<Vec<(Request, Answer)>> {
        self.sessions.store.write(|it| {
            it.delete_interactions(&self.id, true)?;
            let parse = |it: StoredInteraction| {
                Ok((
                    serde_json::from_str(&it.request)?,
                    serde_json::from_str(&it.answer.unwrap_or_default())?,
                ))
            };
            self.interactions(it)?.into_iter().map(parse).collect()
        })
    }

    /// Those that `tool` asked before a restart, unless it is about to ask the same.
    pub fn withdraw_questions_but(&self, tool: &str, kept: &Request) -> Result<()> {
        self.sessions.store.write(|it| {
            let outdated = self
                .interactions(it)?
                .into_iter()
                .filter(|it| it.tool == tool && !is_for(it, kept));
            Ok(outdated.into_iter().try_for_each(|old| it.delete_interaction(&old.id))?)
        })
    }

    pub(crate) fn interactions(&self, it: &Transaction) -> Result<Vec<StoredInteraction>> {
        Ok(it.interactions(&self.lineage)?.into_iter().filter(|it| it.session == self.id).collect())
    }
}

fn is_for(stored: &StoredInteraction, request: &Request) -> bool {
    serde_json::from_str::<Request>(&stored.request).is_ok_and(|it| it == *request)
}

impl Sessions {
    /// `id` may be left out where there is only one thing to answer.
    pub(crate) fn store_response(
        &self,
        it: &Transaction,
        session: &Session,
        id: Option<&str>,
        response: Response,
        (responder, by): (Responder, String),
    ) -> Result<()> {
        let mut open = it.interactions(&session.lineage())?;
        open.retain(|it| {
            it.answer.is_none() && it.session == session.id && id.is_none_or(|id| id == it.id)
        });
        let [interaction] = open.as_mut_slice() else {
            let ids: Vec<&str> = open.iter().map(|it| it.id.as_str()).collect();
            return Err(if ids.is_empty() {
                Error::NotAsked(session.id.clone())
            } else {
                Error::WhichInteraction(ids.join(", "))
            });
        };
        let request: Request = serde_json::from_str(&interaction.request)?;
        let mut answer = request.interpret(it, response, responder, &session.id)?;
        self.set_secrets_aside(session, &request, &mut answer)?;
        interaction.answer = Some(serde_json::to_string(&answer)?);
        it.save_interaction(interaction)?;
        Event::Answered { interaction_id: interaction.id.clone(), by, answer }
            .append(it, &session.id)
    }

    fn set_secrets_aside(
        &self,
        session: &Session,
        request: &Request,
        answer: &mut Answer,
    ) -> Result<()> {
        let (Request::Questions { questions }, Answer::Answers(answers)) = (request, answer) else {
            return Ok(());
        };
        let is_secret = |id: &String| questions.iter().any(|it| it.secret && it.id == *id);
        for (_, text) in answers.iter_mut().filter(|(id, _)| is_secret(id)) {
            let path = self.scratch_of(&session.id)?.join(format!("secret-{}", new_id(4)?));
            fs::write(&path, &text)
                .map_err(|cause| Error::Io { action: "set the secret aside", cause })?;
            self.secrets_of(session).add(text);
            *text = format!(
                "a secret, which commands can read from {} until the engine stops",
                path.display()
            );
        }
        Ok(())
    }
}
