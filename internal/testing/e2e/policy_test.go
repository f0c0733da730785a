package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/admission"
	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/placement/kube"
	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
)

const placementHead = "apiVersion: kubemoor/v1\nkind: PlacementPolicy\nrules:\n"

// architecturesOf waits until a namespace has so many pods of an app, all bound, and gives each one's architecture.
func (p *placement) architecturesOf(t *testing.T, namespace, app string, count int) (byPod map[string]string) {
	tc.Eventually(t, func(c *assert.CollectT) {
		pods, err := p.Client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "app=" + app, FieldSelector: "spec.nodeName!="})
		require.NoError(c, err)
		require.Len(c, pods.Items, count)
		byPod = map[string]string{}
		for _, pod := range pods.Items {
			byPod[pod.Name], _, _ = strings.Cut(pod.Spec.NodeName, "-")
		}
	})
	return byPod
}

func onArm64(byPod map[string]string) (names []string) {
	for name, architecture := range byPod {
		if architecture == "arm64" {
			names = append(names, name)
		}
	}
	return names
}

// withoutDefaultSpreading leaves the preference as the only strong score. By default the
// scheduler also spreads a workload over all nodes, and that outweighs it for some replicas.
func withoutDefaultSpreading() *schedulerv1.KubeSchedulerConfiguration {
	args := runtime.RawExtension{Raw: []byte(`{"defaultingType":"List"}`)}
	profile := schedulerv1.KubeSchedulerProfile{PluginConfig: []schedulerv1.PluginConfig{{Name: "PodTopologySpread", Args: args}}}
	return &schedulerv1.KubeSchedulerConfiguration{Profiles: []schedulerv1.KubeSchedulerProfile{profile}}
}

func TestARolloutByEditingOnlyThePolicy(t *testing.T) {
	p := newPlacement(t)
	p.twoPools(t, true)
	path := tc.WriteFile(t, "placement.yaml", placementHead+"- {mode: report}\n")
	_, health := p.installWebhook(t, "--policy="+path, "--cache-ttl=5m").startFor(t, func(pod *v1.Pod) bool { return pod.Annotations != nil })
	p.StartScheduler(t, p.Kubeconfig, withoutDefaultSpreading())
	p.StartControllers(t, []string{"deployment", "replicaset", "statefulset"}, "--kube-api-qps=500", "--kube-api-burst=500")

	const web, db = 100, 30
	shop := p.Namespace(t, "shop")
	other := p.Namespace(t, "other")
	workload := func(namespace, kind, name string, replicas int, more string) {
		p.Kubectl(t, fmt.Sprintf(`---
{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {replicas: %d, %s selector: {matchLabels: {app: %[2]s}},
 template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: c, image: %[5]q}]}}}}`, kind, name, replicas, more, p.multi), "create", "-n", namespace, "-f", "-")
	}
	workload(shop, "Deployment", "web", web, "")
	workload(shop, "StatefulSet", "db", db, "podManagementPolicy: Parallel,")
	workload(other, "Deployment", "web", 5, "")
	// recreate gives the number of web's pods on arm64, and the names of db's.
	recreate := func() (int, []string) {
		p.DeletePods(t, shop)
		p.DeletePods(t, other)
		assert.Empty(t, onArm64(p.architecturesOf(t, other, "web", 5)), "no rule has moved this namespace")
		return len(onArm64(p.architecturesOf(t, shop, "web", web))), onArm64(p.architecturesOf(t, shop, "db", db))
	}
	edit := func(rules, result string) {
		name := `kubemoor_placement_policy_reloads_total{result="` + result + `"}`
		before := metric(t, health, name)
		require.NoError(t, os.WriteFile(path+".new", []byte(placementHead+rules+"\n- {mode: report}\n"), 0o600))
		require.NoError(t, os.Rename(path+".new", path))
		tc.Poll(t, func() bool { return metric(t, health, name) > before })
	}

	assert.Empty(t, onArm64(p.architecturesOf(t, shop, "web", web)))
	assert.Empty(t, onArm64(p.architecturesOf(t, shop, "db", db)))
	assert.Contains(t, p.Kubectl(t, "", "get", "pod", "db-0", "-n", shop, "-o=jsonpath={.metadata.annotations}"), `wouldAdd`)

	// The bounds are five standard deviations of the draw.
	edit("- {namespaces: [shop], percent: 10}", "ok")
	moved, tenth := recreate()
	assert.InDelta(t, 10, moved, 15)
	assert.NotEmpty(t, tenth)
	_, again := recreate()
	assert.ElementsMatch(t, tenth, again, "a StatefulSet's pods keep their side")

	edit("- {namespaces: [shop], percent: 50}", "ok")
	edit("- {namespaces: [shop], percent: 500}", "error")
	moved, half := recreate()
	assert.InDelta(t, 50, moved, 25)
	assert.Subset(t, half, tenth)
	assert.Greater(t, len(half), len(tenth))

	edit("- {namespaces: [shop], percent: 100}", "ok")
	moved, all := recreate()
	assert.Equal(t, web, moved)
	assert.Len(t, all, db)

	t.Run("a team narrows its own namespace", func(t *testing.T) {
		p.Kubectl(t, "", "annotate", "namespace", shop, arch.OnlyAnnotation+"=amd64")
		tc.Eventually(t, func(c *assert.CollectT) {
			pod, err := p.Client.CoreV1().Pods(shop).Create(t.Context(), &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: p.pod("", p.multi).Spec},
				metav1.CreateOptions{DryRun: []string{"All"}})
			require.NoError(c, err)
			assert.Contains(c, pod.Annotations[admission.DecisionAnnotation], "the namespace's annotation kubemoor/only allows only amd64")
		})
		p.Kubectl(t, "", "annotate", "namespace", shop, arch.OnlyAnnotation+"-")
	})

	t.Run("archcheck previews the way back", func(t *testing.T) {
		p.Kubectl(t, "", "label", "namespace", shop, "team=shop")
		preview := tc.WriteFile(t, "preview.yaml", placementHead+"- {namespaceSelector: team=shop, only: [amd64]}\n- {percent: 10}\n")
		table := tc.Output(t, "", tc.Binary(t, "archcheck"), append(p.registryFlags(), "--cluster", "--kubeconfig="+p.Kubeconfig, "--policy="+preview)...)
		assert.Regexp(t, `shop +web .* no +\(the policy\) +rule 1 \(line 4\): prefer, only amd64`, table)
		assert.Regexp(t, `other +web .* yes .* rule 2 \(line 5\): prefer, 10%`, table)
	})

	edit("- {namespaces: [shop], only: [amd64]}", "ok")
	moved, all = recreate()
	assert.Zero(t, moved)
	assert.Empty(t, all)
	clash := p.pod("clash", p.arm)
	clash.Namespace = shop
	p.AddPods(t, clash)
	p.WaitForEvent(t, clash, "NoMatchingPlatform", "rule 1 (line 4) allows only amd64")

	t.Run("the extender holds to the same policy", func(t *testing.T) {
		p.Kubectl(t, "", "delete", "mutatingwebhookconfiguration", "kubemoor")
		_, address, kubeconfig := p.startExtender(t, "--policy="+path)
		p.StartScheduler(t, kubeconfig, shippedScheduler(t, address))
		clash := p.pod("second-clash", p.arm)
		clash.Namespace = shop
		clash.Spec.SchedulerName = "kubemoor"
		clash.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}}
		p.AddPods(t, clash)
		p.WaitForEvent(t, clash, "FailedScheduling", "rule 1 (line 4) allows only amd64; the node is linux/arm64")
	})

	t.Run("the namespaces keep the contract", func(t *testing.T) {
		namespaces := kube.NewNamespaces(p.Client, kube.Options{})
		background(t, namespaces.Start)
		archtest.TestNamespaceGetter(t, namespaces, func(namespace *v1.Namespace) {
			_, err := p.Client.CoreV1().Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{})
			require.NoError(t, err)
		})
	})
}
