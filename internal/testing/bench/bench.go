// Package bench measures code against a baseline in the same run.
package bench

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"
	"time"
)

type cost struct{ seconds, allocations, bytes float64 }

// measure runs f as often as more says, and returns the mean cost.
func measure(f func(), more func() bool) cost {
	runtime.GC()
	f() // warms caches and pools
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	began := time.Now()
	runs := 0.0
	for ; more(); runs++ {
		f()
	}
	elapsed := time.Since(began)
	runtime.ReadMemStats(&after)
	return cost{elapsed.Seconds() / runs, float64(after.Mallocs-before.Mallocs) / runs, float64(after.TotalAlloc-before.TotalAlloc) / runs}
}

// Against benchmarks subject, and reports it as ratios to baseline.
func Against(b *testing.B, baseline, subject func()) {
	b.ReportAllocs()
	runs := 0
	deadline := time.Now().Add(time.Second)
	theirs := measure(baseline, func() bool { runs++; return runs <= 3 || time.Now().Before(deadline) })
	ours := measure(subject, b.Loop)
	b.ReportMetric(theirs.seconds/ours.seconds, "x-speed")
	b.ReportMetric(100*ours.allocations/theirs.allocations, "%-allocs")
	b.ReportMetric(100*ours.bytes/theirs.bytes, "%-bytes")
}

// Post returns a function that posts body to the handler, and drops the reply.
func Post(b *testing.B, handler http.Handler, path string, body []byte) func() {
	return func() {
		w := &httptest.ResponseRecorder{Code: http.StatusOK} // without a Body it keeps nothing
		req := httptest.NewRequestWithContext(b.Context(), http.MethodPost, path, bytes.NewReader(body))
		req.Header.Set("Content-Type", "application/json")
		handler.ServeHTTP(w, req)
		if w.Code != http.StatusOK {
			b.Fatalf("status %d", w.Code)
		}
	}
}
