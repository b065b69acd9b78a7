mod oversight;
mod reading;
mod wake;

use cairn_host::{
    operations::sessions::{
        FollowSession, SessionInput, ShowSession, StopSession, TellSession,
        managing::{DeleteSession, SetSession},
        succession::{ForkSession, HandOff},
    },
    sessions::words::describe_sessions,
};
use cairn_operation::ReplyForm;
use cairn_sessions::{Event, Report, Reshelving, Response, Role, Status};
use clap::{Args, Subcommand, builder::BoolishValueParser};
use serde_json::json;

use super::agent::{DetachFlag, introduce, parse_role};
use crate::{
    arguments::{Directory, parse_budget, parse_cost, text_or_stdin},
    attach::AttachMode,
    cli::Cli,
    failure::Usage,
    terms::TermFlags,
};
use reading::{Filter, find, show};

pub(super) const WAITING: &str = "Waiting for the engine";

#[derive(Args)]
#[command(after_help = include_str!("../../help/sessions.txt"), args_conflicts_with_subcommands = true)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    pub(super) at: Directory,
}

#[derive(Subcommand)]
enum Action {
    /// List this project's sessions, the last active first (the default)
    List(Filter),
    /// Find sessions that have all of these words in one message, reply or tool call
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        #[command(flatten)]
        filter: Filter,
    },
    /// Print a session's transcript
    Show { id: String },
    /// Watch a session from its start; in a terminal, also talk to it
    #[command(visible_alias = "attach")]
    Follow { id: String },
    /// Give a session its next turn; if it is at work, the message waits for that turn to end
    Send {
        id: String,
        #[arg(required = true)]
        message: Vec<String>,
        #[command(flatten)]
        detach_flag: DetachFlag,
    },
    /// Put a message into the turn that is running, and return
    Steer {
        id: String,
        #[arg(required = true)]
        message: Vec<String>,
    },
    /// Answer a question or an approval; flags narrow a scope that it asks for
    Respond {
        id: String,
        /// yes, always, no (and what to do instead), or the answer to a lone question; - reads stdin
        #[arg(required_unless_present = "answers")]
        response: Vec<String>,
        /// The answer to one of several questions; may be repeated
        #[arg(long = "answer", value_name = "QUESTION=TEXT", conflicts_with = "response")]
        answers: Vec<String>,
        /// Which one, if it waits for several things
        #[arg(long, value_name = "ID")]
        interaction: Option<String>,
        #[command(flatten)]
        detach_flag: DetachFlag,
        #[command(flatten)]
        narrowing: TermFlags,
    },
    /// Stop a session, and the sessions and lanes that it started
    Stop { id: String },
    /// Go on with one that was stopped, interrupted or paused, or that failed
    Resume {
        id: String,
        /// A new cap for it and the sessions that it starts
        #[arg(long, value_name = "N", value_parser = parse_budget)]
        max_tokens: Option<usize>,
        /// Likewise, in dollars
        #[arg(long, value_name = "DOLLARS", value_parser = parse_cost)]
        max_cost: Option<f64>,
        #[command(flatten)]
        detach_flag: DetachFlag,
    },
    /// Copy a session's conversation into a new one
    Fork {
        id: String,
        /// Only up to this event, as `show --json` numbers them
        #[arg(long, value_name = "EVENT")]
        at: Option<i64>,
        /// Give the copy a new worktree
        #[arg(long)]
        worktree: bool,
    },
    /// Replace a session's conversation with a summary; the transcript stays whole
    Compact { id: String },
    /// Change a session's --model, --effort or --name, or pin, group or archive it
    Set {
        id: String,
        #[arg(long)]
        name: Option<String>,
        /// Whether it comes first in lists
        #[arg(long, value_name = "on|off", num_args = 0..=1, default_missing_value = "on", require_equals = true, value_parser = BoolishValueParser::new(), hide_possible_values = true)]
        pin: Option<bool>,
        /// Empty for none
        #[arg(long, value_name = "NAME")]
        group: Option<String>,
        /// Whether lists leave it out
        #[arg(long, value_name = "on|off", num_args = 0..=1, default_missing_value = "on", require_equals = true, value_parser = BoolishValueParser::new(), hide_possible_values = true)]
        archive: Option<bool>,
    },
    /// Start a new session that takes over, perhaps with another --model or --role
    Handoff {
        id: String,
        /// What it is to do [default: carry on]
        message: Vec<String>,
        #[arg(long, value_parser = parse_role)]
        role: Option<Role>,
        /// Only print the brief, for any other agent
        #[arg(long, conflicts_with_all = ["message", "role", "detach"])]
        print: bool,
        #[command(flatten)]
        detach_flag: DetachFlag,
    },
    /// Delete a session and those that it started; worktrees stay
    Delete { id: String },
    #[command(flatten)]
    Oversight(oversight::Action),
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    let words = |words: Vec<String>| text_or_stdin(words.join(" "));
    let print = |report: Report| cli.print(&describe_sessions([&report]), &report);
    let stay = |detach_flag: DetachFlag, report| detach_flag.attach(cli, report).map(drop);
    match arguments.action.unwrap_or(Action::List(arguments.filter)) {
        Action::List(filter) => find(cli, None, filter),
        Action::Search { words, filter } => find(cli, Some(words.join(" ")), filter),
        Action::Show { id } => show(cli, id),
        Action::Follow { id } => {
            let report = cli.run_hosted(WAITING, ShowSession { id, has_events: false })?.session;
            introduce(cli, &report);
            cli.attach(Report { last_event_id: 0, ..report }, AttachMode::Onlooker).map(drop)
        }
        Action::Send { id, message, detach_flag } => stay(
            detach_flag,
            tell(cli, id, SessionInput::Message { text: words(message)?, steers: false })?,
        ),
        Action::Steer { id, message } => cli.leave(&tell(
            cli,
            id,
            SessionInput::Message { text: words(message)?, steers: true },
        )?),
        Action::Respond { id, response, answers, interaction, detach_flag, narrowing } => {
            let split = |answer: &String| {
                let (id, text) = answer
                    .split_once('=')
                    .ok_or(Usage("write an answer as --answer QUESTION=TEXT".into()))?;
                anyhow::Ok((
                    id.trim().to_owned(),
                    text_or_stdin(text.to_owned())?.trim().to_owned(),
                ))
            };
            let text = (!response.is_empty())
                .then(|| words(response))
                .transpose()?
                .map(|it| it.trim().to_owned());
            let response = Response {
                text,
                answers: answers.iter().map(split).collect::<Result<_, _>>()?,
                narrowing: narrowing.terms(&cli.folder),
                decision: None,
            };
            stay(
                detach_flag,
                tell(cli, id, SessionInput::Response { interaction_id: interaction, response })?,
            )
        }
        Action::Stop { id } => print(cli.run_hosted("Stopping", StopSession { id })?),
        Action::Resume { id, max_tokens, max_cost, detach_flag } => {
            stay(detach_flag, tell(cli, id, SessionInput::Resume { max_tokens, max_cost })?)
        }
        Action::Fork { id, at, worktree } => {
            let fork = cli.run_hosted("Forking", ForkSession { id, at, in_worktree: worktree })?;
            set_model(cli, &fork.session_id)?;
            cli.print(&format!("{}\n", fork.session_id), &fork)?;
            cli.report.say(&format!("Go on with: cairn sessions send {} MESSAGE", fork.session_id));
            Ok(())
        }
        Action::Compact { id } => compact(cli, id),
        Action::Set { id, name, pin, group, archive } => {
            let shelving = Reshelving { is_pinned: pin, group, is_archived: archive };
            let (model, effort) = (cli.typed_model.clone(), cli.effort);
            print(cli.run_hosted(WAITING, SetSession { id, model, effort, name, shelving })?)
        }
        Action::Oversight(action) => oversight::run(cli, action),
        Action::Handoff { id, print: true, .. } => {
            cli.print_tool("agent_manage", json!({ "op": "extract_handoff", "session_id": id }))
        }
        Action::Handoff { id, message, role, detach_flag, .. } => {
            let message = (!message.is_empty()).then(|| words(message)).transpose()?;
            let report = cli.run_hosted(
                WAITING,
                HandOff { id, message, role, model: cli.typed_model.clone() },
            )?;
            introduce(cli, &report);
            stay(detach_flag, report)
        }
        Action::Delete { id } => {
            let gone = cli.run_hosted("Deleting", DeleteSession { id })?;
            cli.print(&format!("Deleted {}\n", gone.deleted.join(", ")), &gone)?;
            gone.worktrees.iter().for_each(|name| {
                cli.report
                    .say(&format!("Its worktree stays; `cairn worktrees remove {name}` removes it"))
            });
            Ok(())
        }
    }
}

fn tell(cli: &Cli, id: String, what: SessionInput) -> anyhow::Result<Report> {
    set_model(cli, &id)?;
    cli.run_hosted(WAITING, TellSession { id, what })
}

/// It waits for the summary alone, however the session stands before and after.
fn compact(cli: &Cli, id: String) -> anyhow::Result<()> {
    let mut report = tell(cli, id, SessionInput::Compact)?;
    let (mut after, mut is_done) = (report.last_event_id, false);
    while !is_done {
        let follow = FollowSession {
            id: report.session_id.clone(),
            after,
            shown: 0,
            known: Some(Status::Running.to_string()),
        };
        let update = cli.run_hosted("Compacting", follow)?;
        is_done = update.events.iter().any(|it| matches!(it.event, Event::Compacted { .. }));
        after = update.events.last().map_or(after, |it| it.event_id);
        report = update.session;
        if !is_done && report.status != Status::Running && after >= report.last_event_id {
            let why = report
                .reason
                .unwrap_or("it has said nothing yet, or waits for an answer first".into());
            anyhow::bail!("session {} is not compacted: {why}", report.session_id);
        }
    }
    // Its own status comes back a moment later.
    let wait = json!({ "op": "wait", "session_id": report.session_id, "timeout": 1 });
    let mut reply =
        cli.call(|call, _| call.run_tool("agent_run", wait, ReplyForm::TextAndJson))?.json;
    cli.print(&format!("Compacted session {}\n", report.session_id), &reply["sessions"][0].take())
}

/// `--model` and `--effort` hold from then on.
fn set_model(cli: &Cli, id: &str) -> anyhow::Result<()> {
    if cli.typed_model.is_some() || cli.effort.is_some() {
        cli.run_hosted(
            WAITING,
            SetSession {
                id: id.to_owned(),
                model: cli.typed_model.clone(),
                effort: cli.effort,
                ..SetSession::default()
            },
        )?;
    }
    Ok(())
}
