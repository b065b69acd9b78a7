//! Lets the fuzzer's input stand in for what git prints. Only the fuzzer's build has this module.

use std::{
    collections::VecDeque,
    process::{ExitStatus, Output},
    sync::Mutex,
};

static ANSWERS: Mutex<VecDeque<Vec<u8>>> = Mutex::new(VecDeque::new());

/// Sets the output of each of the next git commands. Later commands print nothing.
pub fn answer_for_git(answers: Vec<Vec<u8>>) {
    *ANSWERS.lock().expect("no thread has panicked") = answers.into();
}

pub(super) fn next_answer() -> Option<Output> {
    let stdout = ANSWERS.lock().ok()?.pop_front().unwrap_or_default();
    Some(Output { status: ExitStatus::default(), stdout, stderr: Vec::new() })
}
