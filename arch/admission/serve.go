package admission

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemoor/kubemoor/internal/httpbody"
	"github.com/kubemoor/kubemoor/internal/jsonscan"
)

const (
	// maxReviewBytes holds an object and its old version at the API server's limit of 3 MiB.
	maxReviewBytes   = 8 << 20
	maxReviewObjects = 100_000
)

// review is the part of an AdmissionReview that matters here. Skipping the rest of
// the pod is faster, and a field of a newer Kubernetes cannot get in the way.
type review struct {
	Request *struct {
		UID         types.UID               `json:"uid"`
		Kind        metav1.GroupVersionKind `json:"kind"`
		SubResource string                  `json:"subResource"`
		Operation   admissionv1.Operation   `json:"operation"`
		Namespace   string                  `json:"namespace"`
		Object      *reviewedPod            `json:"object"`
	} `json:"request"`
}

type reviewedPod struct {
	Metadata struct {
		Name         string `json:"name"`
		GenerateName string `json:"generateName"`
		Namespace    string `json:"namespace"`
		// Maps, because struct fields would match keys in any letter case.
		Labels          map[string]string `json:"labels"`
		Annotations     map[string]string `json:"annotations"`
		OwnerReferences []struct {
			Kind string `json:"kind"`
		} `json:"ownerReferences"`
	} `json:"metadata"`
	Spec struct {
		NodeName         string                    `json:"nodeName"`
		NodeSelector     map[string]string         `json:"nodeSelector"`
		Affinity         *v1.Affinity              `json:"affinity"`
		SchedulingGates  []v1.PodSchedulingGate    `json:"schedulingGates"`
		ImagePullSecrets []v1.LocalObjectReference `json:"imagePullSecrets"`
		InitContainers   reviewedContainers        `json:"initContainers"`
		Containers       reviewedContainers        `json:"containers"`
	} `json:"spec"`
}

type reviewedContainers []struct {
	Image           string        `json:"image"`
	ImagePullPolicy v1.PullPolicy `json:"imagePullPolicy"`
}

func (cs reviewedContainers) containers() []v1.Container {
	containers := make([]v1.Container, len(cs))
	for i, c := range cs {
		containers[i].Image, containers[i].ImagePullPolicy = c.Image, c.ImagePullPolicy
	}
	return containers
}

func (r *reviewedPod) pod(namespace string) *v1.Pod {
	meta, spec := &r.Metadata, &r.Spec
	pod := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: cmp.Or(meta.Name, meta.GenerateName), Namespace: cmp.Or(namespace, meta.Namespace), Labels: meta.Labels, Annotations: meta.Annotations,
		},
		Spec: v1.PodSpec{
			NodeName: spec.NodeName, NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, SchedulingGates: spec.SchedulingGates,
			ImagePullSecrets: spec.ImagePullSecrets, InitContainers: spec.InitContainers.containers(), Containers: spec.Containers.containers(),
		},
	}
	for _, owner := range meta.OwnerReferences {
		pod.OwnerReferences = append(pod.OwnerReferences, metav1.OwnerReference{Kind: owner.Kind})
	}
	return pod
}

// ServeHTTP allows every pod. Only a request that is no review gets a 4xx.
func (w *Webhook) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		rw.Header().Set("Allow", http.MethodPost)
		http.Error(rw, "the webhook takes POST", http.StatusMethodNotAllowed)
		return
	}
	var in review
	err := w.bodies.Use(r, func(body []byte) error { return jsonscan.Decode(body, maxReviewObjects, &in) })
	if in.Request == nil || in.Request.UID == "" {
		err = cmp.Or(err, errors.New("it has no request.uid"))
		http.Error(rw, "this is not an AdmissionReview: "+err.Error(), httpbody.Status(err, http.StatusBadRequest))
		return
	}
	v := w.judge(r.Context(), in, err)
	w.opts.OnOutcome(v.outcome)

	response := &admissionv1.AdmissionResponse{UID: in.Request.UID, Allowed: true}
	prefix := "kubemoor: "
	if w.opts.DryRun {
		prefix, v.patch = "kubemoor (dry run): ", nil
	}
	for _, warning := range v.warnings {
		response.Warnings = append(response.Warnings, prefix+oneLine(warning))
	}
	if len(v.patch) > 0 {
		response.Patch, _ = json.Marshal(v.patch) // it holds only API types
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	}
	rw.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(rw).Encode(admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"}, Response: response,
	})
}

func (w *Webhook) judge(ctx context.Context, in review, readErr error) (v verdict) {
	defer func() {
		if p := recover(); p != nil {
			w.opts.Logger.Error("review panicked", "panic", p, "stack", string(debug.Stack()))
			v = verdict{outcome: Failed, warnings: []string{"the pod was left unchanged after an internal error"}}
		}
	}()
	req := in.Request
	switch {
	case req.Operation != admissionv1.Create, req.SubResource != "", req.Kind.Group != "", cmp.Or(req.Kind.Kind, "Pod") != "Pod":
		return verdict{outcome: Skipped}
	case readErr != nil || req.Object == nil:
		return verdict{outcome: Failed, warnings: []string{fmt.Sprint("the pod was left unchanged: ", cmp.Or(readErr, errors.New("the review has no object")))}}
	}
	pod := req.Object.pod(req.Namespace)
	v = w.admit(ctx, pod)
	if len(v.warnings) > 0 {
		w.opts.Logger.Info("reviewed a pod", "namespace", pod.Namespace, "name", pod.Name, "outcome", v.outcome, "warnings", v.warnings, "dryRun", w.opts.DryRun)
	}
	return v
}

// oneLine fits a message into an event, and into the header that carries a warning.
func oneLine(message string) string {
	const most = 1000
	if message = strings.Join(strings.Fields(message), " "); len(message) > most {
		return strings.ToValidUTF8(message[:most], "") + "..."
	}
	return message
}
