use std::{collections::HashMap, sync::Mutex};

use cairn_workflows::{
    Action, Done, Executor, Inputs, Library, Progress, Request, Stop, Workflow, run,
};
use proptest::prelude::*;
use serde_json::{Value, json};

/// A call gives its arguments back, and a prompt gets the next of `replies`.
#[derive(Default)]
struct Echo {
    journal: Mutex<HashMap<String, Value>>,
    performed: Mutex<Vec<String>>,
    replies: Mutex<Vec<&'static str>>,
    /// It pauses the run at each request that it sees for the first time.
    refused: Option<Mutex<Vec<String>>>,
}

impl Executor for Echo {
    fn perform(&self, request: &Request) -> Result<Done, Stop> {
        if let Some(mut refused) = self
            .refused
            .as_ref()
            .map(|it| it.lock().expect("no panic"))
            .filter(|it| !it.contains(&request.id))
        {
            refused.push(request.id.clone());
            return Err(Stop::Paused(String::new()));
        }
        let request: Request =
            serde_json::from_value(json!(request)).expect("a request can travel");
        self.performed.lock().expect("no panic").push(request.id);
        let result = match request.action {
            Action::Call { arguments, .. } => arguments,
            _ => json!({ "text": self.replies.lock().expect("no panic").remove(0) }),
        };
        Ok(Done { result, tokens: 0 })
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
        3
    }
}

impl Echo {
    fn run(&self, steps: &str, result: &str) -> Result<String, String> {
        let workflow =
            Workflow::parse("x", &format!("---\nsteps:\n{steps}\n---\n## result\n{result}"))
                .map_err(|it| it.to_string())?;
        let library = Library::from([("x".to_owned(), workflow)]);
        loop {
            match run(&library, "x", &Inputs::default(), self) {
                Err(Stop::Paused(_)) => {}
                Err(Stop::Failed { why, .. } | Stop::Broke(why)) => return Err(why),
                other => return other.map(|it| it.text).map_err(|it| format!("{it:?}")),
            }
        }
    }

    fn performed(&self) -> Vec<String> {
        self.performed.lock().expect("no panic").clone()
    }
}

#[test]
fn a_structured_result_is_found_in_a_reply_and_gets_one_repair() {
    let steps = "  - { id: a, agent: self, prompt: x, returns: { size: number, kind: big|small, tags?: [text] } }";
    let reply = |replies: &[&'static str]| {
        Echo { replies: replies.to_vec().into(), ..Echo::default() }
            .run(steps, "{{ a.size + 1 }} {{ a.kind }} {{ a.tags | length }} {{ a.text }}")
    };
    assert_eq!(reply(&["fn f() { {} }\n```json\n{\"size\": \"2\", \"kind\": \"BIG\", \"tags\": \"x\"}\n```\nor {\"a\": 1}"]).unwrap(), "3 big 1 fn f() { {} }\n\nor {\"a\": 1}");
    assert_eq!(
        reply(&["It is two.", r#"{"size": 2, "kind": "small"}"#]).unwrap(),
        "3 small 0 It is two."
    );
    assert_eq!(
        reply(&["{}", r#"{"size": 2, "kind": "huge"}"#]).unwrap_err(),
        r#"a: `kind` must be <"big" or "small">"#
    );
    assert!(reply(&["{}", r#"{"size": 2,}"#]).unwrap_err().contains("not valid"));
}

#[test]
fn a_failure_goes_back_as_often_as_allowed_and_once_more_for_each_resume() {
    let steps = "  - { id: a, call: echo }\n  - { id: b, call: echo, with: { ok: false, error: no }, on_failure: { back_to: a, at_most: 1 } }";
    let echo = Echo::default();
    assert_eq!(echo.run(steps, ""), Err("b: no".into()));
    assert_eq!(echo.performed(), ["a:do", "b:do", "a#2:do", "b#2:do"]);
    assert!(echo.run(steps, "").is_err());
    assert_eq!(echo.performed()[4..], ["b#2~1:do", "a#3:do", "b#3:do"]);
}

#[test]
fn figures_are_read_as_people_print_them_and_a_template_cannot_run_away() {
    let figure = |output: &str| {
        Echo::default().run(
            &format!("  - {{ id: a, value: {} }}", json!(output)),
            "{{ a.value | last_number | figure }}",
        )
    };
    for (output, expected) in [
        ("run 3\np95: 1,234.5 ms\n", "1234.5"),
        ("-1e-3s", "-0.001"),
        ("0.30000000000000004", "0.3"),
        ("7\nno p95", ""),
        ("12345678", "12345678"),
    ] {
        assert_eq!(figure(output).unwrap(), expected);
    }
    let endless = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    assert!(Echo::default().run("  - { id: a, value: 1 }", endless).unwrap_err().contains("fuel"));
}

proptest! {
    #![proptest_config(cairn_testkit::seeded(64))]

    #[test]
    fn each_item_runs_once_after_all_that_it_needs_however_often_the_run_pauses(
        shapes in prop::collection::vec((any::<u8>(), prop::bool::weighted(0.8)), 1..8),
        is_parallel: bool,
    ) {
        // An item needs only later ones, so the order of the list is of no help.
        let needs = |at: usize| -> Vec<usize> { (at + 1..shapes.len()).filter(|other| shapes[at].0 >> other & 1 == 1).collect() };
        let items: Vec<Value> = (0..shapes.len()).map(|at| json!({ "id": at, "depends_on": needs(at), "passes": shapes[at].1 })).collect();
        let steps = format!("  - {{ id: all, for_each: {}, parallel: {is_parallel}, call: echo, with: {{ ok: '{{{{ item.passes }}}}' }}, on_failure: continue }}", json!(items));
        let echo = Echo { refused: Some(Mutex::default()), ..Echo::default() };
        prop_assert_eq!(echo.run(&steps, "{{ all.each | length }}"), Ok(shapes.len().to_string()));
        let performed = echo.performed();
        let places = |at: usize| -> Vec<usize> { (0..performed.len()).filter(|it| performed[*it] == format!("all[{at}]:do")).collect() };
        for at in 0..shapes.len() {
            let is_ready = needs(at).iter().all(|it| shapes[*it].1 && !places(*it).is_empty());
            prop_assert_eq!(places(at).len(), usize::from(is_ready));
            prop_assert!(!is_ready || needs(at).iter().all(|it| places(*it) < places(at)));
        }
    }
}
