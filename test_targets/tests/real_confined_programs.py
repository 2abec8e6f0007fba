"""Real programs with a seccomp sandbox behave the same traced and untraced. scripts/test-confined runs this file."""

import functools
import getpass
import http.server
import os
import shutil
import signal
import socket
import tempfile
import threading
from pathlib import Path

import pytest
from harness import BUILD, MPROFILER, PATIENCE, manalyze_json, record, run, started, wait_until

IS_ROOT = os.geteuid() == 0
NOBODY = 65534


@pytest.fixture
def folder():
    """A folder that other users can enter, with a copy of mprofiler that they can run."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        shutil.copytree(BUILD / "lib/mprofiler", f"{name}/lib/mprofiler")
        os.mkdir(f"{name}/bin")
        shutil.copy(MPROFILER, f"{name}/bin")
        yield Path(name)


def show(trace):
    summary = manalyze_json("summary", trace)
    print(f"{summary['allocations']} allocations; complete: {summary['complete']}", *summary["warnings"], sep="\n")
    return summary


def log_in(folder, *tracer):
    """Starts a server on loopback, and returns what a login prints, the server's log and its exit status."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    package = Path(os.environ["MPROFILER_SSH_SERVER"])
    settings = [f"ListenAddress 127.0.0.1:{port}", f"HostKey {folder}/host", f"AuthorizedKeysFile {folder}/user.pub",
                "PidFile none", "StrictModes no", "UsePAM no", "PasswordAuthentication no", "LogLevel DEBUG3"]
    # Newer releases consist of several programs.
    settings += [f"Sshd{part.title()}Path {path}" for part in ("session", "auth")
                 for path in package.glob(f"usr/lib/openssh/sshd-{part}")]
    (folder / "config").write_text("\n".join(settings) + "\n")

    user, private = getpass.getuser(), []
    if IS_ROOT:
        # Root's server wants an account and a folder for its unprivileged part. Only this namespace sees them.
        user = "guest"
        (folder / "passwd").write_text(f"root:*:0:0::/:/bin/sh\nsshd:*:{NOBODY - 1}:{NOBODY}::/run/sshd:/bin/false\n"
                                       f"guest:*:{NOBODY}:{NOBODY}::/:/bin/sh\n")
        private = ["unshare", "--mount", "sh", "-c", f"mount --bind {folder}/passwd /etc/passwd && "
                   'mount -t tmpfs none /run && mkdir -m 755 /run/sshd && exec "$@"', "sh"]
    log = folder / "log"
    log.write_text("")
    with started(*private, *tracer, package / "usr/sbin/sshd", "-D", "-f", folder / "config", "-E", log) as server:
        wait_until(lambda: "Server listening" in log.read_text() or server.poll() is not None)
        options = ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "BatchMode=yes", "IdentityAgent=none"]
        login = run("ssh", "-F", "none", *(f"-o{option}" for option in options), "-i", folder / "user", "-p", port,
                    f"{user}@127.0.0.1", "id -un; seq 3; env | grep -c PRELOAD; exit 7", status=7)
        server.send_signal(signal.SIGTERM)
        return login.stdout, log.read_text(), server.wait(PATIENCE)


def test_real_ssh_server(trace, folder):
    for key in "host", "user":
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
    alone_output, _, alone_status = log_in(folder)
    output, log, status = log_in(folder, folder / "bin/mprofiler", "-o", trace)
    assert (output, status) == (alone_output, alone_status) and "1\n2\n3\n" in output
    assert "attaching seccomp filter program" in log
    assert show(trace)["complete"]


def test_real_man(trace, tmp_path):
    page = tmp_path / "page.1"
    page.write_text(".TH PAGE 1\n.SH NAME\npage \\- a table\n.TS\nl l.\nleft\tright\n.TE\n")
    run("gzip", page)
    command = "man", "--debug", "--local-file", f"{page}.gz"
    traced = record(trace, *command)
    assert traced.stdout == run(*command).stdout and "left" in traced.stdout
    assert "loading seccomp filter" in traced.stderr
    # man confines each formatter before it starts it, with a filter that forbids sockets.
    assert "seccomp filter forbids socket" in show(trace)["warnings"][-1]


@pytest.fixture
def page_address(folder):
    (folder / "site").mkdir()
    (folder / "site/index.html").write_text("<body><script>document.body.append('sum ' + (40 + 2))</script>")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_real_chromium(folder, page_address):
    home = folder / "home"
    home.mkdir()
    # Chromium has a sandbox only if it is not run by root.
    as_user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if IS_ROOT else []
    if IS_ROOT:
        os.chown(home, NOBODY, NOBODY)

    def browse(profile, *tracer):
        return run(*as_user, *tracer, "chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                   "--disable-background-networking", "--disable-component-update", "--disable-sync",
                   f"--user-data-dir={home / profile}", "--dump-dom", page_address, cwd=home, env={"HOME": home}).stdout

    traced = browse("traced", folder / "bin/mprofiler", "-o", home / "trace")
    assert traced == browse("alone") and "sum 42" in traced
    summary = show(home / "trace")
    assert any(process["allocator"] == "other" for process in summary["processes"]) and summary["allocations"] > 100_000
    # The sandbox gives the renderers a network namespace of their own.
    assert "could not connect to mprofiler" in "".join(summary["warnings"])
