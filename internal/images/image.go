package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// aliases are the commands that manifests for addon-resizer and resource-consumer run.
var aliases = map[string][]string{
	"nanny":    {"pod_nanny"},
	"consumer": {"consume-cpu/consume-cpu", "usr/bin/stress"},
}

func newIndex(dir, program string, authorities []byte) (v1.ImageIndex, error) {
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, architecture := range architectures {
		binary, err := os.ReadFile(filepath.Join(dir, architecture, program))
		if err != nil {
			return nil, err
		}
		layer, err := newLayer(program, binary, authorities)
		if err != nil {
			return nil, err
		}
		config := &v1.ConfigFile{OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{
			User: "65532:65532", Entrypoint: []string{"/" + program}, Env: []string{"PATH=/:/usr/bin"},
			Labels: map[string]string{"org.opencontainers.image.source": "https://github.com/kubemoor/kubemoor", "org.opencontainers.image.licenses": "Apache-2.0"},
		}}
		image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), config)
		if err != nil {
			return nil, err
		}
		if image, err = mutate.AppendLayers(image, layer); err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	return index, nil
}

// newLayer has no times in it, so that the same source gives the same digest.
func newLayer(program string, binary, authorities []byte) (v1.Layer, error) {
	var archive bytes.Buffer
	var errs []error
	w := tar.NewWriter(&archive)
	add := func(header tar.Header, content []byte) {
		header.Size = int64(len(content))
		errs = append(errs, w.WriteHeader(&header))
		_, err := w.Write(content)
		errs = append(errs, err)
	}
	for _, dir := range []string{"etc/", "etc/ssl/", "etc/ssl/certs/"} {
		add(tar.Header{Name: dir, Typeflag: tar.TypeDir, Mode: 0o755}, nil)
	}
	add(tar.Header{Name: "etc/ssl/certs/ca-certificates.crt", Mode: 0o644}, authorities)
	add(tar.Header{Name: program, Mode: 0o755}, binary)
	for _, alias := range aliases[program] {
		for i, c := range alias {
			if c == '/' {
				add(tar.Header{Name: alias[:i+1], Typeflag: tar.TypeDir, Mode: 0o755}, nil)
			}
		}
		toRoot := strings.Repeat("../", strings.Count(alias, "/"))
		add(tar.Header{Name: alias, Typeflag: tar.TypeSymlink, Linkname: toRoot + program, Mode: 0o777}, nil)
	}
	if err := errors.Join(append(errs, w.Close())...); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
