//! Choosing a model, and `setup`, `doctor` and `trust`. No test asks a port that it has not opened.

use cairn_testkit::{ModelServer, Project, Script, assert_has, serve, write_config};

use crate::{Outcome, cairn, finish, json, run, shop};

const ASK: [&str; 4] = ["ask", "-f", "money.py", "Why?"];

fn attempt(project: &Project, arguments: &[&str], variables: &[(&str, &str)]) -> Outcome {
    let mut command = cairn(project, arguments);
    command.envs(variables.iter().copied());
    finish(command, b"")
}

#[test]
fn a_config_as_people_save_it_works_and_a_flag_or_variable_outranks_it() {
    let (shop, server) = (shop(), ModelServer::start(|request| Script::text(request.model())));
    let config = format!(
        "\u{feff}\n[Providers.local]\nAPI = 'OpenAI-Chat'\nbase-url = '{}/'\napi_key_file = 'key.txt'\n\n\n[Models]\nOracle = 'local/a'\n\
         [agents.mine]\ncommand = ['git']\n[checks]\ntest = 'true'\n",
        server.url.trim_end_matches("/v1")
    );
    write_config(&shop, &config.replace('\n', "\r\n"));
    shop.write(shop.home().join("cairn/key.txt"), "\u{feff}from-a-file\r\n");
    assert_eq!(run(&shop, &ASK).stdout, "a\n");
    assert_eq!(attempt(&shop, &ASK, &[("CAIRN_MODEL", "local/b")]).stdout, "b\n");
    let flagged = [&ASK[..], &["--model", "local/x/c", "--effort", "LOW"]].concat();
    assert_eq!(attempt(&shop, &flagged, &[("CAIRN_MODEL", "local/b")]).stdout, "x/c\n");
    let last = server.requests().pop().unwrap();
    assert_eq!(
        (last.path.as_str(), last.headers["authorization"].as_str()),
        ("/v1/chat/completions", "Bearer from-a-file")
    );
    assert_eq!(last.body["reasoning_effort"], "low");
}

#[test]
fn trust_shows_a_projects_config_and_waits_for_a_yes() {
    let shop = shop();
    let (_own, theirs) = (
        serve(&shop, "[models]\ndefault = 'local/a'", |_| Script::text("own")),
        ModelServer::start(|_| Script::text("theirs")),
    );
    let config = format!("[providers.local]\nbase_url = '{}'\n", theirs.url);
    shop.write(".cairn/config.toml", &config);
    let untrusted = run(&shop, &ASK);
    assert!(untrusted.stdout == "own\n" && untrusted.stderr.contains("`cairn trust`"));
    let waiting = attempt(&shop, &["trust"], &[]);
    assert!(waiting.status == Some(3) && theirs.requests().is_empty());
    assert_has(&waiting.stderr, &[&theirs.url, "cairn trust --yes"]);

    run(&shop, &["trust", "--yes"]);
    assert_eq!(run(&shop, &ASK).stdout, "theirs\n");
    assert_has(
        &run(&shop, &["setup", "--no-local", "--model", "LOCAL/b"]).stderr,
        &["is laid over that"],
    );
    run(&shop, &["trust", "--revoke"]);
    assert_eq!(run(&shop, &ASK).stdout, "own\n");
    shop.write(".cairn/config.toml", "broken");
    assert_eq!(attempt(&shop, &["trust", "--yes"], &[]).status, Some(1));
}

#[test]
fn setup_lists_what_is_offered_waits_for_a_choice_and_writes_a_config_that_works() {
    let (shop, server) = (shop(), ModelServer::start(|request| Script::text(request.model())));
    let path = shop.home().join("cairn/config.toml");
    assert_has(&attempt(&shop, &["setup", "--no-local"], &[]).stderr, &["no model was found"]);
    let waiting = attempt(&shop, &["setup", "--server", &server.url], &[]);
    assert!(waiting.status == Some(3) && !path.exists());
    assert_has(&waiting.stderr, &["5 models\n  local/a\n", "`cairn setup --yes` for local/a"]);
    assert_has(
        &attempt(&shop, &["setup", "--server", &server.url, "--model", "local/z"], &[]).stderr,
        &["does not offer it"],
    );
    run(&shop, &["setup", "--server", &server.url, "--yes"]);
    assert_has(
        &run(&shop, &["doctor"]).stdout,
        &["ok      local/a: offered at", "a window of 9000 tokens"],
    );
    assert_eq!(run(&shop, &ASK).stdout, "a\n");

    let edited = format!(
        "# mine\n{}\n[providers.gemini]\nbase_url = '{}' # a proxy\n",
        String::from_utf8(shop.read(&path)).unwrap(),
        server.url
    );
    shop.write(&path, edited);
    let key = [("GOOGLE_API_KEY", "right-0123456789")];
    let again =
        attempt(&shop, &["setup", "--no-local", "--model", "gemini/b", "--model", "local/a"], &key);
    assert_has(&again.stderr, &["gemini (key in GOOGLE_API_KEY): 5 models"]);
    let written = String::from_utf8(shop.read(&path)).unwrap();
    assert!(
        written.contains("# mine") && written.contains("# a proxy") && !written.contains("right-"),
        "{written}"
    );
    assert!(attempt(&shop, &ASK, &key).stdout.starts_with("b\n\n<additional"));
}

#[test]
fn doctor_fails_if_a_check_does() {
    let shop = shop();
    assert_eq!(json(&shop, &["doctor"])["ok"], true);
    write_config(&shop, "[agents.mine]\ncommand = ['no-such-agent']\n");
    let checked = attempt(&shop, &["doctor"], &[]);
    assert_has(&checked.stdout, &["FAILED  agent:mine"]);
    assert_eq!(checked.status, Some(1));
}

#[test]
fn setup_offers_the_servers_of_other_agents_without_their_secrets() {
    use cairn_testkit::{assert_has, assert_lacks};
    let project = cairn_testkit::Project::with(&[]);
    let write = |path: &str, text: &str| project.write(project.home().join(path), text);
    write(
        ".claude.json",
        r#"{"mcpServers": {"cairn": {"command": "cairn"}, "old": {"type": "sse", "url": "http://a/"},
            "db": {"command": "npx", "args": ["db", "."], "env": {"DB_TOKEN": "quince", "MODE": "ro"}},
            "pg": {"command": "pg", "args": ["postgresql://bob:quince@db/x", "--api-key", "quince", "--key-file", "k.pem",
                "--token=quince", "--url=http://a/?mode=1&key=quince", "--header", "Authorization: Bearer quince"],
                "env": {"DATABASE_URL": "mysql://u:quince@db"}, "excludeTools": ["drop"]},
            "web": {"url": "http://127.0.0.1:1/mcp?api_key=quince&v=2", "includeTools": ["get"]},
            "tracker": {"url": "http://127.0.0.1:1/mcp", "headers": {"Authorization": "Bearer quince"}}}}"#,
    );
    write(
        ".codex/config.toml",
        "[mcp_servers.docs]\nurl = 'http://127.0.0.1:1'\nbearer_token_env_var = 'DOCS'\n[mcp_servers.off]\ncommand = 'x'\nenabled = false",
    );
    write(
        ".config/opencode/opencode.json",
        "// mine\n{\"mcp\": {\"lsp\": {\"command\": [\"lsp\"], \"environment\": {\"A\": \"{env:B}\"}}}}",
    );
    project.write(".mcp.json", r#"{"mcpServers": {"cloned": {"command": "x"}}}"#);
    let unasked = crate::finish(crate::cairn(&project, &["setup", "--mcp-servers"]), b"");
    assert_eq!(unasked.status, Some(3), "{}", unasked.stderr);
    let said = crate::run(&project, &["setup", "--mcp-servers", "--yes"]);
    assert_has(&said.stdout, &["db needs you to set DB_TOKEN", "TRACKER_AUTHORIZATION"]);
    let config = project.text_of(project.home().join("cairn/config.toml"));
    assert_has(
        &config,
        &[
            "[\"npx\", \"db\", \".\"]",
            "MODE = \"ro\"",
            "\"Bearer ${TRACKER_AUTHORIZATION}\"",
            "\"Bearer ${DOCS}\"",
            "A = \"${B}\"",
            r#""postgresql://bob:${PG_PASSWORD}@db/x", "--api-key", "${PG_API_KEY}", "--key-file", "k.pem""#,
            r#""--url=http://a/?mode=1&key=${PG_KEY}", "--header", "Authorization: Bearer ${PG_AUTHORIZATION}""#,
            "/mcp?api_key=${WEB_API_KEY}&v=2",
            "disabled_tools = [\"drop\"]",
            "enabled_tools = [\"get\"]",
        ],
    );
    assert_lacks(
        &(config + &said.stderr),
        &["quince", "cloned", ".old]", ".off]", ".cairn]", "allow"],
    );
    assert_has(
        &crate::run(&project, &["setup", "--mcp-servers"]).stdout,
        &["no MCP server that Cairn lacks"],
    );
    assert_has(
        &crate::finish(crate::cairn(&project, &["doctor"]), b"").stdout,
        &["server docs", "needs the variable DOCS"],
    );
}
