// Package audit says which workloads can run on a platform, and which images block
// the others.
//
//	workloads, err := audit.Read("chart.yaml", file)
//	report, err := audit.Check(ctx, resolver, workloads, audit.Options{})
//	report.WriteTable(os.Stdout)
package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/kubemoor/kubemoor/internal/files/manifest"
)

// Workload is something that runs images.
type Workload struct {
	Kind, Namespace, Name string
	// Source is the file and line that it came from.
	Source string
	// Labels, Annotations and Spec are its pods'.
	Labels, Annotations map[string]string
	Spec                v1.PodSpec
	// MilliCPU is what all of its replicas request.
	MilliCPU int64
	// Inferred marks a custom resource, whose images were found by the shape of its fields.
	Inferred bool
}

// Image makes a workload of one image.
func Image(ref string) Workload {
	return Workload{Kind: "Image", Name: ref, Spec: v1.PodSpec{Containers: []v1.Container{{Image: ref}}}}
}

// Read finds the workloads in YAML or JSON, as helm, kustomize and kubectl print it.
// It returns those that it could read, beside the joined errors, each with its line.
func Read(name string, r io.Reader) ([]Workload, error) { return workloads(manifest.Read(name, r)) }

// ReadPaths is [Read] for files, directories, and "-" for stdin.
func ReadPaths(paths []string, stdin io.Reader) ([]Workload, error) {
	return workloads(manifest.ReadPaths(paths, stdin))
}

// ReadCluster lists the built-in workloads of a namespace, or of all for "". The pods
// of a custom resource are listed as they are.
func ReadCluster(ctx context.Context, client kubernetes.Interface, namespace string) ([]Workload, error) {
	var objects []manifest.Object
	var errs []error
	for _, path := range []string{
		"apis/apps/v1 deployments", "apis/apps/v1 statefulsets", "apis/apps/v1 daemonsets", "apis/apps/v1 replicasets",
		"apis/batch/v1 cronjobs", "apis/batch/v1 jobs", "api/v1 replicationcontrollers", "api/v1 pods",
	} {
		prefix, resource, _ := strings.Cut(path, " ")
		for next, more := "", true; more; more = next != "" {
			page, err := client.CoreV1().RESTClient().Get().AbsPath(prefix).NamespaceIfScoped(namespace, namespace != "").Resource(resource).
				SetHeader("Accept", "application/json").Param("limit", "500").Param("continue", next).DoRaw(ctx)
			var list struct{ Metadata metav1.ListMeta }
			if err == nil {
				err = json.Unmarshal(page, &list)
			}
			if err != nil {
				errs = append(errs, fmt.Errorf("listing %s: %w", resource, err))
				break
			}
			found, err := manifest.FromJSON("cluster", page)
			objects, errs, next = append(objects, found...), append(errs, err), list.Metadata.Continue
		}
	}
	return workloads(objects, errors.Join(errs...))
}

// workloads counts each pod once: an object that another in the input owns is folded into that one.
func workloads(objects []manifest.Object, readErr error) ([]Workload, error) {
	errs := []error{readErr}
	found := make([]*Workload, len(objects))
	finished := make([]bool, len(objects))
	for i, o := range objects {
		var err error
		found[i], finished[i], err = workloadOf(o)
		errs = append(errs, err)
	}
	owners := manifest.NewOwners(objects)
	for i, w := range found {
		if top := owners.Top(i); w != nil && top != i && found[top] != nil {
			if w.Kind == "Pod" && !finished[i] {
				addInjected(&found[top].Spec, &w.Spec)
			}
			found[i] = nil
		}
	}
	var all []Workload
	for _, w := range found {
		if w != nil {
			all = append(all, *w)
		}
	}
	return all, errors.Join(errs...)
}

func workloadOf(o manifest.Object) (_ *Workload, finished bool, err error) {
	w := &Workload{Kind: o.Kind, Namespace: string(o.Metadata.Namespace), Name: o.Name(), Source: o.String()}
	group := o.Group()
	switch {
	case o.IsWorkload():
		built, err := o.Workload()
		if err != nil {
			return nil, false, err
		}
		w.Labels = built.Template.Labels
		w.Annotations = built.Template.Annotations
		w.Spec = built.Template.Spec
		finished = built.Finished
		if !finished {
			w.MilliCPU = milliCPU(&w.Spec, built.Replicas)
		}
	case strings.Contains(group, ".") && group != "apiextensions.k8s.io" && group != "kustomize.config.k8s.io":
		if err := infer(o, w); err != nil {
			return nil, false, err
		}
	}
	if len(w.Spec.Containers)+len(w.Spec.InitContainers) == 0 {
		if o.IsWorkload() {
			err = o.Errorf("%s %q has no containers", o.Kind, o.Name())
		}
		return nil, false, err
	}
	return w, finished, nil
}

// addInjected adds what admission gave a running pod: sidecars, and its service account's pull secrets.
func addInjected(template, pod *v1.PodSpec) {
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		named := func(other v1.Container) bool { return other.Name == c.Name }
		if !slices.ContainsFunc(template.Containers, named) && !slices.ContainsFunc(template.InitContainers, named) {
			template.Containers = append(template.Containers, c)
		}
	}
	if len(template.ImagePullSecrets) == 0 {
		template.ImagePullSecrets = pod.ImagePullSecrets
	}
}

func milliCPU(spec *v1.PodSpec, replicas int64) int64 {
	const most = 1 << 20 // cores in a pod, and replicas; it keeps sums from overflowing
	manifest.DefaultRequests(spec)
	requests := resourcehelper.PodRequests(&v1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
	if cores := requests.Cpu().AsApproximateFloat64(); cores < 0 || cores > most {
		return 0
	}
	return requests.Cpu().MilliValue() * min(replicas, most)
}
