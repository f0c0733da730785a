package model

import (
	"cmp"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	strictjson "sigs.k8s.io/json"

	"github.com/kubemoor/kubemoor/internal/files/jsonscan"
	"github.com/kubemoor/kubemoor/internal/files/manifest"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/wire"
)

// maxDoubts bounds the warnings about one input's spelling.
const maxDoubts = 20

// strictKinds finds the unknown and repeated fields of the kinds that are read.
var strictKinds = map[string]func([]byte) []error{
	"Node": strayFields[v1.Node], "Pod": strayFields[v1.Pod], "ReplicationController": strayFields[v1.ReplicationController],
	"Deployment": strayFields[appsv1.Deployment], "ReplicaSet": strayFields[appsv1.ReplicaSet],
	"StatefulSet": strayFields[appsv1.StatefulSet], "DaemonSet": strayFields[appsv1.DaemonSet],
	"Job": strayFields[batchv1.Job], "CronJob": strayFields[batchv1.CronJob], "PriorityClass": strayFields[schedulingv1.PriorityClass],
	"Namespace": strayFields[v1.Namespace], "Service": strayFields[v1.Service],
	"PersistentVolume": strayFields[v1.PersistentVolume], "PersistentVolumeClaim": strayFields[v1.PersistentVolumeClaim],
}

func strayFields[T any](data []byte) []error {
	if jsonscan.Check[T](data, wire.MaxParts) != nil {
		return nil
	}
	stray, _ := strictjson.UnmarshalStrict(data, new(T)) // a value that does not fit is an error elsewhere, if it matters
	return stray
}

func isCustom(o manifest.Object) bool {
	return strings.Contains(o.Group(), ".") && !strings.HasSuffix(o.Group(), ".k8s.io")
}

// doubts names what an API server would refuse or drop, and so what may be a mistake.
func doubts(objects []manifest.Object) []string {
	var all []string
	for _, o := range objects {
		if len(all) > maxDoubts {
			return append(all[:maxDoubts], "the input has more unknown fields, unknown kinds or repeated keys")
		}
		about := fmt.Sprintf("%s: %.60s %.100q", o.Place, o.Kind, o.Name())
		if o.RepeatedKey != "" {
			all = append(all, fmt.Sprintf("%s: the key %.60s is repeated, and only the last counts", about, o.RepeatedKey))
		}
		check := strictKinds[o.Kind]
		switch {
		case isCustom(o):
		case check != nil:
			for _, stray := range check(o.JSON) {
				all = append(all, fmt.Sprintf("%s: %.200s", about, stray))
			}
		case !strings.Contains(o.Group(), ".") && !scheme.Scheme.Recognizes(schema.FromAPIVersionAndKind(cmp.Or(o.APIVersion, "v1"), o.Kind)):
			all = append(all, about+": unknown kind, which is left out")
		}
	}
	return all[:min(len(all), 2*maxDoubts)]
}
