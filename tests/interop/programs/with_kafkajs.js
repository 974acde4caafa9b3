// KafkaJS behind the command line that test_more_clients.py describes.
"use strict";

const { EventEmitter, on } = require("node:events");
const { text } = require("node:stream/consumers");
const { Kafka, Partitioners, logLevel } = require("kafkajs");

const [command, address, topic, ...words] = process.argv.slice(2);
const options = Object.fromEntries(words.map((word) => word.split("=")));
const kafka = new Kafka({
  brokers: address.split(","),
  logLevel: logLevel.WARN,
  // Its own logger writes warnings among the records, on standard output.
  logCreator: () => (entry) => console.error(JSON.stringify(entry.log)),
});

async function newProducer(settings) {
  const producer = kafka.producer({
    idempotent: true,
    maxInFlightRequests: 1,
    createPartitioner: Partitioners.DefaultPartitioner,
    ...settings,
  });
  await producer.connect();
  return producer;
}

async function newConsumer() {
  const consumer = kafka.consumer({
    groupId: options.group,
    readUncommitted: false,
    heartbeatInterval: 200,
    maxWaitTimeInMs: 100,
  });
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  return consumer;
}

function announce(event, partitions) {
  console.error(`rebalanced: ${event}${partitions.map((index) => ` [${index}]`).join("")}`);
}

async function produce() {
  const producer = await newProducer({});
  const lines = (await text(process.stdin)).split("\n").slice(0, -1);
  const messages = lines.map((line) => {
    const [timestamp, key, value] = line.split("\t");
    return { timestamp: Number(timestamp), key, value, headers: { source: "weather" } };
  });
  for (let at = 0; at < messages.length; at += 100) {
    await producer.send({ topic, messages: messages.slice(at, at + 100) });
  }
  await producer.disconnect();
}

async function member() {
  const consumer = await newConsumer();
  let held = [];
  consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
    announce("revoked", held);
    held = payload.memberAssignment[topic] ?? [];
    announce("assigned", held);
  });
  await consumer.run({
    eachMessage: async ({ partition, message: { offset, timestamp, key, value, headers } }) => {
      const spelt = Object.entries(headers).map((header) => header.join("="));
      console.log([partition, offset, timestamp, key, value, spelt].join("\t"));
    },
  });
  await text(process.stdin);
  await consumer.disconnect();
}

async function copy() {
  const producer = await newProducer({ transactionalId: options.group });
  const consumer = await newConsumer();
  const inbox = new EventEmitter();
  const arrivals = on(inbox, "message");
  await consumer.run({
    autoCommit: false,
    eachMessage: async ({ message }) => inbox.emit("message", message),
  });
  for (const ending of options.endings.split(",")) {
    const read = [];
    while (read.length < Number(options.count)) {
      read.push(...(await arrivals.next()).value);
    }
    const transaction = await producer.transaction();
    const messages = read.map(({ key, value }) => ({ key, value: `${ending} ${value}` }));
    await transaction.send({ topic: options.to, messages });
    const partitions = [{ partition: 0, offset: String(Number(read.at(-1).offset) + 1) }];
    await transaction.sendOffsets({
      consumerGroupId: options.group,
      topics: [{ topic, partitions }],
    });
    await (ending === "commit" ? transaction.commit() : transaction.abort());
  }
  await consumer.disconnect();
  await producer.disconnect();
}

({ produce, member, copy })[command]();
