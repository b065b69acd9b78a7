//! What differs between operating systems.

pub use system::detach;
pub(crate) use system::{start_detached, terminated};

/// The allocator asks for huge pages, which speeds a short command up. But with many threads, each
/// would hold megabytes that it never uses.
pub(crate) fn disable_huge_pages() {
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::thread::disable_transparent_huge_pages(true) {
        tracing::debug!(%error, "could not turn huge pages off");
    }
}

#[cfg(unix)]
mod system {
    use tokio::signal::unix::{SignalKind, signal};

    /// Leaves the terminal, so that neither its closing nor its Ctrl-C reaches this process.
    pub fn detach() {
        if let Err(error) = rustix::process::setsid() {
            tracing::warn!(%error, "could not leave the terminal");
        }
    }

    /// The new process calls [`detach`] itself.
    pub(crate) fn start_detached(_command: &mut std::process::Command) {}

    pub(crate) async fn terminated() {
        match signal(SignalKind::terminate()) {
            Ok(mut signals) => drop(signals.recv().await),
            Err(_) => std::future::pending().await,
        }
    }
}

#[cfg(windows)]
mod system {
    use std::os::windows::process::CommandExt;

    const NEW_GROUP_WITHOUT_WINDOW: u32 = 0x0200 | 0x0800_0000;

    /// [`start_detached`] has done all that is needed.
    pub fn detach() {}

    pub(crate) fn start_detached(command: &mut std::process::Command) {
        command.creation_flags(NEW_GROUP_WITHOUT_WINDOW);
    }

    pub(crate) async fn terminated() {
        std::future::pending().await
    }
}
