//! Each denial is tried on files, sockets and servers that the test makes itself.

#[cfg(target_os = "linux")]
mod files;
#[cfg(target_os = "linux")]
mod git;
#[cfg(target_os = "linux")]
mod network;
#[cfg(target_os = "linux")]
mod rig;
mod rules;
