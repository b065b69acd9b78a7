//! Every environment variable that Cairn reads.

use std::{env, path::PathBuf};

use etcetera::BaseStrategy;

/// `$CAIRN_HOME/cache`, or else the platform's own place. `None` if there is no home at all.
pub(crate) fn cache_folder() -> Option<PathBuf> {
    match env::var_os("CAIRN_HOME").filter(|home| !home.is_empty()) {
        Some(home) => std::path::absolute(PathBuf::from(home).join("cache")).ok(),
        None => {
            Some(etcetera::base_strategy::choose_native_strategy().ok()?.cache_dir().join("cairn"))
        }
    }
}

pub(crate) fn has_wayland() -> bool {
    is_set("WAYLAND_DISPLAY")
}

pub(crate) fn has_x11() -> bool {
    is_set("DISPLAY")
}

pub(crate) fn is_wsl() -> bool {
    is_set("WSL_DISTRO_NAME")
}

fn is_set(name: &str) -> bool {
    env::var_os(name).is_some_and(|value| !value.is_empty())
}
