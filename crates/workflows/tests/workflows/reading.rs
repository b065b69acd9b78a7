use cairn_workflows::{BUILT_IN, Frontend, Library, STARTER, Workflow};
use proptest::prelude::*;

fn as_skill(text: &str) -> String {
    let workflow = Workflow::parse("x", text).unwrap_or_else(|problem| panic!("{problem}"));
    workflow.skill(&Library::new(), Frontend::Mcp, "TASK", &|_| None)
}

#[test]
fn a_file_as_people_save_it_reads_as_the_clean_one() {
    for text in BUILT_IN.map(|it| it.1).into_iter().chain([STARTER]) {
        let shouted = text
            .replace("\nsteps:", "\nSteps:")
            .replace("  max_tool_calls:", "  Max-Tool-Calls:")
            .replace("\n## scan\n", "\n# Scan \n");
        for variant in [format!("\u{feff}\n\n{text}\n\n"), text.replace('\n', "\r\n"), shouted] {
            assert_eq!(as_skill(&variant), as_skill(text));
        }
    }
}

#[test]
fn only_a_steps_own_heading_outside_a_fence_starts_a_section() {
    let skill = as_skill(
        "---\nsteps:\n  - { id: one, agent: self }\n  - { id: two, agent: self }\n---\n## one\n## Result\n````\n```\n## two\n````\n## two\nLast",
    );
    assert!(
        skill.contains("## 1. one\n\n## Result\n````\n```\n## two\n````\n\n## 2. two\n\nLast"),
        "{skill}"
    );
}

#[test]
fn each_mistake_is_reported_with_its_line() {
    let deep = format!("## result\n{{{{ task{} }}}}", "|trim".repeat(10_000));
    let cases = [
        ("", deep.as_str(), 7, "split this up"),
        ("", "## result\nx\n{{ task | slugg }}", 8, "no filter `slugg`"),
        ("", "## result\n## result", 7, "two sections"),
        ("  - id: b\n    value: 1\n    if: task is matching('(')", "", 6, "bad pattern"),
        (
            "  - { id: b, agent: self, prompt: x, returns: { cause: text } }",
            "## result\n{{ b.cuase }}",
            7,
            "did you mean `cause`?",
        ),
        (
            "  - id: b\n    agent: self\n    prompt: x\n    max_tol_calls: 3",
            "",
            7,
            "did you mean `max_tool_calls`?",
        ),
        ("  - { id: b, agent: self }", "", 4, "needs a section `## b`"),
        (
            "  - { id: b, agent: self }",
            "## b\nFine.\n{{ c.text }}",
            8,
            "no earlier step or input is called `c`",
        ),
        ("  - { id: b, agent: self }", "## b\n\nFine.\n{{ task", 9, "bad template"),
        ("  - { id: b, agent: boss }", "", 4, "there is no agent `boss`"),
        ("  - { id: a, value: 2 }", "", 4, "two steps `a`"),
        ("  - { id: task, value: 2 }", "", 4, "means something else"),
        ("  - value: 2", "", 4, "no `id`"),
        ("  - { id: b }", "", 4, "needs one of"),
        ("  - { id: b, run: x, call: y }", "", 4, "either `call` or `run`"),
        ("  - id: b\n    run: echo {{ task }}", "", 5, "a command is no template"),
        ("  - id: b\n    value: 1\n    if: options.fast", "", 6, "no option `fast`"),
        ("  - id: b\n    value: 1\n    repeat: 1000", "", 6, "from 1 to 100"),
        ("  - id: b\n    value: 1\n    on_failure: { back_to: z }", "", 6, "no earlier step"),
        (
            "  - { id: b, for_each: [1], parallel: true, agent: self, prompt: x }",
            "",
            4,
            "cannot run in parallel",
        ),
        (
            "  - id: b\n    agent: self\n    prompt: x\n    returns:\n      n: integer",
            "",
            8,
            "a field is text, number",
        ),
        ("  - id: b\n    value: {{ task }}", "", 5, "put a template in quotes"),
        ("  - id: b\n   value: 1", "", 5, "not valid YAML"),
    ];
    for (steps, body, line, words) in cases {
        let text = format!("---\nsteps:\n  - {{ id: a, value: 1 }}\n{steps}\n---\n{body}");
        let problem = Workflow::parse("x", &text).err().unwrap_or_else(|| panic!("{text}"));
        assert!(problem.line == line && problem.message.contains(words), "{problem}\n{text}");
    }
    for (text, words) in [
        ("", "neither steps nor a prompt"),
        ("<!-- mine -->\n---\nsteps:\n---\nx", "first thing"),
        ("---\n  steps: []\n---\nx", "must have a step"),
        ("---\nsteps:\n  - id: a", "no closing"),
        ("---\nsteps:\n---\nx", "is empty"),
    ] {
        assert!(Workflow::parse("x", text).is_err_and(|it| it.message.contains(words)), "{text}");
    }
}

proptest! {
    #![proptest_config(cairn_testkit::seeded(300))]

    #[test]
    fn a_damaged_file_is_read_or_refused_at_one_of_its_lines(which in 0..BUILT_IN.len(), at in any::<prop::sample::Index>(), cut in 0..40usize, junk in "[-:{}%\\[\\]\"&*|#é \n]{0,4}") {
        let text = BUILT_IN[which].1;
        let start = text.floor_char_boundary(at.index(text.len()));
        let damaged = format!("{}{junk}{}", &text[..start], &text[text.ceil_char_boundary(start + cut)..]);
        match Workflow::parse("x", &damaged) {
            Ok(workflow) => prop_assert!(!workflow.estimate(&Library::new(), &Default::default(), true, &|_| true).steps.is_empty()),
            Err(problem) => prop_assert!(problem.line <= damaged.lines().count(), "{problem}"),
        }
    }
}
