package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemoor/kubemoor/arch/admission"
	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/registry/registrytest"
	"github.com/kubemoor/kubemoor/expander"
	ca "github.com/kubemoor/kubemoor/internal/testautoscaler"
	tc "github.com/kubemoor/kubemoor/internal/testcluster"
)

var soakRounds = flag.Int("soak-rounds", 2, "how often the soak goes through every fault; at least 2")

const archPolicy = "apiVersion: kubemoor/v1\nkind: ExpanderPolicy\nsteps:\n- arch: {prefer: [arm64]}\n"

type soak struct {
	*placement
	t        *testing.T
	flaky    *registrytest.Registry
	expander runningExpander
	policy   string
	// images has one for each architecture, which every server has resolved once.
	images map[string]string
	serial int
	tally  map[string]int
}

// batch sends pods through the webhook and the default scheduler, and past the webhook to the
// extender, and asks the expander about them. A few have an image that nobody has seen.
func (s *soak) batch() {
	var pods []*v1.Pod
	want := map[string]string{}
	for i := range 44 {
		s.serial++
		architecture := []string{"amd64", "arm64"}[i/2%2]
		pod := archtest.Pod(fmt.Sprint("pod-", s.serial), s.images[architecture])
		if want[pod.Name] = architecture; i >= 40 {
			pod.Spec.Containers[0].Image, want[pod.Name] = s.flaky.Image(fmt.Sprint("unseen:", s.serial)), ""
		}
		if i%2 == 0 {
			pod.Labels, pod.Spec.SchedulerName = map[string]string{admission.IgnoreLabel: "true"}, s.schedulerName
		}
		pods = append(pods, pod)
	}
	s.AddPods(s.t, pods...)
	for _, pod := range pods {
		var options []expander.Option
		for _, id := range []string{"amd64", "arm64"} {
			options = append(options, expander.Option{ID: id, NodeCount: 1, Node: archtest.Node(id, "linux/"+id), Pods: expander.Pods(pod)})
		}
		best, err := ca.Ask(s.t.Context(), s.expander.conn, ca.Both.Encode(options), 5*time.Second)
		require.NoError(s.t, err)
		if s.tally["expander calls"]++; want[pod.Name] != "" && !slices.Equal(best, []string{want[pod.Name]}) {
			s.tally["wrong groups"]++
		}
		if len(pod.Spec.SchedulingGates) > 0 {
			s.tally["gated for a time"]++
		}
	}
	for _, pod := range pods {
		if node := s.WaitForNode(s.t, pod); want[pod.Name] != "" && node != want[pod.Name] { // a pod that stayed gated fails here
			s.tally["wrong platforms"]++
		}
		s.tally["pods placed"]++
	}
	s.DeletePods(s.t, metav1.NamespaceDefault)
}

func (s *soak) round() {
	for _, fault := range []registrytest.Fault{registrytest.Hang, registrytest.Garbage, registrytest.Status(http.StatusTooManyRequests)} {
		s.flaky.SetFault(fault)
		s.batch()
	}
	s.flaky.SetFault(nil)

	failing := func(want float64) {
		tc.Poll(s.t, func() bool { return metric(s.t, s.expander.health, "kubemoor_expander_policy_reload_failing") == want })
	}
	require.NoError(s.t, os.WriteFile(s.policy, []byte(archPolicy+"- keep: (\n"), 0o600))
	failing(1)
	s.expander.tls.Rotate(s.t)
	s.rotateWebhookCertificate()
	s.batch()
	require.NoError(s.t, os.WriteFile(s.policy, []byte(archPolicy), 0o600))
	failing(0)

	s.KillAPIServer()
	s.StartAPIServer()
	s.batch()
}

// rotateWebhookCertificate takes its Secret away, and waits until the API server trusts the new authority.
func (s *soak) rotateWebhookCertificate() {
	bundle := func() string {
		return s.Kubectl(s.t, "", "get", "mutatingwebhookconfiguration", "kubemoor", "-o=jsonpath={..caBundle}")
	}
	before := bundle()
	s.Kubectl(s.t, "", "delete", "secrets", "--all", "-n", webhookNamespace)
	tc.Poll(s.t, func() bool { return bundle() != before })
}

func TestSoak(t *testing.T) {
	require.GreaterOrEqual(t, *soakRounds, 2)
	binary := tc.Binary(t, "expander")
	s := &soak{placement: newPlacement(t), t: t, flaky: registrytest.Start(registrytest.Options{Bearer: true}), tally: map[string]int{"wrong platforms": 0, "wrong groups": 0}}
	defer s.flaky.Close()
	s.images = map[string]string{"amd64": tc.Push(t, s.flaky.Pusher, "amd:1", "linux/amd64"), "arm64": tc.Push(t, s.flaky.Pusher, "arm:1", "linux/arm64")}
	flags := []string{"--insecure-registry=" + s.flaky.Host, "--cache-ttl=500ms", "--registry-timeout=1500ms"}
	webhook, webhookURL := s.installWebhook(t, append(flags, "--gate-timeout=5s")...).start(t)
	extender, address, kubeconfig := s.startExtender(t, flags...)
	s.policy = tc.WriteFile(t, "policy.yaml", archPolicy)
	s.expander = startExpander(t, []string{binary}, append(flags, "--config="+s.policy)...)
	config := shippedScheduler(t, address)
	config.LeaderElection.LeaderElect = new(false)
	s.StartScheduler(t, kubeconfig, config)
	s.StartScheduler(t, s.Kubeconfig, nil)
	s.AddNodes(t, archtest.Node("amd64", "linux/amd64"), archtest.Node("arm64", "linux/arm64"))

	servers := map[string]string{"extender": "http://" + address, "webhook": webhookURL, "expander": s.expander.health}
	// The heap's goal is twice what was live at the last collection, and so has no sawtooth.
	read := func(url string) (goroutines, mebibytes float64) {
		return metric(t, url, "go_goroutines"), metric(t, url, "go_memstats_next_gc_bytes") / (1 << 20)
	}
	start, goroutines, heap := time.Now(), map[string]float64{}, map[string]float64{}
	s.batch()
	s.round()
	for name, url := range servers {
		goroutines[name], heap[name] = read(url)
		require.Positive(t, goroutines[name])
	}
	for range *soakRounds - 1 {
		s.round()
	}
	t.Logf("%d rounds in %s: %v", *soakRounds, time.Since(start).Round(time.Second), s.tally)
	assert.Zero(t, s.tally["wrong platforms"]+s.tally["wrong groups"])
	assert.Positive(t, s.tally["gated for a time"])
	for name, url := range servers {
		tc.Eventually(t, func(c *assert.CollectT) {
			nowGoroutines, nowHeap := read(url)
			assert.LessOrEqual(c, nowGoroutines, goroutines[name]+10, name)
			assert.LessOrEqual(c, nowHeap, heap[name]+8, name)
		})
		nowGoroutines, nowHeap := read(url)
		t.Logf("%s: goroutines %.0f to %.0f, heap goal %.1f to %.1f MiB", name, goroutines[name], nowGoroutines, heap[name], nowHeap)
	}
	for _, server := range []*tc.Process{webhook, extender, s.expander.Process} {
		assert.True(t, server.Running())
		assert.NotContains(t, server.Log(), "panic")
		assert.Zero(t, server.Stop())
	}
}
