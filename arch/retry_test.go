package arch_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/arch"
)

func retrying(image string) arch.Request {
	return arch.Request{Image: image, Patience: time.Second, RetryFor: 30 * time.Second}
}

func (f cacheFixture) failingFor(image string) time.Duration {
	f.Helper()
	_, err := f.Resolve(f.Context(), retrying(image))
	require.True(f, arch.Temporary(err), "%v", err)
	return arch.FailingFor(err)
}

func TestACacheWaitsOutTrouble(t *testing.T) {
	cacheTest(t, "a cached failure is tried again with back-off", func(f cacheFixture) {
		f.images.Fail(arch.ErrUnavailable)
		for range 2000 {
			f.failingFor("amd")
			time.Sleep(10 * time.Millisecond)
		}
		assert.InDelta(f, 15, f.images.Calls(), 5, "in 20 seconds")
		f.images.Fail(nil)
		time.Sleep(3 * time.Second)
		f.expectError(retrying("amd"), nil)
	})
	cacheTest(t, "a failing registry is probed while nobody asks, and its end is noticed", func(f cacheFixture) {
		f.images.Fail(arch.ErrUnavailable)
		assert.Zero(f, f.failingFor("amd"))
		time.Sleep(10 * time.Minute)
		assert.Equal(f, 10*time.Minute, f.failingFor("arm"), "a new image is part of the same outage")
		assert.Zero(f, f.failingFor("other.example/arm"))

		f.images.Fail(nil)
		time.Sleep(10 * time.Second)
		synctest.Wait()
		f.images.Fail(arch.ErrUnavailable)
		assert.Zero(f, f.failingFor("arm"), "this is a new outage")
	})
	cacheTest(t, "probing ends when a registry is no longer wanted", func(f cacheFixture) {
		f.images.Fail(arch.ErrUnavailable)
		f.failingFor("amd")
		time.Sleep(2 * time.Hour)
		calls := f.images.Calls()
		time.Sleep(2 * time.Hour)
		assert.Equal(f, calls, f.images.Calls())
		assert.Zero(f, f.failingFor("amd"))
	})
	cacheTest(t, "a new image on a hanging registry gets a short wait, and the outage's length", func(f cacheFixture) {
		f.images.Stall()
		f.failingFor("amd")
		time.Sleep(time.Minute - time.Second)
		assert.Equal(f, time.Minute+100*time.Millisecond, f.failingFor("arm"))
	})
}

func TestOneBrokenImageDoesNotMakeItsRegistryDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		images := sampleImages()
		cache, err := arch.NewCache(arch.ResolverFunc(func(ctx context.Context, req arch.Request) (arch.Resolution, error) {
			if strings.HasPrefix(req.Image, "broken") {
				return arch.Resolution{}, arch.ErrUnavailable
			}
			return images.Resolve(ctx, req)
		}), arch.CacheOptions{})
		require.NoError(t, err)
		defer cache.Close()
		f := cacheFixture{t, cache, images}
		f.expectError(retrying("amd"), nil)
		for elapsed := time.Duration(0); elapsed < time.Minute; elapsed += 5 * time.Second {
			assert.Equal(t, elapsed, f.failingFor("broken"))
			time.Sleep(5 * time.Second)
		}
		assert.Zero(t, f.failingFor("broken-too"))
	})
}

func TestRetriesOfManyImagesSpareAFailingRegistry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		images := sampleImages()
		images.Fail(arch.ErrUnavailable)
		cache, err := arch.NewCache(images, arch.CacheOptions{})
		require.NoError(t, err)
		defer cache.Close()
		for range 100 {
			for i := range 200 {
				cacheFixture{t, cache, images}.failingFor(fmt.Sprint("app:", i))
			}
			time.Sleep(100 * time.Millisecond)
		}
		assert.LessOrEqual(t, images.Calls(), 200+10*10+4, "a first try each, ten retries a second, and the probes")
	})
}

func TestRetriesUseWhatARateLimitAllows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var next time.Time
		cache, err := arch.NewCache(arch.ResolverFunc(func(context.Context, arch.Request) (arch.Resolution, error) {
			mu.Lock()
			defer mu.Unlock()
			if time.Now().Before(next) {
				return arch.Resolution{}, arch.ErrUnavailable
			}
			next = time.Now().Add(20 * time.Millisecond)
			return arch.Resolution{Platforms: []arch.Platform{arm64}}, nil
		}), arch.CacheOptions{})
		require.NoError(t, err)
		defer cache.Close()
		began := time.Now()
		var wg sync.WaitGroup
		for i := range 500 {
			wg.Go(func() {
				for time.Since(began) < 25*time.Second {
					if _, err := cache.Resolve(t.Context(), retrying(fmt.Sprint("app:", i))); err == nil {
						return
					}
					time.Sleep(time.Duration(500+i) * time.Millisecond)
				}
				t.Errorf("image %d had no answer, though 10 seconds' allowance is enough for all", i)
			})
		}
		wg.Wait()
	})
}

func TestWaitingLookUpsAreBounded(t *testing.T) {
	cacheTest(t, "by their size", func(f cacheFixture) {
		resume := f.images.Stall()
		login := []arch.Credential{{Password: strings.Repeat("x", 1<<20)}}
		for i := range 100 {
			f.expectError(arch.Request{Image: fmt.Sprint("app:", i), Credentials: login, Patience: time.Nanosecond}, arch.ErrPending)
		}
		synctest.Wait()
		assert.Equal(f, 63, f.images.Calls())
		resume()
		synctest.Wait()
		f.expectError(arch.Request{Image: "app:99", Credentials: login}, arch.ErrNotFound)
	})
}

func TestRetry(t *testing.T) {
	for name, c := range map[string]struct {
		failure     error
		endsAfter   time.Duration
		least, most time.Duration
		want        error
	}{
		"an outage that ends":      {arch.ErrUnavailable, 5 * time.Second, 5 * time.Second, 7 * time.Second, nil},
		"one that does not":        {arch.ErrUnavailable, time.Hour, 13 * time.Second, 15 * time.Second, arch.ErrUnavailable},
		"a refusal is not retried": {arch.ErrDenied, time.Hour, 0, 0, arch.ErrDenied},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				var calls atomic.Int32
				_, err := arch.Retry(arch.ResolverFunc(func(context.Context, arch.Request) (arch.Resolution, error) {
					calls.Add(1)
					if time.Since(began) < c.endsAfter {
						return arch.Resolution{}, c.failure
					}
					return arch.Resolution{Platforms: []arch.Platform{arm64}}, nil
				}), 15*time.Second).Resolve(t.Context(), arch.Request{Image: "app"})
				require.ErrorIs(t, err, c.want)
				assert.WithinRange(t, time.Now(), began.Add(c.least), began.Add(c.most))
				assert.Less(t, calls.Load(), int32(15))
			})
		})
	}
}
