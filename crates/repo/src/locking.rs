//! Locks, between threads and between processes.

use std::{
    fs::{File, TryLockError},
    io,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// Ignores poisoning, so that a panic in one thread does not spread to the others. Use it only for
/// data that a panic cannot leave half changed.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An exclusive lock on a file, which is free again as soon as this is dropped.
pub struct FileLock(File);

impl FileLock {
    /// Returns `None` if someone else has the lock.
    pub fn try_take(file: File) -> io::Result<Option<Self>> {
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for FileLock {
    /// Closing is not enough: a process that another thread is starting has a copy of the handle
    /// for a moment, which would keep the lock.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
