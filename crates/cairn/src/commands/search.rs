use std::{ffi::OsString, ops::ControlFlow, path::PathBuf};

use cairn_repo::{FileMatches, SearchOptions, Skipped, Warning};
use cairn_tools::{commands::SearchFiles, matches::MatchingLines};
use clap::Args;
use serde::Serialize;

use crate::{
    cli::Cli,
    failure::Usage,
    report::counted,
    terminal::{self, Stdout},
};

#[derive(Args)]
#[command(after_help = include_str!("../help/search.txt"))]
pub(crate) struct Arguments {
    /// A regular expression, as ripgrep takes it
    pattern: String,
    /// Files, folders or globs to search [default: everything]
    #[arg(value_name = "PATH")]
    paths: Vec<OsString>,
    /// Take the pattern as plain text
    #[arg(short = 'F', long)]
    fixed_strings: bool,
    /// Ignore case
    #[arg(short, long)]
    ignore_case: bool,
    /// Ignore case unless the pattern has a capital
    #[arg(short = 'S', long)]
    smart_case: bool,
    /// Match whole words only
    #[arg(short, long)]
    word_regexp: bool,
    /// Print only the paths of files that match
    #[arg(short = 'l', long, conflicts_with = "count")]
    files_with_matches: bool,
    /// Print only how many lines match in each file
    #[arg(short, long)]
    count: bool,
    /// Show N lines around each match; with a folder in place of N, run as if started there
    #[arg(short = 'C', long, value_name = "N")]
    context: Vec<OsString>,
    /// Show N lines after each match
    #[arg(short = 'A', long, value_name = "N")]
    after_context: Option<usize>,
    /// Show N lines before each match
    #[arg(short = 'B', long, value_name = "N")]
    before_context: Option<usize>,
    /// Search only files that match GLOB, or with a leading ! those that do not; may be repeated
    #[arg(short, long, value_name = "GLOB")]
    glob: Vec<String>,
    /// Stop after N matching lines in each file
    #[arg(short, long, value_name = "N")]
    max_count: Option<u64>,
    /// Accepted for ripgrep's sake: line numbers are always shown
    #[arg(short = 'n', long, hide = true)]
    line_number: bool,
}

#[derive(Default, Serialize)]
struct Reply {
    files: Vec<FileMatches>,
    /// Matching lines in all files.
    count: usize,
    skipped: Vec<Skipped>,
    warnings: Vec<Warning>,
}

impl Arguments {
    /// `-C` is both Cairn's and ripgrep's; whatever is not a number is a folder.
    pub(super) fn directory(&self) -> Option<PathBuf> {
        self.context.iter().rfind(|value| as_number(value).is_none()).map(PathBuf::from)
    }

    fn options(&self) -> SearchOptions {
        let around = self.context.iter().filter_map(as_number).next_back();
        let lines = |own: Option<usize>| own.or(around).unwrap_or(0).min(u32::MAX as usize);
        SearchOptions {
            literal: self.fixed_strings,
            ignore_case: self.ignore_case,
            smart_case: self.smart_case,
            whole_word: self.word_regexp,
            lines_before: lines(self.before_context),
            lines_after: lines(self.after_context),
            max_per_file: self.max_count,
            globs: self.glob.clone(),
        }
    }

    fn show(&self, found: &FileMatches, options: &SearchOptions, is_first_file: bool) -> String {
        if self.files_with_matches {
            format!("{}\n", found.path)
        } else if self.count {
            format!("{}:{}\n", found.path, found.count)
        } else {
            let has_context = options.lines_before + options.lines_after > 0;
            let starts_group = has_context && !is_first_file && !found.lines.is_empty();
            let lines = MatchingLines { file: found, has_context, shows_path: true };
            format!("{}{lines}", if starts_group { "--\n" } else { "" })
        }
    }
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> anyhow::Result<()> {
    if arguments.pattern.is_empty() {
        return Err(
            Usage("the pattern is empty; `cairn read` prints a whole file".to_owned()).into()
        );
    }
    let options = arguments.options();
    let mut reply = Reply::default();
    let mut files = 0;
    let mut stdout = Stdout::open();
    let mut written = Ok(());
    let notes = cli.call(|call, bar| {
        let on_file = &mut |mut found: FileMatches| {
            reply.count += found.count;
            if cli.json {
                if arguments.files_with_matches || arguments.count {
                    found.lines.clear();
                }
                reply.files.push(found);
            } else {
                // From here on the matches show the progress, and a bar would draw over them.
                if files == 0 {
                    bar.clear();
                }
                written = stdout.write(&arguments.show(&found, &options, files == 0));
            }
            files += 1;
            if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        call.run(SearchFiles {
            pattern: &arguments.pattern,
            paths: &arguments.paths,
            options: &options,
            on_file,
        })
    })?;
    (reply.skipped, reply.warnings) = (notes.skipped, notes.warnings);
    written?;
    stdout.finish()?;
    if cli.json {
        terminal::print_json(&reply)?;
    }
    cli.report.omissions(&reply.skipped, &reply.warnings);
    cli.report.say(&match files {
        0 => "No matches".to_owned(),
        _ => format!("{} in {}", counted(reply.count, "matching line"), counted(files, "file")),
    });
    Ok(())
}

fn as_number(value: &OsString) -> Option<usize> {
    value.to_str()?.parse().ok()
}
