//! Every environment variable that Cairn reads.

use std::{collections::BTreeMap, env, path::PathBuf};

use cairn_mcp::install::Folders;
use cairn_operation::{Caller, Error, SESSION_VARIABLE};
use cairn_oracle::explorer::DISCOVERY_VARIABLE;
use cairn_web::{DaemonDir, SessionClient};
use etcetera::{BaseStrategy, base_strategy::choose_native_strategy};

/// `$CAIRN_HOME/cache`, or else the platform's own place. `None` if there is no home at all.
pub(crate) fn cache_folder() -> Option<PathBuf> {
    let native = || Some(choose_native_strategy().ok()?.cache_dir().join("cairn"));
    path_in("CAIRN_HOME").map(|home| home.join("cache")).or_else(native)
}

/// `$CAIRN_HOME/data`, or else the platform's own place.
pub(crate) fn data_folder() -> Option<PathBuf> {
    let native = || Some(choose_native_strategy().ok()?.data_dir().join("cairn"));
    path_in("CAIRN_HOME").map(|home| home.join("data")).or_else(native)
}

/// In `$CAIRN_HOME`, or else in the platform's own place.
pub(crate) fn config_file() -> Option<PathBuf> {
    let native = || Some(settings_folder()?.join("cairn"));
    Some(path_in("CAIRN_HOME").or_else(native)?.join("config.toml"))
}

/// `$CAIRN_MODEL`, in which commas separate the models of a roster.
pub(crate) fn models() -> Vec<String> {
    let list = env::var("CAIRN_MODEL").unwrap_or_default();
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

/// `$CAIRN_LOG`, in the filter syntax of `tracing`.
pub(crate) fn log_filter() -> String {
    env::var("CAIRN_LOG").unwrap_or_default()
}

/// All variables: the config names those that hold keys, and sessions pass them on to programs.
pub(crate) fn variables() -> BTreeMap<String, String> {
    env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .collect()
}

/// This variable is set in every process that an agent starts.
pub(crate) fn session() -> Option<SessionClient> {
    env::var(SESSION_VARIABLE).ok().filter(|it| !it.is_empty()).map(|it| SessionClient::new(&it))
}

/// This variable is set for the MCP server of an outside agent that does discovery.
pub(crate) fn discovery() -> Option<(String, Caller)> {
    let (name, caller) = serde_json::from_str(&env::var(DISCOVERY_VARIABLE).ok()?).ok()?;
    matches!(caller, Caller::Discovery { .. }).then_some((name, caller))
}

/// Where the background engine is found.
pub(crate) fn daemon_dir() -> Option<DaemonDir> {
    Some(DaemonDir { folder: data_folder()?, program: program()? })
}

/// For a command that cannot work without the background engine.
pub(crate) fn required_daemon_dir() -> anyhow::Result<DaemonDir> {
    Ok(daemon_dir().ok_or(Error::NoDataFolder)?)
}

/// This executable, with its links followed.
pub(crate) fn program() -> Option<PathBuf> {
    dunce::canonicalize(env::current_exe().ok()?).ok()
}

/// The variables that say where Cairn's own files are, as far as they are set.
pub(crate) fn folder_variables() -> Vec<(&'static str, PathBuf)> {
    let names: &[&str] = if is_set("CAIRN_HOME") {
        &["CAIRN_HOME"]
    } else {
        &["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"]
    };
    names.iter().filter_map(|name| Some((*name, path_in(name)?))).collect()
}

/// The home folder with its links followed, so that it can be compared with a root.
pub(crate) fn real_home() -> Option<PathBuf> {
    dunce::canonicalize(etcetera::home_dir().ok()?).ok()
}

/// Where a `cairn` on `PATH` may be.
pub(crate) fn programs_on_path() -> Vec<PathBuf> {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&search_path).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join(format!("cairn{}", env::consts::EXE_SUFFIX))).collect()
}

pub(crate) fn client_folders() -> Option<Folders> {
    let home = etcetera::home_dir().ok()?;
    Some(Folders {
        xdg_config: path_in("XDG_CONFIG_HOME").unwrap_or(home.join(".config")),
        applications: settings_folder()?,
        local_applications: path_in("LOCALAPPDATA"),
        claude: path_in("CLAUDE_CONFIG_DIR"),
        codex: path_in("CODEX_HOME"),
        gemini_home: path_in("GEMINI_CLI_HOME"),
        home,
    })
}

/// The program and arguments of the user's text editor.
pub(crate) fn text_editor() -> Vec<String> {
    let chosen =
        ["VISUAL", "EDITOR"].into_iter().find(|it| is_set(it)).and_then(|it| env::var(it).ok());
    let words = |line: String| {
        if cfg!(windows) && PathBuf::from(&line).is_file() {
            Some(vec![line])
        } else {
            shlex::split(&line)
        }
    };
    chosen.and_then(words).unwrap_or(vec![if cfg!(windows) { "notepad" } else { "vi" }.to_owned()])
}

/// The program and the option that run a line which the user has typed.
pub(crate) fn shell() -> (PathBuf, &'static str) {
    let (name, default, option) =
        if cfg!(windows) { ("COMSPEC", "cmd", "/C") } else { ("SHELL", "sh", "-c") };
    (env::var_os(name).filter(|it| !it.is_empty()).unwrap_or(default.into()).into(), option)
}

pub(crate) fn wants_colour() -> bool {
    !is_set("NO_COLOR")
}

/// Whether the terminal cannot move its cursor.
pub(crate) fn is_dumb_terminal() -> bool {
    env::var("TERM").map_or(!cfg!(windows), |it| it == "dumb" || it.is_empty())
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

fn path_in(name: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(name)?).ok()
}

/// On macOS, `Preferences` is for property lists alone.
fn settings_folder() -> Option<PathBuf> {
    let native = choose_native_strategy().ok()?;
    Some(if cfg!(target_os = "macos") { native.data_dir() } else { native.config_dir() })
}
