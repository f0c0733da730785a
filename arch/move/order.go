package move

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
)

// OrdersConfigMap is in the webhook's namespace, and has a key for each workload with an [Order].
const OrdersConfigMap = "kubemoor-moves"

const orderVersion = "kubemoor/v1"

// Order tells the webhook where a workload's new pods go.
type Order struct {
	Move *Move `json:"move,omitempty"`
	Hold *Hold `json:"hold,omitempty"`
}

// Move is one run's claim on a workload. It steers until it expires, and marks the move as unfinished until it is removed.
type Move struct {
	To string `json:"to"`
	// From is where the workload goes back to.
	From    string    `json:"from"`
	By      string    `json:"by"`
	Expires time.Time `json:"expires"`
	// Since is when the newest pod was made that ran before the move.
	Since time.Time `json:"since"`
	// Spread says that the pods were on several nodes. AvoidNode then has all that have moved so far.
	Spread    bool   `json:"spread,omitempty"`
	AvoidNode string `json:"avoidNode,omitempty"`
	Images    Images `json:"images,omitempty"`
}

// Hold keeps a workload on one architecture. It outranks a [Move].
type Hold struct {
	On     string `json:"on"`
	Reason string `json:"reason"`
	// Images, if set, end the hold when they change, and so do Digests, which are by image.
	Images  Images            `json:"images,omitempty"`
	Digests map[string]string `json:"digests,omitempty"`
}

// Images has the names of each container's image: the template's, and what admission made of it.
type Images map[string][]string

func imagesOf(w Workload) Images {
	images := Images{}
	for _, c := range slices.Concat(w.Template.Spec.InitContainers, w.Template.Spec.Containers) {
		images[c.Name] = []string{c.Image}
	}
	for _, pod := range w.Pods {
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			if names := images[c.Name]; names != nil && !slices.Contains(names, c.Image) {
				images[c.Name] = append(names, c.Image)
			}
		}
	}
	return images
}

// match reports whether a pod still has these images. It may have others too.
func (images Images) match(spec *v1.PodSpec) bool {
	found := 0
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		if slices.Contains(images[c.Name], c.Image) {
			found++
		}
	}
	return found >= len(images)
}

// storedOrder is the value of a key in the [OrdersConfigMap].
type storedOrder struct {
	APIVersion string `json:"apiVersion"`
	Workload   Ref    `json:"workload"`
	Order
}

func keyOf(ref Ref) string {
	key := ref.Namespace + "_" + ref.Kind + "_" + ref.Name
	if len(key) > 253 {
		return fmt.Sprintf("%.230s_%.8x", key, sha256.Sum256([]byte(key)))
	}
	return key
}

func decodeOrder(key, text string) (storedOrder, error) {
	var stored storedOrder
	if err := json.Unmarshal([]byte(text), &stored); err != nil {
		return stored, fmt.Errorf("the order %s in the ConfigMap %s: %w", key, OrdersConfigMap, err)
	}
	if stored.APIVersion != orderVersion {
		return stored, fmt.Errorf("the order %s in the ConfigMap %s has the apiVersion %.40q, and this release reads %s", key, OrdersConfigMap, stored.APIVersion, orderVersion)
	}
	return stored, nil
}

// DecodeOrders reads the data of the [OrdersConfigMap]. It returns those that it could read, beside the errors.
func DecodeOrders(data map[string]string) (map[Ref]Order, error) {
	orders := map[Ref]Order{}
	var errs []error
	for key, text := range data {
		stored, err := decodeOrder(key, text)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		orders[stored.Workload] = stored.Order
	}
	return orders, errors.Join(errs...)
}

// ChangeOrder does [Cluster.UpdateOrder]'s work on the data of the [OrdersConfigMap].
func ChangeOrder(data map[string]string, ref Ref, change func(*Order) error) (err error) {
	key := keyOf(ref)
	stored := storedOrder{APIVersion: orderVersion, Workload: ref}
	if text, exists := data[key]; exists {
		stored, err = decodeOrder(key, text)
	}
	if err != nil {
		return err
	}
	if err := change(&stored.Order); err != nil {
		return err
	}
	if stored.Order == (Order{}) {
		delete(data, key)
		return nil
	}
	text, err := json.Marshal(stored)
	data[key] = string(text)
	return err
}
