//! Server-sent events: `changed` when any session's standing has, and for one session its new
//! `events` and the `draft` of the reply that is coming.

use std::{convert::Infallible, thread, time::Duration};

use axum::response::{
    IntoResponse, Response,
    sse::{Event, Sse},
};
use cairn_host::operations::{oversight::board::FollowSessions, sessions::FollowSession};
use cairn_operation::Result;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{
    pages::transcript,
    text::markdown,
    visit::{Guard, Visit},
};

/// What happens meanwhile is sent as one.
const PAUSE: Duration = Duration::from_millis(40);
/// A draft is sent whole each time, so a long one is sent less often.
const DRAFT_BYTES_PER_PAUSE: usize = 10_000;
const MAX_UNSENT: usize = 16;

/// `None` ends the stream, and the browser then asks again.
type Sender = mpsc::Sender<Option<Event>>;

pub(super) fn answer(visit: Visit, guard: Guard) -> Response {
    let (sender, mut news) = mpsc::channel(MAX_UNSENT);
    let start = |follow: fn(&Visit, &Sender) -> Result<()>| {
        let (visit, sender) = (visit.clone(), sender.clone());
        thread::spawn(move || {
            let _ = follow(&visit, &sender);
            let _ = sender.blocking_send(None);
        });
    };
    start(|visit, sender| {
        visit.run(FollowSessions(&|| send(visit, sender, "changed", json!({}), 1)))
    });
    if visit.query.get("session").is_some() {
        start(follow_session);
    }
    let events = futures::stream::poll_fn(move |context| {
        let _until_dropped = &guard;
        news.poll_recv(context).map(|it| it.flatten().map(Ok::<_, Infallible>))
    });
    Sse::new(events).into_response()
}

fn follow_session(visit: &Visit, sender: &Sender) -> Result<()> {
    let (id, mut after) = (visit.query.text("session"), visit.query.number("after").unwrap_or(0));
    let (mut draft, mut known) = (String::new(), None);
    loop {
        let update =
            visit.run(FollowSession { id: id.clone(), after, shown: draft.len(), known })?;
        known = Some(update.session.standing());
        if let Some(last) = update.events.last().map(|it| it.event_id) {
            let entries = transcript::news(visit, &id, update.events)?;
            let page = json!({ "entries": entries, "id": id, "w": visit.folder, "k": visit.query.get("k") });
            let html = visit.ui.templates.render("parts/events.html", &page)?;
            (after, draft) = (last, String::new());
            send(visit, sender, "events", json!({ "html": html, "after": after }), 1);
        } else if !update.draft.is_empty() {
            draft += &update.draft;
            send(
                visit,
                sender,
                "draft",
                markdown(&draft).into(),
                1 + draft.len() / DRAFT_BYTES_PER_PAUSE,
            );
        }
    }
}

fn send(visit: &Visit, sender: &Sender, kind: &str, data: Value, pauses: usize) {
    let is_signed_in = visit.ui.passes.has_any();
    let _ = sender
        .blocking_send(is_signed_in.then(|| Event::default().event(kind).data(data.to_string())));
    thread::sleep(PAUSE * pauses as u32);
}
