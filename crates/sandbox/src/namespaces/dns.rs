//! The name server of a command's network. It asks nobody: each name gets a made-up address, by
//! which Cairn knows what a connection was meant for.

use std::net::Ipv4Addr;

use crate::network::LOCAL;

/// This range is reserved for benchmarks, so no real host has an address in it.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
const MAX_NAMES: usize = 10_000;
/// Projects' tests rely on these names not resolving.
const RESERVED_ENDINGS: [&str; 6] =
    [".invalid", ".test", ".example", ".local", ".localdomain", ".arpa"];
const HEADER_BYTES: usize = 12;

#[derive(Default)]
pub(super) struct Names(Vec<String>);

impl Names {
    pub(super) fn address_of(&mut self, name: &str) -> Ipv4Addr {
        if let Ok(address) = name.parse() {
            return address;
        } else if name == LOCAL || name.ends_with(".localhost") {
            return Ipv4Addr::LOCALHOST;
        }
        let number = self.0.iter().position(|it| it == name).unwrap_or_else(|| {
            self.0.push(name.to_owned());
            self.0.len() - 1
        });
        Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + number as u32)
    }

    pub(super) fn name_of(&self, address: Ipv4Addr) -> String {
        let number = address.to_bits().wrapping_sub(FIRST_ADDRESS.to_bits());
        self.0.get(number as usize).cloned().unwrap_or(address.to_string())
    }

    /// Answers a DNS query as in RFC 1035. Returns `None` for a packet that is not a query.
    pub(super) fn answer(&mut self, query: &[u8]) -> Option<Vec<u8>> {
        const ADDRESS_TYPE: [u8; 2] = [0, 1];
        let mut labels = Vec::new();
        let mut end = HEADER_BYTES;
        while let length @ 1.. = usize::from(*query.get(end)?) {
            labels.push(str::from_utf8(query.get(end + 1..=end + length)?).ok()?);
            end += 1 + length;
        }
        let name = labels.join(".").to_ascii_lowercase();
        let question = query.get(HEADER_BYTES..end + 5)?;
        let could_exist = labels.len() > 1
            && name.parse::<crate::Host>().is_ok_and(|it| it.to_string() == name)
            && !RESERVED_ENDINGS.iter().any(|it| name.ends_with(it))
            && self.0.len() < MAX_NAMES;
        let exists = could_exist || self.0.contains(&name);
        let has_record = exists && query[end + 1..end + 3] == ADDRESS_TYPE;
        let status = if exists { 0 } else { 3 };
        let header =
            [query[0], query[1], 0x85, 0x80 | status, 0, 1, 0, has_record.into(), 0, 0, 0, 0];
        let mut answer = [&header, question].concat();
        if has_record {
            // The question's name, its type and class, a minute to live, and four bytes.
            answer.extend([0xc0, HEADER_BYTES as u8, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4]);
            answer.extend(self.address_of(&name).octets());
        }
        Some(answer)
    }
}
