//! The bearer tokens by which HTTP clients are known.

use cairn_operation::{
    Authority, CallContext, Error, Operation, Result, clock::ago, ids::random_id,
};
use cairn_sessions::now;
use cairn_store::Token;
use serde::{Deserialize, Serialize};

const MAX_NAME_BYTES: usize = 60;

/// Makes a token for one client, and returns its secret.
#[derive(Deserialize)]
pub struct IssueToken {
    pub name: String,
    pub is_read_only: bool,
}

/// Lists the tokens, without their secrets.
pub struct ListTokens;

/// Ends a token, from its next request on.
#[derive(Deserialize)]
pub struct RevokeToken {
    pub name: String,
}

#[derive(Serialize)]
pub struct ListedToken {
    pub name: String,
    pub read_only: bool,
    /// In seconds since 1970.
    pub issued_at: i64,
    #[serde(skip)]
    pub age: String,
}

impl Operation for IssueToken {
    const NAME: &'static str = "mcp token issue";
    const AUTHORITY: Authority = Authority::User;
    type Reply = String;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let Self { name, is_read_only } = self;
        let is_plain = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.');
        if name.is_empty() || name.len() > MAX_NAME_BYTES || !name.chars().all(is_plain) {
            return Err(Error::bad_call(format!(
                "a token's name has up to {MAX_NAME_BYTES} letters, digits, dots, dashes or underscores"
            )));
        }
        let token = Token { name, is_read_only, made_at: now() };
        let secret = format!("cairn_{}", random_id(32)?);
        let is_added = cx.store()?.write_durably(|tx| tx.add_token(&token, &secret))?;
        if is_added { Ok(secret) } else { Err(Error::TokenExists(token.name)) }
    }
}

impl Operation for ListTokens {
    const NAME: &'static str = "mcp token list";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Vec<ListedToken>;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let summarize = |Token { name, is_read_only, made_at }| ListedToken {
            name,
            read_only: is_read_only,
            issued_at: made_at,
            age: ago(made_at),
        };
        Ok(cx.store()?.read(|tx| tx.tokens())?.into_iter().map(summarize).collect())
    }
}

impl Operation for RevokeToken {
    const NAME: &'static str = "mcp token revoke";
    const AUTHORITY: Authority = Authority::User;
    type Reply = ();

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let is_deleted = cx.store()?.write_durably(|tx| tx.delete_token(&self.name))?;
        if is_deleted { Ok(()) } else { Err(Error::NoToken(self.name)) }
    }
}
