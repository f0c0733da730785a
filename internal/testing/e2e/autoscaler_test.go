package e2e

import (
	"crypto/tls"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/internal/testing/e2e/standin"
	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
	ca "github.com/kubemoor/kubemoor/internal/testing/testautoscaler"
)

var recordAutoscaler = flag.String("record-autoscaler", "", "keep the real autoscaler's requests in this file, for expander/policy/testdata")

var expanderDeploy = filepath.Join(tc.Root(), "examples/expander/deploy")

// wiretap stands between the autoscaler and the expander, and keeps the bytes of each request.
type wiretap struct {
	address   string
	mu        sync.Mutex
	exchanges []ca.Exchange
}

func tap(t *testing.T, e runningExpander) *wiretap {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	w := &wiretap{address: listener.Addr().String()}
	certificate, err := tls.LoadX509KeyPair(e.tls.CertFile, e.tls.KeyFile)
	require.NoError(t, err)
	server := grpc.NewServer(grpc.Creds(credentials.NewServerTLSFromCert(&certificate)), grpc.ForceServerCodec(ca.Raw{}), grpc.MaxRecvMsgSize(1<<30),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
			var request, reply []byte
			if err := stream.RecvMsg(&request); err != nil {
				return err
			}
			if err := e.conn.Invoke(stream.Context(), ca.Method, &request, &reply, grpc.ForceCodec(ca.Raw{})); err != nil {
				return err
			}
			w.mu.Lock()
			defer w.mu.Unlock()
			w.exchanges = append(w.exchanges, ca.Exchange{Request: request, Best: ca.IDs(reply)})
			return stream.SendMsg(&reply)
		}))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return w
}

// describeGroups writes the ConfigMaps from which the kwok provider makes Node objects, and nothing else.
func (p *placement) describeGroups(t *testing.T, namespace string, groups []ca.Group) {
	list := v1.NodeList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}}
	for _, g := range groups {
		node := g.Node()
		node.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}
		node.Annotations = map[string]string{"cluster-autoscaler.kwok.nodegroup/name": g.ID, "cluster-autoscaler.kwok.nodegroup/max-count": fmt.Sprint(g.MaxNodes)}
		list.Items = append(list.Items, *node)
	}
	templates, err := json.Marshal(list)
	require.NoError(t, err)
	config := "apiVersion: v1alpha1\nreadNodesFrom: configmap\nconfigmap: {name: templates}\nnodegroups: {fromNodeLabelKey: " + ca.GroupLabel + "}\nnodes: {skipTaint: true}\n"
	for name, data := range map[string]map[string]string{"kwok-provider-config": {"config": config}, "templates": {"templates": string(templates)}} {
		_, err := p.Client.CoreV1().ConfigMaps(namespace).Create(t.Context(), &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
}

// addBacklog leaves one full node and the backlog's pods, which the scheduler has found no room for.
func (p *placement) addBacklog(t *testing.T, b ca.Backlog, repository string) {
	p.DeletePods(t, metav1.NamespaceDefault)
	p.DeleteNodes(t)
	first := archtest.Node("first", "amd64")
	first.Spec.Taints = []v1.Taint{{Key: "full", Effect: v1.TaintEffectNoSchedule}}
	p.AddNodes(t, first)
	var pods []*v1.Pod
	for i, w := range b.Workloads {
		for j := range w.Replicas {
			pods = append(pods, w.Pod(fmt.Sprintf("pod-%d-%d", i, j), repository))
		}
	}
	p.AddPods(t, pods...)
	tc.Poll(t, func() bool { return p.unschedulable(t) == len(pods) })
}

func (p *placement) unschedulable(t *testing.T) (count int) {
	pods, err := p.Client.CoreV1().Pods(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName="})
	require.NoError(t, err)
	for _, pod := range pods.Items {
		if standin.Unschedulable(pod) {
			count++
		}
	}
	return count
}

// scaleUp runs the autoscaler on a backlog until as many pods are placed as in the model.
func (p *placement) scaleUp(t *testing.T, autoscaler string, b ca.Backlog) (ca.Recording, map[string]int) {
	recording := ca.Recording{Backlog: b.Name, Repository: p.registry.Image("shop")}
	text, err := os.ReadFile(filepath.Join(expanderDeploy, "policy.yaml"))
	require.NoError(t, err)
	config := tc.WriteFile(t, "policy.yaml", text)
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(config), "prices.csv"), []byte(b.PricesCSV()), 0o600))
	e := startExpander(t, []string{tc.Binary(t, "expander")}, "--config="+config, "--insecure-registry="+p.registry.Host)
	wire := tap(t, e)

	namespace := p.Namespace(t, "")
	p.describeGroups(t, namespace, b.Groups)
	p.addBacklog(t, b, recording.Repository)
	process := tc.Run(t, tc.Program(t, "env"), "KWOK_PROVIDER_MODE=local", "KUBECONFIG="+p.Kubeconfig, "POD_NAMESPACE="+namespace, autoscaler,
		"--cloud-provider=kwok", "--kubeconfig="+p.Kubeconfig, "--namespace="+namespace, "--address="+tc.FreeAddress(t),
		"--leader-elect=false", "--scale-down-enabled=false", "--scan-interval=2s", "--kube-client-qps=200", "--kube-client-burst=400",
		"--expander=grpc,least-waste", "--grpc-expander-url="+wire.address, "--grpc-expander-cert="+e.tls.CAFile)
	modelled, err := ca.Start(b).Run(t.Context(), expander.LeastWaste(), recording.Repository)
	require.NoError(t, err)
	process.WaitFor(t, func() error {
		pods, err := p.Client.CoreV1().Pods(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName="})
		if err == nil && len(pods.Items) > modelled.Waiting() {
			err = fmt.Errorf("%d pods are Pending, and %d in the model", len(pods.Items), modelled.Waiting())
		}
		return err
	})
	// It asks at most once a loop, so after a whole loop without a request it has bought all that it will.
	p.waitForQuietLoop(t, namespace)
	process.Kill()

	bought := map[string]int{}
	for _, g := range b.Groups {
		nodes, err := p.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{LabelSelector: ca.GroupLabel + "=" + g.ID})
		require.NoError(t, err)
		bought[g.Architecture] += len(nodes.Items)
		recording.Hourly += float64(len(nodes.Items)) * g.Hourly
	}
	assert.NotContains(t, e.Log(), "WARN")
	wire.mu.Lock()
	defer wire.mu.Unlock()
	recording.Exchanges = wire.exchanges
	return recording, bought
}

// waitForQuietLoop waits until the autoscaler has written its status twice more.
func (p *placement) waitForQuietLoop(t *testing.T, namespace string) {
	seen := map[string]bool{}
	tc.Poll(t, func() bool {
		status, err := p.Client.CoreV1().ConfigMaps(namespace).Get(t.Context(), "cluster-autoscaler-status", metav1.GetOptions{})
		require.NoError(t, err)
		seen[status.ResourceVersion] = true
		return len(seen) > 2
	})
}

// TestTheRealAutoscaler needs a build with the kwok provider; see docs/development.md.
func TestTheRealAutoscaler(t *testing.T) {
	autoscaler := os.Getenv("CLUSTER_AUTOSCALER")
	if autoscaler == "" {
		t.Skip("$CLUSTER_AUTOSCALER names no autoscaler")
	}
	tc.Binary(t, "expander")
	p := newPlacement(t)
	for name, platforms := range ca.Images {
		tc.Push(t, p.registry, "shop/"+name, platforms...)
	}
	p.installWebhook(t, "--cache-ttl=1h").start(t)
	p.StartScheduler(t, p.Kubeconfig, nil)

	var recordings []ca.Recording
	for _, b := range ca.Recorded() {
		t.Run(b.Name, func(t *testing.T) {
			recording, bought := p.scaleUp(t, autoscaler, b)
			recordings = append(recordings, recording)
			t.Logf("%d requests, %v nodes, %.2f an hour", len(recording.Exchanges), bought, recording.Hourly)
			if most, ok := ca.SampleCosts[b.Name]; ok {
				assert.Zero(t, p.unschedulable(t))
				assert.LessOrEqual(t, recording.Hourly, most+1e-9)
			}
			if b.Name == "420-multi" {
				assert.Zero(t, bought["amd64"])
			}
		})
	}
	if *recordAutoscaler != "" {
		require.NoError(t, ca.WriteRecordings(*recordAutoscaler, recordings))
	}
}

func TestTheAutoscalersPatch(t *testing.T) {
	cluster := tc.Start(t)
	script := func() {
		path := filepath.Dir(tc.Program(t, "kubectl")) + string(os.PathListSeparator) + os.Getenv("PATH")
		tc.Output(t, "", tc.Program(t, "env"), "PATH="+path, "KUBECONFIG="+cluster.Kubeconfig, "KUBECACHEDIR="+t.TempDir(), filepath.Join(expanderDeploy, "patch-autoscaler.sh"))
	}
	direct := func() {
		cluster.Kubectl(t, "", "-n", "kube-system", "patch", "deployment", "cluster-autoscaler", "--type=strategic", "--patch-file="+filepath.Join(expanderDeploy, "autoscaler-patch.yaml"))
	}
	const certs = `"volumeMounts":[{"name":"certs","mountPath":"/certs"}]}],"volumes":[{"name":"certs","emptyDir":{}}]`
	for _, c := range []struct {
		name, container string
		patch           func()
		ownArgs         []string
		volumes         int
	}{
		{"with volumes", `"name":"cluster-autoscaler",` + certs, direct, nil, 2},
		{"without", `"name":"cluster-autoscaler"}]`, direct, nil, 1},
		{"as the chart installs it", `"name":"aws-cluster-autoscaler"}]`, script, nil, 1},
		{"with args", `"name":"ca","args":["--expander=random","--tag=a: \"b\" $c"],` + certs, script, []string{`--tag=a: "b" $c`}, 2},
	} {
		cluster.Kubectl(t, `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"cluster-autoscaler","namespace":"kube-system"},"spec":{
			"selector":{"matchLabels":{"app":"ca"}},"template":{"metadata":{"labels":{"app":"ca"}},
			"spec":{"containers":[{"image":"ca","command":["./cluster-autoscaler","--v=4"],`+c.container+`}}}}`, "create", "-f", "-")
		c.patch()
		c.patch()
		var patched appsv1.Deployment
		require.NoError(t, json.Unmarshal([]byte(cluster.Kubectl(t, "", "get", "deployment", "cluster-autoscaler", "-n", "kube-system", "-o=json")), &patched))
		spec := patched.Spec.Template.Spec
		require.Len(t, spec.Containers, 1, c.name)
		assert.Equal(t, []string{"./cluster-autoscaler", "--v=4"}, spec.Containers[0].Command)
		assert.Equal(t, append(c.ownArgs, "--expander=grpc,least-waste", "--grpc-expander-url=kubemoor-expander.kubemoor-expander.svc.cluster.local:7000",
			"--grpc-expander-cert=/etc/kubemoor/ca.crt"), spec.Containers[0].Args, c.name)
		assert.Len(t, spec.Volumes, c.volumes, c.name)
		assert.Len(t, spec.Containers[0].VolumeMounts, c.volumes, c.name)
		cluster.Kubectl(t, "", "delete", "deployment", "cluster-autoscaler", "-n", "kube-system")
	}
}
