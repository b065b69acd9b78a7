//! Server-sent events: `changed` when the state of any session has changed, and for one session its
//! new `events` and the `draft` of the reply that is coming.

use std::{convert::Infallible, thread, time::Duration};

use axum::response::{
    IntoResponse, Response,
    sse::{Event, Sse},
};
use cairn_host::operations::{oversight::board::FollowSessions, sessions::FollowSession};
use cairn_operation::{Result, logging::log_failure};
use serde::Serialize;
use serde_json::Map;
use tokio::sync::mpsc;

use super::{
    pages::transcript,
    request::{BrowserRequest, CancelOnDrop},
    text,
};

/// The pause after each event. What happens meanwhile is sent as one.
const PAUSE: Duration = Duration::from_millis(40);
/// A draft is sent whole each time, so a long one is sent less often.
const DRAFT_BYTES_PER_PAUSE: usize = 10_000;
const MAX_UNSENT: usize = 16;

#[derive(Clone)]
struct EventStream {
    request: BrowserRequest,
    /// `None` ends the stream, and the browser then connects again.
    sender: mpsc::Sender<Option<Event>>,
}

#[derive(Serialize)]
struct NewEntries {
    html: String,
    /// The id of the last event in `html`.
    after: i64,
}

pub(super) fn respond(request: BrowserRequest, guard: CancelOnDrop) -> Response {
    let (sender, mut receiver) = mpsc::channel(MAX_UNSENT);
    let stream = EventStream { request, sender };
    stream.spawn(EventStream::follow_all);
    if stream.request.query.get("session").is_some() {
        stream.spawn(EventStream::follow_session);
    }
    let events = futures::stream::poll_fn(move |context| {
        let _until_dropped = &guard;
        receiver.poll_recv(context).map(|it| it.flatten().map(Ok::<_, Infallible>))
    });
    Sse::new(events).into_response()
}

impl EventStream {
    fn spawn(&self, follow: fn(&Self) -> Result<()>) {
        let stream = self.clone();
        thread::spawn(move || {
            let outcome = follow(&stream);
            if stream.request.cancellation.check().is_ok() {
                log_failure("keep a page up to date", outcome);
            }
            stream.push(None);
        });
    }

    fn follow_all(&self) -> Result<()> {
        self.request.run(FollowSessions(&|| self.send("changed", Map::new(), 1)))
    }

    fn follow_session(&self) -> Result<()> {
        let request = &self.request;
        let id = request.query.text("session");
        let mut after = request.query.number("after").unwrap_or(0);
        let mut draft = String::new();
        let mut known = None;
        loop {
            let update =
                request.run(FollowSession { id: id.clone(), after, shown: draft.len(), known })?;
            known = Some(update.session.status_key());
            if let Some(last) = update.events.last() {
                after = last.event_id;
                draft.clear();
                let html = transcript::new_entries(request, &id, update.events)?;
                self.send("events", NewEntries { html, after }, 1);
            } else if !update.draft.is_empty() {
                draft += &update.draft;
                let pauses = 1 + draft.len() / DRAFT_BYTES_PER_PAUSE;
                self.send("draft", text::markdown(&draft).0, pauses);
            }
        }
    }

    fn send(&self, kind: &str, data: impl Serialize, pauses: usize) {
        let is_signed_in = self.request.ui.logins.has_any();
        self.push(is_signed_in.then(|| Event::default().event(kind).data(text::json(data))));
        thread::sleep(PAUSE * pauses as u32);
    }

    fn push(&self, event: Option<Event>) {
        if self.sender.blocking_send(event).is_err() {
            tracing::trace!("the browser has closed its event stream");
        }
    }
}
