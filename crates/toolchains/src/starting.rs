//! Whether a command can start: judged without running it, or from what it printed.

use std::{
    env, fs,
    path::Path,
    process::{Command, Stdio},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::Value;

use crate::{Variables, copying::name_of, path_name};

/// What follows one of these cannot be judged without a shell.
const SHELL_WORDS: &str = "! . : [ [[ case command echo eval exec exit export false for if printf set source \
    test time true ulimit umask unset until while";
const INSTALL_WORDS: [&str; 6] = ["install", "i", "ci", "add", "sync", "make"];
/// A runner that cannot find its tool says so at once, and little else.
const MAX_START_ERROR_LINES: usize = 20;

/// What is missing, if a program of `command` could not start in `folder`. Nothing of the
/// project's is run.
pub fn cannot_start(command: &str, folder: &Path, variables: &Variables) -> Option<String> {
    let (first, rest) = command.split_once("&&").unwrap_or((command, ""));
    let is_plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "-_./+:@".contains(c));
    let is_setting = |word: &&str| {
        word.split_once('=').is_some_and(|(name, value)| name != "PATH" && is_plain(value))
    };
    let words: Vec<&str> = first
        .split_whitespace()
        .skip_while(is_setting)
        .map(|it| it.trim_end_matches(';'))
        .collect();
    let program = *words.first().filter(|it| is_plain(it) && !command.contains("||"))?;
    match words[..] {
        _ if SHELL_WORDS.split_whitespace().any(|it| it == program) => return None,
        ["cd", inner] if is_plain(inner) && !folder.join(inner).is_dir() => {
            return Some(format!("there is no folder {inner}"));
        }
        ["cd", inner] if is_plain(inner) => {
            return cannot_start(rest, &folder.join(inner), variables);
        }
        ["cd", ..] => return None,
        _ => {}
    }
    let Ok(path) = which::which_in(program, variables.get(&path_name(variables)), folder) else {
        return Some(format!(
            "`{program}` is not {}",
            if program.contains('/') { "there" } else { "on PATH" }
        ));
    };
    let succeeds = |arguments: &[&str]| {
        let mut probe = Command::new(&path);
        probe.args(arguments).current_dir(folder).env_clear().envs(variables);
        probe.stdin(Stdio::null()).output().is_ok_and(|it| it.status.success())
    };
    let missing = match (name_of(Path::new(program)), &words[1..]) {
        ("npm" | "pnpm" | "yarn" | "bun", ["run", script, ..] | [script @ "test", ..])
            if is_plain(script) && !script.starts_with('-') && words[..2] != ["bun", "test"] =>
        {
            script_cannot_start(script, folder, variables)
        }
        ("poetry", ["run", tool, ..]) if is_plain(tool) && !tool.starts_with('-') => {
            let lookup = "import shutil, sys; sys.exit(not shutil.which(sys.argv[1]))";
            (!succeeds(&["run", "python", "-c", lookup, tool]))
                .then(|| format!("`{tool}` is not in Poetry's environment"))
        }
        (python, ["-m", module, ..]) if python.starts_with("python") && is_plain(module) => {
            let lookup =
                "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))";
            let package = module.split('.').next().unwrap_or(module);
            (!succeeds(&["-B", "-c", lookup, package]))
                .then(|| format!("`{program}` has no module {package}"))
        }
        _ => None,
    };
    // One command may well install or build the next.
    let may_install = !words.iter().all(|it| is_plain(it) && !INSTALL_WORDS.contains(it));
    missing.or_else(|| {
        cannot_start(rest, folder, variables).filter(|it| !may_install && it.ends_with("on PATH"))
    })
}

/// Whether a command that ended with `status` never got as far as the project's code.
pub fn failed_to_start(status: i32, output: &str) -> bool {
    static START_ERROR: LazyLock<Regex> = LazyLock::new(|| {
        let all = [
            r"^\S*python[\d.]*(\.exe)?: (No module named|can't open file)",
            r"^Command not found: ",
            r"^error: (Failed to spawn|no such (sub)?command|could not find `Cargo\.toml`)",
            r"Missing script: |^error Command .* not found",
            r"^(sh|bash): (line )?\d+: \S+: (command )?not found",
            r"^g?make: \*\*\* (No rule to make target|.*Error 127$)",
            r"is not recognized as (the name of a cmdlet|an internal or external command)",
        ];
        Regex::new(&format!("(?m){}", all.join("|"))).expect("the pattern is valid")
    });
    matches!(status, 126 | 127)
        || status != 0
            && output.lines().count() <= MAX_START_ERROR_LINES
            && START_ERROR.is_match(output)
}

fn script_cannot_start(script: &str, folder: &Path, variables: &Variables) -> Option<String> {
    let package: Value =
        serde_json::from_slice(&fs::read(folder.join("package.json")).ok()?).ok()?;
    let Some(command) = package["scripts"][script].as_str() else {
        return Some(format!("package.json has no script {script}"));
    };
    // Scripts may call each other in a circle, and Plug'n'Play has no folder of programs.
    let is_opaque = ["npm ", "yarn ", "bun "].iter().any(|it| command.contains(it))
        || folder.ancestors().any(|it| it.join(".pnp.cjs").exists());
    if is_opaque {
        return None;
    }
    let name = path_name(variables);
    let mut variables = variables.clone();
    let installed = folder.ancestors().map(|it| it.join("node_modules/.bin"));
    let path = env::join_paths(installed.chain(env::split_paths(variables.get(&name)?))).ok()?;
    variables.insert(name, path.to_string_lossy().into_owned());
    let missing = cannot_start(command, folder, &variables)?;
    Some(format!("{missing}; are the project's packages installed?"))
}
