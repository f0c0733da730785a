package simulator_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archext"
	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/internal/serving/certs"
	"github.com/kubemoor/kubemoor/internal/testing/samples"
	"github.com/kubemoor/kubemoor/schedext"
	"github.com/kubemoor/kubemoor/schedext/simulator"
)

const head = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

func node(name, more string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Node, metadata: {name: %q, labels: {name: %[1]q}}, status: {capacity: {cpu: 4, memory: 8Gi, pods: 10}}, spec: {%s}}\n", name, more)
}

func pod(name, cpu, more string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {containers: [{name: c, resources: {limits: {cpu: %s}}}], %s}}\n", name, cpu, more)
}

func newSimulator(t testing.TB, config, objects string) *simulator.Simulator {
	parsed, err := simulator.ParseConfig([]byte(head + config))
	require.NoError(t, err)
	sim, err := simulator.New(parsed, simulator.Options{})
	require.NoError(t, err)
	if objects != "" {
		require.NoError(t, sim.Load("test", strings.NewReader(objects)))
	}
	return sim
}

// outcome schedules, and describes the last pod.
func outcome(t testing.TB, sim *simulator.Simulator) (string, simulator.Result) {
	_, err := sim.Schedule(t.Context())
	require.NoError(t, err)
	results := sim.Results()
	r := results[len(results)-1]
	return fmt.Sprint(r.State, " ", r.Node, ": ", r.Reason, r.Warnings), r
}

// replies answers each path with a fixed body.
type replies map[string]string

func (r replies) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	switch body := r[req.URL.Path]; body {
	case "":
		w.WriteHeader(http.StatusTeapot)
	case "hang":
		_, _ = io.Copy(io.Discard, req.Body)
		<-req.Context().Done()
	case "panic":
		panic("oops")
	default:
		_, _ = io.WriteString(w, body)
	}
}

func TestTheCycle(t *testing.T) {
	taint := func(effect string) string { return "taints: [{key: k, value: v, effect: " + effect + "}]" }
	two := node("a", "") + node("b", "")
	for name, c := range map[string]struct{ objects, want string }{
		"the emptier node wins":     {two + pod("x", "1", "nodeName: a") + pod("p", "1", ""), "Scheduled b: the best of 2"},
		"reasons are counted":       {two + node("c", taint("NoExecute")) + node("d", "unschedulable: true") + pod("p", "5", ""), "Unschedulable : 0/4 nodes are available: 1 node(s) had untolerated taint(s), 1 node(s) were unschedulable, 2 Insufficient cpu."},
		"a toleration opens a node": {node("a", taint("NoSchedule")) + pod("p", "1", "tolerations: [{operator: Exists}]"), "Scheduled a"},
		"a soft taint is avoided":   {node("a", taint("PreferNoSchedule")) + node("b", "") + pod("x", "2", "nodeName: b") + pod("p", "1", ""), "Scheduled b"},
		"preferred affinity counts": {two + pod("x", "2", "nodeName: b") + pod("p", "1", "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: name, operator: In, values: [b]}]}}]}}"), "Scheduled b"},
		"a gate holds":              {two + pod("p", "1", "schedulingGates: [{name: g}]"), "Skipped : it waits for the scheduling gate g"},
		"another scheduler's pod":   {two + pod("p", "1", "schedulerName: other"), "Skipped : its schedulerName is other"},
		"priority goes first":       {node("a", "") + pod("x", "3", "") + pod("p", "3", "priority: 1, preemptionPolicy: Never"), "Scheduled a"},
		"the least harm is done":    {two + pod("x", "4", "nodeName: a, priority: 2") + pod("w", "2", "nodeName: b, priority: 1") + pod("z", "2", "nodeName: b") + pod("p", "2", "priority: 3"), "Scheduled b: after preempting default/z["},
		"a class gives priority":    {node("a", "") + "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: hi}, value: 5}\n" + pod("x", "4", "nodeName: a") + pod("p", "1", "priorityClassName: hi"), "after preempting"},
		"freed room is used":        {node("a", "") + pod("x", "4", "nodeName: a") + pod("w", "1", "priority: 1") + pod("p", "1", "priority: 2, preemptionPolicy: Never"), "Scheduled a"},
		"an absurd request":         {two + pod("p", "9Ei", ""), "2 Insufficient cpu"},
		"what is not modelled":      {two + pod("p", "1", "priorityClassName: lost, resourceClaims: [{name: gpu}]"), "[not modelled: resourceClaims the PriorityClass lost was not given"},
	} {
		t.Run(name, func(t *testing.T) {
			got, _ := outcome(t, newSimulator(t, "", c.objects))
			assert.Contains(t, got, c.want)
		})
	}
}

func TestExtenders(t *testing.T) {
	const names, onlyB = "nodeCacheCapable: true, filterVerb: f", `{"nodenames":["b"],"failedNodes":{"a":"no"}}`
	full := pod("x", "4", "nodeName: a") + pod("w", "4", "nodeName: b")
	for name, c := range map[string]struct {
		entry, objects string
		replies        replies
		want           string
	}{
		"a filter, in lower case":  {names, "", replies{"/f": onlyB + "trailing"}, "Scheduled b: the only"},
		"every node refused":       {names, "", replies{"/f": `{"FailedNodes":{"a":"no"}}`}, "1 no, 1 node(s) were dropped by an extender without a reason"},
		"names where nodes belong": {"filterVerb: f", "", replies{"/f": onlyB}, "NodeNames is ignored"},
		"an error":                 {names, "", replies{"/f": `{"Error":"busy"}`}, "Failed : extender http://e/, filter: busy"},
		"a status":                 {names, "", nil, "Failed : extender http://e/, filter: it answered with status 418"},
		"nonsense":                 {names, "", replies{"/f": "<html>"}, "filter: the reply is unreadable"},
		"a panic":                  {names, "", replies{"/f": "panic"}, "filter: the handler panicked: oops"},
		"a timeout":                {names + ", httpTimeout: 1ms", "", replies{"/f": "hang"}, "filter: timeout: no reply within 1ms"},
		"an unknown node":          {names, "", replies{"/f": `{"NodeNames":["z"]}`}, `filter: it passed the node "z", which it was not offered`},
		"a node that did not fit":  {"filterVerb: f", pod("x", "4", "nodeName: a"), replies{"/f": `{"Nodes":{"items":[{"metadata":{"name":"a"}}]}}`}, `the node "a", which it was not offered`},
		"ignorable":                {names + ", ignorable: true", pod("x", "1", "nodeName: a"), nil, "Scheduled b: the best of 2 nodes[ignorable, and skipped"},
		"not interested":           {names + ", managedResources: [{name: x.io/gpu}]", pod("x", "1", "nodeName: a"), nil, "Scheduled b: the best of 2 nodes[]"},
		"a weight":                 {"prioritizeVerb: p, weight: 3", pod("x", "2", "nodeName: a"), replies{"/p": `[{"Host":"a","Score":2}]`}, "Scheduled a"},
		"a huge weight":            {"prioritizeVerb: p, weight: 9223372036854775807", pod("x", "2", "nodeName: a"), replies{"/p": `[{"Host":"a","Score":2},{"Host":"b","Score":1}]`}, "Scheduled a"},
		"too little weight":        {"prioritizeVerb: p, weight: 2", pod("x", "2", "nodeName: a"), replies{"/p": `[{"Host":"a","Score":2}]`}, "Scheduled b"},
		"a prioritizer's error":    {"prioritizeVerb: p, weight: 1", "", replies{"/p": `[{"Score":1.5}]`}, "[ignored: extender http://e/, prioritize: the reply is unreadable"},
		"a failed bind":            {"bindVerb: b", "", replies{"/b": `{"Error":"taken"}`}, "Failed : extender http://e/, bind: taken"},
		"a failed ignorable bind":  {"bindVerb: b, ignorable: true", pod("x", "4", "nodeName: a"), replies{"/b": `{"Error":"taken"}`}, "Scheduled b: the only node that fits[ignorable, and skipped"},
		"preemption refused":       {"preemptVerb: v", full, replies{"/v": `{}`}, "Unschedulable"},
		"a victim from nowhere":    {"preemptVerb: v", full, replies{"/v": `{"NodeNameToMetaVictims":{"a":{"Pods":[null]}}}`}, "a victim that is not on the node"},
		"preemption elsewhere":     {"preemptVerb: v", full, replies{"/v": `{"NodeNameToMetaVictims":{"z":null}}`}, `the node "z", which it was not offered`},
		"eviction in vain":         {names, full, replies{"/f": `{}`}, "an extender's preempt verb can prevent that"},
	} {
		t.Run(name, func(t *testing.T) {
			sim := newSimulator(t, "extenders: [{urlPrefix: 'http://e/', "+c.entry+"}]", node("a", "")+node("b", "")+c.objects+pod("p", "1", "priority: 1"))
			sim.Handle("http://e", c.replies)
			got, _ := outcome(t, sim)
			assert.Contains(t, got, c.want)
		})
	}
}

func TestAManagedResourceCanBeLeftToItsExtender(t *testing.T) {
	for ignored, want := range map[bool]string{true: "Scheduled a", false: "1 Insufficient x.io/gpu"} {
		sim := newSimulator(t, fmt.Sprintf("extenders: [{urlPrefix: 'http://e', bindVerb: b, managedResources: [{name: x.io/gpu, ignoredByScheduler: %t}]}]", ignored),
			node("a", "")+pod("p", "1, x.io/gpu: 1", ""))
		sim.Handle("http://e", replies{"/b": "{}"})
		got, r := outcome(t, sim)
		assert.Contains(t, got, want)
		assert.Equal(t, ignored, len(r.Calls) == 1)
	}
}

func TestTLSAndADeadExtender(t *testing.T) {
	server := httptest.NewUnstartedServer(replies{"/f": `{"NodeNames":["a"]}`})
	authority, err := certs.NewAuthority("test", time.Hour)
	require.NoError(t, err)
	pair, err := authority.Issue(time.Hour, "127.0.0.1")
	require.NoError(t, err)
	certificate, err := pair.TLS()
	require.NoError(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	try := func(settings string) string {
		url := strings.Replace(server.URL, "//", "//user:s3cret@", 1)
		sim := newSimulator(t, fmt.Sprintf("extenders: [{urlPrefix: %q, filterVerb: f, nodeCacheCapable: true, %s}]", url, settings), node("a", "")+pod("p", "1", ""))
		got, _ := outcome(t, sim)
		assert.NotContains(t, fmt.Sprint(got, sim.Pod("default", "p").Annotations), "s3cret")
		return got
	}
	assert.Contains(t, try(""), "certificate")
	assert.Contains(t, try("enableHTTPS: true"), "Scheduled a")
	assert.Contains(t, try("enableHTTPS: true, tlsConfig: {caData: "+string(marshal(t, authority.Cert))+"}"), "Scheduled a")
	server.Close()
	assert.Contains(t, try(""), "refused")
}

func marshal[T any](t testing.TB, value T) []byte {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return data
}

const passThrough = "percentageOfNodesToScore: 100\nextenders: [{urlPrefix: 'http://e', filterVerb: f, prioritizeVerb: p, weight: 1, nodeCacheCapable: %t}]"

// evens passes the amd64 nodes, and likes the last one.
func evens(t testing.TB, sim *simulator.Simulator) http.Handler {
	handler, err := schedext.NewHandler(schedext.Routes{
		Filters: map[string]schedext.Filter{"f": schedext.FilterOn(schedext.NamesAndLabels, schedext.PredicateFunc(func(_ *v1.Pod, n *v1.Node) schedext.Verdict {
			if n.Labels[v1.LabelArchStable] != "amd64" {
				return schedext.Verdict{Reason: "the node is <not> amd64, which this pod would need in order to run"}
			}
			return schedext.Verdict{}
		}))},
		Prioritizers: map[string]schedext.Prioritizer{"p": schedext.PrioritizerOn(schedext.NamesOnly, schedext.PrioritizerFunc(
			func(_ context.Context, _ *v1.Pod, nodes []*v1.Node) ([]int64, error) {
				scores := make([]int64, len(nodes))
				scores[len(nodes)-1] = 10
				return scores, nil
			}))},
	}, schedext.HandlerOptions{Nodes: sim})
	require.NoError(t, err)
	return handler
}

// The annotations must be what decoding each reply, and encoding it again, would give.
func TestAnnotationsAreExact(t *testing.T) {
	for _, namesOnly := range []bool{true, false} {
		sim := newSimulator(t, fmt.Sprintf(passThrough, namesOnly), "")
		seen := map[string][]byte{}
		handler := evens(t, sim)
		sim.Handle("http://e", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			reply := httptest.NewRecorder()
			handler.ServeHTTP(reply, r)
			seen[r.URL.Path] = reply.Body.Bytes()
			_, _ = w.Write(reply.Body.Bytes())
		}))
		require.NoError(t, sim.AddNodes(samples.MixedNodes(4)...))
		require.NoError(t, sim.AddPods(archtest.Pod("p", "x")))
		outcome(t, sim)
		var filter extenderv1.ExtenderFilterResult
		var scores extenderv1.HostPriorityList
		require.NoError(t, json.Unmarshal(seen["/f"], &filter))
		require.NoError(t, json.Unmarshal(seen["/p"], &scores))
		assert.Equal(t, map[string]string{
			simulator.FilterAnnotation:     fmt.Sprintf(`{"http://e":%s}`, marshal(t, filter)),
			simulator.PrioritizeAnnotation: fmt.Sprintf(`{"http://e":%s}`, marshal(t, scores)),
			simulator.PreemptAnnotation:    "{}", simulator.BindAnnotation: "{}",
		}, sim.Pod("default", "p").Annotations)
	}
}

func TestLargeResultsAreShortened(t *testing.T) {
	for nodes, want := range map[int]string{100: "nodes have only their names", 5000: "nodes have only their names, and each list at most 625 entries"} {
		config, err := simulator.ParseConfig(fmt.Appendf([]byte(head), passThrough, nodes > 100))
		require.NoError(t, err)
		sim, err := simulator.New(config, simulator.Options{HistoryBytes: 1})
		require.NoError(t, err)
		sim.Handle("http://e", evens(t, sim))
		heavy := archtest.Pod("heavy", "x")
		heavy.Annotations = map[string]string{"note": strings.Repeat("x", 80_000)}
		require.NoError(t, sim.AddNodes(samples.MixedNodes(nodes)...))
		require.NoError(t, sim.AddPods(archtest.Pod("old", "x"), heavy))
		_, r := outcome(t, sim)
		assert.Len(t, r.Calls[0].Refused, nodes/2, "the history has it all")
		assert.Len(t, sim.Results()[0].Calls[0].Refused, 20, "but is bounded")

		annotations := sim.Pod("default", "heavy").Annotations
		require.NoError(t, validation.ValidateAnnotationsSize(annotations))
		assert.Equal(t, want, annotations[simulator.ShortenedAnnotation])
		assert.Len(t, annotations["note"], 80_000)
		require.NoError(t, json.Unmarshal([]byte(annotations[simulator.FilterAnnotation]), new(map[string]extenderv1.ExtenderFilterResult)))
		assert.Contains(t, annotations[simulator.FilterAnnotation], r.Node)
		assert.Contains(t, annotations[simulator.PrioritizeAnnotation], `{"Host":"`+r.Node+`","Score":10}`)
	}
}

func TestSeedsAndSamples(t *testing.T) {
	run := func(seed uint64) (nodes string, r simulator.Result) {
		sim, err := simulator.New(nil, simulator.Options{Seed: seed})
		require.NoError(t, err)
		require.NoError(t, sim.AddNodes(samples.MixedNodes(500)...))
		require.NoError(t, sim.AddPods(archtest.Pod("a", "x"), archtest.Pod("b", "x"), archtest.Pod("c", "x")))
		_, r = outcome(t, sim)
		for _, r := range sim.Results() {
			nodes += r.Node
		}
		return nodes, r
	}
	one, r := run(1)
	again, _ := run(1)
	other, _ := run(2)
	assert.Equal(t, one, again)
	assert.NotEqual(t, one, other)
	assert.Contains(t, r.Warnings[0], "a sample of 230 nodes")
}

func TestBadConfigurations(t *testing.T) {
	for text, want := range map[string]string{
		"kind: Pod":                                                      "kind: KubeSchedulerConfiguration",
		head + "extenders:\n- a: b\n  c":                                 "line 5",
		head + "extenders: [{urlPrefx: x}]":                              "extenders[0].urlPrefx",
		head + "extenders: [{urlPrefix: 'file:/'}]":                      "not an http or https URL",
		head + "percentageOfNodesToScore: 101":                           "not from 0 to 100",
		head + "extenders: [{urlPrefix: 'http://e', prioritizeVerb: p}]": "weight must be positive",
		head + "extenders: [{urlPrefix: 'http://e', bindVerb: b}, {urlPrefix: 'http://f', bindVerb: b}]": "only one extender",
	} {
		_, err := simulator.ParseConfig([]byte(text))
		assert.ErrorContains(t, err, want)
	}
	assert.Len(t, newSimulator(t, "profiles: [{plugins: {score: {enabled: [{name: Coscheduling}]}}, pluginConfig: [{name: NodeAffinity, args: {addedAffinity: {}}}]}]", "").Warnings(), 2)
}

func BenchmarkSchedule(b *testing.B) {
	images := new(archtest.Resolver)
	images.Set("both", "linux/amd64", "linux/arm64")
	images.Set("amd", "linux/amd64")
	decider, err := arch.NewDecider(images, arch.DeciderOptions{Prefer: []string{"arm64"}})
	require.NoError(b, err)
	for _, size := range [][2]int{{1000, 500}, {2000, 500}, {1000, 5000}} {
		b.Run(fmt.Sprintf("pods=%d/nodes=%d", size[0], size[1]), func(b *testing.B) {
			nodes := samples.MixedNodes(size[1])
			for b.Loop() {
				b.StopTimer()
				sim := newSimulator(b, "percentageOfNodesToScore: 100\n"+
					"extenders: [{urlPrefix: 'http://e', filterVerb: predicates/arch, prioritizeVerb: priorities/arch, weight: 5, nodeCacheCapable: true}]", "")
				handler, err := schedext.NewHandler(archext.New(decider).Routes(), schedext.HandlerOptions{Nodes: sim})
				require.NoError(b, err)
				sim.Handle("http://e", handler)
				require.NoError(b, sim.AddNodes(nodes...))
				for i := range size[0] {
					require.NoError(b, sim.AddPods(samples.Pod(fmt.Sprint("pod-", i), []string{"both", "amd"}[i%2])))
				}
				b.StartTimer()
				_, r := outcome(b, sim)
				require.Equal(b, simulator.Scheduled, r.State)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*size[0]*size[1]), "ns/pod/node")
		})
	}
}
