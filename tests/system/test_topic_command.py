"""leat topic"""

import pytest
from seeding import fill, values


def describe(leat, *words):
    return leat("topic", "describe", "orders", "--json", *words).json()


def names(leat, *words):
    return [topic["name"] for topic in leat("topic", "list", "--json", *words).json()]


def starts(leat):
    return [partition["start"] for partition in describe(leat)["partitions"]]


def test_a_topic_is_created_with_its_partitions_and_settings(leat):
    settings = ["--set", "retention.ms=60000", "--set", "cleanup.policy=compact,delete"]
    assert leat("topic", "create", "orders", "-p", 3, "-r", 1, *settings).stdout == ""
    topic = describe(leat)
    assert [partition["partition"] for partition in topic["partitions"]] == [0, 1, 2]
    assert topic["settings"] == {"cleanup.policy": "compact,delete", "retention.ms": "60000"}


def test_the_broker_chooses_what_is_not_given(start_broker):
    leat = start_broker({"num.partitions": 5}).leat
    leat("topic", "create", "orders")
    assert leat("topic", "list", "--json").json() == [
        {"name": "orders", "partitions": 5, "replicas": 1}
    ]


def test_a_taken_name_fails_unless_that_is_allowed(leat):
    leat("topic", "create", "orders", "--partitions", 2)
    assert "exists already" in leat.fails("topic", "create", "orders")
    leat("topic", "create", "orders", "-p", 9, "--if-not-exists")
    assert len(describe(leat)["partitions"]) == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [(("--replicas", 2), "eplica"), (("--set", "retension.ms=1"), "retention.ms")],
)
def test_a_refused_topic_is_explained_and_not_created(leat, flags, message):
    assert message in leat.fails("topic", "create", "orders", *flags)
    assert names(leat) == []


def test_the_list_is_an_aligned_table(leat):
    leat("topic", "create", "orders.eu", "-p", 12)
    leat("topic", "create", "a")
    assert leat("topic", "list").lines == [
        "NAME       PARTITIONS  REPLICAS",
        "a                   1         1",
        "orders.eu          12         1",
    ]


def test_internal_topics_are_listed_only_on_request(leat):
    fill(leat, "orders", 1)
    leat("consume", "orders", "--group", "billing", "-n", 1)
    assert names(leat) == ["orders"]
    assert names(leat, "--all") == ["__consumer_offsets", "orders"]


def test_describe_shows_offsets_and_on_request_every_setting(leat):
    fill(leat, "orders", 1200, 0)
    fill(leat, "refunds", 1)
    lines = leat("topic", "describe", "orders").lines
    assert lines[0] == "Topic orders: 2 partitions, 1,200 records"
    assert [line.split()[-3:] for line in lines[3:]] == [["0", "1200", "1200"], ["0", "0", "0"]]
    assert describe(leat, "--all")["settings"]["cleanup.policy"] == "delete"
    assert "cleanup.policy" in leat("topic", "describe", "orders", "--all").stdout
    everything = leat("topic", "describe", "--json").json_lines()
    assert [(t["name"], t["records"]) for t in everything] == [("orders", 1200), ("refunds", 1)]


def test_alter_changes_only_what_is_named(leat):
    leat("topic", "create", "orders", "--set", "retention.ms=5000", "--set", "retention.bytes=9")
    leat("topic", "alter", "orders", "--set", "max.message.bytes=500", "--unset", "retention.bytes")
    assert describe(leat)["settings"] == {"max.message.bytes": "500", "retention.ms": "5000"}


def test_unsetting_a_misspelt_name_is_an_error(leat):
    leat("topic", "create", "orders")
    message = leat.fails("topic", "alter", "orders", "--unset", "retension.ms")
    assert "did you mean 'retention.ms'?" in message


def test_a_topic_that_is_only_compacted_cannot_be_trimmed(leat):
    leat("topic", "create", "orders", "--set", "cleanup.policy=compact")
    assert "cleanup.policy" in leat.fails("topic", "trim", "orders", "--before", "end")


def test_partitions_can_be_added_but_not_removed(leat):
    leat("topic", "create", "orders", "-p", 2)
    leat("topic", "alter", "orders", "-p", 4)
    leat("topic", "alter", "orders", "--partitions", 4)
    assert "cannot be removed" in leat.fails("topic", "alter", "orders", "-p", 3)
    leat.fails("topic", "alter", "orders", "-p", 8, "--set", "retention.ms=long")
    assert len(describe(leat)["partitions"]) == 4


def test_delete_does_nothing_if_one_name_is_wrong(leat):
    for name in ("orders", "refunds", "kept"):
        leat("topic", "create", name)
    assert "did you mean 'refunds'?" in leat.fails("topic", "delete", "orders", "refund")
    assert names(leat) == ["kept", "orders", "refunds"]
    leat("topic", "delete", "orders", "refunds", "absent", "--if-exists")
    assert names(leat) == ["kept"]


@pytest.mark.parametrize("words", ["describe", "alter -p 2", "trim --before end", "delete"])
def test_a_missing_topic_is_an_error_and_is_not_created(leat, words):
    assert "there is no topic 'orders'" in leat.fails("topic", *words.split(), "orders")
    assert names(leat) == []


@pytest.mark.parametrize(
    ("where", "expected"),
    [("4", [4, 3]), ("-2", [8, 1]), ("2023-11-14T22:15:00Z", [2, 2]), ("end", [10, 3])],
)
def test_trim_deletes_what_lies_before_a_place(leat, where, expected):
    fill(leat, "orders", 10, 3)
    rows = leat("topic", "trim", "orders", "--before", where, "--json").json()
    assert [row["deleted"] for row in rows] == starts(leat) == expected
    left = leat("consume", "orders", "--until", "end").lines
    assert sorted(left) == values(0, range(expected[0], 10)) + values(1, range(expected[1], 3))


def test_trim_can_be_rehearsed_and_kept_to_one_partition(leat):
    fill(leat, "orders", 10, 10)
    rehearsal = leat("topic", "trim", "orders", "--before", 4, "--partition", 1, "--dry-run")
    assert starts(leat) == [0, 0]
    assert leat("topic", "trim", "orders", "--before", 4, "-p", 1).stdout == rehearsal.stdout
    assert starts(leat) == [0, 4]
