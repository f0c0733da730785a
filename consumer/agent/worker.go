package agent

import (
	"encoding/binary"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"time"
)

const workerVariable = "KUBEMOOR_CONSUMER_WORKER"

// IsWorker reports whether an agent started this process to serve a request.
func IsWorker() bool { return os.Getenv(workerVariable) != "" }

// Work serves the request of this process, which should end when it returns: at
// the request's end, or when the agent has gone.
func Work() {
	signal.Ignore(os.Interrupt) // a terminal sends it to all, and the agent ends its workers in order
	preferAsOOMVictim()
	var (
		current atomic.Pointer[order]
		changed = make(chan struct{}, 1)
		done    = make(chan struct{})
		finish  = sync.OnceFunc(func() { close(done) })
		memory  holder
	)
	tell := func() {
		held, own := memory.size()
		_ = binary.Write(os.Stdout, binary.LittleEndian, report{max(1, processCPU()), held, own}) // standard input tells of the agent's end
	}
	go func() {
		defer finish()
		timer := time.AfterFunc(time.Minute, finish)
		for {
			next := new(order)
			if binary.Read(os.Stdin, binary.LittleEndian, next) != nil {
				return
			}
			timer.Reset(next.Left)
			if last := current.Swap(next); last == nil || last.Amount != next.Amount {
				select {
				case changed <- struct{}{}:
				default:
				}
			}
			tell()
		}
	}()
	go func() {
		defer finish()
		<-changed
		if kind(os.Getenv(workerVariable)) == kindCPU {
			burn(current.Load, changed)
		}
		for memory.resize(func() int64 { return current.Load().Amount }) == nil {
			tell()
			<-changed
		}
	}()
	<-done
}
