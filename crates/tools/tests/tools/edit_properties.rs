use cairn_testkit::seeded;
use cairn_tools::undo::Undo;
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};
use serde_json::json;

use crate::{Agent, with_agent};

#[derive(Clone, Copy, Debug)]
enum Encoding {
    Utf8,
    Utf8WithMark,
    Utf16,
    Raw,
}

/// In `Raw`, each character up to U+00FF is that byte, so the file is in no one encoding.
fn encode(text: &str, encoding: Encoding) -> Vec<u8> {
    match encoding {
        Encoding::Utf8 => text.into(),
        Encoding::Utf8WithMark => format!("\u{feff}{text}").into(),
        Encoding::Utf16 => {
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect()
        }
        Encoding::Raw => text.chars().map(|c| c as u8).collect(),
    }
}

#[test]
fn an_edit_leaves_every_other_byte_alone_and_undo_restores_them_all() {
    let (project, agent) = with_agent(&[]);
    let user = Agent::user(&project);
    let side = || {
        vec(
            select(vec![
                "a",
                "b c",
                "\t",
                "  ",
                "\n",
                "\r\n",
                "\r",
                "é ",
                "ü ",
                "\u{ff} ",
                "\u{93}\u{fa} ",
                "語 ",
                "$1",
            ]),
            0..30,
        )
    };
    let encodings =
        select(vec![Encoding::Utf8, Encoding::Utf8WithMark, Encoding::Utf16, Encoding::Raw]);
    proptest!(seeded(200), |(before in side(), after in side(), new in "[a-z$&\\\\ ]{0,12}", encoding in encodings)| {
        let file = |middle: &str| encode(&format!("start {} <{middle}> {}", before.concat(), after.concat()), encoding);
        project.write("a.txt", file("TARGET"));
        agent.replace("a.txt", "TARGET", &new);
        prop_assert_eq!(project.read("a.txt"), file(&new));
        user.run(Undo { id: None }).unwrap();
        prop_assert_eq!(project.read("a.txt"), file("TARGET"));
    });
}

#[test]
fn a_rewrite_keeps_the_bytes_of_the_lines_that_it_does_not_change() {
    let (project, agent) = with_agent(&[]);
    proptest!(seeded(60), |(ends in vec(select(vec!["\n", "\r\n"]), 1..20), changed: Index)| {
        let changed = changed.index(ends.len());
        let line = |at: usize, end: &str, word: &str| format!("{} {at}{end}", if at == changed { word } else { "line" });
        let file = |word| ends.iter().enumerate().map(|(at, end)| line(at, end, word)).collect::<String>();
        project.write("a.txt", file("old"));
        agent.text("read_file", json!({ "path": "a.txt" }));
        agent.text("apply_edits", json!({ "path": "a.txt", "rewrite": file("new").replace('\r', "") }));
        prop_assert_eq!(String::from_utf8(project.read("a.txt")).unwrap(), file("new"));
    });
}

#[test]
fn undoing_any_run_of_changes_passes_back_through_every_state_exactly() {
    let path = || {
        select(vec![
            "a.txt",
            "run.sh",
            "link",
            "dir",
            "dir/b.bin",
            "dir/c.txt",
            "new/deep/d.txt",
            "new",
        ])
    };
    let action = select(vec!["create", "move", "move", "delete", "edit"]);
    proptest!(seeded(40), |(steps in vec((action, path(), path(), "[a-c\n]{0,6}"), 1..12))| {
        let (project, agent) = with_agent(&[("a.txt", "\u{feff}a\r\nb"), ("run.sh", "a\n"), ("dir/b.bin", "\0\x01")]);
        #[cfg(unix)]
        {
            use std::os::unix::fs::{PermissionsExt, symlink};
            std::fs::set_permissions(project.path("run.sh"), PermissionsExt::from_mode(0o751)).unwrap();
            symlink("run.sh", project.path("link")).unwrap();
        }
        let mut states = Vec::new();
        for (action, path, new_path, text) in steps {
            let before = project.files();
            let outcome = match action {
                "edit" => agent.call("apply_edits", json!({ "path": path, "search": "a", "replace": text, "all": true })),
                _ => agent.call("file_actions", json!({ "action": action, "path": path, "new_path": new_path, "content": text, "if_exists": "overwrite" })),
            };
            match outcome.is_ok_and(|answer| answer.json["change_id"].is_number()) {
                true => states.push(before),
                false => prop_assert_eq!(project.files(), before),
            }
        }
        let user = Agent::user(&project);
        for state in states.into_iter().rev() {
            user.run(Undo { id: None }).unwrap();
            prop_assert_eq!(project.files(), state);
        }
    });
}
