package credentials

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
)

// memo remembers keyrings for a while, and fetches each once for all who wait.
type memo struct {
	timeout time.Duration
	entries *lru.Cache[string, fetched]
	flights singleflight.Group
}

type fetched struct {
	keyring keyring
	err     error
	expires time.Time
}

func newMemo(timeout time.Duration) *memo {
	entries, _ := lru.New[string, fetched](2048) // it fails only for a size below one
	return &memo{timeout: timeout, entries: entries}
}

func (m *memo) fresh(key string) (fetched, bool) {
	f, ok := m.entries.Get(key)
	return f, ok && time.Now().Before(f.expires)
}

// get returns a fresh entry, or fetches one. The fetch is given the last one, and
// outlives ctx by at most the memo's timeout.
func (m *memo) get(ctx context.Context, key string, fetch func(ctx context.Context, last fetched) fetched) (keyring, error) {
	last, ok := m.fresh(key)
	if ok {
		return last.keyring, last.err
	}
	result := m.flights.DoChan(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), m.timeout)
		defer cancel()
		f := fetch(ctx, last)
		m.entries.Add(key, f)
		return f, nil
	})
	select {
	case r := <-result:
		f := r.Val.(fetched)
		return f.keyring, f.err
	case <-ctx.Done():
		if !last.expires.IsZero() {
			return last.keyring, last.err
		}
		return nil, ctx.Err()
	}
}
