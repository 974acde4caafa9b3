"""Filling, reading and harming logs, for the tests of storage and of replication."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

BRISK = {"log.retention.check.interval.ms": 50, "log.cleaner.backoff.ms": 50}


def numbers(count, start=0):
    return [f"{number:0100}" for number in range(start, start + count)]


def produce(leat, topic, lines, *flags):
    leat("produce", topic, *flags, input="".join(f"{line}\n" for line in lines))


def read(leat, topic, *flags):
    return leat("consume", topic, "--until", "end", *flags).lines


def segments(broker, topic):
    listed = broker.leat("log", "dump", broker.data, "--json").json()
    return [segment for segment in listed if segment["topic"] == topic]


def flip_a_byte(path, position):
    with Path(path).open("r+b") as file:
        file.seek(position)
        byte = file.read(1)[0]
        file.seek(position)
        file.write(bytes([byte ^ 1]))


@contextmanager
def small_mount(folder):
    """12 MiB of its own at `folder`, and the path by which other processes reach that disk."""
    mount = 'mount -t tmpfs -o size=12m tmpfs "$0" && echo && read -r _'
    folder.mkdir()
    words = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, folder]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user may not mount a tmpfs in a namespace of its own")
        yield Path(f"/proc/{holder.pid}/root{folder}")


def fill(path):
    with path.open("wb", buffering=0) as file, pytest.raises(OSError, match="No space"):
        for _ in range(10000):
            file.write(os.urandom(4096))
