//! Whatever a tracker remembers, a change that was made before a call is seen by that call.

use std::{
    fs,
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use cairn_repo::{NoProgress, Roots, Search, SearchOptions, Survey, SurveyCache, Tracker};
use cairn_testkit::{Project, seeded};
use proptest::prelude::*;

use crate::{files, root};

const FILES: [(&str, &str); 6] = [
    (".gitignore", "*.log\nbuild/\n"),
    (".cairnignore", "private/\n"),
    ("src/a.py", "needle = 1\n"),
    ("src/deep/b.py", "other = 2\n"),
    ("private/deep/notes.md", "hidden\n"),
    ("build/out/c.py", "built\n"),
];

/// Shell commands, each of which starts from what those before it have left.
const CHANGES: [&str; 26] = [
    "echo 'needle = 2' > src/deep/b.py",
    "echo 'nodule = 2' > src/b.tmp && mv src/b.tmp src/deep/b.py",
    "chmod +x src/a.py",
    "echo needle > src/new.py",
    "echo needle > run.log",
    "echo more >> private/deep/notes.md",
    "mkdir gone && mv src/a.py gone && echo y >> gone/a.py && mv gone/a.py src && rmdir gone",
    "mkdir -p empty/in/side",
    "echo needle > empty/in/side/late.py",
    "mv src/deep src/moved",
    "echo needle >> src/moved/b.py",
    "cp -r src copy && rm -r src && mv copy src",
    "echo x > src/a.py",
    "ln src/a.py src/twin.py && ln src/new.py ../outside",
    "echo needle >> src/twin.py",
    "echo x > ../outside",
    "ln src/moved/b.py ../late && echo x > ../late",
    "echo new.py >> .gitignore",
    "echo moved > src/.cairnignore",
    "ln -s ../target link",
    "touch ../target",
    "rm src/twin.py && mkfifo src/twin.py",
    "rm -r empty && echo needle > empty",
    "cd .. && mv project old && cp -a old project && echo needle > project/src/a.py",
    "echo x > src/a.py",
    // This makes more events than the kernel's queue holds by default.
    "i=0; while [ $i -lt 6000 ]; do echo > run.log; i=$((i+1)); done; echo needle > src/a.py",
];

const CHANGES_IN_GIT: [&str; 9] = [
    "git add -f build/out/c.py",
    "echo needle > build/out/c.py",
    "echo needle > extra.py",
    "mkdir -p .git/info && echo extra.py > .git/info/exclude",
    "echo > .git/info/exclude && git config core.excludesFile ../excludes",
    "echo extra.py > ../excludes",
    "mkdir inner && echo needle > inner/d.py",
    "git -C inner init -q",
    "git rm -qf --cached build/out/c.py",
];

/// Keeps the last survey as another process would find it, and counts the surveys.
#[derive(Clone, Default)]
struct Cache(Arc<Mutex<(Vec<u8>, usize)>>);

impl SurveyCache for Cache {
    fn load(&self, _: &Path) -> Option<Survey> {
        postcard::from_bytes(&self.0.lock().expect("a lock").0).ok()
    }

    fn store(&self, _: &Path, survey: &Survey) {
        let mut kept = self.0.lock().expect("a lock");
        *kept = (postcard::to_stdvec(survey).expect("bytes"), kept.1 + 1);
    }
}

impl Cache {
    fn new_process(&self, project: &Project) -> Roots {
        root(project).with_tracker(&Arc::new(Tracker::new(Some(Box::new(self.clone())))))
    }

    fn surveys(&self) -> usize {
        self.0.lock().expect("a lock").1
    }
}

fn watched(project: &Project) -> Roots {
    let tracker = Arc::new(Tracker::new(None));
    tracker.start_watching();
    root(project).with_tracker(&tracker)
}

/// Nothing is remembered of a file that has only just changed.
fn let_settle() {
    thread::sleep(Duration::from_millis(60));
}

fn search(roots: &Roots, pattern: &str, options: &SearchOptions) -> String {
    let targets = roots.locate(&[""; 0]).expect("the files").targets;
    let search = Search::new(pattern, options).expect("a valid pattern");
    format!("{:?}", search.run(roots, &targets, &NoProgress).collect::<Vec<_>>())
}

fn all_that_is_seen(roots: &Roots) -> String {
    let listing = roots.list();
    let history: Vec<bool> = listing.files.iter().map(|it| listing.has_history(it)).collect();
    let found = search(roots, "needle", &SearchOptions::default());
    format!("{:#?}", (&listing.files, &listing.skipped, roots.stamps(&listing), history, found))
}

fn snapshot(roots: &Roots) -> Option<String> {
    let snapshot = roots.checkout().ok()?.snapshot().expect("a snapshot");
    Some(format!("{:?}", (snapshot.tree, snapshot.ignored, snapshot.left_out)))
}

fn sees_each_change(project: &Project, changes: &[&str]) {
    let (watched, cache) = (watched(project), Cache::default());
    let name = project.root().file_name().expect("a name").to_string_lossy().into_owned();
    for (number, change) in changes.iter().enumerate() {
        let_settle();
        all_that_is_seen(&watched);
        snapshot(&watched);
        assert!(watched.list().stamps.is_some(), "not watched before `{change}`");
        cache.new_process(project).list();
        let surveys = cache.surveys();
        cache.new_process(project).list();
        assert!(surveys > 0 && cache.surveys() == surveys, "not cached before `{change}`");

        let script = change.replace("project", &name);
        assert!(project.command("sh").args(["-ec", &script]).status().expect("sh").success());
        // Either a listing or a snapshot may be the first to hear of the change.
        if number % 2 == 0 {
            watched.list();
        }
        assert_eq!(snapshot(&watched), snapshot(&root(project)), "{change}");
        let expected = all_that_is_seen(&root(project));
        assert_eq!(all_that_is_seen(&watched), expected, "{change}");
        assert_eq!(all_that_is_seen(&cache.new_process(project)), expected, "{change}");
    }
}

#[test]
fn every_kind_of_change_is_seen_in_a_repository() {
    sees_each_change(&Project::in_git(&FILES), &[&CHANGES_IN_GIT[..], &CHANGES].concat());
}

#[test]
fn every_kind_of_change_is_seen_outside_git() {
    sees_each_change(&Project::with(&FILES), &CHANGES);
}

#[test]
fn changes_are_seen_in_a_submodule() {
    let (project, library) = (Project::in_git(&FILES), Project::in_git(&[("money.py", "x\n")]));
    let address = library.root().to_string_lossy().into_owned();
    project.git(&["-c", "protocol.file.allow=always", "submodule", "add", "-q", &address, "lib"]);
    let changes = [
        "echo needle > lib/money.py",
        // Only the outer repository ignores this name.
        "mkdir -p lib/empty/build",
        "echo needle > lib/empty/build/new.py",
        "mkdir -p .git/modules/lib/info && echo new.py > .git/modules/lib/info/exclude",
        "git -C lib add -f empty",
    ];
    sees_each_change(&project, &changes);
}

#[test]
fn the_stamps_stay_the_same_until_a_listed_file_is_written() {
    let project = Project::in_git(&FILES);
    project.write("run.log", "");
    let_settle();
    let roots = watched(&project);
    let stamps = || roots.list().stamps.expect("the root is watched");
    let first = stamps();
    project.write("run.log", "more");
    project.write("build/out/d.py", "");
    fs::create_dir(project.path("brief"))
        .and_then(|()| fs::remove_dir(project.path("brief")))
        .unwrap();
    assert!(Arc::ptr_eq(&first, &stamps()));
    project.write("src/a.py", "needle = 1\n");
    assert!(!Arc::ptr_eq(&first, &stamps()));
}

#[test]
fn in_a_tree_too_large_to_compare_at_each_call_the_events_are_enough() {
    let project = Project::with(&FILES);
    for number in 0..12_000 {
        fs::File::create(project.path(format!("src/{number}"))).unwrap();
    }
    fs::hard_link(project.path("src/7"), project.path("../outside")).unwrap();
    let_settle();
    let roots = watched(&project);
    for path in ["src/a.py", "src/deep/b.py", "../outside", "src/new.py"] {
        assert!(roots.list().stamps.is_some());
        project.write(path, "changed");
        let (listing, plain) = (roots.list(), root(&project));
        assert!(roots.stamps(&listing) == plain.stamps(&plain.list()), "{path}");
    }
}

#[test]
fn writes_that_race_the_calls_are_seen_once_they_are_done() {
    let project = Project::in_git(&FILES);
    let_settle();
    let (roots, done) = (watched(&project), AtomicUsize::new(0));
    let path = |number: usize| match number % 30 {
        0 => format!("made/{number}/deep/new.py"),
        10 | 20 => format!("src/new{number}.py"),
        _ => "src/a.py".to_owned(),
    };
    thread::scope(|threads| {
        let writer = threads.spawn(|| {
            let mut text = String::new();
            for number in 1..=120 {
                text += &format!("mark{number}x\n");
                project.write("../staged", &text);
                let target = project.path(path(number));
                fs::create_dir_all(target.parent().expect("a folder")).expect("it is made");
                fs::rename(project.path("../staged"), target).expect("it is moved");
                done.store(number, SeqCst);
                thread::sleep(Duration::from_millis(number as u64 * 7 % 25));
            }
        });
        while !writer.is_finished() {
            let number = done.load(SeqCst).max(1);
            if done.load(SeqCst) > 0 {
                let found = search(&roots, &format!("mark{number}x"), &SearchOptions::default());
                assert!(found.contains(&path(number)), "write {number} was missed: {found}");
            }
        }
    });
    assert_eq!(files(&roots), files(&root(&project)));
}

#[test]
fn a_file_that_comes_and_goes_during_snapshots_is_in_the_next_one() {
    let project = Project::in_git(&FILES);
    let_settle();
    let roots = watched(&project);
    for round in 0..6 {
        project.write(format!("new{round}.py"), "");
        thread::scope(|threads| {
            let taking = threads.spawn(|| snapshot(&roots));
            thread::sleep(Duration::from_millis(round));
            fs::remove_file(project.path("src/a.py")).unwrap();
            taking.join().unwrap();
        });
        project.write("src/a.py", "back");
        assert_eq!(snapshot(&roots), snapshot(&root(&project)));
    }
}

#[test]
fn a_search_finds_the_same_with_summaries_as_without() {
    let texts = ["Needle in hay", "NEEDLES", "\u{212a}elvin ſtack", "née DLE", "a.b(c)", "\0\0\0"];
    let project = Project::with(&[]);
    for (number, text) in texts.iter().enumerate() {
        project.write(format!("{number}.txt"), format!("{}\n{text}\n", "padding ".repeat(200)));
    }
    let_settle();
    let roots = watched(&project);
    search(&roots, "first", &SearchOptions::default());
    let parts = [
        "needle",
        "NEE",
        "dle",
        "kelvin",
        "stack",
        "NÉE",
        " in ",
        "hay",
        "|",
        "(dle)?",
        "(xyz)*",
        "s+",
        ".",
        "(?i)",
        "[a-z]",
        r"a\.b",
        "(?:dle|DLE)",
        "(?x)n e e",
    ];
    let cases =
        (prop::collection::vec(prop::sample::select(parts.to_vec()), 1..4), any::<[bool; 2]>());
    proptest!(seeded(200), |((parts, [ignore_case, literal]) in cases)| {
        let (pattern, options) = (parts.concat(), SearchOptions { ignore_case, literal, ..Default::default() });
        prop_assert_eq!(search(&roots, &pattern, &options), search(&root(&project), &pattern, &options));
    });
}
