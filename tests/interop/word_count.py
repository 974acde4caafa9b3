"""Feeds a program that counts the words of "lines", and reads the steps it commits to "counts"."""

import subprocess
from collections import Counter
from contextlib import contextmanager

import inspector
from confluent_kafka import Producer
from differential.scenarios import steps
from harness import PATIENCE_SECONDS, Process
from in_flight import PARTITIONS, QUICK_RETURN, Application, Reader


class WordCount(Application):
    """`command` runs the program, which ends when its input closes."""

    topic = "counts"

    def __init__(self, address, command, folder):
        topics = [steps.new_topic(name, PARTITIONS, -1) for name in ("lines", self.topic)]
        inspector.ask(address.split(",")[0], "CreateTopics", Topics=topics)
        self._command = command
        self._stem = folder / "word-count"
        self._lines = 0
        self._sent = Counter()
        settings = {"bootstrap.servers": address, "enable.idempotence": True}
        self._producer = Producer(settings | QUICK_RETURN)
        self._reader = Reader(address, self.topic)

    @contextmanager
    def running(self):
        self.process = Process(self._command, self._stem, stdin=subprocess.PIPE)
        try:
            with self.process.popen.stdin:
                yield
            self.process.wait()
        finally:
            self.process.kill()
            print(self.process.stdout[-2000:], self.process.stderr[-6000:])

    def send(self, words):
        self._lines += 1
        self._sent.update(words)
        self._producer.produce("lines", " ".join(words), partition=self._lines % PARTITIONS)

    def feed(self):
        self.send([f"{size}-{self._lines % size}" for size in (3, 7, 11)])

    def fed(self):
        return self._sent.total()

    def results(self):
        return self._reader.count()

    def check(self):
        """Each word's count has gone up one at a time, to the number of times it was sent."""
        assert self._producer.flush(PATIENCE_SECONDS) == 0
        self.process.wait_until(lambda: self.results() >= self.fed(), "every count")
        expected = {word.encode(): list(range(1, n + 1)) for word, n in self._sent.items()}
        assert self._reader.read() == expected

    def close(self):
        self._reader.close()
        self._producer.purge()
