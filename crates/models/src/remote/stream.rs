//! Reads a reply's server-sent events, with a bound on each thing that a faulty server could make
//! endless.

use std::{
    cell::{Cell, RefCell},
    pin::pin,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use reqwest::Response;
use sse_stream::SseStream;
use tokio::time::timeout;

use crate::{
    Event, Failure,
    provider::Endpoint,
    provider_errors::MAX_ERROR_BYTES,
    wire::{Decoder, Fault, Finish, Received},
};

/// The text, reasoning and tool calls of one reply. No model writes this much.
const MAX_REPLY_BYTES: usize = 4 << 20;
/// The tool calls and other blocks of one reply.
const MAX_PARTS: usize = 1000;
/// The last event of the Responses API repeats the whole reply.
const MAX_EVENT_BYTES: usize = 2 * MAX_REPLY_BYTES;
/// Each token may come as an event of some hundreds of bytes.
const MAX_STREAM_BYTES: usize = 256 << 20;
/// A server sends only signs of life while its model thinks, but not for this many idle time-outs.
const MAX_IDLE_PERIODS: u32 = 12;
/// A connection can be used again only if its body is read to the end, which comes at once.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(50);

struct Meter {
    stream_bytes: Cell<usize>,
    event_bytes: Cell<usize>,
    last_growth: Cell<Instant>,
    /// The start of the body, until that has proved to be a stream of events.
    start: RefCell<Option<Vec<u8>>>,
}

pub(super) async fn read(
    endpoint: &Endpoint<'_>,
    response: Response,
    mut decoder: Box<dyn Decoder>,
    received: &mut Received,
    on_event: &dyn Fn(Event),
) -> Result<Finish, Failure> {
    let meter = &Meter::new();
    let idle_timeout = endpoint.provider.idle_timeout;
    let chunks = stream::try_unfold(Some(response), |response| async move {
        let Some(mut response) = response else { return Ok(None) };
        let chunk = timeout(idle_timeout, response.chunk()).await;
        let chunk = chunk.map_err(|_| Failure::Silent(idle_timeout))?;
        Ok::<_, Failure>(Some(match chunk.map_err(|error| endpoint.explain_transport(&error))? {
            Some(chunk) => meter.count(&chunk, idle_timeout).map(|()| (chunk, Some(response)))?,
            // Some servers leave out the blank line after their last event.
            None => ("\n\n".into(), None),
        }))
    });
    let mut events = pin!(SseStream::from_bytes_stream(chunks));
    let mut failure = Failure::Broken("the stream ended without its end event".to_owned());
    while !received.is_closed {
        let data = match events.next().await {
            Some(Ok(event)) => event.data.unwrap_or_default(),
            Some(Err(error)) => {
                failure = explain_stream_error(error);
                break;
            }
            None => break,
        };
        meter.note_event();
        if data.trim().is_empty() {
            continue;
        }
        if let Some(sources) = &mut received.sources {
            super::search::collect_sources(
                &serde_json::from_str(&data).unwrap_or_default(),
                sources,
            );
        }
        let (shown, kept) = (received.text.len(), received.bytes);
        match decoder.take(&data, received) {
            Ok(()) => {}
            Err(Fault::Reported) => return Err(endpoint.explain_event(&data)),
            Err(Fault::Unreadable) => return Err(torn_event()),
            Err(Fault::Failed(failure)) => return Err(failure),
        }
        if received.bytes > MAX_REPLY_BYTES {
            received.text.truncate(shown);
            return Err(went_past("the reply", MAX_REPLY_BYTES));
        } else if received.parts > MAX_PARTS {
            return Err(Failure::Other(format!("the reply went past {MAX_PARTS} blocks")));
        } else if received.bytes > kept {
            meter.last_growth.set(Instant::now());
        }
        match &received.text[shown..] {
            "" => on_event(Event::Alive),
            text => on_event(Event::Text(text)),
        }
    }
    // What follows the reason for stopping is only the count of tokens, which a reply can do without.
    if let Some(finish) = received.finish.take() {
        if received.is_closed {
            let _ = timeout(DRAIN_TIMEOUT, events.next()).await;
        }
        decoder.finish(received);
        return Ok(finish);
    }
    match meter.start.take().map(|bytes| String::from_utf8_lossy(&bytes).into_owned()) {
        Some(body) if failure.is_passing() && body.trim_start().starts_with(['{', '[', '<']) => {
            Err(endpoint.explain_event(&body))
        }
        _ => Err(failure),
    }
}

impl Meter {
    fn new() -> Self {
        Self {
            stream_bytes: Cell::new(0),
            event_bytes: Cell::new(0),
            last_growth: Cell::new(Instant::now()),
            start: RefCell::new(Some(Vec::new())),
        }
    }

    fn count(&self, chunk: &[u8], idle_timeout: Duration) -> Result<(), Failure> {
        if let Some(start) =
            self.start.borrow_mut().as_mut().filter(|it| it.len() < MAX_ERROR_BYTES)
        {
            start.extend(chunk);
        }
        self.stream_bytes.update(|it| it + chunk.len());
        self.event_bytes.update(|it| it + chunk.len());
        let longest_pause = idle_timeout * MAX_IDLE_PERIODS;
        if self.event_bytes.get() > MAX_EVENT_BYTES {
            Err(went_past("one event of the stream", MAX_EVENT_BYTES))
        } else if self.stream_bytes.get() > MAX_STREAM_BYTES {
            Err(went_past("the stream", MAX_STREAM_BYTES))
        } else if self.last_growth.get().elapsed() > longest_pause {
            let seconds = longest_pause.as_secs();
            Err(Failure::Other(format!("the stream added nothing to the reply for {seconds} s")))
        } else {
            Ok(())
        }
    }

    fn note_event(&self) {
        self.event_bytes.set(0);
        self.start.take();
    }
}

fn explain_stream_error(error: sse_stream::Error) -> Failure {
    match error {
        sse_stream::Error::Body(cause) => cause.downcast().map_or_else(|_| torn_event(), |it| *it),
        _ => torn_event(),
    }
}

fn torn_event() -> Failure {
    Failure::Broken("the stream had an event that cannot be read".to_owned())
}

/// A retry would most likely do the same, at the same cost, so this is no passing failure.
fn went_past(what: &str, bytes: usize) -> Failure {
    Failure::Other(format!("{what} went past {} MiB", bytes >> 20))
}
