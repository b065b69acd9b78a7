//! What went wrong with a request, and whether waiting would help.

use std::{error::Error, time::Duration};

/// Money or a day's allowance has run out. Some providers give this the status of a rate limit.
pub(crate) const QUOTA_SIGNS: [&str; 10] = [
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
/// Some providers report a rate limit inside a stream, or under a status other than 429.
pub(crate) const RATE_LIMIT_SIGNS: [&str; 7] = [
    "usage limit",
    "rate limit",
    "rate_limit",
    "limit reached",
    "hit your limit",
    "quota exceeded",
    "exhausted your",
];

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("the key was refused ({0}); `cairn doctor` says where it comes from")]
    Key(String),
    #[error("{0}")]
    NoKey(String),
    #[error("the account's quota or credit is used up ({0})")]
    Quota(String),
    #[error("the prompt is too long for the model ({0}); set its context_window in the config")]
    TooLong(String),
    #[error("the model or the address is unknown there ({0}); `cairn doctor` checks both")]
    Unknown(String),
    #[error("the provider is busy or failing ({message}){}", wait.map_or(String::new(), |wait| format!("; it asks to wait {} s", wait.as_secs())))]
    Busy { message: String, wait: Option<Duration> },
    /// The stream was cut off, or had an event that cannot be read.
    #[error("{0}")]
    Broken(String),
    /// The model wrote something that its provider could not turn into a reply.
    #[error("the model wrote a malformed reply ({0})")]
    Malformed(String),
    #[error("cannot reach {address}: {cause}")]
    Unreachable { address: String, cause: String },
    #[error("the server was silent for {} s; idle_timeout in the config allows longer", .0.as_secs())]
    Silent(Duration),
    #[error("the model cannot see images ({0})")]
    Blind(String),
    /// Any of the other failures, where the provider puts it down to a rate limit.
    #[error(transparent)]
    RateLimited(Box<Failure>),
    #[error("{0}")]
    Other(String),
}

impl Failure {
    /// Whether an allowance is used up, so that only waiting or paying would help.
    pub fn is_usage_limit(&self) -> bool {
        matches!(self, Self::Quota(_) | Self::RateLimited(_))
    }

    /// Whether the same request may well succeed later.
    pub fn is_passing(&self) -> bool {
        matches!(
            self.kind(),
            Self::Busy { .. }
                | Self::Broken(_)
                | Self::Malformed(_)
                | Self::Unreachable { .. }
                | Self::Silent(_)
        )
    }

    pub fn is_too_long(&self) -> bool {
        matches!(self.kind(), Self::TooLong(_))
    }

    /// The failure inside [`Self::RateLimited`], or else this one.
    pub(crate) fn kind(&self) -> &Self {
        match self {
            Self::RateLimited(inner) => inner,
            other => other,
        }
    }
}

/// Whether an error's text says that an allowance is used up. Where there is a [`Failure`], use
/// [`Failure::is_usage_limit`].
pub fn is_usage_limit(message: &str) -> bool {
    let own_signs = ["quota or credit is used up", "(429"];
    [&own_signs[..], &RATE_LIMIT_SIGNS, &QUOTA_SIGNS].iter().any(|signs| has_sign(message, signs))
}

pub(crate) fn has_sign(text: &str, signs: &[&str]) -> bool {
    let lower = text.to_lowercase();
    signs.iter().any(|sign| lower.contains(sign))
}

pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source())
        .last()
        .unwrap_or(error)
        .to_string()
}
