//! Commits for another machine, and taking its commits back.

use cairn_repo::{Checkout, Exported, RepoPath};
use cairn_testkit::{Project, assert_has, assert_lacks, fake_private_key};

use crate::checkout::{checkout, restore, snapshot};

fn export(project: &Project, published: Option<&str>) -> Exported {
    let checkout = checkout(project);
    checkout
        .export_files(
            &checkout.snapshot().expect("a snapshot"),
            published,
            checkout.cairnignore_filter(),
        )
        .expect("a commit")
}

fn names(paths: &[RepoPath]) -> Vec<&str> {
    paths.iter().map(|it| it.as_str()).collect()
}

/// Makes the commit that another machine would, by changing the files and changing them back.
fn result_of(project: &Project, start: &str, files: &[(&str, &str)]) -> String {
    let before = snapshot(project);
    for (path, text) in files {
        project.write(path, text);
    }
    let exported = checkout(project).export_changes(start, [&before, &snapshot(project)], "Work");
    restore(project, &before);
    exported.expect("a commit").commit
}

fn with_remote(project: &Project) -> Checkout {
    let remote = project.home().join("remote.git");
    project.git(&["clone", "-q", "--bare", ".", &remote.to_string_lossy()]);
    project.git(&["remote", "add", "origin", &remote.to_string_lossy()]);
    checkout(project)
}

#[test]
fn a_start_has_the_files_as_they_are_without_secrets_or_unpublished_history() {
    let fixture = format!("KEY = \"\"\"\n{}\"\"\"\n", fake_private_key());
    let project = Project::in_git(&[("a.py", "1\n"), ("gone.py", "1\n"), ("test.py", &fixture)]);
    let published = project.git(&["rev-parse", "HEAD"]).trim().to_owned();
    project.write("a.py", "an old password\n");
    project.write("secrets.yml", "committed: but not pushed\n");
    project.commit();
    project.write("a.py", "2\n");
    project.write("test.py", fixture + "MORE = 1\n");
    project.write(".env", "TOKEN=untracked\n");
    project.write("id", fake_private_key());
    project.write(".cairnignore", "customers.csv\n");
    project.write("customers.csv", "untracked rows\n");
    std::fs::remove_file(project.path("gone.py")).unwrap();

    let exported = export(&project, Some(&published));
    assert_eq!(names(&exported.changed), [".cairnignore", "a.py", "gone.py", "test.py"]);
    assert_eq!(names(&exported.held_back), [".env", "customers.csv", "id", "secrets.yml"]);
    let history = project.git(&["log", "--patch", &exported.commit]);
    assert_has(&history, &["+2\n", "+MORE = 1"]);
    assert_lacks(&history, &["old password", "not pushed", "untracked", "b/id"]);

    let whole = export(&project, None);
    assert_eq!(
        project.git(&["ls-tree", "--name-only", &whole.commit]).trim(),
        ".cairnignore\na.py"
    );
}

#[test]
fn a_result_keeps_what_a_filter_has_stripped_and_replaces_no_secret_file() {
    let project = Project::in_git(&[(".gitattributes", "*.nb filter=strip\n")]);
    project.git(&["config", "filter.strip.clean", "sed /^out:/d"]);
    project.write("a.nb", "one\nout: 1\ntwo\nthree\nfour\n");
    project.write("id", fake_private_key());
    let before = snapshot(&project);
    let start = export(&project, Some(project.git(&["rev-parse", "HEAD"]).trim())).commit;
    assert_eq!(project.git(&["show", &format!("{start}:a.nb")]).trim(), "one\ntwo\nthree\nfour");
    let result = result_of(&project, &start, &[("a.nb", "one\ntwo\nthree\n4\n"), ("id", "7\n")]);

    let checkout = checkout(&project);
    let [base, work] = checkout.import_changes([&start, &result], &before, &["id".into()]).unwrap();
    let merged = checkout.merge(&base, &before, &work, ["ours", "theirs"]).unwrap();
    assert_eq!(names(&merged.conflicts), ["id"]);
    restore(&project, &merged.tree);
    assert_eq!(project.text_of("a.nb"), "one\nout: 1\ntwo\nthree\n4\n");
}

#[test]
fn only_the_first_result_replaces_a_request_and_none_brings_back_its_ref() {
    let project = Project::in_git(&[("a.py", "1\n")]);
    let checkout = with_remote(&project);
    let variables = Default::default();
    let remote = checkout.remote("origin", &variables);
    let [request, first, late] =
        ["request", "first", "late"].map(|it| checkout.commit_like("HEAD", "HEAD", it).unwrap());
    remote.push_own(&[("items/1".into(), request.clone())]).unwrap();

    remote.replace_own("items/1", [&request, &first]).unwrap();
    remote.replace_own("items/1", [&request, &late]).unwrap_err();
    remote.fetch_own("items/*", "fetched/*").unwrap();
    assert_eq!(checkout.message_of("refs/cairn/fetched/1").unwrap(), "first");

    remote.push_own(&[("items/1".into(), String::new())]).unwrap();
    remote.replace_own("items/1", [&request, &late]).unwrap_err();
    assert_eq!(remote.own_refs("items/*").unwrap(), [""; 0]);
}

#[test]
fn only_what_is_on_a_branch_of_the_remote_now_counts_as_published() {
    let project = Project::in_git(&[("a.py", "1\n")]);
    let checkout = with_remote(&project);
    let variables = Default::default();
    let ancestor_of = |commit: &str| {
        let commit = checkout.resolve(commit).unwrap();
        checkout.remote("origin", &variables).published_ancestor(&commit).unwrap()
    };
    let published = checkout.resolve("HEAD").unwrap();
    assert_eq!(ancestor_of("HEAD"), Some(published.clone()));
    project.write("a.py", "2\n");
    project.commit();
    assert_eq!(ancestor_of("HEAD"), Some(published.clone()));

    let bare = project.home().join("remote.git").to_string_lossy().into_owned();
    let on_remote = |words: &[&str]| project.git(&[&["--git-dir", &bare], words].concat());
    project.git(&["push", "-q", "origin", "HEAD:refs/heads/withdrawn"]);
    on_remote(&["branch", "-D", "withdrawn"]);
    let unfetched =
        on_remote(&["commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "Someone else's"]);
    on_remote(&["update-ref", "HEAD", unfetched.trim()]);
    assert_eq!(ancestor_of("HEAD"), Some(published));
    assert_eq!(ancestor_of(&export(&project, None).commit), None);
}

#[test]
fn a_remote_that_pushes_elsewhere_gives_that_url() {
    let project = Project::in_git(&[("a.py", "1\n")]);
    let checkout = with_remote(&project);
    let variables = Default::default();
    let remote = checkout.remote("origin", &variables);
    assert_eq!(remote.other_push_url().unwrap(), None);
    project.git(&["remote", "set-url", "--push", "origin", "../public.git"]);
    assert_eq!(remote.other_push_url().unwrap().as_deref(), Some("../public.git"));
}
