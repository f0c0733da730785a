package admission

import (
	"context"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"

	"github.com/kubemoor/kubemoor/internal/kube/apiserver"
)

const (
	notifyWorkers = 4
	// maxNotices bounds the events that wait, and those that are remembered as sent.
	maxNotices = 20_000
	// maxNoticeTries is about a minute's worth.
	maxNoticeTries = 18
)

// notice is a Warning event about a pod.
type notice struct {
	pod v1.ObjectReference
	warning
}

func noticeOf(pod *v1.Pod, w warning) notice {
	return notice{pod: v1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}, warning: w}
}

// send names the event after the pod and the reason, so that replicas and retries make one.
func (n notice) send(ctx context.Context, client kubernetes.Interface) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return apiserver.RecordEvent(ctx, client, apiserver.Event{
		About: n.pod, From: "kubemoor-webhook", Type: v1.EventTypeWarning, Reason: n.Reason, Message: n.Message, Once: true,
	})
}

// notifier records events in the background, since a pod may be bound and gone from view at once.
type notifier struct {
	client kubernetes.Interface
	log    *slog.Logger
	queue  workqueue.TypedRateLimitingInterface[notice]
	seen   *lru.Cache[string, struct{}]
}

func newNotifier(client kubernetes.Interface, log *slog.Logger) *notifier {
	seen, _ := lru.New[string, struct{}](maxNotices) // it fails only for a size below one
	return &notifier{client: client, log: log, queue: newQueue[notice](), seen: seen}
}

func (n *notifier) add(pod *v1.Pod, w warning) {
	seen, _ := n.seen.ContainsOrAdd(pod.Namespace+"/"+pod.Name+"/"+string(pod.UID)+"/"+w.Reason, struct{}{})
	if seen {
		return
	}
	if n.queue.Len() >= maxNotices {
		n.log.Warn("too many events are waiting; one is dropped", "pod", pod.Namespace+"/"+pod.Name, "message", w.Message)
		return
	}
	n.queue.Add(noticeOf(pod, w))
}

func (n *notifier) run(ctx context.Context) {
	var wg sync.WaitGroup
	for range notifyWorkers {
		wg.Go(func() {
			for n.work(ctx) {
			}
		})
	}
	<-ctx.Done()
	n.queue.ShutDown()
	wg.Wait()
}

func (n *notifier) work(ctx context.Context) bool {
	next, shutDown := n.queue.Get()
	if shutDown || ctx.Err() != nil {
		return false
	}
	defer n.queue.Done(next)
	err := next.send(ctx, n.client)
	namespaceGone := apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, v1.NamespaceTerminatingCause)
	switch {
	case err == nil, namespaceGone, ctx.Err() != nil:
		n.queue.Forget(next)
	case n.queue.NumRequeues(next) < maxNoticeTries:
		n.queue.AddRateLimited(next)
	default:
		n.queue.Forget(next)
		n.log.Warn("an event could not be recorded", "pod", next.pod.Namespace+"/"+next.pod.Name, "message", next.Message, "error", err)
	}
	return true
}
