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

use super::{MAX_SOCKETS, dns::Names, sockets::NAME_SERVER};
use crate::{
    Host,
    network::{Connector, LOCAL, listening_ports, relay},
    places::{Access, Places},
};

/// A scan of ports must not fill the memory.
const MAX_ATTEMPTS: usize = 1000;

pub(crate) struct Gateway {
    /// The state moves to the serving thread when that starts.
    state: Option<State>,
    serving: Option<(PipeWriter, JoinHandle<State>)>,
}

struct State {
    connector: Arc<Connector>,
    names: Names,
    /// The real name for each address at which Cairn listens.
    allowed: BTreeMap<SocketAddr, String>,
    /// For each address that was tried, whether anything ever answered.
    attempts: BTreeMap<SocketAddrV4, bool>,
}

impl Gateway {
    /// Points the command's resolver at the gateway.
    pub(crate) fn new(hosts: &[Host], connector: Connector, places: &mut Places) -> Self {
        let mut names = Names::default();
        let mut allowed = BTreeMap::new();
        for (name, port) in hosts.iter().flat_map(Host::addresses).take(MAX_SOCKETS / 2 - 1) {
            allowed.insert((names.address_of(name), port).into(), name.to_owned());
            if name == LOCAL {
                allowed.insert((Ipv6Addr::LOCALHOST, port).into(), name.to_owned());
            }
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
        let state =
            State { connector: connector.into(), names, allowed, attempts: BTreeMap::new() };
        Self { state: Some(state), serving: None }
    }

    pub(super) fn addresses(&self) -> Vec<SocketAddr> {
        self.state.iter().flat_map(|it| it.allowed.keys().copied()).collect()
    }

    /// `sockets` are as [`super::sockets::open`] gives them.
    pub(super) fn serve(&mut self, sockets: Vec<OwnedFd>) -> io::Result<()> {
        let mut sockets = sockets.into_iter();
        let (stop_reader, stop_writer) = io::pipe()?;
        let (Some(mut state), Some(packets), Some(queries)) =
            (self.state.take(), sockets.next(), sockets.next())
        else {
            return Err(io::Error::other("the sandbox has no network"));
        };
        let listeners: Vec<TcpListener> = sockets.map(TcpListener::from).collect();
        for listener in &listeners {
            listener.set_nonblocking(true)?;
        }
        let serving = thread::spawn(move || {
            state.serve(&stop_reader, &packets, &queries.into(), &listeners);
            state
        });
        self.serving = Some((stop_writer, serving));
        Ok(())
    }

    /// Stops serving, and returns the hosts that the command tried and could not reach.
    pub(crate) fn refused(&mut self) -> BTreeSet<Host> {
        let Some((stop_writer, serving)) = self.serving.take() else { return BTreeSet::new() };
        drop(stop_writer);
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
        stop_reader: &PipeReader,
        packets: &OwnedFd,
        queries: &UdpSocket,
        listeners: &[TcpListener],
    ) {
        let all = [stop_reader.as_fd(), packets.as_fd(), queries.as_fd()].into_iter();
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
                && let Some(answer) = self.names.answer(&buffer[..length])
            {
                let _ = queries.send_to(&answer, client);
            }
            for (_, listener) in (3..).zip(listeners).filter(|it| is_ready(it.0)) {
                let _ = self.forward(listener);
            }
        }
    }

    fn forward(&self, listener: &TcpListener) -> io::Result<()> {
        let (client, _) = listener.accept()?;
        let address = listener.local_addr()?;
        let name = self.allowed[&address].clone();
        let connector = self.connector.clone();
        let work = move || connector.connect(&name, address.port()).map(|it| relay(&client, &it));
        thread::Builder::new().spawn(work).map(drop)
    }

    /// `packet` starts with its IPv4 header.
    fn note_packet(&mut self, packet: &[u8]) -> Option<()> {
        const SYN_ACK: u8 = 0x12;
        const RST_ACK: u8 = 0x14;
        let segment = packet.get(usize::from(packet.first()? & 0xf) * 4..)?.first_chunk::<14>()?;
        let address = Ipv4Addr::from(*packet.get(12..)?.first_chunk::<4>()?);
        let sender = SocketAddrV4::new(address, u16::from_be_bytes([segment[0], segment[1]]));
        let is_first = segment[4..8] == [0; 4];
        match segment[13] & 0x3f {
            _ if self.attempts.len() >= MAX_ATTEMPTS => {}
            SYN_ACK => drop(self.attempts.insert(sender, true)),
            RST_ACK if is_first => drop(self.attempts.entry(sender).or_insert(false)),
            _ => {}
        }
        Some(())
    }
}
