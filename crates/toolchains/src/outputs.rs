//! Tells the ignored files that tools have made from those that are someone's work.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use cairn_repo::Stamp;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    copying::{files_below, name_of},
    python,
};

/// Only tools write in folders with these names.
const TOOL_FOLDERS: &str = "__pycache__ __pypackages__ _build _site .angular .build .bundle .cache .dart_tool .eggs \
    .gradle .hypothesis .ipynb_checkpoints .mypy_cache .next .nox .nuxt .nx .nyc_output .output .parcel-cache \
    .pnpm-store .pytest_cache .ruff_cache .sass-cache .stack-work .svelte-kit .terraform .tox .turbo .vite \
    .yarn .zig-cache bower_components CMakeFiles DerivedData dist-newstyle htmlcov node_modules \
    playwright-report Pods zig-cache zig-out";
/// People use these names too, so they count as build output only at the top of a project.
const BUILD_FOLDERS: &str = "build coverage dist obj out target test-results vendor";
const PROJECT_FILES: &str = ".git build.gradle build.gradle.kts build.sbt Cargo.toml CMakeLists.txt composer.json \
    Gemfile go.mod Makefile meson.build package.json pom.xml pubspec.yaml pyproject.toml setup.py tsconfig.json";
const PROJECT_EXTENSIONS: &str = "csproj fsproj vbproj";
/// Builds copy these documents into a package.
const PACKAGED_DOCUMENTS: &str = "CHANGELOG.md LICENSE.md README.md";
const OUTPUT_FILES: &str = ".coverage .DS_Store .eslintcache Cargo.lock coverage.out coverage.xml go.work.sum junit.xml \
    lcov.info next-env.d.ts package-lock.json pnpm-lock.yaml poetry.lock Thumbs.db uv.lock yarn.lock";
const OUTPUT_EXTENSIONS: &str = "a class d dll dylib egg-info exe gcda gcno jar la lo log map mo o obj pdb pid prof \
    profraw pyc pyd pyo rlib so swp tsbuildinfo wasm whl";
/// The magic numbers of executables on Linux and for macOS.
const MAGIC_NUMBERS: [&[u8]; 2] = [b"\x7fELF", b"\xcf\xfa\xed\xfe"];

/// A worktree's list of the files that its set-up or its checks made, each as it was then.
pub struct Outputs {
    list: PathBuf,
}

impl Outputs {
    /// `support` is the folder for the worktree's tools.
    pub fn in_folder(support: &Path) -> Self {
        Self { list: support.join("outputs") }
    }

    /// The files at or below `ignored` that are no tool's cache, and not on the list as they are now.
    pub fn unknown_files(&self, ignored: &[PathBuf]) -> Vec<PathBuf> {
        self.unlisted(ignored.iter().flat_map(|it| files_outside(it, is_tools_folder)))
    }

    /// As [`Self::unexplained_among`], but in a build folder only Markdown notes count.
    pub fn user_files(&self, ignored: &[PathBuf]) -> Vec<PathBuf> {
        let is_output = |folder: &Path| is_tools_folder(folder) || is_build_folder(folder);
        let builds = ignored.iter().filter(|it| is_build_folder(it) && !is_tools_folder(it));
        let notes = builds.flat_map(|it| files_below(it, |_| true)).filter(|it| {
            has_extension("md", name_of(it)) && !is_among(PACKAGED_DOCUMENTS, name_of(it))
        });
        self.unlisted(ignored.iter().flat_map(|it| files_outside(it, is_output)).chain(notes))
    }

    fn unlisted(&self, files: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
        let list = fs::read(&self.list).unwrap_or_default();
        let known: HashSet<&[u8; 8]> = list.as_chunks().0.iter().collect();
        files.filter(|it| !known.contains(&Self::version(it)) && !is_output_file(it)).collect()
    }

    pub fn add(&self, files: &[PathBuf]) -> io::Result<()> {
        if let Some(folder) = self.list.parent() {
            fs::create_dir_all(folder)?;
        }
        let versions: Vec<u8> = files.iter().flat_map(|it| Self::version(it)).collect();
        File::options().append(true).create(true).open(&self.list)?.write_all(&versions)
    }

    /// A hash that changes whenever the file does.
    fn version(file: &Path) -> [u8; 8] {
        let stamp = file.symlink_metadata().ok().as_ref().map(Stamp::of);
        xxh3_64(serde_json::json!([file.to_string_lossy(), stamp]).to_string().as_bytes())
            .to_le_bytes()
    }
}

fn files_outside(place: &Path, is_skipped: fn(&Path) -> bool) -> Vec<PathBuf> {
    let is_folder = place.symlink_metadata().is_ok_and(|it| it.is_dir());
    if is_folder && is_skipped(place) { Vec::new() } else { files_below(place, is_skipped) }
}

fn is_build_folder(folder: &Path) -> bool {
    let marks_project =
        |name: &str| is_among(PROJECT_FILES, name) || has_extension(PROJECT_EXTENSIONS, name);
    is_among(BUILD_FOLDERS, name_of(folder))
        && folder
            .parent()
            .and_then(|it| it.read_dir().ok())
            .is_some_and(|siblings| siblings.flatten().any(|it| marks_project(name_of(&it.path()))))
}

fn is_tools_folder(folder: &Path) -> bool {
    let name = name_of(folder);
    is_among(TOOL_FOLDERS, name)
        || name.ends_with(".egg-info")
        || name.starts_with("cmake-build-")
        || ["CACHEDIR.TAG", "CMakeCache.txt"].iter().any(|it| folder.join(it).exists())
        || python::is_environment(folder)
}

fn is_output_file(file: &Path) -> bool {
    let name = name_of(file);
    is_among(OUTPUT_FILES, name)
        || name.starts_with(".coverage.")
        || has_extension(OUTPUT_EXTENSIONS, name)
        // A link holds nothing, and a socket or a FIFO cannot be kept.
        || !file.symlink_metadata().is_ok_and(|it| it.is_file())
        || is_executable(file)
}

fn is_executable(file: &Path) -> bool {
    let mut start = [0; 4];
    File::open(file).and_then(|mut it| it.read_exact(&mut start)).is_ok()
        && MAGIC_NUMBERS.contains(&&start[..])
}

fn has_extension(extensions: &str, name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| is_among(extensions, extension))
}

fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|it| it == name)
}
