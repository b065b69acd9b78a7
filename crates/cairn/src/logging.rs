//! Writes the log: one file in the data folder, which all of Cairn's processes share.

use std::{
    fs::{self, File},
    io::{self, Write},
    panic,
    path::PathBuf,
};

use cairn_operation::logging::LOG_FILE;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{EnvFilter, filter::filter_fn, fmt, prelude::*};

use crate::environment;

/// A log of this size takes the place of the one before it.
const MAX_BYTES: u64 = 2 << 20;

/// The file is opened for each line, since another process may have renamed it.
struct LogFile(PathBuf);

pub(crate) fn start() {
    let Some(folder) = environment::data_folder() else { return };
    let wanted = EnvFilter::builder()
        .with_default_directive(LevelFilter::INFO.into())
        .parse_lossy(environment::log_filter());
    // Libraries log whole requests, with their prompts and keys.
    let only_cairn = filter_fn(|event| event.target().starts_with("cairn"));
    let lines =
        fmt::layer().log_internal_errors(false).with_writer(move || LogFile(folder.join(LOG_FILE)));
    tracing_subscriber::registry().with(wanted).with(only_cairn).with(lines).init();

    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        // A panic's message may quote the user's text.
        tracing::error!(at = panic.location().map(tracing::field::display), "panicked");
        report(panic);
    }));
}

impl Write for LogFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.0.metadata().is_ok_and(|it| it.len() + line.len() as u64 > MAX_BYTES) {
            fs::rename(&self.0, self.0.with_added_extension("1"))?;
        }
        File::options().create(true).append(true).open(&self.0)?.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
