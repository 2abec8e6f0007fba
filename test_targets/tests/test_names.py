"""Names from each way of shipping debug information, Rust's names, and names that explode when they are demangled."""

import gzip
import lzma
import re
import shutil
import struct

import pytest
from harness import MPROFILER, SOURCE, manalyze, manalyze_json, record, run
from protobuf_reader import protobuf

PROGRAMS = SOURCE / "test_targets/names"
UNITS = ["inlined_site.c", "second_unit.c"]


def line_of(file, text):
    return next(number for number, line in enumerate((PROGRAMS / file).read_text().splitlines(), 1) if text in line)


def frame(function, file, text):
    return function, file, line_of(file, text)


# The two innermost frames of each allocation, by its size.
INLINED = {
    100_000: [frame("inner", UNITS[0], "malloc("), frame("hidden_site", UNITS[0], "// calls inner")],
    7000: [frame("add_row", UNITS[1], "malloc("), frame("fill_table", UNITS[1], "// calls add_row")],
}
NOT_INLINED = {100_000: "hidden_site", 7000: "fill_table"}


def sites_by_size(trace):
    return {site["value"]: site for site in manalyze_json("sites", trace, "--metric", "bytes", "--frames", 0)["sites"]}


def innermost_frames(trace):
    return {size: [(at["function"], at["file"].split("/")[-1], at["line"]) for at in site["stack"][:2]]
            for size, site in sites_by_size(trace).items()}


def functions(trace):
    return {size: site["function"] for size, site in sites_by_size(trace).items()}


def warnings(trace):
    return manalyze_json("summary", trace)["warnings"]


def assert_reported(trace, result, *parts):
    """Both while recording and from the trace, in one sentence. Missing names do not make a trace incomplete."""
    (warning,) = warnings(trace)
    assert warning in result.stderr and all(str(part) in warning for part in parts), warning
    assert manalyze_json("summary", trace)["complete"]


def shell(folder, commands):
    run("sh", "-ec", commands, cwd=folder)


def build(folder, *flags, compiler="gcc", name="app"):
    run(compiler, "-O1", "-g", *flags, "-c", *(PROGRAMS / unit for unit in UNITS), cwd=folder)
    run(compiler, "inlined_site.o", "second_unit.o", "-o", name, cwd=folder)
    (folder / "debug").mkdir(exist_ok=True)
    return folder / name


def section_offset(file, name):
    return int(re.search(rf"{re.escape(name)} +\w+ +\w+ (\w+)", run("readelf", "-SW", file).stdout)[1], 16)


def overwrite(file, offset, data):
    with open(file, "r+b") as stream:
        stream.seek(offset)
        stream.write(data)


@pytest.mark.parametrize("compression", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections_are_read(trace, tmp_path, compression):
    app = build(tmp_path)
    run("objcopy", f"--compress-debug-sections={compression}", app)
    assert re.search(rf"\.zdebug_info|{compression.upper()}", run("readelf", "-tW", app).stdout)
    record(trace, app)
    assert innermost_frames(trace) == INLINED and warnings(trace) == []


@pytest.mark.parametrize("offset, data", [(0, struct.pack("<I", 99)), (8, struct.pack("<Q", 1 << 50)), (24, b"junk")],
                         ids=["unknown method", "huge size", "bad frame"])
def test_a_section_that_cannot_be_decompressed_is_reported(trace, tmp_path, offset, data):
    app = build(tmp_path)
    run("objcopy", "--compress-debug-sections=zstd", app)
    overwrite(app, section_offset(app, ".debug_info") + offset, data)
    assert_reported(trace, record(trace, app), app, ".debug_info cannot be decompressed")
    assert functions(trace) == NOT_INLINED


def test_a_debug_file_that_is_cut_short_is_reported(trace, tmp_path):
    app = build(tmp_path)
    shell(tmp_path, "objcopy --only-keep-debug app app.debug; strip -g app; truncate -s -1000 app.debug")
    assert_reported(trace, record(trace, app), f"{app}.debug", "cut short")
    assert f"{app}.debug: it is cut short" in run(MPROFILER, "--symbolize", trace).stderr


def test_a_debug_file_of_another_build_is_reported(trace, tmp_path):
    build(tmp_path, "-O0", name="app.debug")
    app = build(tmp_path)
    run("strip", "-g", app)
    assert_reported(trace, record(trace, app), f"{app}.debug", "another build")


def embed_symbols(folder, pack):
    """As Fedora does: the symbol table goes, compressed, into a section of the stripped file."""
    shell(folder, "objcopy --only-keep-debug app symbols; strip -g symbols; strip app")
    (folder / "symbols.xz").write_bytes(pack((folder / "symbols").read_bytes()))
    shell(folder, "objcopy --add-section .gnu_debugdata=symbols.xz app")


def test_embedded_symbols_are_read(trace, tmp_path):
    app = build(tmp_path)
    embed_symbols(tmp_path, lzma.compress)
    record(trace, app)
    assert functions(trace) == NOT_INLINED and warnings(trace) == []


@pytest.mark.parametrize("pack", [lambda data: lzma.compress(data)[:-40], lambda data: lzma.compress(data[1:])],
                         ids=["cut", "not ELF"])
def test_damaged_embedded_symbols_are_reported(trace, tmp_path, pack):
    app = build(tmp_path)
    embed_symbols(tmp_path, pack)
    assert_reported(trace, record(trace, app), app, ".gnu_debugdata")


def build_split(folder, compiler="gcc", version=5, packager="llvm-dwp", flags=()):
    app = build(folder, "-gsplit-dwarf", f"-gdwarf-{version}", *flags, compiler=compiler)
    if packager:
        shell(folder, f"{packager} -o app.dwp inlined_site.dwo second_unit.dwo; rm *.dwo")
    return app


@pytest.mark.parametrize("compiler, version, packager", [
    ("gcc", 4, None), ("gcc", 5, None), ("clang", 4, None), ("clang", 5, None),
    ("gcc", 4, "dwp"), ("gcc", 5, "llvm-dwp"), ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp"),
])
def test_split_debug_information_is_read(trace, tmp_path, compiler, version, packager):
    record(trace, build_split(tmp_path, compiler, version, packager))
    assert innermost_frames(trace) == INLINED and warnings(trace) == []


@pytest.mark.parametrize("packager", [None, "llvm-dwp"])
def test_split_debug_information_is_found_under_debug_dir(trace, tmp_path, packager):
    app = build_split(tmp_path, "clang", packager=packager)
    shell(tmp_path, "mv *.dw[op] debug")
    assert_reported(trace, record(trace, app), ".dwo", f"{app}.dwp")
    assert functions(trace) == NOT_INLINED
    run(MPROFILER, "--symbolize", trace, "--debug-dir", tmp_path / "debug")
    assert innermost_frames(trace) == INLINED

    shell(tmp_path, "objcopy --only-keep-debug app debug/app.debug; strip app")
    record(trace, app, options=["--debug-dir", tmp_path / "debug"])
    assert innermost_frames(trace) == INLINED and warnings(trace) == []


@pytest.mark.parametrize("packager, suffix", [(None, ".dwo"), ("llvm-dwp", ".dwp")])
def test_split_debug_information_of_another_build_is_reported(trace, tmp_path, packager, suffix):
    app = build_split(tmp_path, "clang", packager=packager).rename(tmp_path / "earlier")
    build_split(tmp_path, "clang", packager=packager, flags=["-Dinner=renamed", "-Dadd_row=renamed"])
    app = app.rename(tmp_path / "app")
    assert_reported(trace, record(trace, app), suffix, "another build")
    assert functions(trace) == NOT_INLINED


def test_a_package_with_a_damaged_index_is_reported(trace, tmp_path):
    app = build_split(tmp_path, "clang")
    overwrite(f"{app}.dwp", section_offset(f"{app}.dwp", ".debug_cu_index") + 12, struct.pack("<I", 1 << 30))
    assert_reported(trace, record(trace, app), f"{app}.dwp", "outside its section")


def build_with_dwz(folder, link, *options):
    """Gives the program. What it has in common with a second one is in common.debug, which it knows as `link`."""
    build(folder, "-O2", name="sibling")
    app = build(folder)
    run("dwz", *options, "-m", "common.debug", "-M", link, "app", "sibling", cwd=folder)
    return app


@pytest.mark.parametrize("link, place", [
    ("../common.debug", "common.debug"),
    ("/usr/lib/debug/.dwz/x86_64-linux-gnu/shop.debug", "debug/.dwz/x86_64-linux-gnu/shop.debug"),
    ("/nowhere/shop.debug", "debug/nowhere/shop.debug"),
    ("/nowhere/shop.debug", "debug/shop.debug"),
    ("/nowhere/shop.debug", "debug/.build-id/{}/{}.debug"),
])
def test_the_file_that_dwz_shares_is_found(trace, tmp_path, link, place):
    app = build_with_dwz(tmp_path, link)
    shell(tmp_path, "objcopy --only-keep-debug app debug/app.debug; strip app")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", tmp_path / "common.debug").stdout)[1]
    place = tmp_path / place.format(build_id[:2], build_id[2:])
    place.parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / "common.debug").rename(place)
    record(trace, app, options=["--debug-dir", tmp_path / "debug"])
    assert innermost_frames(trace) == INLINED and warnings(trace) == []


def test_a_missing_or_wrong_dwz_file_is_reported(trace, tmp_path):
    app = build_with_dwz(tmp_path, "shop.debug")
    assert_reported(trace, record(trace, app), "cannot find", tmp_path / "shop.debug")
    shutil.copy(tmp_path / "sibling", tmp_path / "shop.debug")
    assert_reported(trace, record(trace, app), tmp_path / "shop.debug", "another build")
    assert functions(trace) == NOT_INLINED

    (tmp_path / "common.debug").rename(tmp_path / "debug/shop.debug")
    run(MPROFILER, "--symbolize", trace, "--debug-dir", tmp_path / "debug")
    assert innermost_frames(trace) == INLINED


def test_a_supplementary_file_is_reported(trace, tmp_path):
    app = build_with_dwz(tmp_path, "common.debug", "--dwarf-5")
    assert_reported(trace, record(trace, app), app, "supplementary file")
    assert functions(trace) == NOT_INLINED


def test_a_name_that_explodes_loses_its_arguments(trace, tmp_path):
    run("clang++", "-O1", PROGRAMS / "huge_name.cpp", "-o", tmp_path / "app")
    # Each whole name would take 400 MB.
    run("prlimit", f"--as={384 << 20}", MPROFILER, "-o", trace, tmp_path / "app")
    assert functions(trace).items() >= {1_000_000: "subscribe<...>(...)", 2000: "Channel<...>::open(...)"}.items()


def test_a_name_that_explodes_in_the_debug_information_loses_its_arguments(trace, tmp_path):
    # GCC gives a static function no mangled name, and spells its template arguments out.
    run("g++", "-O1", "-g", "-DDEPTH=12", "-fwhole-program", PROGRAMS / "huge_name.cpp", "-o", tmp_path / "app")
    record(trace, tmp_path / "app")
    assert functions(trace).items() >= {1_000_000: "subscribe<...>(...)", 2000: "Channel<...>::open(...)"}.items()


RUST_SITES = {"rust_sites::Cache::fill", "rust_sites::names", "rust_sites::grow",
              "<alloc::string::String as rust_sites::Pad>::pad"}


@pytest.fixture(scope="module", params=["-g", "-Cstrip=debuginfo"])
def rust_trace(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rust")
    run("rustc", "-O", request.param, "-Csymbol-mangling-version=v0", PROGRAMS / "rust_sites.rs", cwd=folder)
    record(folder / "trace", folder / "rust_sites")
    return folder / "trace"


def test_rust_sites_have_plain_names(rust_trace):
    largest = manalyze("sites", rust_trace, "--metric", "unfreed", "--top", 4).stdout
    assert set(re.findall(r"%  (.+) \(rust_sites", largest)) == RUST_SITES
    baseline = rust_trace / "baseline.json"
    manalyze("check", rust_trace, "--save-baseline", baseline)
    assert RUST_SITES <= set(re.findall(r'"function": ?"([^"]+)"', baseline.read_text()))
    picture = manalyze("export", rust_trace, "--format", "svg", "--metric", "unfreed").stdout
    assert "::</text>" not in picture and ">rust_sites::grow</text>" in picture


@pytest.mark.parametrize("site", sorted(RUST_SITES))
def test_a_rust_site_can_be_selected_by_its_plain_name(rust_trace, site):
    manalyze("check", rust_trace, "--max", f"unfreed@{site}=100K", status=1)


def pprof_system_names(trace):
    """By the functions' names. pprof drops everything in brackets from a name that equals its system name."""
    manalyze("export", trace, "--format", "pprof", "-o", trace / "heap.pb.gz")
    profile = protobuf(gzip.decompress((trace / "heap.pb.gz").read_bytes()))
    strings = [text.decode() for text in profile[6]]
    return {strings[function[2][0]]: strings[function.get(3, [0])[0]] for function in map(protobuf, profile[5])}


def test_pprof_is_not_left_to_shorten_rust_names(rust_trace):
    system_names = pprof_system_names(rust_trace)
    assert system_names["<rust_sites::Cache>::fill"] == system_names["rust_sites::grow::<usize>"] == ""
    assert system_names["main"] == "main"


def test_pprof_keeps_functions_of_one_name_apart(trace, tmp_path):
    build(tmp_path, name="first")
    build(tmp_path, name="second")
    record(trace, "sh", "-c", "./first; ./second", cwd=tmp_path)
    assert pprof_system_names(trace).items() >= {"inner (first)": "inner", "inner (second)": "inner"}.items()
