//! Snapshots, and writing files where git cannot see them half done.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use cairn_repo::{Checkout, Content, Step, apply_steps};
use cairn_testkit::{Project, assert_lacks};

use crate::root;

pub(crate) fn checkout(project: &Project) -> Checkout {
    root(project).checkout().expect("a repository")
}

pub(crate) fn snapshot(project: &Project) -> String {
    checkout(project).snapshot().expect("a snapshot").tree
}

pub(crate) fn restore(project: &Project, tree: &str) {
    let checkout = checkout(project);
    let changes = checkout.changes(&snapshot(project), tree).expect("a comparison");
    apply_steps(&checkout.plan_changes(&changes).expect("a plan")).expect("it is written");
}

#[test]
fn a_snapshot_has_the_bytes_on_disk_whatever_the_attributes_say() {
    let files: [(&str, &str, &[u8]); 7] = [
        ("crlf", "text eol=crlf", b"a\r\nb\r\n"),
        ("lf-where-crlf-is-wanted", "text eol=crlf", b"a\nb\n"),
        ("mixed", "text=auto", b"a\r\nb\n"),
        ("ident", "ident", b"$Id: 1234 $\n"),
        ("wide", "working-tree-encoding=UTF-16", b"\xff\xfea\0\n\0"),
        ("lossy", "filter=strip", b"code\nout: 1\n"),
        ("same-size", "filter=cipher", b"plain\n"),
    ];
    let project = Project::in_git(&[]);
    project.git(&["config", "filter.strip.clean", "sed /^out:/d"]);
    project.git(&["config", "filter.cipher.clean", "tr a-z n-za-m"]);
    project.write(
        ".gitattributes",
        files.map(|(name, attributes, _)| format!("{name} {attributes}\n")).concat(),
    );
    for (name, _, bytes) in files {
        project.write(name, bytes);
        // Git trusts its index only for a file that is older than that.
        let file = fs::File::options().write(true).open(project.path(name)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1 << 30)).unwrap();
    }
    project.commit();
    // Git can no longer read this one, as in a clone whose file is not in the encoding that is named.
    project.write("wide", b"odd");
    let before = snapshot(&project);
    files.iter().for_each(|it| project.write(it.0, "changed"));
    restore(&project, &before);
    for (name, _, bytes) in files {
        assert_eq!(project.read(name), if name == "wide" { b"odd" } else { bytes }, "{name}");
    }
}

#[test]
fn a_kept_snapshot_outlasts_rewritten_history_and_is_no_part_of_a_push() {
    let project = Project::in_git(&[("committed", "first\n"), ("staged", "")]);
    project.write("staged", "only staged\n");
    project.git(&["add", "staged"]);
    project.write(".env", "untracked\n");
    let before = snapshot(&project);
    checkout(&project).keep("test", &[&before]).unwrap();
    assert_lacks(&project.all_that_git_can_push(), &["only staged", "untracked"]);
    ["committed", "staged"].iter().for_each(|it| project.write(it, "second\n"));
    fs::remove_file(project.path(".env")).unwrap();
    for command in
        ["commit -qa --amend -m again", "reflog expire --expire=now --all", "gc -q --prune=now"]
    {
        project.git(&Vec::from_iter(command.split(' ')));
    }
    restore(&project, &before);
    assert_eq!(
        ["committed", "staged", ".env"].map(|it| project.read(it)).concat(),
        b"first\nonly staged\nuntracked\n"
    );
    checkout(&project).release(&["test".into()]).unwrap();
    assert_eq!(project.git(&["for-each-ref", "refs/cairn"]), "");
}

#[test]
fn snapshots_that_nothing_keeps_are_cleared_out_after_some_weeks() {
    let project = Project::in_git(&[("committed", "c")]);
    let trees = ["kept", "released"].map(|name| {
        project.write("a", name);
        let tree = snapshot(&project);
        checkout(&project).keep(name, &[&tree]).map(|()| tree).unwrap()
    });
    let ageing = ["-c", "find .git/cairn -type f -exec touch -t 202001010000 {} +"];
    assert!(project.command("sh").args(ageing).status().unwrap().success());
    checkout(&project).release(&["released".into()]).unwrap();
    assert_eq!(trees.each_ref().map(|it| checkout(&project).has(it)), [true, false]);
    restore(&project, &trees[0]);
    assert_eq!(project.read("a"), b"kept");
}

#[test]
fn a_folder_counts_as_ignored_only_if_all_in_it_is_or_it_is_a_virtual_environment() {
    let project = Project::in_git(&[(".gitignore", "*.o\ntarget/\n")]);
    ["new/a.o", "new/a.c", "target/x", "venv/pyvenv.cfg", "venv/bin/a.o", "venv/bin/pip"]
        .iter()
        .for_each(|it| project.write(it, ""));
    let snapshot = checkout(&project).snapshot().unwrap();
    assert_eq!(
        Vec::from_iter(snapshot.ignored.iter().map(|it| it.as_str())),
        ["new/a.o", "target", "venv"]
    );
}

#[test]
fn a_file_that_changes_after_its_snapshot_is_not_overwritten() {
    let project = Project::in_git(&[("a", "one")]);
    let (checkout, first) = (checkout(&project), snapshot(&project));
    project.write("a", "two");
    let changes = checkout.changes(&snapshot(&project), &first).unwrap();
    project.write("a", "the user's");
    assert!(
        checkout
            .plan_changes(&changes)
            .is_err_and(|it| it.to_string().contains("changed by something else"))
    );
}

#[test]
fn git_never_finds_a_file_that_is_being_written() {
    let project = Project::in_git(&[("lib/a", "0")]);
    let (path, is_done) = (project.path("lib/a").canonicalize().unwrap(), AtomicBool::new(false));
    let file = |number: usize| Content::File { bytes: number.to_string().into(), mode: None };
    std::thread::scope(|threads| {
        threads.spawn(|| {
            for number in (0..).take_while(|_| !is_done.load(Relaxed)) {
                apply_steps(&[Step::Replace {
                    path: path.clone(),
                    before: file(number),
                    after: file(number + 1),
                }])
                .unwrap();
            }
        });
        let found: String = (0..100).map(|_| project.git(&["ls-files", "--others"])).collect();
        is_done.store(true, Relaxed);
        assert_eq!(found, "");
    });
}

#[test]
fn a_new_repository_that_ignores_all_but_some_files_is_a_repository() {
    let project = Project::in_git(&[]);
    project.write(".gitignore", "*\n!*.py\n");
    project.write("cart.py", "total = 0\n");
    project.write("notes.txt", "private\n");
    let ignored = checkout(&project).snapshot().expect("a snapshot").ignored;
    assert_eq!(
        ignored.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [".gitignore", "notes.txt"]
    );
}
