package registrytest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
)

// Pusher writes small images to a registry that speaks plain HTTP.
// Names are given without the host, as "shop/api:2".
type Pusher struct {
	// Host is the registry's HOST:PORT.
	Host string
	// Username and Password are sent if set.
	Username, Password string
	// Transport defaults to http.DefaultTransport.
	Transport http.RoundTripper
}

// Image gives the full reference for a name.
func (p Pusher) Image(name string) string { return p.Host + "/" + name }

// Push writes an OCI index with an image for each platform, such as "linux/arm64/v8",
// and returns its digest.
func (p Pusher) Push(ctx context.Context, name string, platforms ...string) (string, error) {
	repository, _, _ := strings.Cut(name, ":")
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{}}
	for _, text := range platforms {
		entry, err := p.PushSingle(ctx, repository+":"+strings.ReplaceAll(text, "/", "-"), text)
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

// PushSingle writes one image with no index, and returns an index entry for it.
func (p Pusher) PushSingle(ctx context.Context, name, platform string) (v1.Descriptor, error) {
	parsed, err := v1.ParsePlatform(platform)
	if err != nil {
		return v1.Descriptor{}, err
	}
	config, err := json.Marshal(v1.ConfigFile{
		OS: parsed.OS, Architecture: parsed.Architecture, Variant: parsed.Variant, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return v1.Descriptor{}, err
	}
	entry, err := p.PushConfig(ctx, name, types.OCIConfigJSON, config)
	entry.Platform = parsed
	return entry, err
}

// PushConfig writes a config blob of any type, and a manifest for it.
func (p Pusher) PushConfig(ctx context.Context, name string, mediaType types.MediaType, config []byte) (v1.Descriptor, error) {
	repository, _, _ := strings.Cut(name, ":")
	blob, err := p.pushBlob(ctx, repository, mediaType, config)
	if err != nil {
		return v1.Descriptor{}, err
	}
	body, err := json.Marshal(v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: blob, Layers: []v1.Descriptor{}})
	if err != nil {
		return v1.Descriptor{}, err
	}
	return p.PushManifest(ctx, name, types.OCIManifestSchema1, body)
}

func (p Pusher) pushBlob(ctx context.Context, repository string, mediaType types.MediaType, content []byte) (v1.Descriptor, error) {
	blob := describe(mediaType, content)
	started, err := p.send(ctx, http.MethodPost, "http://"+p.Host+"/v2/"+repository+"/blobs/uploads/", "", nil)
	if err != nil {
		return v1.Descriptor{}, err
	}
	upload, err := started.Location()
	if err != nil {
		return v1.Descriptor{}, err
	}
	query := upload.Query()
	query.Set("digest", blob.Digest.String())
	upload.RawQuery = query.Encode()
	if _, err := p.send(ctx, http.MethodPut, upload.String(), "application/octet-stream", content); err != nil {
		return v1.Descriptor{}, err
	}
	return blob, nil
}

// PushManifest writes a manifest or index as given.
func (p Pusher) PushManifest(ctx context.Context, name string, mediaType types.MediaType, body []byte) (v1.Descriptor, error) {
	repository, tag, tagged := strings.Cut(name, ":")
	if !tagged {
		tag = "latest"
	}
	_, err := p.send(ctx, http.MethodPut, "http://"+p.Host+"/v2/"+repository+"/manifests/"+tag, mediaType, body)
	return describe(mediaType, body), err
}

func describe(mediaType types.MediaType, content []byte) v1.Descriptor {
	return v1.Descriptor{
		MediaType: mediaType,
		Size:      int64(len(content)),
		Digest:    v1.Hash{Algorithm: "sha256", Hex: digest.FromBytes(content).Encoded()},
	}
}

// send returns the response with its body already closed.
func (p Pusher) send(ctx context.Context, method, url string, mediaType types.MediaType, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", string(mediaType))
	if p.Username != "" {
		req.SetBasicAuth(p.Username, p.Password)
	}
	resp, err := (&http.Client{Transport: p.Transport}).Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 1024))
	if resp.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s: %s", method, req.URL.Path, resp.Status, text)
	}
	return resp, nil
}
