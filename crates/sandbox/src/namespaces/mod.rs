//! Linux's namespaces: a command gets files, processes and a network of its own.
//!
//! Cairn starts its own program with a socket as its input, and sends it a [`Plan`]. That process
//! ([`init`]) sets up the namespaces, and sends back the sockets by which Cairn serves its
//! network ([`gateway`]). When Cairn closes the input, every process inside is ended.

mod dns;
mod gateway;
mod init;
mod mounts;
mod sockets;
mod syscalls;

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs,
    io::{self, IoSliceMut, Write},
    mem::MaybeUninit,
    net::SocketAddr,
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::{Path, PathBuf},
    process::{Child, Command},
};

use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use serde::{Deserialize, Serialize};

pub(crate) use gateway::Gateway;
pub(crate) use init::enter;

use crate::{
    Host, Policy,
    places::{Access, Places},
};

/// The kernel passes no more than 253 descriptors in one message.
const MAX_SOCKETS: usize = 250;
/// The answer to a plan when the sandbox is set up. Any other answer is an error message.
const READY: &[u8] = b"\n";

/// Paths are sent as `OsString`s, which need not be text.
#[derive(Default, Serialize, Deserialize)]
struct Plan {
    /// A folder comes before what is in it.
    mounts: Vec<(OsString, Mount)>,
    pinned: Vec<OsString>,
    /// The paths at or below which the command may connect to Unix sockets.
    own_sockets: Vec<OsString>,
    listeners: Vec<SocketAddr>,
    folder: OsString,
}

#[derive(Serialize, Deserialize)]
enum Mount {
    Bind {
        from: OsString,
        is_writable: bool,
    },
    /// A folder in which only other mounts show.
    Empty,
    Layer(OsString),
    Text(Vec<u8>),
    Link(OsString),
}

/// Sets up the namespaces with nothing to run. The error says why they are not available.
pub(crate) fn probe(program: &Path) -> io::Result<()> {
    let mut command = Command::new(program);
    command.arg(crate::ARGUMENT).env_clear();
    let plan = Plan { folder: "/".into(), ..Plan::default() };
    start(&mut command, &plan)?.0.wait().map(drop)
}

/// `command` runs Cairn's own program with [`crate::ARGUMENT`].
pub(crate) fn spawn(
    command: &mut Command,
    policy: &Policy,
    places: &Places,
    gateway: &mut Gateway,
) -> io::Result<Child> {
    let mount = |(path, access): (&PathBuf, &Access)| {
        let bind = |from: &Path, is_writable| Mount::Bind { from: from.into(), is_writable };
        let mount = match access {
            Access::Read => bind(path, false),
            Access::Write => bind(path, true),
            Access::Own(from) => bind(from, true),
            Access::View(from) => bind(from, false),
            Access::Hidden if path.is_dir() => Mount::Empty,
            Access::Hidden if path.exists() => Mount::Text(Vec::new()),
            Access::Hidden => return None,
            Access::Layered(layer) => Mount::Layer(layer.into()),
            Access::Text(text) => Mount::Text(text.clone()),
            Access::Link(target) => Mount::Link(target.into()),
        };
        Some((path.into(), mount))
    };
    let is_own = |it: &(&PathBuf, &Access)| matches!(it.1, Access::Own(_));
    let sockets = policy.hosts.iter().filter_map(|it| match it {
        Host::Socket(path) => Some(cairn_repo::real_path(path).into()),
        Host::Tcp { .. } => None,
    });
    let plan = Plan {
        mounts: places.all.iter().filter_map(mount).collect(),
        pinned: places.pinned.iter().map(OsString::from).collect(),
        own_sockets: places
            .all
            .iter()
            .filter(is_own)
            .map(|it| it.0.into())
            .chain(sockets)
            .collect(),
        listeners: gateway.addresses(),
        folder: policy.folder.clone().into(),
    };
    let (mut child, sockets) = start(command, &plan)?;
    gateway.serve(sockets).inspect_err(|_| end(&mut child))?;
    Ok(child)
}

/// Hides the machine's Unix sockets that lie where the command can look. A mount that is read-only
/// does not keep it from connecting.
pub(crate) fn hide_sockets(places: &mut Places, hosts: &[Host]) {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let path = |line: &[u8]| {
        let start = line.windows(2).position(|it| it == b" /")?;
        Some(cairn_repo::path_from_bytes(&line[start + 1..]))
    };
    for socket in table.split(|byte| *byte == b'\n').filter_map(path).collect::<BTreeSet<_>>() {
        let socket = cairn_repo::real_path(&socket);
        if places.access_to(&socket).shows() && socket.exists() {
            places.set(socket, Access::Hidden);
        }
    }
    for host in hosts {
        if let Host::Socket(path) = host
            && let Some(real) = places.follow(path).filter(|it| crate::network::is_socket(it))
        {
            places.set(real, Access::Read);
        }
    }
}

fn start(command: &mut Command, plan: &Plan) -> io::Result<(Child, Vec<OwnedFd>)> {
    let (mut ours, theirs) = UnixStream::pair()?;
    let mut child = command.stdin(OwnedFd::from(theirs)).spawn()?;
    // `command` keeps its end of the socket open until it is given another input.
    command.stdin(std::process::Stdio::null());
    let sockets = send_plan(&mut ours, plan);
    child.stdin = Some(OwnedFd::from(ours).into());
    match sockets {
        Ok(sockets) => Ok((child, sockets)),
        Err(error) => {
            end(&mut child);
            Err(error)
        }
    }
}

fn send_plan(channel: &mut UnixStream, plan: &Plan) -> io::Result<Vec<OwnedFd>> {
    let plan = postcard::to_stdvec(plan).map_err(io::Error::other)?;
    channel.write_all(&[&plan.len().to_le_bytes(), plan.as_slice()].concat())?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_SOCKETS))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let mut answer = [0; 4096];
    let flags = RecvFlags::CMSG_CLOEXEC;
    let length =
        recvmsg(&*channel, &mut [IoSliceMut::new(&mut answer)], &mut ancillary, flags)?.bytes;
    match &answer[..length] {
        READY => {}
        [] => return Err(io::Error::other("the sandbox ended before it was set up")),
        why => return Err(io::Error::other(String::from_utf8_lossy(why))),
    }
    let sockets = |message| match message {
        RecvAncillaryMessage::ScmRights(sockets) => sockets.collect(),
        _ => Vec::new(),
    };
    Ok(ancillary.drain().flat_map(sockets).collect())
}

fn end(child: &mut Child) {
    drop(child.stdin.take());
    let _ = child.wait();
}
