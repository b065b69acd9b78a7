//! The sharing of a run's caps. `scripts/interop --remote` checks the rest against a real server.

use cairn_temporal::budget::{Accounts, Allowance, Amount, Caps, Ledger, Spending};
use cairn_testkit::seeded;
use proptest::prelude::*;

const REQUEST: u64 = 500;

fn tokens(count: u64) -> Amount {
    Amount([count, 0])
}

fn ledger_with(cap: Amount, spent: Accounts) -> Ledger {
    let mut ledger = Ledger::default();
    ledger.set_caps(&Caps { cap, spent });
    ledger
}

fn ask(ledger: &mut Ledger, attempt: &str, spent: Amount) -> Allowance {
    let (spent, asking) = ([(attempt.to_owned(), spent)].into(), Some(attempt.to_owned()));
    ledger.note(&Spending { spent, asking });
    ledger.allowance(attempt).expect("it has asked")
}

#[test]
fn what_an_attempt_leaves_unspent_goes_to_one_that_waits() {
    let mut ledger = ledger_with(Amount([3200, Amount::UNLIMITED]), Accounts::new());
    assert_eq!(
        ask(&mut ledger, "idle", tokens(0)),
        Allowance::Granted(Amount([100, Amount::UNLIMITED]))
    );
    assert_eq!(ask(&mut ledger, "busy", tokens(3150)), Allowance::Waiting);

    ledger.note(&Spending { spent: [("idle".into(), tokens(10))].into(), asking: None });
    assert_eq!(
        ledger.allowance("busy"),
        Some(Allowance::Granted(Amount([3152, Amount::UNLIMITED])))
    );
    assert_eq!(ask(&mut ledger, "busy", tokens(3190)), Allowance::UsedUp);
}

#[test]
fn a_cap_in_dollars_holds_as_one_in_tokens_does() {
    let earlier = [("done".to_owned(), Amount::new(10, Some(0.75)))].into();
    let mut ledger = ledger_with(Amount::new(1_000_000, Some(1.0)), earlier);
    let Allowance::Granted(granted) = ask(&mut ledger, "new", tokens(0)) else {
        panic!("no grant")
    };
    assert_eq!(granted.dollars(), Some(0.007813));
    assert_eq!(ask(&mut ledger, "new", Amount::new(20, Some(0.25))), Allowance::UsedUp);
}

proptest! {
    #![proptest_config(seeded(64))]

    /// At each turn, one worker makes a request if it is below its grant, and may end its attempt.
    #[test]
    fn workers_use_up_the_cap_and_exceed_it_only_by_a_request_each(
        cap in 1..40_000_u64,
        workers in 1..12_usize,
        turns in prop::collection::vec((0..12_usize, 1..=REQUEST, any::<bool>()), 400),
    ) {
        let mut ledger = ledger_with(Amount([cap, Amount::UNLIMITED]), Accounts::new());
        let mut attempts: Vec<(String, u64, u64)> =
            (0..workers).map(|it| (format!("first {it}"), 0, 0)).collect();
        let mut total = 0;
        let mut is_used_up = false;
        for (turn, (at, size, ends)) in turns.into_iter().enumerate() {
            let (id, spent, granted) = &mut attempts[at % workers];
            if *spent >= *granted {
                match ask(&mut ledger, id, tokens(*spent)) {
                    Allowance::Granted(more) => *granted = more.0[0],
                    Allowance::UsedUp => is_used_up = true,
                    Allowance::Waiting => {}
                }
            }
            if *spent < *granted {
                (*spent, total) = (*spent + size, total + size);
            }
            if ends {
                ledger.note(&Spending { spent: [(id.clone(), tokens(*spent))].into(), asking: None });
                (*id, *spent, *granted) = (format!("turn {turn}"), 0, 0);
            }
            prop_assert!(!is_used_up || total >= cap);
            prop_assert!(total < cap + workers as u64 * REQUEST);
        }
    }
}
