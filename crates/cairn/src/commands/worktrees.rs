use anyhow::{bail, ensure};
use cairn_host::{
    operations::manage_worktree::{
        ManageWorktree, RemoveWorktree, WorktreeOp,
        reply::{WorktreeData, WorktreeReply},
    },
    worktrees::merge::Applied,
};
use clap::{Args, Subcommand};
use serde_json::json;

use crate::{arguments::Directory, cli::Cli, terminal};

#[derive(Args)]
#[command(after_help = include_str!("../help/worktrees.txt"))]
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
    /// Merge what you have previewed into your files; nothing is committed
    #[command(visible_alias = "merge")]
    Apply {
        #[command(flatten)]
        merging: Merging,
        /// The preview that you approve [default: the last that you saw]
        #[arg(long, value_name = "ID")]
        preview: Option<String>,
        /// Leave the new files that git ignores in the worktree
        #[arg(long)]
        without_ignored: bool,
        /// Merge only these files or folders, named from the top of the checkout
        #[arg(long, value_name = "PATH", num_args = 1..)]
        only: Option<Vec<String>>,
    },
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
        Action::Apply { merging, preview, without_ignored, only } => {
            return apply(cli, &merging, preview, without_ignored, only);
        }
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

fn apply(
    cli: &Cli,
    merging: &Merging,
    mut preview_id: Option<String>,
    mut without_ignored: bool,
    only: Option<Vec<String>>,
) -> anyhow::Result<()> {
    if preview_id.is_none() && (cli.is_confirmed || terminal::can_ask()) {
        let reply = manage(cli, merging.request(WorktreeOp::Preview))?;
        let WorktreeData::Preview(preview) = reply.data else {
            bail!("the engine gave no preview")
        };
        if !cli.is_confirmed && !preview.files.is_empty() {
            let chosen = only.as_ref().map(|it| format!(" only {}", it.join(", ")));
            let question = format!("{}Merge{}?", reply.text, chosen.unwrap_or_default());
            let is_wanted = terminal::confirm(&question)?.unwrap_or(false);
            ensure!(is_wanted, "nothing was merged");
            if !without_ignored && preview.files.iter().any(|file| file.ignored) {
                without_ignored =
                    terminal::confirm("Bring over the files that git ignores too?")? != Some(true);
            }
        }
        preview_id = Some(preview.preview_id);
    }
    let request =
        ManageWorktree { preview_id, without_ignored, only, ..merging.request(WorktreeOp::Apply) };
    let reply = manage(cli, request)?;
    cli.print_reply(&reply)?;
    if let WorktreeData::Merged(Applied { worktree: name, changed, conflicts, is_partial }) =
        reply.data
    {
        ensure!(
            conflicts.is_empty(),
            "the merge is not finished: `cairn worktrees continue {name}` or `cairn worktrees abort {name}`"
        );
        if let Some(change) = changed.change_id {
            let next = if is_partial {
                format!("`cairn worktrees apply {name}` merges the rest")
            } else {
                format!("`cairn worktrees remove {name}` frees the disk")
            };
            cli.report.say(&format!("`cairn undo {change}` takes this back, and {next}"));
        }
    }
    Ok(())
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
