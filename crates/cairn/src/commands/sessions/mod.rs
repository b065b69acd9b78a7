mod oversight;
mod reading;
mod wake;

use cairn_host::{
    operations::sessions::{
        FollowSession, SessionInput, ShowSession, StopSession, TellSession,
        diff::{DiffPart, DiffSession},
        forking::{ForkSession, HandOff},
        managing::{DeleteSession, SetSession},
    },
    sessions::describe::{Reports, describe_sessions},
};
use cairn_runs::operations::{
    agent_manage::{self, AgentManage},
    agent_run::{self, AgentRun},
};
use cairn_sessions::{Event, Report, Reshelving, Response, Role, Status};
use clap::{Args, Subcommand, builder::BoolishValueParser};

use super::session_flags::{DetachFlag, introduce, parse_role};
use crate::{
    arguments::{Directory, parse_budget, parse_cost, text_or_stdin},
    attach::AttachMode,
    cli::Cli,
    failure::Usage,
    terminal,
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
    /// Find sessions that have all of these words, or "quoted phrases", in their transcript, name, group or id
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        #[command(flatten)]
        filter: Filter,
    },
    /// Print a session's transcript
    Show { id: String },
    /// Print what a session has changed, as a unified diff
    Diff { id: String },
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
        /// With a yes to a merge: take only this file or folder; may be repeated
        #[arg(long, value_name = "PATH")]
        only: Option<Vec<String>>,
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
    let send = |id, message, steers| {
        tell(cli, id, SessionInput::Message { text: words(message)?, steers })
    };
    let print = |report: Report| cli.print(&describe_sessions([&report]), &report);
    let attach = |detach_flag: DetachFlag, report| detach_flag.attach(cli, report).map(drop);
    match arguments.action.unwrap_or(Action::List(arguments.filter)) {
        Action::List(filter) => find(cli, None, filter),
        Action::Search { words, filter } => find(cli, Some(words.join(" ")), filter),
        Action::Diff { id } => diff(cli, id),
        Action::Show { id } => show(cli, id),
        Action::Follow { id } => {
            let report = cli.run_hosted(WAITING, ShowSession { id, has_events: false })?.session;
            introduce(cli, &report);
            cli.attach(Report { last_event_id: 0, ..report }, AttachMode::Observer).map(drop)
        }
        Action::Send { id, message, detach_flag } => attach(detach_flag, send(id, message, false)?),
        Action::Steer { id, message } => cli.leave(&send(id, message, true)?),
        Action::Respond { id, response, answers, interaction, only, detach_flag, narrowing } => {
            let split = |answer: &String| {
                let (id, text) = answer
                    .split_once('=')
                    .ok_or(Usage("write an answer as --answer QUESTION=TEXT".into()))?;
                anyhow::Ok((
                    id.trim().to_owned(),
                    text_or_stdin(text.to_owned())?.trim().to_owned(),
                ))
            };
            let text =
                if response.is_empty() { None } else { Some(words(response)?.trim().to_owned()) };
            let response = Response {
                text,
                only,
                answers: answers.iter().map(split).collect::<Result<_, _>>()?,
                narrowing: Box::new(narrowing.terms(&cli.folder)),
                ..Response::default()
            };
            let input = SessionInput::Response { interaction_id: interaction, response };
            attach(detach_flag, tell(cli, id, input)?)
        }
        Action::Stop { id } => print(cli.run_hosted("Stopping", StopSession { id })?),
        Action::Resume { id, max_tokens, max_cost, detach_flag } => {
            attach(detach_flag, tell(cli, id, SessionInput::Resume { max_tokens, max_cost })?)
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
        Action::Handoff { id, print: true, .. } => cli.print_tool(AgentManage {
            op: agent_manage::Op::ExtractHandoff,
            session_id: Some(id),
            limit: None,
        }),
        Action::Handoff { id, message, role, detach_flag, .. } => {
            let message = if message.is_empty() { None } else { Some(words(message)?) };
            let model = cli.typed_model.clone();
            let report = cli.run_hosted(WAITING, HandOff { id, message, role, model })?;
            introduce(cli, &report);
            attach(detach_flag, report)
        }
        Action::Delete { id } => {
            let gone = cli.run_hosted("Deleting", DeleteSession { id })?;
            cli.print(&format!("Deleted {}\n", gone.deleted.join(", ")), &gone)?;
            for name in &gone.worktrees {
                cli.report.say(&format!(
                    "Its worktree stays; `cairn worktrees remove {name}` removes it"
                ));
            }
            Ok(())
        }
    }
}

fn diff(cli: &Cli, id: String) -> anyhow::Result<()> {
    let shown = cli.run_hosted(WAITING, DiffSession { id, part: DiffPart::Whole })?;
    if cli.json { terminal::print_json(&shown) } else { terminal::print_diff(&shown.diff) }?;
    if !shown.uncertain.is_empty() {
        let files = shown.uncertain.join(", ");
        cli.report.say(&format!(
            "These changed while one of its commands ran, so the changes may be yours: {files}"
        ));
    }
    Ok(())
}

pub(super) fn tell(cli: &Cli, id: String, what: SessionInput) -> anyhow::Result<Report> {
    set_model(cli, &id)?;
    cli.run_hosted(WAITING, TellSession { id, what })
}

/// Waits only for the summary, whatever the session's status is before and after.
fn compact(cli: &Cli, id: String) -> anyhow::Result<()> {
    let mut report = tell(cli, id, SessionInput::Compact)?;
    let mut after = report.last_event_id;
    let mut is_done = false;
    while !is_done {
        let follow = FollowSession {
            id: report.session_id.to_string(),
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
    // The session's status from before comes back a moment later.
    let wait = AgentRun {
        op: Some(agent_run::Op::Wait),
        session_id: Some(report.session_id.to_string()),
        timeout: Some(1.0),
        ..AgentRun::default()
    };
    let reply: Reports =
        serde_json::from_value(cli.call(|call, _| call.run_tool_request(wait))?.json)?;
    cli.print(&format!("Compacted session {}\n", report.session_id), &reply.sessions.first())
}

/// `--model` and `--effort` apply to the session from now on.
pub(super) fn set_model(cli: &Cli, id: &str) -> anyhow::Result<()> {
    if cli.typed_model.is_some() || cli.effort.is_some() {
        let (model, effort) = (cli.typed_model.clone(), cli.effort);
        let request = SetSession { id: id.to_owned(), model, effort, ..SetSession::default() };
        cli.run_hosted(WAITING, request)?;
    }
    Ok(())
}
