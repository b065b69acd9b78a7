//! Where a package goes: standard output, a file or the clipboard.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use cairn_context::Package;
use clap::Args;
use serde::Serialize;

use crate::{arguments::Layout, cli::Cli, clipboard, terminal};

type ReadPackage = fn(&mut Package, &mut dyn FnMut(&str) -> io::Result<()>) -> io::Result<()>;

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

    /// Whether a package can be delivered in parts, by [`Self::stream`].
    pub(crate) fn can_stream(&self) -> bool {
        !self.copy
    }

    pub(crate) fn stream(&self, cli: &Cli, package: &mut Package) -> anyhow::Result<()> {
        let (read, ending) = if cli.json {
            (Package::read_json as ReadPackage, "\n")
        } else {
            (Package::read_text as ReadPackage, "")
        };
        if let Some(path) = self.file(cli) {
            return write_file(cli, &path, |file| {
                read(package, &mut |part| file.write_all(part.as_bytes()))?;
                file.write_all(ending.as_bytes())
            });
        }
        let mut stdout = terminal::Stdout::open();
        let write = if cli.json { terminal::Stdout::write_json } else { terminal::Stdout::write };
        read(package, &mut |part| write(&mut stdout, part))?;
        stdout.write(ending)?;
        Ok(stdout.finish()?)
    }

    fn file(&self, cli: &Cli) -> Option<PathBuf> {
        self.output
            .as_deref()
            .filter(|path| *path != Path::new("-"))
            .map(|path| cli.folder.join(path))
    }

    /// `reply` is what `--json` prints in place of `text`.
    pub(crate) fn deliver(
        &self,
        cli: &Cli,
        text: &str,
        reply: &impl Serialize,
    ) -> anyhow::Result<()> {
        match self.file(cli) {
            Some(path) => {
                let content = if cli.json { &(serde_json::to_string(reply)? + "\n") } else { text };
                write_file(cli, &path, |file| file.write_all(content.as_bytes()))?;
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
fn write_file(
    cli: &Cli,
    path: &Path,
    mut write: impl FnMut(&mut File) -> io::Result<()>,
) -> anyhow::Result<()> {
    let outcome = if path.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
        cairn_repo::replace_file_with(&cairn_repo::real_path(path), &mut write)
            .map_err(io::Error::other)
    } else {
        File::create(path).and_then(|mut file| write(&mut file))
    };
    outcome.with_context(|| format!("cannot write {}", path.display()))?;
    cli.report.say(&format!("Wrote {}", path.display()));
    Ok(())
}

fn keep_in_file(text: &str) -> io::Result<PathBuf> {
    let mut file = tempfile::Builder::new().prefix("cairn-").suffix(".txt").tempfile()?;
    file.write_all(text.as_bytes())?;
    Ok(file.keep()?.1)
}
