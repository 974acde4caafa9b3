"""What the two Python programs share of the command line that clients.py describes."""

import sys
import threading

HEADERS = [("source", b"weather")]


def rows():
    for line in sys.stdin.buffer:
        time_ms, key, value = line.rstrip(b"\n").split(b"\t")
        yield int(time_ms), key, value


def print_record(partition, offset, time_ms, key, value, headers):
    spelt = ",".join(f"{name}={text.decode()}" for name, text in headers)
    print(partition, offset, time_ms, key.decode(), value.decode(), spelt, sep="\t")


def announce(event, partitions):
    sys.stderr.write(f"rebalanced: {event}{''.join(f' [{p.partition}]' for p in partitions)}\n")


def input_is_open():
    """Returns a function that says so, without blocking."""
    reader = threading.Thread(target=sys.stdin.read, daemon=True)
    reader.start()
    return reader.is_alive


def run(*commands):
    name, address, topic, *options = sys.argv[1:]
    (command,) = (command for command in commands if command.__name__ == name)
    command(address, topic, **dict(option.split("=", 1) for option in options))
