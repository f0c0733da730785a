package kube

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// LeadOptions configure [Lead]. The durations default to 15, 10 and 2 seconds.
type LeadOptions struct {
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
	Logger                                    *slog.Logger
}

// Validate reports durations that do not fit together.
func (o LeadOptions) Validate() error {
	o.setDefaults()
	if o.RetryPeriod <= 0 || float64(o.RenewDeadline) <= leaderelection.JitterFactor*float64(o.RetryPeriod) || o.LeaseDuration <= o.RenewDeadline || o.LeaseDuration < time.Second {
		return errors.New("the lease duration must be a second or more and above the renew deadline, and that above 1.2 retry periods")
	}
	return nil
}

func (o *LeadOptions) setDefaults() {
	o.LeaseDuration, o.RenewDeadline = cmp.Or(o.LeaseDuration, 15*time.Second), cmp.Or(o.RenewDeadline, 10*time.Second)
	o.RetryPeriod, o.Logger = cmp.Or(o.RetryPeriod, 2*time.Second), cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
}

// Lead calls run whenever this process holds the Lease, with a context that ends
// when it is lost. It blocks until ctx ends or run returns by itself.
func Lead(ctx context.Context, clientset kubernetes.Interface, namespace, lease string, run func(context.Context) error, opts LeadOptions) error {
	opts.setDefaults()
	host, _ := os.Hostname() // only a hint for people
	lock := &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: namespace, Name: lease}, Client: clientset.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()[:8]},
	}
	for ctx.Err() == nil {
		if again, err := term(ctx, lock, run, opts); !again {
			return err
		}
	}
	return nil
}

// term gives up the Lease only after run has returned.
func term(ctx context.Context, lock resourcelock.Interface, run func(context.Context) error, opts LeadOptions) (again bool, err error) {
	elected, done := make(chan context.Context, 1), make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: opts.LeaseDuration, RenewDeadline: opts.RenewDeadline, RetryPeriod: opts.RetryPeriod, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(held context.Context) { elected <- held }, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return false, err
	}
	campaign, resign := context.WithCancel(context.WithoutCancel(ctx))
	go func() { defer close(done); elector.Run(campaign) }()
	defer func() { resign(); <-done }()
	select {
	case <-ctx.Done():
		return false, nil
	case held := <-elected:
		opts.Logger.Info("elected leader", "identity", lock.Identity())
		running, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(held, stop)()
		err := run(running)
		return err == nil && held.Err() != nil, err
	}
}
