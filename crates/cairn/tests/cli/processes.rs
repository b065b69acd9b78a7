use std::fs;

use cairn_testkit::Project;

use crate::{cairn, finish, json, run, shop};

#[test]
fn several_processes_share_one_index_while_files_change() {
    let project = Project::with(&[]);
    (0..100).for_each(|number| {
        project.write(format!("f{number}.py"), format!("def fixed{number}(): pass\n"))
    });
    std::thread::scope(|scope| {
        for worker in 0..4 {
            let project = &project;
            scope.spawn(move || {
                for round in 0..3 {
                    let (path, word) = (format!("w{worker}.py"), format!("fresh{worker}x{round}"));
                    project.write(&path, format!("def {word}(): pass\n"));
                    let reply = json(project, &["context", &word]);
                    assert_eq!(
                        (&reply["ranking"][0]["path"], &reply["warnings"]),
                        (&path.into(), &serde_json::json!([]))
                    );
                }
            });
        }
    });
}

#[test]
fn a_closed_pipe_is_no_error() {
    let project = Project::with(&[("a.txt", &"a line\n".repeat(100_000))]);
    for arguments in [&["read", "a.txt"][..], &["search", "line"], &["pack", "--json"]] {
        let mut child = cairn(&project, arguments).spawn().unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(0), &b""[..]));
    }
}

#[test]
fn without_git_installed_the_ignore_files_are_used() {
    let shop = shop();
    let mut command = cairn(&shop, &["tree"]);
    command.env("PATH", shop.home());
    let outcome = finish(command, b"");
    assert!(
        outcome.stdout.contains("cart.py") && outcome.stderr.contains("cannot run git"),
        "{}",
        outcome.stderr
    );
}

#[cfg(target_os = "linux")]
#[test]
fn without_a_clipboard_copy_writes_a_file_and_says_so() {
    let shop = shop();
    let outcome = run(&shop, &["pack", "--copy", "--quiet"]);
    let path = outcome.stderr.trim_end().split_once("; wrote ").unwrap().1;
    assert_eq!(
        (fs::read_to_string(path).unwrap(), outcome.stdout.as_str()),
        (run(&shop, &["pack"]).stdout, "")
    );
}

#[cfg(target_os = "linux")]
#[test]
fn an_interrupt_ends_the_wait_for_another_process() {
    let shop = shop();
    run(&shop, &["context", "cart"]);
    let cache = fs::read_dir(shop.home().join("cairn/cache/roots"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let lock = fs::File::open(cache.join("lock")).unwrap();
    lock.lock().unwrap();
    let mut child = cairn(&shop, &["context", "cart"]).spawn().unwrap();
    let handles_interrupts = || {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
        u64::from_str_radix(caught.trim(), 16).unwrap() & 0b10 != 0
    };
    crate::sessions::eventually(|| handles_interrupts().then_some(()));
    assert!(child.try_wait().unwrap().is_none());
    assert!(
        shop.command("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    // A process that the signal had killed would have no exit code.
    assert_eq!(child.wait().unwrap().code(), Some(130));
}
