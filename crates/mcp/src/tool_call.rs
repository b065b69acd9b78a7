//! One tool call on a thread of its own, with progress and cancellation.

use std::{
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use cairn_operation::{Call, Connection, Error, ReplyForm};
use cairn_repo::{Cancellation, Progress, locked, truncate};
use rmcp::model::ProgressNotificationParam;
use serde_json::Value;

use crate::Request;

/// Progress is sent even while nothing moves, since clients drop a call that is silent for a minute.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// An error may quote an argument of any length.
const MAX_ERROR_BYTES: usize = 8000;

#[derive(Default)]
struct ProgressTracker {
    stage: Mutex<(&'static str, usize)>,
    done: AtomicUsize,
}

pub(crate) struct Failure {
    /// The error, as the model reads it.
    pub(crate) message: String,
    /// The repository for which the call lacked the user's consent.
    pub(crate) needs_consent: Option<PathBuf>,
}

/// Returns the reply's text. If the client cancels the call, `should_finish` says whether the work
/// goes on all the same.
pub(crate) async fn run(
    connection: Connection,
    tool: String,
    arguments: Value,
    cancellation: Cancellation,
    should_finish: impl Future<Output = bool>,
    request: &Request,
) -> Result<String, Failure> {
    let failed = |message| Err(Failure { message, needs_consent: None });
    let tracker = Arc::new(ProgressTracker::default());
    let progress = tracker.clone();
    let stop = cancellation.clone();
    let work = tokio::task::spawn_blocking(move || {
        Call { connection: &connection, progress: &*progress, cancellation: &stop }.run_tool(
            &tool,
            arguments,
            ReplyForm::Text,
        )
    });
    tokio::select! {
        biased;
        outcome = work => match outcome {
            Ok(Ok(answer)) if answer.has_failed => failed(answer.text),
            Ok(Ok(answer)) => Ok(answer.text),
            Ok(Err(error)) => Err(Failure {
                message: shortened(error.to_string()),
                needs_consent: if let Error::NeedsConsent(repository) = error { Some(repository) } else { None },
            }),
            Err(panic) => failed(format!("a fault in Cairn stopped this call: {panic}")),
        },
        () = request.ct.cancelled() => {
            if !should_finish.await {
                cancellation.cancel();
            }
            failed("cancelled".to_owned())
        }
        never = report_progress(&tracker, request) => match never {},
    }
}

async fn report_progress(tracker: &ProgressTracker, request: &Request) -> std::convert::Infallible {
    let Some(token) = request.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    // Progress must grow with each notice, but each stage starts from zero, so count the notices.
    let mut notices = 0.0;
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        notices += 1.0;
        let notice =
            ProgressNotificationParam::new(token.clone(), notices).with_message(tracker.describe());
        // If the client has gone, the transport ends the call.
        if request.peer.notify_progress(notice).await.is_err() {
            tracing::debug!("could not send progress to the client");
        }
    }
}

/// Cuts out the middle, since the advice comes last.
fn shortened(message: String) -> String {
    if message.len() <= MAX_ERROR_BYTES {
        return message;
    }
    let end = message.ceil_char_boundary(message.len() - MAX_ERROR_BYTES / 2);
    format!("{}…{}", truncate(&message, MAX_ERROR_BYTES / 2), &message[end..])
}

impl ProgressTracker {
    fn describe(&self) -> String {
        match *locked(&self.stage) {
            ("", _) => "Working".to_owned(),
            (stage, 0) => stage.to_owned(),
            (stage, steps) => {
                format!("{stage}: {} of {steps} files", self.done.load(Ordering::Relaxed))
            }
        }
    }
}

impl Progress for ProgressTracker {
    fn begin(&self, stage: &'static str, steps: usize) {
        *locked(&self.stage) = (stage, steps);
        self.done.store(0, Ordering::Relaxed);
    }

    fn step(&self) {
        self.done.fetch_add(1, Ordering::Relaxed);
    }
}
