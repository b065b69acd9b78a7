//! The `web_fetch` tool.

use cairn_models::{Address, Fetched};
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Error, Operation, Result, TextReply, Tool,
};
use cairn_sessions::Request;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{sessions::questions::get_approval, state::active_session};

#[derive(Deserialize, JsonSchema)]
pub struct WebFetch {
    url: String,
}

#[derive(Serialize)]
pub struct FetchedPage {
    text: String,
}

impl Tool for WebFetch {
    const DESCRIPTION: &'static str = include_str!("../../descriptions/web_fetch.md");
    const EFFECT: Effect = Effect::Additive;
    const AUDIENCE: Audience = Audience::BuiltInAgent;
}

impl Operation for WebFetch {
    const NAME: &'static str = "web_fetch";
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = TextReply<FetchedPage>;

    fn run(self, cx: &CallContext) -> Result<TextReply<FetchedPage>> {
        let address = Address::parse(&self.url).map_err(Error::bad_call)?;
        let run = &active_session(cx)?.run;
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
        Ok(TextReply::new(text.clone(), FetchedPage { text }))
    }
}
