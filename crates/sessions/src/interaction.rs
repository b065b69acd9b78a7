//! Questions and approvals, and who may answer which. They are stored, so their serialised form
//! must stay readable.

use std::{collections::BTreeMap, fmt};

use cairn_repo::escape_controls;
use cairn_sandbox::CommandLine;
use cairn_store::Transaction;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Grant, Result, Terms};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Request {
    Questions {
        questions: Vec<Question>,
    },
    /// With `breaks_role`, nothing would hold the command to the session's role.
    Command {
        command: String,
        breaks_role: bool,
        /// No sandbox would keep it from the user's files and from other hosts.
        #[serde(default)]
        is_unprotected: bool,
    },
    /// `reason` is in the agent's words.
    Unsandboxed {
        command: String,
        reason: String,
    },
    /// For a sandboxed command. If it `has_run`, it failed without them, and would run again.
    Hosts {
        hosts: Vec<String>,
        command: String,
        has_run: bool,
    },
    Host {
        host: String,
        url: String,
    },
    /// Of an outside agent's, with a tool of its own.
    Action {
        title: String,
    },
    Merge {
        worktree: String,
        preview_id: String,
        summary: String,
    },
    Scope {
        #[serde(flatten)]
        grant: Grant,
        /// In the overseer's words.
        reason: Option<String>,
    },
    /// `summary` names both sessions.
    Link {
        overseer: String,
        target: String,
        summary: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    #[serde(default)]
    pub id: String,
    pub question: String,
    /// The user may also answer freely
    #[serde(default)]
    pub options: Vec<String>,
    #[serde(default)]
    pub allows_multiple: bool,
    /// For a password or key: you get the path of a file that holds it
    #[serde(default)]
    pub secret: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Interaction {
    pub interaction_id: String,
    pub session_id: String,
    #[serde(flatten)]
    pub request: Request,
    /// The project, and any worktree and step, in words.
    #[serde(default)]
    pub place: String,
    /// What the answer `always` would allow in this project.
    #[serde(default)]
    pub always: Vec<String>,
}

/// A question as it is stored.
#[derive(Serialize, Deserialize)]
pub(crate) struct Placed {
    #[serde(flatten)]
    pub(crate) request: Request,
    #[serde(default)]
    pub(crate) place: String,
}

/// As it was typed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Response {
    pub text: Option<String>,
    /// By the ids of the questions.
    pub answers: BTreeMap<String, String>,
    /// For a scope: what is granted in place of what was asked for.
    #[serde(default)]
    pub narrowing: Terms,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Allowed,
    /// Also its like, from now on in this project.
    AlwaysAllowed,
    /// With what to do instead.
    Refused(String),
    Answers(BTreeMap<String, String>),
    /// With `is_standing`, so are later requests within it.
    Granted {
        grant: Grant,
        is_standing: bool,
    },
}

/// Each may do all that those before it may.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Responder {
    /// It may answer questions, and refuse. What it allowed for a child, it would get for itself.
    #[default]
    Agent,
    /// It may also allow what happens only once.
    Overseer,
    /// It may also allow a host.
    TrustedClient,
    User,
}

impl Request {
    /// An agent that waits on the asker can deal with it alone.
    pub fn is_for_agents(&self) -> bool {
        matches!(self, Self::Questions { questions } if questions.iter().all(|it| !it.secret))
    }

    /// The least that it takes to allow it once, or to answer it.
    pub fn allowed_by(&self) -> Responder {
        match self {
            _ if self.is_for_agents() => Responder::Agent,
            Self::Command { breaks_role: false, .. } | Self::Action { .. } => Responder::Overseer,
            Self::Host { .. } => Responder::TrustedClient,
            _ => Responder::User,
        }
    }

    /// The rules that `always` makes of it.
    pub(crate) fn rules(&self) -> Vec<String> {
        match self {
            Self::Command { command, breaks_role: false, .. } => {
                CommandLine::parse(command).suggested_rules()
            }
            Self::Hosts { hosts, .. } => hosts.clone(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn is_answered_by_yes(&self) -> bool {
        matches!(self, Self::Command { breaks_role: false, .. })
    }

    pub(crate) fn interpret(
        &self,
        it: &Transaction,
        response: Response,
        responder: Responder,
        session: &str,
    ) -> Result<Answer> {
        let is_narrowed = response.narrowing != Terms::default();
        let answer = match self {
            Self::Scope { grant, .. } => {
                match self.interpret_verdict(response.text.as_deref().unwrap_or_default())? {
                    refused @ Answer::Refused(_) => refused,
                    verdict => Answer::Granted {
                        grant: grant.narrowed(&response.narrowing, it)?,
                        is_standing: matches!(verdict, Answer::AlwaysAllowed),
                    },
                }
            }
            _ if is_narrowed => {
                return Err(Error::BadResponse(
                    "only a request for a scope can be narrowed".into(),
                ));
            }
            Self::Questions { questions } => Answer::Answers(match_answers(questions, response)?),
            _ => self.interpret_verdict(response.text.as_deref().unwrap_or_default())?,
        };
        let (needed, what) = match (self, &answer) {
            (_, Answer::Refused(_)) => (Responder::Agent, "refuse"),
            (_, Answer::AlwaysAllowed) => (Responder::User, "make a rule"),
            (Self::Questions { .. }, _) => (self.allowed_by(), "give a secret"),
            (Self::Merge { .. }, _) => (self.allowed_by(), "approve a merge"),
            (Self::Scope { .. }, _) => (self.allowed_by(), "grant a scope"),
            _ => (self.allowed_by(), "allow this"),
        };
        if responder < needed {
            Err(Error::OnlyUser { what, id: session.to_owned() })
        } else {
            Ok(answer)
        }
    }

    /// Whether `always` is an answer to it.
    pub fn takes_always(&self) -> bool {
        self.is_answered_by_yes() || matches!(self, Self::Scope { .. } | Self::Hosts { .. })
    }

    fn interpret_verdict(&self, text: &str) -> Result<Answer> {
        let (word, rest) =
            text.trim().split_once([' ', ',', ':', '\n']).unwrap_or((text.trim(), ""));
        match (word.to_lowercase().trim_end_matches(['.', '!']), rest.trim()) {
            ("y" | "yes" | "allow" | "approve" | "accept", "") => Ok(Answer::Allowed),
            ("a" | "always" | "accept_for_session", "") if self.takes_always() => {
                Ok(Answer::AlwaysAllowed)
            }
            ("n" | "no" | "deny" | "refuse" | "reject" | "decline", note) => {
                // Without its first word, "no need for that" would say the opposite.
                Ok(Answer::Refused(if note.is_empty() { "" } else { text.trim() }.to_owned()))
            }
            _ => Err(Error::BadResponse(format!(
                "answer `yes`, {}or `no`, after which you may say what to do instead",
                if self.takes_always() { "`always`, " } else { "" }
            ))),
        }
    }
}

fn match_answers(
    questions: &[Question],
    Response { text, mut answers, .. }: Response,
) -> Result<BTreeMap<String, String>> {
    if let ([only], Some(text), true) = (questions, text, answers.is_empty()) {
        answers.insert(only.id.clone(), text);
    }
    let is_answered =
        |it: &Question| answers.get(&it.id).is_some_and(|text| !text.trim().is_empty());
    if answers.len() != questions.len() || !questions.iter().all(is_answered) {
        let ids: Vec<&str> = questions.iter().map(|it| it.id.as_str()).collect();
        return Err(Error::BadResponse(format!(
            "give one answer for each of these ids: {}",
            ids.join(", ")
        )));
    }
    Ok(questions.iter().map(|it| (it.id.clone(), it.spell_out(&answers[&it.id]))).collect())
}

impl Question {
    /// Numbers stand for options, unless an option is a number itself.
    fn spell_out(&self, answer: &str) -> String {
        let option = |word: &str| {
            self.options.get(word.parse::<usize>().ok()?.checked_sub(1)?).map(String::as_str)
        };
        let chosen: Option<Vec<&str>> =
            answer.split([',', ' ']).filter(|it| !it.is_empty()).map(option).collect();
        let is_plain =
            self.secret || self.options.iter().any(|it| it.trim().parse::<usize>().is_ok());
        match chosen {
            Some(chosen) if !is_plain && (chosen.len() == 1 || self.allows_multiple) => {
                chosen.join("; ")
            }
            _ => answer.trim().to_owned(),
        }
    }
}

impl fmt::Display for Question {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hint = match (self.secret, self.allows_multiple) {
            (true, _) => " (a secret)",
            (_, true) => " (one or more)",
            _ => "",
        };
        write!(out, "{}{hint}", self.question)?;
        (1..)
            .zip(&self.options)
            .try_for_each(|(number, option)| write!(out, "\n  {number}. {option}"))
    }
}

/// What is to be approved is shown whole, with nothing in it that could hide a part.
impl fmt::Display for Request {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |text: &str| escape_controls(text, &['\n']).replace('\n', "\n    ");
        match self {
            Self::Questions { questions } => {
                let lines: Vec<String> =
                    questions.iter().map(|it| format!("[{}] {it}", it.id)).collect();
                out.write_str(&lines.join("\n"))
            }
            Self::Command { command, breaks_role, is_unprotected } => {
                let risk = match (breaks_role, is_unprotected) {
                    (true, _) => " Nothing would keep it from writing, which its role forbids.",
                    (_, true) => " No full sandbox holds it.",
                    _ => "",
                };
                write!(out, "Run this command?{risk}\n    {}", shown(command))
            }
            Self::Unsandboxed { command, reason } => write!(
                out,
                "Run this command outside the sandbox, where it can do all that you can?\n    {}\n    In its own words: {reason:?}",
                shown(command)
            ),
            Self::Hosts { hosts, command, has_run } => {
                let (hosts, command) = (shown(&hosts.join(", ")), shown(command));
                match has_run {
                    true => write!(
                        out,
                        "This command failed, and was kept from {hosts}. Allow that, and run it again?\n    {command}"
                    ),
                    false => write!(out, "Let this command reach {hosts}?\n    {command}"),
                }
            }
            Self::Host { host, url } => {
                write!(out, "Fetch from {host} for the rest of this session?\n    {}", shown(url))
            }
            Self::Action { title } => write!(out, "Allow this?\n    {}", shown(title)),
            Self::Merge { worktree, summary, .. } => write!(
                out,
                "Merge worktree {worktree} into your checkout?\n    {}",
                shown(summary.trim_end())
            ),
            Self::Scope { grant, reason } => {
                write!(out, "Grant this scope?\n    {}", shown(&grant.card()))?;
                reason.iter().try_for_each(|it| write!(out, "\n    In its own words: {it:?}"))
            }
            Self::Link { summary, .. } => {
                write!(out, "Link these sessions?\n    {}", shown(summary))
            }
        }
    }
}

impl Interaction {
    /// It goes before the question.
    pub fn whence(&self) -> String {
        let place = Some(&self.place)
            .filter(|it| !it.is_empty())
            .map(|it| format!(" ({})", escape_controls(it, &[])));
        format!("Session {}{}", self.session_id, place.unwrap_or_default())
    }

    /// It goes on from "always". `None` if that would make no rule.
    pub fn rules_in_words(&self) -> Option<String> {
        let rules: Vec<String> =
            self.always.iter().map(|it| format!("`{}`", escape_controls(it, &[]))).collect();
        (!rules.is_empty()).then(|| format!("{} in this project", rules.join(", ")))
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Allowed => out.write_str("allowed"),
            Self::AlwaysAllowed => out.write_str("allowed, from now on"),
            Self::Granted { grant, is_standing: false } => write!(out, "granted {grant}"),
            Self::Granted { grant, .. } => write!(out, "granted {grant}, also for later requests"),
            Self::Refused(note) if note.is_empty() => out.write_str("refused"),
            Self::Refused(note) => write!(out, "refused: {note}"),
            Self::Answers(answers) => {
                let lines: Vec<String> =
                    answers.iter().map(|(id, text)| format!("{id}: {text}")).collect();
                out.write_str(&lines.join("\n"))
            }
        }
    }
}
