use std::{fs, path::PathBuf, sync::Arc, thread, time::Duration};

use cairn_context::{Memory, PackRequest, Workspace};
use cairn_repo::{NoProgress, Roots};
use cairn_testkit::{Project, fake_token, seeded};
use proptest::{collection::vec, prelude::*};

use crate::{context, filler, pack, paths, ranking, request};

fn files_below(folder: PathBuf) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.flat_map(|path| if path.is_dir() { files_below(path) } else { vec![path] }).collect()
}

fn reply(project: &Project, task: &str) -> String {
    serde_json::to_string(&context(project, task, 3000)).expect("plain data")
}

#[test]
fn every_kind_of_change_shows_in_the_next_run() {
    let project =
        Project::in_git(&[("a.py", "def apple(): pass\n"), ("b.py", "def berry(): pass\n")]);
    assert_eq!(ranking(&project, "apple"), ["a.py"]);

    // The same size and the same time, as `rsync -t` or a quick second save leaves it.
    let time = fs::metadata(project.path("a.py")).unwrap().modified().unwrap();
    project.write("a.py", "def lemon(): pass\n");
    fs::File::options().write(true).open(project.path("a.py")).unwrap().set_modified(time).unwrap();
    assert!(ranking(&project, "apple").is_empty());
    assert_eq!(ranking(&project, "lemon"), ["a.py"]);

    fs::rename(project.path("b.py"), project.path("c.py")).unwrap();
    assert_eq!(ranking(&project, "berry"), ["c.py"]);
    project.write(".gitignore", "c.py\n");
    assert!(ranking(&project, "berry").is_empty());
    project.write("a.py", b"\0lemon");
    assert!(ranking(&project, "lemon").is_empty());
}

#[test]
fn a_cached_outline_is_never_used_for_other_text() {
    let code: String = (0..40).map(filler).collect();
    let project = Project::with(&[("a.py", &format!("def apple(): pass\n{code}"))]);
    assert_eq!(context(&project, "apple", 500).definitions[0].line, 1);
    project.write("a.py", format!("{code}def apple(): pass\n"));
    assert_eq!(context(&project, "apple", 500).definitions[0].line, 361);
}

#[test]
fn a_damaged_cache_is_rebuilt() {
    let project = Project::with(&[
        ("a.py", &(0..40).map(filler).collect::<String>()),
        ("b.py", "def berry(): pass\n"),
    ]);
    let expected = reply(&project, "berry step_3 values");
    let damages: [fn(&mut Vec<u8>); 4] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.fill(0xff),
        // Spares a segment's table at the end, so that the damage shows only in a look-up.
        |bytes| (0..bytes.len() * 3 / 4).for_each(|at| bytes[at] ^= 1),
    ];
    for damage in damages {
        for part in ["manifest", "segments", "outlines"] {
            let files = files_below(project.home().join("cache"));
            let victims: Vec<_> =
                files.iter().filter(|file| file.iter().any(|name| name == part)).collect();
            assert!(!victims.is_empty(), "{part}");
            for file in victims {
                let mut bytes = fs::read(file).unwrap();
                damage(&mut bytes);
                fs::write(file, bytes).unwrap();
            }
            assert_eq!(reply(&project, "berry step_3 values"), expected, "{part}");
        }
    }
}

#[test]
fn a_cache_that_cannot_be_written_only_costs_a_warning() {
    let project = Project::with(&[("a.py", "def apple(): pass\n")]);
    fs::write(project.home().join("cache"), "a file, not a folder").unwrap();
    let found = context(&project, "apple", 1000);
    assert_eq!(found.ranking[0].path.as_str(), "a.py");
    assert!(found.package.warnings[0].message.starts_with("cannot use the cache"));
}

#[test]
fn many_small_changes_leave_few_files_in_the_cache() {
    let project = Project::with(&[]);
    for number in 0..25 {
        project.write(format!("{number}.py"), filler(number));
        assert_eq!(ranking(&project, "values").len(), number + 1);
    }
    assert!(files_below(project.home().join("cache")).len() <= 4);
}

proptest! {
    #![proptest_config(seeded(8))]

    /// Some files are large enough to keep a segment of their own.
    #[test]
    fn an_updated_index_answers_as_a_new_one_does(edits in vec((0..6usize, 0..4usize, any::<bool>()), 1..10)) {
        let project = Project::with(&[]);
        for (file, word, is_large) in edits {
            // The dots break up the spaces, since one long run of them is slow to tokenize.
            let padding = format!("{:>64}", ".\n").repeat(if is_large { 4700 } else { 0 });
            match ["apple", "berry", "lemon"].get(word) {
                Some(word) => project.write(format!("{file}.cfg"), format!("{word} apple\n{padding}")),
                None => drop(fs::remove_file(project.path(format!("{file}.cfg")))),
            }
            ranking(&project, "nothing");
        }
        let updated = reply(&project, "apple berry lemon");
        fs::remove_dir_all(project.home().join("cache")).unwrap();
        prop_assert_eq!(updated, reply(&project, "apple berry lemon"));
    }
}

#[test]
fn a_secret_stays_hidden_when_the_outline_comes_from_the_cache() {
    let code: String = (0..40).map(filler).collect();
    let source = format!("def apple():\n    return '{}'\n{code}", fake_token());
    let project = Project::with(&[("a.py", &source)]);
    // This caches the outline from a text whose secret is already blanked.
    pack(&project, PackRequest { maps: paths(&["a.py"]), ..Default::default() });
    for _ in 0..2 {
        let text = context(&project, "apple", 500).package.text;
        assert!(text.contains("return '[REDACTED]'"), "{text}");
    }
}

#[test]
fn a_process_that_stays_alive_gives_what_a_new_one_gives() {
    let code: String = (0..40).map(filler).collect();
    let project =
        Project::in_git(&[("a.py", &format!("def apple(): pass\n{code}")), ("b.py", "x = 1\n")]);
    let memory = Arc::new(Memory::new(None));
    memory.tracker.start_watching();
    let changes: [&dyn Fn(); 4] = [
        &|| project.write("a.py", format!("def lemon(): pass\n{code}")),
        &|| project.write("b.py", "def apple(): pass\n"),
        &|| drop(project.git(&["commit", "-qam", "Peel the apple"])),
        &|| fs::remove_file(project.path("b.py")).unwrap(),
    ];
    let warm_reply = || {
        let roots = Roots::open(&[project.root()]).unwrap().with_tracker(&memory.tracker);
        let workspace = Workspace::new(roots, &project.home().join("own"), &NoProgress);
        let context = workspace.with_memory(&memory).context(&request("peel apple", 3000));
        serde_json::to_string(&context.unwrap()).unwrap()
    };
    for change in changes {
        // Nothing is remembered of files that have only just changed.
        thread::sleep(Duration::from_millis(60));
        assert_eq!(warm_reply(), warm_reply());
        change();
        assert_eq!(warm_reply(), reply(&project, "peel apple"));
    }
}
