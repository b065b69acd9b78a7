//! Recognises Python's virtual environments, and what its editable installs build.

use std::path::Path;

use crate::copying::name_of;

pub(crate) const MARKER: &str = "pyvenv.cfg";

pub(crate) fn is_environment(folder: &Path) -> bool {
    folder.join(MARKER).is_file()
}

/// What an editable install builds among the sources, and the package does not import without.
pub(crate) fn is_built_in_place(path: &Path) -> bool {
    let name = name_of(path);
    let is_module = matches!(name, "_version.py" | "version.py" | "__version__.py")
        || [".so", ".pyd"].iter().any(|it| name.ends_with(it));
    name.ends_with(".egg-info") || is_module && path.with_file_name("__init__.py").is_file()
}
