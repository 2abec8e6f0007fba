"""A project of its own uses the installed package, after that was moved."""

import shutil
from xml.etree import ElementTree

import pytest
from harness import BUILD, SOURCE, run

PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(user C)
enable_testing()
find_package(mprofiler 0.1 REQUIRED)
mprofiler_add_check(NAME steady COMMAND server 100 AT mark:done BASELINE memory/server.json ALLOC_FN xmalloc)
mprofiler_add_check(NAME leaky COMMAND server 5000 BASELINE memory/server.json)
mprofiler_add_check(NAME words COMMAND sh -c [[test "$#:$1:$2" = "2::a b;c"]] sh "" "a b;c" MAX unfreed=1G)
mprofiler_add_check(NAME crashing COMMAND sh -c "exit 7" MAX unfreed=1G)
mprofiler_add_check(NAME sampled COMMAND $<TARGET_FILE:server> MAX unfreed=1G RECORD_OPTIONS --sample 4K)
add_executable(server phases.c)
target_link_libraries(server PRIVATE mprofiler::header)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("package")
    for part in ("preload", "tracer", "analyzer"):
        run("cmake", "--install", BUILD / part, "--prefix", root / "installed")
    (root / "installed").rename(root / "moved here")
    source = root / "user project"
    source.mkdir()
    shutil.copy(SOURCE / "test_targets/heap_checks/phases.c", source)
    (source / "CMakeLists.txt").write_text(PROJECT)
    run("cmake", "-S", source, "-B", source / "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Debug",
        f"-DCMAKE_PREFIX_PATH={root / 'moved here'}")
    run("cmake", "--build", source / "build")
    return source


def ctest(project, name, passes, update=0):
    result = run("ctest", "-V", "--no-tests=error", "-L", "memory", "-R", name, cwd=project / "build", status=None,
                 env={"MPROFILER_UPDATE_BASELINES": update})
    assert (result.returncode == 0) == passes, result.stdout
    return result.stdout


def test_a_baseline_is_made_on_request_and_then_enforced(project):
    assert "MPROFILER_UPDATE_BASELINES=1" in ctest(project, "steady", passes=False)
    ctest(project, "steady", passes=True, update=1)
    assert (project / "memory/server.json").exists()
    output = ctest(project, "steady", passes=True)
    assert "PASSED: 6 checks" in output and "moved here/bin/manalyze" in output
    assert "handle_request (phases.c:" in ctest(project, "leaky", passes=False)
    assert ElementTree.parse(project / "build/mprofiler/leaky/junit.xml").find(".//failure") is not None
    assert "FAILED" in (project / "build/mprofiler/leaky/summary.md").read_text()


def test_arguments_arrive_as_written(project):
    ctest(project, "words", passes=True)


def test_no_verdict_fails_the_test(project):
    assert "status 7" in ctest(project, "crashing", passes=False)
    assert "allocations were sampled" in ctest(project, "sampled", passes=False)


@pytest.mark.parametrize("arguments, message", [("NAME a COMMAND b", "checks nothing"), ("MAX waste=1M", "needs NAME"),
                                                ("NAME a BASLINE b COMMAND c", "unknown arguments: BASLINE")])
def test_a_wrong_call_stops_the_configuration(arguments, message, tmp_path):
    script = tmp_path / "call.cmake"
    script.write_text(f'include("{SOURCE}/scripts/cmake/package/mprofilerAddCheck.cmake")\n'
                      f"mprofiler_add_check({arguments})\n")
    assert message in run("cmake", "-P", script, status=1).stderr
