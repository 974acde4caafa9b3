"""The programs behind Kafka's bin/kafka-NAME.sh. A command is written as "topics --list"."""

import itertools
import re
import subprocess

from harness import Process
from peers import java

PACKAGE = "org.apache.kafka.tools"
MAIN_CLASSES = {
    "client-compatibility": f"{PACKAGE}.ClientCompatibilityTest",
    "cluster": f"{PACKAGE}.ClusterTool",
    "configs": "kafka.admin.ConfigCommand",
    "console-consumer": f"{PACKAGE}.consumer.ConsoleConsumer",
    "console-producer": f"{PACKAGE}.ConsoleProducer",
    "consumer-groups": f"{PACKAGE}.consumer.group.ConsumerGroupCommand",
    "delete-records": f"{PACKAGE}.DeleteRecordsCommand",
    "features": f"{PACKAGE}.FeatureCommand",
    "get-offsets": f"{PACKAGE}.GetOffsetShell",
    "leader-election": f"{PACKAGE}.LeaderElectionCommand",
    "log-dirs": f"{PACKAGE}.LogDirsCommand",
    "metadata-quorum": f"{PACKAGE}.MetadataQuorumCommand",
    "reassign-partitions": f"{PACKAGE}.reassign.ReassignPartitionsCommand",
    "topics": f"{PACKAGE}.TopicCommand",
    "transactions": f"{PACKAGE}.TransactionsCommand",
    "verifiable-consumer": f"{PACKAGE}.VerifiableConsumer",
    "verifiable-producer": f"{PACKAGE}.VerifiableProducer",
}


def words_of(address, command):
    name, *words = command.split()
    server = ["--bootstrap-server", address]
    return [MAIN_CLASSES[name], *(words + server if name == "cluster" else server + words)]


def table(output):
    """The rows of a table without blank cells, each by its headings."""
    headings, *rows = (line.split() for line in output.strip().splitlines())
    return [dict(zip(headings, row, strict=True)) for row in rows]


class Tools:
    def __init__(self, classes, folder):
        self._command = java("Tools", classes=classes)
        self._stems = (folder / str(number) for number in itertools.count())
        self._started = []
        self._shared = None

    def __call__(self, address, command, status=0):
        """Returns the output, with runs of blanks as one space, and then the errors if it fails."""
        ended, output, errors = self._run(address, command)
        assert ended == status, f"{command}: {output}{errors}"
        return output + errors if status else output

    def until(self, address, command, condition):
        """Repeats it until its output meets the condition, and returns that. Kafka answers a change
        before every broker has applied it."""
        outputs = set()

        def attempt():
            status, output, errors = self._run(address, command)
            if output not in outputs:
                outputs.add(output)
                print(command, output, errors)
            return [output] if status == 0 and condition(output) else None

        return self._jvm().wait_until(attempt, f"the right output from {command}")[0]

    def start(self, address, command, **options):
        """In a JVM of its own, as a client that reads input or runs until stopped needs."""
        return self._start(java(*words_of(address, command)), **options)

    def close(self):
        for process in self._started:
            process.kill()
            if process.popen.stdin:
                process.popen.stdin.close()

    def _start(self, words, **options):
        self._started.append(Process(words, next(self._stems), **options))
        return self._started[-1]

    def _jvm(self):
        if not (self._shared and self._shared.running):
            self._shared = self._start(self._command, stdin=subprocess.PIPE)
        return self._shared

    def _run(self, address, command):
        jvm = self._jvm()
        printed, logged = len(jvm.stdout), len(jvm.stderr)
        jvm.popen.stdin.write(("\t".join(words_of(address, command)) + "\n").encode())
        jvm.popen.stdin.flush()
        try:
            end = jvm.wait_until(lambda: re.search(r"\0(\d+)\n", jvm.stdout[printed:]), command)
        except AssertionError:
            jvm.kill()  # The next command must not be taken for this one.
            raise
        output = re.sub(r"[ \t]+", " ", end.string[: end.start()])
        return int(end[1]), output, jvm.stderr[logged:]
