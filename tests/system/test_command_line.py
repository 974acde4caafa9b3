"""What all commands share: help, wrong usage, exit codes and finding the brokers."""

import re

import pytest
from harness import ROOT


def commands(leat, path=()):
    """Every command's words, with its help."""
    text = leat(*path, "--help").stdout
    yield path, text
    for name in re.findall(
        r"^  (\w+)", text.partition("Commands:\n")[2].partition("\n\n")[0], re.M
    ):
        yield from commands(leat, (*path, name))


def test_the_version_is_printed(offline):
    assert re.fullmatch(r"leat \d+\.\d+\.\d+\n", offline("--version").stdout)


def test_every_command_has_help_with_examples_and_is_in_the_manual_with_all_its_flags(offline):
    manual = (ROOT / "docs/commands.md").read_text()
    man_page = (ROOT / "docs/leat.1").read_text().replace("\\-", "-")
    found = dict(commands(offline))
    assert ("topic", "create") in found
    for path, text in found.items():
        name = " ".join(("leat", *path))
        assert text.startswith(f"Usage: {name} ") and "\nExamples:\n  " in text
        for word in [name, *re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.M)]:
            assert word in manual and word in man_page, f"{name}: {word}"


@pytest.mark.parametrize("words", ["help topic create", "topic help create", "topic create x -h"])
def test_help_can_be_asked_for_in_the_usual_ways(offline, words):
    assert offline(*words.split()).stdout == offline("topic", "create", "--help").stdout


@pytest.mark.parametrize("words", [(), ("topic",)])
def test_a_missing_command_lists_the_commands_as_wrong_usage(offline, words):
    result = offline(*words, status=2)
    assert result.stdout == "" and "Commands:" in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("consme x", "did you mean 'consume'?"),
        ("topic craete x", "did you mean 'create'?"),
        ("frobnicate", "there is no command 'frobnicate' (see 'leat --help')"),
        ("topic --json list", "expected a command before --json"),
        ("consume x --gruop g", "did you mean --group?"),
        ("consume x -json", "did you mean --json?"),
        ("consume x -z", "there is no flag -z"),
        ("consume x --group", "--group needs a value"),
        ("consume x --group --json", "--group needs a value"),
        ("consume x --group=", "--group: the value is empty"),
        ("consume x -n ten", "-n: 'ten' is not a whole number"),
        ("consume x -n -1", "of 0 or more"),
        ("consume x --from yesterday", "--from: 'yesterday' is not earliest"),
        ("consume x --until 2024-02-30", "--until: '2024-02-30' is not earliest"),
        ("consume a,b", "'a,b' cannot name a topic"),
        ("consume", "expected TOPIC..."),
        ("topic create a b", "unexpected argument 'b'"),
        ("topic create a -p 0", "from 1 to"),
        ("topic create a --set retention.ms", "is not NAME=VALUE"),
        ("topic alter a", "nothing to change"),
        ("topic trim a", "--before WHERE is required"),
        ("group reset g", "--to WHERE is required"),
        ("bench produce --compression rar", "is not one of none|gzip|snappy|lz4|zstd"),
    ],
)
def test_wrong_usage_is_one_line_and_exit_2_before_any_broker_is_asked(offline, words, message):
    assert message in offline.fails(*words.split(), status=2)


def test_control_characters_in_a_message_are_replaced(offline):
    assert "'a?b?[2J'" in offline.fails("a\nb\x1b[2J", status=2)


def test_an_unreachable_broker_is_named_with_the_cure(offline, tmp_path):
    (tmp_path / "hasty.properties").write_text("socket.connection.setup.timeout.ms=200\n")
    message = offline.fails("topic", "list", "--config", "hasty.properties")
    assert offline.address in message and "leat serve" in message


def test_a_failed_write_is_a_failure(offline):
    with open("/dev/full", "wb") as full:
        assert "No space left" in offline.fails("--version", stdout=full)


def test_the_flag_wins_over_the_variable_wherever_it_stands(broker, offline):
    offline("topic", "create", "a", "-b", broker.address)
    offline("topic", "create", f"--brokers={broker.address}", "b")
    offline("-b", broker.address, "topic", "create", "c")
    offline("topic", f"-b{broker.address}", "create", "--", "-d")
    names = [topic["name"] for topic in broker.leat("topic", "list", "--json").json()]
    assert names == ["-d", "a", "b", "c"]


def test_one_live_broker_in_the_list_is_enough(broker, offline):
    assert (
        offline("topic", "list", "--json", "-b", f"{offline.address},{broker.address}").json() == []
    )


def test_the_variable_wins_over_the_properties_file(leat, offline, tmp_path):
    (tmp_path / "client.properties").write_text(f"bootstrap.servers={offline.address}\n")
    leat("topic", "list", "--config", "client.properties")


def test_a_properties_file_can_name_the_brokers(broker, offline, tmp_path):
    (tmp_path / "client.properties").write_text(
        f"# Ours\r\nbootstrap.servers = {broker.address}\r\n"
    )
    offline("topic", "list", "--config", "client.properties", env={"LEAT_BROKERS": None})


@pytest.mark.parametrize(
    ("line", "message"),
    [("lingre.ms=5", "linger.ms"), ("linger.ms=soon", "soon"), ("security.protocol=SSL", "SSL")],
)
def test_a_bad_property_is_named_with_its_line(offline, tmp_path, line, message):
    (tmp_path / "client.properties").write_text(f"acks=all\n{line}\n")
    said = offline.fails("topic", "list", env={"LEAT_CLIENT_CONFIG": "client.properties"})
    assert "client.properties:2" in said and message in said


def test_a_property_with_no_meaning_here_gets_a_warning(leat, tmp_path):
    (tmp_path / "client.properties").write_text("key.serializer=org.example.Keys\n")
    warning = leat("topic", "list", "--config", "client.properties").stderr
    assert warning.startswith("warning: ") and "key.serializer" in warning


def test_a_missing_properties_file_is_named(offline):
    assert "none.properties" in offline.fails("topic", "list", "--config", "none.properties")
