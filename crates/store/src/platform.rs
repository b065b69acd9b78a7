//! What differs between operating systems.

use std::{
    fs::{DirBuilder, File, OpenOptions},
    io,
    path::Path,
};

/// Opens `path`, first making it and its folders so that only the user can read them.
pub fn private_file(path: &Path) -> io::Result<File> {
    let (mut folder, mut file) = (DirBuilder::new(), File::options());
    make_private(&mut folder, &mut file);
    folder.recursive(true).create(path.parent().unwrap_or(path))?;
    file.create(true).read(true).write(true).truncate(false).open(path)
}

#[cfg(unix)]
fn make_private(folder: &mut DirBuilder, file: &mut OpenOptions) {
    use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
    folder.mode(0o700);
    file.mode(0o600);
}

/// The user's profile is private already.
#[cfg(not(unix))]
fn make_private(_folder: &mut DirBuilder, _file: &mut OpenOptions) {}
