//! Steps that check what an agent says against the files.

use std::path::Path;

use cairn_host::sessions::access::calling_session;
use cairn_operation::{
    Audience, Authority, CallContext, Effect, Error, Operation, Result, TextReply, Tool,
};
use cairn_repo::{Access, Roots, hex};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A quote may be this far from the line that is given for it.
const NEAR_LINES: usize = 3;
const MIN_QUOTE_BYTES: usize = 4;

#[derive(Deserialize, JsonSchema)]
pub struct VerifyQuotes {
    #[serde(default)]
    quotes: Vec<Quote>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Quote {
    path: String,
    line: usize,
    quote: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Fingerprint {
    #[serde(default)]
    paths: Vec<String>,
}

#[derive(Serialize)]
pub struct VerifiedQuotes {
    verified: bool,
    found: Vec<Quote>,
}

#[derive(Serialize)]
pub struct FilesHash {
    hash: String,
    missing: Vec<String>,
}

impl Tool for VerifyQuotes {
    const DESCRIPTION: &'static str = "Looks each quote up at its path and line. It gives those `found`, and is `verified` if there are some and all are.";
    const EFFECT: Effect = Effect::ReadOnly;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for VerifyQuotes {
    const NAME: &'static str = "verify_quotes";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = TextReply<VerifiedQuotes>;

    fn run(self, cx: &CallContext) -> Result<TextReply<VerifiedQuotes>> {
        let artifacts = calling_session(cx)?
            .and_then(|it| it.workflow)
            .map(|it| it.artifacts)
            .unwrap_or_default();
        let mut found = Vec::new();
        let mut faults = Vec::new();
        for quote in self.quotes {
            match quote.locate(cx.roots()?, &artifacts) {
                Ok(line) => found.push(Quote { line, ..quote }),
                Err(why) => faults.push(format!(
                    "The evidence at {}:{} does not hold: {why}.",
                    quote.path, quote.line
                )),
            }
        }
        if found.is_empty() && faults.is_empty() {
            faults.push("No line was given as evidence.".to_owned());
        }
        Ok(TextReply::new(faults.join("\n"), VerifiedQuotes { verified: faults.is_empty(), found }))
    }
}

impl Quote {
    /// Returns the line on which the quote really starts. Whitespace makes no difference.
    fn locate(&self, roots: &Roots, artifacts: &[String]) -> std::result::Result<usize, String> {
        let path = roots.resolve(Path::new(&self.path)).map_err(|it| it.to_string())?;
        if artifacts.contains(&path.to_string()) {
            return Err("the run wrote that file itself".into());
        }
        let text = roots.read(&path, Access::Named).map_err(|it| it.to_string())?.text;
        let bare = |text: &str| text.split_whitespace().collect::<String>();
        let lines: Vec<String> = text.lines().map(bare).collect();
        let quote = bare(&self.quote);
        let length = self.quote.trim().lines().count();
        let starts_at = |line: &usize| {
            lines.iter().skip(line - 1).take(length).cloned().collect::<String>().contains(&quote)
        };
        let near =
            self.line.saturating_sub(NEAR_LINES).max(1)..=self.line.saturating_add(NEAR_LINES);
        match near.filter(starts_at).min_by_key(|line| line.abs_diff(self.line)) {
            Some(line) if quote.len() >= MIN_QUOTE_BYTES => Ok(line),
            _ => Err("that code is not on that line".into()),
        }
    }
}

impl Tool for Fingerprint {
    const DESCRIPTION: &'static str = "Gives a `hash` that changes with any of these files or folders, and those that are `missing`.";
    const EFFECT: Effect = Effect::ReadOnly;
    const AUDIENCE: Audience = Audience::Steps;
}

impl Operation for Fingerprint {
    const NAME: &'static str = "fingerprint";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = TextReply<FilesHash>;

    fn run(self, cx: &CallContext) -> Result<TextReply<FilesHash>> {
        let roots = cx.roots()?;
        let mut hash = Sha256::new();
        let mut missing = Vec::new();
        for typed in &self.paths {
            // A file that git ignores counts too, if it is named.
            let named =
                roots.resolve(Path::new(typed)).map(|it| roots.native(&it)).unwrap_or_default();
            let files = if named.is_file() {
                vec![named]
            } else if let Ok(listed) = roots.locator().files(typed.as_ref()) {
                listed.targets.iter().map(|it| roots.native(&it.path)).collect()
            } else {
                Vec::new()
            };
            if files.is_empty() {
                missing.push(typed.clone());
            }
            for path in files {
                let bytes = std::fs::read(&path).map_err(|cause| Error::Io {
                    action: "read a file for its fingerprint",
                    cause,
                })?;
                hash.update(path.as_os_str().as_encoded_bytes());
                hash.update(Sha256::digest(bytes));
            }
        }
        let hash = hex(&hash.finalize());
        Ok(TextReply::new("", FilesHash { hash, missing }))
    }
}
