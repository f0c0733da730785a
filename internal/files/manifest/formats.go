package manifest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemoor/kubemoor/internal/files/jsonscan"
	"github.com/kubemoor/kubemoor/internal/files/textfile"
)

// ComposeKind is the Kind of a Compose file, which has none of its own.
const ComposeKind = "Compose file"

// isCompose tells a Compose file from a chart's values, which may have services too.
func isCompose(data []byte) bool {
	var top map[string]json.RawMessage
	if len(data) > maxObjectBytes || json.Unmarshal(data, &top) != nil || !strings.HasPrefix(string(top["services"]), "{") {
		return false
	}
	known := []string{"version", "name", "include", "services", "networks", "volumes", "configs", "secrets", "models"}
	for key := range top {
		if !slices.Contains(known, key) && !strings.HasPrefix(key, "x-") {
			return false
		}
	}
	return true
}

// checkNoKustomization refuses a directory whose files are not what would be applied.
func checkNoKustomization(dir string) error {
	for _, name := range []string{"kustomization.yaml", "kustomization.yml", "Kustomization"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return fmt.Errorf("%s has a kustomization, which may change its images; render it with \"kubectl kustomize %[1]s\", and pipe that to \"-\"", filepath.Clean(dir))
		}
	}
	return nil
}

// ExportedConfigKind is the Kind of the schedulerConfig in an export.
const ExportedConfigKind = "KubeSchedulerConfiguration"

// exportedTypes are those of the lists in an export of kube-scheduler-simulator, whose items have none.
var exportedTypes = map[string]metav1.TypeMeta{
	"pods":            {APIVersion: "v1", Kind: "Pod"},
	"nodes":           {APIVersion: "v1", Kind: "Node"},
	"pvs":             {APIVersion: "v1", Kind: "PersistentVolume"},
	"pvcs":            {APIVersion: "v1", Kind: "PersistentVolumeClaim"},
	"namespaces":      {APIVersion: "v1", Kind: "Namespace"},
	"storageClasses":  {APIVersion: "storage.k8s.io/v1", Kind: "StorageClass"},
	"priorityClasses": {APIVersion: "scheduling.k8s.io/v1", Kind: "PriorityClass"},
}

// IsExport reports whether JSON is an export of kube-scheduler-simulator.
func IsExport(data []byte) bool {
	keys := map[string]bool{}
	s := jsonscan.New(data)
	s.Object(func(key []byte) {
		keys[string(key)] = true
		s.Skip()
	})
	return !keys["kind"] && keys["pods"] && keys["nodes"] && (keys["pvs"] || keys["schedulerConfig"])
}

func (p *parser) export(data []byte, line int, counted bool, depth int) {
	s := jsonscan.New(data)
	s.Object(func(key []byte) {
		name := string(key)
		value := s.Span(s.Skip)
		at := line
		if counted {
			at += textfile.Line(data, int64(cap(data)-cap(value))) - 1
		}
		if itemType, isList := exportedTypes[name]; isList {
			p.items(value, at, counted, itemType, depth)
		} else if name == "schedulerConfig" && value[0] == '{' {
			config := Object{Place: Place{p.file, at}, APIVersion: "kubescheduler.config.k8s.io/v1", Kind: ExportedConfigKind, JSON: value}
			p.objects = append(p.objects, config)
		}
	})
}
