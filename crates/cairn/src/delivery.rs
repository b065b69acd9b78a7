//! Where a package goes: standard output, a file or the clipboard.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use clap::Args;
use serde::Serialize;

use crate::{arguments::Layout, cli::Cli, clipboard, terminal};

#[derive(Args)]
pub(crate) struct Delivery {
    /// How the package is laid out
    #[arg(long, default_value = "xml", ignore_case = true)]
    pub(crate) format: Layout,
    /// Write to FILE instead of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Copy the package to the clipboard, or to a file if there is no clipboard
    #[arg(long)]
    copy: bool,
}

impl Delivery {
    /// Whether text can be printed as it comes.
    pub(crate) fn is_plain_stdout(&self, cli: &Cli) -> bool {
        !cli.json && !self.copy && self.output.is_none()
    }

    /// `reply` is what `--json` prints in place of `text`.
    pub(crate) fn deliver(
        &self,
        cli: &Cli,
        text: &str,
        reply: &impl Serialize,
    ) -> anyhow::Result<()> {
        match self.output.as_deref().filter(|path| *path != Path::new("-")) {
            Some(path) => {
                let path = cli.folder.join(path);
                let content = if cli.json { &(serde_json::to_string(reply)? + "\n") } else { text };
                replace(&path, content)
                    .with_context(|| format!("cannot write {}", path.display()))?;
                cli.report.say(&format!("Wrote {}", path.display()));
            }
            None if cli.json => terminal::print_json(reply)?,
            None if !self.copy => terminal::print(text)?,
            None => {}
        }
        if self.copy { copy(cli, text, None) } else { Ok(()) }
    }
}

/// With no clipboard, the user is sent to `file`, which has the text, or else to a new one.
pub(crate) fn copy(cli: &Cli, text: &str, file: Option<PathBuf>) -> anyhow::Result<()> {
    if clipboard::copy(text) {
        cli.report.say("Copied to the clipboard");
        return Ok(());
    }
    let path = file
        .map_or_else(|| keep_in_file(text), Ok)
        .context("there is no clipboard, and no file could be written instead")?;
    // Said even with --quiet: otherwise the user would paste something else.
    terminal::tell(&format!(
        "No clipboard here (on Linux it needs wl-copy, xclip or xsel); wrote {}",
        path.display()
    ));
    Ok(())
}

/// Leaves an existing file whole if writing fails. Links, pipes and devices are written through.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let is_file = std::fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_file());
    if !is_file {
        return std::fs::write(path, text);
    }
    cairn_repo::replace_file(&cairn_repo::real_path(path), text.as_bytes())
        .map_err(io::Error::other)
}

fn keep_in_file(text: &str) -> io::Result<PathBuf> {
    let mut file = tempfile::Builder::new().prefix("cairn-").suffix(".txt").tempfile()?;
    file.write_all(text.as_bytes())?;
    Ok(file.keep()?.1)
}
