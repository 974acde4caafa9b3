"""leat group"""

import time

import pytest
from batches import Record
from harness import wait_for
from seeding import MINUTE_MS, append, committed, fill, numbered, shares, values


def describe(leat, group="billing"):
    return leat("group", "describe", group, "--json").json()


def read_all(leat, *topics):
    return leat("consume", *topics, "--group", "billing", "--until", "end").lines


def start_member(leat, expected_shares):
    (leat.folder / "app.properties").write_text("client.id=app\nheartbeat.interval.ms=30\n")
    member = leat.start("consume", "orders", "-g", "billing", "--config", "app.properties")
    member.wait_until(lambda: shares(leat, "billing") == expected_shares)
    return member


def test_groups_are_listed_with_their_state(leat):
    fill(leat, "orders", 1)
    leat("consume", "orders", "--group", "audit", "-n", 1)
    start_member(leat, [1])
    assert leat("group", "list").lines == [
        "NAME     STATE   MEMBERS",
        "audit    Empty         0",
        "billing  Stable        1",
    ]
    assert leat("group", "list", "--json").json()[0] == {
        "name": "audit",
        "state": "Empty",
        "members": 0,
    }


def test_an_odd_name_stays_text(leat):
    fill(leat, "orders", 1)
    name = '会計\n"\x1b'
    leat("consume", "orders", "--group", name, "-n", 1)
    assert leat("group", "list").lines == [
        "NAME         STATE  MEMBERS",
        '会計\\n"\\x1b  Empty        0',
    ]
    assert describe(leat, name)["name"] == name


def test_describe_shows_who_reads_each_partition(leat):
    fill(leat, "orders", 1, 1, 1)
    start_member(leat, [3])
    start_member(leat, [1, 2])
    group = describe(leat)
    owners = [row["member"] for row in group["offsets"]]
    for member in group["members"]:
        assert (member["client"], member["host"]) == ("app", "127.0.0.1")
        assert owners.count(member["member"]) == member["partitions"]
        assert member["member"] in leat("group", "describe", "billing").stdout


def test_describe_shows_lag_in_records_and_in_the_age_of_the_first_unread(leat):
    fill(leat, "orders", 0, 2, 0)
    began = time.time()
    ages = (50, 10, 5)
    append(leat, "orders", 0, [Record(time_ms=int(began * 1000) - a * MINUTE_MS) for a in ages])
    append(leat, "orders", 2, [Record(time_ms=int(began * 1000) + 30 * MINUTE_MS)])
    leat("consume", "orders", "--group", "billing", "--partition", 0, "-n", 1)
    leat("consume", "orders", "--group", "billing", "--partition", 1, "-n", 2)
    group = describe(leat)
    rows = [(row["committed"], row["end"], row["lag_records"]) for row in group["offsets"]]
    assert rows == [(1, 3, 2), (2, 2, 0), (None, 1, 1)]
    behind, caught_up, future = (row["lag_seconds"] for row in group["offsets"])
    assert 600 <= behind <= 601 + time.time() - began
    assert caught_up == future == 0
    assert (group["lag_records"], group["lag_seconds"]) == (3, behind)
    assert "Empty, 0 members, 3 records and 1" in leat("group", "describe", "billing").lines[0]


def test_lag_leaves_out_records_that_are_gone(leat):
    fill(leat, "orders", 9)
    leat("consume", "orders", "--group", "billing", "-n", 1)
    leat("topic", "trim", "orders", "--before", 7)
    assert describe(leat)["lag_records"] == 2


@pytest.mark.parametrize("words", ["describe", "delete", "reset --to 0", "reset --to 0 --wait"])
def test_a_mistyped_group_is_an_error(leat, words):
    fill(leat, "orders", 1)
    read_all(leat, "orders")
    assert "did you mean 'billing'?" in leat.fails("group", *words.split(), "biling")


def test_reset_takes_every_form_of_where_and_prints_the_old_offsets(leat):
    fill(leat, "orders", 10, 3)
    read_all(leat, "orders")
    old = [10, 3]
    for where, new in [
        ("earliest", [0, 0]),
        ("latest", [10, 3]),
        ("5", [5, 3]),
        ("end", [10, 3]),
        ("-4", [6, 0]),
        ("1h", [10, 3]),
        ("5200w", [0, 0]),
        ("2023-11-14T22:15:00Z", [2, 2]),
    ]:
        rows = leat("group", "reset", "billing", "--to", where, "--json").json()
        assert [row["old_offset"] for row in rows] == old, where
        assert [row["new_offset"] for row in rows] == new, where
        assert committed(leat, "billing") == dict(enumerate(new))
        old = new
    assert sorted(read_all(leat, "orders")) == [*values(0, range(2, 10)), "p1-2"]


def test_reset_can_be_kept_to_a_topic_and_a_partition(leat):
    fill(leat, "orders", 2, 2)
    fill(leat, "refunds", 2)
    read_all(leat, "orders", "refunds")
    leat("group", "reset", "billing", "--to", 1, "--topic", "orders", "--partition", 1)
    assert read_all(leat, "orders", "refunds") == ["p1-1"]
    assert "no topic 'order'" in leat.fails("group", "reset", "billing", "--to", 0, "-t", "order")


def test_reset_can_prepare_a_group_that_does_not_exist_yet(leat):
    fill(leat, "orders", 5)
    result = leat("group", "reset", "billing", "--to", 4, "--topic", "orders")
    assert "had no offsets before" in result.stderr
    assert read_all(leat, "orders") == ["p0-4"]


def test_a_group_with_members_can_only_be_rehearsed_on(leat):
    fill(leat, "orders", 5)
    start_member(leat, [1])
    wait_for(lambda: committed(leat, "billing") == {0: 5})
    assert "--wait" in leat.fails("group", "reset", "billing", "--to", 1)
    assert "stop them first" in leat.fails("group", "delete", "billing")
    assert "stop them first" in leat.fails("group", "delete", "billing", "--topic", "orders")
    assert leat("group", "reset", "billing", "--to", 1, "--dry-run").lines == [
        "TOPIC   PARTITION  OLD_OFFSET  NEW_OFFSET",
        "orders          0           5           1",
    ]
    assert committed(leat, "billing") == {0: 5}


@pytest.mark.parametrize(("where", "offset"), [("end", 5), ("latest", 8)])
def test_reset_waits_for_the_members_to_leave(leat, where, offset):
    fill(leat, "orders", 5)
    member = start_member(leat, [1])
    wait_for(lambda: committed(leat, "billing") == {0: 5})
    reset = leat.start("group", "reset", "billing", "--to", where, "--wait", "--json")
    reset.wait_until(lambda: "waiting for 1 member" in reset.stderr)
    append(leat, "orders", 0, numbered(0, range(5, 8)))
    member.wait_until(lambda: len(member.lines) == 8)
    member.stop()
    reset.wait()
    assert reset.json()[0]["old_offset"] == 8
    assert committed(leat, "billing") == {0: offset}


def test_delete_forgets_one_topic_or_the_whole_group(leat):
    fill(leat, "orders", 1)
    fill(leat, "refunds", 1)
    read_all(leat, "orders", "refunds")
    leat("group", "delete", "billing", "--topic", "refunds")
    assert [row["topic"] for row in describe(leat)["offsets"]] == ["orders"]
    assert "no offsets in topic" in leat.fails("group", "delete", "billing", "-t", "refunds")
    leat("group", "delete", "billing")
    assert leat("group", "list", "--json").json() == []
