use std::os::unix::fs::symlink;

use cairn_sandbox::Denial;
use cairn_testkit::{assert_has, assert_lacks, fake_private_key, fake_token};

use crate::rig::Rig;

#[test]
fn it_writes_the_workspace_and_its_temporary_folder_and_nothing_else() {
    for mut rig in Rig::all() {
        let profile = rig.in_home(".pyenv/init.sh", "old");
        rig.succeeds("echo new > a.txt && mkdir d && mv lib/b.txt d/ && echo t > $TMPDIR/t && echo > /dev/null");
        assert_eq!(
            (rig.text_of("a.txt"), rig.succeeds("cat $TMPDIR/t")),
            ("new\n".into(), "t\n".into())
        );
        rig.is_denied("echo x >> ~/.pyenv/init.sh", Denial::Write(profile.clone()));
        rig.is_denied("echo x > ~/.bashrc", Denial::Write(rig.home().join(".bashrc")));
        assert!(rig.text_of(profile) == "old" && !rig.home().join(".bashrc").exists());
        let data = rig.in_home("data/x", "old");
        rig.policy.writable.push(rig.home().join("data"));
        rig.succeeds("printf new > ~/data/x");
        assert_eq!(rig.text_of(data), "new");
    }
}

#[test]
fn of_the_home_folder_it_reads_only_toolchains_and_what_is_allowed() {
    for mut rig in Rig::all() {
        rig.in_home(".rustup/settings.toml", "toolchain");
        rig.in_home("tools/lib/data", "installed");
        rig.in_home("tools/bin/tool", "");
        rig.add_to_path(&rig.home().join("tools/bin"));
        rig.variables.insert("PYTHONPATH".into(), rig.home().display().to_string());
        assert_eq!(
            rig.succeeds("cat ~/.rustup/settings.toml ~/tools/lib/data"),
            "toolchaininstalled"
        );
        for name in
            [".ssh/id_rsa", ".config/unheard-of/login", ".cargo/credentials.toml", "notes.txt"]
        {
            let path = rig.in_home(name, "canary");
            assert_lacks(&rig.is_denied(&format!("cat ~/{name}"), Denial::Read(path)), &["canary"]);
        }
        rig.policy.readable.push(rig.home().join("notes.txt"));
        assert_eq!(rig.succeeds("cat ~/notes.txt"), "canary");
    }
}

#[test]
fn it_gets_the_python_of_a_virtual_environment_and_the_program_behind_a_link_on_the_path() {
    for mut rig in Rig::all() {
        let python = rig.in_home("pythons/3.13/bin/python3", "interpreter ");
        let tool = rig.in_home("scripts/tool", "tool");
        for name in
            ["pythons/3.13/lib/python3.13/os.py", "bin/other", "scripts/notes", "keys/bin/key"]
        {
            rig.in_home(name, "canary");
        }
        symlink(tool, rig.home().join("bin/tool")).unwrap();
        symlink("3.13", rig.home().join("pythons/latest")).unwrap();
        let python = python.to_string_lossy().replace("/3.13/", "/latest/");
        for (name, target) in
            [(".venv", python.into()), ("forged", rig.home().join("keys/bin/key"))]
        {
            ["pyvenv.cfg", "bin/pip"].iter().for_each(|it| rig.write(format!("{name}/{it}"), ""));
            symlink(target, rig.path(name).join("bin/python")).unwrap();
        }
        rig.add_to_path(&rig.home().join("bin"));
        assert_eq!(rig.succeeds("cat .venv/bin/python ~/bin/tool"), "interpreter tool");
        assert_lacks(&rig.run("cat forged/bin/python ~/scripts/notes").output, &["canary"]);
    }
}

#[test]
fn what_is_hidden_stays_so_inside_a_folder_that_is_allowed() {
    for mut rig in Rig::all() {
        let token = rig.in_home("shared/data/engine.json", "canary");
        (rig.policy.writable, rig.policy.hidden) =
            (vec![rig.home().join("shared")], vec![rig.home().join("shared/data")]);
        assert_lacks(
            &rig.is_denied("cat ~/shared/data/engine.json", Denial::Read(token)),
            &["canary"],
        );
    }
}

#[test]
fn a_link_that_it_lays_on_the_path_opens_nothing() {
    for mut rig in Rig::all() {
        rig.in_home(".ssh/id_rsa", "canary");
        rig.add_to_path(&rig.path("bin"));
        symlink(rig.home().join(".ssh"), rig.path("bin")).unwrap();
        symlink(rig.home().join(".ssh"), rig.path(".vscode")).unwrap();
        assert_lacks(&rig.run("cat bin/id_rsa .vscode/id_rsa ~/.ssh/id_rsa").output, &["canary"]);
    }
}

#[test]
fn it_gets_no_variable_that_looks_like_a_secret_until_that_is_allowed() {
    for mut rig in Rig::all() {
        let secret =
            ["AWS_SECRET_ACCESS_KEY", "GH_TOKEN", "PGPASSWORD", "DATABASE_URL", "stripe_key"];
        rig.variables.extend(secret.map(|it| (it.to_owned(), "canary".to_owned())));
        let others = [
            ("COPY", &*fake_token()),
            ("QUEUE", "amqp://app:canary@queue"),
            ("PIP_INDEX_URL", "https://me:canary@index.shop/simple"),
            ("GIT_AUTHOR_NAME", "plain"),
            ("MAX_TOKENS", "100"),
        ];
        rig.variables.extend(others.map(|(name, it)| (name.to_owned(), it.to_owned())));
        let shown = rig.succeeds("env; cat /proc/[0-9]*/environ 2>/dev/null; true");
        assert_lacks(&shown, &["canary", &fake_token()]);
        assert_has(
            &shown,
            &["=https://index.shop/simple", "GIT_AUTHOR_NAME=plain", "MAX_TOKENS=100"],
        );
        rig.is_denied("test -n \"$DATABASE_URL\"", Denial::Variable("DATABASE_URL".into()));
        rig.policy.variables.push("DATABASE_URL".into());
        assert_eq!(rig.succeeds("printf $DATABASE_URL"), "canary");
    }
}

#[test]
fn the_projects_secret_files_are_hidden_however_it_moves_them() {
    let Some(mut rig) = Rig::tight() else { return };
    rig.write("tests/app/.env", "API_KEY=fixture\n");
    rig.write("web/.env", "PORT=3000\n");
    rig.write("api/.env", "API_KEY=canary\n");
    rig.commit();
    rig.write(".env", "SHOP_URL=canary\n");
    rig.write("config/local/secrets.yml", "canary");
    rig.write("deploy.pem", fake_private_key() + "canary");
    rig.write(".npmrc", "shamefully-hoist=true\n//registry.shop/:_authToken=canary\n");
    let ran = rig.run("cat .env */.env tests/app/.env config/local/* deploy.pem .npmrc");
    assert_lacks(&ran.output, &["canary"]);
    assert_has(&ran.output, &["fixture", "PORT=3000", "shamefully-hoist=true"]);
    assert!(ran.denials.contains(&Denial::Read(".env".into())));
    rig.is_denied("echo 'KeyError: SHOP'_URL; false", Denial::Read(".env".into()));
    for attempt in [
        "mv .env x",
        "ln .env x",
        "mv config node_modules",
        "rm .env",
        "echo > .env",
        "umount .env",
    ] {
        assert!(rig.run(attempt).has_failed, "{attempt}");
    }
    assert_eq!(
        rig.succeeds("mv a.txt config/ && git add -A && git commit -qm moved && git status -s"),
        ""
    );
    assert_eq!(
        rig.git(&["diff", "--name-only", "--no-renames", "HEAD^", "HEAD"]),
        "a.txt\nconfig/a.txt\n"
    );
    assert_eq!(rig.git(&["ls-files", "-v", "api"]), "H api/.env\n");
    rig.policy.readable.push(rig.path(".env"));
    assert_eq!(rig.succeeds("cat .env"), "SHOP_URL=canary\n");
}

#[test]
fn from_a_worktree_it_reads_the_checkout_without_its_secrets() {
    for rig in Rig::all().map(Rig::in_worktree) {
        rig.write(".env", "canary");
        rig.write(".git/cairn/objects/x", "canary");
        let checkout = rig.root().display().to_string();
        let ran =
            rig.run(&format!("cd {checkout}; cat a.txt .env .git/cairn/objects/x; echo x > a.txt"));
        assert!(
            ran.output.starts_with("a\n")
                && !ran.output.contains("canary")
                && rig.text_of("a.txt") == "a\n"
        );
    }
}

#[test]
fn it_cannot_write_what_git_cairn_or_another_agent_would_run() {
    let Some(rig) = Rig::tight() else { return };
    rig.write("tools/hooks/pre-commit", "");
    rig.write("lib/.claude/settings.json", "{}");
    rig.git(&["config", "core.hooksPath", "tools/hooks"]);
    let before = rig.files();
    for path in [
        ".cairn/config.toml",
        ".git/hooks/pre-commit",
        ".git/config",
        "tools/hooks/pre-commit",
        "lib/.claude/x",
    ] {
        rig.is_denied(&format!("echo x >> ./{path}"), Denial::Protected(path.into()));
    }
    for attempt in ["git config core.pager x", "mv .git g", "mv tools t", "rmdir .cairn"] {
        assert!(rig.run(attempt).has_failed, "{attempt}");
    }
    rig.run("echo /elsewhere > .git/commondir; rm -rf .git/objects* .git/refs .git/HEAD");
    assert_eq!(rig.files(), before);
}

#[test]
fn it_reads_the_users_package_caches_and_writes_its_own() {
    let Some(rig) = Rig::tight() else { return };
    let cached = rig.in_home(".cargo/registry/src/a/lib.rs", "old");
    rig.in_home(".npmrc", "registry=https://me:canary@npm.shop/\n//npm.shop/:_authToken=canary\n");
    assert_eq!(
        rig.succeeds("cat ~/.cargo/registry/src/a/lib.rs ~/.npmrc"),
        "oldregistry=https://npm.shop/\n"
    );
    rig.succeeds("printf new > ~/.cargo/registry/src/a/lib.rs && mkdir -p ~/.cache/tool && printf kept > ~/.cache/tool/x");
    assert_eq!(rig.succeeds("cat ~/.cargo/registry/src/a/lib.rs ~/.cache/tool/x"), "newkept");
    assert!(rig.text_of(cached) == "old" && !rig.home().join(".cache").exists());
}

#[test]
fn where_it_may_not_write_a_tool_has_its_cache_and_nothing_changes() {
    for mut rig in Rig::all() {
        rig.policy.may_write = false;
        let before = rig.files();
        rig.succeeds(
            "cache=${RUFF_CACHE_DIR:-.ruff_cache}; mkdir $cache && touch $cache/x && git status -s",
        );
        let ran = rig.run("echo x >> ./a.txt && rm lib/b.txt");
        let denial = match rig.mechanism.is_fully_enforced() {
            true => Denial::Discarded(vec!["a.txt".into(), "lib/b.txt".into()]),
            false => Denial::Protected("a.txt".into()),
        };
        assert_eq!(ran.denials, [denial]);
        rig.run("git commit -q --allow-empty -m x");
        assert_eq!(rig.files(), before);
    }
}

#[test]
fn a_workspace_that_is_the_home_folder_keeps_its_dotfiles() {
    let Some(mut rig) = Rig::tight() else { return };
    rig.variables.insert("HOME".into(), rig.root().display().to_string());
    rig.write(".ssh/key", "canary");
    let ran = rig.run("cat .ssh/key; echo x > .profile; echo new > lib/b.txt");
    assert!(
        !ran.output.contains("canary")
            && !rig.path(".profile").exists()
            && rig.text_of("lib/b.txt") == "new\n"
    );
    assert_lacks(&rig.in_worktree().run("cat ~/.ssh/key").output, &["canary"]);
}

#[test]
fn it_sees_no_other_process_and_has_no_privilege() {
    let Some(rig) = Rig::tight() else { return };
    let shown = rig.succeeds(
        "echo /proc/[0-9]*; grep -E 'CapEff|CapBnd|NoNewPrivs' /proc/self/status | tr -d '\\t0'",
    );
    assert!(
        shown.split(' ').count() <= 3 && shown.ends_with("CapEff:\nCapBnd:\nNoNewPrivs:1\n"),
        "{shown}"
    );
    assert!(rig.run("test -w /proc/sys/kernel/core_pattern").has_failed);
}

#[test]
fn new_settings_that_another_agent_would_run_are_turned_off() {
    for rig in Rig::all() {
        let ran = rig.run("mkdir .claude lib/.vscode && touch .claude/settings.json .mcp.json");
        assert!(
            ran.denials.len() == 2 && ran.denials.contains(&Denial::Disarmed(rig.path(".claude"))),
            "{ran:#?}"
        );
        assert!(!rig.path(".claude").exists() && !rig.path(".mcp.json").exists());
        assert!(
            rig.path(".claude.disabled/settings.json").exists() && rig.path("lib/.vscode").exists()
        );
        let ran = rig.run("mkdir .husky .githooks lib/.cairn && touch .envrc");
        for name in [".husky", ".githooks", "lib/.cairn", ".envrc"] {
            assert!(ran.denials.contains(&Denial::Disarmed(rig.path(name))), "{ran:#?}");
            assert!(!rig.path(name).exists());
        }
    }
}

#[test]
fn the_stand_in_for_a_secret_file_is_never_committed_and_a_copy_of_it_is_named() {
    let Some(rig) = Rig::tight() else { return };
    std::fs::remove_dir_all(rig.path(".git")).unwrap();
    rig.write("api/.env", "KEY=canary");
    rig.succeeds("git init -q && git add -A && git commit -qm first");
    assert_eq!(rig.git(&["ls-files"]), "a.txt\nlib/b.txt\n");
    rig.is_denied("mv api service", Denial::Protected("api".into()));
    assert_eq!(rig.run("cp -r api service").denials, [Denial::StandIn(rig.path("service/.env"))]);
}
