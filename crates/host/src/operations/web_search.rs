//! The `web_search` tool.

use cairn_models::{End, Response};
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Error, Operation, Result, TextReply, Tool,
    config::config_here,
    reply::Summary,
    spending::{Spent, charge_session},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{sessions::messages::checked_text, state::active_session};

#[derive(Deserialize, JsonSchema)]
pub struct WebSearch {
    query: String,
}

impl Tool for WebSearch {
    const DESCRIPTION: &'static str = include_str!("../../descriptions/web_search.md");
    const EFFECT: Effect = Effect::Additive;
    const AUDIENCE: Audience = Audience::BuiltInAgent;
    const USES_MODELS: bool = true;
}

impl Operation for WebSearch {
    const NAME: &'static str = "web_search";
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = TextReply<Summary>;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let (active, config) = (active_session(cx)?, config_here(cx)?);
        if !config.file.web_search.enabled {
            return Err(Error::Refused(
                "web search is off; the user can set `web_search.enabled` in the config".into(),
            ));
        } else if !active.may_reach_out() {
            return Err(Error::Refused("this step does without the web".into()));
        }
        let model = config.search_model(&active.run.session()?.model).map_err(Error::Refused)?;
        let remote = model.remote().expect("a model that can search is remote");
        let query = active.without_secrets(&checked_text(&config, &self.query)?);
        let Response { reply, usage, end } =
            remote.search(&query, &|| cx.cancellation.check().is_err());
        charge_session(cx, Spent::on(&model, usage));
        cx.cancellation.check()?;
        let text = match end {
            End::Failed(failure) => {
                return Err(Error::Refused(format!("the search failed: {failure}")));
            }
            End::Incomplete(why) => {
                format!("{}\n[The answer stopped short: {why}]", reply.text.trim_end())
            }
            End::Done | End::Cancelled => reply.text,
        };
        Ok(TextReply::saying(cairn_repo::redact(text.trim()).0.into_owned()))
    }
}
