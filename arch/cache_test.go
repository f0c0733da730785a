package arch_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archtest"
)

type cacheFixture struct {
	*testing.T
	*arch.Cache
	images *archtest.Resolver
}

// cacheTest runs on fake time, with a cache of three entries.
func cacheTest(t *testing.T, name string, test func(f cacheFixture)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			images := sampleImages()
			cache, err := arch.NewCache(images, arch.CacheOptions{Size: 3})
			require.NoError(t, err)
			defer cache.Close()
			test(cacheFixture{t, cache, images})
		})
	})
}

func (f cacheFixture) expect(req arch.Request, want arch.Platform, calls int) {
	f.Helper()
	res, err := f.Resolve(f.Context(), req)
	require.NoError(f, err)
	assert.Equal(f, []arch.Platform{want}, res.Platforms)
	synctest.Wait()
	assert.Equal(f, calls, f.images.Calls())
}

func (f cacheFixture) expectError(req arch.Request, want error) {
	f.Helper()
	_, err := f.Resolve(f.Context(), req)
	assert.ErrorIs(f, err, want)
}

func TestCache(t *testing.T) {
	tag := arch.Request{Image: "amd"}
	cacheTest(t, "a tag is revalidated after the TTL, and sooner when always pulled", func(f cacheFixture) {
		f.expect(tag, amd64, 1)
		f.images.Set("amd", "arm64")
		time.Sleep(5*time.Minute - 1)
		f.expect(tag, amd64, 1)
		time.Sleep(time.Nanosecond)
		f.expect(tag, arm64, 2)
		f.images.Set("amd", "amd64")
		time.Sleep(10 * time.Second)
		f.expect(tag, arm64, 2)
		f.expect(arch.Request{Image: "amd", AlwaysPull: true}, amd64, 3)
	})
	cacheTest(t, "a digest never expires", func(f cacheFixture) {
		pinned := arch.Request{Image: "app@" + f.images.Set("app", "arm64"), AlwaysPull: true}
		f.expect(pinned, arm64, 1)
		time.Sleep(1000 * time.Hour)
		f.expect(pinned, arm64, 1)
	})
	cacheTest(t, "a failure is remembered briefly", func(f cacheFixture) {
		f.expectError(arch.Request{Image: "new"}, arch.ErrNotFound)
		f.images.Set("new", "arm64")
		f.expectError(arch.Request{Image: "new"}, arch.ErrNotFound)
		time.Sleep(30 * time.Second)
		f.expect(arch.Request{Image: "new"}, arm64, 2)
	})
	cacheTest(t, "the last good answer outlasts an outage, but not a deletion", func(f cacheFixture) {
		f.expect(tag, amd64, 1)
		f.images.Fail(arch.ErrUnavailable)
		for calls := 2; calls < 5; calls++ {
			time.Sleep(time.Hour)
			f.expect(tag, amd64, calls)
			f.expect(tag, amd64, calls)
		}
		f.images.Fail(arch.ErrNotFound)
		time.Sleep(time.Hour)
		f.expect(tag, amd64, 5)
		f.expectError(tag, arch.ErrNotFound)
	})
	cacheTest(t, "a hanging revalidation costs patience once", func(f cacheFixture) {
		f.expect(tag, amd64, 1)
		f.images.Stall()
		for i, wait := range []time.Duration{time.Second, 0} {
			time.Sleep(time.Hour)
			began := time.Now()
			f.expect(arch.Request{Image: "amd", Patience: time.Second}, amd64, 2+i)
			assert.Equal(f, wait, time.Since(began))
		}
	})
	cacheTest(t, "one caller's cancellation does not fail the others, or hold up other images", func(f cacheFixture) {
		f.expect(arch.Request{Image: "arm"}, arm64, 1)
		resume := f.images.Stall()
		ctx, cancel := context.WithTimeout(f.Context(), time.Second)
		defer cancel()
		_, err := f.Resolve(ctx, tag)
		require.ErrorIs(f, err, context.DeadlineExceeded)
		f.expect(arch.Request{Image: "arm"}, arm64, 2)
		time.AfterFunc(time.Second, resume)
		f.expect(tag, amd64, 2)
	})
	cacheTest(t, "an image that timed out is never pending again, and recovers", func(f cacheFixture) {
		impatient := arch.Request{Image: "amd", Patience: time.Second}
		resume := f.images.Stall()
		f.expectError(impatient, arch.ErrPending)
		for range 3 {
			time.Sleep(time.Minute)
			f.expectError(impatient, arch.ErrUnavailable)
		}
		time.Sleep(time.Minute)
		resume()
		f.expect(impatient, amd64, 5)
	})
	cacheTest(t, "a silent registry costs the full patience once", func(f cacheFixture) {
		f.images.Stall()
		for _, c := range []struct {
			image string
			wait  time.Duration
		}{{"a.example/1", time.Second}, {"a.example/2", time.Second / 10}, {"a.example/2", 0}, {"b.example/1", time.Second}} {
			began := time.Now()
			f.expectError(arch.Request{Image: c.image, Patience: time.Second}, arch.ErrPending)
			assert.Equal(f, c.wait, time.Since(began), c.image)
		}
	})
	cacheTest(t, "it is bounded", func(f cacheFixture) {
		for _, image := range []string{"amd", "arm", "multi", "i386"} {
			f.expectError(arch.Request{Image: image}, nil)
		}
		assert.Equal(f, 3, f.Len())
		f.expect(tag, amd64, 5)
		f.expectError(arch.Request{Image: strings.Repeat("a", 2000)}, arch.ErrInvalidImage)
	})
	cacheTest(t, "answers are kept apart by credential and by pull secret", func(f cacheFixture) {
		login := arch.Credential{Username: "u", Password: "p"}
		f.images.Protect("amd", login)
		f.expectError(arch.Request{Image: "amd", Credentials: []arch.Credential{{Username: "u", Password: "wrong"}}}, arch.ErrDenied)
		f.expect(arch.Request{Image: "amd", Credentials: []arch.Credential{login}}, amd64, 2)
		f.expectError(tag, arch.ErrDenied)
		f.expect(arch.Request{Image: "arm", Namespace: "a", PullSecrets: []string{"s"}}, arm64, 4)
		f.expect(arch.Request{Image: "arm", Namespace: "b", PullSecrets: []string{"s"}}, arm64, 5)
	})
}
