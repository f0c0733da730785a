package manifest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
