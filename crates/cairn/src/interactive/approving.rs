//! Lets the user approve a drafted text, or change it in their editor.

use std::{fs, process::Command};

use anyhow::{Context, ensure};

use crate::{environment, interrupts, terminal};

/// `None` for a no, and for a text that the user has emptied.
pub(crate) fn approve_text(mut text: String, question: &str) -> anyhow::Result<Option<String>> {
    while !text.trim().is_empty() {
        let indented: String = text
            .trim_end()
            .lines()
            .map(|it| format!("    {it}").trim_end().to_owned() + "\n")
            .collect();
        let answer = terminal::ask(&format!("\n{indented}\n{question}\n[y]es, [e]dit, or [n]o> "))?;
        match answer.unwrap_or_default().to_lowercase().as_str() {
            "y" | "yes" => return Ok(Some(text.trim().to_owned())),
            "e" | "edit" => match edited(&text) {
                Ok(changed) => text = changed,
                Err(error) => terminal::tell(&format!("error: {error:#}")),
            },
            _ => break,
        }
    }
    Ok(None)
}

fn edited(text: &str) -> anyhow::Result<String> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("message.md");
    fs::write(&file, format!("{}\n", text.trim_end()))?;
    let words = environment::text_editor();
    let (program, arguments) = words.split_first().context("set $VISUAL or $EDITOR")?;
    let status = interrupts::ignoring(|| Command::new(program).args(arguments).arg(&file).status());
    let status = status
        .with_context(|| format!("cannot start the editor {program:?}; set $VISUAL or $EDITOR"))?;
    ensure!(status.success(), "the editor ended with {status}, so the text is as it was");
    Ok(cairn_repo::decode_text(fs::read(file)?).replace("\r\n", "\n"))
}
