mod applying;

use cairn_host::operations::manage_worktree::{
    ManageWorktree, RemoveWorktree, WorktreeOp, reply::WorktreeReply,
};
use clap::{Args, Subcommand};
use serde_json::json;

use crate::{arguments::Directory, cli::Cli};

#[derive(Args)]
#[command(after_help = include_str!("../../help/worktrees.txt"))]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    pub(super) at: Directory,
}

#[derive(Args)]
struct Which {
    /// Its name or its branch [default: the only one, or the one that you are in]
    name: Option<String>,
}

#[derive(Args)]
struct Merging {
    #[command(flatten)]
    which: Which,
    /// `checkout`, or another worktree [default: what it was made from]
    #[arg(long)]
    target: Option<String>,
}

#[derive(Subcommand)]
enum Action {
    /// List this project's worktrees, with their disk use (the default)
    List,
    /// Show one, and how its merge stands
    #[command(visible_alias = "status")]
    Show(Which),
    /// Make one from the files as they are now
    Create {
        /// A word or two to name it after
        topic: Option<String>,
        /// A new branch [default: cairn/NAME]
        #[arg(long)]
        branch: Option<String>,
        /// Start from this commit, without your uncommitted work
        #[arg(long, value_name = "REVISION")]
        base: Option<String>,
    },
    /// Move an idle session into a worktree
    Bind { name: String, session: String },
    /// Move an idle session back to your checkout
    Unbind { session: String },
    /// Show what a merge would change, and its conflicts
    Preview {
        #[command(flatten)]
        merging: Merging,
        /// With the changed lines
        #[arg(long)]
        diff: bool,
    },
    /// Merge what you have previewed into your files, and with --commit also commit it
    #[command(visible_alias = "merge")]
    Apply(applying::Arguments),
    /// Finish a merge whose conflicts you have resolved
    Continue(Which),
    /// Take back a merge that has conflicts; with --yes, also your edits to its lines
    Abort(Which),
    /// Remove one that has no unmerged work
    Remove {
        name: String,
        /// Even if it has; its last state stays under refs/cairn/removed/
        #[arg(long)]
        force: bool,
    },
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    let about = |op, worktree| ManageWorktree { op, worktree, ..ManageWorktree::default() };
    let request = match arguments.action.unwrap_or(Action::List) {
        Action::List => about(WorktreeOp::List, None),
        Action::Show(which) => about(WorktreeOp::Show, which.name),
        Action::Create { topic, branch, base } => {
            ManageWorktree { branch, base_ref: base, ..about(WorktreeOp::Create, topic) }
        }
        Action::Bind { name, session } => {
            ManageWorktree { session_id: Some(session), ..about(WorktreeOp::Bind, Some(name)) }
        }
        Action::Unbind { session } => {
            ManageWorktree { session_id: Some(session), ..about(WorktreeOp::Unbind, None) }
        }
        Action::Preview { merging, diff } => {
            ManageWorktree { include_diff: diff, ..merging.request(WorktreeOp::Preview) }
        }
        Action::Apply(arguments) => return applying::run(cli, arguments),
        Action::Continue(which) => about(WorktreeOp::Continue, which.name),
        Action::Abort(which) => ManageWorktree {
            discard_edits: cli.is_confirmed,
            ..about(WorktreeOp::Abort, which.name)
        },
        Action::Remove { name, force } => {
            let notes = cli
                .run_hosted("Removing", RemoveWorktree { name: name.clone(), is_forced: force })?;
            let text = notes
                .iter()
                .fold(format!("Removed {name}"), |text, note| format!("{text}; {note}"));
            return cli.print(&format!("{text}\n"), &json!({ "removed": name, "notes": notes }));
        }
    };
    cli.print_reply(&manage(cli, request)?)
}

fn manage(cli: &Cli, request: ManageWorktree) -> anyhow::Result<WorktreeReply> {
    cli.call(|call, _| call.run_typed_tool(request))
}

impl Merging {
    fn request(&self, op: WorktreeOp) -> ManageWorktree {
        ManageWorktree {
            op,
            worktree: self.which.name.clone(),
            target: self.target.clone(),
            ..ManageWorktree::default()
        }
    }
}
