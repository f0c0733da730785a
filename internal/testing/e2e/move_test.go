package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"

	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/move"
	movekube "github.com/kubemoor/kubemoor/arch/move/kube"
	"github.com/kubemoor/kubemoor/arch/move/movetest"
	"github.com/kubemoor/kubemoor/arch/move/plan"
	"github.com/kubemoor/kubemoor/internal/testing/e2e/standin"
	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
	"github.com/kubemoor/kubemoor/internal/testing/samples"
)

const planPrices = "instance_type,price,architecture,cores,memory\nm7i,0.40,,,\nm7g,0.30,arm64,8,16Gi\n"

// fleet is a cluster whose controllers run, and whose pods become Ready.
type fleet struct {
	*placement
	runner *standin.Runner
}

func newFleet(t testing.TB, amd64Nodes int) fleet {
	tc.Binary(t, "archmove")
	p := newPlacement(t)
	for i := range amd64Nodes {
		p.AddNodes(t, pricedNode(fmt.Sprint("amd64-", i), "amd64", "m7i"))
	}
	p.StartScheduler(t, p.Kubeconfig, nil)
	p.StartControllers(t, []string{"deployment", "replicaset", "statefulset", "daemonset", "disruption", "serviceaccount"})
	return fleet{p, standin.StartRunner(t, p.Client)}
}

func pricedNode(name, architecture, instanceType string) *v1.Node {
	node := archtest.Node(name, architecture)
	node.Labels[v1.LabelHostname] = name
	node.Labels[v1.LabelInstanceTypeStable] = instanceType
	node.Status.Allocatable[v1.ResourceCPU] = resource.MustParse("8")
	node.Status.Capacity = node.Status.Allocatable
	if architecture == "arm64" {
		node.Spec.Taints = []v1.Taint{armTaint}
	}
	return node
}

// guardedApp is a workload with a budget that lets one pod go.
func guardedApp(kind, name, image string, replicas int, crashesOn string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {replicas: %d, selector: {matchLabels: {app: %[2]s}},
 template: {metadata: {labels: {app: %[2]s, crashes-on: %[4]q}}, spec: {containers: [{name: c, image: %[5]q, resources: {requests: {cpu: 250m}}}]}}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %[2]s}, spec: {minAvailable: %[6]d, selector: {matchLabels: {app: %[2]s}}}}
`, kind, name, replicas, crashesOn, image, replicas-1)
}

func (f fleet) flags(args ...string) []string {
	return slices.Concat(args, []string{"--kubeconfig=" + f.Kubeconfig, "--insecure-registry=" + f.registry.Host})
}

func (f fleet) archmove(t testing.TB, args ...string) tc.Result {
	return tc.Exec(t, "", archmoveFor(t, args[0]), f.flags(args...)...)
}

// archmoveFor leaves the race detector out of a plan, which it would slow tenfold. The plan's own tests have it.
func archmoveFor(t testing.TB, command string) string {
	if command == "plan" {
		return tc.ReleaseBinary(t, "archmove")
	}
	return tc.Binary(t, "archmove")
}

func (f fleet) status(t testing.TB, flags ...string) map[string]move.Row {
	result := f.archmove(t, append([]string{"status", "-o", "json"}, flags...)...)
	var status move.Status
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &status), result.Stderr)
	rows := map[string]move.Row{}
	for _, row := range status.Workloads {
		rows[row.Name] = row
	}
	return rows
}

func (f fleet) waitUntilReady(t testing.TB, replicas map[string]int) {
	tc.Eventually(t, func(c *assert.CollectT) {
		for app, want := range replicas {
			assert.Equal(c, want, f.runner.Record(app).Ready, app)
		}
	})
}

// teams is how many namespaces the sixty workloads share. Each step of a move lists its namespace's budgets.
const teams = 12

func team(i int) string { return fmt.Sprint("team-", i%teams) }

// ofTeams adds the flags that select the sixty workloads and their DaemonSet, but not the webhook,
// and lets a move go as fast as the API server can.
func ofTeams(args ...string) []string {
	return slices.Concat(args, []string{"-A", "--selector=crashes-on", "--kube-api-qps=1000"})
}

// sixty creates 45 workloads that can move, 3 that crash on arm64, and 12 that are blocked.
func (f fleet) sixty(t testing.TB) (replicas map[string]int) {
	replicas = map[string]int{}
	for i := range teams {
		f.Namespace(t, team(i))
	}
	var text strings.Builder
	for i := range 60 {
		kind := "Deployment"
		name := fmt.Sprint("web-", i)
		image := f.multi
		crashesOn := ""
		switch {
		case i%20 == 7: // named so that they are not three in a row, which would stop the run
			name = fmt.Sprint("web-", i, "-crashes")
			crashesOn = "arm64"
		case i%5 == 0:
			name = fmt.Sprint("legacy-", i)
			image = f.amd
		case i%15 == 1:
			kind = "StatefulSet"
		}
		replicas[name] = 2 + i%2
		manifest := guardedApp(kind, name, image, replicas[name], crashesOn)
		text.WriteString(strings.ReplaceAll(manifest, "metadata: {name:", "metadata: {namespace: "+team(i)+", name:"))
	}
	f.Kubectl(t, text.String(), "create", "--validate=false", "-f", "-")
	f.waitUntilReady(t, replicas)
	return replicas
}

// checkMoved holds the cluster to the outcome of a whole move. A replacement that is made while the webhook
// is down stays on amd64 and has to go again, so a workload may lose one replacement for each outage.
func (f fleet) checkMoved(t *testing.T, replicas map[string]int, outages int) {
	f.waitUntilReady(t, replicas)
	rows := f.status(t, ofTeams()...)
	for app, count := range replicas {
		record := f.runner.Record(app)
		assert.GreaterOrEqual(t, record.Fewest, count-1, "the budget of %s", app)
		assert.LessOrEqual(t, record.LostAgain, outages, app)
		switch {
		case strings.HasSuffix(app, "-crashes"):
			assert.Equal(t, move.Held, rows[app].State, app)
			assert.Equal(t, map[string]int{"amd64": count}, rows[app].Pods, app)
			assert.LessOrEqual(t, record.Lost, outages, "a failed canary costs %s nothing", app)
		case strings.HasPrefix(app, "web-"):
			assert.Equal(t, move.Moved, rows[app].State, app)
			assert.Equal(t, count, record.Lost, app)
		default:
			assert.Equal(t, move.Blocked, rows[app].State, app)
			assert.Zero(t, record.Lost, app)
		}
	}
	for app, nodes := range f.nodesByApp(t) {
		assert.Greater(t, len(slices.Compact(slices.Sorted(slices.Values(nodes)))), 1, "%s is piled on one node", app)
	}
}

func (f fleet) nodesByApp(t testing.TB) map[string][]string {
	pods, err := f.Client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{LabelSelector: "app"})
	require.NoError(t, err)
	nodes := map[string][]string{}
	for _, pod := range pods.Items {
		nodes[pod.Labels["app"]] = append(nodes[pod.Labels["app"]], pod.Spec.NodeName)
	}
	return nodes
}

func TestMovingSixtyWorkloads(t *testing.T) {
	f := newFleet(t, 10)
	f.Kubectl(t, fmt.Sprintf(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: logs}, spec: {selector: {matchLabels: {app: logs}}, template: {metadata: {labels: {app: logs, crashes-on: ""}},
 spec: {tolerations: [{operator: Exists}], containers: [{name: c, image: %q, resources: {requests: {cpu: 500m}}}]}}}}`, f.multi), "create", "-f", "-")
	replicas := f.sixty(t)
	quickly := ofTeams("move", "--yes", "--settle=300ms", "--parallel=20")

	refused := f.archmove(t, ofTeams("move", "--yes", "--assume-autoscaler")...)
	assert.Equal(t, 2, refused.Status)
	assert.Contains(t, refused.Stdout, "Obstacle: the cluster has no kubemoor webhook")
	assert.Contains(t, refused.Stderr, "an obstacle stops the move")

	t.Log("the nodes that the plan asks for are built")
	// With this headroom the amd64 nodes that remain have no gap worth filling, so the plan holds nothing back.
	planning := []string{"plan", "--prices=" + tc.WriteFile(t, "prices.csv", planPrices), "--headroom=0.17", "--cluster-name=test", "-o", "json"}
	planned := f.archmove(t, planning...)
	var p plan.Plan
	require.NoError(t, json.Unmarshal([]byte(planned.Stdout), &p), planned.Stderr)
	assert.Less(t, p.After.Monthly, p.Repacked.Monthly)
	require.Len(t, p.Staying, 12)
	dump := f.Kubectl(t, "", "get", "nodes,pods,deploy,sts,ds", "-A", "-o", "json")
	assert.Equal(t, planned.Stdout, strings.Replace(tc.Output(t, dump, archmoveFor(t, "plan"), f.flags(append(planning, "-f", "-")...)...),
		`"obstacles": [`, `"obstacles": [`+"\n    \"the cluster has no kubemoor webhook, which steers the pods\",", 1), "a dump gives the same plan")
	for i, node := range p.Add {
		f.AddNodes(t, pricedNode(fmt.Sprint("arm64-", i), node.Architecture, node.InstanceType))
	}
	install := f.installWebhook(t, "--cache-ttl=5m")
	webhook, _ := install.start(t)

	t.Log("all that can move do")
	assert.Contains(t, f.archmove(t, ofTeams("move", "--dry-run")...).Stdout, "Workloads to move to arm64: 48. Skipped: 12.")
	assert.Equal(t, 2, f.archmove(t, ofTeams("move")...).Status, "it asks, and gets no answer")
	f.runner.Reset()
	moved := f.archmove(t, quickly...)
	t.Log(moved.Stdout, moved.Stderr) // an assertion would cut it short
	assert.Equal(t, 1, moved.Status)
	assert.Contains(t, moved.Stdout, "Done: 45. Went back: 3. Stopped: 0.")
	f.checkMoved(t, replicas, 0)

	t.Log("the way back empties the arm64 nodes")
	back := f.archmove(t, append(quickly, "--to=amd64")...)
	t.Log(back.Stdout, back.Stderr)
	require.Zero(t, back.Status)
	f.waitUntilReady(t, replicas)
	for app, row := range f.status(t, ofTeams()...) {
		assert.True(t, app == "logs" || row.Pods["arm64"] == 0 && row.State != move.Movable, "%+v", row)
	}
	assert.Equal(t, 60, strings.Count(f.archmove(t, "release", "-A").Stdout, "released"))

	t.Log("the result is the same after kill -9 of archmove, and of the webhook")
	f.runner.Reset()
	settling := tc.Run(t, tc.Binary(t, "archmove"), f.flags("move", "-A", "--yes", "--settle=1h", "web-2", "web-3", "web-4")...)
	tc.Poll(t, func() bool { return strings.Count(settling.Log(), "detached") == 3 })
	settling.Kill()
	crashing := tc.Run(t, tc.Binary(t, "archmove"), f.flags("move", "-A", "--yes", "web-27-crashes")...)
	tc.Poll(t, func() bool { return strings.Contains(crashing.Log(), "detached") })
	crashing.Kill()
	second := tc.Run(t, tc.Binary(t, "archmove"), f.flags(quickly...)...)
	second.WaitForLog(t, "evicted web-")
	webhook.Kill()
	install.start(t)
	// A kill in the middle of an eviction can make the API server hold the budget for two minutes.
	require.Eventually(t, func() bool { return !second.Running() }, 4*time.Minute, 50*time.Millisecond)
	assert.Contains(t, second.Log(), "Stopped: 0.")
	f.checkMoved(t, replicas, 1)

	t.Log("without the nodes that the plan removes, the scheduler places every pod, at the plan's cost")
	for _, node := range p.Remove {
		require.NoError(t, f.Client.CoreV1().Nodes().Delete(t.Context(), node.Name, metav1.DeleteOptions{}))
	}
	f.DeletePods(t, "default")
	for i := range teams {
		f.DeletePods(t, team(i))
	}
	f.waitUntilReady(t, replicas)
	nodes, err := f.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	var hourly float64
	for _, node := range nodes.Items {
		hourly += map[string]float64{"m7i": 0.40, "m7g": 0.30}[node.Labels[v1.LabelInstanceTypeStable]]
	}
	assert.InDelta(t, p.After.Monthly, hourly*730, 0.01)
	assert.Equal(t, map[string]int{"amd64": 3}, f.status(t, ofTeams()...)["web-7-crashes"].Pods, "a hold outlives the restart of every pod")

	t.Log("a second plan finds nothing to buy")
	var again plan.Plan
	planned = f.archmove(t, planning...)
	require.NoError(t, json.Unmarshal([]byte(planned.Stdout), &again), planned.Stderr)
	assert.Empty(t, again.Add)
	assert.InDelta(t, p.After.Monthly, again.Now.Monthly, 0.01)
	assert.Zero(t, again.Saving)
}

func TestWatchingUnderItsOwnAccount(t *testing.T) {
	f := newFleet(t, 2)
	late := tc.Push(t, f.registry, "shop/late:1", "linux/amd64")
	f.Kubectl(t, guardedApp("Deployment", "late", late, 2, "")+guardedApp("Deployment", "crashes", f.multi, 2, "arm64")+
		guardedApp("Deployment", "free", f.amd, 2, "")+guardedApp("Deployment", "guarded", f.amd, 2, ""), "create", "-f", "-")
	f.Kubectl(t, "", "delete", "pdb", "free")
	f.Kubectl(t, "", "patch", "pdb", "guarded", "--type=merge", "-p", `{"spec":{"minAvailable":2}}`)
	f.waitUntilReady(t, map[string]int{"late": 2, "crashes": 2, "free": 2, "guarded": 2})
	f.AddNodes(t, pricedNode("arm64-0", "arm64", "m7g"), pricedNode("arm64-1", "arm64", "m7g"))
	f.installWebhook(t).start(t)
	f.Install(t, "archmove/deploy")
	kubeconfig := f.KubeconfigFor(t, webhookNamespace, "kubemoor-archmove")
	client := tc.Clientset(t, kubeconfig)
	ref := func(name string) move.Ref { return move.Ref{Namespace: "default", Kind: "Deployment", Name: name} }
	movetest.ClusterContract(t, movekube.New(client, webhookNamespace), ref("free"), ref("guarded"))
	f.Kubectl(t, "", "patch", "configmap", "kubemoor-moves", "-n", webhookNamespace, "-p", `{"binaryData":null}`) // starts afresh
	_, err := client.CoreV1().ConfigMaps(webhookNamespace).Create(t.Context(), &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "other"}}, metav1.CreateOptions{})
	require.ErrorContains(t, err, "forbidden")
	prices := "--prices=" + tc.WriteFile(t, "prices.csv", planPrices)
	assert.Contains(t, f.archmove(t, "move", "--dry-run").Stdout, "Workloads to move to arm64: 1.")
	assert.Contains(t, f.archmove(t, "status", prices).Stdout, "no move has recorded the nodes")
	tc.Eventually(t, func(c *assert.CollectT) {
		probe := f.pod("", f.amd)
		probe.GenerateName = "probe-"
		_, err := client.CoreV1().Pods("default").Create(t.Context(), probe, metav1.CreateOptions{})
		assert.ErrorContains(c, err, "only as dry runs")
	})

	address := tc.FreeAddress(t)
	watcher := tc.Run(t, tc.Binary(t, "archmove"), slices.Concat(f.ShippedArgs(t, webhookNamespace, "kubemoor-archmove", "archmove"), f.registryFlags(), []string{
		"--kubeconfig=" + kubeconfig, "--listen=" + address, "--interval=200ms", "--settle=200ms", prices,
		"--policy=" + filepath.Join(tc.Root(), "examples/webhook/deploy/placement.yaml"),
	})...)
	watcher.WaitForLog(t, "it is held on amd64")
	tc.Push(t, f.registry, "shop/late:1", "linux/amd64", "linux/arm64")
	tc.Poll(t, func() bool {
		return metric(t, "http://"+address, `kubemoor_move_cores{architecture="arm64",namespace="default",state="moved"}`) == 0.5
	})
	assert.InDelta(t, -0.6, metric(t, "http://"+address, "kubemoor_move_hourly_saving"), 1e-9, "two nodes were bought, and none is gone")
	assert.InDelta(t, 0.8, metric(t, "http://"+address, `kubemoor_move_hourly_bill{when="before"}`), 1e-9)
	const risen = "The bill has risen by 438.00 a month (75%)."
	assert.Contains(t, f.archmove(t, "status", prices).Stdout, risen)
	dump := f.Kubectl(t, "", "get", "nodes,pods,deploy,configmaps", "-A", "-o", "yaml")
	assert.Contains(t, tc.Output(t, dump, tc.Binary(t, "archmove"), f.flags("status", prices, "-f", "-")...), risen)
	assert.Regexp(t, `Warning +WentBack +deployment/crashes`, f.Kubectl(t, "", "get", "events"))
	assert.Zero(t, watcher.Stop())
	assert.NotContains(t, watcher.Log(), "forbidden")

	tc.Push(t, f.registry, "shop/late:1", "linux/amd64")
	assert.Equal(t, move.Misplaced, f.status(t)["late"].State)
	repaired := f.archmove(t, "repair", "--yes", "late")
	assert.Equal(t, 0, repaired.Status, repaired.Stdout, repaired.Stderr)
	tc.Eventually(t, func(c *assert.CollectT) { assert.Equal(c, map[string]int{"amd64": 2}, f.status(t)["late"].Pods) })
}

// BenchmarkMoveStatus runs archmove status on 5,000 nodes and 50,000 pods, against listing them in protobuf.
func BenchmarkMoveStatus(b *testing.B) {
	binary := tc.ReleaseBinary(b, "archmove")
	f := fleet{placement: newPlacement(b)}
	nodes := samples.MixedNodes(5000)
	f.AddNodes(b, nodes...)
	pods := make([]*v1.Pod, 50_000)
	for i := range pods {
		app := fmt.Sprint("app-", i/10)
		pods[i] = withCPU(f.pod(fmt.Sprint("pod-", i), f.multi), "100m")
		pods[i].Labels = map[string]string{"app": app, "pod-template-hash": "1"}
		pods[i].OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app + "-1", UID: "u", Controller: new(true)}}
		pods[i].Spec.NodeName = nodes[i%len(nodes)].Name
		for j := range 20 {
			pods[i].Spec.Containers[0].Env = append(pods[i].Spec.Containers[0].Env, v1.EnvVar{Name: fmt.Sprint("SETTING_", j), Value: "some value of a setting"})
		}
	}
	f.AddPods(b, pods...)
	config := tc.RESTConfig(b, f.Kubeconfig)
	config.ContentType = runtime.ContentTypeProtobuf
	core := kubernetes.NewForConfigOrDie(config).CoreV1()
	var listing, ours time.Duration
	var peak float64
	for b.Loop() {
		began := time.Now()
		_, err := core.Nodes().List(b.Context(), metav1.ListOptions{})
		require.NoError(b, err)
		_, err = core.Pods("").List(b.Context(), metav1.ListOptions{})
		require.NoError(b, err)
		listing += time.Since(began)

		began = time.Now()
		output, mebibytes := withPeakMemory(b, binary, f.flags("status", "-A")...)
		ours += time.Since(began)
		require.Equal(b, 5000, strings.Count(output, "Deployment"))
		peak = max(peak, mebibytes)
	}
	b.ReportMetric(ours.Seconds()/listing.Seconds(), "x-time")
	b.ReportMetric(peak, "peak-MiB")
}

// withPeakMemory uses GNU time, since a child of this process would be charged with this one's memory.
func withPeakMemory(b *testing.B, program string, args ...string) (output string, mebibytes float64) {
	result := tc.Exec(b, "", tc.Program(b, "time"), append([]string{"-f", "%M", program}, args...)...)
	require.Zero(b, result.Status, result.Stderr)
	words := strings.Fields(result.Stderr)
	kibibytes, err := strconv.ParseFloat(words[len(words)-1], 64)
	require.NoError(b, err)
	return result.Stdout, kibibytes / 1024
}
