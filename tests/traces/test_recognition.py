"""Every format is told by its content however it was saved, and no file breaks a reader."""

import bz2
import codecs
import gzip
import json
import lzma
import os
import re
from pathlib import Path
from random import Random

import pytest

from emulator import Emulation, InputError
from emulator.analysis.trace_inspection import trace_report
from emulator.support import text as text_files
from emulator.traces import json_stream, log
from tests.traces.samples import SAMPLES, TWO_JOBS, jobs, read, refusal, sizes, write

SAVINGS = {
    "clean": lambda text: text,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16, big end first": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-le"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "upper case": str.upper,
    "lower case": str.lower,
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n") + "  \n",
    "title": lambda text: "Jobs of March, 2024 (all users)\n\n" + text,
    "title in Windows text": lambda text: "Aufträge\n".encode("cp1252") + text.encode(),
    "no last line end": str.rstrip,
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "gzip of UTF-16": lambda text: gzip.compress(text.encode("utf-16")),
}
TABLES = [name for name, text in SAMPLES.items() if text.split("\n")[0].count(",") > 2]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_format_is_known_by_its_content_however_it_is_saved(name):
    for saving, save in SAVINGS.items():
        assert sizes(save(SAMPLES[name])) == TWO_JOBS, saving
        assert read(save(SAMPLES[name])).log.format == name.split()[0], saving


@pytest.mark.parametrize("name", TABLES)
def test_a_table_may_come_from_a_spreadsheet(name):
    text = SAMPLES[name]
    blank = "," * text.split("\n")[0].count(",") + "\n"
    quoted = "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines())
    for variant in (
        text.replace(",", ";"),
        text.replace(",", "\t"),
        text.replace(",", ", "),
        text.replace(",", ";").replace(".", ","),
        "Jobs" + blank + blank + text + blank,
        quoted,
    ):
        assert sizes(variant) == TWO_JOBS, variant


def _mutated(content, random):
    pieces = re.split(rb"([,|\n :]+)", content)
    odd = b'|-1|1e999|nan|9e15|99999999999999999999|"|\n|;|None|0|\xff|\xc2\xb2|[|{}|null|[]|1.5|#'
    for _ in range(random.choice((1, 1, 2, 5))):
        at = random.randrange(len(pieces))
        match random.randrange(6):
            case 0:
                del pieces[at + 1 :]
            case 1:
                pieces[at] = random.choice(pieces)
            case 2:
                pieces[at:at] = pieces[at : at + random.randrange(40)]
            case 3:
                pieces[at] = pieces[at][: len(pieces[at]) // 2] + random.randbytes(1)
            case _:
                pieces[at] = random.choice(odd.split(b"|"))
    return b"".join(pieces)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_gives_jobs_that_run_or_a_message_that_names_it(name):
    random, outcomes = Random(name), set()
    params = {"cluster": {"infer": True}, "clock": {"slot": 1e4, "until": 1e5}}
    sizes(SAMPLES[name])
    for attempt in range(int(os.environ.get("MUTATIONS", 150))):
        content = _mutated(SAMPLES[name].encode(), random)
        try:
            trace = read(content)
            json.dumps(trace_report(trace), allow_nan=False)
            trace.check()
            if attempt % 10 == 0:
                summary = Emulation(params, {"workload.trace": "trace.txt"}).finish()
                assert summary["status"] == "finished", content
        except InputError as error:
            assert "trace.txt" in str(error) or "pai_" in str(error), content
            assert "\n" not in str(error), content
            outcomes.add("refused")
        else:
            specs = list(trace.jobs())
            assert len({spec["id"] for spec in specs}) == len(specs), content
            assert all(spec["submit"] >= 0 and spec["duration"] > 0 for spec in specs), content
            outcomes.add("read")
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "the file is empty"),
        (" \n\n", "the file is empty"),
        (b"\x7fELF\0\0\0", "not a text file"),
        (b"PK\x03\x04rest", "Excel workbook"),
        (gzip.compress(b"id,submit,gpus,duration\n" * 9)[:-9], "damaged or cut short"),
        (lzma.compress(b"id,submit,gpus,duration\n" * 9)[:-9], "damaged or cut short"),
        (b"\x28\xb5\x2f\xfd" + b"rest" * 9, "damaged or cut short"),
        (SAMPLES["batsim"].replace('"late"', "1" * 5000), "a number is too long"),
        ("id,submit,gpus,duration\n", "no row follows the header"),
        ("when,size\n1,2\n", "trace.columns"),
        ("timestamp,duration\n1,2\n", "as philly-csv it lacks num_gpus"),
        ('{"jobs": []}', "holds no jobs"),
        ('[{"name": 1}]', "no known format"),
        (SAMPLES["batsim"][:-30], "cut short"),
        (SAMPLES["batsim"].replace('"res": 2,', '"res": 2,,'), "line 14: not valid JSON"),
        ('id,submit,gpus,duration\n"a,0,1,1\n' + "b,0,1,1\n" * 20000, "line 2: a quote is never"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_file_that_is_no_trace_is_refused_with_the_cause(content, cause):
    assert cause in refusal(content)


def test_a_missing_file_a_folder_and_a_pipe_are_refused():
    os.mkfifo("pipe")
    assert refusal(Path("absent.csv")) == "absent.csv: no such file or directory"
    assert "a folder" in refusal(Path.cwd())
    assert "a pipe" in refusal(Path("pipe"))


def test_an_overlong_line_is_refused():
    header = "id,submit,gpus,duration\n"
    assert "line 3: the line is longer" in refusal(header + "a,0,1,1\n" + "x" * (2 << 20))
    assert "line 1: the line is longer" in refusal("x" * (2 << 20))


def test_a_gzip_bomb_is_refused_before_it_is_unpacked():
    member = gzip.compress(b"\n" * (16 << 20))
    assert "over 250 times its size" in refusal(member * 200)  # 3 GiB


def test_the_limit_on_expansion_holds_for_other_packings():
    assert "over 250 times its size" in refusal(bz2.compress(b"\n" * (16 << 20)))


def test_a_name_does_not_say_how_a_file_is_packed():
    Path("plain.gz").write_text(SAMPLES["helios"])
    Path("gzip.xz").write_bytes(gzip.compress(SAMPLES["helios"].encode()))
    assert sizes(Path("plain.gz")) == sizes(Path("gzip.xz")) == TWO_JOBS


@pytest.mark.parametrize("rows", [0, 30_000])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le", "utf-16-be", "utf-32"])
def test_an_accent_is_read_however_late_it_comes(encoding, rows):
    text = "id,submit,gpus,duration\n" + "".join(f"{n},0,1,1\n" for n in range(rows))
    assert jobs(f"{text}é€,1,1,1\n".encode(encoding), "id")[-1] == ("é€",)


def test_one_file_may_hold_utf_8_and_windows_text():
    content = "id,submit,gpus,duration\né,0,1,1\n".encode() + "ü,1,1,1\n".encode("cp1252")
    assert jobs(content, "id") == [("é",), ("ü",)]


@pytest.mark.parametrize("chunk", [7, 1 << 18])
def test_json_may_be_several_documents_as_programs_and_people_write_them(chunk, monkeypatch):
    monkeypatch.setattr(text_files, "_CHUNK", chunk)
    text = """Title
        [{"id": "NaN", "subtime": 0.5, "res": 1, "profile": "p", "walltime": NaN},
         {"id": "b", "subtime": -Infinity, "res": 18446744073709551614},
        ]
        {"profiles": {"p": {"type": "delay", "delay": 1e2}}, "jobs": [
         {"id": "c"}]}"""
    assert jobs(text, "id", "submit", "duration", "estimate") == [("NaN", 0.5, 100, None)]
    assert read(text).log.dropped_lines == {"no submit time": [3, 6]}


def test_the_limits_on_size_and_jobs_hold(monkeypatch):
    rows = "id,submit,gpus,duration\n" + "".join(f"{n},0,1,1\n" for n in range(999))
    monkeypatch.setattr(log, "MOST_JOBS", 500)
    assert "over 500 jobs" in refusal(rows)
    monkeypatch.setattr(text_files, "MOST_BYTES", 5000)
    assert "larger than" in refusal(rows)
    assert "unpacks to over" in refusal(gzip.compress(rows.encode()))


@pytest.mark.parametrize("depth", [101, 100_000])
def test_deeply_nested_json_is_refused(depth):
    nested = "[" * depth + "]" * depth
    assert "deeper than 100" in refusal(SAMPLES["batsim"].replace('"late"', nested))


def test_an_oversized_json_value_is_refused(monkeypatch):
    monkeypatch.setattr(json_stream, "LARGEST_VALUE", 1 << 20)
    assert "larger than 1 MiB" in refusal(SAMPLES["batsim"].replace("late", "x" * (3 << 20)))


@pytest.mark.parametrize("name", ["batsim", "sacct-json", "sacct", "helios"])
def test_the_size_of_the_pieces_read_does_not_matter(name, monkeypatch):
    expected = jobs(SAMPLES[name])
    for size in (5, 7, 64):
        monkeypatch.setattr(text_files, "_CHUNK", size)
        assert jobs(write("Title\r\n" + SAMPLES[name].replace("\n", "\r\n"))) == expected
