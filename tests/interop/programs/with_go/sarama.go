package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/IBM/sarama"
)

func saramaConfig() *sarama.Config {
	sarama.Logger = log.New(os.Stderr, "", log.Lmicroseconds)
	config := sarama.NewConfig()
	config.Version = sarama.V4_0_0_0
	config.Net.MaxOpenRequests = 1
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Return.Successes = true
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval = 100 * time.Millisecond
	config.Consumer.Group.Heartbeat.Interval = 200 * time.Millisecond
	return config
}

// A handler is called for each partition that the member is given.
type handler func(sarama.ConsumerGroupSession, sarama.ConsumerGroupClaim)

func (handler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (handler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (h handler) ConsumeClaim(s sarama.ConsumerGroupSession, c sarama.ConsumerGroupClaim) error {
	announce("assigned", []int32{c.Partition()})
	h(s, c)
	announce("revoked", []int32{c.Partition()})
	return nil
}

func saramaProduce(a arguments) {
	producer := must(sarama.NewSyncProducer(a.brokers, saramaConfig()))
	headers := []sarama.RecordHeader{{Key: []byte("source"), Value: []byte("weather")}}
	var messages []*sarama.ProducerMessage
	for _, r := range rows() {
		messages = append(messages, &sarama.ProducerMessage{Topic: a.topic, Timestamp: r.time,
			Key: sarama.ByteEncoder(r.key), Value: sarama.ByteEncoder(r.value), Headers: headers})
	}
	check(producer.SendMessages(messages))
	check(producer.Close())
}

func saramaMember(a arguments) {
	group := must(sarama.NewConsumerGroup(a.brokers, a.group, saramaConfig()))
	show := func(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) {
		for m := range claim.Messages() {
			var headers []string
			for _, header := range m.Headers {
				headers = append(headers, string(header.Key)+"="+string(header.Value))
			}
			printRecord(m.Partition, m.Offset, row{m.Timestamp, m.Key, m.Value}, headers)
			session.MarkMessage(m, "")
		}
	}
	for wanted := whileInputIsOpen(); wanted.Err() == nil; {
		check(group.Consume(wanted, []string{a.topic}, handler(show)))
	}
	check(group.Close())
}

func saramaCopy(a arguments) {
	config := saramaConfig()
	config.Producer.Transaction.ID = a.group
	config.Consumer.Offsets.AutoCommit.Enable = false
	producer := must(sarama.NewSyncProducer(a.brokers, config))
	group := must(sarama.NewConsumerGroup(a.brokers, a.group, config))
	transact := func(_ sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) {
		for _, ending := range a.endings {
			check(producer.BeginTxn())
			var last *sarama.ConsumerMessage
			var copies []*sarama.ProducerMessage
			for len(copies) < a.count {
				last = <-claim.Messages()
				value := sarama.StringEncoder(ending + " " + string(last.Value))
				copies = append(copies, &sarama.ProducerMessage{
					Topic: a.to, Key: sarama.ByteEncoder(last.Key), Value: value})
			}
			check(producer.SendMessages(copies))
			check(producer.AddMessageToTxn(last, a.group, nil))
			if ending == "commit" {
				check(producer.CommitTxn())
			} else {
				check(producer.AbortTxn())
			}
		}
	}
	check(group.Consume(context.Background(), []string{a.topic}, handler(transact)))
	check(group.Close())
	check(producer.Close())
}
