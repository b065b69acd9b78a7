//! The hosts that a command may reach. Cairn makes each such connection for it.

mod connector;
mod proxy;

use std::{
    fmt,
    net::Ipv4Addr,
    path::{Path, PathBuf},
    str::FromStr,
};

pub(crate) use connector::{Connector, relay};
pub(crate) use proxy::Proxy;

use crate::table::TABLE;

pub(crate) const LOCAL: &str = "localhost";
/// The ports of a host that is named without a port.
const WEB_PORTS: [u16; 2] = [80, 443];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    /// Every name of this machine is spelled `localhost`. With no port, that covers all ports.
    Tcp {
        name: String,
        port: Option<u16>,
    },
    Socket(PathBuf),
}

impl Host {
    /// The usual ports are left out, so that one answer covers both.
    pub(crate) fn reached_at(name: &str, port: u16) -> Self {
        let name = normalise_name(name);
        Self::Tcp { port: Some(port).filter(|it| name == LOCAL || !WEB_PORTS.contains(it)), name }
    }

    /// This host, and the other hosts of its package registry.
    pub fn with_its_registry(&self) -> Vec<Self> {
        let Self::Tcp { name, port: None } = self else { return vec![self.clone()] };
        let names = TABLE.registries.iter().map(|it| &it.hosts).find(|it| it.contains(name));
        let names = names.map_or(std::slice::from_ref(name), Vec::as_slice);
        names.iter().map(|it| Self::Tcp { name: it.clone(), port: None }).collect()
    }

    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Tcp { name, port: None }, Self::Tcp { name: other, port: Some(port) }) => {
                name == other && (name == LOCAL || WEB_PORTS.contains(port))
            }
            _ => self == other,
        }
    }

    pub(crate) fn allows(&self, name: &str, port: u16) -> bool {
        self.covers(&Self::Tcp { name: normalise_name(name), port: Some(port) })
    }

    /// Each name and port that this host stands for.
    #[cfg(target_os = "linux")]
    pub(crate) fn addresses(&self) -> Vec<(&str, u16)> {
        match self {
            Self::Tcp { name, port: Some(port) } => vec![(name, *port)],
            Self::Tcp { name, .. } if name == LOCAL => {
                listening_ports().into_iter().map(|it| (LOCAL, it)).collect()
            }
            Self::Tcp { name, .. } => WEB_PORTS.iter().map(|it| (name.as_str(), *it)).collect(),
            Self::Socket(_) => Vec::new(),
        }
    }
}

impl FromStr for Host {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if let Some(path) =
            Some(text.trim_start_matches("unix://")).filter(|it| it.starts_with('/'))
        {
            return Ok(Self::Socket(path.into()));
        }
        let bad =
            || format!("{text:?} is no host; write NAME, NAME:PORT or the path of a Unix socket");
        let address = text.split_once("://").map_or(text, |it| it.1).trim_end_matches('/');
        let (name, port) = match address.rsplit_once(':').filter(|it| !it.1.ends_with(']')) {
            Some((name, port)) => {
                (name, Some(port.parse().ok().filter(|it| *it != 0).ok_or_else(bad)?))
            }
            None => (address, None),
        };
        let name = normalise_name(name);
        let is_name = |label: &str| {
            !label.is_empty()
                && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
        };
        if name.split('.').all(is_name) { Ok(Self::Tcp { name, port }) } else { Err(bad()) }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { name, port: None } => out.write_str(name),
            Self::Tcp { name, port: Some(port) } => write!(out, "{name}:{port}"),
            Self::Socket(path) => path.display().fmt(out),
        }
    }
}

fn normalise_name(name: &str) -> String {
    match name.parse::<Ipv4Addr>() {
        Ok(Ipv4Addr::LOCALHOST | Ipv4Addr::UNSPECIFIED) => LOCAL.to_owned(),
        _ if name == "[::1]" => LOCAL.to_owned(),
        _ => name.trim_end_matches('.').to_ascii_lowercase(),
    }
}

/// The TCP ports on which this machine has servers.
#[cfg(target_os = "linux")]
pub(crate) fn listening_ports() -> std::collections::BTreeSet<u16> {
    const LISTENING: &str = "0A";
    let tables = ["tcp", "tcp6"].map(|it| std::fs::read_to_string(format!("/proc/net/{it}")));
    let port = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, own, _, LISTENING, ..] => u16::from_str_radix(own.rsplit(':').next()?, 16).ok(),
        _ => None,
    };
    tables.iter().flatten().flat_map(|it| it.lines()).filter_map(port).collect()
}

pub(crate) fn is_socket(path: &Path) -> bool {
    #[cfg(unix)]
    return path
        .metadata()
        .is_ok_and(|it| std::os::unix::fs::FileTypeExt::is_socket(&it.file_type()));
    #[cfg(not(unix))]
    path.as_os_str().is_empty()
}
