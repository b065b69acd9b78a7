//! Finding sessions.

use cairn_host::operations::sessions::{inbox::ReadInbox, managing::SetSession};
use cairn_sessions::Reshelving;

use crate::*;

#[test]
fn a_session_is_found_by_words_from_any_of_its_messages_and_by_its_labels() {
    let rig = Rig::new();
    let id = rig.agent("Descale the kettle\n@say Done");
    rig.send(&id, "Then boil some\nwater\n@say Done");
    let other = rig.agent("Water the plants, and boil some eggs\n@say Done");
    let name = format!("Größe {}", "und so weiter ".repeat(6).trim());
    let shelving = Reshelving { group: Some("Kitchen".into()), ..Reshelving::default() };
    rig.run(SetSession {
        id: id.to_string(),
        name: Some(name.clone()),
        shelving,
        ..SetSession::default()
    });
    assert_eq!(rig.report(&id).name, name);
    for (query, expected) in [
        ("kettle water", vec![&id]),
        ("water boil", vec![&other, &id]),
        ("\"some water\"", vec![&id]),
        ("“boil some eggs”", vec![&other]),
        ("kitchen boil", vec![&id]),
        ("GRÖßE", vec![&id]),
        (&id[..6], vec![&id]),
        ("kettle eggs", vec![]),
    ] {
        let found = rig.run(FindSessions { query: Some(query.into()), ..listing() }).sessions;
        assert_eq!(
            Vec::from_iter(found.iter().map(|it| &it.session.session_id)),
            expected,
            "{query}"
        );
    }
}

#[test]
fn a_failed_session_is_in_the_inbox_until_it_goes_on() {
    let rig = Rig::new();
    let failed = rig.outside().attend(task("@crash")).session_id;
    rig.agent("@say Fine");
    let listed = || Vec::from_iter(rig.run(ReadInbox).failed.into_iter().map(|it| it.session_id));
    assert_eq!(listed(), std::slice::from_ref(&failed));
    rig.send(&failed, "@say Back");
    assert!(listed().is_empty());
}
