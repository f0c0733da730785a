package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/rest"
)

const fieldManager = "kubemoor-nanny"

var patchOptions = metav1.PatchOptions{FieldManager: fieldManager}

// write patches the workload or, where it may not, updates it: the Roles of
// addon-resizer up to 1.8.12, and of 2.x, allow only that.
func (c *Client) write(ctx context.Context, w workload, set *v1.ResourceRequirements) error {
	// The resource version makes either write fail if the workload has changed since it was read.
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"template":{"spec":%s}}}`, w.reference.ResourceVersion, w.container.patch(set))
	patchErr := w.writer.patch(ctx, patch)
	if !lacksPermission(patchErr) {
		return patchErr
	}
	err := c.update(ctx, w, patch)
	if lacksPermission(err) {
		return c.target.missingPermission("patch (or update)", patchErr)
	}
	return err
}

// update works on the workload's JSON. The Go types would drop every field that is newer than they are.
func (c *Client) update(ctx context.Context, w workload, patch []byte) error {
	apps := usable(c.clientset.AppsV1().RESTClient())
	if apps == nil {
		return w.writer.update(ctx, patch)
	}
	stored, err := c.target.readJSON(ctx, apps)
	if err != nil {
		return err
	}
	patched, err := w.writer.apply(stored, patch)
	if err != nil {
		return err
	}
	request := c.target.request(apps.Put()).Name(c.target.Name).Param("fieldManager", fieldManager)
	return request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(patched).Do(ctx).Error()
}

func (t Target) resource() string { return strings.ToLower(string(t.Kind)) + "s" }

func (t Target) request(r *rest.Request) *rest.Request {
	return r.Namespace(t.Namespace).Resource(t.resource()).SetHeader("Accept", runtime.ContentTypeJSON)
}

// readJSON lists where it may not get.
func (t Target) readJSON(ctx context.Context, apps rest.Interface) ([]byte, error) {
	result := t.request(apps.Get()).Name(t.Name).Do(ctx)
	if !lacksPermission(result.Error()) {
		return result.Raw()
	}
	data, err := t.request(apps.Get()).Param("fieldSelector", "metadata.name="+t.Name).Do(ctx).Raw()
	if err != nil {
		return nil, err
	}
	var list struct{ Items []json.RawMessage }
	if err := json.Unmarshal(data, &list); err != nil {
		return nil, err
	}
	if len(list.Items) != 1 {
		return nil, fmt.Errorf("%s is gone", t)
	}
	return list.Items[0], nil
}

// lacksPermission tells the authorizer's 403 from that of an admission policy or a quota.
func lacksPermission(err error) bool {
	return apierrors.IsForbidden(err) && authorizerRefusal.MatchString(err.Error())
}

var authorizerRefusal = regexp.MustCompile(`cannot \w+ resource "`)

func (t Target) missingPermission(verb string, err error) error {
	return fmt.Errorf("its Role in namespace %s needs the verb %s on %s.apps named %q: %w", t.Namespace, verb, t.resource(), t.Name, err)
}

// writer writes a workload of any kind, given a strategic merge patch.
type writer interface {
	patch(ctx context.Context, patch []byte) error
	// update is for a fake clientset, which has nothing but the Go types.
	update(ctx context.Context, patch []byte) error
	// apply patches the workload's JSON.
	apply(stored, patch []byte) ([]byte, error)
}

type typedWriter[T metav1.Object, L runtime.Object] struct {
	client typedClient[T, L]
	object T
}

func (w typedWriter[T, L]) patch(ctx context.Context, patch []byte) error {
	_, err := w.client.Patch(ctx, w.object.GetName(), types.StrategicMergePatchType, patch, patchOptions)
	return err
}

func (w typedWriter[T, L]) apply(stored, patch []byte) ([]byte, error) {
	return strategicpatch.StrategicMergePatch(stored, patch, w.object)
}

func (w typedWriter[T, L]) update(ctx context.Context, patch []byte) error {
	stored, err := json.Marshal(w.object)
	if err != nil {
		return err
	}
	patched, err := w.apply(stored, patch)
	if err != nil {
		return err
	}
	var object T
	if err := json.Unmarshal(patched, &object); err != nil {
		return err
	}
	_, err = w.client.Update(ctx, object, metav1.UpdateOptions{FieldManager: fieldManager})
	return err
}
