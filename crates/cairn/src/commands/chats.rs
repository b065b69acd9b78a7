use cairn_oracle::{
    commands::{DeleteChat, ShowChat},
    oracle_utils::{OracleUtils, UtilsOp},
};
use clap::{Args, Subcommand};

use crate::{
    arguments::{Directory, RootChoice},
    cli::Cli,
};

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    pub(super) within: RootChoice,
    #[command(flatten)]
    pub(super) at: Directory,
}

#[derive(Subcommand)]
enum Action {
    /// List this project's chats, the last used first (the default)
    List,
    /// Print every question and answer of a chat
    Show { id: String },
    /// Delete a chat
    Delete { id: String },
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    match arguments.action.unwrap_or(Action::List) {
        Action::List => cli.print_tool(OracleUtils { op: UtilsOp::Sessions, chat_id: None }),
        Action::Show { id } => {
            let turns = cli.run(ShowChat { id })?;
            let mut text = String::new();
            for turn in &turns {
                text += &format!("{}\n", turn.question);
                for answer in &turn.answers {
                    text += &format!("# {}\n{}\n", answer.model, answer.with_cautions());
                }
            }
            cli.print_field(&text, "turns", turns)
        }
        Action::Delete { id } => {
            cli.run(DeleteChat { id: id.clone() })?;
            cli.print_field(&format!("Deleted chat {id}\n"), "deleted", &id)
        }
    }
}
