use cairn_context::{
    ContextRequest, Error, Format, PackRequest, Package, Preset, TreeRequest, count_tokens,
};
use cairn_testkit::{Project, seeded};
use proptest::{collection::vec, prelude::*, sample::select};

use crate::{filler, pack, paths, reference_count, request, workspace};

#[test]
fn counts_are_those_of_o200k() {
    assert_eq!(count_tokens("hello world"), 2);
    assert_eq!(count_tokens("<|endoftext|>"), 7);
    for text in
        [include_str!("budget.rs"), "naïve 日本語 🙂👍🏽 Привет\r\n\t  x'LL //\n/", &"a".repeat(5000)]
    {
        assert_eq!(count_tokens(text), reference_count(text));
    }
}

#[test]
fn a_megabyte_of_one_letter_is_counted() {
    let project = Project::with(&[("a.txt", &"a".repeat(1 << 20))]);
    let tokens =
        pack(&project, PackRequest { paths: paths(&["a.txt"]), ..Default::default() }).tokens;
    assert!((131_072..131_150).contains(&tokens), "{tokens}");
}

fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = [
        "\n",
        "\n\n",
        " ",
        "    ",
        "\t",
        "/",
        "//",
        "`",
        "```",
        "````\n",
        "</file>",
        "</file_contents>\n",
        "<|endoftext|>",
        "'s",
        "é",
        "日本語",
        "🙂",
        "refund",
        " order",
        "12345",
        "class Refund:\n",
        "from m0 import refund\n",
        "\r\n",
    ];
    let piece = prop_oneof![4 => select(pieces.to_vec()).prop_map(str::to_owned), 1 => (0..50usize).prop_map(filler)];
    vec(piece, 0..60).prop_map(|pieces| pieces.concat())
}

/// One file is committed and then changed, and the rest are new, so that there is a diff.
fn project_of(texts: &[String]) -> Project {
    let project = Project::in_git(&[("m0.py", "def refund(order):\n    return order\n")]);
    for (number, text) in texts.iter().enumerate() {
        project.write(
            format!("{}m{number}.py", ["", "pkg/", "tests/test_"][number % 3]),
            format!("#\n{text}"),
        );
    }
    project
}

fn check(outcome: Result<Package, Error>, budget: Option<usize>) -> Result<(), TestCaseError> {
    match outcome {
        Ok(package) => {
            prop_assert_eq!(package.tokens, reference_count(&package.text));
            prop_assert!(package.tokens <= budget.unwrap_or(usize::MAX));
        }
        Err(error) => prop_assert!(matches!(error, Error::BudgetTooSmall { .. }), "{error}"),
    }
    Ok(())
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn no_selection_or_budget_yields_more_tokens_than_allowed(
        texts in vec(awkward_text(), 1..7),
        task in awkward_text(),
        budgets in vec(prop_oneof![1..300usize, 300..4000usize], 6),
        selection in vec(select(vec![".", "m0.py", "m0.py:1", "*.py"]), 0..3),
        maps in vec(select(vec![".", "m0.py"]), 0..2),
        format in select(vec![Format::Xml, Format::Markdown]),
        preset in select(vec![Preset::Standard, Preset::Standard, Preset::Plan, Preset::Review]),
    ) {
        let project = project_of(&texts);
        let workspace = workspace(&project);
        let task = format!("refund {}", cairn_repo::truncate(&task, 120));
        for budget in budgets.into_iter().map(Some).chain([None]) {
            let (paths, maps, prompt) = (paths(&selection), paths(&maps), task.clone());
            check(workspace.pack(&PackRequest { paths, maps, budget, preset, prompt, format, ..Default::default() }), budget)?;
            let asked = ContextRequest { preset, format, ..request(&task, budget.unwrap_or(60_000)) };
            check(workspace.context(&asked).map(|context| context.package), budget)?;
            if let Ok(tree) = workspace.tree(&TreeRequest { budget, ..Default::default() }) {
                prop_assert!(reference_count(&tree.text) <= budget.unwrap_or(usize::MAX));
            }
        }
    }
}
