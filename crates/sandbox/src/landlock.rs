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

/// Before this one, a file could still be truncated.
const LEAST: ABI = ABI::V3;
const WANTED: ABI = ABI::V10;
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

/// The limits hold for a thread and all that it starts, so a thread is spent on them.
pub(crate) fn spawn(command: &mut Command, places: &Places, hosts: &[Host]) -> io::Result<Child> {
    let confined =
        || confine_thread(places, hosts).map_err(io::Error::other).and_then(|()| command.spawn());
    let outcome = std::thread::scope(|threads| threads.spawn(confined).join());
    outcome.unwrap_or_else(|_| Err(io::Error::other("the sandbox could not be set up")))
}

/// Inside the namespaces, for a Unix socket that appears in the workspace while the command runs.
/// Where the kernel cannot do this, nothing changes.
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
        .handle_access(AccessFs::from_all(WANTED))?
        .handle_access(AccessNet::ConnectTcp | AccessNet::ConnectSendUdp)?
        .scope(Scope::from_all(WANTED))?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(WANTED)))?
        .add_rules(path_beneath_rules(
            writable,
            AccessFs::from_all(WANTED) & !AccessFs::ResolveUnix,
        ))?
        .add_rules(path_beneath_rules(sockets, AccessFs::ResolveUnix))?
        .add_rules(ports.map(|it| Ok::<_, RulesetError>(NetPort::new(it, AccessNet::ConnectTcp))))?
        .restrict_self()
        .map(drop)
}

fn required() -> Result<Ruleset, RulesetError> {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    strict.handle_access(AccessFs::from_all(LEAST))
}

/// Those that the system hands to a command's own servers, unless the machine has a server there.
fn open_ports(hosts: &[Host]) -> Vec<u16> {
    let range = fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").unwrap_or_default();
    let ends: Vec<u16> = range.split_whitespace().filter_map(|it| it.parse().ok()).collect();
    let (own, taken) = (
        ends.first().map_or(32768, |it| *it)..=ends.last().map_or(60999, |it| *it),
        listening_ports(),
    );
    // Other hosts' web ports are reached through the proxy, which tells the hosts apart.
    let allowed = hosts
        .iter()
        .flat_map(Host::addresses)
        .filter(|it| it.0 == LOCAL || ![80, 443].contains(&it.1));
    own.filter(|it| !taken.contains(it)).chain(allowed.map(|it| it.1)).collect()
}

/// A place is hidden by allowing all that is beside the way to it.
fn shown_parts(place: &Path, places: &Places) -> Vec<PathBuf> {
    parts(place, places, &|it| matches!(it, Access::Hidden | Access::Text(_)))
}

/// No file could be made in a folder that is allowed in parts, so the workspace is allowed whole.
fn writable_parts(place: &Path, places: &Places) -> Vec<PathBuf> {
    match places.is_untrusted(place) {
        true => vec![place.to_owned()],
        false => parts(place, places, &|it| *it == Access::Hidden),
    }
}

fn parts(place: &Path, places: &Places, is_left_out: &dyn Fn(&Access) -> bool) -> Vec<PathBuf> {
    let mut inner = places.all.range(place.to_owned()..).take_while(|it| it.0.starts_with(place));
    match inner.find(|it| is_left_out(it.1)) {
        None => vec![place.to_owned()],
        Some((path, _)) if path == place => Vec::new(),
        Some(_) => {
            // A rule for a link would be one for where it leads.
            let entries = fs::read_dir(place).into_iter().flatten().flatten();
            let entries =
                entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir() || it.is_file()));
            entries.flat_map(|entry| parts(&entry.path(), places, is_left_out)).collect()
        }
    }
}
