// Package imageref splits image references by the kubelet's rules.
package imageref

import (
	_ "crypto/sha256" // digests parse only when their hash is linked
	_ "crypto/sha512"
	"fmt"
	"strings"

	"github.com/distribution/reference"

	"github.com/kubemoor/kubemoor/arch"
)

// DockerHub is the host of names that have none.
const DockerHub = "docker.io"

// Ref is a parsed image reference.
type Ref struct {
	Host       string
	Repository string
	// Tag is empty when there is a Digest, which wins over it.
	Tag, Digest string
}

// Parse reads a reference. Its error wraps [arch.ErrInvalidImage].
func Parse(image string) (Ref, error) {
	named, err := reference.ParseDockerRef(image)
	if err != nil {
		return Ref{}, fmt.Errorf("%w: %.120s", arch.ErrInvalidImage, err.Error())
	}
	ref := Ref{Host: CanonicalHost(reference.Domain(named)), Repository: reference.Path(named)}
	switch r := named.(type) {
	case reference.Digested:
		ref.Digest = r.Digest().String()
	case reference.Tagged:
		ref.Tag = r.Tag()
	}
	return ref, nil
}

// CanonicalHost gives Docker Hub's several names one spelling.
func CanonicalHost(host string) string {
	host = strings.ToLower(host)
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		return DockerHub
	}
	return host
}

// Name is the host and repository.
func (r Ref) Name() string { return r.Host + "/" + r.Repository }

// Suffix is ":tag" or "@digest".
func (r Ref) Suffix() string {
	if r.Digest != "" {
		return "@" + r.Digest
	}
	return ":" + r.Tag
}
