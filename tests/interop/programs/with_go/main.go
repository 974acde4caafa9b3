// franz-go and sarama behind the command line that test_more_clients.py describes. The first
// argument names the client.
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"strings"
	"time"
)

type arguments struct {
	brokers          []string
	topic, group, to string
	count            int
	endings          []string
}

type row struct {
	time       time.Time
	key, value []byte
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func rows() (all []row) {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		fields := strings.Split(lines.Text(), "\t")
		at := time.UnixMilli(must(strconv.ParseInt(fields[0], 10, 64)))
		all = append(all, row{at, []byte(fields[1]), []byte(fields[2])})
	}
	check(lines.Err())
	return all
}

func printRecord(partition int32, offset int64, r row, headers []string) {
	fmt.Printf("%d\t%d\t%d\t%s\t%s\t%s\n", partition, offset, r.time.UnixMilli(), r.key, r.value,
		strings.Join(headers, ","))
}

func announce(event string, partitions []int32) {
	for _, partition := range partitions {
		event += fmt.Sprintf(" [%d]", partition)
	}
	fmt.Fprintln(os.Stderr, "rebalanced: "+event)
}

func whileInputIsOpen() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		must(io.Copy(io.Discard, os.Stdin))
		cancel()
	}()
	return ctx
}

func main() {
	options := map[string]string{"count": "0"}
	for _, word := range os.Args[5:] {
		name, value, _ := strings.Cut(word, "=")
		options[name] = value
	}
	commands := map[string]func(arguments){
		"franz-go produce": franzProduce,
		"franz-go member":  franzMember,
		"franz-go copy":    franzCopy,
		"sarama produce":   saramaProduce,
		"sarama member":    saramaMember,
		"sarama copy":      saramaCopy,
	}
	commands[os.Args[1]+" "+os.Args[2]](arguments{
		brokers: strings.Split(os.Args[3], ","),
		topic:   os.Args[4],
		group:   options["group"],
		to:      options["to"],
		count:   must(strconv.Atoi(options["count"])),
		endings: strings.Split(options["endings"], ","),
	})
}
