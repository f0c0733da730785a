package e2e

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/consumer"
	"github.com/kubemoor/kubemoor/consumer/kube"
	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/internal/testing/e2e/standin"
	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
	ca "github.com/kubemoor/kubemoor/internal/testing/testautoscaler"
)

// runningExpander is the binary, and a connection to it as the autoscaler would have.
type runningExpander struct {
	*tc.Process
	conn   *grpc.ClientConn
	health string
	tls    tc.TLS
}

func startExpander(t *testing.T, binary []string, flags ...string) runningExpander {
	files := tc.NewTLS(t)
	address := tc.FreeAddress(t)
	health := tc.FreeAddress(t)
	p := tc.Run(t, binary[0], slices.Concat(binary[1:], files.Flags(), flags, []string{"--listen=" + address, "--http-listen=" + health})...)
	p.WaitForURL(t, "http://"+health+"/readyz")
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(credentials.NewClientTLSFromCert(files.Authority.Pool(), "")))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, conn.Close()) })
	return runningExpander{p, conn, "http://" + health, files}
}

// groupNode is a node of an instance type in the shipped prices, with room for two of the story's pods.
func groupNode(name, instanceType string) *v1.Node {
	node := archtest.Node(name, map[string]string{"m7i.xlarge": "linux/amd64", "m7g.xlarge": "linux/arm64"}[instanceType])
	node.Labels["karpenter.sh/capacity-type"] = "on-demand"
	node.Labels[v1.LabelInstanceTypeStable] = instanceType
	node.Status.Allocatable[v1.ResourceCPU] = consumer.Amount{Millicores: 400}.ResourceList()[v1.ResourceCPU]
	return node
}

// growOnce does what Cluster Autoscaler would for the pending pods: it offers the groups that their affinity allows, and buys the expander's choice.
func growOnce(t *testing.T, c *tc.Cluster, e runningExpander, name string) (offered []string) {
	var pending []*v1.Pod
	tc.Poll(t, func() bool {
		list, err := c.Client.CoreV1().Pods(loadNamespace).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		for _, pod := range list.Items {
			if standin.Unschedulable(pod) {
				pending = append(pending, &pod)
			}
		}
		return len(pending) > 0
	})
	var options []expander.Option
	for _, group := range []string{"m7i.xlarge", "m7g.xlarge"} {
		if fits, _ := nodeaffinity.GetRequiredNodeAffinity(pending[0]).Match(groupNode(group, group)); fits {
			options = append(options, expander.Option{ID: group, NodeCount: 1, Node: groupNode(group, group), Pods: expander.Pods(pending...)})
			offered = append(offered, group)
		}
	}
	best, err := ca.Ask(t.Context(), e.conn, ca.New.Encode(options), 5*time.Second)
	require.NoError(t, err)
	require.Len(t, best, 1)
	c.AddNodes(t, groupNode(name+"-"+best[0], best[0]))
	return offered
}

// TestTheWholeStory is the quickstart's, with the real programs: only the kubelet and Cluster Autoscaler are stood in for.
func TestTheWholeStory(t *testing.T) {
	tc.Program(t, "kube-apiserver")
	tc.Program(t, "docker-registry")
	for _, name := range []string{"extender", "webhook", "archcheck", "expander", "nanny"} {
		tc.Binary(t, name)
	}
	if !prepareLoad(t) {
		return
	}
	p := newPlacement(t)
	n := newNannied(t, p.Cluster)
	p.installWebhook(t).start(t)
	_, address, kubeconfig := p.startExtender(t)
	for _, namespace := range []string{system, webhookNamespace, schedulerNamespace} { // these run as processes here, and need no pods
		p.Kubectl(t, "", "scale", "deployments", "--all", "--replicas=0", "-n", namespace)
	}
	l := newLoaded(t, p.Cluster)
	p.StartScheduler(t, kubeconfig, shippedScheduler(t, address))
	e := startExpander(t, []string{tc.Binary(t, "expander")}, append(p.registryFlags(), "--config="+filepath.Join(tc.Root(), "examples/expander/deploy/policy.yaml"))...)
	n.start(t, tc.Binary(t, "nanny"), "--cpu=100m --extra-cpu=10m")
	p.AddNodes(t, groupNode("first", "m7i.xlarge"))
	n.waitFor(t, "cpu=110m")

	rise := func(app, image string, replicas int) *consumer.Workload {
		var err error
		l.cluster, err = kube.NewCluster(p.Client, loadNamespace, image, kube.ClusterOptions{Customize: func(pod *v1.PodTemplateSpec) { pod.Spec.SchedulerName = p.schedulerName }})
		require.NoError(t, err)
		w, err := l.target(t).Consumer.Create(t.Context(), consumer.Spec{
			Name: app, Kind: consumer.Deployment, Resources: v1.ResourceRequirements{Requests: consumer.Amount{Millicores: 200}.ResourceList()},
		})
		require.NoError(t, err)
		p.Kubectl(t, "", "autoscale", "deployment", app, "-n", loadNamespace, "--cpu=50%", fmt.Sprint("--max=", replicas))
		return w
	}
	nodesOf := func(app string) (nodes []string) {
		pods, err := l.cluster.Pods(t.Context(), app)
		require.NoError(t, err)
		for _, pod := range pods {
			nodes = append(nodes, pod.Node)
		}
		return nodes
	}

	web := rise("web", p.multi, 3)
	require.NoError(t, web.ConsumeCPU(t.Context(), consumer.LoadFor(3, 200, 50)))
	assert.Len(t, growOnce(t, p.Cluster, e, "second"), 2)
	require.NoError(t, web.WaitForReplicas(t.Context(), 3))
	assert.ElementsMatch(t, []string{"first", "first", "second-m7g.xlarge"}, nodesOf("web"), "the cheaper arm64 group was bought")
	n.waitFor(t, "cpu=120m")

	billing := rise("billing", p.amd, 2)
	assert.Equal(t, []string{"m7i.xlarge"}, growOnce(t, p.Cluster, e, "third"), "the webhook's affinity shows the autoscaler that arm64's free room is no use")
	require.NoError(t, billing.ConsumeCPU(t.Context(), consumer.LoadFor(2, 200, 50)))
	require.NoError(t, billing.WaitForReplicas(t.Context(), 2))
	assert.Equal(t, []string{"third-m7i.xlarge", "third-m7i.xlarge"}, nodesOf("billing"))
	n.waitFor(t, "cpu=130m")
	require.NoError(t, errors.Join(web.Close(t.Context()), billing.Close(t.Context())))
}
