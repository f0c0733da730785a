package e2e

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/kubemoor/kubemoor/arch/admission"
	"github.com/kubemoor/kubemoor/arch/archtest"
	"github.com/kubemoor/kubemoor/internal/kube/affinity"
	"github.com/kubemoor/kubemoor/internal/serving/certs"
	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
	"github.com/kubemoor/kubemoor/internal/testing/samples"
)

// addPatcher registers a webhook that runs after kubemoor's, and applies the JSON Patch in a pod's annotation "patch".
func (p *placement) addPatcher(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		var pod v1.Pod
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&review))
		assert.NoError(t, json.Unmarshal(review.Request.Object.Raw, &pod))
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if patch := pod.Annotations["patch"]; patch != "" {
			review.Response.Patch = []byte(patch)
			review.Response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		}
		assert.NoError(t, json.NewEncoder(w).Encode(review))
	}))
	t.Cleanup(server.Close)
	bundle := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	p.Kubectl(t, fmt.Sprintf(`{"apiVersion":"admissionregistration.k8s.io/v1","kind":"MutatingWebhookConfiguration","metadata":{"name":"later"},
		"webhooks":[{"name":"later.kubemoor.example","admissionReviewVersions":["v1"],"sideEffects":"None","clientConfig":{"url":%q,"caBundle":%q},
		"rules":[{"apiGroups":[""],"apiVersions":["v1"],"resources":["pods"],"operations":["CREATE"]}]}]}`, server.URL, bundle), "apply", "-f", "-")
	tc.Poll(t, func() bool {
		return p.dryRun(t, patched(p.pod("probe", p.multi), `[{"op":"add","path":"/spec/hostname","value":"seen"}]`)).Spec.Hostname == "seen"
	})
}

func patched(pod *v1.Pod, patch string) *v1.Pod {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "patch", patch)
	return pod
}

func (p *placement) dryRun(t *testing.T, pod *v1.Pod) *v1.Pod {
	admitted, err := p.Client.CoreV1().Pods(pod.Namespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{"All"}})
	require.NoError(t, err)
	return admitted
}

// strictAdmission makes the API server show webhooks on loopback a client certificate, and
// limit critical pods as GKE does.
func strictAdmission(t *testing.T, client tc.TLS) string {
	kubeconfig := tc.WriteFile(t, "webhooks.kubeconfig", fmt.Sprintf(
		"apiVersion: v1\nkind: Config\nusers: [{name: '*', user: {client-certificate: %q, client-key: %q}}]\n", client.CertFile, client.KeyFile))
	return "--admission-control-config-file=" + tc.WriteFile(t, "admission.yaml", fmt.Sprintf(`apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: MutatingAdmissionWebhook
  configuration: {apiVersion: apiserver.config.k8s.io/v1, kind: WebhookAdmissionConfiguration, kubeConfigFile: %q}
- name: ResourceQuota
  configuration:
    apiVersion: apiserver.config.k8s.io/v1
    kind: ResourceQuotaConfiguration
    limitedResources:
    - resource: pods
      matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-cluster-critical, system-node-critical]}]
`, kubeconfig))
}

func TestWebhookBesideOtherAdmission(t *testing.T) {
	client := tc.NewTLS(t)
	w := newPlacement(t, strictAdmission(t, client)).installWebhook(t, "--client-ca-file="+client.CAFile, "--patience=4s")
	_, health := w.start(t)
	w.addPatcher(t)
	setImage := func(image string) string {
		return fmt.Sprintf(`[{"op":"replace","path":"/spec/containers/0/image","value":%q}]`, image)
	}
	// reach says which of the two architectures the pod's affinity allows, and whether it tolerates arm64.
	reach := func(pod *v1.Pod) string {
		platforms := archtest.Platforms("amd64", "arm64")
		return fmt.Sprint(affinity.Admits(&pod.Spec, platforms[0]), affinity.Admits(&pod.Spec, platforms[1]), affinity.Tolerates(&pod.Spec, armTaint))
	}

	t.Run("an image that a later webhook rewrites is judged afresh", func(t *testing.T) {
		assert.Equal(t, "false true true", reach(w.dryRun(t, patched(w.pod("p", w.amd), setImage(w.arm)))))
		assert.Equal(t, "true false false", reach(w.dryRun(t, patched(w.pod("p", w.multi), setImage(w.amd)))))
	})
	t.Run("an unknown sidecar costs the preference and the toleration", func(t *testing.T) {
		sidecar := fmt.Sprintf(`[{"op":"add","path":"/spec/containers/-","value":{"name":"sidecar","image":%q}}]`, w.registry.Image("missing"))
		pod := w.dryRun(t, patched(w.pod("p", w.multi), sidecar))
		assert.Equal(t, "true true false", reach(pod))
		assert.Empty(t, pod.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	})
	t.Run("an exact copy keeps all that its author now wrote", func(t *testing.T) {
		original := w.dryRun(t, w.pod("p", w.amd))
		copied := w.pod("p", w.multi)
		copied.Annotations = original.Annotations
		copied.Spec.Affinity = original.Spec.Affinity
		assert.Equal(t, "true false true", reach(w.dryRun(t, copied)))
		assert.Equal(t, "true false false", reach(w.dryRun(t, patched(copied, setImage(w.registry.Image("missing"))))), "and loses only our own additions")
	})
	t.Run("dry runs are counted apart", func(t *testing.T) {
		assert.Positive(t, metric(t, health, `kubemoor_webhook_dry_run_pods_total{outcome="narrowed"}`))
		assert.Zero(t, metric(t, health, `kubemoor_webhook_pods_total{outcome="narrowed"}`))
	})
	t.Run("a stranger cannot call it", func(t *testing.T) {
		bundle, err := base64.StdEncoding.DecodeString(w.Kubectl(t, "", "get", "mutatingwebhookconfiguration", "kubemoor", "-o=jsonpath={..caBundle}"))
		require.NoError(t, err)
		_, err = tc.Get(t.Context(), tc.TLS{Authority: certs.Pair{Cert: bundle}}.Client(), "https://"+w.address+"/mutate")
		require.ErrorContains(t, err, "401")
		w.Install(t, "webhook/deploy/network-policy")
	})
	t.Run("the manifests suit GKE", func(t *testing.T) {
		assert.Equal(t, "10250", w.Kubectl(t, "", "get", "deployment", "kubemoor-webhook", "-n", webhookNamespace, `-o=jsonpath={..ports[?(@.name=="https")].containerPort}`))
		assert.Contains(t, w.ShippedArgs(t, webhookNamespace, "kubemoor-webhook", "webhook"), "--listen=:10250")

		w.Install(t, "extender/deploy")
		w.StartControllers(t, []string{"resourcequota"})
		deployment, err := w.Client.AppsV1().Deployments(schedulerNamespace).Get(t.Context(), "kubemoor-scheduler", metav1.GetOptions{})
		require.NoError(t, err)
		pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p", Labels: map[string]string{admission.IgnoreLabel: "true"}}, Spec: deployment.Spec.Template.Spec}
		create := func() error {
			_, err := w.Client.CoreV1().Pods(schedulerNamespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{"All"}})
			return err
		}
		tc.Eventually(t, func(c *assert.CollectT) { assert.NoError(c, create()) })
		w.Kubectl(t, "", "delete", "resourcequotas", "--all", "-n", schedulerNamespace)
		tc.Eventually(t, func(c *assert.CollectT) { assert.ErrorContains(c, create(), "insufficient quota") })
	})
}

// BenchmarkWebhookThroughput times pods from the first creation to the last binding, on 500
// nodes, with the webhook and without. The scheduler's default limit is 50 API requests a second.
func BenchmarkWebhookThroughput(b *testing.B) {
	for _, c := range []struct{ qps, pods int }{{50, 500}, {5000, 1500}} {
		b.Run(fmt.Sprint("qps=", c.qps), func(b *testing.B) {
			p := newPlacement(b)
			p.AddNodes(b, samples.MixedNodes(500)...)
			p.installWebhook(b, "--cache-ttl=1h").start(b)
			config := new(schedulerv1.KubeSchedulerConfiguration)
			config.ClientConnection.QPS = float32(c.qps)
			config.ClientConnection.Burst = int32(2 * c.qps)
			run := func(ignored bool) time.Duration {
				defer p.StartScheduler(b, p.Kubeconfig, config).Stop()
				defer p.DeletePods(b, metav1.NamespaceDefault)
				pods := p.workload(c.pods)
				for _, pod := range pods {
					pod.Labels[admission.IgnoreLabel] = fmt.Sprint(ignored) // the API server does not call the webhook for "true"
				}
				began := time.Now()
				p.AddPods(b, pods...)
				p.waitUntilBound(b)
				return time.Since(began)
			}
			run(false) // which warms every cache
			var with, without time.Duration
			for b.Loop() {
				with += run(false)
				without += run(true)
				without += run(true)
				with += run(false)
			}
			b.ReportMetric(float64(2*c.pods*b.N)/with.Seconds(), "pods/s")
			b.ReportMetric(100*without.Seconds()/with.Seconds(), "%-of-none")
		})
	}
}
