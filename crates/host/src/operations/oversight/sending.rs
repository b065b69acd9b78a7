//! Sends another session a message, an answer or a request to compact.

use cairn_operation::{Environment, Error, Result, config::config_of};
use cairn_repo::hex;
use cairn_sessions::{
    Authorization, Cause, Event, Input, OVERSEER_SENDER, OverseerRequest, Responder, Response,
    Session,
};
use sha2::{Digest, Sha256};

use super::{OverseerCall, reply::OverseerReply};
use crate::{
    sessions::{active::in_context_of, messages::checked_text, turn::start_for},
    state::{active_session, hooks},
};

const MAX_KEY_BYTES: usize = 200;

impl OverseerCall<'_> {
    /// With no `key`, the same message counts as a repeat until the target has next been idle.
    pub(super) fn send(
        &self,
        authorization: &Authorization,
        text: &str,
        steers: bool,
        key: Option<&str>,
    ) -> Result<&'static str> {
        check_key(key)?;
        let (cx, target) = (self.cx, &authorization.target);
        let config = config_of(cx, target)?;
        let input = in_context_of(cx, target, |target_cx| {
            match hooks(cx)?.workflows.assignment_in(target_cx, &config, text)? {
                Some(assignment) => {
                    hooks(cx)?.workflows.run_within(target_cx, target, &config, assignment)
                }
                None => Ok(Input::Message {
                    from: self.sender(),
                    text: checked_text(&config, text)?,
                    steers,
                }),
            }
        })?;
        let gone = || Error::Refused(format!("the folder of session {} is gone", target.id));
        let digest = Sha256::digest(format!("{} {text}", target.id));
        let digest = hex(&digest[..16]);
        let key = key.map_or(format!("{digest} {}", target.rests), |key| format!("send {key}"));
        let was_running = self.sessions.run_of(&target.id).is_some();
        match self.deliver(authorization, target, input.ok_or_else(gone)?, Some((key, digest))) {
            Err(Error::Session(cairn_sessions::Error::AlreadySent { is_same: true })) => {
                self.note(None, Some("a repeat, which was not sent again".to_owned()))?;
                Ok("That message was sent before, so it was not sent again.")
            }
            sent if was_running && !steers => {
                sent.map(|()| "Queued: it is read when the running turn ends.")
            }
            sent => sent.map(|()| "Sent."),
        }
    }

    pub(super) fn respond(
        &self,
        authorization: &Authorization,
        id: Option<&str>,
        response: Response,
    ) -> Result<OverseerReply> {
        let target = &authorization.target.id;
        let summaries =
            self.sessions.summaries(&self.own.id, std::slice::from_ref(target), false)?;
        let open = summaries.iter().flat_map(|it| &it.report.interactions);
        let open: Vec<_> =
            open.filter(|it| id.is_none_or(|id| id == it.interaction_id.as_str())).collect();
        let asked = match open[..] {
            [one] => one,
            [] => return Err(cairn_sessions::Error::NotAsked(target.clone()).into()),
            _ => {
                let ids: Vec<&str> = open.iter().map(|it| it.interaction_id.as_str()).collect();
                return Err(cairn_sessions::Error::WhichInteraction(ids.join(", ")).into());
            }
        };
        let answer: Vec<&str> =
            response.text.iter().chain(response.answers.values()).map(String::as_str).collect();
        let detail = format!("{:?} to: {}", answer.join("; "), asked.request);
        self.note(None, Some(cairn_repo::redact(&detail).0.into_owned()))?;
        let input = Input::Response {
            interaction_id: Some(asked.interaction_id.to_string()),
            response,
            responder: Responder::Overseer,
            by: self.sender(),
        };
        self.deliver(authorization, &self.sessions.get(&asked.session_id)?, input, None)?;
        // The user watches the overseer, and would otherwise not see what it has allowed.
        let text = format!("{} was answered {detail}", asked.whence());
        active_session(self.cx)?.run.record(Event::Notice { text });
        self.reply_about("Answered.", target)
    }

    pub(super) fn compact(&self, authorization: &Authorization) -> Result<OverseerReply> {
        self.deliver(authorization, &authorization.target, Input::Compact, None)?;
        self.reply_about("It is being compacted.", &authorization.target.id)
    }

    /// `to` is the authorization's target, or a child of it.
    fn deliver(
        &self,
        authorization: &Authorization,
        to: &Session,
        input: Input,
        receipt: Option<(String, String)>,
    ) -> Result<()> {
        let engine = &self.cx.connection.engine;
        // `--yes` holds only for the sessions that the overseer starts.
        let approves_commands = engine.environment.approves_commands && authorization.is_for_lane();
        let engine = engine
            .with_environment(Environment { approves_commands, ..engine.environment.clone() });
        let cause = Cause::Overseer(OverseerRequest::new(&self.own, authorization, receipt));
        let start = start_for(&engine, to, &config_of(self.cx, to)?.file.limits, cause);
        Ok(self.sessions.deliver(&to.id, input, start)?)
    }

    fn sender(&self) -> String {
        format!("{OVERSEER_SENDER} {}", self.own.id)
    }
}

pub(super) fn check_key(key: Option<&str>) -> Result<()> {
    if key.is_some_and(|it| it.len() > MAX_KEY_BYTES) {
        Err(Error::bad_call(format!("an idempotency_key may have at most {MAX_KEY_BYTES} bytes")))
    } else {
        Ok(())
    }
}
