//! What a file is for, going by its path.

use cairn_codemap::Language;
use cairn_repo::RepoPath;
use serde::{Deserialize, Serialize};

const NOTE_FOLDERS: &str = "todos .knowledge prompt-exports";
const VENDOR_FOLDERS: &str =
    "vendor vendored _vendor third_party third-party node_modules site-packages dist";
const TEST_FOLDERS: &str = "tests __tests__ spec testdata e2e selftests";
const EXAMPLE_FOLDERS: &str = "examples samples demo demos benches benchmarks tutorials";
const TOOLING_FOLDERS: &str = "scripts script tools tasks ci config website www site stories fuzz \
    extras contrib build test testing fixtures mocks bench docs";
const MAIN_FOLDERS: &str = "src source lib include pkg internal core app";
const DOC_FOLDERS: &str = "doc docs documentation";
const DOC_EXTENSIONS: &str = "md mdx markdown rst adoc org tex txt";
const DOC_STEMS: &str =
    "readme changelog changes news history license authors pkg-info maintainers";
const DATA_EXTENSIONS: &str = "po pot csv tsv svg log snap jsonl dat patch diff";
/// Source code that has no grammar here.
const OTHER_CODE_EXTENSIONS: &str = "m mm pyx hs ml clj erl jl r pl pm nim fs \
    groovy sol f90 v ps1 sql tf elm";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    Source,
    /// Templates, styles, configuration and type stubs.
    Support,
    Test,
    Example,
    Doc,
    Data,
    /// Other people's code, and build output.
    Vendored,
    /// Cairn's own records, which repeat the words of the tasks that they were written for.
    Notes,
}

/// Whether `path` is one of Cairn's todos, lessons or exports, which are no part of a change.
pub fn is_note(path: &RepoPath) -> bool {
    Role::of(path) == Role::Notes
}

impl Role {
    pub(crate) fn of(path: &RepoPath) -> Self {
        let [folder, stem, extension] =
            [path.folder(), path.stem(), path.extension()].map(str::to_ascii_lowercase);
        let folders: Vec<&str> = folder.split('/').collect();
        let is_in = |names: &str| folders.iter().any(|folder| has(names, folder));
        let is_code = Language::from_name(path.name()).is_some();
        if has(NOTE_FOLDERS, folders[0]) && !is_code {
            Self::Notes
        } else if is_in(VENDOR_FOLDERS) || is_code && has_version_in_name(path) {
            Self::Vendored
        } else if is_in(TEST_FOLDERS)
            || is_test_folder(&folders)
            || is_code && is_named_as_test(path)
        {
            Self::Test
        } else if is_in(EXAMPLE_FOLDERS) && !folders.contains(&"main") {
            // Under `src/main`, `demo` is only part of a Java package's name.
            Self::Example
        } else if has("cmakelists requirements", &stem)
            || extension == "pyi"
            || path.name().ends_with(".d.ts")
        {
            Self::Support
        } else if has(DOC_EXTENSIONS, &extension)
            || has(DOC_FOLDERS, folders[0])
            || !is_code && has(DOC_STEMS, &stem)
        {
            Self::Doc
        } else if has(DATA_EXTENSIONS, &extension) {
            Self::Data
        } else if is_code || has(OTHER_CODE_EXTENSIONS, &extension) {
            Self::Source
        } else {
            Self::Support
        }
    }
}

/// Returns -1 for a path in a folder of tooling, 1 for one in a folder of the main code, or else 0.
pub(crate) fn centrality(path: &RepoPath) -> f32 {
    let is_in = |names: &str| path.folder().split('/').any(|folder| has(names, folder));
    if is_in(TOOLING_FOLDERS) || path.as_str().starts_with('.') {
        -1.0
    } else {
        is_in(MAIN_FOLDERS).into()
    }
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// A name such as `chart-2.9.4.js` marks a copy of a library.
fn has_version_in_name(path: &RepoPath) -> bool {
    let version = path.name().rsplit_once('-').and_then(|(_, rest)| rest.rsplit_once('.'));
    version.is_some_and(|(version, _)| {
        version.contains('.') && version.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
    })
}

/// A `test` folder holds tests, unless it is a package's own testing tools, as in `app/test/client.py`.
/// Those of a project lie at its top, in `src`, or in one package of a monorepo.
fn is_test_folder(folders: &[&str]) -> bool {
    let at = folders.iter().position(|folder| matches!(*folder, "test" | "testing"));
    at.is_some_and(|at| at == 0 || folders[at] == "test" && (at > 1 || folders[0] == "src"))
}

fn is_named_as_test(path: &RepoPath) -> bool {
    const ENDINGS: [&str; 7] = ["_test", "_tests", "_spec", "_unittest", "-test", "Test", "Tests"];
    let (name, stem) = (path.name(), path.stem());
    stem.starts_with("test_")
        || matches!(stem, "tests" | "conftest")
        || ENDINGS.iter().any(|ending| stem.ends_with(ending))
        || [".test.", ".spec.", ".test-d."].iter().any(|middle| name.contains(middle))
}
