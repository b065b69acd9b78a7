//! A user at work beside sessions, merges, aborts, undo and kills, in a seeded random order.
//!
//! Every line that the user writes is unique, and must stay on disk byte for byte until their own
//! git command takes it away. `CAIRN_TEST_ROUNDS` sets the number of rounds, and `CAIRN_TEST_SEED`
//! the first seed.

use std::{collections::BTreeSet, fs, process::Child};

use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};

use super::*;

const ROUNDS_IN_ONE_PROJECT: u64 = 5;
const SHARED_FILES: [&str; 5] = ["a.py", "b.txt", "c.nb", "d.secret", "lib/e.py"];
/// One command makes them, so a merge must bring all of them or none.
const BATCH: usize = 30;

struct World {
    rig: Rig,
    random: TestRng,
    count: usize,
    /// The user's lines that must be on disk, each with its line end.
    lines: BTreeSet<String>,
    /// Those that the user had stashed, and a conflict has shown again. An abort may take them.
    shown_again: BTreeSet<String>,
    /// What has happened, for a failure's message.
    log: Vec<String>,
}

#[test]
fn no_byte_of_the_users_is_lost_whatever_the_order() {
    let setting = |name| std::env::var(name).ok().map(|it| it.parse::<u64>().expect("a number"));
    let (rounds, first) =
        (setting("CAIRN_TEST_ROUNDS").unwrap_or(15), setting("CAIRN_TEST_SEED").unwrap_or(0));
    for seed in (first..).take(rounds.div_ceil(ROUNDS_IN_ONE_PROJECT) as usize) {
        let mut world = World::new(seed);
        (0..ROUNDS_IN_ONE_PROJECT).for_each(|_| world.round());
        let pushable = world.rig.all_that_git_can_push();
        cairn_testkit::assert_lacks(
            &pushable,
            &["private-to-the-user", "in-the-clear", ".cairn-", "cairn-staged"],
        );
    }
}

impl World {
    fn new(seed: u64) -> Self {
        let rig = Rig::new();
        cairn_testkit::add_filters(&rig);
        rig.write(".gitignore", "*.local\n");
        SHARED_FILES.iter().for_each(|it| rig.write(it, "1\n2\n3\n4\n5\n6\n"));
        rig.write("b.txt", "1\r\n2\r\n3\r\n4\r\n5\r\n6\r\n");
        rig.write("d.secret", "in-the-clear\n2\n3\n");
        rig.commit();
        rig.git(&["branch", "other"]);
        rig.write(".env", "private-to-the-user\n");
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed.to_le_bytes(); 4].concat());
        Self {
            rig,
            random,
            count: 0,
            lines: BTreeSet::new(),
            shown_again: BTreeSet::new(),
            log: vec![format!("seed {seed}")],
        }
    }

    fn round(&mut self) {
        self.user_acts();
        let (is_apart, own, file) =
            (self.one_in(2), self.unique("agent"), self.pick(&SHARED_FILES));
        let by_tool = call(
            "apply_edits",
            json!({ "path": self.pick(&SHARED_FILES), "search": "2", "replace": format!("2\n{own}"), "all": false }),
        );
        let batch = format!("mkdir {own}; for n in $(seq {BATCH}); do echo $n > {own}/$n; done");
        let script = format!("{batch}; {GATE}; echo {own}-shell >> {file}");
        // In a worktree the command would run unasked, and the user is to act before it.
        let pause = call("ask_user", json!({ "questions": [{ "question": "Now?" }] }))
            .repeat(is_apart.into());
        let task = by_tool + &create(&format!("{own}.local"), "x\n") + &pause + &shell(&script);
        let flags: &[&str] = if is_apart { &["--worktree"] } else { &[] };
        self.cairn(&[&["agent", "--name", &own], flags, &[&task]].concat());
        let sessions = json(&self.rig, &["sessions"])["sessions"].take();
        let session = sessions.as_array().expect("a list").iter().find(|it| it["name"] == own);
        let mut has_written_meanwhile = false;
        if let Some(session) = session {
            let id = id_of(session);
            self.user_acts();
            has_written_meanwhile = self.let_command_run(&id);
            run(&self.rig, &["sessions", "stop", &id]);
        }
        self.user_acts();
        let worktree = session.and_then(|it| it["worktree"].as_str());
        worktree.inspect(|it| self.merge(it, &own));
        let is_removed_early = self.one_in(2);
        is_removed_early.then(|| self.remove_worktrees());
        if let Some(session) = session.filter(|_| !self.one_in(3)) {
            // With --yes the user takes back what they wrote while the command ran, too.
            let answer = if has_written_meanwhile && !is_apart { "--only-own" } else { "--yes" };
            let is_undone = self.cairn(&["undo", "--session", &id_of(session), answer]);
            assert!(
                !is_undone || !self.rig.path(format!("{own}.local")).exists(),
                "{:#?}",
                self.log
            );
        }
        self.remove_worktrees();
    }

    /// Says whether the user may have written in the time that counts as the command's.
    fn let_command_run(&mut self, id: &str) -> bool {
        let gate = self.rig.home().join("at-gate");
        let mut answering = self.spawn(&["sessions", "respond", id, "yes"]);
        eventually(|| {
            (gate.exists() || answering.try_wait().is_ok_and(|it| it.is_some())).then_some(())
        });
        let (acts, kills) = (self.one_in(2), self.one_in(5));
        if acts {
            self.user_acts();
            self.add_new_file();
        }
        kills.then(|| self.kill());
        let _ = fs::remove_file(&gate);
        answering.wait().expect("it ends");
        acts || kills
    }

    fn merge(&mut self, name: &str, batch: &str) {
        self.cairn(&["worktrees", "apply", name, "--yes"]);
        let state = json(&self.rig, &["worktrees", "show", name]);
        let count = |top: PathBuf| fs::read_dir(top.join(batch)).map_or(0, Iterator::count);
        assert!(
            [0, count(text(&state["path"]).into())].contains(&count(self.rig.root())),
            "{:#?}",
            self.log
        );
        self.user_acts();
        if state["conflicts"] != json!([])
            && (self.one_in(2) || !self.cairn(&["worktrees", "abort", name]))
        {
            self.remove_markers();
            self.cairn(&["worktrees", "continue", name]);
        } else if self.one_in(4) {
            self.cairn(&["undo"]);
        }
    }

    fn remove_worktrees(&mut self) {
        while let Some(name) = json(&self.rig, &["worktrees"])["worktrees"][0]["name"].as_str() {
            // As git's message tells a user to, after git was killed.
            let _ = fs::remove_file(self.rig.path(".git/packed-refs.lock"));
            let kills = self.log.len();
            let is_gone = self.cairn(&["worktrees", "remove", name, "--force"]);
            assert!(is_gone || self.log[kills..].contains(&"kill".to_owned()), "{:#?}", self.log);
        }
    }

    /// Says whether it succeeded. Meanwhile the user saves a new file, and the engine may be killed.
    fn cairn(&mut self, arguments: &[&str]) -> bool {
        let child = self.spawn(arguments);
        if self.one_in(4) {
            thread::sleep(Duration::from_millis(self.random.next_u64() % 250));
            self.kill();
        }
        self.add_new_file();
        let output = child.wait_with_output().expect("it ends");
        self.log
            .push(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned());
        self.check();
        output.status.success()
    }

    fn spawn(&mut self, arguments: &[&str]) -> Child {
        self.log.push(arguments.join(" "));
        cairn(&self.rig, arguments).spawn().expect("it starts")
    }

    fn kill(&mut self) {
        self.log.push("kill".to_owned());
        let card = fs::read(self.rig.home().join("cairn/data/engine.json")).unwrap_or_default();
        let pid = serde_json::from_slice::<Value>(&card).unwrap_or_default()["pid"].to_string();
        // The file may still name one that was killed before.
        if self.rig.is_alive(&pid) && self.rig.engine().as_ref() == Some(&pid) {
            let script =
                if self.one_in(2) { "kill -9 $0" } else { "kill -9 $0 $(pgrep -x -P $0 git)" };
            self.rig.command("sh").args(["-c", script, &pid]).output().expect("a shell");
            // A process keeps its lock and its port for a moment after it has lost its memory.
            eventually(|| (self.rig.engine().as_ref() != Some(&pid)).then_some(()));
        }
    }

    fn user_acts(&mut self) {
        for _ in 0..self.random.next_u32() % 4 {
            let commands = [
                "stash -q",
                "stash pop -q",
                "checkout -q other",
                "checkout -q main",
                "add -A -- . :!.env",
                "commit -qam work",
            ];
            match self.random.next_u32() % 5 {
                0 | 1 => {
                    let command = self.pick(&commands);
                    self.git(command);
                }
                2 => self.add_line("mine.local"),
                _ => {
                    let file = self.pick(&SHARED_FILES);
                    self.add_line(file);
                }
            }
        }
    }

    fn add_new_file(&mut self) {
        let file = format!("{}.md", self.unique("new"));
        self.add_line(&file);
    }

    /// In a notebook it is an output, which git's filter drops.
    fn add_line(&mut self, file: &str) {
        let line = format!(
            "out: {}{}",
            self.unique("user"),
            if file.ends_with(".txt") { "\r\n" } else { "\n" }
        );
        let old = fs::read_to_string(self.rig.path(file)).unwrap_or_default();
        let mut all: Vec<&str> = old.split_inclusive('\n').collect();
        let place = self.pick(&[0, all.len() / 2, all.len(), all.len()]);
        all.insert(place, &line);
        self.log.push(format!("{file}:{place}: {line}"));
        self.rig.write(file, all.concat());
        self.lines.insert(line);
    }

    /// It may fail, as with nothing to commit.
    fn git(&mut self, command: &str) {
        self.check();
        self.shown_again.extend(&self.lines_on_disk() - &self.lines);
        self.log.push(format!("git {command}"));
        let identity = ["-c", "user.name=User", "-c", "user.email=user@example.com"];
        let output =
            self.rig.command("git").args(identity).args(command.split(' ')).output().expect("git");
        if !output.status.success() {
            self.rig.git(&["reset", "-q"]);
        }
        self.lines = &self.lines_on_disk() - &self.shown_again;
    }

    fn remove_markers(&self) {
        for file in SHARED_FILES {
            let text = self.rig.text_of(file);
            self.rig.write(
                file,
                text.split_inclusive('\n')
                    .filter(|it| !it.starts_with(['<', '=', '>']))
                    .collect::<String>(),
            );
        }
    }

    fn check(&self) {
        let found = self.lines_on_disk();
        let lost: Vec<&String> = self.lines.difference(&found).collect();
        assert!(
            lost.is_empty() && self.rig.path(".env").exists(),
            "lost {lost:?} after {:#?}",
            self.log
        );
    }

    fn lines_on_disk(&self) -> BTreeSet<String> {
        let files = fs::read_dir(self.rig.root()).expect("a folder").flatten().map(|it| it.path());
        let texts: Vec<String> = files
            .chain([self.rig.path("lib/e.py")])
            .filter_map(|it| fs::read_to_string(it).ok())
            .collect();
        let lines = texts.iter().flat_map(|it| it.split_inclusive('\n'));
        lines.filter(|it| it.starts_with("out: user")).map(str::to_owned).collect()
    }

    /// Without digits, so that the agent's search for one finds only the file's own.
    fn unique(&mut self, start: &str) -> String {
        self.count += 1;
        let letters: String =
            self.count.to_string().bytes().map(|it| char::from(it - b'0' + b'a')).collect();
        format!("{start}-{letters}")
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.next_u32().is_multiple_of(count)
    }

    fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.random.next_u32() as usize % all.len()]
    }
}
