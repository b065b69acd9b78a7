//! Submodules, sparse checkouts, and the folders that other tools keep in a project.

use cairn_repo::{RepoPath, SkipReason};
use cairn_testkit::{Project, assert_has, assert_lacks};

use crate::{diff_text, files, locate, reasons, rewrite, root};

fn with_submodule() -> Project {
    let library = Project::in_git(&[
        ("money.py", "cents = 1\n"),
        (".gitignore", "*.log\n"),
        ("deep/a.py", ""),
    ]);
    let project = Project::in_git(&[("app.py", "app = 1\n")]);
    let url = library.root().display().to_string();
    project.git(&["-c", "protocol.file.allow=always", "submodule", "add", "-q", &url, "lib"]);
    project.commit();
    project
}

#[test]
fn a_checked_out_submodule_is_listed_by_its_own_rules_and_the_projects() {
    let project = with_submodule();
    for path in ["lib/new.py", "lib/run.log", "clone/other.py"] {
        project.write(path, "");
    }
    project.write(".cairnignore", "lib/deep/\n.*\n");
    project.git(&["init", "-q", "clone"]);
    let roots = root(&project);
    assert_eq!(files(&roots), ["app.py", "lib/money.py", "lib/new.py"]);
    assert!(reasons(&roots.list().skipped).contains(&("clone", SkipReason::Submodule)));
    assert_eq!(roots.list_folder(&RepoPath::from_bytes(b"lib")).files.len(), 2);
    assert_eq!(locate(&project, &["clone"]).unwrap()[0].path.as_str(), "clone/other.py");
    assert_eq!(roots.repositories(&["lib/money.py"]).unwrap()[0].log(None, 9).unwrap().len(), 1);
    let money = RepoPath::from_bytes(b"lib/money.py");
    assert_eq!(roots.blame(&money, None, &[]).unwrap().len(), 1);

    project.git(&["submodule", "deinit", "-q", "-f", "lib"]);
    let skipped = roots.list().skipped;
    assert!(
        skipped.iter().any(|it| it.to_string() == "lib: submodule (not checked out)"),
        "{skipped:?}"
    );
}

#[test]
fn a_diff_shows_the_changes_in_a_submodule() {
    let project = with_submodule();
    for path in ["lib/money.py", "lib/new.py", "lib/deep/a.py", "app.py"] {
        project.write(path, "cents = 2\n");
    }
    project.write(".cairnignore", "lib/deep/\n");
    let edit = ["--- a/lib/money.py\n+++ b/lib/money.py", "-cents = 1\n+cents = 2"];
    let all = diff_text(&project, "uncommitted", &[]);
    assert_has(&all, &[edit[0], edit[1], "+++ b/lib/new.py", "+++ b/app.py"]);
    assert_lacks(&all, &["lib/deep/a.py", "Subproject"]);
    for (spec, paths) in [
        ("unstaged", &["lib"]),
        ("uncommitted", &["lib/money.py"]),
        ("uncommitted", &["*money.py"]),
    ] {
        let narrowed = diff_text(&project, spec, paths);
        assert_has(&narrowed, &edit);
        assert_lacks(&narrowed, &["new.py", "app.py"]);
    }
    assert_lacks(&diff_text(&project, "uncommitted", &["app.py"]), &["lib/"]);

    project.git(&["-C", "lib", "commit", "-q", "-a", "-m", "more"]);
    assert_has(&diff_text(&project, "uncommitted", &[]), &edit);
    project.git(&["add", "lib"]);
    assert_has(&diff_text(&project, "staged", &[]), &edit);
    project.commit();
    assert_has(&diff_text(&project, "HEAD^!", &[]), &edit);
    let before = root(&project).read_at(&RepoPath::from_bytes(b"lib/money.py"), "HEAD^");
    assert_eq!(before.unwrap().text, "cents = 1\n");
}

#[test]
fn other_tools_folders_are_left_out_with_or_without_git() {
    let others = [
        ".jj/repo/store/type",
        ".hg/hgrc",
        "env/pyvenv.cfg",
        "env/lib/x.py",
        "conda/conda-meta/history",
        "web/node_modules/a/index.js",
        "out/CACHEDIR.TAG",
        "out/debug/a.d",
    ];
    for project in [Project::with(&[("a.py", "")]), Project::in_git(&[("a.py", "")])] {
        for path in others {
            project.write(path, "text\n");
        }
        project.git(&["init", "-q", "--bare", "mirror"]);
        let listing = root(&project).list();
        assert_eq!(files(&root(&project)), ["a.py"]);
        let skipped: Vec<&str> = listing.skipped.iter().map(|it| it.path.as_str()).collect();
        assert_eq!(skipped, ["conda", "env", "mirror", "out", "web/node_modules"]);
        assert_eq!(locate(&project, &["web/node_modules"]).unwrap().len(), 1);
        assert!(rewrite(&project, ".hg/hgrc", "[hooks]\n").is_err());
        if project.path(".git").exists() {
            assert_eq!(diff_text(&project, "uncommitted", &[]), "");
        }
    }
}

#[test]
fn committed_packages_stay_but_a_committed_environment_does_not() {
    let project = Project::in_git(&[
        ("node_modules/own.js", ""),
        ("env/pyvenv.cfg", ""),
        ("env/lib/x.py", ""),
    ]);
    assert_eq!(files(&root(&project)), ["node_modules/own.js"]);
}

#[test]
fn gits_folder_is_off_limits_under_any_name() {
    let project = Project::with(&[("main/a.py", ""), (".git", "gitdir: ./.bare\n")]);
    project.git(&[
        "-C",
        "..",
        "init",
        "-q",
        "--bare",
        &project.path(".bare").display().to_string(),
    ]);
    for roots in [root(&project), root(&project).with_ignored_files()] {
        assert_eq!(files(&roots), ["main/a.py"]);
    }
    assert!(locate(&project, &[".bare/config"]).is_err());
    assert!(rewrite(&project, ".bare/hooks/pre-commit", "").is_err());
}

#[test]
fn files_outside_a_sparse_checkout_are_not_called_deleted() {
    let project = Project::in_git(&[
        ("in/a.py", ""),
        ("in/gone.py", ""),
        ("out/b.py", ""),
        ("out/deep/c.py", ""),
    ]);
    project.git(&["sparse-checkout", "set", "--cone", "in"]);
    std::fs::remove_file(project.path("in/gone.py")).unwrap();
    let skipped = root(&project).list().skipped;
    assert_eq!(
        reasons(&skipped),
        [("in/gone.py", SkipReason::Deleted), ("out", SkipReason::Sparse)]
    );
}

#[test]
fn a_file_in_a_submodule_of_a_submodule_is_read_as_it_was_committed() {
    let (inner, project) = (with_submodule(), Project::in_git(&[("top.py", "")]));
    let url = inner.root().display().to_string();
    let git = |words: &[&str]| {
        project.git(&[&["-c", "protocol.file.allow=always", "submodule"], words].concat())
    };
    git(&["add", "-q", &url, "app"]);
    project.commit();
    // The address of the innermost repository is gone, but its checkout can be cloned.
    let library = inner.path("lib").display().to_string();
    project.git(&["-C", "app", "config", "submodule.lib.url", &library]);
    git(&["update", "-q", "--init", "--recursive"]);
    project.write("app/lib/money.py", "cents = 2\n");
    let committed = root(&project).read_at(&RepoPath::from_bytes(b"app/lib/money.py"), "HEAD");
    assert_eq!(committed.unwrap().text, "cents = 1\n");
}
