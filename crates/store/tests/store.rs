use std::path::{Path, PathBuf};

use cairn_repo::{Content, Step};
use cairn_store::{Error, NewChange, Store, StoredContext, StoredView, Transaction};

fn write<T>(store: &Store, work: impl FnOnce(&Transaction) -> Result<T, Error>) -> T {
    store.write(work).expect("the queries run")
}

fn context(id: &str, is_kept: bool) -> StoredContext {
    let (owner, roots, settings) = ("test".into(), vec!["/a".into(), "/b".into()], "{}".into());
    StoredContext { id: id.into(), owner, made_on: id.into(), roots, settings, is_kept, used_at: 5 }
}

#[test]
fn a_database_that_is_newer_or_damaged_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().expect("a folder");
    let [newer, damaged] = ["newer.db", "damaged.db"].map(|name| folder.path().join(name));
    let connection = rusqlite::Connection::open(&newer).expect("a database");
    connection.pragma_update(None, "user_version", 999).expect("a version");
    std::fs::write(&damaged, "not a database ".repeat(100)).expect("a file");
    for (path, cause) in [(newer, "a newer Cairn wrote it"), (damaged, "not a database")] {
        let before = std::fs::read(&path).expect("its bytes");
        let message = Store::open(&path).err().expect("a refusal").to_string();
        assert!(message.contains(cause) && message.contains(".db"), "{message}");
        assert_eq!(std::fs::read(&path).expect("its bytes"), before);
    }
}

#[test]
fn moving_a_folder_takes_its_files_along_and_no_others() {
    let folder = tempfile::tempdir().expect("a folder");
    let store = Store::open(&folder.path().join("cairn.db")).expect("a database");
    let path = |text: &str| text.split('/').collect::<PathBuf>();
    let views = write(&store, |it| {
        it.save_context(&context("c", false))?;
        for file in ["src/a", "src.rs", "src0/b", "src/deep/c"] {
            it.save_view("c", &path(file), &StoredView::default())?;
        }
        it.move_paths(Path::new("src"), Path::new("lib"))?;
        it.views("c")
    });
    let paths: Vec<PathBuf> = views.into_iter().map(|(path, _)| path).collect();
    assert_eq!(paths, ["lib/a", "src.rs", "src0/b", "lib/deep/c"].map(path));
}

#[test]
fn pruning_keeps_what_is_marked_and_the_contents_that_newer_changes_share() {
    let folder = tempfile::tempdir().expect("a folder");
    let store = Store::open(&folder.path().join("cairn.db")).expect("a database");
    let file = |text: &str| Content::File { bytes: text.into(), mode: None };
    let edit = |made_at: i64, before: &str, after: &str| {
        let change = NewChange { made_at, ..NewChange::default() };
        let step = Step::Replace { path: "/a/x".into(), before: file(before), after: file(after) };
        write(&store, |it| it.add_change(&change, &[step]))
    };
    let (old, new) = (edit(1, "one", "two"), edit(20, "two", "three"));
    write(&store, |it| {
        it.save_context(&context("kept", true))?;
        it.save_context(&context("idle", false))?;
        it.delete_contexts_unused_since(10)?;
        it.delete_changes_made(0..10)?;
        assert!(it.change(old)?.is_none() && it.context("idle")?.is_none());
        assert_eq!(it.context("kept")?.expect("it stays").roots, ["/a", "/b"].map(PathBuf::from));
        let [Step::Replace { before, after, .. }] = &it.steps(new)?[..] else { panic!("one step") };
        assert_eq!([before, after], [&file("two"), &file("three")]);
        Ok(())
    });
}

#[test]
fn a_database_of_the_first_format_opens_whole() {
    let folder = tempfile::tempdir().expect("a folder");
    let path = folder.path().join("cairn.db");
    let first = rusqlite::Connection::open(&path).expect("a database");
    first.execute_batch(include_str!("../migrations/001-first.sql")).expect("the first format");
    let rows = "PRAGMA user_version = 1; INSERT INTO contexts VALUES ('c', 'me', 'shell', x'2f61', '{}', 1, 5);
        INSERT INTO selected VALUES (1, 'c', x'2f612f78', 'view')";
    first.execute_batch(rows).expect("some rows");
    write(&Store::open(&path).expect("it opens"), |it| {
        it.save_chat("c", "Why?", "[]", None)?;
        assert_eq!(
            it.views("c")?,
            [("/a/x".into(), StoredView { json: "view".into(), base: String::new() })]
        );
        assert_eq!(it.chats(&["/a".into()], false, "", 9)?[0].title, "Why?");
        Ok(())
    });
}

#[test]
fn a_database_of_the_second_format_opens_whole_but_not_under_an_engine_that_uses_it() {
    let folder = tempfile::tempdir().expect("a folder");
    let path = folder.path().join("cairn.db");
    let second = rusqlite::Connection::open(&path).expect("a database");
    let format =
        [include_str!("../migrations/001-first.sql"), include_str!("../migrations/002-chats.sql")];
    second.execute_batch(&format.concat()).expect("the second format");
    let rows = "PRAGMA user_version = 2; INSERT INTO contexts VALUES ('c', 'me', 'chat', x'2f61', '{}', 1, 5);
        INSERT INTO chats VALUES ('c', 'Why?', '[]', NULL); INSERT INTO questions VALUES (1, 'c', 'Why so?', 5)";
    second.execute_batch(rows).expect("some rows");
    let engine = Store::hold_format(&path).expect("a lock");
    assert!(
        Store::open(&path).is_err_and(|error| error.to_string().contains("cairn serve --stop"))
    );
    drop(engine);
    write(&Store::open(&path).expect("it opens"), |it| {
        assert_eq!(it.exchanges("c")?[0].question, "Why so?");
        assert!(it.sessions_by_id_prefix("")?.is_empty());
        Ok(())
    });
}

#[test]
fn a_database_of_the_fifth_format_opens_with_its_sessions() {
    let folder = tempfile::tempdir().expect("a folder");
    let path = folder.path().join("cairn.db");
    let fifth = rusqlite::Connection::open(&path).expect("a database");
    let format = [
        include_str!("../migrations/001-first.sql"),
        include_str!("../migrations/002-chats.sql"),
        include_str!("../migrations/003-sessions.sql"),
        include_str!("../migrations/004-runs.sql"),
        include_str!("../migrations/005-lessons.sql"),
    ];
    fifth.execute_batch(&format.concat()).expect("the fifth format");
    let rows = "PRAGMA user_version = 5; INSERT INTO sessions VALUES ('a', 'a/', 'user', x'2f61', 7, 1, '[1]'), ('b', 'b/', 'user', x'2f61', 0, 2, '[2]')";
    fifth.execute_batch(rows).expect("some rows");
    write(&Store::open(&path).expect("it opens"), |it| {
        let mut listed = Vec::new();
        it.visit_sessions(&Default::default(), false, |details| {
            listed.push(details);
            std::ops::ControlFlow::Continue(())
        })?;
        assert_eq!(listed, ["[2]", "[1]"]);
        Ok(())
    });
}

#[test]
fn versions_of_a_file_share_their_bytes_and_deleting_them_gives_the_room_back() {
    let folder = tempfile::tempdir().expect("a folder");
    let path = folder.path().join("cairn.db");
    let store = Store::open(&path).expect("a database");
    let size =
        || store.shrink().map(|()| path.metadata().expect("a file").len()).expect("it shrinks");
    let version = |number: usize| -> String {
        (0..10_000).map(|line| format!("value_{line} = {}\n", usize::from(line < number))).collect()
    };
    let file = |number| Content::File { bytes: version(number).into(), mode: Some(0o644) };
    let view = |number| StoredView { json: "{}".into(), base: version(number) };
    let empty = size();
    let add = |number: usize| {
        write(&store, |it| {
            it.save_context(&context(&number.to_string(), true))?;
            it.save_view(&number.to_string(), Path::new("/a/x"), &view(number))?;
            it.save_view(&number.to_string(), Path::new("/a/x"), &view(number + 1))?;
            let step = Step::Replace {
                path: "/a/x".into(),
                before: file(number),
                after: file(number + 1),
            };
            it.add_change(&NewChange::default(), &[step])
        })
    };
    let changes: Vec<i64> = (0..30).map(add).collect();
    assert!(size() - empty < 4 * version(0).len() as u64, "{} bytes", size() - empty);
    write(&store, |it| {
        assert_eq!(it.contexts_slicing(Path::new("/a/x"), "nobody", 2)?, ["29", "28"]);
        it.delete_change(changes[6])?;
        it.delete_context("6")?;
        let [Step::Replace { before, after, .. }] = &it.steps(changes[7])?[..] else {
            panic!("one step")
        };
        assert!([before, after] == [&file(7), &file(8)]);
        it.delete_changes_made(0..10)?;
        assert!(it.view("7", Path::new("/a/x"))? == Some(view(8)));
        (0..30).try_for_each(|number| it.delete_context(&number.to_string()))
    });
    assert_eq!(size(), empty);
}

#[test]
fn a_database_of_the_released_format_keeps_its_contents_and_can_shrink() {
    let folder = tempfile::tempdir().expect("a folder");
    let path = folder.path().join("cairn.db");
    let released = rusqlite::Connection::open(&path).expect("a database");
    let migrations = Path::new(env!("CARGO_MANIFEST_DIR")).join("migrations").read_dir();
    let mut migrations: Vec<_> =
        migrations.expect("a folder").flatten().map(|it| it.path()).collect();
    migrations.sort();
    for migration in &migrations[..7] {
        released.execute_batch(&std::fs::read_to_string(migration).expect("SQL")).expect("it runs");
    }
    let rows = "PRAGMA user_version = 7;
        INSERT INTO changes VALUES (1, 'done', x'2f61', '', '', NULL, x'', '', '{}', NULL, 5);
        INSERT INTO contents VALUES (1, x'00', 'file', NULL, zeroblob(2000000));
        INSERT INTO steps VALUES (1, 0, x'2f612f78', NULL, NULL, NULL, 1)";
    released.execute_batch(rows).expect("some rows");
    drop(released);
    let store = Store::open(&path).expect("it opens");
    write(&store, |it| {
        let [Step::Replace { after, .. }] = &it.steps(1)?[..] else { panic!("one step") };
        assert!(after.bytes() == Some(&vec![0; 2_000_000]));
        it.delete_change(1)
    });
    store.shrink().expect("it shrinks");
    assert!(path.metadata().expect("a file").len() < 1_000_000);
}
