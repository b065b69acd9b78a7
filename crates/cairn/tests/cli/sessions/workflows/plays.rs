//! For each built-in workflow: a project, a command, and what a well-behaved model does in it.

use cairn_testkit::{Cue, Project, cued};
use serde_json::json;

use super::{NO_DISCOVERY, cue, say};
use crate::{
    sessions::{Rig, call, create},
    shop,
};

pub(super) struct Play {
    pub(super) arguments: Vec<&'static str>,
    pub(super) config: String,
    pub(super) cues: Vec<Cue>,
    pub(super) project: Project,
}

const CHECK: &str = "[checks]\ntest = '! grep -rn BROKEN --include=*.py .'\n";

impl Play {
    fn new(arguments: &[&'static str], cues: Vec<Cue>) -> Self {
        Self {
            arguments: [arguments, &["--yes"]].concat(),
            config: format!("{NO_DISCOVERY}{CHECK}"),
            cues,
            project: shop(),
        }
    }

    /// These come before its own cues.
    pub(super) fn but(mut self, cues: Vec<Cue>) -> Self {
        self.cues.splice(0..0, cues);
        self
    }

    pub(super) fn stage(self) -> (Rig, Vec<&'static str>) {
        (Rig::scripted(self.project, &self.config, cued(self.cues)), self.arguments)
    }
}

fn edit(path: &str, search: &str, replace: &str) -> String {
    call("apply_edits", json!({ "path": path, "search": search, "replace": replace }))
}

/// Its first attempt fails the checks. It has discovery, a second builder run and a gap.
pub(super) fn build() -> Play {
    let cues = vec![
        cue(
            "Take a quick look",
            call("file_search", json!({ "pattern": "round_up" }))
                + "@say Make round_up in money.py add two.",
        ),
        cue(
            "The selection to start from && In this codebase's terms",
            call("manage_selection", json!({ "op": "add", "paths": ["lib/notes.txt"] }))
                + "@say Look at money.py.",
        ),
        cue(
            "Judge whether you could && SECOND PLAN",
            say(json!({ "gap": "Is two in pence?", "missing": "N/A" })),
        ),
        cue("Judge whether you could", say(json!({ "missing": "cart.py" }))),
        cue("<user_instructions>\nIs two in pence?", "@say Yes, pence."),
        cue("A first attempt missed code", "@say SECOND PLAN: change money.py:2"),
        cue("Write a plan", "@say FIRST PLAN"),
        cue("Implement the plan now", edit("money.py", "x + 1", "x + 2  # BROKEN")),
        cue("The checks fail after", edit("money.py", "  # BROKEN", "") + "@say It adds two now."),
    ];
    Play { config: CHECK.to_owned(), ..Play::new(&["build", "round up by two"], cues) }
}

/// `tax` and `fee` run side by side, and `total` needs both. `fee` is sent back once.
pub(super) fn orchestrate() -> Play {
    let item = |id, needs: &[&str]| json!({ "id": id, "goal": format!("write {id}.py"), "done_when": "it is there", "role": "engineer", "depends_on": needs });
    let look = call("file_search", json!({ "pattern": "RATE" }));
    let cues = vec![
        cue(
            "You are coordinating",
            say(
                json!({ "work": [item("total", &["tax", "fee"]), item("tax", &[]), item("fee", &[])] }),
            ),
        ),
        cue("Your item, tax", create("tax.py", "TAX_RATE = 1\n")),
        cue("Your item, fee && was sent back", create("fee.py", "FEE_RATE = 2\n")),
        cue("Your item, fee", create("fee.py", "STUB\n")),
        cue("Your item, total", look + &create("total.py", "import tax, fee\n")),
        cue(
            "Check one work item && +STUB",
            say(json!({ "done": false, "reason": "it is a stub" })),
        ),
        cue("Check one work item", say(json!({ "done": true, "reason": "it is there" }))),
        cue("Write a plan", "@say THE PLAN: tax, fee and total"),
    ];
    Play::new(&["orchestrate", "add tax to money"], cues)
}

pub(super) fn deep_plan() -> Play {
    let write = |body: &str| create(&format!("docs/plans/add-tax-to-money-{}.md", today()), body);
    let ledger = json!([{ "id": "L1", "point": "rounding" }, { "id": "L2", "point": "old carts" }]);
    let coverage = json!([{ "id": "L1", "quote": "Round once,   at the end." }, { "id": "L2", "quote": "Old carts keep their totals." }]);
    let cues = vec![
        cue(
            "Find what lies outside",
            say(json!({ "consulted": ["https://example.com/never-fetched"] })),
        ),
        cue(
            "A plan is being made",
            call("read_file", json!({ "path": "money.py" }))
                + &format!("@say SEAM at money.py:1 {}", json!({ "consulted": ["money.py"] })),
        ),
        cue("Write a plan", "@say BUILDER PLAN"),
        cue(
            "which has its headings",
            write("# Tax\n\nRound twice, 金额只在最后取整。\n")
                + &say(json!({ "ledger": ledger, "questions": [{ "question": "Which rate?" }] })),
        ),
        cue(
            "which you had no part in",
            create(&format!("docs/reviews/add-tax-to-money-{}.md", today()), "Twice is wrong.\n"),
        ),
        cue(
            "into its final form",
            write("# Tax\n\nRound once,\nat the end. Old carts keep their totals.\n")
                + &say(json!({ "coverage": coverage })),
        ),
    ];
    Play::new(&["deep-plan", "add tax to money", "--involvement", "hands-off"], cues)
}

/// `rounds` are what each round's agent does. The benchmark prints the number in `cost.py`.
pub(super) fn optimize(rounds: &[String]) -> Play {
    let metric = json!({ "metric": "cost in ms", "command": "sh bench.sh", "better": "lower", "benchmark_files": ["bench.sh"] });
    let mut cues = vec![
        cue(
            "Set up the measurement",
            create("bench.sh", "echo \"p95 took $(head -1 cost.py) ms\"\n") + &say(metric),
        ),
        cue("Report at most five points", "@say money.py:2 is hot"),
    ];
    for (number, script) in (1..).zip(rounds).collect::<Vec<_>>().into_iter().rev() {
        cues.push(cue(
            &format!("Make this one change && IDEA {number}"),
            script.clone() + &say(json!({ "change": format!("change {number}") })),
        ));
        cues.push(cue(&format!("Round {number} was"), format!("@say ADVICE {number}")));
        cues.push(cue(
            &format!("Plan exactly one change && ADVICE {}", number - 1),
            format!("@say IDEA {number}"),
        ));
    }
    cues.push(cue("Plan how to measure", "@say ADVICE 0"));
    let play = Play::new(&["optimize", "cost of money"], cues);
    play.project.write("cost.py", "100\n");
    play.project.commit();
    play
}

pub(super) fn cost(figure: &str) -> String {
    create("cost.py", &format!("{figure}\n"))
}

pub(super) fn review() -> Play {
    let finding = json!({
        "title": "It rounds down", "priority": "p1", "path": "money.py", "line": 2, "quote": "return x - 1",
        "problem": "Always.", "suggestion": "Add.", "confidence": "high",
    });
    let cues = vec![
        cue(
            "A first reader noted && It stands.",
            say(json!({ "summary": "One.", "findings": [finding] })),
        ),
        cue("reviewer on a panel", say(json!({ "summary": "None.", "findings": [] }))),
        cue(
            "Try to refute",
            say(json!({ "verdicts": [{ "number": 1, "stands": true, "reason": "It does." }] })),
        ),
        cue("Look at the code behind", say(json!({ "doubt": "Is x ever negative?" }))),
        cue("Is x ever negative?", "@say It stands."),
        cue("Review this change", "@say money.py:2 rounds down."),
    ];
    let play = Play::new(&["review"], cues);
    play.project.write("money.py", "def round_up(x):\n    return x - 1\n");
    play
}

pub(super) fn work() -> Play {
    let audit = json!({ "resolved": true, "reason": "It is there." });
    let cues = vec![
        cue("Resolve todo 001", edit("money.py", "x + 1", "x + STEP") + "@say Named it."),
        cue("Resolve todo 002", create("step.py", "STEP = 1\n") + "@say Defined it."),
        cue("Another agent has worked", say(audit)),
    ];
    let play = Play::new(&["work"], cues);
    play.project.write("todos/001-ready-p1-a.md", "# Name the step\n");
    play.project.write("todos/002-ready-p1-b.md", "---\ndependencies: [1]\n---\n# Define it\n");
    play
}

/// The second step breaks the checks at first.
pub(super) fn refactor() -> Play {
    let step = |goal, role| json!({ "goal": goal, "keeps": "the results", "role": role });
    let cues = vec![
        cue("Report at most six cases", "@say money.py:1 is named badly"),
        cue(
            "You lead this refactoring",
            say(
                json!({ "moves": [step("name the step", "engineer"), step("name the class", "pair")] }),
            ),
        ),
        cue("Review this code for redundancy", "@say Name things."),
        cue("refactoring: name the step", edit("money.py", "x + 1", "x + STEP")),
        cue("refactoring: name the class && was sent back", edit("cart.py", "BROKEN", "Cart")),
        cue("refactoring: name the class", edit("cart.py", "class A", "class BROKEN")),
        cue("It is sound only if", say(json!({ "sound": true, "reason": "only a name" }))),
    ];
    Play::new(&["refactor", "money"], cues)
}

pub(super) fn note(section: &str, words: &str) -> String {
    edit(
        &format!("docs/investigations/money-is-too-high-{}.md", today()),
        &format!("## {section}\n"),
        &format!("## {section}\n\n{words}\n"),
    )
}

/// The first round's evidence is made up.
pub(super) fn investigate() -> Play {
    let conclusion = |quote| {
        say(
            json!({ "established": true, "cause": "round_up always adds one", "evidence": [{ "path": "money.py", "line": 1, "quote": quote }] }),
        )
    };
    let cues = vec![
        cue(
            "Fill in Symptoms",
            note("Symptoms", "One too many.")
                + &say(json!({ "hypotheses": ["round_up"], "errands": ["who wrote it?"] })),
        ),
        cue("Find out: who wrote it?", "@say It came with the first commit."),
        cue(
            "Try to rule each && did not settle it",
            note("Findings", "SECOND LOOK") + &say(json!({ "files": [] })),
        ),
        cue(
            "Try to rule each",
            note("Findings", "FIRST LOOK") + &say(json!({ "files": ["lib/notes.txt"] })),
        ),
        cue(
            "Read the lines that it cites && SURE",
            note("Root cause", "It adds one.") + &conclusion("return x + 1"),
        ),
        cue("Read the lines that it cites", conclusion("return ceil(x)")),
        cue("What is the root cause? && SECOND LOOK", "@say SURE: money.py:2"),
        cue("What is the root cause?", "@say Perhaps money.py:2"),
    ];
    Play::new(&["investigate", "money is too high"], cues)
}

pub(super) fn export() -> Play {
    Play::new(
        &["export", "round_up in money", "--budget", "2k"],
        vec![cue("Do not answer the request", say(json!({ "intent": "Question" })))],
    )
}

pub(super) fn today() -> String {
    let date =
        std::process::Command::new("date").env_clear().arg("+%F").output().expect("date").stdout;
    String::from_utf8_lossy(&date).trim().to_owned()
}
