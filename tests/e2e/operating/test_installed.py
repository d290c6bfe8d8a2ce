"""The package under a real systemd, and the Dockerfile's steps, each in a clean Debian 12 root."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from builds import ROOT, output_of
from databases import SQLite, assert_same, eventually
from workloads import fill

pytestmark = [
    pytest.mark.torture,
    pytest.mark.timeout(3600),
    pytest.mark.skipif(os.geteuid() != 0, reason="it needs root"),
]
CLEAN = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root", "DEBIAN_FRONTEND": "noninteractive"}
CONFIG = """
[database.a]
url = "sqlite:/var/lib/tandem/a.db"
[database.b]
url = "sqlite:/var/lib/tandem/b.db"
[capture.capture]
database = "a"
[apply.apply]
trail = "capture"
database = "b"
"""
SETUP = ["-c", "/etc/tandem/tandem.toml", "--state-dir", "/var/lib/tandem/state"]


@pytest.fixture(scope="module")
def new_root(tmp_path_factory):
    clean = tmp_path_factory.mktemp("debian")
    output_of("debootstrap", "--variant=minbase", "bookworm", clean)
    shutil.copy("/etc/hosts", clean / "etc")

    def copy():
        root = tmp_path_factory.mktemp("root")
        output_of("cp", "-a", f"{clean}/.", root)
        root.chmod(0o755)
        return root

    return copy


def run_in(root, script):
    return output_of("chroot", root, "sh", "-ec", script, env=CLEAN)


def configure(root):
    """Two SQLite files in WAL mode, which the user tandem owns, and the config between them."""
    source, target = (SQLite(root / f"var/lib/tandem/{name}.db") for name in "ab")
    fill(source, "t", 3)
    target.sql("pragma journal_mode = wal")
    (root / "etc/tandem/tandem.toml").write_text(CONFIG)
    run_in(root, "chown tandem /etc/tandem/tandem.toml /var/lib/tandem/*")
    return source, target


def build_image(new_root):
    """Returns the last stage's root, and the settings of its container."""
    stages, settings = {}, {}
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    for verb, rest in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
        words = rest.split()
        if verb == "FROM":
            assert words[0].startswith("debian:12")
            root = stages[words[-1]] = new_root()
        elif verb == "RUN":
            run_in(root, rest)
        elif verb == "COPY" and words[0] == ".":
            ignored = shutil.ignore_patterns(*(ROOT / ".dockerignore").read_text().split())
            shutil.copytree(ROOT, root / words[1].lstrip("/"), ignore=ignored)
        elif verb == "COPY":
            (found,) = stages[words[0].removeprefix("--from=")].glob(words[1].lstrip("/"))
            shutil.copy(found, root / words[2].lstrip("/"))
        else:
            settings[verb] = rest
    return root, settings


def test_the_dockerfile_builds_an_image_that_replicates(new_root):
    root, settings = build_image(new_root)
    source, target = configure(root)
    command = [*json.loads(settings["ENTRYPOINT"]), *json.loads(settings["CMD"]), "--once"]
    where = ["-D", root, "--user", settings["USER"], "--chdir", settings["WORKDIR"]]
    output_of(
        "systemd-nspawn", "--register=no", "--keep-unit", "--private-network", "--pipe", *where, *command
    )
    assert_same(source, target)


@contextmanager
def booted(root):
    """Gives a function that runs a command in the machine."""
    boot = ["systemd-nspawn", "--register=no", "--keep-unit", "--private-network", "--console=passive", "-b"]
    with subprocess.Popen([*boot, "-D", root]) as machine:
        try:
            children = Path(f"/proc/{machine.pid}/task/{machine.pid}/children")

            def run(*command):
                enter = ["nsenter", "-a", "-t", children.read_text().strip(), *command]
                return subprocess.run(enter, env=CLEAN, capture_output=True, text=True)

            eventually(lambda: run("systemctl", "is-active", "multi-user.target").stdout == "active\n")
            yield run
        finally:
            machine.send_signal(signal.SIGTERM)


def test_the_service_replicates_reloads_restarts_and_stops_for_a_bad_config(new_root):
    root = new_root()
    output_of("cpack", "--config", ROOT / "build/CPackConfig.cmake", "-B", root / "packed")
    run_in(root, "apt-get update; apt-get install -y --no-install-recommends systemd /packed/tandem_*.deb")
    source, target = configure(root)
    with booted(root) as run:

        def done(*command):
            result = run(*command)
            assert result.returncode == 0, (
                result.stdout + result.stderr + run("journalctl", "-u", "tandem").stdout
            )
            return result.stdout.strip()

        def unit(name):
            return done("systemctl", "show", "--value", "-p", name, "tandem")

        def catch_up():
            as_tandem = ["runuser", "-u", "tandem", "--", "tandem"]
            eventually(lambda: run(*as_tandem, "status", *SETUP).returncode == 0)
            done(*as_tandem, "wait", *SETUP)
            assert_same(source, target)

        assert done("systemd-analyze", "verify", "--man=no", "tandem.service") == ""
        done("systemctl", "enable", "--now", "tandem")
        catch_up()

        first = unit("MainPID")
        (root / "etc/tandem/tandem.toml").write_text(CONFIG + '[validate.added]\napply = "apply"\n')
        done("systemctl", "reload", "tandem")
        assert unit("MainPID") == first
        eventually(lambda: re.search(r"added +validate +running", run("tandem", "status", *SETUP).stdout))

        done("systemctl", "kill", "--signal=KILL", "tandem")
        source.sql("delete from t where id = 1")
        eventually(lambda: unit("MainPID") not in ("0", first))
        catch_up()

        done("systemctl", "stop", "tandem")
        assert unit("Result") == "success"
        (root / "etc/tandem/tandem.toml").write_text("[capture")
        run("systemctl", "start", "tandem")
        eventually(lambda: unit("ActiveState") == "failed")
        assert unit("ExecMainStatus") == "2"
