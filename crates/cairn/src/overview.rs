//! The top-level help, with the commands grouped by task.

use cairn_terminal::{Screen, Tone};
use clap::Command;

use crate::terminal;

const MAX_WIDTH: usize = 100;
const WORKFLOWS: &str = "Run a workflow (`cairn workflows` also lists your own)";
const GROUPS: [(&str, &[&str]); 8] = [
    ("Work with an agent", &["agent", "oversee", "sessions", "ui"]),
    (WORKFLOWS, &["run", "workflows"]),
    ("Finish the work", &["worktrees", "pr", "undo"]),
    ("Keep findings and lessons", &["triage", "todos", "lessons"]),
    ("Ask about the code, or package it", &["ask", "chats", "context", "pack", "select", "import"]),
    ("Look at the code", &["search", "read", "map", "tree"]),
    ("Give the tools to another agent", &["install", "hook", "mcp", "call"]),
    ("Set up", &["setup", "doctor", "trust", "rules", "serve", "worker", "completions"]),
];

pub(crate) fn with_groups(command: Command) -> Command {
    let screen = terminal::unstyled_screen();
    let screen = Screen { width: screen.width.min(MAX_WIDTH), ..screen };
    let row =
        |name: &str, about: &str| screen.paragraph(&format!("  {name:<12} "), Tone::Plain, about);
    let heading = *command.get_styles().get_header();
    let mut lines = Vec::new();
    for (title, names) in GROUPS {
        lines.push(format!("\n{heading}{title}:{heading:#}"));
        if title == WORKFLOWS {
            for (name, source) in cairn_workflows::BUILT_IN {
                let description = source.lines().find_map(|it| it.strip_prefix("description: "));
                lines.extend(row(name, description.unwrap_or_default()));
            }
        }
        for it in names.iter().filter_map(|name| command.find_subcommand(name)) {
            lines.extend(row(it.get_name(), &it.get_about().unwrap_or_default().to_string()));
        }
    }
    let groups = lines.join("\n");
    command.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n{groups}\n\n{heading}Options:{heading:#}\n{{options}}{{after-help}}"))
}
