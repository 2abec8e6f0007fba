"""The tarball and the .deb on systems that have nothing else. scripts/test-packages runs this."""

import json
import os
import shutil
from pathlib import Path

import pytest
from attaching import attached
from harness import BUILD, MIB, SOURCE, run, wait_until
from inspecting import inspect, running, tell
from pytest import approx

GLIBCS = Path(os.environ["MPROFILER_GLIBCS"])
NOBODY = 65534
OLDEST = GLIBCS / "2.28"


def inside(root, *command, own=()):
    """The command as an ordinary user, with `root` as its root folder and /work as its working folder."""
    return ("unshare", "--mount-proc", *own, "--root", root, "--wd", "/work", "--setuid", NOBODY, "--setgid", NOBODY,
            *command)


def compile_for_oldest(source, output, *flags):
    run("cc", "--sysroot", OLDEST, f"-B{OLDEST}/usr/lib64", "-O1", "-g", "-fno-builtin", *flags, SOURCE / source, "-o",
        output)


def furnish(root):
    """Adds the README's example, which runs on every glibc."""
    for name in "proc", "tmp", "work":
        (root / name).mkdir(exist_ok=True)
    (root / "tmp").chmod(0o1777)
    os.chown(root / "work", NOBODY, NOBODY)
    root.chmod(0o755)
    compile_for_oldest("test_targets/fragmentation/pinned_pages.c", root / "work/pinned_pages")
    return root


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    """Its folder, unpacked."""
    folder = tmp_path_factory.mktemp("tarball")
    run("tar", "-C", folder, "-xf", run(SOURCE / "scripts/make-tarball", folder).stdout.strip())
    (unpacked,) = (path for path in folder.iterdir() if path.is_dir())
    return unpacked


def bare_system(root, release):
    """Only the loader and the C library: no shell, no /dev and no /etc."""
    libraries = root / ("lib64" if release == "2.28" else "usr/lib/x86_64-linux-gnu")
    for folder in libraries, root / "lib64":
        folder.mkdir(parents=True, exist_ok=True)
    for name in "ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libpthread.so.0":
        shutil.copy(GLIBCS / release / libraries.relative_to(root) / name, libraries)
    if libraries.name != "lib64":
        shutil.copy(libraries / "ld-linux-x86-64.so.2", root / "lib64")
    return furnish(root)


@pytest.fixture(scope="module", params=["2.28", "sid"])
def bare(request, tmp_path_factory, tarball):
    root = bare_system(tmp_path_factory.mktemp("bare"), request.param)
    shutil.copytree(tarball, root / "opt/with space")
    return root


MPROFILER, MANALYZE = "/opt/with space/bin/mprofiler", "/opt/with space/bin/manalyze"


def check_the_readme(root, mprofiler, manalyze):
    run(*inside(root, mprofiler, "./pinned_pages"))
    summary = run(*inside(root, manalyze, "tracedata/"))
    opening = " ".join(summary.stdout.split())
    assert "pins_pages add_record (pinned_pages.c:12)" in opening and "checked by replay" in opening
    assert "recorded with glibc" not in opening and "warning" not in summary.stderr
    assert (root / "work" / opening.split("Report: ")[1]).stat().st_uid == NOBODY

    with running(*inside(root, "./pinned_pages", "wait")) as process:
        run(*inside(root, mprofiler, "--inspect", "-p", process.pid, "-o", "inspection"))
    ledger = json.loads(run(*inside(root, manalyze, "inspection", "--json")).stdout)["ledger"]
    assert ledger["pinned"] == approx(62 * MIB, abs=MIB)


def test_the_tarball_runs_the_readme(bare):
    check_the_readme(bare, MPROFILER, MANALYZE)


def test_the_tarball_reads_files_of_windows(bare):
    run(*inside(bare, MPROFILER, "-o", "checked", "./pinned_pages"))
    for encoding in "utf-16", "cp1252":
        (bare / "work/budgets").write_bytes("# 5 €\r\nwaste = 1M\r\n".encode(encoding))
        assert "waste" in run(*inside(bare, MANALYZE, "check", "checked", "--budgets", "budgets"), status=1).stdout


def test_the_tarball_loads_a_probe_plugin(bare):
    compile_for_oldest("docs/examples/open_files.c", bare / "work/open_files.so", "-shared", "-fPIC",
                       f"-I{SOURCE}/tracer/sources/probes", "-Wl,--no-as-needed", "-pthread")
    run(*inside(bare, MPROFILER, "-o", "probed", "--probe-plugin", "./open_files.so", "./pinned_pages"))
    assert "open_files" in run(*inside(bare, MANALYZE, "timeline", "probed")).stdout


def test_the_loaders_variables_are_for_the_program_alone(tarball, tmp_path):
    (tmp_path / "greets.c").write_text('int puts(const char*); __attribute__((constructor)) void f() { puts("hi"); }')
    run("cc", "-shared", "-fPIC", tmp_path / "greets.c", "-o", tmp_path / "greets.so")
    env = {"LD_PRELOAD": tmp_path / "greets.so", "LD_LIBRARY_PATH": tmp_path}
    output = run(tarball / "bin/mprofiler", "-o", tmp_path / "trace", "--no-trace", "env", env=env).stdout
    assert output == run("env", env=env).stdout


def test_every_bundled_library_has_its_notice(tarball):
    notices = tarball / "share/doc/mprofiler/licences"
    for library in (tarball / "lib/mprofiler/bundled").glob("*.so.*"):
        package = run("dpkg-query", "-S", f"*/x86_64-linux-gnu/{library.name}").stdout.split(":")[0]
        assert (notices / f"{package}.txt").stat().st_size > 0 and f"{package}: " in (notices / "README").read_text()
    assert (notices / "common-licenses/LGPL-2.1").exists()


def with_only(*capabilities):
    """Root, as in a container that has these capabilities alone."""
    return "setpriv", "--inh-caps=-all", "--bounding-set=-all" + "".join(f",+{one}" for one in capabilities)


@pytest.mark.parametrize("release", ["2.28", "sid"])
def test_the_tarball_beside_a_container(tarball, tmp_path, release):
    root = bare_system(tmp_path / "container", release)
    mprofiler = *with_only("sys_ptrace", "dac_override"), tarball / "bin/mprofiler"
    own = "--pid", "--fork", "--kill-child", "--net", "--ipc", "--uts"
    with running(*inside(root, "./pinned_pages", "wait", "trim", own=own)) as process:
        pid = wait_until(lambda: Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip())
        outcome = inspect(tmp_path / "inspection", pid, tracer=mprofiler)
        assert outcome.version != "2.36" and not outcome.problems and outcome.in_use == approx(8.8 * MIB, rel=0.01)
        with attached(tmp_path / "attached", "--sample", "512K", "-p", pid, tracer=mprofiler):
            tell(process, "\n", "trimmed")
        summary = json.loads(run(tarball / "bin/manalyze", "summary", tmp_path / "attached", "--json").stdout)
        assert summary["ledger"]["pinned"] == approx(62 * MIB, abs=MIB)

        shutil.copytree(tarball, root / "opt/with space")
        run(*inside(root, MPROFILER, "./pinned_pages"))
        whatif = tarball / "bin/manalyze", "whatif", root / "work/tracedata", "-c", "glibc"
        assert f"recorded with glibc {outcome.version}" in " ".join(run(*whatif).stdout.split())
        assert "recorded with glibc" not in " ".join(run(*whatif, "--glibc", f"/proc/{pid}/root").stdout.split())


def test_the_debian_package_runs_the_readme(tmp_path):
    root = tmp_path / "debian"
    run("cp", "-a", (GLIBCS / "bookworm").resolve(), root)
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", root / "root", cwd=tmp_path)
    (package,) = (root / "root").glob("*.deb")
    run("chroot", root, "apt-get", "install", "-y", "-qq", "--no-install-recommends", f"/root/{package.name}",
        env={"DEBIAN_FRONTEND": "noninteractive"})
    check_the_readme(furnish(root), "/usr/bin/mprofiler", "/usr/bin/manalyze")
