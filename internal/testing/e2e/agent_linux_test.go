package e2e

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/internal/testing/e2e/proctree"
	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
)

type runningAgent struct {
	*tc.Process
	url string
}

func startAgent(t testing.TB) runningAgent {
	address := tc.FreeAddress(t)
	a := runningAgent{tc.Run(t, tc.ReleaseBinary(t, "consumer"), "--listen="+address), "http://" + address}
	a.WaitForURL(t, a.url+"/readyz")
	return a
}

func (a runningAgent) post(t testing.TB, format string, args ...any) {
	resp, err := http.Post(a.url+fmt.Sprintf(format, args...), "", nil)
	require.NoError(t, err)
	body, _ := io.ReadAll(resp.Body)
	require.NoError(t, resp.Body.Close())
	require.Equal(t, http.StatusOK, resp.StatusCode, string(body))
}

func mebibytes(pid int) float64 { return float64(proctree.Memory(pid)) / (1 << 20) }

func waitForMemory(t testing.TB, pid int, want, tolerance float64) {
	t.Helper()
	tc.Eventually(t, func(c *assert.CollectT) { assert.InDelta(c, want, mebibytes(pid), tolerance) })
}

func TestTheAgentsProcesses(t *testing.T) {
	t.Run("the whole tree holds what was asked, and gives it back", func(t *testing.T) {
		a := startAgent(t)
		a.post(t, "/ConsumeMem?megabytes=120&durationSec=600&id=a")
		a.post(t, "/ConsumeMem?megabytes=80&durationSec=600&id=b")
		a.post(t, "/ConsumeCPU?millicores=10&durationSec=600")
		assert.Len(t, proctree.PIDs(a.PID()), 4)
		waitForMemory(t, a.PID(), 200, 1)
		a.post(t, "/Update?id=a&memory=20Mi")
		waitForMemory(t, a.PID(), 100, 1)
		a.post(t, "/Stop")
		assert.Len(t, proctree.PIDs(a.PID()), 1)
	})
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "terminated": syscall.SIGTERM, "frozen": syscall.SIGSTOP} {
		t.Run("workers end when the agent is "+name, func(t *testing.T) {
			a := startAgent(t)
			duration := "10m"
			if signal == syscall.SIGSTOP {
				duration = "2s"
			}
			a.post(t, "/ConsumeMem?megabytes=32&duration=%s", duration)
			waitForMemory(t, a.PID(), 32, 2)
			worker := proctree.PIDs(a.PID())[1]
			require.NoError(t, syscall.Kill(a.PID(), signal))
			tc.Poll(t, func() bool { return !proctree.Alive(worker) })
		})
	}
	t.Run("it is consume-cpu and stress too, with the arguments of metrics-server's tests", func(t *testing.T) {
		link := func(name string) string {
			path := filepath.Join(t.TempDir(), name)
			require.NoError(t, os.Symlink(tc.ReleaseBinary(t, "consumer"), path))
			return path
		}
		memory := tc.Run(t, link("stress"), "-m", "1", "--vm-bytes", "50M", "--vm-hang", "0", "-t", "600")
		waitForMemory(t, memory.PID(), 50, 1)
		assert.Zero(t, memory.Stop())

		cpu := tc.Run(t, link("consume-cpu"), "--duration-sec=600", "--millicores=50")
		tc.Eventually(t, func(c *assert.CollectT) { assert.InDelta(c, 50, proctree.Millicores(cpu.PID(), 2*time.Second), 10) })
		assert.Zero(t, cpu.Stop())
		assert.Zero(t, tc.Exec(t, "", link("consume-cpu"), "-millicores", "50", "-duration-sec=1").Status, "an init container must end")
	})
	t.Run("300 bumps, as Kubernetes' autoscaling tests send them", func(t *testing.T) {
		a := startAgent(t)
		for range 300 {
			a.post(t, "/BumpMetric?metric=QPS&delta=10&durationSec=600")
		}
		assert.InDelta(t, 3000, metric(t, a.url, "QPS"), 0)
	})
	t.Run("it links no client-go", func(t *testing.T) {
		assert.NotContains(t, tc.Output(t, "", "go", "list", "-C", tc.Root(), "-deps", "./examples/consumer"), "client-go")
	})
}

// The benchmarks measure over a span that starts once the load has settled.
const settle, span = 1500 * time.Millisecond, 10 * time.Second

func stressNG(b *testing.B, args string, measure func(pid int) float64) float64 {
	p := tc.Run(b, tc.Program(b, "stress-ng"), strings.Fields(args+" --timeout=60s --temp-path="+b.TempDir())...)
	defer p.Stop()
	return measure(p.PID())
}

func BenchmarkConsumerCPU(b *testing.B) {
	measure := func(pid int) float64 {
		<-time.After(settle)
		return proctree.Millicores(pid, span)
	}
	for _, load := range []struct{ requests, each int }{{1, 20}, {1, 100}, {1, 250}, {1, 1000}, {1, 1500}, {25, 20}} {
		b.Run(fmt.Sprintf("%dx%dm", load.requests, load.each), func(b *testing.B) {
			a := startAgent(b)
			for b.Loop() {
				for range load.requests {
					a.post(b, "/ConsumeCPU?millicores=%d&durationSec=60", load.each)
				}
				b.ReportMetric(measure(a.PID()), "millicores")
				a.post(b, "/Stop")
				cores := (load.each + 999) / 1000
				b.ReportMetric(stressNG(b, fmt.Sprintf("--cpu=%d --cpu-load=%d", load.requests*cores, load.each/cores/10), measure), "stress-ng-millicores")
			}
		})
	}
}

// BenchmarkConsumerMemory reports the worst of 20 samples, and how long after its end a load has gone.
func BenchmarkConsumerMemory(b *testing.B) {
	for _, asked := range []float64{64, 200, 512, 2048} {
		b.Run(fmt.Sprint(asked, "Mi"), func(b *testing.B) {
			measure := func(pid int) float64 {
				tc.Poll(b, func() bool { return mebibytes(pid) > asked*0.95 })
				<-time.After(settle)
				worst := asked
				for range 20 {
					if now := mebibytes(pid); math.Abs(now-asked) > math.Abs(worst-asked) {
						worst = now
					}
					<-time.After(100 * time.Millisecond)
				}
				return worst
			}
			a := startAgent(b)
			for b.Loop() {
				a.post(b, "/ConsumeMem?megabytes=%g&durationSec=60&id=a", asked)
				b.ReportMetric(measure(a.PID()), "MiB")
				end := time.Now().Add(time.Second)
				a.post(b, "/Update?id=a&duration=1s")
				tc.Eventually(b, func(c *assert.CollectT) { assert.Len(c, proctree.PIDs(a.PID()), 1) })
				b.ReportMetric(float64(time.Since(end).Milliseconds()), "ms-to-idle")
				b.ReportMetric(proctree.Millicores(a.PID(), time.Second), "idle-millicores")
				b.ReportMetric(mebibytes(a.PID()), "idle-MiB")
				b.ReportMetric(stressNG(b, fmt.Sprintf("--vm=1 --vm-bytes=%gM --vm-keep --vm-populate", asked), measure), "stress-ng-MiB")
			}
		})
	}
}
