//! What running sessions are doing at this moment. None of it is stored.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, Weak},
};

use cairn_repo::{locked, redact};
use serde::{Deserialize, Serialize};

use crate::{Result, Session, SessionId, Sessions};

const MAX_OUTPUT_BYTES: usize = 8 << 10;

#[derive(Default, Serialize, Deserialize)]
pub struct Activity {
    /// Also those of the sessions below it.
    pub tokens: usize,
    pub cost: Option<f64>,
    /// How full the model's window is. `None` for an outside agent, and before the first reply.
    pub window_percent: Option<usize>,
    /// The session and those below it, as far as they are running, oldest first.
    pub workers: Vec<Worker>,
}

#[derive(Serialize, Deserialize)]
pub struct Worker {
    pub session_id: SessionId,
    pub name: String,
    /// Its latest tool call, in a line.
    pub call: String,
    pub commands: Vec<RunningCommand>,
}

#[derive(Serialize, Deserialize)]
pub struct RunningCommand {
    pub command: String,
    /// The end of what it has printed.
    pub output: String,
}

/// Followers see a command for as long as this lives.
pub struct CommandOutput {
    command: String,
    end: Mutex<VecDeque<u8>>,
}

/// What a run keeps for its followers.
#[derive(Default)]
pub(crate) struct Doings {
    pub(crate) call: String,
    commands: Vec<Weak<CommandOutput>>,
}

impl Doings {
    pub(crate) fn begin_command(&mut self, command: &str) -> Arc<CommandOutput> {
        let output = Arc::new(CommandOutput { command: command.to_owned(), end: Mutex::default() });
        self.commands.retain(|it| it.strong_count() > 0);
        self.commands.push(Arc::downgrade(&output));
        output
    }

    pub(crate) fn commands(&self) -> Vec<Arc<CommandOutput>> {
        self.commands.iter().filter_map(Weak::upgrade).collect()
    }
}

impl CommandOutput {
    pub fn add(&self, piece: &[u8]) {
        let mut end = locked(&self.end);
        end.extend(piece);
        let excess = end.len().saturating_sub(MAX_OUTPUT_BYTES);
        end.drain(..excess);
    }

    /// A line whose start is gone is left out, since it may hold half of a secret.
    fn text(&self) -> String {
        let mut end = locked(&self.end);
        let is_cut = end.len() == MAX_OUTPUT_BYTES;
        let text = String::from_utf8_lossy(end.make_contiguous());
        redact(if is_cut { text.split_once('\n').unwrap_or_default().1 } else { &text })
            .0
            .into_owned()
    }
}

impl Sessions {
    pub fn activity(&self, session: &Session) -> Result<Activity> {
        let lineage = session.lineage();
        let mut workers = Vec::new();
        for run in self.runs().iter().filter(|it| it.lineage.starts_with(&lineage)) {
            let Session { id, name, created_at, .. } = run.session()?;
            let (call, commands) = run.doings();
            let describe = |it: &Arc<CommandOutput>| RunningCommand {
                command: run.secrets.remove_from(&it.command),
                output: run.secrets.safe_start(&it.text()),
            };
            let (call, commands) =
                (run.secrets.remove_from(&call), commands.iter().map(describe).collect());
            workers
                .push(((created_at, id.clone()), Worker { session_id: id, name, call, commands }));
        }
        workers.sort_by(|a, b| a.0.cmp(&b.0));
        let (tokens, cost) = self.store.read(|tx| tx.family_spending(&lineage))?;
        let percent = (session.context_tokens * 100).checked_div(session.context_window);
        Ok(Activity {
            tokens,
            cost,
            window_percent: percent.filter(|_| session.context_tokens > 0),
            workers: workers.into_iter().map(|it| it.1).collect(),
        })
    }
}
