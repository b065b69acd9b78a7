use cairn_context::{ContextRequest, Error, Mode, Preset};
use cairn_repo::SkipReason;
use cairn_testkit::Project;

use crate::{context, filler, request, workspace};

const REFUND: &str = "# Gives money back.\n@audited\ndef refund_order(order):\n    amount = Money(order.total)\n\n    return amount.negated()\n";

fn shop() -> Project {
    let (before, after): (String, String) =
        ((0..150).map(filler).collect(), (150..300).map(filler).collect());
    Project::in_git(&[
        ("shop/__init__.py", ""),
        (
            "shop/orders.py",
            &format!("from shop.money import Money\n\n\n{before}{REFUND}\n\n{after}"),
        ),
        (
            "shop/money.py",
            "class Money:\n    def negated(self) -> 'Money':\n        return hidden\n\ndef unused(): pass\n",
        ),
        ("shop/refund_policy.py", "def may_refund(order):\n    return order.days < 30\n"),
        (
            "tests/test_orders.py",
            "from shop.orders import refund_order\n\ndef test_refund_order():\n    refund_order(None)\n",
        ),
    ])
}

#[test]
fn a_package_has_slices_whole_files_maps_tests_and_a_tree() {
    let found = context(&shop(), "refund_order() refunds too much", 2000);
    let file = |path: &str| {
        found.package.files.iter().find(|file| file.path.as_str() == path).expect(path)
    };
    assert_eq!(file("shop/orders.py").mode, Mode::Slices);
    assert!(file("shop/orders.py").why.starts_with("defines refund_order"));
    assert!(found.package.text.contains(REFUND));
    assert_eq!(file("shop/refund_policy.py").mode, Mode::Full);
    assert_eq!(
        (file("shop/money.py").mode, file("shop/money.py").why.as_str()),
        (Mode::Codemap, "used by shop/orders.py")
    );
    assert!(
        found
            .package
            .text
            .contains("1 class Money\n2   def negated(self) -> 'Money'\n… 1 more not shown\n")
    );
    assert!(file("tests/test_orders.py").why.starts_with("tests shop/orders.py"));
    assert!(found.package.text.contains("  orders.py * (slices)\n"));
    assert_eq!(
        (found.definitions[0].name.as_str(), found.definitions[0].line),
        ("refund_order", 1356)
    );
}

#[test]
fn slices_start_and_end_on_definitions() {
    let shop = shop();
    let text = std::fs::read_to_string(shop.path("shop/orders.py")).unwrap();
    let lines: Vec<&str> = text.lines().collect();
    let found = context(&shop, "refund_order step_7 step_250 values", 2000);
    let ranges = &found.package.files[0].ranges;
    assert!(ranges.len() >= 3, "{ranges:?}");
    for range in ranges {
        let (first, last) = (lines[range.first as usize - 1], lines[range.last as usize - 1]);
        assert!(
            !first.starts_with(' ') && (last.starts_with("    return") || last.starts_with("from")),
            "{first} … {last}"
        );
    }
}

#[test]
fn a_match_that_finds_no_room_is_reported() {
    let (shop, task) = (shop(), "refund_order() refunds too much");
    let found = context(&shop, task, 200);
    assert!(found.package.skipped.iter().any(|skipped| skipped.reason == SkipReason::OverBudget));

    let Err(Error::BudgetTooSmall { needed, .. }) = workspace(&shop).context(&request(task, 25))
    else {
        panic!("a package without code is no answer");
    };
    assert!(!context(&shop, task, needed).package.files.is_empty());
}

#[test]
fn a_review_brings_the_diff_and_the_files_that_it_changes() {
    let shop = shop();
    shop.write("shop/refund_policy.py", "def may_refund(order):\n    return order.days < 60\n");
    shop.write("todos/001-pending-p2-x.md", "a finding\n");
    let review = ContextRequest { preset: Preset::Review, ..request("is this safe?", 4000) };
    let package = workspace(&shop).context(&review).unwrap().package;
    assert_eq!(package.files[0].path.as_str(), "shop/refund_policy.py");
    assert!(
        package.text.contains("+    return order.days < 60") && !package.text.contains("a finding")
    );
}
