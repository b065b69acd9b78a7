use cairn_review::lessons::{LessonOp, ManageLessons};
use clap::{Args, Subcommand};

use crate::{arguments::Directory, cli::Cli};

#[derive(Args)]
#[command(after_help = include_str!("../help/lessons.txt"))]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// Show at most this many [default: 50]
    #[arg(long, value_name = "N", global = true)]
    limit: Option<usize>,
    #[command(flatten)]
    pub(super) at: Directory,
}

#[derive(Subcommand)]
enum Action {
    /// List them, the newest first; this is the default
    List {
        #[arg(long)]
        category: Option<String>,
    },
    /// Find them by words, or by a path
    Search {
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Print one
    Show { id: String },
    /// Change one, and confirm it for its code as that is now
    Edit {
        id: String,
        #[command(flatten)]
        fields: Fields,
    },
    /// Stop using one; `cairn undo` brings it back
    Forget { id: String },
    /// How often each was used, and whether its mistake came back
    Stats,
}

#[derive(Args)]
struct Fields {
    /// When it applies
    #[arg(long)]
    context: Option<String>,
    /// What to do then
    #[arg(long)]
    action: Option<String>,
    /// Why
    #[arg(long)]
    rationale: Option<String>,
    #[arg(long)]
    category: Option<String>,
    /// With commas between them; "" for none
    #[arg(long, value_delimiter = ',')]
    tags: Option<Vec<String>>,
    /// The files, folders or globs that it is about
    #[arg(long, value_delimiter = ',')]
    paths: Option<Vec<String>>,
    /// The functions or types that it is about
    #[arg(long, value_delimiter = ',')]
    symbols: Option<Vec<String>>,
}

pub(super) fn run(cli: &Cli, Arguments { action, limit, .. }: Arguments) -> anyhow::Result<()> {
    let request = |op, id| ManageLessons { op, id, limit, ..ManageLessons::default() };
    let lessons = match action.unwrap_or(Action::List { category: None }) {
        Action::List { category } => ManageLessons { category, ..request(LessonOp::List, None) },
        Action::Search { words } => {
            let mut query = words.join(" ");
            if query.contains(['.', '/']) && cli.folder.join(&query).exists() {
                query = cli.typed_path(query)?.to_string_lossy().into_owned();
            }
            ManageLessons { query: Some(query), ..request(LessonOp::Search, None) }
        }
        Action::Show { id } => request(LessonOp::Show, Some(id)),
        Action::Edit {
            id,
            fields: Fields { context, action, rationale, category, tags, paths, symbols },
        } => ManageLessons {
            context,
            action,
            rationale,
            category,
            tags,
            paths,
            symbols,
            ..request(LessonOp::Edit, Some(id))
        },
        Action::Forget { id } => request(LessonOp::Forget, Some(id)),
        Action::Stats => request(LessonOp::Stats, None),
    };
    cli.print_reply(&cli.run(lessons)?)
}
