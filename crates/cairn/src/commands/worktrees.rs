use anyhow::ensure;
use cairn_host::operations::manage_worktree::RemoveWorktree;
use cairn_operation::ReplyForm;
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use crate::{arguments::Directory, cli::Cli, terminal};

const TOOL: &str = "manage_worktree";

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
    let about = |op: &str, Which { name }| json!({ "op": op, "worktree": name });
    let request = match arguments.action.unwrap_or(Action::List) {
        Action::List => json!({ "op": "list" }),
        Action::Show(which) => about("show", which),
        Action::Create { topic, branch, base } => {
            json!({ "op": "create", "worktree": topic, "branch": branch, "base_ref": base })
        }
        Action::Bind { name, session } => {
            json!({ "op": "bind", "worktree": name, "session_id": session })
        }
        Action::Unbind { session } => json!({ "op": "unbind", "session_id": session }),
        Action::Preview { merging, diff } => {
            merging.request("preview", "include_diff", diff.into())
        }
        Action::Apply { merging, preview, without_ignored } => {
            return apply(cli, &merging, preview, without_ignored);
        }
        Action::Continue(which) => about("continue", which),
        Action::Abort(Which { name }) => {
            json!({ "op": "abort", "worktree": name, "discard_edits": cli.is_confirmed })
        }
        Action::Remove { name, force } => {
            let notes = cli
                .run_hosted("Removing", RemoveWorktree { name: name.clone(), is_forced: force })?;
            let text = notes
                .iter()
                .fold(format!("Removed {name}"), |text, note| format!("{text}; {note}"));
            return cli.print(&format!("{text}\n"), &json!({ "removed": name, "notes": notes }));
        }
    };
    cli.print_tool(TOOL, request)
}

fn apply(
    cli: &Cli,
    merging: &Merging,
    mut preview_id: Option<String>,
    mut without_ignored: bool,
) -> anyhow::Result<()> {
    let call = |request| cli.call(|call, _| call.run_tool(TOOL, request, ReplyForm::TextAndJson));
    if preview_id.is_none() && (cli.is_confirmed || terminal::can_ask()) {
        let preview = call(merging.request("preview", "include_diff", false.into()))?;
        if !cli.is_confirmed && preview.json["files"] != json!([]) {
            let is_wanted = terminal::confirm(&format!("{}Merge?", preview.text))?.unwrap_or(false);
            ensure!(is_wanted, "nothing was merged");
            let mut files = preview.json["files"].as_array().into_iter().flatten();
            if !without_ignored && files.any(|it| it["ignored"] == true) {
                without_ignored =
                    terminal::confirm("Bring over the files that git ignores too?")? != Some(true);
            }
        }
        preview_id = preview.json["preview_id"].as_str().map(str::to_owned);
    }
    let mut request = merging.request("apply", "preview_id", preview_id.into());
    request["without_ignored"] = without_ignored.into();
    let applied = call(request)?;
    cli.print(&applied.text, &applied.json)?;
    let name = applied.json["worktree"].as_str().unwrap_or_default();
    let has_conflicts = applied.json["conflicts"].as_array().is_some_and(|it| !it.is_empty());
    ensure!(
        !has_conflicts,
        "the merge is not finished: `cairn worktrees continue {name}` or `cairn worktrees abort {name}`"
    );
    if let Some(change) = applied.json["change_id"].as_i64() {
        cli.report.say(&format!("`cairn undo {change}` takes this back, and `cairn worktrees remove {name}` frees the disk"));
    }
    Ok(())
}

impl Merging {
    fn request(&self, op: &str, key: &str, value: Value) -> Value {
        json!({ "op": op, "worktree": self.which.name, "target": self.target, key: value })
    }
}
