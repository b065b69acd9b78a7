//! macOS's Seatbelt, through `sandbox-exec`. In its profiles a later rule wins over an earlier one.

use std::{
    ffi::OsString,
    fmt::Write,
    path::Path,
    process::{Command, Stdio},
};

use crate::{
    Host,
    places::{Access, Places},
};

const PROGRAM: &str = "/usr/bin/sandbox-exec";
const BASE: &str = include_str!("../seatbelt.sb");

pub(crate) fn is_available() -> bool {
    let mut places = Places::default();
    places.set("/", Access::Read);
    let words = command_line(&places, &[]);
    let mut trial = Command::new(PROGRAM);
    trial.args(&words[1..]).arg("/usr/bin/true").stderr(Stdio::null());
    trial.status().is_ok_and(|it| it.success())
}

/// The words that go before a command to run it under Seatbelt.
pub(crate) fn command_line(places: &Places, hosts: &[Host]) -> Vec<OsString> {
    let mut profile = BASE.to_owned();
    for (path, access) in &places.all {
        let rules: &[&str] = match access {
            Access::Write => &[
                "allow file-read* file-write* file-map-executable",
                "allow network-bind network-outbound",
            ],
            Access::Read => &["allow file-read* file-map-executable", "deny file-write*"],
            Access::Link(_) => &["deny file-write*"],
            _ => &["deny file-read-data file-write*"],
        };
        for rule in rules {
            let _ = writeln!(profile, "({rule} (subpath {}))", quoted(path));
        }
    }
    for folder in &places.pinned {
        let _ = writeln!(profile, "(deny file-write-unlink (literal {}))", quoted(folder));
    }
    for host in hosts {
        if let Host::Socket(path) = host {
            let _ = writeln!(
                profile,
                "(allow network-outbound (literal {}))",
                quoted(&cairn_repo::real_path(path))
            );
        }
    }
    [PROGRAM, "-p", &profile, "--"].map(OsString::from).into()
}

fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', r"\\").replace('"', r#"\""#))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inner_place_comes_after_its_folder_and_a_name_stays_text() {
        let mut places = Places::default();
        places.set(r#"/w/a") (allow default) ("/.env"#, Access::Hidden);
        places.set("/w", Access::Write);
        let profile = command_line(&places, &[]).remove(2).into_string().unwrap();
        let rules: Vec<&str> = profile.strip_prefix(BASE).unwrap().lines().collect();
        assert!(
            rules[0].starts_with("(allow file-read* file-write*")
                && rules[0].ends_with(r#" "/w"))"#)
        );
        assert_eq!(
            rules[2],
            r#"(deny file-read-data file-write* (subpath "/w/a\") (allow default) (\"/.env"))"#
        );
    }
}
