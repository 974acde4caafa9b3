"""Real data against SQLite, topics without a job, and jobs that read and write files."""

import csv
import json
import sqlite3
import time
from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from harness import PROGRAM, Process, data_file, environment

HOUR = 3_600_000
DAY = 24 * HOUR
NEW_YORK = ZoneInfo("America/New_York")


@pytest.fixture
def start(tmp_path):
    runs = []

    def start(**options):
        words = [f"{name}={value}" for name, value in options.items()]
        program = str(Path(PROGRAM).parent / "flow-runner")
        runs.append(Process([program, *words], tmp_path / f"run-{len(runs)}", env=environment()))
        return runs[-1]

    yield start
    for run in runs:
        run.kill()


@pytest.fixture
def run(start):
    def run(status=0, **options):
        process = start(**options)
        process.wait(status)
        return process

    return run


def ms(text):
    return round(datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp() * 1000)


def counts(process, name):
    lines = [json.loads(line) for line in process.stderr.splitlines() if line.startswith("{")]
    return next(line for line in lines if line["name"] == name)


def results(process):
    """The changelog folded, as sorted tuples with the windows' bounds in milliseconds."""
    bag = Counter()
    for row in process.json_lines():
        weight = -1 if row.pop("change", "+I").startswith("-") else 1
        bag[tuple(ms(v) if k.startswith("window_") else v for k, v in row.items())] += weight
    assert all(weight in (0, 1) for weight in bag.values())
    return sorted(bag.elements())


def assert_same(ours, theirs):
    theirs = sorted(theirs)
    assert len(ours) == len(theirs) > 0
    for our, their in zip(ours, theirs, strict=True):
        # SQLite rounds as it adds doubles.
        assert our == tuple(pytest.approx(v, rel=1e-12) if type(v) is float else v for v in their)


# The weather: three stations one after another, each in order.

WEATHER = {
    "columns": "origin text, temp double, wind_dir int, time_hour timestamp",
    "time": "time_hour",
    "key": "origin",
    "aggregates": "count(*) as n, count(wind_dir) as winds, sum(wind_dir) as turn, "
    "min(temp) as low, max(temp) as high, mean(temp) as usual",
}
WEATHER_SQL = "count(*), count(wind_dir), sum(wind_dir), min(temp), max(temp), avg(temp)"


@pytest.fixture(scope="module")
def weather():
    db = sqlite3.connect(":memory:")
    db.execute("create table w (origin, day, temp real, wind_dir integer, t)")
    with data_file("nyc-weather-2013.csv").open() as file:
        for row in csv.DictReader(file):
            day = "{year}-{month:0>2}-{day:0>2}".format(**row)
            cells = [None if row[name] == "NA" else row[name] for name in ("temp", "wind_dir")]
            values = (row["origin"], day, *cells, ms(row["time_hour"]))
            db.execute("insert into w values (?, ?, ?, ?, ?)", values)
    return db


def midnight(day, later=0):
    local = datetime.fromisoformat(day) + timedelta(days=later)
    return round(local.replace(tzinfo=NEW_YORK).timestamp() * 1000)


def test_days_in_new_york_equal_the_files_own_local_dates(run, weather):
    path = data_file("nyc-weather-2013.csv")
    ours = results(run(files=path, size=DAY, zone=NEW_YORK.key, parallelism=2, **WEATHER))
    theirs = weather.execute(f"select origin, day, {WEATHER_SQL} from w group by 1, 2")
    assert_same(ours, [(o, midnight(day), midnight(day, 1), *rest) for o, day, *rest in theirs])
    hours = {start: (end - start) / HOUR for _, start, end, *_ in ours if end - start != DAY}
    assert hours == {midnight("2013-03-10"): 23, midnight("2013-11-03"): 25}


def test_a_file_for_each_station_needs_no_delay(run, weather, tmp_path):
    header, *lines = data_file("nyc-weather-2013.csv").read_text().splitlines(keepends=True)
    for station in ("EWR", "JFK", "LGA"):
        own = [line for line in lines if line.startswith(station)]
        (tmp_path / f"{station}.csv").write_text(header + "".join(own))
    process = run(files=tmp_path / "*.csv", delay=0, size=7 * DAY, slide=DAY, **WEATHER)
    theirs = weather.execute(
        f"""with recursive back(i) as (select 0 union all select i + 1 from back where i < 6)
        select origin, (t / {DAY} - i) * {DAY}, (t / {DAY} - i + 7) * {DAY}, {WEATHER_SQL}
        from w, back group by 1, 2"""
    )
    assert_same(results(process), theirs)
    assert counts(process, "windows")["late"] == 0


# The earthquakes: out of order by up to 160 hours. `mark` is the greatest time before a row.

QUAKES = {
    "columns": "id text, net text from properties.net, sig int from properties.sig, "
    "depth double from geometry.coordinates.2, t int from properties.time",
    "time": "t",
    "key": "net",
    "aggregates": "count(*) as n, sum(sig) as sig, max(depth) as deepest",
}
QUAKES_SQL = "count(*), sum(sig), max(depth)"


@pytest.fixture(scope="module")
def quakes():
    db = sqlite3.connect(":memory:")
    db.execute("create table lines (j)")
    with data_file("earthquakes.jsonl").open() as file:
        db.executemany("insert into lines values (?)", ((line,) for line in file))
    db.execute(
        """create table q as select *, coalesce(max(t) over before, 0) as mark from (
            select rowid as line, json_extract(j, '$.id') as id,
                json_extract(j, '$.properties.net') as net,
                json_extract(j, '$.properties.sig') as sig,
                json_extract(j, '$.geometry.coordinates[2]') as depth,
                json_extract(j, '$.properties.time') as t from lines)
        window before as (order by line rows between unbounded preceding and 1 preceding)"""
    )
    return db


@pytest.mark.parametrize(
    ("delay", "lateness", "parallelism"),
    [(161 * HOUR, 0, 1), (0, 0, 1), (6 * HOUR, 0, 3), (HOUR, 12 * HOUR, 2)],
)
def test_hours_of_earthquakes_account_for_every_late_row(
    run, quakes, tmp_path, delay, lateness, parallelism
):
    process = run(
        files=data_file("earthquakes.jsonl"),
        size=HOUR,
        delay=delay,
        lateness=lateness,
        parallelism=parallelism,
        late_folder=tmp_path / "late",
        **QUAKES,
    )
    end = f"(t / {HOUR} + 1) * {HOUR}"
    is_late = f"{end} + {lateness} <= mark - {delay}"
    query = f"select net, {end} - {HOUR}, {end}, {QUAKES_SQL} from q where not {is_late}"
    assert_same(results(process), quakes.execute(f"{query} group by 1, 2"))

    late = sorted(name for (name,) in quakes.execute(f"select id from q where {is_late}"))
    lines = [line for path in tmp_path.glob("late/*") for line in path.read_text().splitlines()]
    assert sorted(json.loads(line)["id"] for line in lines) == late
    assert bool(late) == (delay < 160 * HOUR)
    assert counts(process, "windows")["late"] == len(late)
    assert counts(process, "windows")["in"] == 1707


@pytest.mark.parametrize("delay", [161 * HOUR, 6 * HOUR])
def test_sessions_of_earthquakes(run, quakes, delay):
    path = data_file("earthquakes.jsonl")
    process = run(files=path, gap=HOUR, delay=delay, parallelism=2, **QUAKES)
    theirs = quakes.execute(
        f"""select net, min(t), max(t) + {HOUR}, {QUAKES_SQL} from (
            select *, sum(starts) over (partition by net order by t) as session from (
                select *, coalesce(t - lag(t) over (partition by net order by t) > {HOUR}, 1)
                    as starts from q where t >= mark - {delay}))
        group by net, session"""
    )
    assert_same(results(process), theirs)
    (late,) = quakes.execute(f"select count(*) from q where t < mark - {delay}").fetchone()
    assert counts(process, "windows")["late"] == late


# Topics.


def send(leat, topic, numbers, partition=0):
    leat("produce", topic, "-p", partition, input="".join(f'{{"n":{n}}}\n' for n in numbers))


def numbers(process):
    return sorted(row["n"] for row in process.json_lines())


def test_topics_to_their_end_are_a_batch(run, leat, broker, start_broker):
    for topic in ("in.a", "in.b", "in.empty"):
        leat("topic", "create", topic, "-p", 2)
    send(leat, "in.a", range(3000))
    send(leat, "in.b", range(3000, 3010), partition=1)
    batch = {"topics": "in.*", "columns": "n int", "until_end": 1}
    last = run(brokers=broker.address, last=2, **batch)
    assert numbers(last) == [2998, 2999, 3008, 3009]

    other = start_broker().address
    run(
        brokers=other,
        source_brokers=broker.address,
        key="n",
        to_topic="out",
        parallelism=3,
        **batch,
    )
    copied = run(brokers=other, topics="out", columns="n int", until_end=1)
    assert numbers(copied) == list(range(3010))


def test_missing_topics_are_errors(run, broker):
    assert "absent" in run(1, brokers=broker.address, topics="absent").stderr
    unmatched = run(1, brokers=broker.address, topics="absent.*", until_end=1)
    assert "no topic matches absent.*" in unmatched.stderr


def test_later_partitions_and_topics_are_read_from_their_start(start, leat, broker):
    leat("topic", "create", "in.a")
    send(leat, "in.a", [0, 1])
    process = start(brokers=broker.address, topics="in.*", columns="n int", last=1, parallelism=2)
    process.wait_until(lambda: numbers(process) == [1])
    leat("topic", "alter", "in.a", "--partitions", 3)
    leat("topic", "create", "in.b")
    send(leat, "in.a", [2, 3], partition=1)
    send(leat, "in.a", [4, 5], partition=2)
    send(leat, "in.b", [6, 7])
    process.wait_until(lambda: len(process.lines) >= 7)
    leat("topic", "delete", "in.b")
    send(leat, "in.a", [8])
    process.wait_until(lambda: len(process.lines) >= 8)
    process.stop()
    assert numbers(process) == list(range(1, 9))


def test_the_last_window_appears_when_every_partition_is_idle(start, leat, broker):
    leat("topic", "create", "in", "-p", 2)
    send(leat, "in", [1, 2, 101])
    windows = {"time": "n", "delay": 0, "size": 100, "aggregates": "count(*) as c"}
    process = start(
        brokers=broker.address, topics="in", columns="n int", idle=100, parallelism=2, **windows
    )
    process.wait_until(lambda: len(process.lines) == 2)
    process.stop()
    assert results(process) == [(0, 100, 2), (100, 200, 1)]


def test_an_outage_closes_no_window(start, leat, broker):
    leat("topic", "create", "in")
    windows = {"time": "n", "delay": 0, "size": 1500, "aggregates": "count(*) as c"}
    process = start(brokers=broker.address, topics="in", columns="n int", idle=100, **windows)
    send(leat, "in", [1499])
    process.wait_until(lambda: len(process.lines) == 1)
    sent = time.monotonic()
    send(leat, "in", [3000, 4500])
    process.wait_until(lambda: len(process.lines) >= 2)
    broker.kill()
    # On a slow machine the broker may have shown it quiet for a whole window by now.
    most = 2 if time.monotonic() - sent < 1.5 else 3
    time.sleep(2)
    assert len(process.lines) <= most
    broker.start()
    process.wait_until(lambda: len(process.lines) == 3)
    assert results(process) == [(0, 1500, 1), (3000, 4500, 1), (4500, 6000, 1)]


def test_a_partition_that_runs_ahead_waits_and_is_then_read_to_its_end(run, leat, broker):
    leat("topic", "create", "in", "-p", 3)
    send(leat, "in", range(10**9, 10**9 + 280_000))
    send(leat, "in", [1] * 600_000, partition=1)
    process = run(
        brokers=broker.address, topics="in", columns="n int", until_end=1, time="n", delay=0
    )
    order = "".join("b" if line == '{"n":1}' else "a" for line in process.lines)
    assert Counter(order) == {"a": 280_000, "b": 600_000}
    assert order.rstrip("a").count("a") <= 262_144 + 3 * 1024


# Jobs.


@pytest.mark.parametrize("source", ["files", "topics"])
def test_a_job_writes_each_row_to_files_once_through_kills(start, leat, broker, tmp_path, source):
    (tmp_path / "in").mkdir()
    leat("topic", "create", "in")
    taken = []
    fed = 0

    def feed(count):
        nonlocal fed
        if source == "topics":
            send(leat, "in", range(fed, fed + count))
        with (tmp_path / "in" / f"{fed % 3}.jsonl").open("a") as file:
            file.writelines(f'{{"n":{n}}}\n' for n in range(fed, fed + count))
        fed += count

    def take():
        for path in tmp_path.glob("out/part-*"):
            taken.extend(json.loads(line)["n"] for line in path.read_text().splitlines())
            path.unlink()
        return len(taken)

    def written():
        with suppress(FileNotFoundError):
            return sum(p.read_bytes().count(b"\n") for p in tmp_path.glob("out/.leat-*/*/*"))
        return 0

    options = {source: tmp_path / "in" if source == "files" else "in", "follow": 1}
    options |= {"brokers": broker.address, "job": "copy", "columns": "n int"}
    options |= {"to_files": tmp_path / "out", "roll": 20_000}
    for _ in range(2):
        process = start(**options)
        before = take()
        process.wait_until(lambda before=before: feed(1001) or take() > before)
        process.kill()
    process = start(**options)
    feed(1)
    process.wait_until(lambda: take() + written() >= fed)
    process.stop()
    take()
    assert sorted(taken) == list(range(fed))


def test_a_replay_that_would_cut_files_elsewhere_is_refused(start, run, leat, broker, tmp_path):
    def written():
        lines = [line for p in tmp_path.glob("out/part-*") for line in p.read_text().splitlines()]
        return sorted(json.loads(line)["n"] for line in lines)

    leat("topic", "create", "in")
    options = {"brokers": broker.address, "job": "copy", "topics": "in", "columns": "n int"}
    options |= {"to_files": tmp_path / "out"}
    process = start(roll=45, **options)  # Five rows.
    send(leat, "in", range(10, 15))  # These may be in one of the first snapshots.
    process.wait_until(lambda: len(written()) == 5)
    send(leat, "in", range(15, 20))
    process.wait_until(lambda: len(written()) == 10)
    process.kill()
    assert "the output is not what was committed" in run(1, roll=18, **options).stderr
    assert written() == list(range(10, 20))

    process = start(roll=45, **options)
    send(leat, "in", range(20, 25))
    process.wait_until(lambda: len(written()) >= 15)
    process.stop()
    assert written() == list(range(10, 25))
