//! The built-in agent's loop: ask the model, run the tools that it calls, and ask again.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    thread,
};

use cairn_models::{End, Message, Model, Request, Response, ToolCall, ToolResult, Usage};

use crate::{Agent, Event, Outcome, Stop, Task};

const MAX_PARALLEL_CALLS: usize = 8;
/// This overestimates the tokens of code, with any tokenizer.
const BYTES_PER_TOKEN: usize = 3;

pub struct BuiltIn {
    pub model: Box<dyn Model>,
    /// The most input that the model takes while it still has room to reply, in its own tokens.
    pub input_window: usize,
}

impl Agent for BuiltIn {
    fn run(&self, mut task: Task) -> Outcome {
        let specs = task.tools.map(|tools| tools.specs()).unwrap_or_default();
        let mut messages = std::mem::take(&mut task.messages);
        let mut usage = Usage::default();
        let mut turns = 0;
        let mut spent = 0;
        let mut running_out = None;
        self.finish_calls(&task, &mut messages);
        let (text, stop) = loop {
            let request = Request {
                system: task.system,
                messages: &messages,
                tools: &specs,
                cache_key: task.conversation_id,
            };
            let Response { reply, usage: mut used, end } = self.model.respond(
                &request,
                &|event| (task.on_event)(Event::Model(event)),
                task.is_cancelled,
            );
            usage += used;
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
                End::Failed(failure) if failure.is_usage_limit() => {
                    Some(Stop::UsageLimit(failure.to_string()))
                }
                End::Failed(failure) => Some(Stop::Failed(failure.to_string())),
                End::Cancelled => Some(Stop::Cancelled),
            };
            if let Some(stop) = stop {
                break (text, stop);
            }
            let size = used.input + used.output;
            spent += size;
            let max_size = self.max_input().min(task.limits.tokens.saturating_sub(spent));
            let mut results = run_calls(&task, &calls, 0, max_size.saturating_sub(size));
            let next_size =
                size + results.iter().map(|it| it.text.len() / BYTES_PER_TOKEN).sum::<usize>();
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
            } else if (task.should_pause)() {
                break (text, Stop::Paused);
            } else if spent + size > task.limits.tokens {
                break (text, Stop::OutOf("tokens"));
            } else if turns >= task.limits.turns {
                break (text, Stop::OutOf("turns"));
            }
        };
        Outcome { text, stop, usage, turns }
    }
}

impl BuiltIn {
    /// A tenth of the window stays free for the turn in which the agent finishes.
    fn max_input(&self) -> usize {
        self.input_window / 10 * 9
    }

    /// Runs the calls of the last reply that an earlier task did not get to.
    fn finish_calls(&self, task: &Task, messages: &mut [Message]) {
        let room = self.max_input().saturating_sub(estimate_tokens(messages));
        if let [.., Message::Assistant(reply), Message::Results(results)] = messages {
            results.extend(run_calls(task, &reply.calls, results.len(), room));
        }
    }
}

/// Calls that only read run side by side. Any other waits for those before it, and runs alone.
fn run_calls(task: &Task, calls: &[ToolCall], first: usize, room: usize) -> Vec<ToolResult> {
    let only_reads = |call: &ToolCall| task.tools.is_some_and(|tools| tools.only_reads(&call.name));
    let max_bytes = room * BYTES_PER_TOKEN / calls.len().max(1);
    let numbered: Vec<(usize, &ToolCall)> = calls.iter().enumerate().skip(first).collect();
    let groups = numbered.chunk_by(|(_, a), (_, b)| only_reads(a) && only_reads(b));
    let mut results = Vec::new();
    for group in groups.flat_map(|it| it.chunks(MAX_PARALLEL_CALLS)) {
        thread::scope(|threads| {
            let start =
                |&(number, call)| threads.spawn(move || run_call(task, number, call, max_bytes));
            let running: Vec<_> = group.iter().map(start).collect();
            for ((_, call), thread) in group.iter().zip(running) {
                let text = thread.join().unwrap_or_default();
                results.push(ToolResult { id: call.id.clone(), name: call.name.clone(), text });
            }
        });
    }
    results
}

fn run_call(task: &Task, number: usize, call: &ToolCall, max_bytes: usize) -> String {
    if (task.is_cancelled)() {
        return String::new();
    }
    (task.on_event)(Event::Calling { number, call });
    let run = || match task.tools {
        _ if (task.is_cancelled)() => Err("cancelled before it ran".to_owned()),
        Some(tools) => tools.call(&call.name, call.arguments.clone()),
        None => Err("there are no tools here".to_owned()),
    };
    let outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or(Err("the tool crashed".into()));
    let is_error = outcome.is_err();
    let result = truncated(outcome.unwrap_or_else(|error| format!("Error: {error}")), max_bytes);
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

pub fn estimate_tokens(messages: &[Message]) -> usize {
    let bytes = |message: &Message| match message {
        Message::User(text) => text.len(),
        Message::Assistant(reply) => {
            reply.text.len()
                + reply.calls.iter().map(|it| it.arguments.to_string().len()).sum::<usize>()
        }
        Message::Results(results) => results.iter().map(|result| result.text.len()).sum(),
    };
    messages.iter().map(bytes).sum::<usize>() / BYTES_PER_TOKEN
}
