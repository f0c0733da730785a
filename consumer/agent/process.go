package agent

import (
	"encoding/binary"
	"io"
	"os"
	"os/exec"
	"time"
)

// order goes to a worker's standard input. Each replaces the last.
type order struct {
	// Amount is millicores or bytes.
	Amount int64
	// Charge is all the CPU time that other processes have taken out of this one's share.
	Charge time.Duration
	Left   time.Duration
}

// report comes from a worker's standard output, after each order and each resize.
type report struct {
	CPU time.Duration
	// Held is the memory in blocks, and Own the other anonymous memory.
	Held, Own int64
}

// worker is the agent's end of a process. The agent's lock guards it.
type worker struct {
	kind    kind
	process *os.Process
	mailbox chan order
	reaped  chan struct{}

	sent     order
	deadline time.Time
	last     report
	charged  time.Duration
	// counted is set once the process is part of the overhead.
	counted, killed bool
}

func (a *Agent) startWorker(of kind) (*worker, error) {
	cmd := exec.Command(a.executable)
	cmd.Env = []string{workerVariable + "=" + string(of), "GOMAXPROCS=2", "GOGC=25"}
	orders, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	reports, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	w := &worker{kind: of, process: cmd.Process, mailbox: make(chan order, 1), reaped: make(chan struct{})}
	a.workers[w] = true
	go w.deliver(orders)
	go func() {
		defer close(w.reaped)
		a.follow(w, reports)
		_ = cmd.Wait() // the state says how it ended
		a.reap(w, cmd.ProcessState.String(), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	}()
	return w, nil
}

// send never waits for a worker, which may be frozen.
func (w *worker) send() {
	select {
	case <-w.mailbox:
	default:
	}
	w.sent.Left = time.Until(w.deadline) + grace
	w.mailbox <- w.sent
}

func (w *worker) deliver(orders io.Writer) {
	for {
		select {
		case next := <-w.mailbox:
			_ = binary.Write(orders, binary.LittleEndian, next) // fails only for a worker that is about to be reaped
		case <-w.reaped:
			return
		}
	}
}

func (a *Agent) follow(w *worker, reports io.Reader) {
	next := new(report)
	for binary.Read(reports, binary.LittleEndian, next) == nil {
		a.mu.Lock()
		before := w.settled()
		w.last = *next
		if !before && w.settled() {
			a.poke()
		}
		a.mu.Unlock()
	}
}

func (w *worker) settled() bool {
	return !w.killed && w.last.CPU > 0 && (w.kind != kindMemory || w.last.Held == w.sent.Amount)
}

func (w *worker) kill() {
	w.killed = true
	_ = w.process.Kill() // it may have ended already
}
