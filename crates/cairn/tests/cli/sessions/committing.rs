//! Merging some files, and committing a merge.

use cairn_testkit::{assert_has, assert_lacks, create, cued, shop};

use super::{Rig, text};

const NOTES: &str = "lib/notes.txt";
pub(super) const DRAFTING: &str = "<recent_messages>";

fn lines(changed: &[(usize, &str)]) -> String {
    let line = |at| {
        changed
            .iter()
            .find(|it| it.0 == at)
            .map_or(format!("line {at}\n"), |it| format!("{}\n", it.1))
    };
    (1..=20).map(line).collect()
}

fn rig(config: &str) -> Rig {
    let project = shop();
    project.write(NOTES, lines(&[]));
    project.git(&["commit", "-qam", "notes: number the lines"]);
    Rig::scripted(
        project,
        config,
        cued(vec![(DRAFTING.into(), "@quote \"notes: say more\\n\\nIt was short.\"".into())]),
    )
}

#[test]
fn a_commit_has_the_merged_change_alone_and_leaves_the_rest_as_it_was() {
    let rig = rig("");
    rig.write(NOTES, lines(&[(1, "staged")]));
    rig.write("staged.py", "x = 1\n");
    rig.git(&["add", "-A"]);
    let own = [(1, "staged"), (20, "unstaged")];
    rig.write(NOTES, lines(&own));
    rig.write("untracked.py", "y = 1\n");
    rig.write(".cairnignore", "hidden.py\n");
    let all = lines(&[own[0], own[1], (10, "merged")]);
    let (_, _, folder) = rig.work_apart(&format!(
        "Say more\n{}{}",
        create(NOTES, &all),
        create("new.py", "z = 1\n")
    ));
    rig.write(folder.join("hidden.py"), "private = 1\n");
    rig.write_program(
        ".git/hooks/commit-msg",
        "#!/bin/sh\ngit diff --cached --name-only > ~/seen; printf '\\nHooked: yes\\n' >> \"$1\"\n",
    );
    rig.write_program(
        rig.home().join("gpg"),
        "#!/bin/sh\ncat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo signature\n",
    );
    rig.git(&["config", "gpg.program", &rig.home().join("gpg").display().to_string()]);
    rig.git(&["config", "commit.gpgSign", "true"]);
    let status = rig.git(&["status", "--short"]);

    let reply = rig.ends(0, &["worktrees", "apply", "--commit", "--yes"]);
    assert_eq!(text(&reply["commit"]), rig.git(&["rev-parse", "HEAD"]).trim());
    assert_has(
        &rig.git(&["cat-file", "commit", "HEAD"]),
        &[
            "author Ann <ann@",
            "gpgsig signature",
            "notes: say more\n\nIt was short.\n\nHooked: yes",
        ],
    );
    assert_eq!(rig.git(&["show", &format!("HEAD:{NOTES}")]), lines(&[(10, "merged")]));
    assert_eq!(rig.git(&["show", &format!(":{NOTES}")]), lines(&[own[0], (10, "merged")]));
    assert_eq!((rig.text_of(NOTES), rig.git(&["status", "--short"])), (all, status));
    assert_eq!(rig.project.text_of(rig.home().join("seen")), "hidden.py\nlib/notes.txt\nnew.py\n");
    let sent = rig.server.requests().pop().unwrap().texts().concat();
    assert_has(&sent, &["Say more", "- notes: number the lines", "+merged"]);
    assert_lacks(&sent, &["private = 1", "+unstaged"]);
    rig.refuses(
        1,
        &["worktrees", "apply", "--commit", "--yes"],
        &["no change that is yet to be committed"],
    );
}

#[test]
fn a_change_that_builds_on_uncommitted_work_is_refused_before_the_merge() {
    let rig = rig("");
    rig.write(NOTES, lines(&[(10, "mine")]));
    rig.work_apart(&create(NOTES, &lines(&[(10, "mine, and more")])));
    let commit = ["worktrees", "apply", "--commit", "-m", "More", "--yes"];
    rig.refuses(1, &commit, &["lib/notes.txt builds on your own uncommitted work"]);
    assert_eq!(rig.text_of(NOTES), lines(&[(10, "mine")]));

    rig.commit();
    rig.write(".git/MERGE_HEAD", rig.git(&["rev-parse", "HEAD^"]));
    rig.refuses(1, &commit, &["in the middle of a merge"]);
    std::fs::remove_file(rig.path(".git/MERGE_HEAD")).unwrap();
    rig.ends(0, &commit);
    assert_eq!(rig.git(&["log", "-1", "--format=%s"]) + &rig.git(&["status", "--short"]), "More\n");
}

#[test]
fn after_a_hook_refuses_the_fix_is_committed_too_but_no_other_later_edit_is() {
    let rig = rig("");
    rig.write_program(".git/hooks/pre-commit", "#!/bin/sh\n! git diff --cached | grep TODO\n");
    let (_, name, _) = rig.work_apart(&create("new.py", "TODO\n"));
    let commit = ["worktrees", "apply", &name, "--commit", "-m", "New", "--yes"];
    rig.refuses(1, &commit, &["+TODO", "merged, but not committed"]);
    assert_eq!(rig.git(&["status", "--short"]), "?? new.py\n");
    rig.write("new.py", "done\n");
    rig.ends(0, &commit);
    assert_eq!(rig.git(&["show", "HEAD:new.py"]), "done\n");

    let (_, name, _) = rig.work_apart(&create("other.py", "merged\n"));
    rig.ends(0, &["worktrees", "apply", &name, "--yes"]);
    rig.write("other.py", "merged\nmine\n");
    rig.ends(0, &["worktrees", "apply", &name, "--commit", "-m", "Other", "--yes"]);
    assert_eq!(
        rig.git(&["show", "HEAD:other.py"]) + &rig.git(&["status", "--short"]),
        "merged\n M other.py\n"
    );
}

#[test]
fn chosen_files_are_checked_without_the_others() {
    let rig = rig("[checks]\ntest = '! test -e user.py || cat used.py'\n");
    if !rig.has_full_sandbox() {
        return;
    }
    let files = create("user.py", "import used\n")
        + &create("used.py", "x = 1\n")
        + &create("third.py", "y = 1\n");
    let (_, name, _) = rig.work_apart(&files);
    let only =
        |paths: &[&'static str]| [&["worktrees", "apply", "--yes", "--only"], paths].concat();
    rig.refuses(
        3,
        &only(&["user.py"]),
        &["with only those files: test FAILED", "used.py: No such file", "--no-checks"],
    );
    assert_eq!(rig.git(&["status", "--short"]), "");
    assert_has(
        &text(&rig.ends(0, &only(&["user.py", "used.py", "--commit"]))["summary"]),
        &["test passed"],
    );
    assert_eq!(rig.git(&["show", "--name-only", "--format="]), "used.py\nuser.py\n");
    assert_eq!(rig.git(&["branch", "--format=%(refname:short)"]), format!("cairn/{name}\nmain\n"));
}

#[test]
fn a_runs_merge_question_comes_again_if_the_chosen_files_fail() {
    let rig = rig("[checks]\ntest = '! test -e user.py || cat used.py'\n");
    if !rig.has_full_sandbox() {
        return;
    }
    let script = create("user.py", "import used\n") + &create("used.py", "x = 1\n");
    rig.add_workflow(
        "two",
        &format!(
            "---\nsteps: [{{ id: make, agent: engineer, worktree: true }}]\n---\n## make\n{script}"
        ),
    );
    let id = super::id_of(&rig.ends(3, &["two", "files"]));
    let choose =
        |status, path| rig.ends(status, &["sessions", "respond", &id, "yes", "--only", path]);
    assert_has(
        &text(&choose(3, "usr.py")["interactions"][0]["checks"]),
        &["usr.py is not among the files"],
    );
    assert_has(
        &text(&choose(3, "user.py")["interactions"][0]["checks"]),
        &["with only user.py: test FAILED"],
    );
    assert_eq!(rig.git(&["status", "--short"]), "");
    choose(0, "user.py");
    assert_eq!(rig.git(&["status", "--short"]), "?? user.py\n");
}
