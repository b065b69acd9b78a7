//! What is printed on leaving a session: its status, and the command that goes on from there.

use anyhow::{anyhow, bail};
use cairn_sessions::{Report, Request, Status};

use super::Attachment;
use crate::failure::{Shortfall, Waiting};

impl Attachment<'_> {
    pub(super) fn conclude(self) -> anyhow::Result<Report> {
        let Self { cli, report, view, dialogue, was_interrupted, ends_with_run, .. } = self;
        let has_talked = dialogue.is_some() && !ends_with_run;
        view.finish(&report)?;
        let is_result = report.status == Status::Completed || report.shortfall().is_some();
        if is_result && let Some(name) = &report.worktree {
            cli.report.say(&format!(
                "Its work is in a worktree. See it with: cairn worktrees preview {name} --diff"
            ));
        }
        let id = &report.session_id;
        let reason = report.reason.clone().unwrap_or_default();
        let resume = format!("`cairn sessions resume {id}` goes on");
        match report.status {
            _ if let Some(status) = report.shortfall() => {
                return Err(Shortfall { status, why: reason }.into());
            }
            Status::Running => {
                cli.report.say(&format!("It goes on. Follow it with: cairn sessions follow {id}"))
            }
            Status::Completed if report.oversight.as_ref().is_some_and(|it| it.at_work > 0) => {
                cli.report.say("It is idle, and others are at work for it. See them with: cairn sessions --watch")
            }
            Status::Completed if was_interrupted && report.is_overseer() => {
                cli.report.say(&format!("Stopped, with its lanes; {resume}"))
            }
            Status::Completed if report.model.is_empty() || !report.output.is_null() => {}
            Status::Completed if cli.has_console() => {
                cli.report.say(&format!("Go on with: cairn sessions follow {id}"))
            }
            Status::Completed => {
                cli.report.say(&format!("Go on with: cairn sessions send {id} MESSAGE"))
            }
            Status::Cancelled if was_interrupted || has_talked => {
                cli.report.say(&format!("Stopped; {resume}"))
            }
            Status::WaitingForInput if report.interactions.is_empty() => {
                return Err(Waiting(format!("Session {id} is paused: {reason}")).into());
            }
            Status::WaitingForInput => {
                let queued = if report.queued.is_empty() {
                    ""
                } else {
                    "Your message is stored, and will be read after this.\n"
                };
                return Err(Waiting(queued.to_owned() + &how_to_answer(&report)).into());
            }
            Status::Cancelled => bail!("session {id} was stopped; {resume}"),
            Status::Failed if report.workflow.is_some() => {
                bail!(
                    "session {id} failed: {reason}\nAny change that it made is still there. `cairn sessions resume {id}` tries that step again, and `cairn undo --session {id}` takes all back"
                )
            }
            Status::Failed => bail!("session {id} failed: {reason}\n{resume}"),
            Status::Interrupted => bail!("session {id} was interrupted: {reason}\n{resume}"),
        }
        if was_interrupted { Err(anyhow!(cairn_repo::Error::Cancelled)) } else { Ok(report) }
    }
}

pub(crate) fn how_to_answer(report: &Report) -> String {
    let describe = |interaction: &cairn_sessions::Interaction| {
        let asker = interaction.whence();
        let request = &interaction.request;
        let answer = match request {
            Request::Questions { questions } if questions.len() > 1 => questions
                .iter()
                .map(|it| format!("--answer {}=ANSWER", it.id))
                .collect::<Vec<_>>()
                .join(" "),
            Request::Questions { .. } if request.is_for_agents() => "ANSWER".to_owned(),
            Request::Questions { .. } => "- < FILE".to_owned(),
            _ if request.takes_always() => "yes|always|no".to_owned(),
            _ => "yes|no".to_owned(),
        };
        let is_one_of_several = report.interactions.len() > 1;
        let which = if is_one_of_several {
            format!(" --interaction {}", interaction.interaction_id)
        } else {
            String::new()
        };
        let more = match request {
            Request::Scope { .. } => {
                "\nFlags such as --capabilities and --max-tokens narrow it; `always` also approves later requests within it".to_owned()
            }
            _ => interaction.rules_in_words().map(|it| format!("\n`always` allows {it}")).unwrap_or_default(),
        };
        format!(
            "{asker} asks: {request}\nAnswer with: cairn sessions respond {}{which} {answer}{more}",
            report.session_id
        )
    };
    report.interactions.iter().map(describe).collect::<Vec<_>>().join("\n")
}
