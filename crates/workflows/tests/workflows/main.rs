//! The file format and the runner, through their public interface.

mod reading;
mod remote;
mod running;
