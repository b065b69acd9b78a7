"""Checks the built-in agent with MCP's own reference servers, and images with the real agents."""

import base64
import json
import socket
import subprocess

from scripts.support.project import CAIRN, Project
from scripts.support.scripted_model import call, model_config
from scripts.support.waiting import wait_until

DOT = base64.b64decode("R0lGODlhAQABAIAAAP8AAAAAACwAAAAAAQABAAACAkQBADs=")
# Every PNG starts so in base64.
PNG_START = "iVBORw0KGgo"
# The checks have a network of their own, so the port is free.
PORT = 3901


def is_listening() -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", PORT)) == 0


def real_servers_serve_the_agent(project: Project) -> str:
    project.write_config(
        model_config(project.variables["ANTHROPIC_BASE_URL"])
        + "mcp_servers.files.command = ['mcp-server-filesystem', '.']\n"
        + "mcp_servers.files.allow = ['read_text_file']\n"
        + f"mcp_servers.far = {{ url = 'http://127.0.0.1:{PORT}/mcp', allow = ['*'] }}\n"
    )
    environment = project.environment | {"PORT": str(PORT)}
    quiet = subprocess.DEVNULL
    command = ["mcp-server-everything", "streamableHttp"]
    with subprocess.Popen(command, env=environment, stdout=quiet, stderr=quiet) as far:
        try:
            wait_until("the HTTP server listens", is_listening)
            made = project.root / "made.txt"
            task = (
                call("mcp__files__read_text_file", path=str(project.root / "notes.txt"))
                + call("mcp__far__get-sum", a=2, b=40)
                + call("mcp__far__get-tiny-image")
                + call("mcp__files__write_file", path=str(made), content="x")
                + f"@find {PNG_START}"
            )
            report = project.cairn("agent", "--yes", task)
            assert "write_file" in json.dumps(report["interactions"]) and not made.exists(), report
            session = report["session_id"]
            report = project.cairn("sessions", "respond", session, "yes")
            assert report["text"] == "Found after a call" and made.exists(), report
            shown = project.run(CAIRN, "sessions", "show", session)
            assert "Prices are in pence" in shown and "42" in shown, shown
            project.run(CAIRN, "undo", "--session", session, "--yes")
            project.run(CAIRN, "sessions", "delete", session, "--yes")
            assert not made.exists()
        finally:
            far.kill()
            project.write_config("")
    return "a read, a write that asked and was undone, and over HTTP a sum and an image"


def images_reach_the_model(project: Project, agent: str) -> str:
    (project.root / "dot.gif").write_bytes(DOT)
    start = ("agent", "--model", f"agent:{agent}")
    try:
        named = project.cairn(*start, f"See @dot.gif\n@find {PNG_START}")
        assert named["text"].endswith("Found"), named
    finally:
        (project.root / "dot.gif").unlink()
    return "an image that the user named reached its model"
