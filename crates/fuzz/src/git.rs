use std::collections::BTreeMap;

use cairn_repo::{Roots, answer_for_git};

use crate::{folder_with, parts};

/// The input is the name of a job, and what git prints for each of that job's commands.
pub(crate) fn output(input: &[u8]) {
    const ALL: &[&str] = &[];
    let folder = folder_with(&["a.txt", ".git/HEAD", ".git/config"], b"1\n2\n3\n");
    let roots = Roots::open(&[folder.path()]).expect("the folder opens");
    let repository = &roots.repositories(ALL).expect("there is a repository")[0];
    answer_for_git(Vec::new());
    let checkout = roots.shadow(&folder.path().join(".git")).expect("it has a shadow");
    // Making its store takes commands of its own.
    drop(checkout.snapshot());

    let mut parts = parts(input);
    let job = parts.next().unwrap_or_default();
    answer_for_git(parts.map(<[u8]>::to_vec).collect());
    match job {
        b"list" => drop(roots.list()),
        b"status" => drop(repository.status()),
        b"log" => drop(repository.log(None, 10)),
        b"blame" => drop(roots.blame(
            &roots.resolve("a.txt".as_ref()).expect("it is in the root"),
            None,
            &[],
        )),
        b"diff" => {
            for patch in roots.diff("uncommitted", ALL).unwrap_or_default().patches {
                patch.line_counts();
                patch.change();
            }
        }
        b"snapshot" => drop(checkout.snapshot()),
        b"changes" => {
            for change in checkout.changes("a", "b").unwrap_or_default() {
                change.objects();
                change.is_submodule();
            }
        }
        b"merge" => drop(checkout.merge("a", "b", "c", ["ours", "theirs"])),
        _ => drop(checkout.remotes(&BTreeMap::new())),
    }
}
