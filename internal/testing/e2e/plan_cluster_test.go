package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemoor/kubemoor/arch/archtest"
)

// nightlyAndAutoscaler have no pods of their own while the plan is made. The storefront has 4 replicas.
const nightlyAndAutoscaler = `---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly, namespace: platform}, spec: {schedule: "0 3 * * *", jobTemplate: {spec: {template: {
 metadata: {labels: {app: nightly}}, spec: {restartPolicy: Never, containers: [{name: app, image: %q, resources: {requests: {cpu: 3500m, memory: 7Gi}}}]}}}}}}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: storefront, namespace: shop},
 spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: storefront}, minReplicas: 4, maxReplicas: 12}}
`

// newPricedCluster is the real cluster on AWS's types, with the webhook, and with what a careless plan would break:
// a large CronJob, a pool that is kept for one workload, and a workload that needs amd64 in every zone.
func newPricedCluster(t *testing.T) realCluster {
	r := newRealCluster(t)
	r.StartControllers(t, []string{"job"})
	for _, node := range r.listNodes(t) {
		_, err := r.Client.CoreV1().Nodes().UpdateStatus(t.Context(), asAWSType(t, &node, "m7i.2xlarge"), metav1.UpdateOptions{})
		require.NoError(t, err)
	}
	r.addIngestPool(t)
	for i, zone := range realZones[1:] {
		r.AddNodes(t, inZone(asAWSType(t, archtest.Node(fmt.Sprint("more-", i), "linux/amd64"), "m7i.2xlarge"), zone))
	}

	more := []tenant{
		{namespace: "platform", name: "indexer", replicas: 2, cpu: "1500m", budget: oneUnavailable,
			podSpec: "nodeSelector: {pool: ingest}, tolerations: [{key: dedicated, value: ingest, effect: NoSchedule}]"},
		// Without these, arm64 would save no more than the room that stays idle on the queue's nodes costs.
		{namespace: "platform", name: "encoder", replicas: 14, cpu: "1", budget: oneUnavailable},
		{namespace: "pay", name: "licences", replicas: 9, cpu: "250m", image: r.amd, podSpec: spreadOverZones("licences", "DoNotSchedule")},
	}
	var text strings.Builder
	fmt.Fprintf(&text, nightlyAndAutoscaler, r.multi)
	for _, w := range more {
		text.WriteString(w.manifest(r.multi))
	}
	r.Kubectl(t, text.String(), "create", "-f", "-")
	r.tenants = append(r.tenants, more...)
	r.waitForDaemons(t)
	r.startWebhook(t)

	// Only this node has room for the CronJob, and a careless plan would find it idle.
	r.AddNodes(t, inZone(asAWSType(t, archtest.Node("spare", "linux/amd64"), "m7i.2xlarge"), realZones[0]))
	r.waitForDaemons(t)
	return r
}

func (r realCluster) addIngestPool(t *testing.T) {
	for i, zone := range realZones[:2] {
		node := archtest.Node(fmt.Sprint("ingest-", i), "linux/amd64")
		node.Labels["pool"] = "ingest"
		node.Spec.Taints = []v1.Taint{{Key: "dedicated", Value: "ingest", Effect: v1.TaintEffectNoSchedule}}
		r.AddNodes(t, inZone(asAWSType(t, node, "m7i.xlarge"), zone))
	}
}
