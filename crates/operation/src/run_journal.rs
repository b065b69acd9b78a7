//! What the steps of a workflow's run have given so far, so that it can resume after a crash.

use std::sync::Arc;

use cairn_sessions::{RunId, SessionId};
use cairn_store::Store;
use serde::{Serialize, de::DeserializeOwned};

use crate::Result;

#[derive(Clone)]
pub struct RunJournal {
    pub store: Arc<Store>,
    session: SessionId,
    run: RunId,
}

impl RunJournal {
    pub fn new(store: Arc<Store>, session: SessionId, run: RunId) -> Self {
        Self { store, session, run }
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let stored = self.store.read(|tx| tx.run_entry(&self.session, &self.run, key))?;
        Ok(stored.map(|it| serde_json::from_str(&it)).transpose()?)
    }

    /// What this run or any other has stored last under `key`.
    pub fn latest_of_any_run<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let stored = self.store.read(|tx| tx.latest_run_entry(key))?;
        Ok(stored.map(|it| serde_json::from_str(&it)).transpose()?)
    }

    pub fn put(&self, key: &str, value: &impl Serialize) -> Result<()> {
        let value = serde_json::to_string(value)?;
        Ok(self.store.write(|tx| tx.save_run_entry(&self.session, &self.run, key, &value))?)
    }

    /// What was stored under `key` before, or else what `make` gives, which is stored now.
    pub fn once<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(stored) = self.get(key)? {
            return Ok(stored);
        }
        let value = make()?;
        self.put(key, &value)?;
        Ok(value)
    }

    pub fn put_durably(&self, key: &str, value: &impl Serialize) -> Result<()> {
        let value = serde_json::to_string(value)?;
        Ok(self
            .store
            .write_durably(|tx| tx.save_run_entry(&self.session, &self.run, key, &value))?)
    }
}
