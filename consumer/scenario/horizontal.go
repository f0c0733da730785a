package scenario

import (
	"context"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemoor/kubemoor/consumer"
	"github.com/kubemoor/kubemoor/consumer/kube"
)

const targetPercent = 50

// Horizontal checks that a HorizontalPodAutoscaler takes a controller from one replica
// to three under load, that use per replica falls, and that it shrinks again.
// The cluster needs the metrics API.
func Horizontal(ctx context.Context, t Target, resource v1.ResourceName, kind consumer.Kind, spread consumer.Spread) (err error) {
	size := consumer.Amount{Millicores: 200, Bytes: 192 << 20}
	w, err := t.Consumer.Create(ctx, consumer.Spec{
		Name: newName("horizontal"), Kind: kind, Spread: spread, Resources: v1.ResourceRequirements{Requests: size.ResourceList()},
	})
	if err != nil {
		return err
	}
	defer cleanUp(ctx, &err, w.Close)
	request := size.Millicores
	consume := w.ConsumeCPU
	if resource == v1.ResourceMemory {
		request = size.Bytes
		consume = w.ConsumeMemory
	}
	high := consumer.LoadFor(3, request, targetPercent)
	low := consumer.LoadFor(1, request, targetPercent)
	tolerance := high / 30
	if spread == consumer.ThroughService {
		tolerance = high * 6 / 10 // all that chance allows is that no replica has the whole load
	}
	autoscalers := t.Clientset.AutoscalingV2().HorizontalPodAutoscalers(t.Namespace)
	err = t.run(
		step{"loading one replica", func() error { return consume(ctx, high) }},
		step{"waiting for it to use the load", func() error { return w.WaitForUse(ctx, resource, high, high/20) }},
		step{"creating the autoscaler", func() error {
			_, err := autoscalers.Create(ctx, newHorizontal(w.Name(), kind, resource), metav1.CreateOptions{})
			return err
		}},
	)
	if err != nil {
		return err
	}
	defer cleanUp(ctx, &err, func(ctx context.Context) error { return autoscalers.Delete(ctx, w.Name(), metav1.DeleteOptions{}) })
	err = t.run(
		step{"waiting for three replicas", func() error { return w.WaitForReplicas(ctx, 3) }},
		step{"waiting for each to use a third", func() error { return w.WaitForUse(ctx, resource, high/3, tolerance) }},
		step{"lowering the load", func() error { return consume(ctx, low) }},
		step{"waiting for one replica", func() error { return w.WaitForReplicas(ctx, 1) }},
	)
	if err != nil {
		if seen, failed := autoscalers.Get(context.WithoutCancel(ctx), w.Name(), metav1.GetOptions{}); failed == nil {
			for _, condition := range seen.Status.Conditions {
				err = fmt.Errorf("%w; the autoscaler says: %s", err, condition.Message)
			}
		}
	}
	return err
}

func newHorizontal(name string, kind consumer.Kind, resource v1.ResourceName) *autoscalingv2.HorizontalPodAutoscaler {
	target := autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: string(kind), Name: name}
	if kind == consumer.ReplicationController {
		target.APIVersion = "v1"
	}
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{kube.Label: name}},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: target, MaxReplicas: 6,
			Metrics: []autoscalingv2.MetricSpec{{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
				Name: resource, Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(targetPercent))},
			}}},
			// The default window would add five minutes.
			Behavior: &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleDown: &autoscalingv2.HPAScalingRules{StabilizationWindowSeconds: new(int32(3))}},
		},
	}
}
