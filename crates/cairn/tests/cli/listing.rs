//! Listing that depends on the home folder or on the user, and so needs a process of its own.
#![cfg(unix)]

use std::{
    fs,
    os::unix::{
        fs::{MetadataExt, PermissionsExt},
        process::CommandExt,
    },
};

use cairn_testkit::Project;
use serde_json::{Value, json};

use crate::json;

#[test]
fn the_files_are_those_that_git_lists() {
    let project =
        Project::in_git(&[(".gitignore", "/target\nUP.txt\n*.log\n"), ("src/target/mod.rs", "")]);
    project.write(".git/info/exclude", "*.priv\n!keep.priv\n");
    fs::create_dir_all(project.home().join(".config/git")).unwrap();
    fs::write(project.home().join(".config/git/ignore"), "*.global\n").unwrap();
    for name in [
        "a.priv",
        "keep.priv",
        "a.global",
        "forced.log",
        "src/a.log",
        "src/b.priv",
        "up.txt",
        "target/x",
        "**/in.txt",
    ] {
        project.write(name, "");
    }
    project.git(&["add", "-f", "forced.log"]);
    for folder in [".", "src", "**"] {
        let by_git = project.git(&["-C", folder, "ls-files", "-z", "-co", "--exclude-standard"]);
        let mut by_git: Vec<&str> = by_git.split_terminator('\0').collect();
        by_git.sort_unstable();
        assert_eq!(json(&project, &["-C", folder, "tree"])["files"], json!(by_git));
    }
    let files = json(&project, &["tree"])["files"].to_string();
    assert!(
        files.contains("forced.log") && files.contains("keep.priv") && !files.contains("a.global")
    );
}

#[test]
fn what_cannot_be_read_is_reported() {
    const NOBODY: u32 = 65534;
    let project = Project::with(&[("locked.txt", ""), ("shut/a.txt", ""), ("open.txt", "")]);
    let set_mode = |path, mode| {
        fs::set_permissions(project.path(path), fs::Permissions::from_mode(mode)).unwrap()
    };
    // Root can read anything, so it runs a copy of the binary as another user.
    let binary = project.home().join("binary");
    assert!(
        project
            .command("cp")
            .arg(env!("CARGO_BIN_EXE_cairn"))
            .arg(&binary)
            .status()
            .unwrap()
            .success()
    );
    let mut command = project.command(binary);
    if fs::metadata(project.root()).unwrap().uid() == 0 {
        set_mode("..", 0o755);
        command.uid(NOBODY).gid(NOBODY);
    }
    set_mode("locked.txt", 0);
    set_mode("shut", 0);
    let output = command.args(["pack", "--json"]).output().unwrap();
    set_mode("shut", 0o755);

    let reply: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(reply["files"][0]["path"], "open.txt");
    let skipped: Vec<_> = reply["skipped"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| [&one["path"], &one["reason"]])
        .collect();
    assert_eq!(json!(skipped), json!([["shut", "unreadable"], ["locked.txt", "unreadable"]]));
}

#[test]
fn a_repositorys_file_monitor_is_not_run() {
    let project = Project::in_git(&[("a.txt", "1\n")]);
    project.git(&["config", "core.fsmonitor", "touch ran"]);
    project.write("a.txt", "2\n");
    json(&project, &["pack", "--diff", "uncommitted"]);
    assert!(!project.path("ran").exists());
}
