package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/internal/imageref"
	"github.com/kubemoor/kubemoor/internal/jsonscan"
)

// Limits on what one image can make the client read.
const (
	maxDocumentBytes   = 4 << 20 // the distribution specification's size for a manifest
	maxDocumentObjects = 20_000
	maxIndexDepth      = 4
	maxDocuments       = 64
	maxPlatforms       = 64
)

const accepted = string(types.OCIImageIndex + ", " + types.DockerManifestList + ", " +
	types.OCIManifestSchema1 + ", " + types.DockerManifestSchema2 + ", */*")

// document is what matters here of an index, a manifest or a config blob.
type document struct {
	SchemaVersion int          `json:"schemaVersion"`
	ArtifactType  string       `json:"artifactType"`
	Manifests     []descriptor `json:"manifests"`
	Config        *descriptor  `json:"config"`
	platform
}

type descriptor struct {
	MediaType    types.MediaType `json:"mediaType"`
	ArtifactType types.MediaType `json:"artifactType"`
	Digest       digest.Digest   `json:"digest"`
	Platform     platform        `json:"platform"`
	Annotations  struct {
		ReferenceType string `json:"vnd.docker.reference.type"`
	} `json:"annotations"`
}

type platform struct {
	OS           string `json:"os"`
	Architecture string `json:"architecture"`
}

// parse follows containerd in not holding a missing OS against an image.
func (p platform) parse() ([]arch.Platform, error) {
	parsed, err := arch.ParsePlatform(cmp.Or(p.OS, "linux") + "/" + p.Architecture)
	if err != nil {
		return nil, fmt.Errorf("%w: the image states no usable architecture", arch.ErrNoPlatform)
	}
	return []arch.Platform{parsed}, nil
}

// errTooComplex is told apart from one entry's lack of a platform, which is skipped.
var errTooComplex = fmt.Errorf("%w: the index is too complex", arch.ErrNoPlatform)

// walk reads the documents of one image.
type walk struct {
	*session
	documents int
}

func (w *walk) resolve(ctx context.Context, ref imageref.Ref, previous arch.Resolution) (arch.Resolution, error) {
	path := "manifests/" + ref.Tag + ref.Digest
	known := previous.Digest != "" && len(previous.Platforms) > 0
	if known {
		// Docker Hub does not count a HEAD as a pull. Registries that lack HEAD, or
		// leave the digest out of it, get a GET.
		r, err := w.fetch(ctx, http.MethodHead, path)
		switch {
		case err == nil && r.header.Get("Docker-Content-Digest") == previous.Digest:
			return previous, nil
		case err != nil && r.status != http.StatusMethodNotAllowed && r.status != http.StatusNotImplemented && r.status != http.StatusNotFound:
			return arch.Resolution{}, err
		}
	}
	doc, id, err := w.read(ctx, path, digest.Digest(ref.Digest))
	if err != nil {
		return arch.Resolution{}, err
	}
	if known && id.String() == previous.Digest {
		return previous, nil
	}
	platforms, err := w.platforms(ctx, doc, 1)
	if err != nil {
		return arch.Resolution{}, err
	}
	return arch.Resolution{Digest: id.String(), Platforms: platforms}, nil
}

// read fetches a document and, where its digest is known, checks it.
func (w *walk) read(ctx context.Context, path string, want digest.Digest) (document, digest.Digest, error) {
	if w.documents++; w.documents > maxDocuments {
		return document{}, "", fmt.Errorf("%w: it takes more than %d requests to read", errTooComplex, maxDocuments)
	}
	r, err := w.fetch(ctx, http.MethodGet, path)
	if err != nil {
		return document{}, "", err
	}
	var doc document
	if err := jsonscan.Decode(r.body, maxDocumentObjects, &doc); err != nil {
		return document{}, "", w.nonsense("a document that is not a manifest or config")
	}
	// A schema 1 manifest's digest is not that of its bytes.
	if want != "" && doc.SchemaVersion != 1 && want.Algorithm().FromBytes(r.body) != want {
		return document{}, "", w.nonsense("content that does not match its digest")
	}
	return doc, cmp.Or(want, digest.FromBytes(r.body)), nil
}

func (w *walk) child(ctx context.Context, kind string, id digest.Digest) (document, error) {
	if id.Validate() != nil {
		return document{}, w.nonsense("an invalid digest")
	}
	doc, _, err := w.read(ctx, kind+"/"+id.String(), id)
	return doc, err
}

func (w *walk) nonsense(what string) error {
	return fmt.Errorf("%w: %s sent %s", arch.ErrUnavailable, w.host, what)
}

func (w *walk) platforms(ctx context.Context, doc document, depth int) ([]arch.Platform, error) {
	switch {
	case doc.SchemaVersion == 1:
		return nil, fmt.Errorf("%w: it is a schema 1 manifest, which container runtimes no longer pull", arch.ErrNoPlatform)
	case doc.Manifests != nil:
		return w.index(ctx, doc.Manifests, depth)
	case doc.Config == nil && doc.ArtifactType == "":
		return nil, w.nonsense("neither an index nor a manifest")
	case doc.Config == nil || isArtefact(doc.Config.MediaType):
		kind := doc.ArtifactType
		if kind == "" {
			kind = string(doc.Config.MediaType)
		}
		return nil, fmt.Errorf("%w: it is an artefact of type %.80q, not an image", arch.ErrNoPlatform, kind)
	}
	config, err := w.child(ctx, "blobs", doc.Config.Digest)
	if err != nil {
		return nil, err
	}
	return config.parse()
}

// isArtefact judges a config's media type. Early Docker releases pushed configs as octet streams.
func isArtefact(t types.MediaType) bool {
	return t != "" && t != types.OCIConfigJSON && t != types.DockerConfigJSON && t != "application/octet-stream"
}

func (w *walk) index(ctx context.Context, entries []descriptor, depth int) ([]arch.Platform, error) {
	if depth > maxIndexDepth {
		return nil, fmt.Errorf("%w: it is nested more than %d deep", errTooComplex, maxIndexDepth)
	}
	var all []arch.Platform
	for _, entry := range entries {
		platforms, err := w.entry(ctx, entry, depth)
		if err != nil && (errors.Is(err, errTooComplex) || !errors.Is(err, arch.ErrNoPlatform)) {
			return nil, err
		}
		all = append(all, platforms...)
	}
	switch all = arch.SortPlatforms(all); {
	case len(all) == 0:
		return nil, fmt.Errorf("%w: the index lists no image", arch.ErrNoPlatform)
	case len(all) > maxPlatforms:
		return nil, fmt.Errorf("%w: it lists more than %d platforms", errTooComplex, maxPlatforms)
	}
	return all, nil
}

func (w *walk) entry(ctx context.Context, entry descriptor, depth int) ([]arch.Platform, error) {
	switch {
	case strings.HasPrefix(entry.Annotations.ReferenceType, "attestation"), isArtefact(entry.ArtifactType),
		entry.Platform.Architecture == "unknown":
		return nil, nil
	case entry.Platform.Architecture != "" && !entry.MediaType.IsIndex():
		return entry.Platform.parse()
	}
	doc, err := w.child(ctx, "manifests", entry.Digest)
	if err != nil {
		return nil, err
	}
	return w.platforms(ctx, doc, depth+1)
}
