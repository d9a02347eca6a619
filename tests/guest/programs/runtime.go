// Goroutines, preemption, the collector and the poller. Prints nothing that differs between runs.
package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"time"
)

func goroutines() {
	results := make(chan int)
	for n := 0; n < 1000; n++ {
		go func(n int) { results <- len(make([]byte, 20000+n)) }(n)
	}
	sum := 0
	for n := 0; n < 1000; n++ {
		sum += <-results
	}
	fmt.Println(sum)
}

// The collector can stop a loop that makes no call only by sending its thread a signal.
func preemption() {
	var stop int32
	go func() {
		for atomic.LoadInt32(&stop) == 0 {
		}
	}()
	time.Sleep(10 * time.Millisecond)
	runtime.GC()
	atomic.StoreInt32(&stop, 1)
}

func fault() {
	defer func() { fmt.Println(recover()) }()
	var absent *int
	fmt.Println(*absent)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func loopback() {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() {
		peer := must(listener.Accept())
		must(peer.Write(make([]byte, 3<<20)))
		peer.Close()
	}()
	fmt.Println(io.Copy(io.Discard, must(net.Dial("tcp", listener.Addr().String()))))
}

func dial(endpoint string) {
	_, err := net.Dial("tcp", endpoint)
	fmt.Println("dialled:", err)
}

func main() {
	if len(os.Args) > 1 {
		dial(os.Args[1])
		return
	}
	goroutines()
	preemption()
	fault()
	loopback()
	output, err := exec.Command("sh", "-c", "echo child; exit 2").Output()
	fmt.Println(string(output), err)
	os.Exit(5)
}
