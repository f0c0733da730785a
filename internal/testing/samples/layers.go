package samples

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"strings"
)

// The starts of programs, as far as their ELF headers name the machine.
const (
	AMD64 = "\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x3e\x00"
	ARM64 = "\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00"
)

// Tar makes an archive of pairs of a name and a content. A name that ends in "/" is a directory, and one that
// ends in "!" is not executable. The content "-> x" makes a symbolic link, and "=> x" a hard one.
func Tar(files ...string) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for i := 0; i < len(files); i += 2 {
		name := files[i]
		content := files[i+1]
		header := &tar.Header{Name: name, Mode: 0o755}
		switch {
		case strings.HasSuffix(name, "/"):
			header.Typeflag = tar.TypeDir
		case strings.HasPrefix(content, "-> "):
			header.Typeflag = tar.TypeSymlink
			header.Linkname = content[3:]
		case strings.HasPrefix(content, "=> "):
			header.Typeflag = tar.TypeLink
			header.Linkname = content[3:]
		default:
			header.Size = int64(len(content))
		}
		if plain, ok := strings.CutSuffix(name, "!"); ok {
			header.Name = plain
			header.Mode = 0o644
		}
		_ = archive.WriteHeader(header) // a buffer takes everything
		_, _ = archive.Write([]byte(content[:header.Size]))
	}
	_ = archive.Close()
	return out.Bytes()
}

// Layer is [Tar], compressed with gzip.
func Layer(files ...string) []byte {
	var out bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed) // the level is valid
	_, _ = zipped.Write(Tar(files...))
	_ = zipped.Close()
	return out.Bytes()
}
