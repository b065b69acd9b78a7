//! Items that go to another machine, with both sides in this process.

use std::{collections::HashMap, sync::Mutex};

use cairn_testkit::{assert_has, assert_lacks};
use cairn_workflows::{
    Action, Done, Executor, Inputs, Landing, Library, Progress, RemoteAction, Request, Returned,
    Sending, Stop, Work, Workflow, run, run_item,
};
use serde_json::{Value, json};

const WORKFLOW: &str = r#"---
steps:
  - { id: read, call: echo, with: { text: "code from here", count: 7 } }
  - id: outer
    worktree: true
    steps:
      - id: list
        for_each: [{ id: a }, { id: b, depends_on: [a] }]
        parallel: true
        worktree: true
        remote: true
        on_failure: continue
        steps:
          - { id: said, agent: engineer, prompt: "{{ item.id }} {{ read.count }} {{ needs[0].said.text }}" }
          - { id: diff, call: echo, with: { text: "code from there", files: [x.py] } }
---
## result
{% for one in outer.list.each %}[{{ one.said.text }}|{{ one.diff.files[0] }}|{{ one.error }}]{% endfor %}
"#;

/// A call gives its arguments back, and an agent its prompt.
#[derive(Default)]
struct Machine {
    journal: Mutex<HashMap<String, Value>>,
    /// All that has gone to a worker or come back.
    traffic: Mutex<String>,
    /// What the next landings give. After those, work lands.
    landings: Mutex<Vec<Landing>>,
}

fn library() -> Library {
    Library::from([("x".to_owned(), Workflow::parse("x", WORKFLOW).expect("a workflow"))])
}

fn work() -> Work {
    Work { head: String::new(), base: String::new(), tree: String::new() }
}

impl Executor for Machine {
    fn perform(&self, request: &Request) -> Result<Done, Stop> {
        Ok(match &request.action {
            Action::Call { arguments, .. } => Done::of(arguments),
            Action::Prompt(prompt) => Done::of(json!({ "text": prompt.text.trim() })),
            Action::OpenWorktree { topic } | Action::Remote(RemoteAction::Open { topic, .. }) => {
                Done::of(json!({ "worktree": topic }))
            }
            Action::Remote(RemoteAction::Send(Sending { item, .. })) => {
                let result = run_item(&library(), item, &Self::default())?;
                *self.traffic.lock().expect("no panic") += &format!("{}{result}", json!(item));
                Done::of(Returned { result, work: work() })
            }
            Action::Remote(RemoteAction::Land { .. }) => {
                let next = self.landings.lock().expect("no panic").pop();
                Done::of(next.unwrap_or(Landing::Landed { recheck: Value::Null }))
            }
            Action::Remote(RemoteAction::Read { .. }) => {
                Done::of(json!({ "work": work(), "unresolved": [] }))
            }
            _ => Done::of(json!({ "merged": true })),
        })
    }

    fn recall(&self, key: &str) -> Result<Option<Value>, Stop> {
        Ok(self.journal.lock().expect("no panic").get(key).cloned())
    }

    fn remember(&self, key: &str, value: &Value) -> Result<(), Stop> {
        self.journal.lock().expect("no panic").insert(key.to_owned(), value.clone());
        Ok(())
    }

    fn tell(&self, _: Progress) {}

    fn width(&self) -> usize {
        1
    }
}

impl Machine {
    fn run(&self) -> String {
        run(&library(), "x", &Inputs::default(), self).expect("it ends").text
    }
}

#[test]
fn results_travel_both_ways_without_what_a_call_has_quoted() {
    let machine = Machine::default();
    assert_eq!(machine.run(), "[a 7|x.py|][b 7 a 7|x.py|]");
    assert_lacks(&machine.traffic.lock().unwrap(), &["code from"]);
}

#[test]
fn an_item_that_cannot_land_keeps_its_work_and_holds_up_those_that_need_it() {
    let conflict = Landing::Conflicts { work: work(), paths: vec!["x.py".to_owned()] };
    for (landings, why) in [
        (vec![Landing::Failed("a test fails".to_owned())], "after merging: a test fails"),
        (vec![conflict; 5], "its conflicts were not resolved: x.py"),
    ] {
        let text = Machine { landings: landings.into(), ..Machine::default() }.run();
        assert_has(&text, &[why, "is in the worktree a.]", "[||it was not started]"]);
    }
}

#[test]
fn a_remote_step_must_be_a_list_of_steps_in_worktrees() {
    let problem = |text: &str| Workflow::parse("x", text).err().expect("a problem").to_string();
    let plain = "---\nsteps: [{ id: a, remote: true, worktree: true, run: 'true' }]\n---\n";
    assert_has(&problem(plain), &["`remote` needs `for_each`"]);

    let unwrapped = WORKFLOW.replace("  - id: outer\n    worktree: true\n", "  - id: outer\n");
    let library = Library::from([("x".to_owned(), Workflow::parse("x", &unwrapped).unwrap())]);
    let stop = run(&library, "x", &Inputs::default(), &Machine::default()).err();
    assert_has(&format!("{stop:?}"), &["must be inside a step that has a worktree"]);
}
