use cairn_engine::{OPERATIONS, tool_reference};
use cairn_operation::{ReplyForm, ToolEntry};
use clap::Args;
use serde_json::{Value, json};

use crate::{
    arguments::{ContextChoice, Directory, text_or_stdin},
    cli::Cli,
    failure::Usage,
};

#[derive(Args)]
#[command(after_help = include_str!("../help/call.txt"))]
pub(crate) struct Arguments {
    /// The tool's name; with none, the tools are listed
    tool: Option<String>,
    /// Its arguments, as one object; - reads them from stdin
    #[arg(value_name = "JSON")]
    arguments: Option<String>,
    /// Print every tool with its arguments, as Markdown
    #[arg(long, conflicts_with = "tool")]
    reference: bool,
    #[command(flatten)]
    choice: ContextChoice,
    #[command(flatten)]
    pub(super) at: Directory,
}

pub(super) fn run(cli: Cli, arguments: Arguments) -> anyhow::Result<()> {
    let Some(tool) = arguments.tool else { return list(&cli, arguments.reference) };
    let text = text_or_stdin(arguments.arguments.unwrap_or_default())?;
    let parsed = if text.trim().is_empty() { Ok(Value::Null) } else { serde_json::from_str(&text) };
    let parsed = parsed.map_err(|error| {
        Usage(format!(
            "the arguments are not JSON ({error}); write them as in '{{\"path\": \"a.py\"}}'"
        ))
    })?;
    let cli = cli.with(arguments.choice);
    let output = cli.call(|call, _| call.run_tool(&tool, parsed, ReplyForm::TextAndJson))?;
    cli.print_output(&tool, &output)
}

fn list(cli: &Cli, in_full: bool) -> anyhow::Result<()> {
    let mut lines = String::new();
    let mut tools = Vec::new();
    for tool @ ToolEntry { name, description, .. } in OPERATIONS.tools() {
        lines += &format!(
            "{name:<20}{}\n",
            description.split_inclusive(". ").next().unwrap_or_default().trim()
        );
        tools.push(
            json!({ "name": name, "description": description, "input_schema": (tool.schema)() }),
        );
    }
    cli.print_field(&if in_full { tool_reference() } else { lines }, "tools", tools)
}
