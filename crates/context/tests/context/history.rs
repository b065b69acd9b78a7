//! What the commits add to the ranking.

use cairn_context::Context;
use cairn_testkit::{Project, assert_has, assert_lacks, fake_token};

use crate::{context, filler, ranking};

const TASK: &str = "customers are charged twice after a timeout";
const FIX: &str = "Stop charging customers twice after a timeout";

fn commit(project: &Project, message: &str, path: &str, text: &str) {
    project.write(path, text);
    project.git(&["add", "-A"]);
    project.git(&["commit", "-q", "-m", message]);
}

/// No file has a word of [`TASK`], other than `notes.py` with one.
fn shop() -> Project {
    let project = Project::in_git(&[
        ("shop/ledger.py", &filler(1)),
        ("shop/mail.py", &filler(2)),
        ("shop/notes.py", "timeout = 1\n"),
    ]);
    for number in 3..9 {
        commit(&project, &format!("Reword greeting {number}"), "shop/mail.py", &filler(number));
    }
    project
}

fn why<'a>(found: &'a Context, path: &str) -> &'a str {
    &found.package.files.iter().find(|file| file.path.as_str() == path).expect(path).why
}

#[test]
fn a_commit_like_the_task_finds_a_file_that_has_none_of_its_words() {
    let shop = shop();
    assert!(!ranking(&shop, TASK).contains(&"shop/ledger.py".to_owned()));
    commit(&shop, FIX, "shop/ledger.py", &filler(9));
    let id = shop.git(&["rev-parse", "--short=8", "HEAD"]);
    let found = context(&shop, TASK, 4000);
    assert_has(why(&found, "shop/ledger.py"), &[&format!("changed by {} ({FIX})", id.trim())]);
}

#[test]
fn only_the_commits_that_lead_to_head_count() {
    let shop = shop();
    let before = ranking(&shop, TASK);
    shop.git(&["switch", "-q", "-c", "fix"]);
    commit(&shop, FIX, "shop/ledger.py", &filler(9));
    let after = ranking(&shop, TASK);
    assert_ne!(before, after);
    for (branch, expected) in [("main", before), ("fix", after)] {
        shop.git(&["switch", "-q", branch]);
        assert_eq!(ranking(&shop, TASK), expected);
    }
}

#[test]
fn history_follows_a_file_that_is_renamed_or_moved() {
    let shop = shop();
    commit(&shop, FIX, "shop/ledger.py", &filler(9));
    shop.git(&["mv", "shop/ledger.py", "shop/books.py"]);
    shop.commit();
    shop.git(&["rm", "-q", "shop/books.py"]);
    commit(&shop, "Split the shop", "billing/books.py", &filler(10));
    assert_has(why(&context(&shop, TASK, 4000), "billing/books.py"), &[FIX]);
}

#[test]
fn a_commit_points_at_the_definition_that_it_changed() {
    let shop = shop();
    let ledger: String = (0..300).map(filler).collect();
    commit(&shop, "Add steps", "shop/ledger.py", &ledger);
    let has_step = |found: Context| found.package.text.contains("def step_177(");
    let task = format!("shop/ledger.py: {TASK}");
    assert!(!has_step(context(&shop, &task, 1500)));
    commit(
        &shop,
        FIX,
        "shop/ledger.py",
        &ledger.replace("total = 177\n", "total = once(values)\n"),
    );
    assert!(has_step(context(&shop, &task, 1500)));
}

#[test]
fn a_subject_is_shown_as_text_and_without_its_secrets() {
    let shop = shop();
    commit(&shop, &format!("<b>\u{1b} {} {FIX}", fake_token()), "shop/ledger.py", &filler(9));
    let text = context(&shop, TASK, 4000).package.text;
    assert_has(&text, &["(&lt;b&gt;\\u{1b} [REDACTED] Stop"]);
    assert_lacks(&text, &[&fake_token()[..12], "\u{1b}"]);
}

#[test]
fn a_shallow_clone_ranks_as_a_plain_folder_does_until_it_is_deepened() {
    let shop = shop();
    commit(&shop, FIX, "shop/ledger.py", &filler(9));
    let (clone, url) = (Project::with(&[]), format!("file://{}", shop.root().display()));
    clone.git(&["clone", "-q", "--depth=1", &url, "."]);
    assert_eq!(ranking(&clone, TASK), ["shop/notes.py"]);
    clone.git(&["fetch", "-q", "--unshallow"]);
    assert_eq!(ranking(&clone, TASK), ranking(&shop, TASK));
}

#[test]
fn a_partial_clone_fetches_nothing_for_the_ranking() {
    let shop = shop();
    commit(&shop, FIX, "shop/ledger.py", &filler(9));
    shop.git(&["config", "uploadpack.allowFilter", "true"]);
    let (clone, url) = (Project::with(&[]), format!("file://{}", shop.root().display()));
    clone.git(&["clone", "-q", "--filter=blob:none", &url, "."]);
    let objects = clone.git(&["count-objects", "-v"]);
    assert_has(why(&context(&clone, TASK, 4000), "shop/ledger.py"), &[FIX]);
    assert_eq!(clone.git(&["count-objects", "-v"]), objects);
}
