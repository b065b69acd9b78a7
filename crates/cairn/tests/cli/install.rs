use std::path::PathBuf;

use cairn_testkit::Project;
use serde_json::{Value, json};

use crate::{cairn, finish, json, run};

fn settings(project: &Project, client: &str) -> PathBuf {
    json(project, &["install", client, "--dry-run"])["path"].as_str().expect("a path").into()
}

fn text(project: &Project, path: &PathBuf) -> String {
    String::from_utf8(project.read(path)).expect("UTF-8")
}

#[cfg(target_os = "linux")]
#[test]
fn each_client_gets_an_entry_in_its_own_place_and_shape() {
    let project = Project::with(&[]);
    let program = std::fs::canonicalize(env!("CARGO_BIN_EXE_cairn")).unwrap();
    let env = json!({ "CAIRN_HOME": project.home().join("cairn") });
    let typed =
        json!({ "cairn": { "type": "stdio", "command": program, "args": ["mcp"], "env": env } });
    let plain = |args: Value| json!({ "mcpServers": { "cairn": { "command": program, "args": args, "env": env } } });
    let passed = "CAIRN_HOME CAIRN_MODEL XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME ANTHROPIC_API_KEY \
        OPENAI_API_KEY GEMINI_API_KEY GOOGLE_API_KEY OPENROUTER_API_KEY";
    let passed: Vec<&str> = passed.split(' ').collect();
    for (client, own, shared, expected) in [
        ("claude", ".claude.json", ".mcp.json", json!({ "mcpServers": typed })),
        ("cursor", ".cursor/mcp.json", ".cursor/mcp.json", json!({ "mcpServers": typed })),
        ("vscode", ".config/Code/User/mcp.json", ".vscode/mcp.json", json!({ "servers": typed })),
        (
            "gemini",
            ".gemini/settings.json",
            ".gemini/settings.json",
            json!({ "mcpServers": { "cairn": { "command": program, "args": ["mcp"], "timeout": 3_600_000, "env": env } } }),
        ),
        (
            "claude-desktop",
            ".config/Claude/claude_desktop_config.json",
            "",
            plain(json!(["mcp", "--no-root"])),
        ),
        (
            "opencode",
            ".config/opencode/opencode.json",
            "opencode.json",
            json!({ "mcp": { "cairn": { "type": "local", "command": [program, "mcp"], "timeout": 3_600_000, "environment": env } } }),
        ),
        (
            "codex",
            ".codex/config.toml",
            ".codex/config.toml",
            json!({ "mcp_servers": { "cairn": { "command": program, "args": ["mcp"], "env_vars": passed, "tool_timeout_sec": 3600, "env": env } } }),
        ),
    ] {
        let path = project.home().join(own);
        assert!(
            run(&project, &["install", client, "--dry-run"]).stdout.contains("\"mcp\"")
                && !path.exists()
        );
        assert!(
            json(&project, &["install", client, "--remove"])["changed"] == false && !path.exists()
        );
        run(&project, &["install", client]);
        let written = text(&project, &path);
        let parsed: Value =
            serde_json::from_str(&written).or_else(|_| toml::from_str(&written)).unwrap();
        assert_eq!(parsed, expected, "{client}");

        let outcome = finish(cairn(&project, &["install", client, "--project"]), b"");
        assert_eq!(outcome.status == Some(0), !shared.is_empty(), "{}", outcome.stderr);
        assert!(shared.is_empty() || !text(&project, &shared.into()).contains('/'));
    }
}

#[test]
fn removal_leaves_no_empty_file_in_a_project() {
    let own = "// Ours\n{\"servers\": {}}\n";
    let project = Project::in_git(&[(".vscode/mcp.json", own)]);
    for client in ["claude", "codex", "gemini", "opencode", "cursor", "vscode"] {
        run(&project, &["install", client, "--project", "--hooks"]);
        assert_ne!(project.git(&["status", "--short"]), "", "{client}");
        run(&project, &["install", client, "--project", "--remove"]);
        assert_eq!(project.git(&["status", "--short"]), "", "{client}");
    }
}

#[test]
fn keys_reach_codex_by_name_and_gemini_cli_is_said_to_withhold_them() {
    let project = Project::with(&[]);
    let config = "models.default = 'own/a'\n[providers.own]\napi = 'openai-chat'\n\
        base_url = 'http://127.0.0.1:1'\napi_key_env = 'OWN_KEY'\nheaders_env.X-Team = 'TEAM'\n";
    cairn_testkit::write_config(&project, config);
    let codex = project.home().join(".codex/config.toml");
    project.write(&codex, "[mcp_servers.cairn]\nenv_vars = ['MINE']\ntool_timeout_sec = 90\n");
    run(&project, &["install", "codex"]);
    let entry = &toml::from_str::<Value>(&text(&project, &codex)).unwrap()["mcp_servers"]["cairn"];
    assert_eq!(
        (&entry["env_vars"], &entry["tool_timeout_sec"]),
        (&json!(["MINE", "TEAM", "OWN_KEY"]), &json!(90))
    );

    let advice = "Gemini CLI keeps OWN_KEY from its servers";
    let doctor = || finish(cairn(&project, &["doctor"]), b"").stdout;
    assert!(!doctor().contains(advice));
    assert!(
        run(&project, &["install", "gemini"]).stderr.contains(advice) && doctor().contains(advice)
    );
    assert!(!text(&project, &project.home().join(".gemini/settings.json")).contains("KEY"));
}

#[test]
fn all_else_in_the_file_stays_and_removing_gives_it_back_exactly() {
    let jsonc = "// mine\n{\n\t\"theme\": \"é\", /* dark */\n\t\"n\": 1.50,\n\t\"mcpServers\": {\n\t\t// keep\n\t\t\"other\": { \"command\": \"x\" } // too\n\t}\n}\n";
    let toml = "# mine\nmodel = 'x'  # fast\n\n[mcp_servers.other]\ncommand = \"x\"\n\n[tui]\n# theme = 'dark'\n";
    for (client, clean) in [("gemini", jsonc), ("codex", toml)] {
        for original in [clean.to_owned(), format!("\u{feff}{}", clean.replace('\n', "\r\n"))] {
            let project = Project::with(&[]);
            let path = settings(&project, client);
            project.write(&path, &original);
            run(&project, &["install", client]);
            let installed = text(&project, &path);
            let mut kept = installed.lines().map(|line| line.replace(',', ""));
            assert!(
                original.lines().all(|line| kept.any(|it| it == line.replace(',', ""))),
                "{installed}"
            );
            assert_eq!(
                installed.matches("\r\n").count() == installed.lines().count(),
                original.contains('\r')
            );
            assert!(
                run(&project, &["install", client]).stdout.contains("already")
                    && text(&project, &path) == installed
            );
            run(&project, &["install", client, "--remove"]);
            assert_eq!(text(&project, &path), original);
        }
    }
}

#[test]
fn an_entry_that_the_user_changed_keeps_those_changes() {
    for (client, original) in [
        (
            "claude",
            r#"{"mcpServers": {"cairn": {"command": "/old/cairn", "args": ["mcp", "--read-only"], "timeout": 9}}}"#,
        ),
        (
            "opencode",
            r#"{"mcp": {"cairn": {"command": ["/old/cairn", "mcp", "--read-only"], "timeout": 9}}}"#,
        ),
        (
            "codex",
            "[mcp_servers.cairn]\ncommand = '/old/cairn'\nargs = ['mcp', '--read-only']\ntimeout = 9\n",
        ),
        (
            "codex",
            "mcp_servers = { cairn = { command = '/old/cairn', args = ['mcp', '--read-only'], timeout = 9 } }\n",
        ),
        (
            "codex",
            "mcp_servers.cairn.command = '/old/cairn'\nmcp_servers.cairn.args = [\n'mcp',\n'--read-only']\nmcp_servers.cairn.timeout = 9\n",
        ),
    ] {
        let project = Project::with(&[]);
        let path = settings(&project, client);
        project.write(&path, original);
        run(&project, &["install", client]);
        let installed = text(&project, &path);
        assert!(
            installed.contains("--read-only")
                && installed.contains("timeout")
                && !installed.contains("/old/"),
            "{installed}"
        );
        assert!(run(&project, &["install", client]).stdout.contains("already"));
        run(&project, &["install", client, "--remove"]);
        let removed = text(&project, &path);
        assert!(
            !["cairn", "read-only", "CAIRN"].iter().any(|it| removed.contains(it)),
            "{removed}"
        );
    }
}

#[test]
fn a_file_that_cannot_be_understood_is_left_alone() {
    for (client, original, problem) in [
        ("claude", &b"{\"key\": \"hunter2\""[..], "not valid JSON"),
        ("claude", b"[]", "no JSON object"),
        ("claude", b"{\"mcpServers\": []}", "`mcpServers` is not an object"),
        ("claude", b"{\"mcpServers\": {\"cairn\": {\"url\": \"x\"}}}", "starts no program"),
        ("claude", b"\xff\xfe{\0}\0", "not in UTF-8"),
        ("codex", b"a = 1\nkey = \"hunter2\n", "on line 2"),
        ("codex", b"mcp_servers = 1\n", "`mcp_servers` is not a table"),
    ] {
        let project = Project::with(&[]);
        let path = settings(&project, client);
        project.write(&path, original);
        let outcome = finish(cairn(&project, &["install", client]), b"");
        assert!(
            outcome.stderr.contains(problem) && !outcome.stderr.contains("hunter2"),
            "{}",
            outcome.stderr
        );
        assert_eq!((outcome.status, project.read(&path)), (Some(1), original.into()));
    }
}

#[cfg(unix)]
#[test]
fn settings_are_found_through_the_clients_variable_and_through_a_link() {
    let project = Project::with(&[("dotfiles/codex.toml", "model = 'x'"), ("elsewhere/keep", "")]);
    std::os::unix::fs::symlink("../dotfiles/codex.toml", project.path("elsewhere/config.toml"))
        .unwrap();
    let mut command = cairn(&project, &["install", "codex"]);
    command.env("CODEX_HOME", project.path("elsewhere"));
    assert_eq!(finish(command, b"").status, Some(0));
    assert!(
        text(&project, &"dotfiles/codex.toml".into())
            .starts_with("model = 'x'\n\n[mcp_servers.cairn]\n")
    );
    assert!(project.path("elsewhere/config.toml").is_symlink());
}

#[test]
fn a_wrapper_a_read_only_flag_and_half_an_emoji_all_stay() {
    let project = Project::with(&[]);
    let path = settings(&project, "claude");
    let entry = r#"{"command": "env", "args": ["A=1", "cairn", "mcp", "--read-only"]}"#;
    project.write(&path, format!(r#"{{"cut": "a\ud83d", "mcpServers": {{"cairn": {entry}}}}}"#));
    run(&project, &["install", "claude", "--root", "."]);
    let installed = text(&project, &path).replace([' ', '\n'], "");
    for part in
        [r#""a\ud83d""#, r#""command":"env""#, r#"["A=1","cairn","mcp","--read-only","--root","#]
    {
        assert!(installed.contains(part), "{installed}");
    }
}
