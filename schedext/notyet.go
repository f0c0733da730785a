package schedext

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	v1 "k8s.io/api/core/v1"
)

// ErrNotYet says, wrapped in a [Filter]'s error, that the filter cannot judge the pod
// yet. The [Handler] then refuses every node for this attempt, and makes the scheduler
// come back. Any other error would not do: under "ignorable: true" the scheduler skips
// an extender that reports one, and places the pod unchecked.
var ErrNotYet = errors.New("not decided yet")

const (
	// kube-scheduler's default back-off between two attempts at a pod.
	firstBackOff = time.Second
	maxBackOff   = 10 * time.Second
	// idlePause slows a scheduler that comes back early, which it does only with nothing else to do.
	idlePause = 250 * time.Millisecond
	// maxPostponed bounds the pods that are remembered.
	maxPostponed = 10_000
)

// postponer refuses nodes in such a way that the scheduler soon tries the pod again.
type postponer struct {
	mu   sync.Mutex
	pods *simplelru.LRU[string, postponement]
}

type postponement struct {
	at      time.Time
	backOff time.Duration
}

func newPostponer() *postponer {
	pods, _ := simplelru.NewLRU[string, postponement](maxPostponed, nil) // it fails only for a size below one
	return &postponer{pods: pods}
}

// reason differs at each attempt. A pod that an extender refuses waits for a change in the
// cluster, and a new reason is one: the scheduler writes it into the pod's status.
func (p *postponer) reason(ctx context.Context, pod *v1.Pod, why string) string {
	if p.early(pod) {
		select {
		case <-time.After(idlePause):
		case <-ctx.Done():
		}
	}
	return fmt.Sprintf("%s (as of %s)", why, time.Now().UTC().Format("15:04:05.000"))
}

// early notes an attempt, and reports whether it came before the scheduler's back-off was over.
func (p *postponer) early(pod *v1.Pod) bool {
	key := fmt.Sprintf("%.63s/%.253s/%.36s", pod.Namespace, pod.Name, pod.UID)
	p.mu.Lock()
	defer p.mu.Unlock()
	last, _ := p.pods.Get(key)
	p.pods.Add(key, postponement{at: time.Now(), backOff: min(max(2*last.backOff, firstBackOff), maxBackOff)})
	// The scheduler rounds the end of a back-off down to a whole second.
	return time.Since(last.at) < max(last.backOff-time.Second, firstBackOff)
}
