//! Only in the fuzzer's build, where its input stands in for what git prints.

use std::{
    collections::VecDeque,
    process::{ExitStatus, Output},
    sync::Mutex,
};

static ANSWERS: Mutex<VecDeque<Vec<u8>>> = Mutex::new(VecDeque::new());

/// One for each of the next commands. Later ones print nothing.
pub fn answer_for_git(answers: Vec<Vec<u8>>) {
    *ANSWERS.lock().expect("no thread has panicked") = answers.into();
}

pub(super) fn next_answer() -> Option<Output> {
    let stdout = ANSWERS.lock().ok()?.pop_front().unwrap_or_default();
    Some(Output { status: ExitStatus::default(), stdout, stderr: Vec::new() })
}
