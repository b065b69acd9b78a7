//! Bearer tokens. Only the hash of a secret is stored.

use rusqlite::{Row, params};
use sha2::{Digest, Sha256};

use crate::{Result, Transaction};

#[derive(Clone, Debug)]
pub struct Token {
    pub name: String,
    pub is_read_only: bool,
    pub made_at: i64,
}

impl Transaction<'_> {
    /// Returns false if the name is taken.
    pub fn add_token(&self, token: &Token, secret: &str) -> Result<bool> {
        let values = params![token.name, hash(secret), token.is_read_only, token.made_at];
        Ok(self.execute("INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, ?)", values)? > 0)
    }

    pub fn token_for(&self, secret: &str) -> Result<Option<Token>> {
        self.one("SELECT * FROM tokens WHERE hash = ?", [hash(secret)], read_token)
    }

    pub fn tokens(&self) -> Result<Vec<Token>> {
        self.all("SELECT * FROM tokens ORDER BY name", [], read_token)
    }

    /// Returns false if no token has that name.
    pub fn delete_token(&self, name: &str) -> Result<bool> {
        Ok(self.execute("DELETE FROM tokens WHERE name = ?", [name])? > 0)
    }
}

fn hash(secret: &str) -> Vec<u8> {
    Sha256::digest(secret).to_vec()
}

fn read_token(row: &Row) -> rusqlite::Result<Token> {
    Ok(Token {
        name: row.get("name")?,
        is_read_only: row.get("is_read_only")?,
        made_at: row.get("made_at")?,
    })
}
