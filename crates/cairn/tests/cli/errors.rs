use crate::{cairn, finish, shop};

#[test]
fn each_mistake_gets_a_message_that_names_it_and_the_right_status() {
    let shop = shop();
    shop.write(".env", "KEY=1\n");
    let cases: [(&[&str], i32, &str); 19] = [
        (&["context", " "], 2, "the task is empty"),
        (&["context", "-"], 2, "the task is empty"),
        (
            &["context", "round_up is off by one", "--budget", "5"],
            1,
            "a budget of 5 tokens is too small: the task alone",
        ),
        (&["context", "x", "--budget", "0"], 2, "positive number of tokens"),
        (&["context", "x", "--budget", "32.000"], 2, "such as 32000 or 32k"),
        (&["-C", "nowhere", "tree"], 1, "cannot open nowhere"),
        (&["pack", "mony.py"], 1, "mony.py: no such file or folder; did you mean money.py?"),
        (&["pack", "money.py:9-12"], 1, "money.py has 2 lines, so it has no line 9"),
        (&["pack", "--diff", "nope"], 1, "cannot compare with `nope`"),
        (&["pack", "-o", "no/such/folder"], 1, "cannot write"),
        (&["map", "gone"], 1, "gone: no such file"),
        (&["read", "money.py:5-2"], 2, "bad line range `5-2`: it ends before it starts"),
        (&["read", "lib"], 1, "lib is not one file"),
        (&["read", "logo.png"], 1, "cannot read logo.png: binary"),
        (&["read", ".env"], 1, "cannot read .env: secret"),
        (&["read", "../home"], 1, "is outside"),
        (&["read", "\x1b[2Jx"], 1, "\\u{1b}[2Jx: no such file"),
        (&["search", "round_up("], 2, "unclosed group"),
        (&["search", "x", "-g", "[a"], 2, "bad glob `[a`"),
    ];
    for (arguments, status, message) in cases {
        let outcome = finish(cairn(&shop, arguments), b"");
        assert!(outcome.stderr.contains(message), "{arguments:?}: {}", outcome.stderr);
        assert_eq!((outcome.status, outcome.stdout.as_str()), (Some(status), ""), "{arguments:?}");
    }
}

#[test]
fn a_task_past_the_limit_is_refused() {
    let outcome = finish(cairn(&shop(), &["context", "-"]), "word ".repeat(1 << 20).as_bytes());
    assert!(
        outcome.status == Some(2) && outcome.stderr.contains("limit of 4 MiB"),
        "{}",
        outcome.stderr
    );
}
