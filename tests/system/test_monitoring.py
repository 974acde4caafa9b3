"""The HTTP port of `leat serve`: its flag, its probes and its metrics."""

import re
import socket
import threading
import time
from http.client import HTTPException

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from frames import Connection
from harness import PATIENCE_SECONDS, ROOT, wait_for
from raw_requests import FETCH, numbers, request
from scrape import get, scrape

SAMPLE = re.compile(r'([a-z_]+)(\{([a-z]+="([^"\\\n]|\\["\\n])*"(,|(?=\})))+\})? \d+(\.\d+)?')


def produce(broker, topic, count, **fields):
    producer = Producer({"bootstrap.servers": broker.address})
    for _ in range(count):
        producer.produce(topic, b"record", partition=0, **fields)
    assert producer.flush(PATIENCE_SECONDS) == 0


def commit(broker, group, topic, offset):
    consumer = Consumer({"bootstrap.servers": broker.address, "group.id": group})
    consumer.commit(offsets=[TopicPartition(topic, 0, offset)], asynchronous=False)
    consumer.close()


def lag(broker, group):
    labels = f'{{group="{group}",topic="orders",partition="0"}}'
    metrics = scrape(broker)
    return tuple(metrics.get(f"leat_group_lag_{unit}{labels}") for unit in ("records", "seconds"))


def test_a_running_broker_is_healthy_and_ready_on_loopback(broker):
    assert broker.http.startswith("127.0.0.1:")
    assert get(broker, "/health") == (200, "ok\n")
    assert get(broker, "/ready") == (200, "ready\n")
    assert "/metrics" in get(broker, "/")[1]
    assert get(broker, "/nothing")[0] == 404


@pytest.mark.parametrize("options", [{"flags": ("--http", "off")}, {"env": {"LEAT_HTTP": "off"}}])
def test_http_can_be_turned_off(start_broker, options):
    broker = start_broker(**options)
    assert broker.process.lines == [f"ready kafka={broker.address}"]


def test_a_port_in_use_is_one_line_with_the_cure(offline, broker):
    message = offline.fails("serve", "--listen", "127.0.0.1:0", "--http", broker.http)
    assert f"{broker.http}: the port is in use" in message
    assert "--http off" in message


def test_a_second_broker_on_the_same_ports_is_told_of_the_kafka_port(offline, broker):
    message = offline.fails("serve", "--listen", broker.address, "--http", broker.http)
    assert broker.address in message


@pytest.mark.parametrize("value", ["8080", "127.0.0.1:http", "127.0.0.1:70000"])
def test_a_malformed_address_is_wrong_usage(offline, value):
    assert "--http" in offline.fails("serve", "--listen", "127.0.0.1:0", "--http", value, status=2)


def test_the_default_port_is_the_kafka_port_plus_two(offline):
    def refused_for_http():
        """False if it was the Kafka port, which nothing reserves, that happened to be taken."""
        with socket.create_server(("127.0.0.1", 0)) as busy:
            port = busy.getsockname()[1]
            message = offline.fails("serve", "--listen", f"127.0.0.1:{port - 2}")
        return f"HTTP on 127.0.0.1:{port}" in message

    wait_for(refused_for_http)


def test_lag_follows_commits_and_counts_from_the_append_not_the_timestamp(broker):
    started = time.time()
    produce(broker, "orders", 10, timestamp=1)
    assert lag(broker, "billing") == (None, None)
    commit(broker, "billing", "orders", 4)
    assert lag(broker, "billing")[0] == 6
    seconds = wait_for(lambda: lag(broker, "billing")[1])
    assert seconds <= time.time() - started + 1
    broker.restart()
    wait_for(lambda: scrape(broker)["leat_offsets_partitions_loading"] == 0)
    assert lag(broker, "billing")[0] == 6
    for offset in (10, 99):
        commit(broker, "billing", "orders", offset)
        assert lag(broker, "billing") == (0, 0)


def test_traffic_is_counted(broker):
    produce(broker, "orders", 10)
    metrics = scrape(broker)
    assert metrics["leat_produced_records_total"] == 10
    assert metrics['leat_topic_records_total{topic="orders"}'] == 10
    assert metrics['leat_topic_size_bytes{topic="orders"}'] == metrics["leat_produced_bytes_total"]
    assert metrics["leat_network_received_bytes_total"] > metrics["leat_produced_bytes_total"]
    assert metrics["leat_journal_syncs_total"] > 0
    name = "leat_request_duration_seconds"
    buckets = [n for key, n in metrics.items() if f'{name}_bucket{{request="Produce"' in key]
    assert buckets == sorted(buckets)
    assert buckets[-1] == metrics[f'{name}_count{{request="Produce"}}'] > 0
    wait_for(lambda: scrape(broker)["leat_connections"] == 0, "the producer's connections to end")


def test_the_page_is_well_formed_whatever_groups_are_called_and_all_of_it_is_documented(broker):
    produce(broker, "orders", 2)
    for group in ('a"b\\c\nd} 1', "größe", "x" * 256):
        commit(broker, group, "orders", 1)
    assert lag(broker, 'a\\"b\\\\c\\nd} 1')[0] == lag(broker, "größe")[0] == 1
    assert scrape(broker)['leat_metrics_omitted{kind="group"}'] == 1
    families = []
    for line in get(broker, "/metrics")[1].split("\n")[:-1]:
        if line.startswith("# TYPE "):
            families.append(line.split()[2])
        elif not line.startswith("# HELP "):
            sample = SAMPLE.fullmatch(line)
            assert sample, line
            assert re.fullmatch(f"{families[-1]}(_bucket|_sum|_count)?", sample[1])
    manual = (ROOT / "docs" / "monitoring.md").read_text()
    assert sorted(families) == sorted(set(re.findall(r"`((?:leat|process)_\w+)`", manual)))


def test_a_fetch_session_is_counted_for_as_long_as_its_connection(broker):
    def counts():
        page = scrape(broker)
        return page["leat_fetch_sessions"], page["leat_fetch_session_partitions"]

    broker.leat("topic", "create", "orders", "-p", 2)
    opening = numbers("iiiibii", -1, 0, 1, 1000, 0, 0, 0)
    partitions = [(numbers("iqqi", index, 0, -1, 1000),) for index in range(2)]
    with Connection(broker.address) as connection:
        connection.exchange(request(FETCH, 7, opening, [("orders", partitions)], []))
        assert counts() == (1, 2)
    wait_for(lambda: counts() == (0, 0), "the session to end")


def test_a_stop_does_not_wait_for_scrapes_or_idle_connections(broker):
    produce(broker, "orders", 2)
    commit(broker, "billing", "orders", 1)
    statuses = []

    def scrape_until_refused():
        try:
            while True:
                statuses.append(get(broker, "/metrics")[0])
        except (OSError, HTTPException):
            pass

    scrapers = [threading.Thread(target=scrape_until_refused) for _ in range(3)]
    host, port = broker.http.split(":")
    with socket.create_connection((host, int(port))):
        for scraper in scrapers:
            scraper.start()
        wait_for(lambda: len(statuses) > 10)
        broker.stop()
    for scraper in scrapers:
        scraper.join()
    assert set(statuses) <= {200, 503}
