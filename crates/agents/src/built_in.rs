//! The built-in agent's loop: ask the model, run the tools that it calls, and ask again.

use std::{
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Mutex,
    thread,
    time::Instant,
};

use cairn_models::{
    End, Failure, IMAGE_TOKENS, Message, Model, Request, Response, ToolCall, ToolResult, Usage,
    image_ids,
};

use crate::{
    Agent, Event, Outcome, Stop, Task, ToolReply,
    repeats::{Attempt, Repeats},
};

const MAX_PARALLEL_CALLS: usize = 8;
/// This overestimates the tokens of code, with any tokenizer.
const BYTES_PER_TOKEN: usize = 3;

pub struct BuiltIn {
    model: Box<dyn Model>,
    /// The most input that the model takes while it still has room to reply, in its own tokens.
    input_window: usize,
    /// This outlasts a task, since a loop may be long enough to be compacted on the way.
    repeats: Mutex<Repeats>,
}

impl Agent for BuiltIn {
    fn run(&self, mut task: Task) -> Outcome {
        let mut messages = std::mem::take(&mut task.messages);
        let usage = Cell::new(Usage::default());
        let repeats = &self.repeats;
        let mut turns = 0;
        let mut spent = 0;
        let mut running_out = None;
        let add_usage = |more: Usage| {
            let mut sum = usage.get();
            sum += more;
            usage.set(sum);
        };
        let on_event = |event: cairn_models::Event| {
            (task.on_event)(Event::Model(event));
            if let cairn_models::Event::Retrying { usage: wasted, .. } = event
                && wasted != Usage::default()
            {
                add_usage(wasted);
                (task.on_event)(Event::Used(wasted));
            }
        };
        self.finish_calls(&task, &mut messages);
        let (text, stop) = loop {
            let specs = task.tools.map(|it| it.offer(task.system, &messages)).unwrap_or_default();
            let request = Request {
                system: task.system,
                messages: &messages,
                tools: &specs,
                conversation_id: task.conversation_id,
                shared_bytes: task.shared_bytes,
            };
            let Response { reply, usage: mut used, end } =
                self.model.respond(&request, &on_event, task.is_cancelled);
            add_usage(used);
            turns += 1;
            let (text, calls) = (reply.text.clone(), reply.calls.clone());
            let is_answer = matches!(end, End::Done) && calls.is_empty();
            (task.on_event)(Event::Replied { reply: &reply, is_answer });
            messages.push(Message::Assistant(reply));
            // Not every server reports its usage.
            if used.input == 0 && matches!(end, End::Done) {
                used.input = estimate_tokens(&messages);
            }
            (task.on_event)(Event::Used(used));
            let stop = match end {
                End::Done if calls.is_empty() => Some(Stop::Completed),
                End::Done => running_out.map(Stop::OutOf),
                End::Incomplete(why) => Some(Stop::Incomplete(why)),
                End::Failed(failure) => Some(stop_for(&failure)),
                End::Cancelled => Some(Stop::Cancelled),
            };
            if let Some(stop) = stop {
                break (text, stop);
            }
            let size = used.input + used.output;
            spent += size;
            let max_size = self.max_input().min(task.limits.tokens.saturating_sub(spent));
            let mut results = run_calls(&task, repeats, &calls, 0, max_size.saturating_sub(size));
            let next_size = size
                + results.iter().map(|it| size_of_text(&it.text) / BYTES_PER_TOKEN).sum::<usize>();
            running_out = if turns + 1 >= task.limits.turns {
                Some("turns")
            } else if spent + 2 * next_size > task.limits.tokens {
                Some("tokens")
            } else if next_size > self.input_window / 5 * 4 {
                Some("room in its context window")
            } else {
                None
            };
            if running_out.is_some()
                && let Some(last) = results.last_mut()
            {
                last.text.push_str(concat!("\n\n", include_str!("../prompts/last_turn.md")));
            }
            messages.push(Message::Results(results));
            if (task.is_cancelled)() {
                break (text, Stop::Cancelled);
            } else if let Some(why) = repeats.lock().ok().and_then(|mut it| it.stuck_on()) {
                break (text, Stop::Stuck(why));
            } else if (task.should_pause)() {
                break (text, Stop::Paused);
            } else if spent + size > task.limits.tokens {
                break (text, Stop::OutOf("tokens"));
            } else if turns >= task.limits.turns {
                break (text, Stop::OutOf("turns"));
            }
        };
        Outcome { text, stop, usage: usage.get(), turns }
    }
}

impl BuiltIn {
    pub fn new(model: Box<dyn Model>, input_window: usize) -> Self {
        Self { model, input_window, repeats: Mutex::default() }
    }

    /// A tenth of the window stays free for the turn in which the agent finishes.
    fn max_input(&self) -> usize {
        self.input_window / 10 * 9
    }

    /// Runs the calls of the last reply that an earlier task did not get to.
    fn finish_calls(&self, task: &Task, messages: &mut [Message]) {
        let room = self.max_input().saturating_sub(estimate_tokens(messages));
        if let [.., Message::Assistant(reply), Message::Results(results)] = messages {
            results.extend(run_calls(task, &self.repeats, &reply.calls, results.len(), room));
        }
    }
}

fn stop_for(failure: &Failure) -> Stop {
    let why = failure.to_string();
    // A request that is larger than a minute's allowance would be refused after any wait.
    if failure.is_too_long() {
        Stop::TooLong(why)
    } else if failure.is_usage_limit() {
        Stop::UsageLimit(why)
    } else if failure.is_passing() || matches!(failure, Failure::NoKey(_)) {
        Stop::Unavailable(why)
    } else {
        Stop::Failed(why)
    }
}

/// Calls that only read run side by side. Any other waits for those before it, and runs alone.
fn run_calls(
    task: &Task,
    repeats: &Mutex<Repeats>,
    calls: &[ToolCall],
    first: usize,
    room: usize,
) -> Vec<ToolResult> {
    if let Ok(mut repeats) = repeats.lock() {
        repeats.start_reply();
    }
    let max_bytes = room * BYTES_PER_TOKEN / calls.len().max(1);
    let numbered: Vec<(usize, &ToolCall)> = calls.iter().enumerate().skip(first).collect();
    let groups = numbered.chunk_by(|(_, a), (_, b)| only_reads(task, a) && only_reads(task, b));
    let mut results = Vec::new();
    for group in groups.flat_map(|it| it.chunks(MAX_PARALLEL_CALLS)) {
        thread::scope(|threads| {
            let start = |&(number, call)| {
                threads.spawn(move || run_call(task, repeats, number, call, max_bytes))
            };
            let running: Vec<_> = group.iter().map(start).collect();
            for ((_, call), thread) in group.iter().zip(running) {
                let text = thread.join().unwrap_or_default();
                results.push(ToolResult { id: call.id.clone(), name: call.name.clone(), text });
            }
        });
    }
    results
}

fn only_reads(task: &Task, call: &ToolCall) -> bool {
    task.tools.is_some_and(|tools| tools.only_reads(&call.name))
}

fn run_call(
    task: &Task,
    repeats: &Mutex<Repeats>,
    number: usize,
    call: &ToolCall,
    max_bytes: usize,
) -> String {
    if (task.is_cancelled)() {
        return String::new();
    }
    (task.on_event)(Event::Calling { number, call });
    let run = || match task.tools {
        _ if (task.is_cancelled)() => Err("cancelled before it ran".to_owned()),
        Some(tools) => tools.call(&call.name, call.arguments.clone()),
        None => Err("there are no tools here".to_owned()),
    };
    let start = Instant::now();
    let outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or(Err("the tool crashed".into()));
    let is_error = outcome.is_err();
    let ToolReply { text, has_failed } = outcome
        .unwrap_or_else(|error| ToolReply { text: format!("Error: {error}"), has_failed: true });
    let only_reads = only_reads(task, call);
    let attempt = Attempt { call, result: &text, has_failed, only_reads, took: start.elapsed() };
    let warning = repeats.lock().ok().and_then(|mut it| it.note(&attempt));
    let mut result = truncated(text, max_bytes);
    if let Some(warning) = warning {
        result = format!("{}\n\n{warning}", result.trim_end());
    }
    (task.on_event)(Event::Called { number, result: &result, is_error });
    result
}

fn truncated(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes));
        text.push_str("\n[Cut here: you are nearly out of room.]");
    }
    text
}

/// The bytes of `text`, with those of a text that costs as much as its images.
fn size_of_text(text: &str) -> usize {
    text.len() + image_ids(text).count() * IMAGE_TOKENS * BYTES_PER_TOKEN
}

pub fn estimate_tokens(messages: &[Message]) -> usize {
    let bytes = |message: &Message| match message {
        Message::User(text) => size_of_text(text),
        Message::Assistant(reply) => {
            reply.text.len()
                + reply.calls.iter().map(|it| it.arguments.to_string().len()).sum::<usize>()
        }
        Message::Results(results) => results.iter().map(|result| size_of_text(&result.text)).sum(),
    };
    messages.iter().map(bytes).sum::<usize>() / BYTES_PER_TOKEN
}
