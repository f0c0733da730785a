package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/registry/registrytest"
	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
	"github.com/kubemoor/kubemoor/internal/testing/samples"
	"github.com/kubemoor/kubemoor/schedext"
)

const schedulerNamespace = "kubemoor-scheduler"

// shippedScheduler is the scheduler configuration of deploy/, pointed at an extender.
func shippedScheduler(t testing.TB, address string) *schedulerv1.KubeSchedulerConfiguration {
	text, err := os.ReadFile(filepath.Join(tc.Root(), "examples/extender/deploy/scheduler.yaml"))
	require.NoError(t, err)
	config := new(schedulerv1.KubeSchedulerConfiguration)
	require.NoError(t, yaml.UnmarshalStrict(text, config))
	config.Extenders[0].URLPrefix = "http://" + address + "/scheduler"
	return config
}

// startExtender runs the extender with the arguments and account of deploy/.
func (p *placement) startExtender(t testing.TB, flags ...string) (process *tc.Process, address, kubeconfig string) {
	p.Install(t, "extender/deploy")
	p.schedulerName = "kubemoor"
	address = tc.FreeAddress(t)
	kubeconfig = p.KubeconfigFor(t, schedulerNamespace, "kubemoor-scheduler")
	health := tc.FreeAddress(t)
	args := append(p.ShippedArgs(t, schedulerNamespace, "kubemoor-scheduler", "extender"),
		"--listen="+address, "--http-listen="+health, "--kubeconfig="+kubeconfig)
	process = tc.Run(t, tc.Binary(t, "extender"), append(append(args, p.registryFlags()...), flags...)...)
	process.WaitForURL(t, "http://"+health+"/readyz")
	return process, address, kubeconfig
}

func TestExtenderUnderTheRealScheduler(t *testing.T) {
	p := newPlacement(t)
	extender, address, kubeconfig := p.startExtender(t, "--registry-timeout=6s", "--retry-timeout=6s")

	t.Run("images are resolved before any scheduler asks", func(t *testing.T) {
		p.AddPods(t, p.pod("early", p.hanging.Image("early/bird:1")))
		tc.Eventually(t, func(c *assert.CollectT) {
			assert.Contains(c, p.hanging.TakeRequests(), "GET /v2/early/bird/manifests/1")
		})
	})
	for _, namesOnly := range []bool{true, false} {
		t.Run(fmt.Sprint("nodeCacheCapable=", namesOnly), func(t *testing.T) {
			config := shippedScheduler(t, address)
			config.Extenders[0].NodeCacheCapable = namesOnly
			scheduler := p.StartScheduler(t, kubeconfig, config, p.ShippedArgs(t, schedulerNamespace, "kubemoor-scheduler", "kube-scheduler")...)
			p.run(t)
			assert.NotContains(t, scheduler.Log(), "forbidden")
			scheduler.Stop() // which gives up the lease
		})
	}
	page, err := tc.Get(t.Context(), http.DefaultClient, "http://"+address+"/metrics")
	require.NoError(t, err)
	assert.Contains(t, page, `kubemoor_extender_request_seconds_count{result="ok",route="preemption"}`)
	assert.NotContains(t, extender.Log(), "forbidden")
	assert.Zero(t, extender.Stop())
}

func TestExtenderWithoutACluster(t *testing.T) {
	registry := registrytest.Start(registrytest.Options{Bearer: true})
	defer registry.Close()
	files := tc.NewTLS(t)
	address := tc.FreeAddress(t)
	extender := tc.Run(t, tc.Binary(t, "extender"), append(files.Flags(), "--client-ca-file="+files.CAFile,
		"--listen="+address, "--insecure-registry="+registry.Host, "--log-format=json", "--patience=1m")...)
	extender.WaitForLog(t, `"msg":"listening"`)
	assert.Contains(t, extender.Log(), "no cluster")
	pod := archtest.Pod("web", tc.Push(t, registry.Pusher, "shop/web:1", "linux/arm64"))
	filter := func(pod *v1.Pod, certificates ...tls.Certificate) ([]schedext.Verdict, error) {
		client, err := schedext.NewClient("https://"+address+"/scheduler/", schedext.ClientOptions{
			FilterVerb: "predicates/filter_graviton2", Transport: files.Client(certificates...).Transport, Timeout: tc.Timeout,
		})
		require.NoError(t, err)
		return client.Filter(t.Context(), pod, samples.MixedNodes(2))
	}

	_, err := tc.Get(t.Context(), files.Client(), "https://"+address+"/readyz")
	require.NoError(t, err, "probes need no client certificate")
	_, err = filter(pod)
	require.ErrorContains(t, err, "401")
	certificate := files.Rotate(t)
	verdicts, err := filter(pod, certificate)
	require.NoError(t, err)
	assert.Equal(t, []bool{false, true}, []bool{verdicts[0].Passed(), verdicts[1].Passed()})
	extender.WaitForLog(t, "reloaded the TLS files")

	// A request in flight at SIGTERM is finished.
	release := make(chan struct{})
	status := make(chan int)
	registry.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		registry.SetFault(nil)
		go func() { status <- extender.Stop() }()
		registrytest.Until(release)(w, r, next)
	})
	go func() {
		defer close(release)
		assert.Eventually(t, func() bool {
			_, err := tc.Get(t.Context(), files.Client(), "https://"+address+"/healthz")
			return err != nil
		}, tc.Timeout, 10*time.Millisecond)
	}()
	verdicts, err = filter(archtest.Pod("late", tc.Push(t, registry.Pusher, "shop/late:1", "linux/amd64")), certificate)
	require.NoError(t, err)
	assert.False(t, verdicts[1].Passed())
	assert.Zero(t, <-status)
}

// BenchmarkSchedulerThroughput times the real scheduler on waiting pods with the
// shipped configuration, with an extender that does nothing, and with none. The
// scheduler's default limit is 50 API requests a second.
func BenchmarkSchedulerThroughput(b *testing.B) {
	for _, c := range []struct{ nodes, qps, pods int }{{500, 50, 500}, {100, 5000, 1000}, {500, 5000, 1000}} {
		b.Run(fmt.Sprintf("nodes=%d/qps=%d", c.nodes, c.qps), func(b *testing.B) {
			p := newPlacement(b)
			p.AddNodes(b, samples.MixedNodes(c.nodes)...)
			_, address, kubeconfig := p.startExtender(b, "--cache-ttl=1h")
			var with, idle, without time.Duration
			shipped := shippedScheduler(b, address)
			shipped.ClientConnection.QPS = float32(c.qps)
			shipped.ClientConnection.Burst = int32(2 * c.qps)
			doNothing := shipped.DeepCopy()
			none := shipped.DeepCopy()
			doNothing.Extenders[0].FilterVerb = "predicates/always_true"
			doNothing.Extenders[0].PrioritizeVerb = "priorities/zero_score"
			none.Extenders = nil
			for b.Loop() {
				// There and back, since the API server slows as its history grows.
				with += p.timeScheduling(b, kubeconfig, shipped, c.pods)
				idle += p.timeScheduling(b, kubeconfig, doNothing, c.pods)
				without += p.timeScheduling(b, kubeconfig, none, c.pods)
				without += p.timeScheduling(b, kubeconfig, none, c.pods)
				idle += p.timeScheduling(b, kubeconfig, doNothing, c.pods)
				with += p.timeScheduling(b, kubeconfig, shipped, c.pods)
			}
			b.ReportMetric(float64(2*c.pods*b.N)/with.Seconds(), "pods/s")
			b.ReportMetric(100*without.Seconds()/with.Seconds(), "%-of-none")
			b.ReportMetric(100*idle.Seconds()/with.Seconds(), "%-of-idle-extender")
		})
	}
}

// timeScheduling creates pods, starts a scheduler, and measures from the first binding to the last.
func (p *placement) timeScheduling(b *testing.B, kubeconfig string, config *schedulerv1.KubeSchedulerConfiguration, count int) time.Duration {
	p.AddPods(b, p.workload(count)...)
	defer p.DeletePods(b, metav1.NamespaceDefault)
	bound, err := p.Client.CoreV1().Pods(metav1.NamespaceDefault).Watch(b.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName!="})
	require.NoError(b, err)
	defer bound.Stop()
	took := make(chan time.Duration)
	go func() {
		<-bound.ResultChan()
		began := time.Now()
		for range count - 1 {
			_, open := <-bound.ResultChan()
			assert.True(b, open, "the watch ended early")
		}
		took <- time.Since(began)
	}()
	defer p.StartScheduler(b, kubeconfig, config).Stop()
	return <-took
}

func (p *placement) workload(count int) []*v1.Pod {
	pods := make([]*v1.Pod, count)
	for i := range pods {
		pods[i] = withCPU(samples.Pod(fmt.Sprint("pod-", i), []string{p.multi, p.amd}[i%2]), "10m")
		pods[i].Spec.SchedulerName = p.schedulerName
	}
	return pods
}
