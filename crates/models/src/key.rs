//! API keys, and where a provider gets its own.

use std::sync::Arc;

/// A shorter key is a placeholder for a local server, such as `none`, and may be an ordinary word.
const MIN_SECRET_BYTES: usize = 12;

/// An API key, which can be neither printed nor serialised.
#[derive(Clone, PartialEq, Eq)]
pub struct Key(pub(crate) String);

#[derive(Clone, Default)]
pub enum Credential {
    #[default]
    None,
    Fixed(Key),
    Expiring(Arc<dyn ExpiringKey>),
}

/// A key that may not last as long as a session, such as a cloud's access token.
pub trait ExpiringKey: Send + Sync {
    /// `refused` is a key that the provider no longer takes. The error says how to fix the set-up.
    fn get(&self, refused: Option<&Key>, is_cancelled: &dyn Fn() -> bool) -> Result<Key, String>;
}

impl Key {
    /// Returns `None` if an HTTP header could not carry `text`.
    pub fn new(text: &str) -> Option<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        (!text.is_empty() && text.chars().all(|c| c.is_ascii_graphic()))
            .then(|| Self(text.to_owned()))
    }

    /// The key's text, for a client that sends it.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// How many bytes at the end of `text` could be the start of this key.
    pub fn partial_match_len(&self, text: &str) -> usize {
        (1..self.0.len()).rfind(|length| text.ends_with(&self.0[..*length])).unwrap_or(0)
    }

    pub fn remove_from(&self, text: &str) -> String {
        self.secret().map_or_else(|| text.to_owned(), |key| text.replace(key, "[REDACTED]"))
    }

    /// The key's text, for code that redacts it. A placeholder gives `None`.
    pub fn secret(&self) -> Option<&str> {
        (self.0.len() >= MIN_SECRET_BYTES).then_some(&self.0)
    }
}

impl Credential {
    pub(crate) fn key(
        &self,
        refused: Option<&Key>,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Option<Key>, String> {
        match self {
            Self::None => Ok(None),
            Self::Fixed(key) => Ok(Some(key.clone())),
            Self::Expiring(source) => source.get(refused, is_cancelled).map(Some),
        }
    }
}
