//! Questions and approvals, and who may answer which. They are stored, so their serialised form
//! must stay readable.

use std::{collections::BTreeMap, fmt};

use cairn_repo::escape_controls;
use cairn_sandbox::CommandLine;
use cairn_store::Transaction;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Grant, InteractionId, Result, SessionId, Terms};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Request {
    Questions {
        questions: Vec<Question>,
    },
    /// With `breaks_role`, nothing would keep the command within the session's role.
    Command {
        command: String,
        breaks_role: bool,
        /// No sandbox would keep the command from the user's files and from other hosts.
        #[serde(default)]
        is_unprotected: bool,
    },
    /// `reason` is in the agent's words.
    Unsandboxed {
        command: String,
        reason: String,
    },
    /// Hosts for a sandboxed command. If it `has_run`, it failed without them and would run again.
    Hosts {
        hosts: Vec<String>,
        command: String,
        has_run: bool,
    },
    Host {
        host: String,
        url: String,
    },
    /// Something that an outside agent wants to do with a tool of its own.
    Action {
        title: String,
    },
    /// A call of a tool of one of the user's MCP servers. `arguments` is JSON.
    ServerTool {
        server: String,
        tool: String,
        arguments: String,
    },
    Merge {
        worktree: String,
        preview_id: String,
        summary: String,
        /// How the checks ended on the work, in a sentence.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        checks: Option<String>,
    },
    /// Work that is not on the git remote yet is to go there, for other machines. `summary` names
    /// the remote and the files.
    Publish {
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
        overseer: SessionId,
        target: SessionId,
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
    pub interaction_id: InteractionId,
    pub session_id: SessionId,
    #[serde(flatten)]
    pub request: Request,
    /// The project, and any worktree and step, in words.
    #[serde(default)]
    pub place: String,
    /// What the answer `always` would allow in this project.
    #[serde(default)]
    pub always: Vec<String>,
}

/// A request as it is stored, with the place where it was made.
#[derive(Serialize, Deserialize)]
pub(crate) struct Placed {
    #[serde(flatten)]
    pub(crate) request: Request,
    #[serde(default)]
    pub(crate) place: String,
}

/// What a frontend sends for an open request. [`Answer`] is what it is taken to mean.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Response {
    /// The button that was pressed. Without one, the decision is read from `text`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// What was typed.
    pub text: Option<String>,
    /// The answers to questions, by their ids.
    pub answers: BTreeMap<String, String>,
    /// For a scope: what is granted in place of what was asked for.
    #[serde(default)]
    pub narrowing: Box<Terms>,
    /// The answers come from a form that spells out the options, so a number stands for itself.
    #[serde(default)]
    pub is_literal: bool,
    /// What was typed beside a button. With an approval, the agent gets it as a steering message.
    pub note: Option<String>,
    /// For a merge: the files to take, if not all.
    pub only: Option<Vec<String>>,
}

/// A response to a request for approval.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allow,
    Always,
    /// The text says what to do instead, and may be empty.
    Refuse(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Allowed,
    /// Similar requests are allowed too, from now on in this project.
    AlwaysAllowed,
    /// A merge may take only these files.
    AllowedFiles(Vec<String>),
    /// The text says what to do instead.
    Refused(String),
    Answers(BTreeMap<String, String>),
    /// With `is_standing`, later requests within the grant are granted too.
    Granted {
        grant: Grant,
        is_standing: bool,
    },
}

/// Who responds. Each kind may do all that the kinds before it may.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Responder {
    /// An agent may only answer and refuse: what it allowed for a child, it would get for itself.
    #[default]
    Agent,
    /// An overseer may also allow what happens only once.
    Overseer,
    /// A trusted client may also allow a host.
    TrustedClient,
    User,
}

impl Request {
    /// Whether an agent that waits for the asking session can answer without the user.
    pub fn is_for_agents(&self) -> bool {
        matches!(self, Self::Questions { questions } if questions.iter().all(|it| !it.secret))
    }

    /// The lowest responder that may allow this request once, or answer it.
    pub fn allowed_by(&self) -> Responder {
        match self {
            _ if self.is_for_agents() => Responder::Agent,
            Self::Command { breaks_role: false, .. } | Self::Action { .. } => Responder::Overseer,
            Self::Host { .. } => Responder::TrustedClient,
            _ => Responder::User,
        }
    }

    /// The rules that the answer `always` makes.
    pub(crate) fn rules(&self) -> Vec<String> {
        match self {
            Self::Command { command, breaks_role: false, .. } => {
                CommandLine::parse(command).suggested_rules()
            }
            Self::Hosts { hosts, .. } => hosts.clone(),
            _ => Vec::new(),
        }
    }

    /// Whether `--yes` allows this request.
    pub(crate) fn is_answered_by_yes(&self) -> bool {
        matches!(self, Self::Command { breaks_role: false, .. })
    }

    /// Whether `always` is an answer to this request.
    pub fn takes_always(&self) -> bool {
        self.is_answered_by_yes() || matches!(self, Self::Scope { .. } | Self::Hosts { .. })
    }

    /// Turns a response into an answer, if the responder may give that answer.
    pub(crate) fn interpret(
        &self,
        transaction: &Transaction,
        response: Response,
        responder: Responder,
        session: &SessionId,
    ) -> Result<Answer> {
        let answer = match self {
            Self::Scope { grant, .. } => match self.decide(&response)? {
                refused @ Answer::Refused(_) => refused,
                allowed => Answer::Granted {
                    grant: grant.narrowed(&response.narrowing, transaction)?,
                    is_standing: matches!(allowed, Answer::AlwaysAllowed),
                },
            },
            _ if *response.narrowing != Terms::default() => {
                return Err(Error::BadResponse(
                    "only a request for a scope can be narrowed".into(),
                ));
            }
            Self::Questions { questions } => Answer::Answers(match_answers(questions, response)?),
            Self::Merge { .. } => match (self.decide(&response)?, response.only) {
                (Answer::Allowed, Some(files)) if files.is_empty() => {
                    return Err(Error::BadResponse("choose at least one file to merge".into()));
                }
                (Answer::Allowed, Some(files)) => Answer::AllowedFiles(files),
                (answer, _) => answer,
            },
            _ => self.decide(&response)?,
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
            return Err(Error::OnlyUser { what, id: session.to_owned() });
        }
        Ok(answer)
    }

    fn decide(&self, response: &Response) -> Result<Answer> {
        let decision = match &response.decision {
            Some(decision) => Some(decision.clone()),
            None => response.text.as_deref().and_then(Decision::parse),
        };
        match decision {
            Some(Decision::Allow) => Ok(Answer::Allowed),
            Some(Decision::Always) if self.takes_always() => Ok(Answer::AlwaysAllowed),
            Some(Decision::Refuse(advice)) => {
                Ok(Answer::Refused(response.note.as_ref().unwrap_or(&advice).trim().to_owned()))
            }
            _ => Err(Error::BadResponse(format!(
                "answer `yes`, {}or `no`, after which you may say what to do instead",
                if self.takes_always() { "`always`, " } else { "" }
            ))),
        }
    }
}

impl Response {
    /// The note, if it goes with an approval.
    pub(crate) fn steering_note(&self) -> Option<&str> {
        let approves = matches!(self.decision, Some(Decision::Allow | Decision::Always));
        self.note.as_deref().map(str::trim).filter(|it| approves && !it.is_empty())
    }
}

impl Answer {
    /// For a merge: the files to take, if not all.
    pub fn chosen_files(&self) -> Option<&[String]> {
        if let Self::AllowedFiles(files) = self { Some(files) } else { None }
    }
}

impl Decision {
    /// Reads what a user or an agent has typed.
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (word, rest) = text.split_once([' ', ',', ':', '\n']).unwrap_or((text, ""));
        match (word.to_lowercase().trim_end_matches(['.', '!']), rest.trim()) {
            ("y" | "yes" | "allow" | "approve" | "accept", "") => Some(Self::Allow),
            ("a" | "always" | "accept_for_session", "") => Some(Self::Always),
            ("n" | "no" | "deny" | "refuse" | "reject" | "decline", advice) => {
                // Without its first word, "no need for that" would say the opposite.
                Some(Self::Refuse(if advice.is_empty() { "" } else { text }.to_owned()))
            }
            _ => None,
        }
    }
}

fn match_answers(
    questions: &[Question],
    Response { text, mut answers, is_literal, .. }: Response,
) -> Result<BTreeMap<String, String>> {
    if let [only] = questions
        && let Some(text) = text
        && answers.is_empty()
    {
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
    let meant = |it: &Question| {
        let typed = &answers[&it.id];
        (it.id.clone(), if is_literal { typed.trim().to_owned() } else { it.spell_out(typed) })
    };
    Ok(questions.iter().map(meant).collect())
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

impl Interaction {
    /// Names the session that asks, and its place.
    pub fn whence(&self) -> String {
        if self.place.is_empty() {
            return format!("Session {}", self.session_id);
        }
        format!("Session {} ({})", self.session_id, escape_controls(&self.place, &[]))
    }

    /// The rules that `always` would make, in words that follow "always". `None` if there are none.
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
            Self::AllowedFiles(files) => write!(out, "allowed, for {} only", files.join(", ")),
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
