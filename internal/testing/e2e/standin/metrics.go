package standin

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
)

func (a *NodeAgent) serveMetrics() {
	version := metrics.SchemeGroupVersion.String()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /apis/"+version, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, metav1.APIResourceList{
			TypeMeta: metav1.TypeMeta{Kind: "APIResourceList", APIVersion: "v1"}, GroupVersion: version,
			APIResources: []metav1.APIResource{{Name: "pods", Namespaced: true, Kind: "PodMetrics", Verbs: []string{"list"}}},
		})
	})
	mux.HandleFunc("GET /apis/"+version+"/namespaces/{namespace}/pods", func(w http.ResponseWriter, r *http.Request) {
		selector, err := labels.Parse(r.FormValue("labelSelector"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		list := metrics.PodMetricsList{TypeMeta: metav1.TypeMeta{Kind: "PodMetricsList", APIVersion: version}}
		for _, m := range a.Usage() {
			if m.Namespace == r.PathValue("namespace") && selector.Matches(labels.Set(m.Labels)) {
				list.Items = append(list.Items, podMetrics(m))
			}
		}
		reply(w, list)
	})
	server := httptest.NewTLSServer(mux)
	a.t.Cleanup(server.Close)
	a.cluster.Kubectl(a.t, fmt.Sprintf(`---
{apiVersion: v1, kind: Service, metadata: {name: metrics, namespace: default}, spec: {type: ExternalName, externalName: localhost}}
---
{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1beta1.metrics.k8s.io}, spec: {group: metrics.k8s.io, version: v1beta1,
  groupPriorityMinimum: 100, versionPriority: 100, insecureSkipTLSVerify: true, service: {namespace: default, name: metrics, port: %d}}}`,
		server.Listener.Addr().(*net.TCPAddr).Port), "create", "-f", "-")
	tc.Poll(a.t, func() bool {
		return a.cluster.Client.CoreV1().RESTClient().Get().AbsPath("/apis", version).Do(a.t.Context()).Error() == nil
	})
}

func podMetrics(m Measured) metrics.PodMetrics {
	return metrics.PodMetrics{
		ObjectMeta: metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Name, Labels: m.Labels},
		Timestamp:  metav1.NewTime(m.At), Window: metav1.Duration{Duration: window},
		Containers: []metrics.ContainerMetrics{{Name: m.Spec.Containers[0].Name, Usage: v1.ResourceList{
			v1.ResourceCPU:    *resource.NewMilliQuantity(m.Use.Millicores, resource.DecimalSI),
			v1.ResourceMemory: *resource.NewQuantity(m.Use.Bytes, resource.BinarySI),
		}}},
	}
}

func reply[List metav1.APIResourceList | metrics.PodMetricsList](w http.ResponseWriter, list List) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(list) // the API server will ask again
}
