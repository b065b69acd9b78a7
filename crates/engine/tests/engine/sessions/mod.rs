//! Sessions that need every operation: those that start sessions, or run workflows.

mod sandbox;
mod trees;

use cairn_engine::{
    HOOKS, OPERATIONS,
    setup::{SaveChoice, checks::SaveChecks},
    tokens::IssueToken,
};
use cairn_operation::{Authority, Caller, Error, Operation, config::trust::SetTrust};
use cairn_runs::operations::managing::EnableWorkflow;
use cairn_sessions::Role;
use cairn_testhost::{ExpectError, Rig};
use cairn_testkit::{scripted_model, shop};

fn rig(config: &str) -> Rig {
    Rig::new(OPERATIONS, HOOKS, shop(), config, scripted_model)
}

#[test]
fn tokens_settings_and_trust_stay_the_users_even_with_full_access() {
    let rig = rig("[oversight]\nfull_access = true");
    let mut session = rig.user();
    let id = rig.user().agent("@say Hello").session_id;
    session.connection.caller = Caller::Session { id, role: Role::Pair, is_direct: true };
    for caller in [session, rig.client("editor")] {
        let issued = caller.try_run(IssueToken { name: "mine".into(), is_read_only: false });
        issued.fails_as(|it| matches!(it, Error::Forbidden { .. }), &[]);
    }
    // These change settings or trust, and are no tools, so no agent can even name them.
    fn is_only_for_the_user<O: Operation>() -> bool {
        O::AUTHORITY == Authority::User && OPERATIONS.find_for_step(O::NAME).is_none()
    }
    assert!(is_only_for_the_user::<SetTrust>() && is_only_for_the_user::<SaveChoice>());
    assert!(is_only_for_the_user::<SaveChecks>() && is_only_for_the_user::<EnableWorkflow>());
}
