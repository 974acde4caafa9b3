package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func franzOptions(a arguments, more ...kgo.Opt) []kgo.Opt {
	logger := kgo.BasicLogger(os.Stderr, kgo.LogLevelWarn, nil)
	return append(more, kgo.SeedBrokers(a.brokers...), kgo.WithLogger(logger))
}

func franzGroupOptions(a arguments, more ...kgo.Opt) []kgo.Opt {
	return append(franzOptions(a, more...),
		kgo.ConsumerGroup(a.group),
		kgo.ConsumeTopics(a.topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(100*time.Millisecond),
		kgo.HeartbeatInterval(200*time.Millisecond))
}

func franzProduce(a arguments) {
	client := must(kgo.NewClient(franzOptions(a)...))
	defer client.Close()
	headers := []kgo.RecordHeader{{Key: "source", Value: []byte("weather")}}
	var records []*kgo.Record
	for _, r := range rows() {
		records = append(records, &kgo.Record{
			Topic: a.topic, Timestamp: r.time, Key: r.key, Value: r.value, Headers: headers})
	}
	check(client.ProduceSync(context.Background(), records...).FirstErr())
}

func franzMember(a arguments) {
	announcer := func(event string) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, moved map[string][]int32) {
			announce(event, moved[a.topic])
		}
	}
	client := must(kgo.NewClient(franzGroupOptions(a,
		kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(announcer("assigned")),
		kgo.OnPartitionsRevoked(announcer("revoked")))...))
	defer client.Close()
	wanted := whileInputIsOpen()
	for {
		fetches := client.PollFetches(wanted)
		if wanted.Err() != nil {
			return
		}
		check(fetches.Err())
		for _, r := range fetches.Records() {
			var headers []string
			for _, header := range r.Headers {
				headers = append(headers, header.Key+"="+string(header.Value))
			}
			printRecord(r.Partition, r.Offset, row{r.Timestamp, r.Key, r.Value}, headers)
		}
		check(client.CommitUncommittedOffsets(context.Background()))
	}
}

// franz-go sends no offsets in a transaction that it is told to abort.
func franzCopy(a arguments) {
	ctx := context.Background()
	options := franzGroupOptions(a, kgo.TransactionalID(a.group))
	session := must(kgo.NewGroupTransactSession(options...))
	defer session.Close()
	for _, ending := range a.endings {
		check(session.Begin())
		var copies []*kgo.Record
		for len(copies) < a.count {
			fetches := session.PollRecords(ctx, a.count-len(copies))
			check(fetches.Err())
			for _, r := range fetches.Records() {
				value := append([]byte(ending+" "), r.Value...)
				copies = append(copies, &kgo.Record{Topic: a.to, Key: r.Key, Value: value})
			}
		}
		check(session.ProduceSync(ctx, copies...).FirstErr())
		commit := ending == "commit"
		if must(session.End(ctx, kgo.TransactionEndTry(commit))) != commit {
			log.Panicf("the transaction did not %s", ending)
		}
	}
}
