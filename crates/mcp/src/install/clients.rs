//! Where each client keeps its servers, and in what shape.

use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Cursor,
    Vscode,
    ClaudeDesktop,
}

/// What the environment says about where settings are.
pub struct Folders {
    pub home: PathBuf,
    /// `$XDG_CONFIG_HOME` or `~/.config`, on every system.
    pub xdg_config: PathBuf,
    /// Where this system's desktop programs keep their settings.
    pub applications: PathBuf,
    /// `%LOCALAPPDATA%`, on Windows.
    pub local_applications: Option<PathBuf>,
    pub claude: Option<PathBuf>,
    pub codex: Option<PathBuf>,
    pub gemini_home: Option<PathBuf>,
}

pub(super) struct JsonShape {
    /// The key of the object that holds the servers.
    pub(super) servers: &'static str,
    pub(super) kind: Option<&'static str>,
    /// The program and its arguments are one list.
    pub(super) is_one_list: bool,
    pub(super) environment: &'static str,
    /// The client reads `timeout`, in milliseconds, and its default is too short.
    pub(super) needs_timeout: bool,
}

impl Client {
    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Opencode => "OpenCode",
            Self::Cursor => "Cursor",
            Self::Vscode => "VS Code",
            Self::ClaudeDesktop => "Claude Desktop",
        }
    }

    /// `None` if the client has no settings for a project.
    pub(super) fn settings(self, folders: &Folders, project: Option<&Path>) -> Option<PathBuf> {
        let Folders { home, xdg_config, applications, .. } = folders;
        Some(match (self, project) {
            (Self::Claude, Some(project)) => project.join(".mcp.json"),
            (Self::Claude, None) => {
                let older =
                    folders.claude.clone().unwrap_or(home.join(".claude")).join(".config.json");
                existing([older])
                    .unwrap_or(folders.claude.as_ref().unwrap_or(home).join(".claude.json"))
            }
            (Self::Codex, Some(project)) => project.join(".codex/config.toml"),
            (Self::Codex, None) => {
                folders.codex.clone().unwrap_or(home.join(".codex")).join("config.toml")
            }
            (Self::Gemini, _) => project
                .or(folders.gemini_home.as_deref())
                .unwrap_or(home)
                .join(".gemini/settings.json"),
            (Self::Opencode, _) => {
                let folder = project.map_or(xdg_config.join("opencode"), PathBuf::from);
                let files = ["opencode.jsonc", "opencode.json"].map(|name| folder.join(name));
                // OpenCode merges the two files, so the entry stays in the one that has it.
                let has_entry = |file: &&PathBuf| {
                    std::fs::read_to_string(file).is_ok_and(|it| it.contains("\"cairn\""))
                };
                files
                    .iter()
                    .find(has_entry)
                    .cloned()
                    .or(existing(files.clone()))
                    .unwrap_or(files[1].clone())
            }
            (Self::Cursor, _) => project.unwrap_or(home).join(".cursor/mcp.json"),
            (Self::Vscode, Some(project)) => project.join(".vscode/mcp.json"),
            (Self::Vscode, None) => applications.join("Code/User/mcp.json"),
            (Self::ClaudeDesktop, Some(_)) => return None,
            (Self::ClaudeDesktop, None) => packaged_claude(folders)
                .unwrap_or(applications.join("Claude"))
                .join("claude_desktop_config.json"),
        })
    }

    /// `None` if the client reads no skills from files.
    pub(super) fn skills(self, folders: &Folders, project: Option<&Path>) -> Option<PathBuf> {
        let base = project.unwrap_or(&folders.home);
        Some(match self {
            Self::ClaudeDesktop => return None,
            Self::Claude => match (&folders.claude, project) {
                (Some(own), None) => own.join("skills"),
                _ => base.join(".claude").join("skills"),
            },
            _ => base.join(".agents/skills"),
        })
    }

    /// The file that holds the client's hooks, or for OpenCode a plugin.
    pub(super) fn hooks(self, folders: &Folders, project: Option<&Path>) -> Option<PathBuf> {
        let beside_settings = |name| Some(self.settings(folders, project)?.with_file_name(name));
        match (self, project) {
            (Self::Claude, _) => {
                Some(self.skills(folders, project)?.with_file_name("settings.json"))
            }
            (Self::Codex | Self::Cursor, _) => beside_settings("hooks.json"),
            (Self::Gemini, _) => self.settings(folders, project),
            (Self::Opencode, Some(project)) => Some(project.join(".opencode/plugins/cairn.js")),
            (Self::Opencode, None) => beside_settings("plugins/cairn.js"),
            (Self::Vscode, Some(project)) => Some(project.join(".github/hooks/cairn.json")),
            (Self::Vscode, None) => Some(folders.home.join(".copilot/hooks/cairn.json")),
            (Self::ClaudeDesktop, _) => None,
        }
    }

    /// `None` for the one client that uses TOML.
    pub(super) fn json_shape(self) -> Option<JsonShape> {
        let usual = JsonShape {
            servers: "mcpServers",
            kind: Some("stdio"),
            is_one_list: false,
            environment: "env",
            needs_timeout: false,
        };
        Some(match self {
            Self::Codex => return None,
            Self::Claude | Self::Cursor => usual,
            Self::Gemini => JsonShape { kind: None, needs_timeout: true, ..usual },
            Self::ClaudeDesktop => JsonShape { kind: None, ..usual },
            Self::Vscode => JsonShape { servers: "servers", ..usual },
            Self::Opencode => JsonShape {
                servers: "mcp",
                kind: Some("local"),
                is_one_list: true,
                environment: "environment",
                needs_timeout: true,
            },
        })
    }

    /// Claude Desktop starts a server in a folder that has nothing to do with any project.
    pub(super) fn default_options(self) -> &'static [&'static str] {
        if self == Self::ClaudeDesktop { &["--no-root"] } else { &[] }
    }
}

fn existing(paths: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    paths.into_iter().find(|path| path.exists())
}

/// Windows gives a packaged program a settings folder of its own.
fn packaged_claude(folders: &Folders) -> Option<PathBuf> {
    let packages = folders.local_applications.as_ref()?.join("Packages").read_dir().ok()?;
    let claude =
        packages.flatten().filter(|it| it.file_name().to_string_lossy().starts_with("Claude_"));
    existing(claude.map(|package| package.path().join("LocalCache/Roaming/Claude")))
}
