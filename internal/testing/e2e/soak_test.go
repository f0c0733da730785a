package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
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
	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
	ca "github.com/kubemoor/kubemoor/internal/testing/testautoscaler"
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
	// want has the node for each pod that is not counted yet.
	want  map[*v1.Pod]string
	tally map[string]int

	webhookInstall    webhookInstall
	webhook, extender *tc.Process
	webhookURL        string
	extenderFlags     []string
}

func (s *soak) newPod(architecture string, unseen bool) *v1.Pod {
	s.serial++
	image := s.images[architecture]
	if unseen {
		image = tc.Push(s.t, s.flaky.Pusher, fmt.Sprint("unseen:", s.serial), "linux/"+architecture)
	}
	pod := archtest.Pod(fmt.Sprint("pod-", s.serial), image)
	s.want[pod] = architecture
	return pod
}

// send puts pods through the webhook and the default scheduler, and past the webhook to the
// extender, and asks the expander about them. A few have an image that nobody has seen.
func (s *soak) send() {
	var pods []*v1.Pod
	for i := range 44 {
		pod := s.newPod([]string{"amd64", "arm64"}[i/2%2], i >= 40)
		if i%2 == 0 {
			// These tolerate the taint by themselves, so only the extender keeps them right.
			pod.Labels = map[string]string{admission.IgnoreLabel: "true"}
			pod.Spec.SchedulerName = s.schedulerName
			pod.Spec.Tolerations = []v1.Toleration{{Key: armTaint.Key, Operator: v1.TolerationOpExists}}
		}
		pods = append(pods, pod)
	}
	s.AddPods(s.t, pods...)
	for i, pod := range pods {
		best := s.askExpander(pod)
		if i < 40 && !slices.Equal(best, []string{s.want[pod]}) {
			s.tally["wrong groups"]++
		}
		if len(pod.Spec.SchedulingGates) > 0 {
			s.tally["gated for a time"]++
		}
	}
}

func (s *soak) askExpander(pod *v1.Pod) []string {
	var options []expander.Option
	for _, id := range []string{"amd64", "arm64"} {
		options = append(options, expander.Option{ID: id, NodeCount: 1, Node: archtest.Node(id, "linux/"+id), Pods: expander.Pods(pod)})
	}
	best, err := ca.Ask(s.t.Context(), s.expander.conn, ca.Both.Encode(options), 5*time.Second)
	require.NoError(s.t, err)
	s.tally["expander calls"]++
	return best
}

// count ends the registry's trouble, and checks the node of every pod that was sent.
func (s *soak) count() {
	s.flaky.SetFault(nil)
	for pod, want := range s.want {
		if s.WaitForNode(s.t, pod) != want { // a pod that stayed gated fails here
			s.tally["wrong platforms"]++
		}
		s.tally["pods placed"]++
	}
	clear(s.want)
	s.DeletePods(s.t, metav1.NamespaceDefault)
}

func (s *soak) round() {
	var times []string
	for _, phase := range []struct {
		name string
		run  func()
	}{{"registry", s.registryFaults}, {"files", s.fileFaults}, {"API server", s.killAPIServer}} {
		began := time.Now()
		phase.run()
		times = append(times, fmt.Sprint(phase.name, " ", time.Since(began).Round(100*time.Millisecond)))
	}
	s.t.Log(strings.Join(times, ", "))
}

func (s *soak) registryFaults() {
	for _, fault := range []registrytest.Fault{registrytest.Hang, registrytest.Garbage, registrytest.Status(http.StatusTooManyRequests)} {
		s.flaky.SetFault(fault)
		s.send()
		s.count()
	}
}

func (s *soak) fileFaults() {
	failing := func(want float64) {
		tc.Poll(s.t, func() bool { return metric(s.t, s.expander.health, "kubemoor_expander_policy_reload_failing") == want })
	}
	require.NoError(s.t, os.WriteFile(s.policy, []byte(archPolicy+"- keep: (\n"), 0o600))
	failing(1)
	s.expander.tls.Rotate(s.t)
	s.rotateWebhookCertificate()
	s.send()
	s.count()
	require.NoError(s.t, os.WriteFile(s.policy, []byte(archPolicy), 0o600))
	failing(0)
}

func (s *soak) killAPIServer() {
	s.KillAPIServer()
	s.StartAPIServer()
	s.send()
	s.count()
}

// coldRestart kills the webhook and the extender during an outage, so that they come back knowing no image.
func (s *soak) coldRestart() {
	s.flaky.SetFault(registrytest.Status(http.StatusServiceUnavailable))
	s.send()
	for _, server := range []*tc.Process{s.webhook, s.extender} {
		assert.True(s.t, server.Running())
		assert.NotContains(s.t, server.Log(), "panic")
		server.Kill()
	}
	for range 10 {
		s.AddPods(s.t, s.newPod("amd64", false)) // only the taint keeps these right
	}
	s.webhook, s.webhookURL = s.webhookInstall.start(s.t)
	s.extender, _, _ = s.startExtender(s.t, s.extenderFlags...)
	s.send()
	s.count()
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

func newSoak(t *testing.T) (s *soak, extenderURL string) {
	binary := tc.Binary(t, "expander")
	s = &soak{
		placement: newPlacement(t), t: t, flaky: registrytest.Start(registrytest.Options{Bearer: true}),
		want: map[*v1.Pod]string{}, tally: map[string]int{"wrong platforms": 0, "wrong groups": 0},
	}
	t.Cleanup(s.flaky.Close)
	s.images = map[string]string{"amd64": tc.Push(t, s.flaky.Pusher, "amd:1", "linux/amd64"), "arm64": tc.Push(t, s.flaky.Pusher, "arm:1", "linux/arm64")}
	flags := []string{"--insecure-registry=" + s.flaky.Host, "--cache-ttl=500ms", "--registry-timeout=1500ms"}
	s.webhookInstall = s.installWebhook(t, flags...)
	s.webhook, s.webhookURL = s.webhookInstall.start(t)

	address := tc.FreeAddress(t)
	s.extenderFlags = append(slices.Clone(flags), "--listen="+address)
	var kubeconfig string
	s.extender, _, kubeconfig = s.startExtender(t, s.extenderFlags...)
	s.policy = tc.WriteFile(t, "policy.yaml", archPolicy)
	s.expander = startExpander(t, []string{binary}, append(flags, "--config="+s.policy)...)
	config := shippedScheduler(t, address)
	config.LeaderElection.LeaderElect = new(false)
	s.StartScheduler(t, kubeconfig, config)
	s.StartScheduler(t, s.Kubeconfig, nil)
	arm := archtest.Node("arm64", "linux/arm64")
	arm.Spec.Taints = []v1.Taint{armTaint}
	s.AddNodes(t, archtest.Node("amd64", "linux/amd64"), arm)
	return s, "http://" + address
}

func TestSoak(t *testing.T) {
	require.GreaterOrEqual(t, *soakRounds, 2)
	s, extenderURL := newSoak(t)
	servers := map[string]string{"extender": extenderURL, "webhook": s.webhookURL, "expander": s.expander.health}
	// The heap's goal is twice what was live at the last collection, and so has no sawtooth.
	read := func(url string) (goroutines, mebibytes float64) {
		return metric(t, url, "go_goroutines"), metric(t, url, "go_memstats_next_gc_bytes") / (1 << 20)
	}
	start := time.Now()
	goroutines := map[string]float64{}
	heap := map[string]float64{}
	s.send()
	s.count()
	s.round()
	for name, url := range servers {
		goroutines[name], heap[name] = read(url)
		require.Positive(t, goroutines[name])
	}
	for range *soakRounds - 1 {
		s.round()
	}
	for name, url := range servers {
		tc.Eventually(t, func(c *assert.CollectT) {
			nowGoroutines, nowHeap := read(url)
			assert.LessOrEqual(c, nowGoroutines, goroutines[name]+10, name)
			assert.LessOrEqual(c, nowHeap, heap[name]+8, name)
		})
		nowGoroutines, nowHeap := read(url)
		t.Logf("%s: goroutines %.0f to %.0f, heap goal %.1f to %.1f MiB", name, goroutines[name], nowGoroutines, heap[name], nowHeap)
	}

	s.coldRestart() // last, so that the servers above have lived through every round
	t.Logf("%d rounds in %s: %v", *soakRounds, time.Since(start).Round(time.Second), s.tally)
	assert.Zero(t, s.tally["wrong platforms"]+s.tally["wrong groups"])
	assert.Positive(t, s.tally["gated for a time"])
	for _, server := range []*tc.Process{s.webhook, s.extender, s.expander.Process} {
		assert.True(t, server.Running())
		assert.Zero(t, server.Stop())
		assert.NotContains(t, server.Log(), "panic")
	}
}
