//! What went wrong with a request, and whether waiting would help.

use std::{error::Error, time::Duration};

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::Provider;

const MAX_MESSAGE_BYTES: usize = 600;
/// Money or a day's allowance has run out. Some providers give this the status of a rate limit.
const QUOTA_SIGNS: [&str; 10] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "credit balance is too low",
    "billing_error",
    "spend_limit",
    "usage_limit",
    "specified api usage limits",
    "quota_exceeded",
    "perday",
    "limit: 0",
];
const LENGTH_SIGNS: [&str; 7] = [
    "context_length_exceeded",
    "exceed_context_size",
    "prompt is too long",
    "maximum context length",
    "exceeds the maximum number of tokens",
    "context window",
    "request too large",
];
/// For errors inside a stream, which have no status.
const BUSY_SIGNS: [&str; 5] =
    ["overloaded", "rate_limit", "server_error", "api_error", "unavailable"];

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("the key was refused ({0}); `cairn doctor` says where it comes from")]
    Key(String),
    #[error("the account's quota or credit is used up ({0})")]
    Quota(String),
    #[error("the prompt is too long for the model ({0}); set its context_window in the config")]
    TooLong(String),
    #[error("the model or the address is unknown there ({0}); `cairn doctor` checks both")]
    Unknown(String),
    #[error("the provider is busy or failing ({message}){}", wait.map_or(String::new(), |wait| format!("; it asks to wait {} s", wait.as_secs())))]
    Busy { message: String, wait: Option<Duration> },
    #[error("cannot reach {address}: {cause}")]
    Unreachable { address: String, cause: String },
    #[error("the server was silent for {} s; idle_timeout in the config allows longer", .0.as_secs())]
    Silent(Duration),
    #[error("{0}")]
    Other(String),
}

/// Whether the words of a failure, a provider's or an outside agent's, say that an allowance is
/// used up. Then waiting or paying would help, and nothing else.
pub fn is_usage_limit(message: &str) -> bool {
    let signs = [
        "quota or credit is used up",
        "(429",
        "usage limit",
        "rate limit",
        "rate_limit",
        "limit reached",
        "hit your limit",
        "quota exceeded",
        "exhausted your",
    ];
    let lower = message.to_lowercase();
    signs.iter().chain(&QUOTA_SIGNS).any(|sign| lower.contains(sign))
}

impl Provider {
    pub(crate) fn explain(&self, error: &genai::Error) -> Failure {
        match error {
            genai::Error::HttpError { status, body, headers, .. } => {
                self.explain_refusal(Some(status.as_u16()), headers, body)
            }
            genai::Error::ChatResponse { body, .. } => {
                self.explain_refusal(None, &HeaderMap::new(), &body.to_string())
            }
            genai::Error::WebStream { error, .. } => self.explain_transport(&**error),
            genai::Error::StreamParse { serde_error, .. } => {
                self.explain_refusal(None, &HeaderMap::new(), &serde_error.to_string())
            }
            other => Failure::Other(self.brief(&other.to_string())),
        }
    }

    pub(crate) fn explain_transport(&self, error: &(dyn Error + 'static)) -> Failure {
        if let Some(inner) = error.downcast_ref::<genai::Error>() {
            return self.explain(inner);
        }
        let cause = self.brief(&innermost(error));
        match error.downcast_ref::<reqwest::Error>() {
            _ if error.is::<genai::webc::StreamTimeout>() => Failure::Silent(self.idle_timeout),
            Some(error) if error.is_connect() || error.is_timeout() => {
                Failure::Unreachable { address: self.address().into(), cause }
            }
            _ => Failure::Busy { message: format!("the connection broke: {cause}"), wait: None },
        }
    }

    pub(crate) fn explain_refusal(
        &self,
        status: Option<u16>,
        headers: &HeaderMap,
        body: &str,
    ) -> Failure {
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        let parsed = parsed.get(0).unwrap_or(&parsed);
        let error = parsed.get("error").unwrap_or(parsed);
        let said = self.brief(error["message"].as_str().or(error.as_str()).unwrap_or(body));
        let message = status.map_or(said.clone(), |status| format!("{status}: {said}"));
        let lower = body.to_lowercase();
        let has = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
        match status.or(error["code"].as_u64().and_then(|code| code.try_into().ok())) {
            Some(402) => Failure::Quota(message),
            _ if has(&QUOTA_SIGNS) => Failure::Quota(message),
            Some(413) => Failure::TooLong(message),
            _ if has(&LENGTH_SIGNS) => Failure::TooLong(message),
            Some(401 | 403) => Failure::Key(message),
            _ if has(&["api_key_invalid"]) => Failure::Key(message),
            Some(404) => Failure::Unknown(message),
            Some(300..=399) => Failure::Other(format!(
                "the server redirects ({message}); put its new address in base_url"
            )),
            Some(408 | 409 | 429 | 500..) => {
                Failure::Busy { message, wait: asked_wait(headers, error) }
            }
            None if has(&BUSY_SIGNS) => Failure::Busy { message, wait: None },
            _ => Failure::Other(format!("the provider reported an error ({message})")),
        }
    }

    /// One line, with no key in it: providers quote a key that they refuse.
    fn brief(&self, text: &str) -> String {
        let text = self.without_key(text).split_whitespace().collect::<Vec<_>>().join(" ");
        text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned()
    }
}

pub(crate) fn innermost(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source())
        .last()
        .unwrap_or(error)
        .to_string()
}

/// `Retry-After` is seconds or a date. Gemini says it in the body.
fn asked_wait(headers: &HeaderMap, error: &Value) -> Option<Duration> {
    let in_body =
        error["details"].as_array().into_iter().flatten().find_map(|it| it["retryDelay"].as_str());
    let text = headers.get("retry-after").and_then(|value| value.to_str().ok()).or(in_body)?;
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(date.duration_since(jiff::Timestamp::now()).as_secs_f64().max(0.0))
    };
    Duration::try_from_secs_f64(text.trim_end_matches('s').parse().ok().or_else(until_date)?).ok()
}
