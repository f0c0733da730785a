package logins

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// maxMemoEntries and maxMemoBytes bound one memo. The least recently used entries make room.
	maxMemoEntries = 4096
	maxMemoBytes   = 32 << 20
	// maxFetches bounds the fetches that run or wait.
	maxFetches = 1024
)

var errTooManyFetches = fmt.Errorf("more than %d logins are being fetched", maxFetches)

// memo remembers keyrings for a while, and fetches each once for all who wait.
type memo struct {
	timeout time.Duration

	mu      sync.Mutex
	entries *simplelru.LRU[string, fetched]
	bytes   int
	flights map[string]*fetching
}

type fetched struct {
	keyring keyring
	err     error
	expires time.Time
}

func (f fetched) size() int {
	size := 0
	for _, l := range f.keyring {
		size += l.size()
	}
	return size
}

type fetching struct {
	done   chan struct{}
	result fetched
}

// fetcher is given the entry that it replaces.
type fetcher func(ctx context.Context, last fetched) fetched

func newMemo(timeout time.Duration) *memo {
	m := &memo{timeout: timeout, flights: map[string]*fetching{}}
	// It fails only for a size below one.
	m.entries, _ = simplelru.NewLRU(maxMemoEntries, func(_ string, f fetched) { m.bytes -= f.size() })
	return m
}

func (m *memo) fresh(key string) (fetched, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f, ok := m.entries.Get(key)
	return f, ok && time.Now().Before(f.expires)
}

func (m *memo) put(key string, f fetched) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries.Remove(key)
	m.entries.Add(key, f)
	m.bytes += f.size()
	for m.bytes > maxMemoBytes {
		m.entries.RemoveOldest()
	}
}

// get returns a fresh entry, or fetches one. If that cannot be waited for, an expired one stands in.
func (m *memo) get(ctx context.Context, key string, fetch fetcher) (keyring, error) {
	last, ok := m.fresh(key)
	if ok {
		return last.keyring, last.err
	}
	flight, err := m.start(ctx, key, last, fetch)
	if err == nil {
		select {
		case <-flight.done:
			return flight.result.keyring, flight.result.err
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if !last.expires.IsZero() {
		return last.keyring, last.err
	}
	return nil, err
}

// start joins or begins a fetch, which outlives ctx by at most the memo's timeout.
func (m *memo) start(ctx context.Context, key string, last fetched, fetch fetcher) (*fetching, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if flight := m.flights[key]; flight != nil {
		return flight, nil
	}
	if len(m.flights) >= maxFetches {
		return nil, errTooManyFetches
	}
	flight := &fetching{done: make(chan struct{})}
	m.flights[key] = flight
	go func() {
		defer close(flight.done)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), m.timeout)
		defer cancel()
		flight.result = fetch(ctx, last)
		m.put(key, flight.result)

		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.flights, key)
	}()
	return flight, nil
}
