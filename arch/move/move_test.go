package move_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/move"
	"github.com/kubemoor/kubemoor/arch/move/movetest"
	"github.com/kubemoor/kubemoor/arch/move/plan"
)

type world struct {
	*movetest.Cluster
	t      *testing.T
	images *archtest.Resolver
}

func nodes(architecture string, count int) (all []*v1.Node) {
	for i := range count {
		node := archtest.Node(fmt.Sprint(architecture, "-", i), architecture)
		if architecture == "arm64" {
			node.Spec.Taints = []v1.Taint{{Key: v1.LabelArchStable, Value: "arm64", Effect: v1.TaintEffectNoSchedule}}
		}
		all = append(all, node)
	}
	return all
}

// newWorld starts the apps on three amd64 nodes, and then adds arm64 ones.
func newWorld(t *testing.T, arm64Nodes int, apps ...movetest.App) world {
	images := new(archtest.Resolver)
	images.Set("multi", "amd64", "arm64")
	images.Set("multi:2", "amd64", "arm64")
	images.Set("amd", "amd64")
	cluster, err := movetest.NewCluster(images)
	require.NoError(t, err)
	cluster.AddNodes(nodes("amd64", 3)...)
	for _, app := range apps {
		require.NoError(t, cluster.Apply(t.Context(), app))
	}
	cluster.AddNodes(nodes("arm64", arm64Nodes)...)
	return world{cluster, t, images}
}

func app(name string, replicas int) movetest.App {
	return movetest.App{Name: name, Image: "multi", Replicas: replicas, MilliCPU: 500}
}

func (w world) status(to string) move.Status {
	snapshot, err := w.Snapshot(w.t.Context(), "")
	require.NoError(w.t, err)
	status, err := move.Survey(w.t.Context(), snapshot, w.images, move.SurveyOptions{To: to})
	require.NoError(w.t, err)
	return status
}

// states describes each workload, such as "web moved map[arm64:3]".
func (w world) states() (lines []string) {
	for _, r := range w.status("").Workloads {
		lines = append(lines, fmt.Sprint(r.Name, " ", r.State, " ", r.Pods))
	}
	return lines
}

func (w world) prepare(opts move.Options) (*move.Mover, []*move.Step) {
	mover, err := move.NewMover(w, opts)
	require.NoError(w.t, err)
	steps, err := mover.Prepare(w.t.Context(), w.status(opts.To))
	require.NoError(w.t, err)
	return mover, steps
}

func (w world) move(ctx context.Context, opts move.Options) (outcomes []move.Outcome) {
	mover, steps := w.prepare(opts)
	for _, result := range mover.Run(ctx, steps) {
		outcomes = append(outcomes, result.Outcome)
	}
	return outcomes
}

func TestTheFakeKeepsTheContract(t *testing.T) {
	guarded := app("guarded", 2)
	guarded.MinAvailable = 2
	movetest.ClusterContract(t, newWorld(t, 1, app("free", 2), guarded), app("free", 2).Ref(), guarded.Ref())
}

func TestThereAndBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crashes := app("crashes", 3)
		hangs := app("hangs", 2)
		legacy := app("legacy", 2)
		web := app("web", 5)
		crashes.CrashesOn = "arm64"
		crashes.MinAvailable = 2
		hangs.HangsOn = "arm64"
		legacy.Image = "amd"
		web.MinAvailable = 4
		w := newWorld(t, 3, crashes, hangs, legacy, app("single", 1), web)

		began := time.Now()
		assert.Equal(t, []move.Outcome{move.WentBack, move.WentBack, move.Arrived}, w.move(t.Context(), move.Options{MaxUnavailable: 2, Room: plan.Room}))
		assert.InDelta(t, 5, time.Since(began).Minutes(), 0.2, "side by side, and the one that hangs takes the timeout")
		assert.Equal(t, []string{
			"crashes held map[amd64:3]", "hangs held map[amd64:2]", "legacy blocked map[amd64:2]", "single movable map[amd64:1]", "web moved map[arm64:5]",
		}, w.states())
		assert.Equal(t, []int{2, 0, 5}, []int{w.Evictions(crashes), w.Evictions(legacy), w.Evictions(web)}, "one pod, and its replacement")

		require.NoError(t, w.Apply(t.Context(), crashes))
		assert.Equal(t, "crashes held map[amd64:3]", w.states()[0], "a hold outlives a restart")
		crashes.Image = "multi:2"
		crashes.CrashesOn = ""
		require.NoError(t, w.Apply(t.Context(), crashes))
		assert.NotContains(t, w.states()[0], "held", "and ends with a new image")
		w.move(t.Context(), move.Options{})

		assert.Equal(t, []move.Outcome{move.Arrived, move.Arrived}, w.move(t.Context(), move.Options{To: "amd64"}))
		assert.Equal(t, "web held map[amd64:5]", w.states()[4])
		require.NoError(t, move.Release(t.Context(), w, web.Ref()))
		assert.Equal(t, "web movable map[amd64:5]", w.states()[4])
	})
}

func TestAHoldEndsWhenTheTagMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crashes := app("crashes", 2)
		crashes.CrashesOn = "arm64"
		w := newWorld(t, 2, crashes)
		w.move(t.Context(), move.Options{})
		w.images.Set("multi", "amd64", "arm64", "s390x")
		assert.Equal(t, []string{"crashes movable map[amd64:2]"}, w.states())
	})
}

func TestNothingIsEvictedWithoutRoomOrSteering(t *testing.T) {
	large := app("large", 2)
	large.MilliCPU = 5000
	w := newWorld(t, 1, large, app("web", 2))
	_, steps := w.prepare(move.Options{Room: plan.Room})
	assert.Contains(t, steps[0].Skip, "Insufficient cpu")
	assert.Contains(t, steps[1].Skip, "not to be piled on one")

	w.SetWebhookDown(true)
	mover, err := move.NewMover(w, move.Options{})
	require.NoError(t, err)
	_, err = mover.Prepare(t.Context(), w.status(""))
	require.ErrorIs(t, err, move.ErrNoSteering)
}

func TestAMoveWaitsForTheWebhookAndNeverLoops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		web := app("web", 4)
		w := newWorld(t, 2, web)
		goDown := func(move.Event) { w.SetWebhookDown(true) }
		assert.Equal(t, []move.Outcome{move.Stopped}, w.move(t.Context(), move.Options{OnEvent: goDown}))
		assert.Equal(t, 1, w.Evictions(web))
		assert.Empty(t, w.status("").Snapshot.Orders)
	})
}

func TestAnInterruptedMoveIsResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crashes := app("crashes", 3)
		crashes.CrashesOn = "arm64"
		w := newWorld(t, 2, crashes)
		ctx, interrupt := context.WithCancel(t.Context())
		assert.Equal(t, []move.Outcome{move.Stopped}, w.move(ctx, move.Options{OnEvent: func(move.Event) { interrupt() }}))
		assert.Equal(t, []string{"crashes movable map[amd64:2 arm64:1]"}, w.states())
		assert.Equal(t, []move.Outcome{move.WentBack}, w.move(t.Context(), move.Options{}))
		assert.Equal(t, []string{"crashes held map[amd64:3]"}, w.states())
		assert.Equal(t, 2, w.Evictions(crashes))
	})
}

func TestTwoRunsDoNotMoveTheSameWorkload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crashes := app("crashes", 3)
		web := app("web", 3)
		crashes.CrashesOn = "arm64"
		w := newWorld(t, 2, crashes, web)
		first, firstSteps := w.prepare(move.Options{})
		second, secondSteps := w.prepare(move.Options{})
		go first.Run(t.Context(), firstSteps)
		second.Run(t.Context(), secondSteps)
		time.Sleep(time.Hour)
		assert.Equal(t, []int{2, 3}, []int{w.Evictions(crashes), w.Evictions(web)})
	})
}

func TestRepair(t *testing.T) {
	w := newWorld(t, 6)
	require.NoError(t, w.Apply(t.Context(), app("web", 5)))
	w.images.Set("multi", "amd64")
	assert.Equal(t, []string{"web misplaced map[amd64:3 arm64:2]"}, w.states())
	mover, err := move.NewMover(w, move.Options{})
	require.NoError(t, err)
	mover.Repair(t.Context(), mover.PrepareRepair(t.Context(), w.status("")))
	assert.Equal(t, []string{"web blocked map[amd64:5]"}, w.states())
}

func TestAWatcherMovesInItsWindowOnceATagGainsArm64(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which starts at midnight on a Saturday
		legacy := app("legacy", 2)
		legacy.Image = "amd"
		w := newWorld(t, 2, legacy)
		window, err := move.ParseWindow("Fri-Sat 02:00-03:00")
		require.NoError(t, err)
		mover, err := move.NewMover(w, move.Options{MayEvict: func() bool { return window.Open(time.Now()) }})
		require.NoError(t, err)
		watcher, err := move.NewWatcher(mover, move.WatchOptions{Survey: func(context.Context) (move.Status, error) { return w.status(""), nil }})
		require.NoError(t, err)
		ctx, stop := context.WithCancel(context.Background())
		defer stop()
		go func() { _ = watcher.Start(ctx) }()
		time.Sleep(time.Hour)
		w.images.Set("amd", "amd64", "arm64")
		time.Sleep(59 * time.Minute)
		assert.Equal(t, []string{"legacy movable map[amd64:2]"}, w.states())
		time.Sleep(10*time.Minute + time.Second)
		assert.Equal(t, []string{"legacy moved map[arm64:2]"}, w.states())
	})
}

func TestWindows(t *testing.T) {
	window, err := move.ParseWindow("sat-mon,Wed 22:00-06:00 Etc/GMT-2")
	require.NoError(t, err)
	for at, want := range map[string]bool{"2026-01-05 20:00": true, "2026-01-06 03:59": true, "2026-01-06 04:00": false, "2026-01-06 20:00": false} {
		parsed, err := time.Parse("2006-01-02 15:04", at)
		require.NoError(t, err)
		assert.Equal(t, want, window.Open(parsed), at)
	}
	for _, text := range []string{"nights", "22:00", "Mo 1:00-2:00", "25:00-26:00", "01:00-01:00", "01:00-02:00 Nowhere"} {
		_, err := move.ParseWindow(text)
		assert.Error(t, err, text)
	}
}

func TestWhatIsSkippedAndWhatStopsEverything(t *testing.T) {
	dump := "{kind: Node, metadata: {name: a, labels: {kubernetes.io/arch: amd64}}}\n---\n{kind: Node, metadata: {name: b, labels: {kubernetes.io/arch: arm64}}}\n"
	add := func(name, kind string, replicas int, meta, spec, ready string) {
		for i := range replicas {
			dump += fmt.Sprintf("---\n{kind: Pod, metadata: {name: %s-%d, ownerReferences: [{kind: %s, name: %[1]s, controller: true}], %[4]s}, status: {conditions: [{type: Ready, status: %[6]q}]},"+
				" spec: {nodeName: a, containers: [{name: c, image: multi}], %[5]s}}\n", name, i, kind, meta, spec, ready)
		}
	}
	add("cache", "StatefulSet", 2, "", "volumes: [{name: v, emptyDir: {}}]", "True")
	add("careful", "ReplicaSet", 2, "annotations: {karpenter.sh/do-not-disrupt: 'true'}", "", "True")
	add("cni", "DaemonSet", 1, "", "initContainers: [{name: i, image: amd}]", "True")
	add("import", "Job", 2, "", "", "True")
	add("lone", "ReplicaSet", 1, "", "", "True")
	add("opted-out", "ReplicaSet", 2, "labels: {kubemoor/ignore: 'true'}", "", "True")
	add("sick", "ReplicaSet", 2, "", "", "False")
	snapshot, err := move.ReadDump([]string{"-"}, strings.NewReader(dump))
	require.NoError(t, err)
	w := newWorld(t, 0)
	status, err := move.Survey(t.Context(), snapshot, w.images, move.SurveyOptions{})
	require.NoError(t, err)
	assert.Regexp(t, `1 arm64 nodes are untainted.*DaemonSet default/cni cannot run on arm64`, status.Obstacles)
	mover, err := move.NewMover(w, move.Options{})
	require.NoError(t, err)
	steps, err := mover.Prepare(t.Context(), status)
	require.NoError(t, err)
	for i, want := range []string{"--allow-volumes", "--allow-do-not-disrupt", "blocked: image", "a Job", "--allow-single-replica", "leaves its pods alone", "unhealthy"} {
		assert.Contains(t, steps[i].Skip, want)
	}
}

func TestStoredOrders(t *testing.T) {
	const stored = `{"apiVersion":"kubemoor/v1","workload":{"namespace":"shop","kind":"Deployment","name":"web"},"hold":{"on":"amd64","reason":"r","images":{"c":["web:1"]}}}`
	orders, err := move.DecodeOrders(map[string]string{"shop_Deployment_web": stored, "later": `{"apiVersion":"kubemoor/v2"}`})
	require.ErrorContains(t, err, "this release reads kubemoor/v1")
	assert.Equal(t, move.Images{"c": {"web:1"}}, orders[move.Ref{Namespace: "shop", Kind: "Deployment", Name: "web"}].Hold.Images)
}

// outage is a cluster whose webhook is down for just the first eviction, after the dry run has passed.
type outage struct {
	*movetest.Cluster
	isOver bool
}

func (o *outage) Evict(ctx context.Context, pod *v1.Pod, force bool) error {
	o.SetWebhookDown(!o.isOver)
	defer o.SetWebhookDown(false)
	o.isOver = true
	return o.Cluster.Evict(ctx, pod, force)
}

func TestAReplacementThatMissedTheTargetIsTheNextToGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crashes := app("crashes", 3)
		crashes.CrashesOn = "arm64"
		w := newWorld(t, 2, crashes)
		before := w.status("").Workloads[0].Workload.Pods

		mover, err := move.NewMover(&outage{Cluster: w.Cluster}, move.Options{})
		require.NoError(t, err)
		steps, err := mover.Prepare(t.Context(), w.status(""))
		require.NoError(t, err)
		mover.Run(t.Context(), steps)

		assert.Equal(t, []string{"crashes held map[amd64:3]"}, w.states())
		assert.Equal(t, 3, w.Evictions(crashes), "the first pod, the replacement that missed arm64, and the one that crashed")
		assert.Subset(t, w.status("").Workloads[0].Workload.Pods, before[1:], "the other two pods were never touched")
	})
}

func TestWorkloadsAreNamedAsInKubectl(t *testing.T) {
	w := newWorld(t, 0, app("web", 1), app("other", 1))
	snapshot, err := w.Snapshot(t.Context(), "")
	require.NoError(t, err)
	for name, want := range map[string]int{
		"web": 1, "deploy/web": 1, "Deployment/web": 1, "deployments.apps/web": 1,
		"sts/web": 0, "deployment": 0, "deploy/we": 0,
	} {
		status, err := move.Survey(t.Context(), snapshot, w.images, move.SurveyOptions{Names: []string{name}})
		require.NoError(t, err)
		assert.Len(t, status.Workloads, want, name)
	}
}
