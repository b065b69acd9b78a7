//! With a real Python and Cargo. The commands are a Unix shell's.
#![cfg(unix)]

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use cairn_repo::Cancellation;
use cairn_testkit::{Project, assert_has};
use cairn_toolchains::{Variables, WorktreeEnv, cannot_start, failed_to_start};

/// The worktree has the same `files`, with "worktree" in place of "checkout".
fn twins(files: &[(&str, &str)]) -> (Project, WorktreeEnv) {
    let project = Project::with(files);
    let home = project.home().canonicalize().expect("a folder");
    let (worktree, support) = (home.join("work tree"), home.join("support"));
    files.iter().for_each(|(path, text)| {
        project.write(worktree.join(path), text.replace("checkout", "worktree"))
    });
    let checkouts = vec![project.root().canonicalize().expect("a folder")];
    (project, WorktreeEnv { checkouts, worktree, support })
}

fn provide(tools: &WorktreeEnv, ignored: &[&str]) {
    let ignored: Vec<PathBuf> = ignored.iter().map(PathBuf::from).collect();
    tools
        .provide(&ignored, &[], &Variables::new(), &Cancellation::default())
        .expect("it is provided");
}

fn output(project: &Project, folder: &Path, variables: &Variables, script: &str) -> String {
    let ran = project
        .command("sh")
        .args(["-c", script])
        .current_dir(folder)
        .envs(variables)
        .output()
        .expect("a shell");
    String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned()
}

fn in_worktree(
    project: &Project,
    tools: &WorktreeEnv,
    mut variables: Variables,
    script: &str,
) -> String {
    tools.apply(&mut variables).expect("it is redirected");
    output(project, &tools.worktree, &variables, script)
}

fn write_program(project: &Project, path: impl AsRef<Path>, text: &str) {
    project.write(&path, text);
    fs::set_permissions(project.path(path), PermissionsExt::from_mode(0o755)).expect("a file");
}

#[test]
fn python_imports_the_worktree_however_it_is_started() {
    for place in [".venv", "../home/elsewhere"] {
        let (project, tools) = twins(&[("src/shop/__init__.py", "print('checkout')")]);
        let active = project.editable_python(place, "src");
        let venv = project.path(place).canonicalize().unwrap().display().to_string();
        let active = Variables::from([
            ("VIRTUAL_ENV".into(), venv.clone()),
            ("PATH".into(), active["PATH"].clone()),
        ]);
        write_program(
            &project,
            format!("{venv}/bin/tool"),
            &format!("#!{venv}/bin/python\nimport shop\n"),
        );
        provide(&tools, &[".venv"]);
        assert_eq!(output(&project, &tools.worktree, &active, "tool"), "checkout\n");
        for script in
            ["tool", "python -I -c 'import shop'", "PYTHONPATH=. tool", &format!("{venv}/bin/tool")]
        {
            assert_eq!(
                in_worktree(&project, &tools, active.clone(), script),
                "worktree\n",
                "{place}: {script}"
            );
        }
        let prefix =
            in_worktree(&project, &tools, active, "python -c 'import sys; print(sys.prefix)'");
        assert!(!prefix.starts_with(&venv), "pip would install into {prefix}");
        if place == ".venv" {
            assert_eq!(
                in_worktree(&project, &tools, Variables::new(), ".venv/bin/tool"),
                "worktree\n"
            );
        }
    }
}

#[test]
fn a_worktree_made_from_another_keeps_its_packages_when_that_is_removed() {
    let (project, first) = twins(&[("src/shop/__init__.py", "print('checkout')")]);
    project.editable_python(".venv", "src");
    provide(&first, &[".venv"]);
    let second = WorktreeEnv {
        checkouts: vec![first.worktree.clone(), first.checkouts[0].clone()],
        worktree: first.worktree.with_file_name("second"),
        support: first.support.with_file_name("second support"),
    };
    project.write(second.worktree.join("src/shop/__init__.py"), "print('second')");
    provide(&second, &[".venv"]);
    fs::remove_dir_all(&first.worktree).unwrap();
    let script = ".venv/bin/python -c 'import shop'";
    assert_eq!(in_worktree(&project, &second, Variables::new(), script), "second\n");
}

#[test]
fn an_installs_own_finder_is_redirected_and_never_falls_back_on_the_checkout() {
    let (project, tools) = twins(&[("lib/shop.py", "print('checkout')"), ("lib/gone.py", "")]);
    let finder = format!(
        "import sys, importlib.machinery as m\nclass F:\n  def find_spec(n, p=None, t=None): return m.PathFinder.find_spec(n, [{:?}])\nsys.meta_path.append(F)\nprint('own sitecustomize')",
        tools.checkouts[0].join("lib")
    );
    project.write(project.home().join("site/sitecustomize.py"), finder);
    let variables =
        Variables::from([("PYTHONPATH".into(), project.home().join("site").display().to_string())]);
    fs::remove_file(tools.worktree.join("lib/gone.py")).unwrap();
    let said = in_worktree(&project, &tools, variables, "python3 -c 'import shop, gone'");
    assert_has(&said, &["own sitecustomize\nworktree\n", "No module named 'gone'"]);
    assert!(tools.take_missing_modules()[0].ends_with("lib/gone.py"));
}

#[test]
fn a_workspaces_links_lead_into_the_worktree_and_one_that_does_not_is_an_obstacle() {
    let (project, tools) = twins(&[("package.json", "{}"), ("packages/a/index.js", "checkout\n")]);
    let (checkout, manifests) = (&tools.checkouts[0], [PathBuf::from("package.json")]);
    project.write("node_modules/dep/index.js", "dep\n");
    write_program(
        &project,
        "node_modules/.bin/shim",
        &format!("#!/bin/sh\ncat \"{}/packages/a/index.js\"", checkout.display()),
    );
    fs::create_dir(project.path("node_modules/@own")).unwrap();
    symlink("../../packages/a", project.path("node_modules/@own/relative")).unwrap();
    symlink(checkout.join("packages/a"), project.path("node_modules/@own/absolute")).unwrap();
    provide(&tools, &["node_modules"]);
    let script = "cat node_modules/@own/*/index.js; node_modules/.bin/shim; echo changed > node_modules/dep/index.js";
    assert_eq!(in_worktree(&project, &tools, Variables::new(), script), "worktree\n".repeat(3));
    assert_eq!(
        (project.read("node_modules/dep/index.js"), tools.obstacle("npm test", &manifests)),
        ("dep\n".into(), None)
    );

    fs::remove_dir_all(tools.worktree.join("node_modules")).unwrap();
    symlink(checkout.join("node_modules"), tools.worktree.join("node_modules")).unwrap();
    assert_has(
        &tools.obstacle("npm test", &manifests).unwrap(),
        &["packages/a, in your checkout", "[worktrees]"],
    );
    assert_eq!(tools.obstacle("pytest", &manifests), None);
}

#[test]
fn cargo_does_not_take_the_checkouts_build_for_the_worktrees() {
    let manifest = "[package]\nname = 'shop'\nedition = '2021'\n[workspace]";
    let (project, tools) =
        twins(&[("Cargo.toml", manifest), ("src/main.rs", "fn main() { println!(\"checkout\") }")]);
    let mut variables = Variables::from([(
        "CARGO_TARGET_DIR".into(),
        project.home().join("shared").display().to_string(),
    )]);
    // Rustup's proxies would look for the toolchain in the test's empty home.
    variables.insert(
        "RUSTC".into(),
        Path::new(env!("CARGO")).with_file_name("rustc").display().to_string(),
    );
    let script = &format!("'{}' run -q --offline", env!("CARGO"));
    assert_eq!(output(&project, &project.root(), &variables, script), "checkout\n");
    assert_eq!(in_worktree(&project, &tools, variables, script), "worktree\n");
}

#[test]
fn go_gets_the_worktrees_own_workspace_and_a_path_into_the_checkout_is_an_obstacle() {
    let (project, tools) = twins(&[("lib/go.mod", "module lib\n"), ("go.mod", "")]);
    let checkout = tools.checkouts[0].display();
    project.write("go.work", format!("use {checkout}/lib\nuse {checkout}-other\n"));
    provide(&tools, &["go.work"]);
    let variables = Variables::from([("GOWORK".into(), format!("{checkout}/go.work"))]);
    let expected = format!("use {}/lib\nuse {checkout}-other\n", tools.worktree.display());
    assert_eq!(in_worktree(&project, &tools, variables, "cat \"$GOWORK\""), expected);

    let obstacle = |text: String| {
        project.write(tools.worktree.join("go.mod"), text);
        tools.obstacle("go test ./...", &["go.mod".into()]).unwrap_or_default()
    };
    assert_has(
        &obstacle(format!("replace lib => {checkout}/lib\n")),
        &["make that path relative in go.mod"],
    );
    assert_has(&obstacle("replace x => ../home\n".into()), &["only beside your checkout"]);
    assert_eq!(obstacle(format!("// See {checkout}/lib\nreplace lib => ./lib\n")), "");
}

#[test]
fn a_command_that_cannot_start_is_told_from_one_that_fails() {
    let project = Project::with(&[(
        "web/package.json",
        r#"{ "scripts": { "test": "no-such-runner --run" } }"#,
    )]);
    write_program(&project, "bin/npm", "");
    let variables = Variables::from([(
        "PATH".into(),
        format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap()),
    )]);
    for (command, reason) in [
        ("CI=1 no-such-tool -q", "`no-such-tool` is not on PATH"),
        ("cd api && true", "there is no folder api"),
        (
            "cd web && npm test",
            "`no-such-runner` is not on PATH; are the project's packages installed?",
        ),
        ("cd web && npm run lint", "package.json has no script lint"),
        ("python3 -m no_such_module", "`python3` has no module no_such_module"),
        ("python3 -m unittest && no-such-tool", "`no-such-tool` is not on PATH"),
        ("python3 -m unittest && ./just-built", ""),
        ("source env.sh && no-such-tool", ""),
        ("no-such-tool || true", ""),
        ("PATH=tools:$PATH no-such-tool", ""),
    ] {
        assert_eq!(cannot_start(command, &project.root(), &variables).unwrap_or_default(), reason);
    }
    assert!(
        failed_to_start(1, "/usr/bin/python3: No module named pytest\n")
            && failed_to_start(127, "")
    );
    assert!(!failed_to_start(2, "E   ModuleNotFoundError: No module named 'new_feature'\n"));
}
