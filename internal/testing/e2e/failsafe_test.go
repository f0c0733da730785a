package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/kubemoor/kubemoor/arch/admission"
	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/registry/registrytest"
	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
)

var armTaint = v1.Taint{Key: v1.LabelArchStable, Value: "arm64", Effect: v1.TaintEffectNoSchedule}

// troubled is the real registry, behind a proxy that can misbehave.
type troubled struct {
	front *registrytest.Registry
	real  registrytest.Pusher
}

func (p *placement) troubled(t testing.TB) troubled {
	r := troubled{front: registrytest.Start(registrytest.Options{}), real: p.registry}
	t.Cleanup(r.front.Close)
	r.setFault(nil)
	return r
}

func (r troubled) flag() string { return "--insecure-registry=" + r.front.Host }

func (r troubled) setFault(fault registrytest.Fault) {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.real.Host})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	r.front.SetFault(func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
		if fault == nil {
			proxy.ServeHTTP(w, req)
			return
		}
		fault(w, req, proxy)
	})
}

// push stores so many tags of one image, and returns their names behind the proxy.
func (r troubled) push(t testing.TB, repository string, tags int, platforms ...string) []string {
	tc.Push(t, r.real, repository+":first", platforms...)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+r.real.Host+"/v2/"+repository+"/manifests/first", nil)
	require.NoError(t, err)
	req.Header.Set("Accept", string(types.OCIImageIndex))
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer func() { _ = resp.Body.Close() }()
	index, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	var images []string
	for i := range tags {
		name := fmt.Sprint(repository, ":", i)
		_, err := r.real.PushManifest(t.Context(), name, types.OCIImageIndex, index)
		require.NoError(t, err)
		images = append(images, r.front.Image(name))
	}
	return images
}

func rateLimited(perSecond float32) registrytest.Fault {
	limiter := flowcontrol.NewTokenBucketRateLimiter(perSecond, 1)
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if limiter.TryAccept() {
			next.ServeHTTP(w, r)
			return
		}
		w.WriteHeader(http.StatusTooManyRequests)
	}
}

// twoPools leaves five roomy nodes of each architecture, named after it.
func (p *placement) twoPools(t testing.TB, tainted bool) {
	p.DeletePods(t, metav1.NamespaceDefault)
	p.DeleteNodes(t)
	for i := range 10 {
		architecture := []string{"amd64", "arm64"}[i%2]
		node := archtest.Node(fmt.Sprint(architecture, "-", i), architecture)
		node.Status.Allocatable[v1.ResourcePods] = resource.MustParse("1000")
		if tainted && architecture == "arm64" {
			node.Spec.Taints = []v1.Taint{armTaint}
		}
		p.AddNodes(t, node)
	}
}

func (p *placement) podsOf(prefix string, count int, images []string) []*v1.Pod {
	pods := make([]*v1.Pod, count)
	for i := range pods {
		pods[i] = p.pod(fmt.Sprint(prefix, "-", i), images[i%len(images)])
	}
	return pods
}

func (p *placement) waitUntilBound(t testing.TB) {
	tc.Poll(t, func() bool {
		opts := metav1.ListOptions{FieldSelector: "spec.nodeName=", Limit: 1}
		unbound, err := p.Client.CoreV1().Pods(metav1.NamespaceDefault).List(t.Context(), opts)
		require.NoError(t, err)
		return len(unbound.Items) == 0 && unbound.Continue == ""
	})
}

// spread waits until every pod has a node, and counts them by "name's prefix on node's prefix".
func (p *placement) spread(t testing.TB) map[string]int {
	p.waitUntilBound(t)
	all, err := p.Client.CoreV1().Pods(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	counts := map[string]int{}
	for _, pod := range all.Items {
		name, _, _ := strings.Cut(pod.Name, "-")
		node, _, _ := strings.Cut(pod.Spec.NodeName, "-")
		counts[name+" on "+node]++
	}
	return counts
}

func (p *placement) countEvents(t require.TestingT, reason, text string) (count int) {
	events, err := p.Client.CoreV1().Events(metav1.NamespaceDefault).List(context.Background(), metav1.ListOptions{FieldSelector: "type=Warning,reason=" + reason})
	require.NoError(t, err)
	for _, event := range events.Items {
		if strings.Contains(event.Message, text) {
			count++
		}
	}
	return count
}

// TestNoPodOnAWrongNode runs each kind of trouble twice: until past the gate's deadline with
// tainted nodes, and until before it without.
func TestNoPodOnAWrongNode(t *testing.T) {
	p := newPlacement(t)
	install := p.installWebhook(t, "--cache-ttl=5m", "--registry-timeout=3s")
	p.StartScheduler(t, p.Kubeconfig, nil)
	for _, c := range []struct {
		name         string
		pods, images int
		// lasting goes on for ever. passing replaces it once the pods are there.
		lasting, passing registrytest.Fault
	}{
		{"unavailable", 20, 20, registrytest.Status(http.StatusServiceUnavailable), nil},
		{"limited", sized(100, 1000), sized(50, 200), registrytest.Status(http.StatusTooManyRequests), rateLimited(50)},
		{"slow", sized(128, 400), sized(128, 400), registrytest.Delay(2 * time.Second), registrytest.Delay(500 * time.Millisecond)},
	} {
		run := func(t *testing.T, tainted bool, gateTimeout string) (r troubled, health string) {
			r = p.troubled(t)
			p.twoPools(t, tainted)
			pods := p.podsOf("amd", c.pods, r.push(t, c.name+"/amd", c.images, "linux/amd64"))
			pods = append(pods, p.podsOf("multi", 4, r.push(t, c.name+"/multi", 1, "linux/amd64", "linux/arm64"))...)
			_, health = install.with(r.flag(), "--gate-timeout="+gateTimeout, "--patience=100ms").start(t)
			r.setFault(c.lasting)
			p.AddPods(t, pods...)
			return r, health
		}
		t.Run(c.name+"/tainted", func(t *testing.T) {
			r, health := run(t, true, "3s")
			assert.Equal(t, c.pods, p.spread(t)["amd on amd64"])
			tc.Eventually(t, func(collect *assert.CollectT) {
				released := metric(t, health, `kubemoor_webhook_pods_total{outcome="timed_out"}`) + metric(t, health, `kubemoor_webhook_pods_total{outcome="unchecked"}`)
				assert.Positive(collect, released)
				assert.EqualValues(collect, released, p.countEvents(collect, "PlatformUnknown", r.front.Host+"/"+c.name), "each has an event that names its image")
			})
		})
		t.Run(c.name+"/untainted", func(t *testing.T) {
			r, _ := run(t, false, "50s")
			r.setFault(c.passing)
			assert.Equal(t, map[string]int{"amd on amd64": c.pods, "multi on arm64": 4}, p.spread(t))
			assert.Zero(t, p.countEvents(t, "PlatformUnknown", r.front.Host+"/"))
		})
	}
	t.Run("only a known answer opens a tainted node", func(t *testing.T) {
		r := p.troubled(t)
		p.twoPools(t, true)
		webhook, _ := install.with(r.flag(), "--patience=100ms").start(t)
		p.AddPods(t, p.podsOf("known", 4, []string{p.multi})...)
		ignored := p.pod("ignored", p.multi)
		ignored.Labels = map[string]string{admission.IgnoreLabel: "true"}
		p.AddPods(t, ignored, p.pod("sidecar", p.multi, p.registry.Image("missing")))
		r.setFault(registrytest.Status(http.StatusBadGateway))
		p.AddPods(t, p.podsOf("gated", 4, r.push(t, "gated", 1, "linux/amd64", "linux/arm64"))...)
		r.setFault(nil)
		p.spread(t)
		webhook.Kill()
		p.AddPods(t, p.podsOf("down", 4, []string{p.amd})...)
		assert.Equal(t, map[string]int{"known on arm64": 4, "gated on arm64": 4, "ignored on amd64": 1, "sidecar on amd64": 1, "down on amd64": 4}, p.spread(t))
	})
	t.Run("under deny an outage outlasts the deadline, and the pod still runs", func(t *testing.T) {
		r := p.troubled(t)
		p.twoPools(t, false)
		install.with(r.flag(), "--on-unknown=deny", "--gate-timeout=1s").start(t)
		r.setFault(registrytest.Status(http.StatusServiceUnavailable))
		pod := p.pod("denied", r.push(t, "denied", 1, "linux/amd64")[0])
		p.AddPods(t, pod)
		p.WaitForEvent(t, pod, "WaitingForRegistry", "denied:0")
		r.setFault(nil)
		assert.Equal(t, map[string]int{"denied on amd64": 1}, p.spread(t))
	})
	t.Run("two replicas race without a warning", func(t *testing.T) {
		p.twoPools(t, false)
		replicas, took := install.releaseAtOnce(t, sized(100, 4000))
		t.Logf("%d pods were released %v after the registry answered", sized(100, 4000), took.Round(100*time.Millisecond))
		for _, replica := range replicas {
			assert.NotContains(t, replica.Log(), "WARN")
		}
	})
}

// releaseAtOnce gates pods under two replicas, and measures how long it then takes to release them all.
func (w webhookInstall) releaseAtOnce(t *testing.T, count int) ([]*tc.Process, time.Duration) {
	r := w.troubled(t)
	w = w.with(r.flag(), "--patience=10ms", "--gate-timeout=10m", "--registry-timeout=10m")
	first, _ := w.start(t)
	second, _ := w.replica(t, tc.FreeAddress(t))
	pods := w.podsOf("amd", count, r.push(t, "race", 10, "linux/amd64"))
	held := make(chan struct{})
	r.setFault(registrytest.Until(held))
	w.AddPods(t, pods...)
	close(held)
	began := time.Now()
	assert.Equal(t, map[string]int{"amd on amd64": count}, w.spread(t))
	return []*tc.Process{first, second}, time.Since(began)
}

func TestAnIgnorableExtenderPlacesNoPodUnchecked(t *testing.T) {
	p := newPlacement(t)
	r := p.troubled(t)
	_, address, kubeconfig := p.startExtender(t, r.flag(), "--patience=200ms", "--cache-ttl=5m")
	config := shippedScheduler(t, address)
	config.Extenders[0].Ignorable = true
	p.StartScheduler(t, kubeconfig, config)
	// In a cluster where nothing else happens, the pod must be tried again all the same.
	for name, count := range map[string]int{"slow": 1, "unavailable": 10} {
		p.twoPools(t, false)
		held := make(chan struct{})
		r.setFault(registrytest.Status(http.StatusServiceUnavailable))
		if name == "slow" {
			r.setFault(registrytest.Until(held))
		}
		pods := p.podsOf("amd", count, r.push(t, name, count, "linux/amd64"))
		p.AddPods(t, pods...)
		tc.Eventually(t, func(c *assert.CollectT) {
			assert.GreaterOrEqual(c, p.countEvents(c, "FailedScheduling", "/"+name+":"), 3*count)
		})
		r.setFault(nil)
		close(held)
		assert.Equal(t, map[string]int{"amd on amd64": count}, p.spread(t))
	}
}

func TestArchcheckWaitsOutAnOutage(t *testing.T) {
	reg := registrytest.Start(registrytest.Options{})
	defer reg.Close()
	var requests atomic.Int32
	reg.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if requests.Add(1) <= 2 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r)
	})
	result := tc.Exec(t, "", tc.Binary(t, "archcheck"), "--insecure-registry="+reg.Host, "--require=arm46", "--image="+tc.Push(t, reg.Pusher, "app", "linux/arm64"))
	assert.Equal(t, 1, result.Status, "blocked, and not unknown")
	assert.Contains(t, result.Stderr, `arm46\" is not a known architecture`)
}
