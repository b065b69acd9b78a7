//! However a run is cut off, it resumes to the same result.

use crate::{
    harness::resuming::assert_resumes,
    scenarios::{self, cost},
};

#[test]
fn orchestrate() {
    assert_resumes(scenarios::orchestrate);
}

#[test]
fn deep_plan() {
    assert_resumes(scenarios::deep_plan);
}

#[test]
fn optimize() {
    assert_resumes(|| scenarios::optimize(&[cost("120"), cost("99.9")]));
}

#[test]
fn build() {
    assert_resumes(scenarios::build);
}

#[test]
fn refactor() {
    assert_resumes(scenarios::refactor);
}

#[test]
fn investigate() {
    assert_resumes(scenarios::investigate);
}

#[test]
fn export() {
    assert_resumes(scenarios::export);
}
