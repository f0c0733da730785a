package archtest

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemoor/kubemoor/arch"
)

// Platforms parses names such as "linux/arm64", and panics on a misspelt one.
func Platforms(names ...string) []arch.Platform {
	var platforms []arch.Platform
	for _, name := range names {
		platforms = append(platforms, must(arch.ParsePlatform(name)))
	}
	return platforms
}

// Pod returns a pod in the default namespace with a container for each image.
func Pod(name string, images ...string) *v1.Pod {
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault}}
	for i, image := range images {
		pod.Spec.Containers = append(pod.Spec.Containers, v1.Container{Name: fmt.Sprintf("c%d", i), Image: image})
	}
	return pod
}

// Node returns a ready node of the platform, with 4 CPUs and 16 GiB.
func Node(name, platform string) *v1.Node {
	p := must(arch.ParsePlatform(platform))
	size := v1.ResourceList{
		v1.ResourceCPU:    resource.MustParse("4"),
		v1.ResourceMemory: resource.MustParse("16Gi"),
		v1.ResourcePods:   resource.MustParse("110"),
	}
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			v1.LabelHostname: name, v1.LabelOSStable: p.OS, v1.LabelArchStable: p.Architecture,
		}},
		Status: v1.NodeStatus{
			Capacity: size, Allocatable: size.DeepCopy(),
			Conditions: []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}},
		},
	}
}
