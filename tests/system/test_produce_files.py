"""How `leat produce` reads files, seen through --dry-run, which needs no broker."""

import subprocess

import pytest

CLEAN = (
    'id,name,price,at\n00123,"Zoë\nKöln",1234.50,2024-01-31T21:30:00\n7,€,0.5,2024-02-01T00:00:00\n'
)
RECORDS = [
    '{"key":"00123","time":"2024-01-31T21:30:00.000Z","value":'
    '{"id":"00123","name":"Zoë\\nKöln","price":1234.50,"at":"2024-01-31T21:30:00"}}',
    '{"key":"7","time":"2024-02-01T00:00:00.000Z","value":'
    '{"id":"7","name":"€","price":0.5,"at":"2024-02-01T00:00:00"}}',
]
GERMAN = (
    'Umsätze;;;\r\n;;;\r\nID ;Name;PRICE;At\r\n00123;"Zoë\r\nKöln";1.234,50;31.01.2024 21:30\r\n'
    "\r\n7;€;0,5;01.02.2024 00:00\r\n;;;\r\n"
)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        GERMAN.encode("cp1252"),
    ],
    ids=["clean", "windows", "unicode-text", "german"],
)
def test_a_table_gives_the_same_records_however_it_was_saved(offline, tmp_path, saved):
    (tmp_path / "a.csv").write_bytes(saved)
    flags = ["--key", "id", "--time", "at", "--dry-run"]
    assert offline("produce", "t", "a.csv", *flags, env={"TZ": "Asia/Tokyo"}).lines == RECORDS


@pytest.mark.parametrize(
    ("text", "flags", "record"),
    [
        (b"a;b\n1.234;x\n", ["--decimal-mark", ","], '{"a":1234,"b":"x"}'),
        (b"a\n01/02/2024\n", ["--date-order", "dmy"], '{"a":"2024-02-01"}'),
        (b"a\n01/02/2024\n", ["--text", "a"], '{"a":"01/02/2024"}'),
        (b"a;b,c\nx;y,z\n", ["--delimiter", ";"], '{"a":"x","b,c":"y,z"}'),
        ("a\nПривет\n".encode("cp1251"), ["--encoding", "cp1251"], '{"a":"Привет"}'),
        (b"1,2\n", ["--no-header", "--columns", "a,b"], '{"a":1,"b":2}'),
        (b"1,2\n3,4\n", ["--header-line", "1"], '{"1":3,"2":4}'),
        (b'a,b\n"x,y\n', ["--no-quotes"], '{"a":"\\"x","b":"y"}'),
    ],
)
def test_what_is_ambiguous_names_the_flag_that_settles_it(offline, text, flags, record):
    words = ["produce", "t", "--format", "csv", "--dry-run"]
    message = offline.fails(*words, input=text)
    assert message.startswith("leat produce: stdin:") and flags[0] in message
    assert offline(*words, *flags, input=text).lines == [record]


@pytest.mark.parametrize(
    ("text", "flags", "lines"),
    [
        ("A\n1\n", ["--keep-case"], ['{"A":1}']),
        ("a\n-\n", ["--null", "-"], ['{"a":null}']),
        ("a,b\nx,1\nTotal,1\n", ["--skip-totals"], ['{"a":"x","b":1}']),
        ("a\n1\n2\n", ["--data-line", "3"], ['{"a":2}']),
        ("a\n1234\n1\n", ["--max-row-bytes", "3", "--skip-bad"], ['{"a":1}']),
        ("a\n\nb\n", ["--format", "lines", "--keep-blank-lines"], ["a", "", "b"]),
    ],
)
def test_reading_flags_reach_the_reader(offline, text, flags, lines):
    assert offline("produce", "t", "--format=csv", "--dry-run", *flags, input=text).lines == lines


def test_ambiguity_is_not_skipped_as_a_bad_row(offline):
    words = ["produce", "t", "--format", "json", "--time", "t", "--dry-run", "--skip-bad"]
    assert "--time-unit" in offline.fails(*words, input='{"t":45322.5}')
    flags = ["--time-unit", "days", "--time-zone", "Europe/Paris"]
    assert (
        offline(*words, *flags, input='{"t":45322.5}').json()["time"] == "2024-01-31T11:00:00.000Z"
    )


def test_a_time_before_1970_is_a_bad_row(offline):
    words = ["produce", "t", "--format", "csv", "--time", "t", "--dry-run"]
    assert "stdin:2: --time t" in offline.fails(*words, input="t\n1969-07-20\n")


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        (["--key", "id"], "--format json or csv"),
        (["a.csv", "-K", ":"], "give --key"),
        (["--delimiter", ";"], "--format csv"),
        (["a.csv", "--delimiter", "ab"], "one ASCII character"),
        (["--follow"], "needs a FILE"),
        (["--from-start"], "needs --follow"),
        (["--tombstones"], "needs --key-separator"),
        (["--header", "x"], "NAME=VALUE"),
        (["--encoding", "klingon"], "iconv -l"),
        (["--time-zone", "Mars"], "Europe/Paris"),
    ],
)
def test_wrong_usage_names_the_cure(offline, words, cure):
    assert cure in offline.fails("produce", "t", *words, status=2)


def test_a_dry_run_ends_quietly_when_its_reader_goes(offline, tmp_path):
    (tmp_path / "a.txt").write_text("line\n" * 100_000)
    run = offline.start("produce", "t", "a.txt", "--dry-run", "-q", stdout=subprocess.PIPE)
    with run.popen.stdout as pipe:
        assert pipe.readline() == b"line\n"
    run.wait()
    assert run.stderr == ""
