// Package samples makes tests' inputs as they come in real life: nodes and pods of real size, and text as editors save it.
package samples

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemoor/kubemoor/arch/archtest"
)

var created = metav1.NewTime(time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC))

// MixedNodes returns n nodes, amd64 and arm64 by turns.
func MixedNodes(n int) []*v1.Node {
	nodes := make([]*v1.Node, n)
	for i := range nodes {
		nodes[i] = Node(i, []string{"amd64", "arm64"}[i%2])
	}
	return nodes
}

// Node returns a cloud node of about 10 KB in JSON, with images and managed fields.
func Node(i int, architecture string) *v1.Node {
	name := fmt.Sprintf("node-%05d.eu-west-1.compute.example", i)
	zone := fmt.Sprintf("eu-west-1%c", 'a'+i%3)
	node := archtest.Node(name, "linux/"+architecture)
	node.UID = types.UID(hash(name)[:36])
	node.CreationTimestamp = created
	maps.Copy(node.Labels, map[string]string{
		"beta.kubernetes.io/arch": architecture, "beta.kubernetes.io/os": "linux",
		v1.LabelInstanceType: "m7.xlarge", v1.LabelInstanceTypeStable: "m7.xlarge",
		v1.LabelTopologyRegion: "eu-west-1", v1.LabelTopologyZone: zone, v1.LabelFailureDomainBetaZone: zone,
		"eks.amazonaws.com/nodegroup": "general-" + architecture, "eks.amazonaws.com/capacityType": "ON_DEMAND",
	})
	node.Annotations = map[string]string{
		"csi.volume.kubernetes.io/nodeid":                        fmt.Sprintf(`{"ebs.csi.aws.com":"i-%s"}`, hash(name)[:17]),
		"node.alpha.kubernetes.io/ttl":                           "0",
		"volumes.kubernetes.io/controller-managed-attach-detach": "true",
	}
	node.Spec.ProviderID = "example:///" + zone + "/i-" + hash(name)[:17]
	node.Status.Addresses = []v1.NodeAddress{{Type: v1.NodeHostName, Address: name}, {Type: v1.NodeInternalDNS, Address: name}}
	node.Status.NodeInfo = v1.NodeSystemInfo{
		MachineID: hash(name)[:32], SystemUUID: hash(name)[8:44], BootID: hash(name)[16:52], KernelVersion: "6.12.40", OSImage: "Linux",
		ContainerRuntimeVersion: "containerd://2.1.4", KubeletVersion: "v1.34.3", OperatingSystem: "linux", Architecture: architecture,
	}
	var conditions []string
	for _, kind := range []v1.NodeConditionType{v1.NodeMemoryPressure, v1.NodeDiskPressure, v1.NodePIDPressure} {
		node.Status.Conditions = append(node.Status.Conditions, v1.NodeCondition{
			Type: kind, Status: v1.ConditionFalse, LastHeartbeatTime: created, LastTransitionTime: created,
			Reason: "KubeletHasNo" + string(kind), Message: "kubelet has sufficient resources available",
		})
		conditions = append(conditions, fmt.Sprintf(`"k:{\"type\":\"%s\"}":%s`, kind,
			fields("lastHeartbeatTime", "lastTransitionTime", "message", "reason", "status", "type")))
	}
	for j := range 27 {
		repository := fmt.Sprintf("registry.example/platform/service-%d", (i+j)%200)
		node.Status.Images = append(node.Status.Images, v1.ContainerImage{
			Names: []string{repository + "@sha256:" + hash(repository), repository + ":v1.24.3"}, SizeBytes: int64(20_000_000 + j*3_456_789),
		})
	}
	node.ManagedFields = []metav1.ManagedFieldsEntry{
		managed("kubelet", `{"f:metadata":{"f:labels":`+fields(slices.Sorted(maps.Keys(node.Labels))...)+`},"f:spec":`+fields("providerID")+`}`),
		managed("kube-controller-manager", `{"f:metadata":{"f:annotations":`+fields(slices.Sorted(maps.Keys(node.Annotations))...)+`}}`),
		managed("kubelet-status", `{"f:status":{"f:conditions":{`+strings.Join(conditions, ",")+`},"f:images":{}}}`),
	}
	return node
}

// Pod returns a Deployment's pod of about 2 KB in JSON.
func Pod(name string, images ...string) *v1.Pod {
	pod := archtest.Pod(name, images...)
	pod.Labels = map[string]string{"app.kubernetes.io/name": "web", "pod-template-hash": "7c9d8f6b5"}
	pod.Annotations = map[string]string{"checksum/config": hash("config"), "prometheus.io/scrape": "true"}
	pod.ManagedFields = []metav1.ManagedFieldsEntry{
		managed("kube-controller-manager", `{"f:spec":`+fields("containers", "dnsPolicy", "restartPolicy", "schedulerName", "volumes")+`}`),
	}
	pod.Spec.Tolerations = []v1.Toleration{{Key: v1.TaintNodeNotReady, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoExecute}}
	pod.Spec.Volumes = []v1.Volume{{Name: "scratch", VolumeSource: v1.VolumeSource{EmptyDir: &v1.EmptyDirVolumeSource{}}}}
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		c.Resources.Requests = v1.ResourceList{v1.ResourceCPU: resource.MustParse("100m"), v1.ResourceMemory: resource.MustParse("128Mi")}
		c.Resources.Limits = v1.ResourceList{v1.ResourceMemory: resource.MustParse("256Mi")}
		c.Ports = []v1.ContainerPort{{ContainerPort: int32(8080 + i), Protocol: v1.ProtocolTCP}}
		c.VolumeMounts = []v1.VolumeMount{{Name: "scratch", MountPath: "/tmp"}}
		for j := range 12 {
			c.Env = append(c.Env, v1.EnvVar{Name: fmt.Sprintf("SETTING_%d", j), Value: hash(fmt.Sprint(j))[:40]})
		}
	}
	return pod
}

func hash(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s))) }

func fields(names ...string) string {
	return `{".":{},"f:` + strings.Join(names, `":{},"f:`) + `":{}}`
}

func managed(manager, raw string) metav1.ManagedFieldsEntry {
	set := new(metav1.FieldsV1)
	_ = set.UnmarshalJSON([]byte(raw)) // it only keeps the bytes
	return metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1", Time: &created, FieldsType: "FieldsV1", FieldsV1: set,
	}
}
