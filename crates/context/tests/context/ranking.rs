use cairn_context::Strength;
use cairn_testkit::Project;

use crate::{context, filler, ranking};

fn shop() -> Project {
    Project::with(&[
        (
            "shop/cart.py",
            "class Cart:\n    def apply_discount(self, coupon):\n        return self.total - coupon.amount\n",
        ),
        (
            "shop/mail.py",
            "def send(message):\n    raise IOError('the relay refused to take this letter')\n",
        ),
        (
            "shop/post.py",
            "# A letter that the relay refused is one to take back.\ndef back(letter): pass\n",
        ),
        ("shop/sessionStore.ts", "export function expireIdleSessions() {}\n"),
        ("shop/lang/ja.py", "# 注文の送料を計算する\ndef f(): pass\n"),
        ("shop/lang/ru.py", "# Проверка паролей пользователей\ndef g(): pass\n"),
        ("shop/lang/fr.py", "# Gère les échéances\ndef h(): pass\n"),
        (
            "docs/discounts.md",
            "A coupon gives a discount on the cart. Each coupon discount applies once to a cart.\n",
        ),
        (
            "tests/test_cart.py",
            "from shop.cart import Cart\ndef test_coupon_discount():\n    Cart().apply_discount(coupon)\n",
        ),
        ("todos/001-pending-p1-cart.md", "coupon discount cart twice\n"),
    ])
}

#[test]
fn source_comes_before_docs_and_tests_unless_the_task_is_about_them() {
    let shop = shop();
    assert_eq!(
        ranking(&shop, "a coupon's discount is applied twice to the cart")[0],
        "shop/cart.py"
    );
    assert_eq!(ranking(&shop, "explain coupon discounts in the docs")[0], "docs/discounts.md");
    assert_eq!(ranking(&shop, "the coupon discount test is flaky")[0], "tests/test_cart.py");
}

#[test]
fn copies_and_stubs_rank_below_the_source() {
    let code = "export function throttle(calls) {}\n";
    let project = Project::with(&[
        ("dist/a.js", code),
        ("lib-1.2.3.js", code),
        ("a.d.ts", code),
        ("z/src/a.ts", code),
    ]);
    assert_eq!(ranking(&project, "throttle drops calls")[0], "z/src/a.ts");
}

#[test]
fn words_match_across_case_styles_and_inflections() {
    let shop = shop();
    for task in ["expiring an idle session", "expire_idle_sessions", "EXPIREIDLESESSIONS"] {
        assert_eq!(ranking(&shop, task)[0], "shop/sessionStore.ts", "{task}");
    }
}

#[test]
fn tasks_work_in_any_script() {
    let shop = shop();
    assert_eq!(ranking(&shop, "送料の計算が間違っている")[0], "shop/lang/ja.py");
    assert_eq!(ranking(&shop, "ошибка в проверке пароля")[0], "shop/lang/ru.py");
    assert_eq!(ranking(&shop, "ECHEANCES")[0], "shop/lang/fr.py");
    let mixed = context(&shop, "为什么调用apply_discount之后总价变成了负数", 4000);
    assert_eq!(
        (mixed.ranking[0].path.as_str(), mixed.strength),
        ("shop/cart.py", Strength::Strong)
    );
}

#[test]
fn a_quoted_message_beats_the_same_words_in_another_order() {
    assert_eq!(ranking(&shop(), "Error: the relay refused to take this letter")[0], "shop/mail.py");
}

#[test]
fn a_path_from_another_machine_names_its_file() {
    let shop = shop();
    for task in [
        "crash\n  File \"/usr/lib/site-packages/shop/post.py\", line 2, in x",
        r"crash at C:\src\shop\post.py:2",
    ] {
        let found = context(&shop, task, 4000);
        assert_eq!(found.package.files[0].path.as_str(), "shop/post.py");
        assert!(found.package.files[0].why.starts_with("named in the task"));
    }
}

#[test]
fn cairns_own_notes_are_ranked_only_when_named() {
    let (shop, todo) = (shop(), "todos/001-pending-p1-cart.md".to_owned());
    assert!(!ranking(&shop, "coupon discount cart twice").contains(&todo));
    assert!(ranking(&shop, &format!("do {todo}")).contains(&todo));
}

#[test]
fn a_weak_match_is_called_weak_and_not_padded() {
    let project = Project::with(&[]);
    (0..30).for_each(|number| {
        project.write(format!("m{number}.py"), (0..30).map(filler).collect::<String>())
    });
    let weak = context(&project, "kubernetes ingress certificate renewal total outage", 60_000);
    assert_eq!(weak.strength, Strength::Weak);
    assert!(weak.package.tokens < 4500 && weak.package.files.len() <= 3);
    assert!(
        weak.package.text.contains("only weakly")
            && weak.package.files[0].why.starts_with("weak match")
    );

    let none = context(&project, "kubernetes ingress", 60_000);
    assert_eq!((none.strength, none.package.files.len()), (Strength::None, 0));
    assert!(none.package.text.contains("no file here matches"));
}

#[test]
fn a_task_that_could_mean_any_file_is_weak() {
    let project = Project::with(&[]);
    (0..200)
        .for_each(|number| project.write(format!("m{number}.py"), "# Fix the bug: update it.\n"));
    for task in ["fix the bug", "update"] {
        assert_eq!(context(&project, task, 60_000).strength, Strength::Weak, "{task}");
    }
}

#[test]
fn an_empty_folder_and_a_task_without_words_find_nothing() {
    assert_eq!(context(&Project::with(&[]), "anything", 1000).strength, Strength::None);
    assert_eq!(context(&shop(), "?! 🙂", 1000).strength, Strength::None);
}

#[test]
fn code_that_decides_comes_before_comments_with_the_same_words() {
    let project = Project::with(&[
        ("a.rs", "/// if coupon expired { return refund } else { retry }\nfn one() {}\n"),
        ("b.rs", "fn two() { if coupon.expired { return refund } else { retry } }\n"),
    ]);
    assert_eq!(ranking(&project, "an expired coupon gets a refund"), ["b.rs", "a.rs"]);
}

#[test]
fn the_start_of_a_report_counts_for_more_than_its_end() {
    let project = Project::with(&[("a.py", "locale = 1\n"), ("b.py", "refund = 1\n")]);
    let report = format!("It fails\nA refund is lost.\n{}\nlocale", "and so on ".repeat(100));
    assert_eq!(ranking(&project, &report), ["b.py", "a.py"]);
}

#[test]
fn a_long_report_that_mentions_a_test_is_still_about_the_code() {
    let project = Project::with(&[
        ("a.py", "coupon = 1\nlimit = discount + rate + fee\n"),
        ("tests/b.py", "coupon = coupon + discount\n"),
    ]);
    let details: String = (0..200).map(|number| format!(" w{number}")).collect();
    let request = "the coupon discount is flaky";
    assert_eq!(ranking(&project, request)[0], "tests/b.py");
    assert_eq!(ranking(&project, &format!("{request}\n{details}"))[0], "a.py");
}

#[test]
fn the_lines_of_an_issue_form_and_the_hosts_of_links_match_nothing() {
    let form = "- [ ] I have searched the changelog for duplicates\n";
    let project = Project::with(&[
        (".github/ISSUE_TEMPLATE/bug.md", form),
        ("tools.py", "def search_changelog(duplicates, behaviour, github): pass\n"),
        ("cart.py", "def refund(): pass\n"),
    ]);
    let report = format!(
        "A refund is lost\n{}### Expected behaviour\nSee https://github.com/1/2\n",
        form.replace("[ ]", "[x]")
    );
    assert_eq!(ranking(&project, &report), ["cart.py"]);
}

#[test]
fn a_path_is_recognised_in_either_unicode_form() {
    let project = Project::with(&[("U\u{308}bersicht.md", "text\n"), ("a.py", "")]);
    let found = context(&project, "shorten Übersicht.md", 4000);
    assert!(found.package.files[0].why.starts_with("named in the task"));
}
