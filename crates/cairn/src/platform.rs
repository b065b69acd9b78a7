//! What differs between operating systems.

/// While this guard lives, the terminal does not show what is typed.
pub(crate) struct HiddenInput;

impl HiddenInput {
    pub(crate) fn begin() -> Self {
        set_echo(false);
        Self
    }
}

impl Drop for HiddenInput {
    fn drop(&mut self) {
        discard_typing();
        set_echo(true);
    }
}

#[cfg(unix)]
fn set_echo(is_on: bool) {
    use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
    if let Ok(mut settings) = tcgetattr(std::io::stdin()) {
        settings.local_modes.set(LocalModes::ECHO, is_on);
        let _ = tcsetattr(std::io::stdin(), OptionalActions::Now, &settings);
    }
}

/// On other systems the secret shows; `cairn sessions respond ID -` reads one from a pipe.
#[cfg(not(unix))]
fn set_echo(_is_on: bool) {}

/// What was typed for one question must not answer the next.
pub(crate) fn discard_typing() {
    #[cfg(unix)]
    let _ = rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush);
}

/// A job in the background is stopped as soon as it touches the terminal's settings.
pub(crate) fn is_in_foreground() -> bool {
    #[cfg(unix)]
    return rustix::termios::tcgetpgrp(std::io::stdin())
        .is_ok_and(|it| it == rustix::process::getpgrp());
    #[cfg(not(unix))]
    true
}
