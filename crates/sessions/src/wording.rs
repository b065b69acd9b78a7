//! The words in which each request is put to the user, in a terminal and on a web page.

use std::fmt;

use cairn_repo::escape_controls;

use crate::{Question, Request};

/// A request in words. The texts are raw: a frontend escapes them.
#[derive(Default)]
pub struct Wording<'a> {
    /// The heading of the request's card.
    pub title: &'static str,
    /// The command, address or summary that is to be approved.
    pub subject: String,
    pub risk: Option<&'static str>,
    /// A particular that the title leaves out.
    pub detail: Option<String>,
    /// Why the agent asks. It is shown after [`Self::REASON_LABEL`].
    pub reason: Option<&'a str>,
    /// The label of the button that approves.
    pub approval: &'static str,
    /// Replaces the title, the risk and the detail in running text.
    one_line: Option<String>,
}

impl Wording<'_> {
    pub const REASON_LABEL: &'static str = "In its own words:";
    /// The title is also shown where the user proposes a link.
    pub const LINK_TITLE: &'static str = "Link these sessions?";
}

impl Request {
    pub fn wording(&self) -> Wording<'_> {
        let plain = |title, subject: &str| Wording {
            title,
            subject: subject.to_owned(),
            approval: "Allow",
            ..Wording::default()
        };
        match self {
            Self::Questions { .. } => {
                Wording { approval: "Answer", ..plain("A question for you", "") }
            }
            Self::Command { command, breaks_role, is_unprotected } => {
                let risk = if *breaks_role {
                    Some("Nothing would keep it from writing, which its role forbids.")
                } else {
                    is_unprotected.then_some("No full sandbox holds it.")
                };
                Wording { risk, ..plain("Run this command?", command) }
            }
            Self::Unsandboxed { command, reason } => Wording {
                risk: Some("There it can do all that you can."),
                reason: Some(reason),
                one_line: Some(
                    "Run this command outside the sandbox, where it can do all that you can?"
                        .into(),
                ),
                ..plain("Run this command outside the sandbox?", command)
            },
            Self::Hosts { hosts, command, has_run } => {
                let hosts = hosts.join(", ");
                let (detail, one_line) = if *has_run {
                    (
                        format!("It failed, and would run again. It was kept from {hosts}."),
                        format!(
                            "This command failed, and was kept from {hosts}. Allow that, and run it again?"
                        ),
                    )
                } else {
                    (format!("It asks for {hosts}."), format!("Let this command reach {hosts}?"))
                };
                Wording {
                    detail: Some(detail),
                    one_line: Some(indented(&one_line)),
                    ..plain("Let this command reach other hosts?", command)
                }
            }
            Self::Host { host, url } => Wording {
                one_line: Some(format!("Fetch from {host} for the rest of this session?")),
                ..plain("Fetch from this host for the rest of the session?", url)
            },
            Self::Action { title } => plain("Allow this?", title),
            Self::ServerTool { server, tool, arguments } => Wording {
                risk: Some("The server runs outside the sandbox."),
                ..plain(
                    "Call this tool of an MCP server?",
                    &format!("{server}: {tool} {arguments}"),
                )
            },
            Self::Merge { worktree, summary, checks, .. } => Wording {
                approval: "Merge",
                detail: checks.clone(),
                one_line: Some(format!(
                    "{}Merge worktree {worktree} into your checkout?",
                    checks.as_ref().map(|it| indented(it) + " ").unwrap_or_default()
                )),
                ..plain("Merge into your checkout?", summary.trim_end())
            },
            Self::Publish { summary } => Wording {
                risk: Some(
                    "Whoever can read that remote can read it, with each item's text and result, until Cairn deletes its refs.",
                ),
                approval: "Send",
                ..plain("Send unpublished work to the git remote?", summary)
            },
            Self::Scope { grant, reason } => Wording {
                reason: reason.as_deref(),
                approval: "Grant",
                ..plain("Grant this scope?", &grant.card())
            },
            Self::Link { summary, .. } => {
                Wording { approval: "Link", ..plain(Wording::LINK_TITLE, summary) }
            }
        }
    }
}

/// What is to be approved is shown whole, with nothing in it that could hide a part.
impl fmt::Display for Request {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Questions { questions } = self {
            let lines: Vec<String> =
                questions.iter().map(|it| format!("[{}] {it}", it.id)).collect();
            return out.write_str(&lines.join("\n"));
        }
        let Wording { title, subject, risk, reason, one_line, .. } = self.wording();
        match (one_line, risk) {
            (Some(line), _) => out.write_str(&line)?,
            (None, Some(risk)) => write!(out, "{title} {risk}")?,
            (None, None) => out.write_str(title)?,
        }
        write!(out, "\n    {}", indented(&subject))?;
        if let Some(reason) = reason {
            write!(out, "\n    {} {reason:?}", Wording::REASON_LABEL)?;
        }
        Ok(())
    }
}

impl fmt::Display for Question {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.question)?;
        if self.secret {
            out.write_str(" (a secret)")?;
        } else if self.allows_multiple {
            out.write_str(" (one or more)")?;
        }
        for (number, option) in (1..).zip(&self.options) {
            write!(out, "\n  {number}. {option}")?;
        }
        Ok(())
    }
}

fn indented(text: &str) -> String {
    escape_controls(text, &['\n']).replace('\n', "\n    ")
}
