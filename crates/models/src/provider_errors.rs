//! Turns a provider's error responses, and broken connections, into a [`Failure`].

use std::{error::Error, time::Duration};

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::{
    Failure, Provider,
    failure::{QUOTA_SIGNS, RATE_LIMIT_SIGNS, has_sign, root_cause},
};

const MAX_MESSAGE_BYTES: usize = 600;
const LENGTH_SIGNS: [&str; 7] = [
    "context_length_exceeded",
    "exceed_context_size",
    "prompt is too long",
    "maximum context length",
    "exceeds the maximum number of tokens",
    "context window",
    "request too large",
];
/// An error inside a stream has no status, so these words tell that it is worth a retry.
const BUSY_SIGNS: [&str; 5] =
    ["overloaded", "rate_limit", "server_error", "api_error", "unavailable"];

impl Provider {
    pub(crate) fn explain(&self, error: &genai::Error) -> Failure {
        let refusal = |status, headers: &HeaderMap, body: &str| {
            let failure = self.explain_refusal(status, headers, body);
            let is_limited =
                status == Some(429) || has_sign(&failure.to_string(), &RATE_LIMIT_SIGNS);
            if is_limited && !failure.is_usage_limit() {
                Failure::RateLimited(failure.into())
            } else {
                failure
            }
        };
        match error {
            genai::Error::HttpError { status, body, headers, .. } => {
                refusal(Some(status.as_u16()), headers, body)
            }
            genai::Error::ChatResponse { body, .. } => {
                refusal(None, &HeaderMap::new(), &body.to_string())
            }
            genai::Error::WebStream { error, .. } => self.explain_transport(&**error),
            genai::Error::StreamParse { serde_error, .. } => {
                refusal(None, &HeaderMap::new(), &serde_error.to_string())
            }
            other => Failure::Other(self.summarise(&other.to_string())),
        }
    }

    pub(crate) fn explain_transport(&self, error: &(dyn Error + 'static)) -> Failure {
        if let Some(inner) = error.downcast_ref::<genai::Error>() {
            return self.explain(inner);
        }
        let cause = self.summarise(&root_cause(error));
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
        let said = self.summarise(error["message"].as_str().or(error.as_str()).unwrap_or(body));
        let message = status.map_or(said.clone(), |status| format!("{status}: {said}"));
        let has = |signs: &[&str]| has_sign(body, signs);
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
                Failure::Busy { message, wait: retry_after(headers, error) }
            }
            None if has(&BUSY_SIGNS) => Failure::Busy { message, wait: None },
            _ => Failure::Other(format!("the provider reported an error ({message})")),
        }
    }

    /// Shortens `text` to one line without the key, since providers quote a key that they refuse.
    fn summarise(&self, text: &str) -> String {
        let text = self.without_key(text).split_whitespace().collect::<Vec<_>>().join(" ");
        text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned()
    }
}

/// `Retry-After` is seconds or a date. Gemini puts the delay in the body.
fn retry_after(headers: &HeaderMap, error: &Value) -> Option<Duration> {
    let in_body =
        error["details"].as_array().into_iter().flatten().find_map(|it| it["retryDelay"].as_str());
    let text = headers.get("retry-after").and_then(|value| value.to_str().ok()).or(in_body)?;
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(date.duration_since(jiff::Timestamp::now()).as_secs_f64().max(0.0))
    };
    Duration::try_from_secs_f64(text.trim_end_matches('s').parse().ok().or_else(until_date)?).ok()
}
