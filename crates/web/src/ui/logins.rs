//! One-time sign-in tokens, and the logins that they are exchanged for. Only hashes are kept.
//!
//! A browser sends a cookie to every port of a host, so any server on loopback may get Cairn's. A
//! login therefore has two halves: the cookie, and a key in the page's own addresses and storage.

use std::{collections::BTreeMap, path::PathBuf, sync::Mutex};

use cairn_operation::ids::random_id;
use cairn_repo::{hex, locked};
use cairn_sessions::now;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{DaemonDir, Result};

pub(super) const LOGIN_SECONDS: i64 = 30 * 24 * 3600;
const TOKEN_SECONDS: i64 = 3600;
/// A secret has twice as many hexadecimal digits, so each half of a login has this many.
const SECRET_BYTES: usize = 32;
const FILE: &str = "browsers.json";

pub(crate) struct Logins {
    daemon_dir: DaemonDir,
    tokens: Mutex<Secrets>,
    stored: Mutex<Stored>,
}

/// Lets an open page go on with the next engine. If the file is lost, the user runs `cairn ui` again.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    #[serde(rename = "passes")]
    logins: Secrets,
    folder: PathBuf,
    port: Option<u16>,
}

/// The time at which each secret expires, by its hash.
#[derive(Default, Serialize, Deserialize)]
struct Secrets(BTreeMap<String, i64>);

impl Logins {
    pub(super) fn open(daemon_dir: &DaemonDir) -> Self {
        let stored = daemon_dir.read::<Stored>(FILE).unwrap_or_default().into();
        Self { daemon_dir: daemon_dir.clone(), tokens: Mutex::default(), stored }
    }

    pub(super) fn issue_token(&self, folder: PathBuf, port: Option<u16>) -> Result<String> {
        self.change(|stored| {
            stored.folder = folder;
            stored.port = port;
            locked(&self.tokens).issue(TOKEN_SECONDS)
        })
    }

    /// Returns a new login's cookie and key, for a token that is valid and has not been used.
    pub(super) fn exchange(&self, token: &str) -> Result<Option<(String, String)>> {
        let expiry = locked(&self.tokens).0.remove(&hash(token));
        if expiry.is_none_or(|it| it <= now()) {
            return Ok(None);
        }
        let mut cookie = self.change(|stored| stored.logins.issue(LOGIN_SECONDS))?;
        let key = cookie.split_off(SECRET_BYTES);
        Ok(Some((cookie, key)))
    }

    pub(super) fn is_valid(&self, cookie: &str, key: &str) -> bool {
        let expiry = locked(&self.stored).logins.0.get(&hash(&format!("{cookie}{key}"))).copied();
        key.len() == SECRET_BYTES && expiry.is_some_and(|it| it > now())
    }

    pub(super) fn revoke_all(&self) -> Result<()> {
        *locked(&self.tokens) = Secrets::default();
        self.change(|stored| {
            *stored = Stored::default();
            Ok(())
        })
    }

    pub(super) fn has_any(&self) -> bool {
        !locked(&self.stored).logins.0.is_empty()
    }

    /// The folder of the latest `cairn ui`.
    pub(super) fn folder(&self) -> PathBuf {
        locked(&self.stored).folder.clone()
    }

    /// The port that the latest `cairn ui` asked for.
    pub(crate) fn port(&self) -> Option<u16> {
        locked(&self.stored).port
    }

    fn change<T>(&self, change: impl FnOnce(&mut Stored) -> Result<T>) -> Result<T> {
        let mut stored = locked(&self.stored);
        let outcome = change(&mut stored)?;
        Ok(self.daemon_dir.write(FILE, &*stored).map(|()| outcome)?)
    }
}

impl Secrets {
    fn issue(&mut self, seconds: i64) -> Result<String> {
        let secret = random_id(SECRET_BYTES)?;
        self.0.retain(|_, expiry| *expiry > now());
        self.0.insert(hash(&secret), now() + seconds);
        Ok(secret)
    }
}

fn hash(secret: &str) -> String {
    hex(&Sha256::digest(secret))
}
