package standin

import (
	"context"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/kubemoor/kubemoor/internal/kube/apiserver"
)

// CrashLabel on a pod names the start of the names of the nodes on which it crashes.
const CrashLabel = "crashes-on"

// Runner stands in for the kubelets. It marks bound pods Ready or crashing, and removes those that are being deleted.
type Runner struct {
	mu sync.Mutex
	// ready has each app's Ready pods, and atReset those of all apps when Reset was last called.
	ready   map[string]map[types.UID]bool
	atReset map[types.UID]bool
	records map[string]Record
}

// Record is what has happened to an app since Reset.
type Record struct {
	// Ready counts its Ready pods now, and Fewest is the least that it has had.
	Ready, Fewest int
	// Lost counts the pods that were Ready at Reset, and have gone.
	Lost int
	// LostAgain counts the pods that became Ready later, and have gone too.
	LostAgain int
}

// StartRunner runs until the test ends. An app is the pods with one value of the label "app".
func StartRunner(t testing.TB, client kubernetes.Interface) *Runner {
	r := &Runner{ready: map[string]map[types.UID]bool{}}
	r.Reset()
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	pods := apiserver.NewInformer(client.CoreV1().Pods(""), new(v1.Pod), apiserver.Source[*v1.Pod]{
		Clientset: client,
		OnDelete:  func(pod *v1.Pod) { r.note(pod, false) },
		OnChange: func(pod *v1.Pod) {
			r.note(pod, pod.DeletionTimestamp == nil && pod.Status.Phase == v1.PodRunning && !crashes(pod))
			running.Go(func() { run(t.Context(), client, pod) })
		},
	})
	running.Go(func() { _ = pods.Start(t.Context()) })
	return r
}

func crashes(pod *v1.Pod) bool {
	return pod.Labels[CrashLabel] != "" && strings.HasPrefix(pod.Spec.NodeName, pod.Labels[CrashLabel])
}

// run leaves a failure to the pod's next change, or to the test's own waiting.
func run(ctx context.Context, client kubernetes.Interface, pod *v1.Pod) {
	pods := client.CoreV1().Pods(pod.Namespace)
	switch {
	case pod.DeletionTimestamp != nil:
		waitForBudget(ctx, client, pod)
		_ = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
		return
	case pod.Spec.NodeName == "" || pod.Status.Phase == v1.PodRunning:
		return
	}
	pod = pod.DeepCopy()
	pod.Status.Phase = v1.PodRunning
	ready := v1.PodCondition{Type: v1.PodReady, Status: v1.ConditionTrue}
	if crashes(pod) {
		ready.Status = v1.ConditionFalse
		status := v1.ContainerStatus{Name: pod.Spec.Containers[0].Name, Image: pod.Spec.Containers[0].Image, RestartCount: 2}
		status.State.Waiting = &v1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
		status.LastTerminationState.Terminated = &v1.ContainerStateTerminated{ExitCode: 255}
		pod.Status.ContainerStatuses = []v1.ContainerStatus{status}
	}
	pod.Status.Conditions = append(pod.Status.Conditions, ready)
	_, _ = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
}

// waitForBudget stands for the time that a real pod takes to end. If a StatefulSet's pod is back under
// its name before the budget's controller has seen it go, that counts it as evicted for two minutes.
func waitForBudget(ctx context.Context, client kubernetes.Interface, pod *v1.Pod) {
	_ = wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		budget, err := client.PolicyV1().PodDisruptionBudgets(pod.Namespace).Get(ctx, pod.Labels["app"], metav1.GetOptions{})
		if err != nil {
			return true, nil // it has none
		}
		_, isCounted := budget.Status.DisruptedPods[pod.Name]
		return !isCounted, nil
	})
}

func (r *Runner) note(pod *v1.Pod, isReady bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	app := pod.Labels["app"]
	if r.ready[app] == nil {
		r.ready[app] = map[types.UID]bool{}
	}
	switch {
	case isReady:
		r.ready[app][pod.UID] = true
	case r.ready[app][pod.UID]:
		delete(r.ready[app], pod.UID)
		r.countLoss(app, pod)
	}
}

func (r *Runner) countLoss(app string, pod *v1.Pod) {
	record := r.records[app]
	record.Fewest = min(record.Fewest, len(r.ready[app]))
	if r.atReset[pod.UID] {
		record.Lost++
	} else {
		record.LostAgain++
	}
	r.records[app] = record
}

// Reset starts the counts afresh.
func (r *Runner) Reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.records = map[string]Record{}
	r.atReset = map[types.UID]bool{}
	for app, pods := range r.ready {
		r.records[app] = Record{Fewest: len(pods)}
		maps.Copy(r.atReset, pods)
	}
}

// Record gives an app's counts.
func (r *Runner) Record(app string) Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	record := r.records[app]
	record.Ready = len(r.ready[app])
	return record
}
