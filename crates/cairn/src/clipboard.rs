//! The system clipboard, through the system's own programs.
//!
//! On X11 and Wayland the clipboard lives only as long as the process that filled it. `xclip`,
//! `xsel` and `wl-copy` leave a process behind for that, so the text outlasts Cairn.

use std::{
    io::{self, Seek, Write},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use crate::{arguments::read_text, environment};

const TIMEOUT: Duration = Duration::from_secs(10);

/// Returns whether any program took the text.
pub(crate) fn copy(text: &str) -> bool {
    let programs: [(bool, &[&str]); 5] = [
        (cfg!(target_os = "macos"), &["pbcopy"]),
        (cfg!(windows) || environment::is_wsl(), &["clip.exe"]),
        (environment::has_wayland(), &["wl-copy", "--type", "text/plain;charset=utf-8"]),
        (environment::has_x11(), &["xclip", "-selection", "clipboard"]),
        (environment::has_x11(), &["xsel", "--clipboard", "--input"]),
    ];
    programs.iter().any(|(applies, command)| *applies && copy_with(command, text).unwrap_or(false))
}

/// `None` if no program gave any text.
pub(crate) fn paste() -> Option<String> {
    let powershell = "[Console]::OutputEncoding = [Text.Encoding]::UTF8; Get-Clipboard -Raw";
    let programs: [(bool, &[&str]); 5] = [
        (cfg!(target_os = "macos"), &["pbpaste"]),
        (
            cfg!(windows) || environment::is_wsl(),
            &["powershell.exe", "-NoProfile", "-Command", powershell],
        ),
        (environment::has_wayland(), &["wl-paste", "--no-newline", "--type", "text"]),
        (environment::has_x11(), &["xclip", "-selection", "clipboard", "-out"]),
        (environment::has_x11(), &["xsel", "--clipboard", "--output"]),
    ];
    let read = |command: &[&str]| {
        let mut output = tempfile::tempfile().ok()?;
        if !run(command, Stdio::null(), output.try_clone().ok()?.into()).ok()? {
            return None;
        }
        output.rewind().ok()?;
        read_text(output, "the clipboard").ok()
    };
    programs.iter().filter(|it| it.0).find_map(|it| read(it.1))
}

fn copy_with(command: &[&str], text: &str) -> io::Result<bool> {
    // A file rather than a pipe, so that a program that never reads cannot block us.
    let mut input = tempfile::tempfile()?;
    if command[0] == "clip.exe" {
        input.write_all(&text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>())?;
    } else {
        input.write_all(text.as_bytes())?;
    }
    input.rewind()?;
    // The process that stays must not hold our output open, or a pipeline would never end.
    run(command, input.into(), Stdio::null())
}

fn run(command: &[&str], input: Stdio, output: Stdio) -> io::Result<bool> {
    let mut child = Command::new(command[0])
        .args(&command[1..])
        .env("LC_CTYPE", "UTF-8")
        .stdin(input)
        .stdout(output)
        .stderr(Stdio::null())
        .spawn()?;
    let deadline = Instant::now() + TIMEOUT;
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait()? {
            return Ok(status.success());
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    child.kill().and_then(|()| child.wait()).map(|_| false)
}
