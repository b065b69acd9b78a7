//! The tokens in addresses, and the passes that they are exchanged for. Only hashes are kept.
//!
//! A browser sends a cookie to every port of a host, so any server on loopback may get Cairn's. A
//! pass therefore has two halves: the cookie, and a key in the page's own addresses and storage.

use std::{collections::BTreeMap, path::PathBuf, sync::Mutex};

use cairn_operation::ids::random_id;
use cairn_repo::locked;
use cairn_sessions::now;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{DaemonDir, Result};

pub(super) const PASS_SECONDS: i64 = 30 * 24 * 3600;
const TOKEN_SECONDS: i64 = 3600;
/// Twice as many digits, which is this many for each half of a pass.
const SECRET_BYTES: usize = 32;
const FILE: &str = "browsers.json";

pub(crate) struct Passes {
    daemon_dir: DaemonDir,
    tokens: Mutex<Secrets>,
    kept: Mutex<Kept>,
}

/// What lets an open page go on with the next engine. If it is lost, the user runs `cairn ui` again.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Kept {
    passes: Secrets,
    folder: PathBuf,
    port: Option<u16>,
}

/// When each expires, by its hash.
#[derive(Default, Serialize, Deserialize)]
struct Secrets(BTreeMap<String, i64>);

impl Passes {
    pub(super) fn open(daemon_dir: &DaemonDir) -> Self {
        let kept = daemon_dir.read::<Kept>(FILE).unwrap_or_default().into();
        Self { daemon_dir: daemon_dir.clone(), tokens: Mutex::default(), kept }
    }

    /// Gives a token.
    pub(super) fn invite(&self, folder: PathBuf, port: Option<u16>) -> Result<String> {
        self.change(|kept| {
            (kept.folder, kept.port) = (folder, port);
            locked(&self.tokens).issue(TOKEN_SECONDS)
        })
    }

    /// Gives a pass's cookie and key, for a token that is valid and has not been used.
    pub(super) fn exchange(&self, token: &str) -> Result<Option<(String, String)>> {
        let expiry = locked(&self.tokens).0.remove(&hash(token));
        let issue = |_| {
            let mut cookie = self.change(|kept| kept.passes.issue(PASS_SECONDS))?;
            let key = cookie.split_off(SECRET_BYTES);
            Ok((cookie, key))
        };
        expiry.filter(|it| *it > now()).map(issue).transpose()
    }

    pub(super) fn is_valid(&self, cookie: &str, key: &str) -> bool {
        let expiry = locked(&self.kept).passes.0.get(&hash(&format!("{cookie}{key}"))).copied();
        key.len() == SECRET_BYTES && expiry.is_some_and(|it| it > now())
    }

    pub(super) fn revoke_all(&self) -> Result<()> {
        *locked(&self.tokens) = Secrets::default();
        self.change(|kept| {
            *kept = Kept::default();
            Ok(())
        })
    }

    pub(super) fn has_any(&self) -> bool {
        !locked(&self.kept).passes.0.is_empty()
    }

    /// Of the latest invitation.
    pub(super) fn folder(&self) -> PathBuf {
        locked(&self.kept).folder.clone()
    }

    /// Likewise.
    pub(crate) fn port(&self) -> Option<u16> {
        locked(&self.kept).port
    }

    fn change<T>(&self, change: impl FnOnce(&mut Kept) -> Result<T>) -> Result<T> {
        let mut kept = locked(&self.kept);
        let outcome = change(&mut kept)?;
        Ok(self.daemon_dir.write(FILE, &*kept).map(|()| outcome)?)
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
    Sha256::digest(secret).iter().map(|byte| format!("{byte:02x}")).collect()
}
