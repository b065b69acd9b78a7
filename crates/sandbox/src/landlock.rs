//! Linux's Landlock, for where namespaces cannot be had. It can only allow: a folder with all that
//! is in it, and a port on every host.

use std::{
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    process::{Child, Command},
};

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};

use crate::{
    Host,
    network::{LOCAL, listening_ports},
    places::{Access, Places},
};

/// Before this version, a file could still be truncated.
const MIN_ABI: ABI = ABI::V3;
const BEST_ABI: ABI = ABI::V10;
const DEVICES: [&str; 9] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
];

pub(crate) fn is_available() -> bool {
    required().and_then(Ruleset::create).is_ok()
}

/// Landlock confines a thread and all that it starts, so the command is spawned from a new thread.
pub(crate) fn spawn(command: &mut Command, places: &Places, hosts: &[Host]) -> io::Result<Child> {
    let confined =
        || confine_thread(places, hosts).map_err(io::Error::other).and_then(|()| command.spawn());
    let outcome = std::thread::scope(|threads| threads.spawn(confined).join());
    outcome.unwrap_or_else(|_| Err(io::Error::other("the sandbox could not be set up")))
}

/// Inside the namespaces, blocks a Unix socket that appears in the workspace while the command runs.
/// If the kernel cannot do this, nothing changes.
pub(crate) fn confine_sockets(allowed: &[OsString]) -> io::Result<()> {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let Ok(rules) = strict.handle_access(AccessFs::ResolveUnix | AccessFs::Refer) else {
        return Ok(());
    };
    let confine = || {
        // Any ruleset forbids moving a file to another folder, unless it allows that.
        let rules = rules.create()?.add_rules(path_beneath_rules(["/"], AccessFs::Refer))?;
        rules.add_rules(path_beneath_rules(allowed, AccessFs::ResolveUnix))?.restrict_self()
    };
    confine().map(drop).map_err(io::Error::other)
}

fn confine_thread(places: &Places, hosts: &[Host]) -> Result<(), RulesetError> {
    let with = |wanted: Access| places.all.iter().filter(move |it| *it.1 == wanted).map(|it| it.0);
    let readable =
        with(Access::Read).flat_map(|it| shown_parts(it, places)).chain(["/proc".into()]);
    let writable = with(Access::Write)
        .flat_map(|it| writable_parts(it, places))
        .chain(DEVICES.map(PathBuf::from));
    let sockets = hosts.iter().filter_map(|it| match it {
        Host::Socket(path) => Some(path),
        Host::Tcp { .. } => None,
    });
    let ports = open_ports(hosts).into_iter();
    required()?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(BEST_ABI))?
        .handle_access(AccessNet::ConnectTcp | AccessNet::ConnectSendUdp)?
        .scope(Scope::from_all(BEST_ABI))?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(BEST_ABI)))?
        .add_rules(path_beneath_rules(
            writable,
            AccessFs::from_all(BEST_ABI) & !AccessFs::ResolveUnix,
        ))?
        .add_rules(path_beneath_rules(sockets, AccessFs::ResolveUnix))?
        .add_rules(ports.map(|it| Ok::<_, RulesetError>(NetPort::new(it, AccessNet::ConnectTcp))))?
        .restrict_self()
        .map(drop)
}

fn required() -> Result<Ruleset, RulesetError> {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    strict.handle_access(AccessFs::from_all(MIN_ABI))
}

/// The allowed ports, and the unused ephemeral ones, on which a command's own servers may listen.
fn open_ports(hosts: &[Host]) -> Vec<u16> {
    let range = fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").unwrap_or_default();
    let ends: Vec<u16> = range.split_whitespace().filter_map(|it| it.parse().ok()).collect();
    let ephemeral = ends.first().map_or(32768, |it| *it)..=ends.last().map_or(60999, |it| *it);
    let taken = listening_ports();
    // Other hosts' web ports are reached through the proxy, which tells the hosts apart.
    let allowed = hosts
        .iter()
        .flat_map(Host::addresses)
        .filter(|it| it.0 == LOCAL || ![80, 443].contains(&it.1));
    ephemeral.filter(|it| !taken.contains(it)).chain(allowed.map(|it| it.1)).collect()
}

/// Landlock cannot deny, so a path is hidden by allowing only its siblings and its parents' siblings.
fn shown_parts(place: &Path, places: &Places) -> Vec<PathBuf> {
    parts(place, places, &|it| matches!(it, Access::Hidden | Access::Text(_)))
}

/// No file could be made in a folder that is allowed in parts, so the workspace is allowed whole.
fn writable_parts(place: &Path, places: &Places) -> Vec<PathBuf> {
    if places.is_untrusted(place) {
        vec![place.to_owned()]
    } else {
        parts(place, places, &|it| *it == Access::Hidden)
    }
}

fn parts(place: &Path, places: &Places, is_left_out: &dyn Fn(&Access) -> bool) -> Vec<PathBuf> {
    let mut inner = places.all.range(place.to_owned()..).take_while(|it| it.0.starts_with(place));
    match inner.find(|it| is_left_out(it.1)) {
        None => vec![place.to_owned()],
        Some((path, _)) if path == place => Vec::new(),
        Some(_) => {
            // A rule for a link would apply to its target.
            let entries = fs::read_dir(place).into_iter().flatten().flatten();
            let entries =
                entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir() || it.is_file()));
            entries.flat_map(|entry| parts(&entry.path(), places, is_left_out)).collect()
        }
    }
}
