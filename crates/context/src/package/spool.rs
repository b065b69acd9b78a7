//! The part of a huge package that waits in a temporary file, so that it takes no memory.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write},
};

const PART_BYTES: u64 = 1 << 18;

#[derive(Debug)]
pub(crate) struct Spool(BufWriter<File>);

impl Spool {
    /// The file has no name, and is gone when this is dropped.
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(BufWriter::with_capacity(PART_BYTES as usize, tempfile::tempfile()?)))
    }

    pub(crate) fn push(&mut self, text: &str) -> io::Result<()> {
        self.0.write_all(text.as_bytes())
    }

    /// Passes the text to `take`, some whole lines at a time.
    pub(crate) fn read(&mut self, take: &mut dyn FnMut(&str) -> io::Result<()>) -> io::Result<()> {
        self.0.rewind()?;
        let mut file = BufReader::new(self.0.get_ref());
        let mut part = Vec::new();
        while file.by_ref().take(PART_BYTES).read_to_end(&mut part)? > 0 {
            file.read_until(b'\n', &mut part)?;
            take(str::from_utf8(&part).map_err(io::Error::other)?)?;
            part.clear();
        }
        Ok(())
    }
}
