//! A tool call, with its result under it.

use cairn_models::ToolCall;
use cairn_sessions::{RunningCommand, SHOWN_ARGUMENTS};
use cairn_terminal::{Screen, Tone};
use serde_json::Value;

use crate::report::counted;

const INDENT: &str = "    ";
const MAX_COMMAND_LINES: usize = 4;
const MAX_OUTPUT_LINES: usize = 6;
/// A failure's cause takes more lines to show.
const MAX_FAILED_OUTPUT_LINES: usize = 12;
const MAX_ERROR_LINES: usize = 3;
/// For each file.
const MAX_DIFF_LINES: usize = 60;
/// For a call that changes very many files, such as a formatter.
const MAX_CHANGE_LINES: usize = 150;
const MAX_LISTED_FILES: usize = 20;

pub(super) fn is_command(call: &ToolCall) -> bool {
    call.name == "shell"
}

/// The last lines of a command's output as its terminal would have left them, and how many came
/// before those.
pub(super) fn last_lines(output: &str, most: usize) -> (usize, Vec<String>) {
    let lines: Vec<&str> = output.lines().filter(|it| !it.trim().is_empty()).collect();
    let earlier = lines.len().saturating_sub(most);
    // A progress bar draws each state over the last.
    let last_state = |line: &str| {
        console::strip_ansi_codes(line.trim_end().rsplit('\r').next().unwrap_or_default())
            .into_owned()
    };
    (earlier, lines[earlier..].iter().map(|it| last_state(it)).collect())
}

pub(super) fn running(screen: Screen, call: &ToolCall) -> String {
    heading(screen, &screen.paint(Tone::Accent, "○"), call).swap_remove(0)
}

/// `is_named` if a line above says what the command is.
pub(super) fn running_output(
    screen: Screen,
    running: &RunningCommand,
    is_named: bool,
    is_own: bool,
) -> Vec<String> {
    let command = running.command.lines().next().filter(|_| !is_named).map(|it| format!("$ {it}"));
    let output = last_lines(&running.output, if is_own { MAX_OUTPUT_LINES } else { 1 }).1;
    command.into_iter().chain(output).map(|it| detail(screen, Tone::Faint, &it)).collect()
}

pub(super) fn unfinished(screen: Screen, call: &ToolCall) -> Vec<String> {
    let mut lines = heading(screen, &screen.paint(Tone::Faint, "○"), call);
    lines.push(detail(screen, Tone::Faint, "It did not finish."));
    lines
}

pub(super) fn finished(
    screen: Screen,
    call: &ToolCall,
    result: &str,
    has_failed: bool,
    diff: &str,
) -> Vec<String> {
    let (ending, result) = if is_command(call) { split_ending(result) } else { (None, result) };
    let has_failed = has_failed || ending.is_some();
    let mark =
        if has_failed { screen.paint(Tone::Bad, "✗") } else { screen.paint(Tone::Good, "✓") };
    let mut lines = heading(screen, &mark, call);
    if is_command(call) {
        lines.extend(command_output(screen, result, has_failed));
        lines.extend(ending.map(|it| detail(screen, Tone::Bad, &format!("It {it}."))));
    } else if has_failed {
        let error: Vec<&str> = result.lines().take(MAX_ERROR_LINES).collect();
        lines.extend(screen.paragraph(INDENT, Tone::Bad, &error.join("\n")));
    } else if diff.is_empty() {
        lines.extend(summary(screen, call, result));
    }
    let mut changes = screen.diff(diff, MAX_DIFF_LINES);
    if changes.len() > MAX_CHANGE_LINES {
        changes = screen.diff_summary(diff);
        let left_out = changes.drain(changes.len().min(MAX_LISTED_FILES)..).count();
        changes.extend(
            (left_out > 0).then(|| screen.paint(Tone::Faint, &format!("… {left_out} more files"))),
        );
    }
    lines.extend(changes.iter().map(|it| format!("{INDENT}{it}")));
    lines
}

/// How a command has failed, in words that follow "it", and its output.
fn split_ending(result: &str) -> (Option<&str>, &str) {
    match result.strip_prefix("[It ").and_then(|it| it.split_once("]\n")) {
        Some((ending, output)) => (Some(ending).filter(|it| !it.starts_with("succeeded")), output),
        None => (None, result),
    }
}

fn command_output(screen: Screen, output: &str, has_failed: bool) -> Vec<String> {
    let (earlier, output) =
        last_lines(output, if has_failed { MAX_FAILED_OUTPUT_LINES } else { MAX_OUTPUT_LINES });
    let earlier = (earlier > 0).then(|| format!("… {}", counted(earlier, "earlier line")));
    let earlier = earlier.iter().map(|it| detail(screen, Tone::Faint, it));
    earlier.chain(output.iter().map(|it| detail(screen, Tone::Plain, it))).collect()
}

/// The result's first line, and how long the rest is.
fn summary(screen: Screen, call: &ToolCall, result: &str) -> Option<String> {
    let mut lines = result.trim().lines();
    let first = lines.next()?.trim();
    let range = result
        .trim_end()
        .lines()
        .next_back()
        .and_then(|it| it.strip_prefix("[Lines ")?.split([']', ';', '.']).next());
    let text = match (lines.count(), range) {
        (_, Some(range)) if call.name == "read_file" => format!("Lines {range}"),
        (more, _) if ["read_file", "read"].contains(&call.name.as_str()) => {
            counted(more + 1, "line")
        }
        (0, _) => first.to_owned(),
        _ if let Some(heading) = first.strip_suffix(':') => heading.to_owned(),
        (more, _) => format!("{first} … {} more", counted(more, "line")),
    };
    Some(detail(screen, Tone::Faint, &text))
}

fn heading(screen: Screen, mark: &str, call: &ToolCall) -> Vec<String> {
    let verb = match call.name.as_str() {
        "shell" => "$",
        "read_file" => "Read",
        "file_search" => "Search",
        "apply_edits" => "Edit",
        "file_actions" => "File:",
        "get_file_tree" => "List",
        "get_code_structure" => "Map",
        "ask_user" => "Ask you",
        "ask_oracle" => "Ask the Oracle",
        "context_builder" => "Find the code for",
        "web_fetch" => "Fetch",
        "web_search" => "Search the web for",
        "skill" => "Load the skill",
        other => other,
    };
    let values = SHOWN_ARGUMENTS.iter().filter_map(|name| call.arguments.get(name)).map(in_words);
    let subject = values.collect::<Vec<_>>().join(" ");
    let lead = format!("{mark} {} ", screen.paint(Tone::Strong, verb));
    let mut lines = screen.paragraph(&lead, Tone::Plain, subject.trim());
    if lines.len() > MAX_COMMAND_LINES {
        lines.truncate(MAX_COMMAND_LINES);
        lines.push(detail(screen, Tone::Faint, "…"));
    }
    if lines.is_empty() { vec![lead] } else { lines }
}

fn in_words(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(all) => all.iter().map(in_words).collect::<Vec<_>>().join(" "),
        Value::Null | Value::Object(_) => String::new(),
        other => other.to_string(),
    }
}

fn detail(screen: Screen, tone: Tone, text: &str) -> String {
    screen.clip(&format!("{INDENT}{}", screen.paint(tone, text)))
}
