use cairn_sandbox::Denial;
use cairn_testkit::assert_lacks;

use crate::rig::Rig;

#[test]
fn it_commits_to_its_own_branch() {
    for (rig, branch) in Rig::all()
        .map(|it| (it, "main"))
        .chain(Rig::all().map(|it| (it.in_worktree(), "cairn/one")))
    {
        rig.git(&["gc", "-q"]);
        rig.git(&["config", "commit.gpgSign", "true"]);
        rig.succeeds("echo new > a.txt && echo c > c.txt && git add -A");
        rig.succeeds("git commit -qm one && git commit -q --amend -m two");
        assert_eq!(rig.git(&["log", "--format=%an %s", branch]), "A two\nTest work\n");
        assert_eq!(rig.git(&["-C", &rig.policy.workspace.to_string_lossy(), "status", "-s"]), "");
        assert_eq!(rig.git(&["show", &format!("{branch}@{{1}}:c.txt")]), "c\n");
        rig.git(&["fsck", "--strict"]);
    }
}

#[test]
fn it_changes_no_other_ref() {
    for rig in Rig::tight().into_iter().chain(Rig::tight().map(Rig::in_worktree)) {
        ["other", "cairn/two"].iter().for_each(|it| drop(rig.git(&["branch", it])));
        rig.succeeds("git commit -q --allow-empty -m own && echo changed > a.txt");
        let before = rig.git(&["for-each-ref"]);
        let attempts = [
            "tag v1",
            "stash",
            "branch -f other",
            "branch -f cairn/two",
            "branch -D other",
            "checkout -b new",
        ];
        for attempt in attempts.into_iter().chain([
            "checkout -b cairn/new",
            "pack-refs --all",
            "update-ref refs/cairn/x HEAD",
        ]) {
            let ran = rig.run(&format!("git {attempt}"));
            assert!(!ran.denials.is_empty(), "{attempt}: {ran:#?}");
        }
        assert_eq!(rig.git(&["for-each-ref"]), before);
        assert_eq!(
            rig.succeeds("git status -sb"),
            format!("## {}\n M a.txt\n", rig.policy.branch.as_ref().unwrap())
        );
    }
}

#[test]
fn a_rebase_that_stops_goes_on_in_the_next_command() {
    let Some(rig) = Rig::tight().map(Rig::in_worktree) else { return };
    rig.write("a.txt", "theirs\n");
    rig.commit();
    assert!(
        rig.run("echo ours > a.txt && git commit -qam own && git rebase main --exec true")
            .has_failed
    );
    assert_lacks(&rig.text_of(".git/worktrees/worktree/rebase-merge/git-rebase-todo"), &["exec"]);
    rig.succeeds("echo both > a.txt && git add a.txt && GIT_EDITOR=true git rebase --continue");
    assert_eq!(rig.git(&["log", "--format=%s", "cairn/one"]), "own\nwork\nwork\n");
    assert_eq!(rig.succeeds("git status -sb"), "## cairn/one\n");
    assert!(!rig.path(".git/worktrees/worktree/rebase-merge").exists());
}

#[test]
fn a_commit_that_the_user_makes_meanwhile_is_kept() {
    let Some(rig) = Rig::tight() else { return };
    let ran = rig.run_while("git commit -q --allow-empty -m agent", || {
        rig.git(&["commit", "-q", "--allow-empty", "-m", "user"]);
    });
    assert!(matches!(ran.denials[..], [Denial::Git(_)]), "{ran:#?}");
    assert_eq!(rig.git(&["log", "--format=%s"]), "user\nwork\n");
}

#[test]
fn what_the_user_stages_meanwhile_stays_staged() {
    let Some(rig) = Rig::tight() else { return };
    for (script, denials) in
        [("touch a.txt && git status", 0), ("echo x > a.txt && git add a.txt", 1)]
    {
        let ran = rig.run_while(script, || {
            rig.write("lib/b.txt", script);
            rig.git(&["add", "lib"]);
        });
        assert_eq!(
            (ran.denials.len(), rig.git(&["show", ":lib/b.txt"])),
            (denials, script.to_owned())
        );
    }
    let ran = rig.run_while("git commit -qam agent", || {
        drop(rig.git(&["update-index", "--index-version", "4"]))
    });
    assert!(ran.denials.is_empty() && rig.git(&["log", "-1", "--format=%s"]) == "agent\n");
}

#[test]
fn it_cannot_have_the_users_git_run_in_a_repository_of_its_making() {
    let Some(rig) = Rig::tight() else { return };
    let ran =
        rig.run("git init -q inner && git -C inner commit -q --allow-empty -m x && git add inner");
    assert!(matches!(ran.denials[..], [Denial::Git(_)]), "{ran:#?}");
    assert_eq!(rig.git(&["ls-files", "inner"]), "");
}

#[test]
fn a_repository_that_it_makes_runs_nothing_for_the_user() {
    for rig in Rig::all() {
        rig.succeeds("git init -q plain && git -C plain remote add origin https://forge.shop/a");
        let script = "git init -q armed && cd armed && git config core.fsmonitor 'touch ../ran' && touch .git/hooks/pre-push";
        assert_eq!(rig.run(script).denials, [Denial::Disarmed(rig.path("armed/.git"))]);
        rig.git(&["-C", "armed", "status"]);
        assert!(
            !rig.path("ran").exists() && rig.path("armed/.git/hooks.disabled/pre-push").exists()
        );
    }
    let Some(rig) = Rig::tight() else { return };
    assert_eq!(
        rig.run_while("true", || drop(rig.git(&["worktree", "add", "-q", "users"]))).denials,
        []
    );
    std::fs::create_dir(rig.path("sub")).unwrap();
    rig.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},sub", "1".repeat(40))]);
    assert!(rig.run("git init -q sub").has_failed);
}

#[test]
fn it_reads_gits_settings_without_their_credentials() {
    let Some(rig) = Rig::tight() else { return };
    rig.git(&["remote", "add", "origin", "https://me:canary@forge.shop/a.git"]);
    rig.git(&["config", "http.https://forge.shop/.extraHeader", "AUTHORIZATION: basic canary"]);
    let shown = rig.succeeds("git remote get-url origin; git config -l; cat .git/config");
    assert!(shown.starts_with("https://forge.shop/a.git") && !shown.contains("canary"), "{shown}");
}
