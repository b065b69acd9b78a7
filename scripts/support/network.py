"""Sets up the network namespace in which a check can reach nothing but itself."""

import fcntl
import socket
import struct


def enable_loopback() -> None:
    """Enables the loopback interface, which is down in a new network namespace."""
    set_flags, up_and_running = 0x8914, 0x41
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up_and_running))
