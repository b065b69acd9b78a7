//! A run stores its request and waits. Any frontend may store the answer, which the run then takes.

use std::fs;

use cairn_repo::Cancellation;
use cairn_store::{StoredInteraction, Transaction};

use crate::{
    Answer, Error, Event, InteractionId, Request, Responder, Response, Result, Run, Session,
    Sessions, interaction::Placed, new_id, oversight::note_question,
};

impl Run {
    /// Whether the request is for a command, and all commands are approved.
    pub fn is_granted(&self, request: &Request) -> bool {
        request.is_answered_by_yes() && self.may_run_commands()
    }

    /// Waits for the answer. If the same was asked before a restart, that answer counts.
    /// `tool` must have done nothing yet, since it is run again if the engine stops meanwhile.
    pub fn ask(
        &self,
        tool: &str,
        request: &Request,
        place: String,
        cancellation: &Cancellation,
    ) -> Result<Answer> {
        let Sessions { store, signals, .. } = &*self.sessions;
        let changes = signals.subscribe(vec![self.tree.to_string()]);
        let request = self.secrets.cleaned(request)?;
        let text = serde_json::to_string(&Placed { request: request.clone(), place })?;
        let open = store.read(|it| self.interactions(it))?;
        let id = match open.iter().find(|it| is_for(it, &request)) {
            Some(earlier) => earlier.id.clone(),
            None if open.is_empty() && self.is_granted(&request) => return Ok(Answer::Allowed),
            None => new_id(3)?,
        };
        if open.iter().all(|it| it.id != id) {
            store.write_durably(|transaction| {
                // A leftover answer would make a call that is running look like one that waits.
                for old in open.iter().filter(|it| it.tool == tool && it.answer.is_some()) {
                    transaction.delete_interaction(&old.id)?;
                }
                transaction.save_interaction(&StoredInteraction {
                    id: id.clone(),
                    session: self.id.to_string(),
                    tool: tool.to_owned(),
                    request: text,
                    answer: None,
                })?;
                Event::Asked { interaction_id: InteractionId::new(&id), request: request.clone() }
                    .append(transaction, &self.id)?;
                note_question(transaction, &self.id, &request)
            })?;
            signals.announce(&self.tree);
        }
        let answer = loop {
            self.cancellation.check().map_err(|_| Error::Cancelled)?;
            let own = store.read(|it| self.interactions(it))?.into_iter().find(|it| it.id == id);
            let (Some(own), Ok(())) = (own, cancellation.check()) else {
                break Err(Error::Cancelled);
            };
            match own.answer {
                Some(answer) => break Ok(serde_json::from_str(&answer)?),
                None if self.is_granted(&request) => break Ok(Answer::Allowed),
                None => changes.wait(None),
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

    /// Drops the unanswered requests of an agent that cannot be taken back to the call that asked,
    /// and returns the answered ones.
    pub fn drop_open_questions(&self) -> Result<Vec<(Request, Answer)>> {
        self.sessions.store.write(|transaction| {
            transaction.delete_interactions(&self.id, true)?;
            let mut answered = Vec::new();
            for stored in self.interactions(transaction)? {
                let request = serde_json::from_str(&stored.request)?;
                answered.push((request, serde_json::from_str(&stored.answer.unwrap_or_default())?));
            }
            Ok(answered)
        })
    }

    /// Withdraws what `tool` asked before a restart, except the request that it is about to repeat.
    pub fn withdraw_questions_but(&self, tool: &str, kept: &Request) -> Result<()> {
        self.sessions.store.write(|transaction| {
            for old in self.interactions(transaction)? {
                if old.tool == tool && !is_for(&old, kept) {
                    transaction.delete_interaction(&old.id)?;
                }
            }
            Ok(())
        })
    }

    pub(crate) fn interactions(&self, transaction: &Transaction) -> Result<Vec<StoredInteraction>> {
        let mut all = transaction.interactions(&self.lineage)?;
        all.retain(|it| it.session == *self.id);
        Ok(all)
    }
}

fn is_for(stored: &StoredInteraction, request: &Request) -> bool {
    serde_json::from_str::<Request>(&stored.request).is_ok_and(|it| it == *request)
}

impl Sessions {
    /// `id` may be left out where there is only one thing to answer.
    pub(crate) fn store_response(
        &self,
        transaction: &Transaction,
        session: &Session,
        id: Option<&str>,
        response: Response,
        (responder, by): (Responder, String),
    ) -> Result<()> {
        let mut open = transaction.interactions(&session.lineage())?;
        open.retain(|it| {
            it.answer.is_none() && it.session == *session.id && id.is_none_or(|id| id == it.id)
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
        if let Some(note) = response.steering_note() {
            let message = serde_json::to_string(&Event::message(by.clone(), note))?;
            transaction.add_to_inbox(&session.id, true, &message)?;
        }
        let mut answer = request.interpret(transaction, response, responder, &session.id)?;
        self.set_secrets_aside(session, &request, &mut answer)?;
        interaction.answer = Some(serde_json::to_string(&answer)?);
        transaction.save_interaction(interaction)?;
        Event::Answered { interaction_id: InteractionId::new(&interaction.id), by, answer }
            .append(transaction, &session.id)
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
