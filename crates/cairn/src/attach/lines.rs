//! Reads messages from a terminal that has no line editor.

use std::{io, iter, sync::mpsc, thread, time::Duration};

use anyhow::ensure;
use cairn_sessions::SessionId;

const PASTE_GAP: Duration = Duration::from_millis(20);
/// A Linux terminal cuts a typed line at this length.
const MAX_LINE_BYTES: usize = 4095;

/// Lines that come together were pasted, and are one message.
pub(super) fn typed_messages() -> impl Iterator<Item = String> {
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            if sender.send(line).is_err() {
                break;
            }
        }
    });
    iter::from_fn(move || {
        let first = lines.recv().ok()?;
        Some(
            iter::from_fn(|| lines.recv_timeout(PASTE_GAP).ok())
                .fold(first, |all, it| all + "\n" + &it),
        )
    })
}

pub(super) fn check_whole(line: &str, id: &SessionId) -> anyhow::Result<()> {
    ensure!(
        line.len() < MAX_LINE_BYTES || line.contains('\n'),
        "the terminal has cut that line, so it was not sent; `cairn sessions send {id} -` reads any length from a pipe"
    );
    Ok(())
}
