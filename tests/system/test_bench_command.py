"""leat bench. These check what it sends and counts, never how fast."""

import signal

import pytest
from batches import Record
from seeding import append, fill


def bench(leat, *words):
    return leat("bench", *words, "--json").json()


def topics(leat):
    return [topic["name"] for topic in leat("topic", "list", "--json").json()]


def stored_batches(broker):
    segments = broker.leat("log", "dump", broker.data, "--json").json()
    (file,) = (segment["file"] for segment in segments if segment["topic"] == "load")
    return broker.leat("log", "dump", file, "--json").json_lines()


def test_produce_sends_what_it_is_told_to_a_named_topic_and_keeps_it(leat):
    figures = bench(leat, "produce", "load", "-n", 600, "--size", 50, "-p", 3, "--keys", 20)
    assert (figures["records"], figures["bytes"], figures["partitions"]) == (600, 30000, 3)
    assert figures["records_per_second"] == pytest.approx(600 / figures["seconds"], rel=0.01)
    records = leat("consume", "load", "--until", "end", "--json").json_lines()
    assert len(records) == 600
    assert len({record["key"] for record in records}) == 20


@pytest.mark.parametrize("name", ["produce", "consume", "latency"])
def test_without_a_topic_it_leaves_none_behind(leat, name):
    flags = ("--warmup", 0) if name == "latency" else ()
    assert leat("bench", name, "-n", 100, *flags).lines[0].split()[:2] == ["records", "100"]
    assert topics(leat) == []


def test_an_interrupted_run_prints_no_figures_and_leaves_no_topic(leat):
    run = leat.start("bench", "latency", "-n", 1000000, "--rate", 100)
    run.wait_until(lambda: topics(leat))
    run.stop(signal.SIGINT, status=1)
    assert run.stdout == "" and "interrupted" in run.stderr
    assert topics(leat) == []


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_batches_are_compressed_as_asked(leat, broker, codec):
    bench(leat, "produce", "load", "-n", 50, "--compression", codec, "--linger-ms", 10000)
    assert [(batch["compression"], batch["records"]) for batch in stored_batches(broker)] == [
        (codec, 50)
    ]


def test_batches_keep_to_their_size(leat, broker):
    bench(leat, "produce", "load", "-n", 100, "--batch-bytes", 1000)
    assert max(batch["bytes"] for batch in stored_batches(broker)) <= 1000


@pytest.mark.parametrize("acks", ["all", "1", "0"])
def test_every_record_is_read_back_whatever_the_acks(leat, broker, acks):
    assert bench(leat, "produce", "load", "-n", 100, "--acks", acks)["records"] == 100
    assert {"producer_id" in batch for batch in stored_batches(broker)} == {acks == "all"}


@pytest.mark.parametrize(
    ("words", "sent"), [(("produce",), 200), (("latency", "--warmup", 50), 250)]
)
def test_a_fixed_rate_gives_a_latency_for_each_record_past_the_warm_up(leat, words, sent):
    figures = bench(leat, *words, "-n", 200, "--rate", 2000)
    latency = figures["latency_us"]
    assert (figures["records"], latency["count"]) == (sent, 200)
    assert 0 < latency["p50"] <= latency["p90"] <= latency["p99"] <= latency["max"]
    assert figures["seconds"] >= (sent - 1) / 2000


def test_other_records_in_the_topic_are_no_part_of_a_run_but_are_consumed(leat):
    fill(leat, "load", 5, 0)
    for _ in range(2):
        assert bench(leat, "produce", "load", "-n", 100)["records"] == 100
    assert bench(leat, "consume", "load")["records"] == 205


def test_a_damaged_record_fails_the_run(leat):
    bench(leat, "produce", "load", "-n", 1)
    value = leat("consume", "load", "-n", 1).raw[:-1]
    append(leat, "load", 0, [Record(value[:-1] + b"~")])
    assert "offset 1 of partition 0 is damaged" in leat.fails("bench", "consume", "load")


def test_consume_needs_a_topic_with_records(leat):
    assert "no topic 'load'" in leat.fails("bench", "consume", "load")
    leat("topic", "create", "load")
    assert "is empty" in leat.fails("bench", "consume", "load")
