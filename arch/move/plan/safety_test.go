package plan_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/arch/move/plan"
	"github.com/kubemoor/kubemoor/arch/steering"
)

func TestANodeStaysWithAPodThatCannotLeaveIt(t *testing.T) {
	cases := map[string]func(*cluster) func(*v1.Pod){
		"a bare pod": func(*cluster) func(*v1.Pod) { return func(p *v1.Pod) { p.OwnerReferences = nil } },
		"it is not known how a Cluster": func(*cluster) func(*v1.Pod) {
			return func(p *v1.Pod) {
				p.OwnerReferences[0].APIVersion = "postgresql.cnpg.io/v1"
				p.OwnerReferences[0].Kind = "Cluster"
			}
		},
		"not to be disrupted": func(*cluster) func(*v1.Pod) {
			return func(p *v1.Pod) { p.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"} }
		},
		"it has data on its node": func(*cluster) func(*v1.Pod) {
			return withVolume(v1.VolumeSource{EmptyDir: new(v1.EmptyDirVolumeSource)})
		},
		"the volume of its claim is not known": func(*cluster) func(*v1.Pod) {
			return withVolume(v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "unknown"}})
		},
		"allows no eviction at all": func(c *cluster) func(*v1.Pod) {
			c.addTightBudget("stuck")
			return nil
		},
		"its volume is on its node": func(c *cluster) func(*v1.Pod) { return c.addClaim(v1.LabelHostname, "n0") },
	}
	for reason, prepare := range cases {
		t.Run(reason, func(t *testing.T) {
			c := newCluster(8)
			c.add("shop", "ReplicaSet", "stuck", "multi", 1, "100m", prepare(c))
			c.add("shop", "ReplicaSet", "web", "multi", 24, "1", nil)
			p := c.plan(t, plan.Options{})
			assert.NotEmpty(t, p.Remove)
			assert.NotContains(t, namesOf(p.Remove), "n0")
			require.NotEmpty(t, p.Staying)
			assert.Contains(t, p.Staying[0].Reason, reason)
			assert.Equal(t, []string{"n0"}, p.Staying[0].Nodes)
		})
	}
}

func TestANodeOfTheControlPlaneStaysThoughItIsEmpty(t *testing.T) {
	for _, role := range []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"} {
		c := shop()
		control := amd64Node("control", "z0")
		control.Labels[role] = ""
		control.Spec.Taints = []v1.Taint{{Key: role, Effect: v1.TaintEffectNoSchedule}}
		c.snapshot.Add(control)
		c.snapshot.Add(amd64Node("idle", "z0"))
		p := c.plan(t, plan.Options{})
		assert.Contains(t, namesOf(p.Remove), "idle", role)
		assert.NotContains(t, namesOf(p.Remove), "control", role)
		assert.InDelta(t, 292+219*24/6.7, p.After.LowerBound, 0.01, "its room is of no use to the pods")
	}
}

func TestAClaimKeepsItsArchitectureUnlessVolumesAreAllowed(t *testing.T) {
	const driversZone = "topology.ebs.csi.aws.com/zone"
	c := newCluster(2)
	for _, node := range c.snapshot.Nodes {
		node.Labels[driversZone] = node.Labels[v1.LabelTopologyZone]
	}
	c.add("shop", "StatefulSet", "db", "multi", 1, "6", c.addClaim(driversZone, "z0"))
	c.add("shop", "ReplicaSet", "web", "multi", 1, "6", nil)

	p := c.plan(t, plan.Options{})
	assert.Contains(t, stayer(t, p, "db").Reason, "claims")
	assert.Equal(t, map[string]int{"z0": 1}, c.zonesAfter(p, "amd64"))

	p = c.plan(t, plan.Options{Allow: steering.Allowances{Volumes: true}})
	assert.Empty(t, p.Staying)
	require.Len(t, p.Pools, 1)
	assert.Equal(t, []string{driversZone}, p.Pools[0].ZoneLabels)
	for _, node := range p.Add {
		assert.Equal(t, node.Zone, node.Object.Labels[driversZone])
	}
}

func TestALabelledAndTaintedPoolGetsATwin(t *testing.T) {
	c := shop()
	dedicated := v1.Taint{Key: "dedicated", Value: "ingest", Effect: v1.TaintEffectNoSchedule}
	node := amd64Node("own", "z1")
	node.Labels["pool"] = "ingest"
	node.Spec.Taints = []v1.Taint{dedicated}
	c.snapshot.Add(node)
	c.add("shop", "ReplicaSet", "indexer", "multi", 2, "1", func(p *v1.Pod) {
		p.Spec.NodeName = "own"
		p.Spec.NodeSelector = map[string]string{"pool": "ingest"}
		p.Spec.Tolerations = []v1.Toleration{{Key: "dedicated", Value: "ingest"}}
	})
	p := c.plan(t, plan.Options{})
	require.Len(t, p.Pools, 2)
	assert.Equal(t, "general-arm64", p.Pools[0].Name)
	assert.Equal(t, plan.Pool{
		Name: "ingest-arm64", TwinOf: "ingest", Architecture: "arm64", CapacityType: "on-demand", Labels: map[string]string{"pool": "ingest"},
		Taints:        []v1.Taint{dedicated, {Key: v1.LabelArchStable, Value: "arm64", Effect: v1.TaintEffectNoSchedule}},
		InstanceTypes: []string{"m7g"}, Zones: []string{"z1"}, Nodes: 1, Monthly: 219,
	}, p.Pools[1])
}

func TestNoZoneLosesAllOfItsNodes(t *testing.T) {
	c := newCluster(4)
	for i := range 4 {
		c.add("shop", "ReplicaSet", fmt.Sprint("app", i), "multi", 1, "100m", nil)
	}
	p := c.plan(t, plan.Options{})
	assert.Equal(t, map[string]int{"z0": 1, "z1": 1}, c.zonesAfter(p, "arm64"), "though one node would hold them all")
}

func TestNoZoneIsLostThoughEachWorkloadNeedsOnlyTwo(t *testing.T) {
	c := newCluster(3)
	c.snapshot.Nodes[2].Labels[v1.LabelTopologyZone] = "z2"
	for i := range 3 {
		c.add("shop", "ReplicaSet", fmt.Sprint("app", i), "multi", 2, "100m", nil)
	}
	assert.Equal(t, map[string]int{"z0": 1, "z1": 1, "z2": 1}, c.zonesAfter(c.plan(t, plan.Options{}), "arm64"))
}

func TestAPoolIsPrintedWithEachLabelThatAPodSelects(t *testing.T) {
	c := newCluster(2)
	c.label("node.kubernetes.io/pool", "web")
	c.label("node.kubernetes.io/unused", "true")
	c.add("shop", "ReplicaSet", "web", "multi", 2, "1", func(p *v1.Pod) {
		p.Spec.NodeSelector = map[string]string{"node.kubernetes.io/pool": "web", v1.LabelOSStable: "linux"}
	})
	p := c.plan(t, plan.Options{})
	require.Len(t, p.Pools, 1)
	assert.Equal(t, map[string]string{"node.kubernetes.io/pool": "web"}, p.Pools[0].Labels)
}

func TestAPoolIsNamedForItsLabelsKeyIfTheValueSaysNothing(t *testing.T) {
	c := newCluster(2)
	c.label("example.com/licensed", "true")
	c.add("shop", "ReplicaSet", "web", "multi", 2, "1", func(p *v1.Pod) { p.Spec.NodeSelector = map[string]string{"example.com/licensed": "true"} })
	p := c.plan(t, plan.Options{})
	require.Len(t, p.Pools, 1)
	assert.Equal(t, "licensed-arm64", p.Pools[0].Name)
}

func TestASmallTypeOnAWSTakesFewerPods(t *testing.T) {
	c := newCluster(2)
	c.label(v1.LabelInstanceTypeStable, "m7i.4xlarge")
	for _, node := range c.snapshot.Nodes {
		node.Status.Allocatable[v1.ResourceCPU] = resource.MustParse("15890m")
	}
	c.add("shop", "ReplicaSet", "web", "multi", 100, "10m", nil)
	p := c.planWith(t, "instance_type,price\nm7i.4xlarge,0.80\nm7g.large,0.08", plan.Options{})
	assert.Equal(t, map[string]int{"arm64": 4}, p.After.Nodes, "each has 29 addresses")
}

func TestANodeGetsNoMoreDisksThanOneHasToday(t *testing.T) {
	c := newCluster(6)
	onDisk := c.addClaim(v1.LabelTopologyZone, "z0")
	c.label(v1.LabelTopologyZone, "z0")
	c.add("shop", "StatefulSet", "db", "multi", 30, "10m", onDisk)
	c.snapshot.Add(amd64Node("idle", "z0"))
	assert.Equal(t, map[string]int{"amd64": 6}, c.plan(t, plan.Options{}).After.Nodes)
}

func TestAWorkloadThatMustSpreadKeepsAMD64InEachZone(t *testing.T) {
	c := newCluster(6)
	c.add("shop", "ReplicaSet", "web", "multi", 24, "1", nil)
	c.add("shop", "ReplicaSet", "legacy", "amd", 6, "100m", func(p *v1.Pod) {
		p.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: v1.LabelTopologyZone, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: p.Labels},
		}}
	})
	p := c.planWith(t, "instance_type,price,architecture,cores,memory\nm7i,0.4,,,\nm7g,0.1,arm64,8,32", plan.Options{})
	assert.Positive(t, p.Saving)
	assert.Equal(t, map[string]int{"z0": 1, "z1": 1}, c.zonesAfter(p, "amd64"))
}

func TestThereIsRoomForACronJob(t *testing.T) {
	nodesWith := func(cpu string) int {
		c := shop()
		c.snapshot.Add(amd64Node("spare", "z0"))
		c.label(v1.LabelTopologyZone, "z0")
		job := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "nightly", Namespace: "shop"}}
		spec := archtest.Pod("nightly", "multi").Spec
		spec.Containers[0].Resources.Requests = v1.ResourceList{v1.ResourceCPU: resource.MustParse(cpu)}
		job.Spec.JobTemplate.Spec.Template.Spec = spec
		c.snapshot.Add(job)
		return c.plan(t, plan.Options{}).After.Nodes["arm64"]
	}
	assert.Equal(t, 4, nodesWith("1"))
	assert.Equal(t, 5, nodesWith("2"))
}

func TestThereIsRoomForARolloutsSurge(t *testing.T) {
	nodesWith := func(surge, unavailable int32) int {
		c := newCluster(6)
		c.addDeployment("web", 8, "3", appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(surge)), MaxUnavailable: new(intstr.FromInt32(unavailable))}, nil)
		return c.plan(t, plan.Options{}).After.Nodes["arm64"]
	}
	assert.Equal(t, 4, nodesWith(0, 1))
	assert.Equal(t, 5, nodesWith(2, 0))
}

func TestAPodThatCannotLeaveItsNodeStillHasRoomForItsRollout(t *testing.T) {
	c := newCluster(2)
	c.label(v1.LabelTopologyZone, "z0")
	c.addDeployment("web", 1, "5", appsv1.RollingUpdateDeployment{}, withVolume(v1.VolumeSource{EmptyDir: new(v1.EmptyDirVolumeSource)}))
	assert.Empty(t, c.plan(t, plan.Options{}).Remove)
}

func TestThePeakMayPutManyPodsOnANode(t *testing.T) {
	c := newCluster(2)
	c.label(v1.LabelTopologyZone, "z0")
	c.addDeployment("web", 2, "100m", appsv1.RollingUpdateDeployment{}, nil)
	c.addAutoscaler("web", 50)
	p := c.plan(t, plan.Options{})
	assert.Equal(t, &plan.Peak{MorePods: 48, Scenario: plan.Scenario{Monthly: 438, Nodes: map[string]int{"arm64": 2}}}, p.Peak)
}

func TestThePeakHasEachAutoscalerAtItsMaximum(t *testing.T) {
	c := newCluster(4)
	c.addDeployment("web", 24, "1", appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1))}, nil)
	assert.Nil(t, c.plan(t, plan.Options{}).Peak)

	c.addAutoscaler("web", 36)
	p := c.plan(t, plan.Options{})
	assert.Equal(t, map[string]int{"arm64": 4}, p.After.Nodes)
	assert.Equal(t, &plan.Peak{MorePods: 12, Scenario: plan.Scenario{Monthly: 6 * 219, Nodes: map[string]int{"arm64": 6}}}, p.Peak)
}

func TestTheNodeWithTheLargestPodIsDrainedFirst(t *testing.T) {
	c := newCluster(3)
	for i, cpu := range []string{"1", "3", "2"} {
		c.add("shop", "ReplicaSet", fmt.Sprint("legacy", i), "amd", 1, cpu, nil)
	}
	p := c.planWith(t, priceList+"m8i;0,20;amd64;8;32\n", plan.Options{})
	assert.Equal(t, []string{"n1", "n2", "n0"}, namesOf(p.Remove))
}
