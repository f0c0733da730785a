package agent

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/kubemoor/kubemoor/internal/serving/httpbody"
)

type kind string

const (
	kindCPU    kind = "cpu"
	kindMemory kind = "memory"
	kindMetric kind = "metric"
)

const (
	mebibyte = 1 << 20
	// workerCost and agentCost are generous figures for what the processes need themselves.
	workerCost, agentCost = 3 * mebibyte, 10 * mebibyte
	// headroom stays free below a memory limit, for a worker that is just starting.
	headroom = 4 * mebibyte
	// keepDead is how long past its end a request whose worker died stays in the status.
	keepDead = time.Minute
)

// request is one load. Its amount is in millicores or bytes.
type request struct {
	id       string
	kind     kind
	amount   int64
	metric   string
	delta    float64
	deadline time.Time

	// serial orders the bumps.
	serial uint64
	timer  *time.Timer
	worker *worker
	// died says why the worker ended early.
	died string
}

func (a *Agent) find(id string) *request {
	if i := slices.IndexFunc(a.requests, func(r *request) bool { return r.id == id }); i >= 0 {
		return a.requests[i]
	}
	return a.bumps.byID[id]
}

func (a *Agent) total(of kind) (sum int64) {
	for _, r := range a.requests {
		if r.kind == of && r.died == "" {
			sum += r.amount
		}
	}
	return sum
}

// put starts a request or, if its id is in use, replaces that one without a gap.
func (a *Agent) put(next request) (*request, error) {
	if a.closed {
		return nil, httpbody.Errorf(http.StatusServiceUnavailable, "the agent is shutting down")
	}
	r := a.find(next.id)
	if r != nil && r.kind != next.kind {
		return nil, httpbody.Errorf(http.StatusConflict, "id %q belongs to a %s request", r.id, r.kind)
	}
	if err := a.admit(next, r); err != nil {
		return nil, err
	}
	next.died = ""
	if r != nil {
		next.worker = r.worker
		next.timer = r.timer
		next.serial = r.serial
	}
	if next.worker == nil && next.kind != kindMetric {
		worker, err := a.startWorker(next.kind)
		if err != nil {
			return nil, httpbody.Errorf(http.StatusServiceUnavailable, "starting a worker: %v", err)
		}
		next.worker = worker
	}
	isNew := r == nil
	if isNew {
		r = new(request)
		next.id = cmp.Or(next.id, strings.ToLower(rand.Text()[:12]))
		next.timer = time.AfterFunc(time.Hour, func() { a.expire(r) })
	}
	next.timer.Reset(time.Until(next.deadline))
	if next.kind == kindMetric {
		a.bumps.put(r, next)
		return r, nil
	}
	*r = next
	if isNew {
		a.requests = append(a.requests, r)
	}
	a.steer(false)
	return r, nil
}

// admit checks the caps as they would stand with next in the place of old.
func (a *Agent) admit(next request, old *request) error {
	if next.kind == kindMetric {
		if old == nil && len(a.bumps.byID) >= a.opts.MaxBumps {
			return httpbody.Errorf(http.StatusTooManyRequests, "%d bumps are running, which is the cap", a.opts.MaxBumps)
		}
		return nil
	}
	totals := map[kind]int64{}
	count := map[kind]int{}
	for _, r := range append(slices.Clone(a.requests), &next) {
		if r != old && r.died == "" {
			totals[r.kind] += r.amount
			count[r.kind]++
		}
	}
	workers := count[kindCPU] + count[kindMemory]
	switch {
	case workers > a.opts.MaxRequests:
		return httpbody.Errorf(http.StatusTooManyRequests, "%d requests are running, which is the cap", a.opts.MaxRequests)
	case totals[kindCPU] > a.opts.MaxMillicores:
		return httpbody.Errorf(http.StatusBadRequest, "cpu would total %d millicores, past the cap of %d", totals[kindCPU], a.opts.MaxMillicores)
	case totals[kindMemory] > a.opts.MaxBytes:
		return httpbody.Errorf(http.StatusBadRequest, "memory would total %g megabytes, past the cap of %g", mebibytes(totals[kindMemory]), mebibytes(a.opts.MaxBytes))
	}
	needsWorker := old == nil || old.died != ""
	grows := needsWorker || (next.kind == kindMemory && next.amount > old.amount)
	if !grows || a.opts.AllowOOM {
		return nil
	}
	need := max(totals[kindMemory]+headroom, agentCost+int64(workers)*workerCost)
	if limit := a.cgroup.memoryLimit(); limit > 0 && need > limit {
		return httpbody.Errorf(http.StatusBadRequest, "%g megabytes of memory in %d workers need %g, past the memory limit of %g; see --allow-oom",
			mebibytes(totals[kindMemory]), workers, mebibytes(need), mebibytes(limit))
	}
	return nil
}

func (a *Agent) expire(r *request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	end := r.deadline
	if r.died != "" {
		end = end.Add(keepDead)
	}
	if a.find(r.id) != r {
		return // it was stopped meanwhile
	}
	if left := time.Until(end); left > 0 {
		r.timer.Reset(left)
		return
	}
	a.remove(r)
}

func (a *Agent) remove(r *request) {
	r.timer.Stop()
	if r.kind == kindMetric {
		a.bumps.remove(r)
		return
	}
	a.requests = slices.DeleteFunc(a.requests, func(other *request) bool { return other == r })
	if r.worker != nil {
		r.worker.kill()
	}
}

// stop ends one request, or all for "", and returns once their memory is free.
func (a *Agent) stop(id string) (stopped int, err error) {
	var ending []*worker
	a.mu.Lock()
	var chosen []*request
	if id == "" {
		chosen = slices.Concat(a.requests, a.bumps.inOrder())
	} else if r := a.find(id); r != nil {
		chosen = []*request{r}
	}
	for _, r := range chosen {
		a.remove(r)
		stopped++
		if r.worker != nil {
			ending = append(ending, r.worker)
		}
	}
	a.mu.Unlock()
	if id != "" && stopped == 0 {
		return 0, errNoSuchID(id)
	}
	for _, w := range ending {
		<-w.reaped
	}
	return stopped, nil
}

func errNoSuchID(id string) error {
	return httpbody.Errorf(http.StatusNotFound, "no request has the id %q", id)
}

// reap accounts for a process that has ended, by plan or not.
func (a *Agent) reap(w *worker, how string, cpu time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.workers, w)
	a.reapedCPU += cpu
	for _, r := range slices.Clone(a.requests) {
		if r.worker != w {
			continue
		}
		r.worker = nil
		if time.Now().After(r.deadline) {
			a.remove(r)
			continue
		}
		r.died = how
		a.opts.Logger.Warn("a worker died", "id", r.id, "how", how)
	}
	dead := slices.DeleteFunc(slices.Clone(a.requests), func(r *request) bool { return r.died == "" })
	if len(dead) > a.opts.MaxRequests {
		a.remove(dead[0])
	}
	a.poke()
}
