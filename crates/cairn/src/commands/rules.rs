use cairn_host::operations::rules::{AddRule, ListRules, RemoveRule, Rule};
use cairn_operation::rules::RuleKind;
use clap::{Args, Subcommand};

use crate::{arguments::Directory, cli::Cli};

#[derive(Args)]
#[command(after_help = include_str!("../help/rules.txt"))]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    pub(super) at: Directory,
}

#[derive(Subcommand)]
enum Action {
    /// List this project's rules, with those of the config
    List,
    /// Allow a command in this project, as answering `always` does
    Add {
        /// Allow a host in its place: NAME, NAME:PORT or the path of a Unix socket
        #[arg(long)]
        host: bool,
        /// The command's leading words, or the host
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Remove a rule
    Remove {
        /// The rule, as it is listed
        #[arg(required = true)]
        words: Vec<String>,
    },
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    match arguments.action.unwrap_or(Action::List) {
        Action::List => {
            let rules = cli.run(ListRules)?;
            cli.print_field(&rules.iter().map(line).collect::<String>(), "rules", &rules)?;
            if rules.is_empty() {
                cli.report
                    .say("No rules; answering `always` makes one, and so does `cairn rules add`");
            }
            Ok(())
        }
        Action::Add { host, words } => {
            let kind = if host { RuleKind::Host } else { RuleKind::Command };
            let added = cli.run(AddRule { kind, text: words.join(" ") })?;
            let text = format!("Allowed {} in this project\n", added.join(", "));
            cli.print_field(&text, "added", &added)
        }
        Action::Remove { words } => {
            let text = words.join(" ");
            cli.run(RemoveRule { text: text.clone() })?;
            cli.print_field(&format!("Removed {text}\n"), "removed", &text)
        }
    }
}

fn line(Rule { kind, text, allows, in_config }: &Rule) -> String {
    let verb = if *allows { "allow" } else { "deny" };
    let origin = if *in_config { "  (config)" } else { "" };
    format!("{verb:5}  {:7}  {text}{origin}\n", kind.name())
}
