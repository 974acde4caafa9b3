"""aiokafka behind the command line that test_more_clients.py describes."""

import asyncio
import sys

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRebalanceListener, TopicPartition
from command_line import HEADERS, announce, input_is_open, print_record, rows


class Announcer(ConsumerRebalanceListener):
    def on_partitions_assigned(self, assigned):
        announce("assigned", assigned)

    def on_partitions_revoked(self, revoked):
        announce("revoked", revoked)


def new_consumer(address, topic, group):
    consumer = AIOKafkaConsumer(
        bootstrap_servers=address,
        group_id=group,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        isolation_level="read_committed",
        heartbeat_interval_ms=200,
    )
    consumer.subscribe([topic], listener=Announcer())
    return consumer


async def produce(address, topic, codec):
    async with AIOKafkaProducer(bootstrap_servers=address, enable_idempotence=True) as producer:
        reports = [
            await producer.send(topic, value, key, timestamp_ms=time_ms, headers=HEADERS)
            for time_ms, key, value in rows()
        ]
        await asyncio.gather(*reports)


async def member(address, topic, group, assignor):
    wanted = input_is_open()
    async with new_consumer(address, topic, group) as consumer:
        while wanted():
            for partition, records in (await consumer.getmany(timeout_ms=100)).items():
                for r in records:
                    print_record(r.partition, r.offset, r.timestamp, r.key, r.value, r.headers)
                sys.stdout.flush()
                await consumer.commit({partition: records[-1].offset + 1})


async def copy(address, topic, group, to, count, endings):
    async with (
        AIOKafkaProducer(bootstrap_servers=address, transactional_id=group) as producer,
        new_consumer(address, topic, group) as consumer,
    ):
        for ending in endings.split(","):
            await producer.begin_transaction()
            records = [await consumer.getone() for _ in range(int(count))]
            reports = [
                await producer.send(to, ending.encode() + b" " + r.value, r.key) for r in records
            ]
            await asyncio.gather(*reports)
            offsets = {TopicPartition(topic, 0): records[-1].offset + 1}
            await producer.send_offsets_to_transaction(offsets, group)
            if ending == "commit":
                await producer.commit_transaction()
            else:
                await producer.abort_transaction()


if __name__ == "__main__":
    name, address, topic, *options = sys.argv[1:]
    command = {"produce": produce, "member": member, "copy": copy}[name]
    asyncio.run(command(address, topic, **dict(option.split("=", 1) for option in options)))
