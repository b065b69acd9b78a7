use cairn_repo::{Roots, SkipReason};
use cairn_testkit::Project;

use crate::{files, reasons, root};

#[test]
fn outside_git_the_gitignore_files_still_count() {
    let project = Project::with(&[
        (".gitignore", "*.log\n!keep.log\nbuild/\n{a,b}.txt\n"),
        ("sub/.gitignore", "/local\n"),
        ("a.log", ""),
        ("a.txt", ""),
        ("keep.log", ""),
        ("build/out", ""),
        ("sub/local", ""),
        ("sub/deep/local", ""),
        ("sub/b.log", ""),
    ]);
    let by_rules = files(&root(&project));
    assert_eq!(by_rules, [".gitignore", "a.txt", "keep.log", "sub/.gitignore", "sub/deep/local"]);
    assert_eq!(files(&Roots::open(&[project.path("sub")]).unwrap()), [".gitignore", "deep/local"]);
    assert_eq!(files(&root(&project).with_ignored_files()).len(), 9);
    project.git(&["init", "-q"]);
    assert_eq!(files(&root(&project)), by_rules);
}

#[test]
fn a_rule_that_hides_a_whole_archive_is_set_aside_and_said_to_be() {
    let project =
        Project::with(&[(".gitignore", "*.o\n/*\n!/debian/\n"), ("a.c", ""), ("a.o", "")]);
    assert_eq!(files(&root(&project)), [".gitignore", "a.c"]);
    assert!(root(&project).list().warnings[0].message.contains("hides every file"));
}

#[test]
fn cairnignore_hides_tracked_files_however_it_was_saved() {
    let clean = "*.snap\n!keep.snap\nfixtures/\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", clean.replace('\n', "  \r\n\r\n"));
    for rules in [clean.as_bytes(), windows.as_bytes(), &utf16] {
        let project = Project::in_git(&[
            ("a.snap", ""),
            ("keep.snap", ""),
            ("s/fixtures/x", ""),
            ("s/b.snap", ""),
        ]);
        project.write(".cairnignore", rules);
        assert_eq!(files(&root(&project)), [".cairnignore", "keep.snap"]);
        let hidden =
            ["a.snap", "s/b.snap", "s/fixtures"].map(|path| (path, SkipReason::Cairnignore));
        assert_eq!(reasons(&root(&project).list().skipped), hidden);
        assert!(files(&Roots::open(&[project.path("s")]).unwrap()).is_empty());
    }
}

#[test]
fn every_state_of_a_repository_can_be_listed() {
    let unborn = Project::in_git(&[]);
    unborn.write("a.txt", "");
    assert_eq!(files(&root(&unborn)), ["a.txt"]);

    let project = Project::in_git(&[("a.txt", "a"), ("gone/b.txt", "b")]);
    project.git(&["checkout", "-q", "--detach"]);
    assert_eq!(files(&root(&project)), ["a.txt", "gone/b.txt"]);

    project.git(&["worktree", "add", "-q", "../linked", "main"]);
    assert_eq!(files(&Roots::open(&[project.path("../linked")]).unwrap()), ["a.txt", "gone/b.txt"]);

    std::fs::remove_dir_all(project.path("gone")).unwrap();
    assert_eq!(files(&root(&project)), ["a.txt"]);
    assert_eq!(reasons(&root(&project).list().skipped), [("gone/b.txt", SkipReason::Deleted)]);
}

#[test]
fn a_root_that_its_repository_ignores_is_listed_on_its_own() {
    let project = Project::in_git(&[(".gitignore", "unpacked/\n")]);
    project.write("unpacked/lib/a.py", "");
    assert_eq!(files(&Roots::open(&[project.path("unpacked/lib")]).unwrap()), ["a.py"]);
}

#[test]
fn a_broken_repository_is_listed_by_its_rules_with_a_warning() {
    let project = Project::with(&[(".git", "gitdir: /nowhere\n"), ("a.txt", "")]);
    assert_eq!(files(&root(&project)), ["a.txt"]);
    assert!(root(&project).list().warnings[0].message.contains("git ls-files failed"));
}

#[cfg(unix)]
mod on_unix {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_and_fifos_are_reported_and_never_followed() {
        for project in [Project::with(&[("d/a.txt", "")]), Project::in_git(&[("d/a.txt", "")])] {
            std::fs::write(project.home().join("private.txt"), "").unwrap();
            symlink(".", project.path("d/loop")).unwrap();
            symlink("nothing", project.path("dead")).unwrap();
            symlink("d/a.txt", project.path("inside")).unwrap();
            symlink(project.home(), project.path("outside")).unwrap();
            std::fs::create_dir(project.path("run")).unwrap();
            assert!(project.command("mkfifo").arg("run/pipe").status().unwrap().success());
            assert_eq!(files(&root(&project)), ["d/a.txt"]);
            let skipped: Vec<String> =
                root(&project).list().skipped.iter().map(ToString::to_string).collect();
            let expected = [
                "d/loop: link (leads to a folder that holds it)",
                "dead: link (leads nowhere)",
                "inside: link (leads to d/a.txt)",
                "outside: link (leads outside the root)",
                "run/pipe: special file (a FIFO, socket or device)",
            ];
            assert_eq!(skipped, expected);
        }
    }

    #[test]
    fn a_tracked_folder_that_became_a_link_leads_nowhere() {
        let project = Project::in_git(&[("d/a.txt", "")]);
        std::fs::rename(project.path("d"), project.home().join("d")).unwrap();
        symlink(project.home().join("d"), project.path("d")).unwrap();
        assert!(files(&root(&project)).is_empty());
    }
}

#[test]
fn folder_by_folder_gives_what_the_whole_listing_has() {
    fn below(roots: &Roots, folder: &cairn_repo::RepoPath) -> Vec<String> {
        let listing = roots.list_folder(folder);
        let inner = listing.folders.iter().flat_map(|it| below(roots, it));
        listing.files.iter().map(|it| it.as_str().to_owned()).chain(inner).collect()
    }
    let names = ["a", "a/b", "a-b", "[a]", "*", ":(top)", "build", "hidden", "é f"];
    for rules in ["", "build/\n*.log\n", "*\n!*/\n!*.rs\n", "/*\n"] {
        let project = Project::with(&[(".gitignore", rules), (".cairnignore", "hidden/\n")]);
        for (at, name) in
            names.iter().filter(|it| cfg!(unix) || !it.contains(['*', ':'])).enumerate()
        {
            project.write(format!("{name}/x.{}", ["rs", "log"][at % 2]), "");
        }
        for _ in ["outside git", "in git"] {
            let mut found = below(&root(&project), &Default::default());
            found.sort();
            assert_eq!(found, files(&root(&project)), "{rules:?}");
            project.git(&["init", "-q"]);
        }
    }
}
