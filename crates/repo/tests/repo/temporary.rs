use std::{fs, time::SystemTime};

use cairn_repo::TemporaryFolder;

#[test]
fn a_folder_that_a_crash_has_left_is_removed_and_one_in_use_is_not() {
    let parent = tempfile::tempdir().unwrap();
    let in_use = TemporaryFolder::inside(parent.path()).unwrap();
    let [left, foreign] = ["cairn-temporary-left", "other"].map(|it| parent.path().join(it));
    for folder in [in_use.path(), &left, &foreign] {
        fs::create_dir_all(folder).unwrap();
        let lock = fs::File::create(folder.join("in-use")).unwrap();
        lock.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    drop(TemporaryFolder::inside(parent.path()).unwrap());
    assert!(!left.exists() && foreign.exists() && in_use.path().exists());
    assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 2);
}
