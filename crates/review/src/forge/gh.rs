//! Runs GitHub's `gh`.

use std::process::Command;

use cairn_operation::{CallContext, Error, Result};
use cairn_repo::{Checkout, redact, truncate};
use serde::{Serialize, de::DeserializeOwned};

/// GitHub takes 65,536 characters in a comment or a description.
pub(super) const MAX_BODY_BYTES: usize = 60_000;
const MAX_ERROR_BYTES: usize = 600;

pub(super) struct Gh<'a> {
    pub(super) cx: &'a CallContext<'a>,
    pub(super) checkout: &'a Checkout,
}

pub(super) struct Project {
    pub(super) host: String,
    /// As `owner/name`.
    pub(super) path: String,
}

impl Gh<'_> {
    pub(super) fn text(&self, arguments: &[&str], input: &str) -> Result<String> {
        let mut program = command(self.cx)?;
        program.args(arguments);
        let ended = self.checkout.run_program(program, input.into())?;
        if ended.status.success() {
            return Ok(String::from_utf8_lossy(&ended.stdout).into_owned());
        }
        let stderr = String::from_utf8_lossy(&ended.stderr);
        Err(Error::Refused(format!(
            "gh failed: {}",
            redact(truncate(stderr.trim(), MAX_ERROR_BYTES)).0
        )))
    }

    /// Reads `fields` of the pull request with that number or URL, or else of the branch's.
    pub(super) fn view<T: DeserializeOwned>(&self, name: Option<&str>, fields: &str) -> Result<T> {
        let text =
            self.text(&[&["pr", "view"], name.as_slice(), &["--json", fields]].concat(), "")?;
        serde_json::from_str(&text).map_err(unreadable)
    }

    /// Asks for every page. `gh` prints one JSON document after another.
    pub(super) fn pages<T: DeserializeOwned>(
        &self,
        project: &Project,
        arguments: &[&str],
    ) -> Result<Vec<T>> {
        let text = self
            .text(&[&["api", "--hostname", &project.host, "--paginate"], arguments].concat(), "")?;
        serde_json::Deserializer::from_str(&text)
            .into_iter()
            .map(|it| it.map_err(unreadable))
            .collect()
    }

    /// `route` is below the project.
    pub(super) fn send(
        &self,
        project: &Project,
        method: &str,
        route: &str,
        body: &impl Serialize,
    ) -> Result<()> {
        let route = format!("repos/{}/{route}", project.path);
        let arguments =
            ["api", "--hostname", &project.host, "--method", method, &route, "--input", "-"];
        self.text(&arguments, &serde_json::to_string(body)?).map(drop)
    }
}

pub(super) fn command(cx: &CallContext) -> Result<Command> {
    let environment = &cx.connection.engine.environment;
    let path = environment
        .find_program("gh")
        .ok_or(Error::Refused("this needs GitHub's `gh`, which is not on PATH".into()))?;
    let mut program = Command::new(path);
    program.env_clear().envs(&environment.variables).env("GH_PROMPT_DISABLED", "1");
    // These variables would put colours in the JSON that `gh` prints.
    program.env_remove("CLICOLOR_FORCE").env_remove("GH_FORCE_TTY");
    Ok(program)
}

/// Removes secrets, and cuts the text to `most` bytes.
pub(super) fn fitted(text: &str, most: usize) -> String {
    let text = redact(text).0;
    let cut = if text.len() > most { "\n\nThe rest is too long for GitHub." } else { "" };
    format!("{}{cut}", truncate(&text, most))
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::Refused(format!("cannot read what gh printed: {error}"))
}
