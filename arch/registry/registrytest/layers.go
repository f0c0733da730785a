package registrytest

import (
	"context"
	"encoding/json"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Build is one platform of an image with layers.
type Build struct {
	// Platform is what the index says, such as "linux/arm64".
	Platform string
	// ConfigArchitecture, if set, is what the config says in its place.
	ConfigArchitecture string
	Config             v1.Config
	// Layers are archives as they are to be stored, the lowest first.
	Layers [][]byte
}

// PushBuilds writes an index of the builds, and returns its digest.
func (p Pusher) PushBuilds(ctx context.Context, name string, builds ...Build) (string, error) {
	repository, _, _ := strings.Cut(name, ":")
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	for _, build := range builds {
		entry, err := p.pushBuild(ctx, repository, build)
		if err != nil {
			return "", err
		}
		index.Manifests = append(index.Manifests, entry)
	}
	body, err := json.Marshal(index)
	if err != nil {
		return "", err
	}
	pushed, err := p.PushManifest(ctx, name, types.OCIImageIndex, body)
	return pushed.Digest.String(), err
}

func (p Pusher) pushBuild(ctx context.Context, repository string, build Build) (v1.Descriptor, error) {
	platform, err := v1.ParsePlatform(build.Platform)
	if err != nil {
		return v1.Descriptor{}, err
	}
	file := v1.ConfigFile{OS: platform.OS, Architecture: platform.Architecture, Config: build.Config, RootFS: v1.RootFS{Type: "layers"}}
	if build.ConfigArchitecture != "" {
		file.Architecture = build.ConfigArchitecture
	}
	config, err := json.Marshal(file)
	if err != nil {
		return v1.Descriptor{}, err
	}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Layers: []v1.Descriptor{}}
	manifest.Config, err = p.pushBlob(ctx, repository, types.OCIConfigJSON, config)
	if err != nil {
		return v1.Descriptor{}, err
	}
	for _, content := range build.Layers {
		layer, err := p.pushBlob(ctx, repository, types.OCILayer, content)
		if err != nil {
			return v1.Descriptor{}, err
		}
		manifest.Layers = append(manifest.Layers, layer)
	}
	body, err := json.Marshal(manifest)
	if err != nil {
		return v1.Descriptor{}, err
	}
	entry, err := p.PushManifest(ctx, repository+":"+strings.ReplaceAll(build.Platform, "/", "-"), types.OCIManifestSchema1, body)
	entry.Platform = platform
	return entry, err
}
