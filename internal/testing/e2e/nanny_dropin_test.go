package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
	"github.com/kubemoor/kubemoor/nanny/nannytest"
)

// rule is one rule of a Role. A name limits it to that object.
func rule(group, resource, verbs string, name ...string) string {
	return fmt.Sprintf("{apiGroups: [%q], resources: [%s], verbs: [%s], resourceNames: [%s]}", group, resource, verbs, strings.Join(name, ","))
}

// grant makes an account in kube-system with just these rules, and returns its kubeconfig.
func (n *nannied) grant(t *testing.T, account string, clusterRules, rules []string) string {
	manifest := fmt.Sprintf("---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s}}\n", account)
	for kind, rules := range map[string][]string{"ClusterRole": clusterRules, "Role": rules} {
		manifest += fmt.Sprintf(`---
{apiVersion: rbac.authorization.k8s.io/v1, kind: %[1]s, metadata: {name: %[2]s}, rules: [%[3]s]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: %[1]sBinding, metadata: {name: %[2]s},
 roleRef: {kind: %[1]s, name: %[2]s}, subjects: [{kind: ServiceAccount, name: %[2]s, namespace: kube-system}]}
`, kind, account, strings.Join(rules, ","))
	}
	n.Kubectl(t, manifest, "apply", "-n", system, "-f", "-")
	return n.KubeconfigFor(t, system, account)
}

// Each generation of addon-resizer came with other arguments and rights. The nanny gets them unchanged.
func TestNannyInPlaceOfAddonResizer(t *testing.T) {
	n := newNannied(t, tc.Start(t, "nanny"))
	binary := tc.Binary(t, "nanny")
	t.Setenv("MY_POD_NAMESPACE", system)
	t.Setenv("MY_POD_NAME", "stuck")
	start := func(t *testing.T, kubeconfig, configuration, args string) (*tc.Process, string) {
		file := tc.WriteFile(t, "NannyConfiguration", "apiVersion: nannyconfig/v1alpha1\nkind: NannyConfiguration\n"+configuration)
		args = strings.ReplaceAll(args, "/etc/config", filepath.Dir(file))
		address := tc.FreeAddress(t)
		return tc.Run(t, binary, append(strings.Fields(args), "--kubeconfig="+kubeconfig, "--healthcheck-address="+address)...), "http://" + address
	}
	const version2 = "-cpu=100m -extra-cpu=1m -memory=100Mi -extra-memory=2Mi -deployment=metrics-server -container=metrics-server -logtostderr -v=2 -poll-period=100"
	readAll := rule("", "pods,nodes", "get,list,watch")

	for _, c := range []struct {
		name, configuration, args string
		clusterRules, rules       []string
		at100, at101              string
	}{
		{
			name: "v1-8-12",
			args: "--config-dir=/etc/config --cpu=40m --extra-cpu=0.5m --memory=40Mi --extra-memory=4Mi --threshold=0 " +
				"--deployment=metrics-server --container=metrics-server --poll-period=100 --log-flush-frequency=5s",
			configuration: "cpuPerNode: 0m",
			clusterRules:  []string{rule("", "nodes", "list")},
			rules:         []string{rule("", "pods", "get"), rule("apps", "deployments", "get,update", addOn)},
			at100:         "cpu=40m memory=440Mi", at101: "cpu=40m memory=444Mi",
		},
		{
			name: "v1-8-24-in-the-chart",
			args: "--config-dir=/etc/config --deployment=metrics-server --container=metrics-server --threshold=5 " +
				"--poll-period=300000 --estimator=exponential --minClusterSize=100 --use-metrics=true",
			configuration: "baseCPU: 0m\ncpuPerNode: 1m\nbaseMemory: 0Mi\nmemoryPerNode: 2Mi",
			clusterRules:  []string{rule("", "pods,nodes,namespaces,configmaps", "get,list,watch"), "{nonResourceURLs: [/metrics], verbs: [get]}"},
			rules:         []string{rule("", "pods", "get"), rule("apps", "deployments", "get,patch", addOn)},
			at100:         "cpu=100m memory=200Mi", at101: "cpu=150m memory=300Mi",
		},
		{
			name: "v2-3", args: version2,
			clusterRules: []string{readAll, rule("apps", "deployments", "get,list,update,watch")},
			at100:        "cpu=200m memory=300Mi", at101: "cpu=201m memory=302Mi",
		},
		{
			name: "v2-3-with-its-offsets-and-least-rights", args: version2 + " -acceptance-offset=20",
			clusterRules: []string{rule("", "nodes", "list,watch")},
			rules:        []string{rule("", "pods", "list,watch"), rule("apps", "deployments", "list,watch,update")},
			at100:        "cpu=190m memory=280Mi", at101: "cpu=190m memory=280Mi",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			n.DeletePods(t, system)
			n.setNodes(t, 100)
			n.setTemplate(t, nannytest.Resources("", ""))
			n.addPod(t, "stuck") // never replaced, as in a stuck rollout
			before := n.deployment(t, t).Generation
			p, url := start(t, n.grant(t, c.name, c.clusterRules, c.rules), c.configuration, c.args)
			n.waitFor(t, c.at100)
			n.setNodes(t, 101)
			tc.Poll(t, func() bool { return metric(t, url, "kubemoor_nanny_cluster_size") == 101 })
			n.waitFor(t, c.at101)
			writes := int64(2)
			if c.at100 == c.at101 {
				writes = 1
			}
			assert.Equal(t, before+writes, n.deployment(t, t).Generation)
			assert.NotContains(t, p.Log(), "level=ERROR")
			p.WaitForURL(t, url+"/health-check")
		})
	}

	t.Run("the chart's poll period limits shrinking, although it may watch", func(t *testing.T) {
		n.setNodes(t, 101)
		n.setTemplate(t, nannytest.Resources("", ""))
		p, _ := start(t, n.KubeconfigFor(t, system, "v1-8-24-in-the-chart"), "",
			"--deployment=metrics-server --container=metrics-server --cpu=0 --extra-cpu=1 --poll-period=300000")
		for _, nodes := range []int{101, 100, 101} {
			n.setNodes(t, nodes)
			n.waitFor(t, fmt.Sprint("cpu=", nodes))
		}
		n.setNodes(t, 100)
		p.WaitForLog(t, "a change waits for its delay")
		n.waitFor(t, "cpu=101")
	})

	t.Run("a refused write names the permission, and the pod stays alive", func(t *testing.T) {
		p, url := start(t, n.grant(t, "reader", []string{readAll}, []string{rule("apps", "deployments", "get")}), "", version2)
		p.WaitForLog(t, "needs the verb patch (or update) on deployments.apps")
		_, err := tc.Get(t.Context(), http.DefaultClient, url+"/health-check")
		require.NoError(t, err)
		tc.Poll(t, func() bool { return metric(t, url, `kubemoor_nanny_steps_total{result="error"}`) > 0 })
	})
}
