"""The tests' scripted model as a server, and Cairn's sessions on it."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from scripts.support.project import CAIRN, TARGET, Sandbox

SERVER = TARGET / "debug" / "examples" / "scripted_model"
PATIENCE = 120


@contextmanager
def serving(cues: Sequence[tuple[str, str]] = ()) -> Iterator[str]:
    """Gives its address, without `/v1`. `testkit/src/puppet.rs` says how it is scripted."""
    pipe = subprocess.PIPE
    command = [str(SERVER), json.dumps(cues)]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env={}) as server:
        assert server.stdout
        yield server.stdout.readline().strip().removesuffix("/v1")


def call(tool: str, **arguments: object) -> str:
    return f"@call {tool} {json.dumps(arguments)}\n"


def cairn(sandbox: Sandbox, *arguments: str) -> Any:
    """Its JSON, whatever its exit status."""
    return json.loads(sandbox.run(CAIRN, "--json", *arguments, may_fail=True))


def wait_until(what: str, is_so: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not is_so():
        assert time.monotonic() < deadline, f"waited in vain until {what}"
        time.sleep(0.1)
