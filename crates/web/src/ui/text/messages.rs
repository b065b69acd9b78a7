//! The engine's messages in a page's terms. They are written for the command line, and many are
//! stored, so a page puts its own places where they name commands and flags.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Where a page does what a command does, by the command's leading words. The first match counts.
/// Advice to run a command that has no place is left out.
const PLACES: &[(&str, &str)] = &[
    ("sessions resume", "Resume"),
    ("sessions send", "a message"),
    ("sessions fork", "Fork"),
    ("sessions set", "the More menu"),
    ("sessions delete", "the More menu"),
    ("sessions respond", "the Inbox"),
    ("sessions oversee", "the Oversight tab"),
    ("sessions link", "the Oversight tab"),
    ("undo --session", "Undo in the More menu"),
    ("worktrees unbind", "the More menu"),
    ("worktrees abort", ""),
    ("worktrees create", ""),
    ("work --pr", ""),
    ("worktrees", "the Worktrees page"),
    ("trust", "Settings › Permissions"),
    ("setup --checks", "Settings › Permissions"),
    ("mcp token", "Settings › Permissions"),
    ("setup", "Settings › Models"),
    ("doctor", "Settings › Models"),
    ("workflows", "Settings › Workflows"),
    ("triage", "the Triage page"),
    ("todos done", "Mark as done"),
    ("todos", "the Board"),
    ("work", "Start work"),
    ("review", "Review my changes"),
    ("lessons", "the Lessons page"),
    ("codify", "the Lessons page"),
    ("select", "the Context page"),
    ("import --paste --session", ""),
    ("import", "a message"),
];
const WORKFLOWS: [&str; 2] = ["build", "orchestrate"];

/// Flags and type names in running text. Any other flag may be part of the user's own command.
const PHRASES: &[(&str, &str)] = &[
    (", or give --model PROVIDER/MODEL", ""),
    ("another --model", "another model"),
    ("or --max-tokens in all", "or up to a new token cap"),
    ("or --max-cost in all", "or up to a new cost cap"),
    ("--max-cost cannot hold", "a cost cap cannot hold"),
    ("or use --max-tokens", "or use a token cap"),
    ("give --model, --effort, --name, --pin, --group or --archive", "nothing was changed"),
    ("--parallel and --sequential", "Parallel and Sequential"),
    ("--worktree and --in-place", "Worktree and In place"),
    ("--parallel and --in-place", "Parallel and In place"),
    ("; --project reviews", "; the option Project reviews"),
    ("; --scope names", "; the option Scope names"),
    ("; raise --budget", "; raise the option Budget"),
    ("; raise --max-parts", "; raise the option Max parts"),
    ("give a --budget of", "give a budget of"),
    (", which --json lists", ", which the Board lists"),
    (", which --ci does by itself", ""),
    (", and --force removes it all the same", ""),
    ("; --force removes it all the same", ""),
    ("; --no-checks merges those files all the same", ""),
    ("cannot convert data to or from JSON: ", ""),
    ("cairn://diff", "the diff"),
];

struct Patterns {
    command: Regex,
    /// The tools that agents use in place of a command.
    tool: Regex,
    bad_number: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let regex = |pattern: &str| Regex::new(pattern).expect("the pattern is valid");
    Patterns {
        command: regex(r"(\b[Rr]un )?`cairn ([a-z][^`\n]*)`"),
        tool: regex(r"\b(agent_manage|oracle_utils|bind_context)\b"),
        bad_number: regex(r"invalid (?:value|type): [a-z ]+ `([^`]*)`, expected (?:[iu]\d+|usize)"),
    }
});

pub(in crate::ui) fn for_page(message: &str) -> String {
    let mut text = message.to_owned();
    for (phrase, plain) in PHRASES {
        text = text.replace(phrase, plain);
    }
    let text = PATTERNS
        .bad_number
        .replace(&text, "$1 is not allowed there; give a whole number that is not negative");
    text.split('\n').map(line_for_page).collect::<Vec<_>>().join("\n")
}

fn line_for_page(line: &str) -> String {
    let Patterns { command, tool, .. } = &*PATTERNS;
    let is_useless = |clause: &str| {
        tool.is_match(clause) || command.captures_iter(clause).any(|it| place_of(&it[2]).is_none())
    };
    let clauses = line.split("; ").enumerate().filter(|(at, it)| *at == 0 || !is_useless(it));
    let line = clauses.map(|it| it.1).collect::<Vec<_>>().join("; ");
    let replacement = |found: &Captures| match (place_of(&found[2]), found.get(1)) {
        (Some(place), Some(verb)) if verb.as_str().starts_with('R') => format!("Use {place}"),
        (Some(place), Some(_)) => format!("use {place}"),
        (Some(place), None) => place,
        (None, _) => found[0].to_owned(),
    };
    command.replace_all(&line, replacement).into_owned()
}

fn place_of(command: &str) -> Option<String> {
    let starts_with = |words: &str| format!("{command} ").starts_with(&format!("{words} "));
    if WORKFLOWS.into_iter().any(starts_with) {
        return Some(format!("`/{}`", command.replace("--plan ", "")));
    }
    if let Some(plan) = command.strip_prefix("work ").filter(|it| it.ends_with(".md")) {
        return Some(format!("`/work {plan}`"));
    }
    let (_, place) = PLACES.iter().find(|it| starts_with(it.0))?;
    (!place.is_empty()).then(|| (*place).to_owned())
}
