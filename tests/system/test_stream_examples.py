"""The stream examples, each against the same answer worked out plainly here."""

import base64
import csv
import json
import random
import re
import signal
import socket
import statistics
import subprocess
from collections import Counter, defaultdict
from datetime import datetime

import pytest
from harness import PATIENCE_SECONDS, Process
from library import BUILD

START_MS = 1_700_000_000_000


@pytest.fixture
def example(tmp_path):
    started = []

    def start(name, *words):
        command = [BUILD / "client" / "examples" / name, *words]
        started.append(Process(command, tmp_path / f"{name}-{len(started)}"))
        return started[-1]

    yield start
    for process in started:
        process.kill()


@pytest.fixture
def results(example, tmp_path):
    """Runs an example over the rows, as a CSV file."""

    def run(name, rows):
        with (tmp_path / "input.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        process = example(name, tmp_path / "input.csv")
        process.wait()
        return process.json_lines()

    return run


@pytest.fixture
def rng():
    return random.Random(5)


def ms(text):
    return round(datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp() * 1000)


def disordered(rng, rows, delay_ms):
    return sorted(rows, key=lambda row: row["at"] + rng.randrange(delay_ms))


def window_starts(at_ms, size_ms, slide_ms):
    return range(at_ms - at_ms % slide_ms, at_ms - size_ms, -slide_ms)


def test_sensor_temperature(results, rng):
    rows = [
        {"sensor": rng.choice("abc"), "at": at, "celsius": rng.randrange(-400, 400) / 10}
        for at in range(START_MS, START_MS + 600_000, 500)
    ]
    minutes = defaultdict(list)
    for row in rows:
        minutes[row["sensor"], row["at"] - row["at"] % 60_000].append(row["celsius"])
    found = results("sensor_temperature", disordered(rng, rows, 10_000))
    assert len(found) == len(minutes)
    assert {
        (row["sensor"], ms(row["window_start"])): (row["mean"], row["max"]) for row in found
    } == {
        key: (pytest.approx(statistics.fmean(values)), max(values))
        for key, values in minutes.items()
    }


def test_taxi_rides(results, rng):
    rows, expected = [], []
    for ride in range(500):
        start, duration = START_MS + ride * 60_000, rng.randrange(1, 1_800_000)
        events = [
            {"ride": ride, "event": "start", "at": start},
            {"ride": ride, "event": "end", "at": start + duration},
        ]
        is_whole = ride % 20 != 0
        rows += events if is_whole else [rng.choice(events)]
        expected.append((ride, duration / 1000 if is_whole else None))
    found = results("taxi_rides", disordered(rng, rows, 600_000))
    assert sorted((row["ride"], row["seconds"]) for row in found) == expected


def test_trending_hashtags(results, rng):
    words = ["#c", "#kafka!", "#été", "#a_1,", "#x#y", "#", "plain", "a#b", "(#sql)"]
    rows = [
        {"at": at, "text": " ".join(["so", *rng.choices(words, k=3)])}
        for at in range(START_MS, START_MS + 3_000_000, 5000)
    ]
    windows = defaultdict(Counter)
    for row in rows:
        for start in window_starts(row["at"], 600_000, 300_000):
            windows[start].update(re.findall(r"#\w+", row["text"]))
    found = results("trending_hashtags", disordered(rng, rows, 30_000))
    assert [ms(row["window_start"]) for row in found] == sorted(windows)
    for row in found:
        counts = windows[ms(row["window_start"])]
        best = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:3]
        assert [(tag["value"], tag["count"]) for tag in row["trending"]] == best


def test_dns_flood(example, rng):
    names = ["a.example.com", "Example.ORG.", "b.test", "localhost"]
    rows = [{"at": START_MS + i * 400, "name": rng.choice(names)} for i in range(700)]
    rows += [{"at": START_MS + 100_000 + i * 50, "name": f"x{i}.Example.Org"} for i in range(90)]
    counts = Counter(
        (row["name"].lower().rstrip(".").split(".")[-1], start)
        for row in rows
        for start in window_starts(row["at"], 60_000, 10_000)
    )
    floods = sorted((*key, count) for key, count in counts.items() if count > 100)
    assert {tld for tld, _, _ in floods} == {"org"}

    lines = [json.dumps(row) for row in disordered(rng, rows, 2000)]
    lines.insert(300, json.dumps({"at": "noon", "name": "a.test"}))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE_SECONDS)
        process = example("dns_flood", f"127.0.0.1:{server.getsockname()[1]}")
        with server.accept()[0] as connection:
            connection.sendall("".join(f"{line}\n" for line in lines).encode())
    process.wait()
    found = process.json_lines()
    assert sorted((row["tld"], ms(row["window_start"]), row["queries"]) for row in found) == floods
    assert process.stderr.startswith("skipped line 301: ")


def test_abc_pattern(results, rng):
    rows, expected = [], []
    for number in range(400):
        device, start = f"d{number}", START_MS + number * 700
        a, b = rng.sample([start, start + 1000], 2)
        gap = rng.choice([4999, 5000, 9000, 15_000, 15_001])
        c = start + 1000 + gap
        x, y, z = rng.choice([0, 1, 7]), rng.choice([9, 10, 10]), rng.choice([None, 4, 4, 5])
        for kind, at in (("A", a), ("B", b), ("C", c), ("D", start + 2000)):
            rows.append({"device": device, "at": at, "kind": kind, "x": x, "y": y, "z": z})
        if x > 0 and y == 10 and z == 4 and 5000 <= gap <= 15_000:
            expected.append((device, a, b, c))
    found = results("abc_pattern", disordered(rng, rows, 5000))
    assert len(expected) > 20
    assert sorted((row["device"], *(ms(row[step]) for step in "abc")) for row in found) == sorted(
        expected
    )


def test_connected_components(results, rng):
    edges = [{"a": rng.randrange(2500), "b": rng.randrange(2500)} for _ in range(1300)]
    members = {}
    for edge in edges:
        joined = members.get(edge["a"], {edge["a"]}) | members.get(edge["b"], {edge["b"]})
        members.update(dict.fromkeys(joined, joined))
    latest = {row["vertex"]: row["component"] for row in results("connected_components", edges)}
    assert latest == {vertex: min(component) for vertex, component in members.items()}


def test_the_unit_test_passes(example):
    process = example("pipeline_test")
    process.wait()
    assert process.lines == ["passed"]


def test_a_missing_file_is_a_failure_that_names_it(example, tmp_path):
    process = example("taxi_rides", tmp_path / "absent.csv")
    process.wait(1)
    assert "absent.csv" in process.stderr


def word_count(example, broker, source="lines"):
    flags = {"--job": "counter", "--input": source, "--output": "counts"}
    words = [word for pair in flags.items() for word in pair]
    return example("word_count", *words, "--brokers", broker.address)


def counts_of(leat):
    """Each word's values, in order."""
    found = defaultdict(list)
    for record in leat("consume", "counts", "--until", "end", "--json").json_lines():
        key = record["key"]
        word = key.encode() if isinstance(key, str) else base64.b64decode(key["base64"])
        found[word].append(record["value"])
    return found


def test_word_count_is_exact_over_stops_and_a_kill(example, broker, leat, rng):
    words = [b"the", b"The", b"caf\xc3\xa9", b"\xff\xfe", b"a\x00b", b'"x",', b"=1+1"]
    spaces = [b" ", b"  ", b"\t", b"\r\n", b" \x0b", b"\x0c"]
    leat("topic", "create", "lines", "--partitions", 3)
    leat("topic", "create", "counts")
    totals = Counter()
    for ending in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
        lines = [
            b"".join(rng.choice(spaces) + word for word in rng.choices(words, k=5)) + b" ."
            for _ in range(100)
        ]
        kcat = ["kcat", "-b", broker.address, "-P", "-t", "lines", "-D", "|"]
        subprocess.run(kcat, input=b"|".join(lines), timeout=PATIENCE_SECONDS, check=True)
        totals.update(word for line in lines for word in line.split())
        expected = {word: [str(n + 1) for n in range(total)] for word, total in totals.items()}
        process = word_count(example, broker)
        process.wait_until(lambda: sum(map(len, counts_of(leat).values())) >= totals.total())
        process.stop(ending, -ending if ending == signal.SIGKILL else 0)
        assert counts_of(leat) == expected
    # It has no watermark, so no partition is to blame for that.
    inputs = leat("job", "describe", "counter", "--json").json()["inputs"]
    assert [each["holds_time_back"] for each in inputs] == [False] * 3


def test_word_count_fails_with_the_cause(example, broker):
    process = word_count(example, broker, source="absent")
    process.wait(1)
    assert process.stderr.startswith("word_count: ") and "absent" in process.stderr


@pytest.mark.parametrize("words", [[], ["--job"], ["--job", "j"], ["--jobs", "j"]])
def test_word_count_shows_its_usage(example, words):
    process = example("word_count", *words)
    process.wait(2)
    assert process.stderr.startswith("usage: word_count --brokers")
