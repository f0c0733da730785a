package e2e

import (
	"crypto/rand"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/registry/registrytest"
	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
)

// placement is a cluster and registries for the cases that the extender and the
// webhook must both pass.
type placement struct {
	*tc.Cluster
	registry        registrytest.Pusher
	hanging         *registrytest.Registry
	amd, arm, multi string // images
	schedulerName   string
}

func newPlacement(t testing.TB, apiServerFlags ...string) *placement {
	p := &placement{registry: tc.StartRegistry(t, "", ""), Cluster: tc.StartWith(t, apiServerFlags, "extender", "webhook", "archcheck"), hanging: registrytest.Start(registrytest.Options{})}
	t.Cleanup(p.hanging.Close)
	p.hanging.SetFault(registrytest.Hang)
	p.arm = tc.Push(t, p.registry, "shop/arm:1", "linux/arm64/v8")
	p.multi = tc.Push(t, p.registry, "shop/multi:1", "linux/amd64", "linux/arm64", "unknown/unknown")
	p.amd = p.registry.Image("shop/amd:1")
	_, err := p.registry.PushSingle(t.Context(), "shop/amd:1", "linux/amd64")
	require.NoError(t, err)
	_, err = p.Client.SchedulingV1().PriorityClasses().Create(t.Context(),
		&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 1000}, metav1.CreateOptions{})
	require.NoError(t, err)
	return p
}

func (p *placement) registryFlags() []string {
	return []string{"--insecure-registry=" + p.registry.Host, "--insecure-registry=" + p.hanging.Host, "--cache-ttl=1ms"}
}

func (p *placement) pod(name string, images ...string) *v1.Pod {
	pod := archtest.Pod(name, images...)
	pod.Spec.SchedulerName = p.schedulerName
	return pod
}

func withCPU(pod *v1.Pod, cpu string) *v1.Pod {
	pod.Spec.Containers[0].Resources.Requests = v1.ResourceList{v1.ResourceCPU: resource.MustParse(cpu)}
	return pod
}

// filler takes up a whole node.
func (p *placement) filler(t *testing.T, node string) *v1.Pod {
	pod := withCPU(p.pod("filler-"+node, p.multi), "4")
	pod.Spec.NodeName = node
	p.AddPods(t, pod)
	return pod
}

func (p *placement) place(t *testing.T, pod *v1.Pod) string {
	t.Helper()
	p.AddPods(t, pod)
	return p.WaitForNode(t, pod)
}

// reset leaves one empty node of each architecture. The scheduler has caught up
// once it finds room on both.
func (p *placement) reset(t *testing.T) {
	t.Helper()
	p.DeletePods(t, metav1.NamespaceDefault)
	require.Equal(t, "amd", p.place(t, withCPU(p.pod("probe-amd", p.amd), "4")))
	require.Equal(t, "arm", p.place(t, withCPU(p.pod("probe-arm", p.arm), "4")))
	p.DeletePods(t, metav1.NamespaceDefault)
}

func (p *placement) run(t *testing.T) {
	p.DeletePods(t, metav1.NamespaceDefault)
	p.DeleteNodes(t)
	p.AddNodes(t, archtest.Node("amd", "linux/amd64"), archtest.Node("arm", "linux/arm64"))
	cases := []struct {
		name string
		run  func(t *testing.T)
	}{
		{"each pod lands on its architecture, and on arm64 when it can", p.architectures},
		{"a multi-arch pod falls back to amd64 when arm64 is full", p.fallback},
		{"WebAssembly and an operator bundle restrict nothing", p.noProgram},
		{"a pod with no common platform stays Pending", p.noPlatform},
		{"a recreated pod follows its tag to arm64", p.movingTag},
		{"preemption spares nodes that the pod cannot run on", p.preemption},
		{"a hanging registry holds up no other", p.hangingRegistry},
		{"a rare architecture is found among 500 nodes", p.rareArchitecture},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			p.reset(t)
			c.run(t)
		})
	}
}

func (p *placement) architectures(t *testing.T) {
	for i := range 4 { // one right guess would prove little
		initOnAMD := p.pod(fmt.Sprint("init-", i), p.multi)
		initOnAMD.Spec.InitContainers = []v1.Container{{Name: "migrate", Image: p.amd}}
		assert.Equal(t, "amd", p.place(t, initOnAMD))
		assert.Equal(t, "amd", p.place(t, p.pod(fmt.Sprint("amd-", i), p.amd)))
		assert.Equal(t, "arm", p.place(t, p.pod(fmt.Sprint("arm-", i), p.arm)))
		assert.Equal(t, "arm", p.place(t, withCPU(p.pod(fmt.Sprint("multi-", i), p.multi), "500m")))
	}
}

func (p *placement) fallback(t *testing.T) {
	p.filler(t, "arm")
	assert.Equal(t, "amd", p.place(t, withCPU(p.pod("multi", p.multi), "1")))
}

func (p *placement) noProgram(t *testing.T) {
	const config = `{"os":"linux","architecture":"amd64","config":{"Labels":{"operators.operatorframework.io.bundle.mediatype.v1":"registry+v1"}}}`
	_, err := p.registry.PushConfig(t.Context(), "shop/bundle:1", types.OCIConfigJSON, []byte(config))
	require.NoError(t, err)
	unpack := p.pod("unpack", p.multi)
	unpack.Spec.InitContainers = []v1.Container{{Name: "data", Image: p.registry.Image("shop/bundle:1"), Command: []string{"/tools/copier"}}}
	assert.Equal(t, "arm", p.place(t, unpack))
	assert.NotEmpty(t, p.place(t, p.pod("wasm", tc.Push(t, p.registry, "shop/wasm:1", "wasip1/wasm"))))
}

func (p *placement) noPlatform(t *testing.T) {
	pod := p.pod("clash", p.amd, p.arm)
	p.AddPods(t, pod)
	p.WaitForEvent(t, pod, p.amd, p.arm)
	p.WaitForEvent(t, pod, "FailedScheduling")
	assert.Empty(t, p.Pod(t, pod).Spec.NodeName)
}

func (p *placement) movingTag(t *testing.T) {
	image := tc.Push(t, p.registry, "shop/moving:1", "linux/amd64")
	require.Equal(t, "amd", p.place(t, p.pod("moving", image)))
	tc.Push(t, p.registry, "shop/moving:1", "linux/amd64", "linux/arm64")
	p.DeletePods(t, metav1.NamespaceDefault)
	assert.Equal(t, "arm", p.place(t, p.pod("moving", image)))
}

func (p *placement) preemption(t *testing.T) {
	// The victim on amd64 is the cheaper one, so the scheduler alone would choose it.
	spared := p.filler(t, "amd")
	for _, name := range []string{"victim-a", "victim-b"} {
		require.Equal(t, "arm", p.place(t, withCPU(p.pod(name, p.arm), "2")))
	}
	urgent := withCPU(p.pod("urgent", p.arm), "4")
	urgent.Spec.PriorityClassName = "high"
	assert.Equal(t, "arm", p.place(t, urgent))
	assert.Nil(t, p.Pod(t, spared).DeletionTimestamp)

	// With nothing to evict on arm64, nothing at all is evicted.
	second := withCPU(p.pod("second", p.arm), "4")
	second.Spec.PriorityClassName = "high"
	p.AddPods(t, second)
	p.WaitForEvent(t, second, "FailedScheduling")
	assert.Empty(t, p.Pod(t, second).Status.NominatedNodeName)
	assert.Nil(t, p.Pod(t, spared).DeletionTimestamp)
}

func (p *placement) hangingRegistry(t *testing.T) {
	var stuck []*v1.Pod
	unseen := rand.Text()
	for i := range 8 {
		stuck = append(stuck, p.pod(fmt.Sprint("stuck-", i), p.hanging.Image(fmt.Sprint("stuck:", unseen, i))))
	}
	p.AddPods(t, stuck...)
	assert.Equal(t, "arm", p.place(t, p.pod("healthy", tc.Push(t, p.registry, "shop/new:"+unseen, "linux/arm64"))))
	assert.False(t, slices.ContainsFunc(stuck, func(pod *v1.Pod) bool { return p.Pod(t, pod).Spec.NodeName != "" }),
		"the healthy pod was placed while the others' look-ups were still running")
	assert.NotEmpty(t, p.WaitForNode(t, stuck[0]), "in the end the image counts as unknown")
}

func (p *placement) rareArchitecture(t *testing.T) {
	var nodes []*v1.Node
	for i := range 496 {
		nodes = append(nodes, archtest.Node(fmt.Sprint("amd-", i), "linux/amd64"))
	}
	p.AddNodes(t, append(nodes, archtest.Node("arm-1", "linux/arm64"), archtest.Node("arm-2", "linux/arm64"))...)
	for i := range 6 { // each would start at another place in a sample
		pod := p.pod(fmt.Sprint("rare-", i), p.arm)
		assert.Contains(t, p.place(t, pod), "arm")
		events, err := p.Client.CoreV1().Events(pod.Namespace).List(t.Context(), metav1.ListOptions{
			FieldSelector: "reason=FailedScheduling,involvedObject.uid=" + string(pod.UID),
		})
		require.NoError(t, err)
		for _, event := range events.Items {
			assert.NotContains(t, event.Message, "nodes are available", "a sample without arm64 was tried first")
		}
	}
}
