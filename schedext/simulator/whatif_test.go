package simulator_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/schedext/simulator"
)

func hosts(names ...string) (text string) {
	for _, name := range names {
		text += strings.Replace(node(name, ""), "{name: "+fmt.Sprintf("%q", name)+"}", "{kubernetes.io/hostname: "+name+"}", 1)
	}
	return text
}

func deployment(name string, replicas int, image, more string) string {
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {replicas: %d, selector: {matchLabels: {app: %[1]s}},"+
		" template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: c, image: %[3]s}], %[4]s}}}}\n", name, replicas, image, more)
}

func term(kind, app string) string {
	return fmt.Sprintf("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: %s}}}]}}", kind, app)
}

// placed schedules, and counts the pods on each node.
func placed(t *testing.T, sim *simulator.Simulator) map[string]int {
	_, err := sim.Schedule(t.Context())
	require.NoError(t, err)
	counts := map[string]int{}
	for _, r := range sim.Results() {
		counts[r.Node]++
	}
	return counts
}

func TestRulesBetweenPods(t *testing.T) {
	sim := newSimulator(t, "", hosts("a", "b")+deployment("db", 3, "x", term("podAntiAffinity", "db")))
	assert.Equal(t, map[string]int{"a": 1, "b": 1, "": 1}, placed(t, sim))

	sim = newSimulator(t, "", hosts("a", "b")+deployment("web", 2, "x", term("podAffinity", "db"))+deployment("db", 1, "x", "nodeSelector: {kubernetes.io/hostname: b}"))
	assert.Equal(t, map[string]int{"b": 3}, placed(t, sim), "a pod is tried again once the one that it wants is there")

	sim = newSimulator(t, "", hosts("a")+deployment("db", 1, "x", ""))
	placed(t, sim)
	require.NoError(t, sim.Load("t", strings.NewReader(pod("vip", "0", "priority: 9, "+term("podAntiAffinity", "db")))))
	text, _ := outcome(t, sim)
	assert.Contains(t, text, "Scheduled a: after preempting default/db-0")
}

func TestASnapshotKeepsVolumesAndNoSecret(t *testing.T) {
	sim := newSimulator(t, "", hosts("a", "b", "c")+pod("p", "1", "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]")+`---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {volumeName: disk}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [b]}]}]}}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: pull}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: s3cret}}`)
	secret, err := sim.GetSecret(t.Context(), "default", "pull")
	require.NoError(t, err)
	assert.Equal(t, "s3cret", string(secret.Data[v1.DockerConfigJsonKey]))
	var saved bytes.Buffer
	require.NoError(t, sim.Export(&saved))
	assert.NotContains(t, saved.String(), "dockerconfigjson")
	restored := newSimulator(t, "", "")
	require.NoError(t, restored.Import(&saved))
	text, _ := outcome(t, restored)
	assert.Equal(t, "Scheduled b: the only node that fits[]", text)
}

func TestApplyingAWorkloadAgain(t *testing.T) {
	sim := newSimulator(t, "", hosts("a")+deployment("web", 3, "old", ""))
	placed(t, sim)
	require.NoError(t, sim.Load("t", strings.NewReader(deployment("web", 3, "old", ""))))
	assert.Equal(t, simulator.Scheduled, sim.Results()[0].State, "the same one changes nothing")
	require.NoError(t, sim.Load("t", strings.NewReader(deployment("web", 3, "new", ""))))
	assert.Equal(t, "new", sim.Pod("default", "web-0").Spec.Containers[0].Image)
	require.NoError(t, sim.Load("t", strings.NewReader(deployment("web", 1, "new", ""))))
	assert.Equal(t, map[string]int{"a": 1}, placed(t, sim))
}

func TestRescheduleThroughAdmission(t *testing.T) {
	sim := newSimulator(t, "", node("old", "unschedulable: true")+node("new", "taints: [{key: k, effect: NoSchedule}]")+pod("p", "1", "nodeName: old"))
	sim.UseAdmission(func(_ context.Context, pod *v1.Pod) (*v1.Pod, error) {
		pod.Spec.Tolerations = []v1.Toleration{{Key: "k"}}
		return pod, nil
	})
	sim.Reschedule()
	assert.Equal(t, map[string]int{"new": 1}, placed(t, sim))
	assert.Equal(t, []simulator.Total{{Nodes: 2, Pods: 1, MilliCPU: 1000, AllocatableMilliCPU: 8000, AllocatableMemoryBytes: 16 << 30}}, sim.Totals())
}

func TestOtherProgramsFiles(t *testing.T) {
	const packing = `"profiles": [{"pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}]}]`
	const size = `"status": {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "9"}}`
	exported := `{"pvs": null, "schedulerConfig": {` + packing + `},
"nodes": [{"metadata": {"name": "a"}, ` + size + `}, {"metadata": {"name": "b"}, ` + size + `}],
"pods": [{"metadata": {"name": "p"}, "spec": {"nodeName": "b", "containers": [{"name": "c"}]}}, {"metadata": {"name": "q"}, "spec": {"containers": [{"name": "c"}]}}]}`
	loaded := newSimulator(t, "", exported)
	imported := newSimulator(t, "", "")
	require.NoError(t, loaded.UseLoadedConfig())
	require.NoError(t, imported.Import(strings.NewReader(exported)))
	assert.Equal(t, map[string]int{"b": 2}, placed(t, loaded))
	assert.Equal(t, map[string]int{"b": 2}, placed(t, imported))

	config, err := simulator.ParseConfig(fmt.Appendf(nil, "kind: ConfigMap\ndata: {notes: x, config.yaml: %q}", head+packing))
	require.NoError(t, err)
	assert.Len(t, config.Profiles, 1)
}

func TestMistakesAreNamed(t *testing.T) {
	const start = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - name: c\n"
	sim := newSimulator(t, "", start+"    resouces: {}\n    name: d\n---\n{apiVersion: apps/v1, kind: Deploymnt, metadata: {name: d}}")
	assert.ElementsMatch(t, []string{
		`test:1: Pod "p": unknown field "spec.containers[0].resouces"`,
		`test:1: Pod "p": the key "name" is repeated, and only the last counts`,
		`test:10: Deploymnt "d": unknown kind, which is left out`,
	}, sim.Warnings())

	err := sim.Load("f", strings.NewReader(start+"    resources:\n      requests:\n        memory: 64MB\n"))
	require.EqualError(t, err, `f:9: Pod "p": spec.containers[0].resources.requests.memory is "64MB", which is not a quantity such as 250m, 2 or 512Mi`)
	require.ErrorContains(t, sim.UseRealEngine(emptyPath(t)), "conda-forge")
}

func emptyPath(t *testing.T) string {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	return dir
}

func TestADaemonSetToleratesWhatItsControllerAdds(t *testing.T) {
	sim := newSimulator(t, "", node("a", "taints: [{key: node.kubernetes.io/not-ready, effect: NoExecute}, {key: node.kubernetes.io/network-unavailable, effect: NoSchedule}]")+
		"---\n{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: cni}, spec: {template: {spec: {hostNetwork: true, containers: [{name: c}]}}}}")
	assert.Equal(t, map[string]int{"a": 1}, placed(t, sim))
}
