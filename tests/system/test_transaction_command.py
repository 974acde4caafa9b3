"""`leat transaction`, the metrics of transactions, and the expiry of their ids."""

import pytest
from confluent_kafka import KafkaException
from hanging import check_hanging_transaction, leave_open
from harness import PATIENCE_SECONDS, wait_for
from scrape import scrape

UNSTABLE = 'leat_topic_unstable_records{topic="t"}'
AGES = ("leat_transactions_oldest_seconds", "leat_unstable_seconds")


def states(leat, *flags):
    (rows,) = leat("transaction", "list", "--json", *flags).json_lines()
    return {row["id"]: row["state"] for row in rows}


def test_transactions_are_listed_described_and_aborted_by_id(broker, leat):
    assert states(leat) == {}
    leat("topic", "create", "t", "-p", 2)
    leave_open(broker.address, "done\n", "t", 0).commit_transaction(PATIENCE_SECONDS)
    stuck = leave_open(broker.address, "stuck", "t", 1)
    leat("produce", "t", "--partition", 1, input="behind")
    wait_for(lambda: states(leat) == {"done\n": "CompleteCommit", "stuck": "Ongoing"})
    assert states(leat, "--state", "Ongoing") == states(leat, "--match", "s.*") != {}
    assert leat("transaction", "list").lines[1].startswith("done\\n ")
    assert "Ongoing" in leat.fails("transaction", "list", "--state", "open")
    assert "malformed" in leat.fails("transaction", "list", "--match", "(")
    assert "too large" in leat.fails("transaction", "list", "--match", "(a{999}){999}")

    (described,) = leat("transaction", "describe", "stuck", "--json").json_lines()
    assert described["partitions"] == [{"topic": "t", "partition": 1}]
    assert (described["state"], described["timeout_ms"]) == ("Ongoing", 600_000)
    assert f"Ongoing, began {described['began']}" in leat("transaction", "describe", "stuck").stdout
    assert "not known" in leat.fails("transaction", "describe", "absent")

    assert "CompleteCommit" in leat.fails("transaction", "abort", "done\n")
    leat("transaction", "abort", "stuck")
    assert leat("consume", "t", "-p", 1, "--until", "end").lines == ["behind"]
    with pytest.raises(KafkaException, match="fenced"):
        stuck.commit_transaction(PATIENCE_SECONDS)


@pytest.mark.parametrize("words", ["", "id --offset 1", "--topic t --partition 0"])
def test_an_abort_needs_an_id_or_a_whole_place(offline, words):
    assert "either an ID" in offline.fails("transaction", "abort", *words.split(), status=2)


def test_a_transaction_whose_coordinator_lost_its_disk_is_found_and_aborted(make_cluster):
    state = {
        "transaction.state.log.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
    }
    cluster = make_cluster(3, state)
    cluster.start()
    cluster.leat("topic", "create", "t", "-p", 2)

    def lose_state():
        coordinator = cluster.leader("__transaction_state")
        coordinator.wipe()
        cluster.start()

    check_hanging_transaction(cluster.leat, lose_state)


def test_a_transaction_whose_coordinator_cannot_read_it_is_not_taken_to_hang(broker):
    broker.leat("topic", "create", "t")
    leave_open(broker.address, "unlucky", "t", 0)
    broker.stop()
    # The topic's segment names it once, and the coordinator's once for each state.
    (segment,) = (
        path for path in broker.data.rglob("*.log") if path.read_bytes().count(b"unlucky") > 1
    )
    sound = segment.read_bytes()
    segment.write_bytes(sound.replace(b"unlucky", b"unluckY", 1))
    broker.start()
    for words in ("list", "hanging", "abort --topic t --partition 0 --offset 0"):
        refusal = broker.leat.fails("transaction", *words.split())
        assert "cannot read all of __transaction_state" in refusal
    assert scrape(broker)["leat_transactions_partitions_unreadable"] == 1

    broker.stop()
    segment.write_bytes(sound)
    broker.start()
    assert states(broker.leat) == {"unlucky": "Ongoing"}


def test_an_idle_id_expires_for_good_and_one_with_an_open_transaction_does_not(start_broker):
    expiry = "transactional.id.expiration.ms"
    check = "transaction.remove.expired.transaction.cleanup.interval.ms"
    broker = start_broker({expiry: 1000, check: 50})
    leat = broker.leat
    leat("topic", "create", "t", "-p", 2)
    busy = leave_open(broker.address, "busy", "t", 0)
    leave_open(broker.address, "idle", "t", 1).commit_transaction(PATIENCE_SECONDS)
    wait_for(lambda: states(leat) == {"busy": "Ongoing"}, "the idle id to expire")

    del broker.settings[expiry]
    broker.restart()
    assert states(leat) == {"busy": "Ongoing"}
    busy.commit_transaction(PATIENCE_SECONDS)
    leave_open(broker.address, "idle", "t", 1).commit_transaction(PATIENCE_SECONDS)
    (described,) = leat("transaction", "describe", "idle", "--json").json_lines()
    assert described["epoch"] == 0
    everything = ["busy", "idle", "idle"]
    wait_for(lambda: sorted(leat("consume", "t", "--until", "end").lines) == everything)


def test_metrics_count_outcomes_and_show_what_an_open_transaction_holds_back(broker, leat):
    def outcomes():
        page = scrape(broker)
        names = ("committed", "aborted", "timed_out")
        counts = [page[f'leat_transactions_total{{outcome="{name}"}}'] for name in names]
        return [*counts, page["leat_transactions_open"]]

    leat("topic", "create", "t")
    for _ in range(2):
        leave_open(broker.address, "quick", "t", 0).commit_transaction(PATIENCE_SECONDS)
    slow = leave_open(broker.address, "slow", "t", 0)
    leave_open(broker.address, "late", "t", 0, timeout_ms=2000)
    wait_for(lambda: outcomes() == [2, 0, 1, 1], "the timeout")
    page = scrape(broker)
    assert (page["leat_transactional_ids"], page[UNSTABLE]) == (3, 3)
    assert all(1 < page[name] < 600 for name in AGES)

    slow.abort_transaction(PATIENCE_SECONDS)
    wait_for(lambda: outcomes() == [2, 1, 1, 0], "the abort")
    page = scrape(broker)
    assert [page[name] for name in (UNSTABLE, *AGES)] == [0, 0, 0]
