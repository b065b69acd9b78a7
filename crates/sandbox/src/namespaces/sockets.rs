//! The command's network, which leads nowhere, and the sockets in it that are Cairn's.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket},
    os::fd::OwnedFd,
};

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType, ipproto, recv, send, socket};

pub(super) const NAME_SERVER: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 53);
/// The index of the loopback device.
const LOOPBACK: u32 = 1;

/// Returns a raw socket that sees each TCP packet, the name server's socket, and then the listeners.
pub(super) fn open(listeners: &[SocketAddr]) -> io::Result<Vec<OwnedFd>> {
    make_every_address_local()?;
    let packets = socket(AddressFamily::INET, SocketType::RAW, Some(ipproto::TCP))?;
    let mut sockets = vec![packets, UdpSocket::bind((NAME_SERVER, 53))?.into()];
    for address in listeners {
        match TcpListener::bind(address) {
            Ok(listener) => sockets.push(listener.into()),
            // The system may have no IPv6.
            Err(_) if address.is_ipv6() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(sockets)
}

/// As `ip link set lo up` and `ip route add local default dev lo` do. Cairn can then listen in the
/// place of any host, and sees which others a command tries.
fn make_every_address_local() -> io::Result<()> {
    let up = (libc::IFF_UP as u32).to_ne_bytes();
    request(libc::RTM_NEWLINK, 0, &[[0; 4], LOOPBACK.to_ne_bytes(), up, up].concat())?;
    let route = [libc::AF_INET as u8, 0, 0, 0];
    let kind = [libc::RT_TABLE_MAIN, libc::RTPROT_BOOT, libc::RT_SCOPE_HOST, libc::RTN_LOCAL];
    let device = [&8u16.to_ne_bytes()[..], &libc::RTA_OIF.to_ne_bytes(), &LOOPBACK.to_ne_bytes()];
    request(
        libc::RTM_NEWROUTE,
        libc::NLM_F_CREATE,
        &[&route[..], &kind, &[0; 4], &device.concat()].concat(),
    )
}

/// Sends one message of rtnetlink(7).
fn request(kind: u16, flags: i32, body: &[u8]) -> io::Result<()> {
    const HEADER_BYTES: usize = 16;
    let channel = socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    let length = ((HEADER_BYTES + body.len()) as u32).to_ne_bytes();
    let flags = ((flags | libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16).to_ne_bytes();
    let message = [&length[..], &kind.to_ne_bytes(), &flags, &[0; 8], body].concat();
    send(&channel, &message, SendFlags::empty())?;
    let mut answer = [0; HEADER_BYTES + 4];
    recv(&channel, &mut answer, RecvFlags::empty())?;
    match answer.last_chunk().map_or(0, |it| i32::from_ne_bytes(*it)) {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}
