//! What differs between operating systems.

pub(crate) use system::terminated;
pub use system::{detach, start_detached};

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
    pub fn start_detached(_command: &mut std::process::Command) {}

    pub(crate) async fn terminated() {
        match signal(SignalKind::terminate()) {
            Ok(mut signals) => drop(signals.recv().await),
            Err(_) => std::future::pending().await,
        }
    }
}

#[cfg(windows)]
mod system {
    use std::{
        io,
        os::windows::{io::AsRawHandle, process::CommandExt},
    };

    use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};

    const NEW_GROUP_WITHOUT_WINDOW: u32 = 0x0200 | 0x0800_0000;

    /// [`start_detached`] has done all that is needed.
    pub fn detach() {}

    /// A new process would inherit this one's pipes beside its own, and so keep whoever reads them
    /// waiting for as long as it runs.
    #[expect(unsafe_code, reason = "the standard library cannot change a handle's flags")]
    pub fn start_detached(command: &mut std::process::Command) {
        for handle in [
            io::stdin().as_raw_handle(),
            io::stdout().as_raw_handle(),
            io::stderr().as_raw_handle(),
        ] {
            // SAFETY: this changes only a flag, and fails harmlessly if there is no such handle.
            unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
        }
        command.creation_flags(NEW_GROUP_WITHOUT_WINDOW);
    }

    pub(crate) async fn terminated() {
        std::future::pending().await
    }
}
