use std::fs::File;

use cairn_repo::FileLock;
use cairn_testkit::Project;

#[test]
fn a_dropped_lock_is_free_although_a_copy_of_its_handle_is_still_open() {
    let project = Project::with(&[]);
    let open = || File::create(project.path("lock")).unwrap();
    let file = open();
    let _inherited = file.try_clone().unwrap();
    let lock = FileLock::try_take(file).unwrap().expect("a free lock");
    assert!(FileLock::try_take(open()).unwrap().is_none());
    drop(lock);
    assert!(FileLock::try_take(open()).unwrap().is_some());
}
