package scenario

import (
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/kubemoor/kubemoor/consumer"
	"github.com/kubemoor/kubemoor/consumer/kube"
)

// Vertical uses three times a Deployment's CPU request, and checks that a
// VerticalPodAutoscaler raises its pods' limits.
func Vertical(ctx context.Context, t Target) (err error) {
	const limit = 200
	client := t.Clientset.CoreV1().RESTClient()
	if concrete, ok := client.(*rest.RESTClient); ok && concrete == nil {
		return errors.New("a fake clientset cannot create a VerticalPodAutoscaler")
	}
	// The Vertical Pod Autoscaler leaves a single replica alone.
	w, err := t.Consumer.Create(ctx, consumer.Spec{Name: newName("vertical"), Kind: consumer.Deployment, Replicas: 2, Resources: v1.ResourceRequirements{
		Requests: consumer.Amount{Millicores: 50}.ResourceList(), Limits: consumer.Amount{Millicores: limit}.ResourceList(),
	}})
	if err != nil {
		return err
	}
	defer cleanUp(ctx, &err, w.Close)
	path := "/apis/autoscaling.k8s.io/v1/namespaces/" + t.Namespace + "/verticalpodautoscalers"
	body := fmt.Appendf(nil, `{"apiVersion":"autoscaling.k8s.io/v1","kind":"VerticalPodAutoscaler","metadata":{"name":%[1]q,"labels":{%[2]q:%[1]q}},
		"spec":{"targetRef":{"apiVersion":"apps/v1","kind":"Deployment","name":%[1]q},"updatePolicy":{"updateMode":"Recreate"}}}`, w.Name(), kube.Label)
	if err := client.Post().AbsPath(path).SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error(); err != nil {
		return fmt.Errorf("creating a VerticalPodAutoscaler (is it installed?): %w", err)
	}
	defer cleanUp(ctx, &err, func(ctx context.Context) error { return client.Delete().AbsPath(path, w.Name()).Do(ctx).Error() })
	return t.run(
		step{"waiting for two replicas", func() error { return w.WaitForReplicas(ctx, 2) }},
		step{"using 300% of the request", func() error { return w.ConsumePercentOfRequest(ctx, v1.ResourceCPU, 300) }},
		step{"waiting for higher limits", func() error { return w.WaitForLimitAbove(ctx, v1.ResourceCPU, limit) }},
	)
}
