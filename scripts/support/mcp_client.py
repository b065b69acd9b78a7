"""A minimal MCP client that talks to `cairn mcp` over stdio."""

import itertools
import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from scripts.support.project import CAIRN, Project

INITIALIZE_PARAMS = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}


class Client:
    def __init__(self, server: subprocess.Popen[str]) -> None:
        assert server.stdin and server.stdout
        self.pid = server.pid
        self.input, self.output, self.ids = server.stdin, server.stdout, itertools.count()

    def send(self, **message: Any) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.input, flush=True)

    def request(self, method: str, params: dict[str, Any]) -> Any:
        self.send(id=next(self.ids), method=method, params=params)
        return json.loads(self.output.readline())["result"]

    def call(self, tool: str, arguments: dict[str, Any]) -> str:
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        assert not result["isError"], result
        return str(result["content"][0]["text"])


@contextmanager
def connect(project: Project, program: Sequence[str] = (CAIRN,)) -> Iterator[Client]:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [*program, "mcp"],
        cwd=project.root,
        env=project.environment,
        stdin=pipe,
        stdout=pipe,
        text=True,
    ) as server:
        client = Client(server)
        client.request("initialize", INITIALIZE_PARAMS)
        client.send(method="notifications/initialized")
        yield client
