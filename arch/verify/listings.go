package verify

import (
	"context"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// maxRememberedBytes bounds the listings that outlive their verification.
const maxRememberedBytes = 16 << 20

// listings remembers what layers hold, and lets one verification at a time read a layer.
type listings struct {
	mu      sync.Mutex
	known   *simplelru.LRU[string, *listing]
	weight  int
	reading map[string]chan struct{}
}

func newListings() *listings {
	l := &listings{reading: map[string]chan struct{}{}}
	l.known, _ = simplelru.NewLRU(math.MaxInt, func(_ string, old *listing) { l.weight -= old.weight + entryBytes }) // the size is valid
	return l
}

// claim returns a listing that is enough for the caller. If there is none it returns nil,
// and the caller must read the layer and call release. Others wait for that.
func (l *listings) claim(ctx context.Context, key string, isEnough func(*listing) bool) (*listing, error) {
	for {
		l.mu.Lock()
		known, ok := l.known.Get(key)
		if ok && isEnough(known) {
			l.mu.Unlock()
			return known, nil
		}
		released, busy := l.reading[key]
		if !busy {
			l.reading[key] = make(chan struct{})
			l.mu.Unlock()
			return nil, nil
		}
		l.mu.Unlock()
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// release takes what was read, which must not change afterwards, or nil after a failure.
func (l *listings) release(key string, read *listing) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.reading[key])
	delete(l.reading, key)
	if read == nil {
		return
	}
	l.known.Remove(key)
	l.known.Add(key, read)
	l.weight += read.weight + entryBytes
	for l.weight > maxRememberedBytes {
		l.known.RemoveOldest()
	}
}
