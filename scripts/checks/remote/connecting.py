"""Remote runs that cannot start as things stand, and TLS."""

import contextlib
import json
import select
import socket
import socketserver
import ssl
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

from scripts.support.project import CAIRN, Project
from scripts.support.team import Team, new_team, statuses


def findings(machine: Project) -> dict[str, str]:
    checks = machine.cairn("doctor")["checks"]
    return {it["subject"]: f"{it['status']}: {it['detail']}" for it in checks}


def expect_pause(team: Team, session: str, *words: str) -> None:
    report = team.halted(session)
    assert report["status"] == "waiting_for_input", report
    assert all(it in (report["reason"] or "") for it in words), report


def a_worker_starts_no_outside_agent() -> str:
    item = {"id": "one", "goal": "Do it", "done_when": "done", "role": "engineer"}
    split = json.dumps({"work": [item | {"depends_on": [], "model": "agent:own"}]})
    cues = [
        ("You are coordinating this work", f"@say {split}"),
        ("The item one has failed", '@say {"changed": false, "reason": "it cannot be done"}'),
    ]
    with new_team(cues) as team:
        marker = team.shared / "marker"
        team.config += f"agents.own.command = ['touch', '{marker}']\n"
        naming_it = team.config + "models.oracle = ['agent:own']\n"
        team.user.write_config(naming_it)
        team.write("plan.md", "# Plan\n\nAdd a file.\n")
        team.publish()
        team.start_server()
        team.start_worker()
        session = team.start("orchestrate", "--plan", "plan.md")
        team.finish(session)
        assert not marker.exists()
        shown = team.user.run(CAIRN, "sessions", "show", session)
        assert "no preset or model `agent:own`" in shown, shown

        clone = team.clone()
        clone.write_config(naming_it)
        refused = subprocess.run(
            [CAIRN, "worker"],
            cwd=clone.root,
            env=clone.environment,
            capture_output=True,
            timeout=30,
        )
        assert refused.returncode and b"a worker cannot use agent:own" in refused.stderr, refused
    return "neither one that an item names, nor one in its own config"


def copy_as_other_version(folder: Path, version: str) -> str:
    """Needs a debug build, since a release build compares versions with inlined constants."""
    program = Path(CAIRN).read_bytes()
    other = folder / "cairn"
    other.write_bytes(program.replace(version.encode(), b"cairn " + b"9" * (len(version) - 6)))
    other.chmod(0o755)
    return str(other)


def each_obstacle_pauses_the_run() -> str:
    with new_team() as team:
        team.add_todo(1)
        team.publish()
        session = team.start("work")
        expect_pause(team, session, f"cannot reach Temporal at 127.0.0.1:{team.port}", "refused")
        assert findings(team.user)["temporal"].startswith("failed: cannot reach")

        team.start_server()
        team.resume(session)
        expect_pause(team, session, "no worker is polling the queue cairn-shop", "`cairn worker`")
        assert findings(team.user)["workers"].startswith("failed: no worker")

        version = team.user.run(CAIRN, "--version").strip()
        team.start_worker(program=copy_as_other_version(team.folder, version))
        team.resume(session)
        expect_pause(team, session, f"no worker has this version, {version}", "has cairn 999")
        assert team.remote_refs() == []

        other_remote = team.folder / "other" / "shop.git"
        team.user.run("git", "clone", "-q", "--bare", ".", str(other_remote))
        stranger = team.start_worker(team.clone(other_remote))
        hook = team.remote / "hooks/pre-receive"
        hook.write_text("#!/bin/sh\necho only branches here >&2\nexit 1\n")
        hook.chmod(0o755)
        team.resume(session)
        expect_pause(team, session, "cannot push to origin", "only branches here")

        hook.unlink()
        team.resume(session)
        expect_pause(team, session, "serves another repository", "it has cairn 999")
        assert "Started" not in stranger.log

        hook.write_text(
            "#!/bin/sh\ncase $HOME in *worker*) echo read-only key >&2; exit 1;; esac\n"
        )
        hook.chmod(0o755)
        worker = team.start_worker()
        team.resume(session)
        expect_pause(team, session, "cannot push its result", "read-only key")

        hook.unlink()
        team.resume(session)
        assert statuses(team.finish(session)) == ["complete"]
        assert worker.log.count("Started") == 1, worker.log
        found = findings(team.user)
        assert found["git remote"].startswith("ok") and worker.name in found["workers"], found
        assert team.remote_refs() == []
    return "no server, no worker, another version, another repository, and a push refused each way"


@contextlib.contextmanager
def tls_in_front_of(port: int, certificate: Path, key: Path) -> Iterator[int]:
    """Serves TLS, to clients that show the same certificate, and passes the bytes on to `port`."""
    context = ssl.create_default_context(
        ssl.Purpose.CLIENT_AUTH, cafile=certificate.with_name("ca.pem")
    )
    context.load_cert_chain(certificate, key)
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])

    class Forwarder(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with (
                contextlib.suppress(OSError),
                context.wrap_socket(self.request, server_side=True) as outer,
                socket.create_connection(("127.0.0.1", port)) as inner,
            ):
                while True:
                    for source in select.select([outer, inner], [], [])[0]:
                        # This takes a whole record of TLS, so that none is left unseen by select.
                        if not (data := source.recv(1 << 16)):
                            return
                        (inner if source is outer else outer).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forwarder) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def a_run_goes_through_tls() -> str:
    with new_team() as team:
        ca, ca_key, certificate, key = (
            team.folder / it for it in ("ca.pem", "ca.key", "own.pem", "own.key")
        )
        request = (
            "openssl",
            "req",
            "-x509",
            "-nodes",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
        )
        team.user.run(*request, "-subj", "/CN=ca", "-out", str(ca), "-keyout", str(ca_key))
        signed = ("-CA", str(ca), "-CAkey", str(ca_key), "-addext", "basicConstraints=CA:FALSE")
        named = ("-subj", "/CN=own", "-addext", "subjectAltName=DNS:temporal.test")
        team.user.run(*request, *signed, *named, "-out", str(certificate), "-keyout", str(key))
        team.add_todo(1)
        team.publish()
        team.start_server()
        with tls_in_front_of(team.port, certificate, key) as port:
            team.config = team.config.replace(str(team.port), str(port))
            team.config += "temporal.tls_server_name = 'temporal.test'\n"
            team.user.write_config(team.config)
            assert findings(team.user)["temporal"].startswith("failed"), "an unknown CA was trusted"
            team.config += f"temporal.tls_ca_file = '{ca}'\n"
            team.config += f"temporal.tls_cert_file = '{certificate}'\n"
            team.config += f"temporal.tls_key_file = '{key}'\n"
            team.user.write_config(team.config)
            team.start_worker()
            assert statuses(team.finish(team.start("work"))) == ["complete"]
    return "with a private CA and a client's certificate"


CHECKS = [each_obstacle_pauses_the_run, a_worker_starts_no_outside_agent, a_run_goes_through_tls]
