//! Beside the shell, the tools that only sessions have.

use std::collections::BTreeSet;

use cairn_models::{Address, Fetched};
use cairn_sessions::{Answer, Question, Request};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::oracle_send::{Asked, OracleSend};
use crate::{
    Authority, CallContext, Effect, Error, Operation, Result,
    operation::{Audience, Tool},
    sessions::{
        active_session,
        permits::{ask_and_wait, get_approval},
    },
    worded::Worded,
};

const MAX_QUESTIONS: usize = 10;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct AskUser {
    questions: Vec<Question>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct AskOracle(OracleSend);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct WebFetch {
    url: String,
}

impl Tool for AskUser {
    const EFFECT: Effect = Effect::Additive;
    const AUDIENCE: Audience = Audience::Sessions;
}

impl Operation for AskUser {
    const NAME: &'static str = "ask_user";
    const DESCRIPTION: &'static str = include_str!("../../descriptions/ask_user.md");
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = Worded;

    fn run(self, cx: &CallContext) -> Result<Worded> {
        let answer =
            ask_and_wait(cx, Self::NAME, &Request::Questions { questions: self.checked()? })?;
        let Answer::Answers(answers) = &answer else {
            return Err(Error::Refused("nobody answered".into()));
        };
        Ok(Worded { text: format!("{answer}\n"), json: json!({ "answers": answers }) })
    }
}

impl AskUser {
    /// Each with an id of its own.
    pub(crate) fn checked(self) -> Result<Vec<Question>> {
        let Self { mut questions } = self;
        for (number, question) in
            (1..).zip(&mut questions).filter(|(_, it)| it.id.trim().is_empty())
        {
            question.id = format!("q{number}");
        }
        let ids: BTreeSet<&str> = questions
            .iter()
            .filter(|it| !it.question.trim().is_empty())
            .map(|it| it.id.as_str())
            .collect();
        if ids.len() != questions.len() || !(1..=MAX_QUESTIONS).contains(&ids.len()) {
            return Err(Error::bad_call(format!(
                "give 1 to {MAX_QUESTIONS} questions, none empty, each with an id of its own"
            )));
        }
        Ok(questions)
    }
}

impl Tool for AskOracle {
    const EFFECT: Effect = OracleSend::EFFECT;
    const USES_MODELS: bool = true;
    const AUDIENCE: Audience = Audience::Sessions;

    fn has_failed(reply: &Asked) -> bool {
        OracleSend::has_failed(reply)
    }
}

impl Operation for AskOracle {
    const NAME: &'static str = "ask_oracle";
    const DESCRIPTION: &'static str = OracleSend::DESCRIPTION;
    const AUTHORITY: Authority = OracleSend::AUTHORITY;
    type Reply = Asked;

    fn authority(&self) -> Authority {
        self.0.authority()
    }

    fn run(self, cx: &CallContext) -> Result<Asked> {
        self.0.run(cx)
    }
}

impl Tool for WebFetch {
    const EFFECT: Effect = Effect::Additive;
    const AUDIENCE: Audience = Audience::BuiltInAgent;
}

impl Operation for WebFetch {
    const NAME: &'static str = "web_fetch";
    const DESCRIPTION: &'static str = include_str!("../../descriptions/web_fetch.md");
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = Worded;

    fn run(self, cx: &CallContext) -> Result<Worded> {
        let (address, run) =
            (Address::parse(&self.url).map_err(Error::bad_call)?, &active_session(cx)?.run);
        let host = address.host();
        if !run.session()?.allowed_hosts.contains(&host) {
            get_approval(
                cx,
                Self::NAME,
                Request::Host { host: host.clone(), url: address.to_string() },
            )?;
            run.change(|session| session.allowed_hosts.push(host));
        }
        let fetched = address.fetch(&|| cx.cancellation.check().is_err());
        let text = match fetched
            .map_err(|problem| Error::Refused(format!("cannot fetch {address}: {problem}")))?
        {
            Fetched::Page(text) => cairn_repo::redact(&text).0.into_owned(),
            Fetched::Elsewhere(url) => {
                format!("It redirects to another host. To follow, fetch {url}\n")
            }
        };
        Ok(Worded { json: json!({ "text": text }), text })
    }
}
