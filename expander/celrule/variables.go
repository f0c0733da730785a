package celrule

import (
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubemoor/kubemoor/expander"
)

// request converts each pod and node once, and only if the expression reads it.
type request struct {
	now   time.Time
	pods  map[*expander.Pod]ref.Val
	lists map[string]ref.Val
	nodes map[string]ref.Val
}

// variables is the activation for one option.
type variables struct {
	*request
	option expander.Option
}

func (variables) Parent() cel.Activation { return nil }

func (v variables) ResolveName(name string) (any, bool) {
	switch name {
	case "id":
		return types.String(v.option.ID), true
	case "nodeCount":
		return types.Int(v.option.NodeCount), true
	case "now":
		return types.Timestamp{Time: v.now}, true
	case "node":
		return remember(&v.nodes, v.option.ID, v.node), true
	case "pods":
		return remember(&v.lists, v.option.ID, v.podList), true
	}
	return nil, false
}

func remember[K comparable](known *map[K]ref.Val, key K, convert func() ref.Val) ref.Val {
	if *known == nil {
		*known = map[K]ref.Val{}
	}
	value, ok := (*known)[key]
	if !ok {
		value = convert()
		(*known)[key] = value
	}
	return value
}

func (v variables) node() ref.Val {
	if v.option.Node == nil {
		return types.NewErr("its template node is missing")
	}
	return toValue(v.option.Node)
}

// podList keeps an unreadable pod as an error, which the expression may never reach.
func (v variables) podList() ref.Val {
	list := make([]ref.Val, len(v.option.Pods))
	for i, lazy := range v.option.Pods {
		list[i] = remember(&v.pods, lazy, func() ref.Val {
			pod, err := lazy.Get()
			if err != nil {
				return types.WrapErr(err)
			}
			return toValue(pod)
		})
	}
	return types.NewRefValList(types.DefaultTypeAdapter, list)
}

func toValue[T *v1.Pod | *v1.Node](object T) ref.Val {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return types.WrapErr(err)
	}
	// So that `"key" in node.metadata.labels` needs no has() before it.
	if metadata, ok := fields["metadata"].(map[string]any); ok {
		for _, name := range []string{"labels", "annotations"} {
			if metadata[name] == nil {
				metadata[name] = map[string]any{}
			}
		}
	}
	return types.DefaultTypeAdapter.NativeToValue(fields)
}
