//! Cairn's side of a command's network: it listens in the place of each allowed host, and notes the
//! connections that nobody took. No proxy is set, so clients and their tests work as they do outside.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, PipeReader, PipeWriter},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, TcpListener, UdpSocket},
    os::fd::{AsFd, OwnedFd},
    sync::Arc,
    thread::{self, JoinHandle},
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    net::{RecvFlags, recv},
};

use super::{MAX_SOCKETS, names::Names, sockets::NAME_SERVER};
use crate::{
    Host,
    network::{Dialler, LOCAL, listening_ports},
    places::{Access, Places},
};

/// A scan of ports must not fill the memory.
const MAX_ATTEMPTS: usize = 1000;

pub(crate) struct Gateway {
    /// Until it serves.
    state: Option<State>,
    serving: Option<(PipeWriter, JoinHandle<State>)>,
}

struct State {
    dialler: Arc<Dialler>,
    names: Names,
    /// The real name for each address at which Cairn listens.
    allowed: BTreeMap<SocketAddr, String>,
    /// For each address that was tried, whether anything ever answered.
    attempts: BTreeMap<SocketAddrV4, bool>,
}

impl Gateway {
    /// Points the command's resolver at it.
    pub(crate) fn new(hosts: &[Host], dialler: Dialler, places: &mut Places) -> Self {
        let (mut names, mut allowed) = (Names::default(), BTreeMap::new());
        for (name, port) in hosts.iter().flat_map(Host::addresses).take(MAX_SOCKETS / 2 - 1) {
            allowed.insert((names.address_of(name), port).into(), name.to_owned());
            allowed.extend(
                (name == LOCAL).then(|| ((Ipv6Addr::LOCALHOST, port).into(), name.to_owned())),
            );
        }
        let is_allowed = |name: &str| name != LOCAL && allowed.values().any(|it| it == name);
        let own_names = |line: &str| {
            let words: Vec<&str> = line.split_whitespace().filter(|it| !is_allowed(it)).collect();
            let address: std::net::IpAddr = words.first()?.parse().ok()?;
            address.is_loopback().then(|| words.join(" ") + "\n")
        };
        let known = fs::read_to_string("/etc/hosts").unwrap_or_default();
        let known: String = known.lines().filter_map(own_names).collect();
        places.set("/etc/hosts", Access::Text(known.into()));
        places.set("/etc/resolv.conf", Access::Text(format!("nameserver {NAME_SERVER}\n").into()));
        let state = State { dialler: dialler.into(), names, allowed, attempts: BTreeMap::new() };
        Self { state: Some(state), serving: None }
    }

    pub(super) fn addresses(&self) -> Vec<SocketAddr> {
        self.state.iter().flat_map(|it| it.allowed.keys().copied()).collect()
    }

    /// `sockets` are as [`super::sockets::open`] gives them.
    pub(super) fn serve(&mut self, sockets: Vec<OwnedFd>) -> io::Result<()> {
        let (mut sockets, (ended, ending)) = (sockets.into_iter(), io::pipe()?);
        let (Some(mut state), Some(packets), Some(queries)) =
            (self.state.take(), sockets.next(), sockets.next())
        else {
            return Err(io::Error::other("the sandbox has no network"));
        };
        let listeners: Vec<TcpListener> = sockets.map(TcpListener::from).collect();
        listeners.iter().try_for_each(|it| it.set_nonblocking(true))?;
        let serving = thread::spawn(move || {
            state.serve(&ended, &packets, &queries.into(), &listeners);
            state
        });
        self.serving = Some((ending, serving));
        Ok(())
    }

    /// When the command has ended: the hosts that it tried in vain.
    pub(crate) fn refused(&mut self) -> BTreeSet<Host> {
        let Some((ending, serving)) = self.serving.take() else { return BTreeSet::new() };
        drop(ending);
        let Ok(State { names, mut attempts, .. }) = serving.join() else { return BTreeSet::new() };
        attempts.retain(|_, was_answered| !*was_answered);
        let has_local = attempts.keys().any(|it| it.ip().is_loopback());
        let served = if has_local { listening_ports() } else { BTreeSet::new() };
        attempts.retain(|it, _| !it.ip().is_loopback() || served.contains(&it.port()));
        attempts.keys().map(|it| Host::reached_at(&names.name_of(*it.ip()), it.port())).collect()
    }
}

impl State {
    fn serve(
        &mut self,
        ended: &PipeReader,
        packets: &OwnedFd,
        queries: &UdpSocket,
        listeners: &[TcpListener],
    ) {
        let all = [ended.as_fd(), packets.as_fd(), queries.as_fd()].into_iter();
        let all: Vec<_> = all.chain(listeners.iter().map(AsFd::as_fd)).collect();
        let mut buffer = [0; 512];
        loop {
            let mut waiting: Vec<_> = all.iter().map(|it| PollFd::new(it, PollFlags::IN)).collect();
            if rustix::io::retry_on_intr(|| poll(&mut waiting, None)).is_err() {
                return;
            }
            let is_ready = |number: usize| !waiting[number].revents().is_empty();
            while let Ok((length, _)) = recv(packets, &mut buffer, RecvFlags::DONTWAIT) {
                self.note_packet(&buffer[..length]);
            }
            if is_ready(0) {
                return;
            } else if is_ready(2)
                && let Ok((length, client)) = queries.recv_from(&mut buffer)
            {
                self.names.answer(&buffer[..length]).map(|it| queries.send_to(&it, client));
            }
            for (_, listener) in (3..).zip(listeners).filter(|it| is_ready(it.0)) {
                let _ = self.forward(listener);
            }
        }
    }

    fn forward(&self, listener: &TcpListener) -> io::Result<()> {
        let ((client, _), address) = (listener.accept()?, listener.local_addr()?);
        let (name, dialler) = (self.allowed[&address].clone(), self.dialler.clone());
        let work =
            move || dialler.connect(&name, address.port()).map(|it| Dialler::join(&client, &it));
        thread::Builder::new().spawn(work).map(drop)
    }

    /// `packet` starts with its IPv4 header.
    fn note_packet(&mut self, packet: &[u8]) -> Option<()> {
        const ACCEPTED: u8 = 0x12;
        const REFUSED: u8 = 0x14;
        let segment = packet.get(usize::from(packet.first()? & 0xf) * 4..)?.first_chunk::<14>()?;
        let address = Ipv4Addr::from(*packet.get(12..)?.first_chunk::<4>()?);
        let sender = SocketAddrV4::new(address, u16::from_be_bytes([segment[0], segment[1]]));
        let is_first = segment[4..8] == [0; 4];
        match segment[13] & 0x3f {
            _ if self.attempts.len() >= MAX_ATTEMPTS => {}
            ACCEPTED => drop(self.attempts.insert(sender, true)),
            REFUSED if is_first => drop(self.attempts.entry(sender).or_insert(false)),
            _ => {}
        }
        Some(())
    }
}
