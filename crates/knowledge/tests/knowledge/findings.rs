use cairn_knowledge::{
    BUILT_IN_REVIEWERS, CodeQuote, DropReason, Files, FilteredFindings, Finding, FindingStatus,
    LEDGER, Ledger, Priority, Reviewer, sift,
};
use cairn_repo::{Patch, RepoPath};
use cairn_testkit::{Project, assert_has, seeded};
use proptest::prelude::*;

use crate::{DATE, change, text, variants};

const CODE: &str = "def pay(user):\n    total = user.cart.sum()\n    charge(user, total)\n\ndef refund(user):\n    charge(user, total)\n";

fn finding(reviewer: &str, title: &str, line: usize, quote: &str) -> Finding {
    let place =
        CodeQuote { path: "pay.py".into(), line, quote: quote.into(), ..CodeQuote::default() };
    Finding { title: title.into(), place, reviewers: vec![reviewer.into()], ..Finding::default() }
}

fn sifted(code: &str, ledger: &Ledger, reported: Vec<Finding>) -> FilteredFindings {
    let only = |name: &'static str, code| {
        Files::new(move |path| (path == name).then(|| String::from(code)))
    };
    sift(reported, ledger, &mut only("pay.py", code), &mut only("old.py", CODE))
}

fn with_dismissed(finding: Finding) -> Ledger {
    let mut ledger = Ledger::default();
    ledger.enter(&sifted(CODE, &ledger, vec![finding]).fresh[0], DATE).status =
        FindingStatus::Dismissed;
    ledger
}

#[test]
fn a_quote_must_be_in_its_file_and_duplicates_are_merged() {
    let sifted = sifted(
        CODE,
        &Ledger::default(),
        vec![
            finding("a", "Sums floats", 40, "2\t  total = user.cart.sum()"),
            finding("b", "Rounding drifts", 2, "+    total = user.cart.sum()"),
            finding("b", "Invented", 2, "eval(user.input)"),
            finding("b", "Too short to mean anything", 2, "("),
            finding("a", "Charges in place of refunding", 5, "charge(user, total)"),
        ],
    );
    let kept: Vec<_> =
        sifted.fresh.iter().map(|it| (it.place.line, it.reviewers.join(" "))).collect();
    assert_eq!(kept, [(2, "a b".to_owned()), (6, "a".to_owned())]);
    assert!(sifted.dropped.iter().map(|it| it.flaw).eq([
        DropReason::Duplicate,
        DropReason::Unquoted,
        DropReason::Unquoted
    ]));
}

#[test]
fn a_dismissal_holds_for_its_own_code_only_and_until_that_changes() {
    let ledger = with_dismissed(finding("a", "No retry", 3, "charge(user, total)"));
    let is_new = |code: &str, line, quote| {
        !sifted(code, &ledger, vec![finding("a", "It is never tried again", line, quote)])
            .fresh
            .is_empty()
    };
    assert!(!is_new(CODE, 3, "charge(user, total)"));
    assert!(is_new(CODE, 6, "charge(user, total)"));
    assert!(is_new(&CODE.replacen("total)", "total, 2)", 1), 3, "charge(user, total, 2)"));
}

#[test]
fn a_dismissal_does_not_pass_to_a_copy_of_its_line_or_to_a_graver_fault_there() {
    let line = "total = user.cart.sum()";
    let mut ledger = with_dismissed(finding("a", "Sums floats", 2, line));
    let fresh = |code: &str, ledger: &Ledger, all| -> Vec<String> {
        sifted(code, ledger, all)
            .fresh
            .iter()
            .map(|it| format!("{} {}", it.place.line, it.title))
            .collect()
    };
    let copied = format!("def quote(user):\n    {line}\n    return total\n{CODE}");
    let both = [2, 5].map(|at| finding("a", "Sums floats", at, line)).to_vec();
    assert_eq!(fresh(&copied, &ledger, both), ["2 Sums floats"]);

    let grave =
        Finding { priority: Priority::P1, ..finding("b", "Anyone can read a cart", 2, line) };
    let known = finding("a", "Sums floats", 2, line);
    assert_eq!(fresh(CODE, &ledger, vec![known.clone(), grave]), ["2 Anyone can read a cart"]);

    // As if its file had been renamed, and then as if another had just that line.
    ledger.entries_mut().for_each(|it| it.place.path = "gone.py".into());
    assert_eq!(fresh(CODE, &ledger, vec![known.clone()]), [""; 0]);
    assert_eq!(
        fresh(&format!("def other(user):\n    {line}\n"), &ledger, vec![known]),
        ["2 Sums floats"]
    );
}

#[test]
fn a_finding_may_quote_a_file_that_the_change_deletes() {
    let mut deleted = finding("a", "Nobody is charged now", 3, "charge(user, total)");
    deleted.place.path = "old.py".into();
    assert!(
        sifted(CODE, &with_dismissed(deleted.clone()), vec![deleted]).dropped[0].flaw
            == DropReason::Dismissed
    );
}

#[test]
fn the_ledger_keeps_what_it_does_not_understand() {
    let clean = "{\"id\":\"a\",\"status\":\"open\",\"owner\":\"ann\"}\n<<<<<<< ours\n{\"id\":\"a\",\"status\":\"Dismissed\",\"owner\":\"bo\"}\n";
    for saved in variants(clean) {
        let project = Project::with(&[(LEDGER, &saved)]);
        let ledger = change(&project, |base, edits| {
            Ledger::read(base).and_then(|it| it.save(edits).map(|()| it))
        });
        assert!(ledger.entries().map(|it| it.status).eq([FindingStatus::Dismissed]));
        assert_has(&ledger.warnings.concat(), &["is no finding"]);
        assert_has(&text(&project, LEDGER), &["\"owner\":\"bo\"", "<<<<<<< ours"]);
    }
}

#[test]
fn only_the_reviewers_that_fit_a_change_are_needed() {
    let needed = |path: &str, line: &str| {
        let patch = Patch { path: path_of(path), text: format!("diff\n@@ -1 +1 @@\n+{line}\n") };
        let all = BUILT_IN_REVIEWERS
            .map(|(name, text)| Reviewer::parse(name, text).expect("it is valid"));
        all.into_iter().filter(|it| it.fits(&patch)).map(|it| it.name).collect::<Vec<_>>()
    };
    let specialists =
        ["rust", "python", "typescript", "go", "rails", "data-integrity", "frontend-races"];
    for (path, line, expected) in [
        ("src/a.rs", "let x = 1;", &["rust"][..]),
        ("a.py", "x = 1", &["python"]),
        ("cmd/a.go", "x := 1", &["go"]),
        ("ui/A.tsx", "useEffect(() => setTimeout(go))", &["typescript", "frontend-races"]),
        ("db/migrate/1_a.rb", "remove_column :a, :b", &["data-integrity", "rails"]),
    ] {
        let mut own = needed(path, line);
        assert!(own.contains(&"correctness".to_owned()));
        own.retain(|it| specialists.contains(&it.as_str()));
        assert!(
            own.len() == expected.len()
                && expected.iter().all(|it| own.contains(&(*it).to_owned())),
            "{path}: {own:?}"
        );
    }
    assert_eq!(needed("README.md", "Hello."), ["correctness"]);
}

#[test]
fn a_reviewer_reads_the_same_however_it_was_saved_and_a_fault_has_its_line() {
    let patch = |path: &str| Patch { path: path_of(path), text: "now()".into() };
    for saved in variants(
        "---\nDescription: Dates\nPATHS: [\"*.py\", \"!tests/\"]\nwords: [NOW]\n---\nLook.\n",
    ) {
        let reviewer = Reviewer::parse("dates", &cairn_repo::decode_text(saved.into_bytes()))
            .expect("it is valid");
        assert_eq!((reviewer.brief.as_str(), reviewer.description.as_str()), ("Look.", "Dates"));
        assert_eq!(
            ["a/b.PY", "tests/b.py", "b.rs"].map(|it| reviewer.fits(&patch(it))),
            [true, false, false]
        );
    }
    for (text, line) in [
        ("---\nwords: [a]\npath: b\n---\nx", 3),
        ("---\npaths: [\"a[\"]\n---\nx", 2),
        ("---\nwords: [a]\n---\n", 3),
    ] {
        assert_eq!(Reviewer::parse("x", text).err().map(|it| it.0), Some(line));
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn a_dismissal_outlives_any_move_and_any_indentation(above in "([a-z =]{0,12}\n){0,20}", below in "([a-z =]{0,12}\n){0,5}", margin in "[ \t]{0,4}", line in 0..50usize) {
        let ledger = with_dismissed(finding("a", "Sums floats", 2, "total = user.cart.sum()"));
        let moved = format!("{above}{}{below}", CODE.replace("    ", &margin));
        let again = sifted(&moved, &ledger, vec![finding("b", "In other words", line, "user.cart.sum()")]);
        prop_assert!(again.dropped.iter().map(|it| it.flaw).eq([DropReason::Dismissed]));
    }
}

fn path_of(typed: &str) -> RepoPath {
    crate::base(&Project::with(&[])).roots().resolve_entry(typed.as_ref()).expect("a path")
}

#[test]
fn the_only_finding_can_be_withdrawn() {
    let (project, mut ledger) = (Project::with(&[]), Ledger::default());
    let found = sifted(CODE, &ledger, vec![finding("a", "Sums floats", 2, "user.cart.sum()")]);
    let entry = ledger.enter(&found.fresh[0], DATE);
    entry.unvalidated = true;
    let id = entry.id.clone();
    change(&project, |_, edits| ledger.save(edits));
    ledger.withdraw(&id);
    change(&project, |_, edits| ledger.save(edits));
    assert_eq!(text(&project, LEDGER), "");
}
