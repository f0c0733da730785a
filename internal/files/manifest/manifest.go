// Package manifest reads Kubernetes objects from what helm, kustomize and kubectl print.
package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemoor/kubemoor/internal/files/jsonscan"
	"github.com/kubemoor/kubemoor/internal/files/textfile"
	"github.com/kubemoor/kubemoor/internal/files/yamlfile"
)

const (
	maxFileBytes = 256 << 20
	// maxObjectBytes is well above the 3 MiB that an API server takes.
	maxObjectBytes = 8 << 20
	maxObjects     = 500_000
	maxListDepth   = 8
	maxErrors      = 100
	// maxParts bounds the JSON objects inside one Kubernetes object that is decoded.
	maxParts = 100_000
)

// Place is where something was read.
type Place struct {
	File string
	Line int
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Errorf makes an error that starts with the place.
func (p Place) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}

// Object is one Kubernetes object, not yet decoded.
type Object struct {
	Place
	APIVersion, Kind string
	Metadata         Metadata
	JSON             []byte
	// RepeatedKey is one that a mapping of its YAML has twice.
	RepeatedKey string
	// text is the object as it was written, if that is known. It begins on the line of the Place.
	text []byte
}

// Metadata is what identifies an object. Labels are left out, since a number in
// one should not make the object unreadable.
type Metadata struct {
	Name            Scalar                  `json:"name"`
	GenerateName    Scalar                  `json:"generateName"`
	Namespace       Scalar                  `json:"namespace"`
	UID             types.UID               `json:"uid"`
	OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
}

// Scalar is a string that YAML may have taken for a number.
type Scalar string

// UnmarshalJSON implements json.Unmarshaler.
func (s *Scalar) UnmarshalJSON(data []byte) error {
	if c := data[0]; '0' <= c && c <= '9' {
		*s = Scalar(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

// Name falls back on generateName.
func (o Object) Name() string { return string(cmp.Or(o.Metadata.Name, o.Metadata.GenerateName)) }

// Group is empty for the core API.
func (o Object) Group() string {
	if group, _, ok := strings.Cut(o.APIVersion, "/"); ok {
		return group
	}
	return ""
}

// Decode reads the object into a type of the caller's. Its error gives the place.
func Decode[T any](o Object, into *T) error {
	err := jsonscan.Decode(o.JSON, maxParts, into)
	if err == nil {
		return nil
	}
	place := o.Place
	field, isField := errors.AsType[*jsonscan.FieldError](jsonscan.Explain[T](o.JSON, err))
	if isField && o.text != nil {
		place.Line += yamlfile.LineOf(o.text, field.Path) - 1
	}
	if _, isWrongType := errors.AsType[*json.UnmarshalTypeError](err); isField && !isWrongType {
		err = field
	}
	return place.Errorf("%s %q: %w", o.Kind, o.Name(), explain(err))
}

// TypedJSON is the object with its apiVersion and kind, which the items of a list may lack.
func (o Object) TypedJSON() []byte {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(o.JSON, &members) // it was read as a mapping
	members["apiVersion"], _ = json.Marshal(cmp.Or(o.APIVersion, "v1"))
	members["kind"], _ = json.Marshal(o.Kind)
	typed, _ := json.Marshal(members)
	return typed
}

func explain(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		// The decoder's path includes the names of embedded Go structs.
		field := strings.NewReplacer("PodTemplateSpec.", "", "podSet.", "").Replace(wrong.Field)
		return fmt.Errorf("%s cannot be a %s", cmp.Or(field, "it"), strings.NewReplacer("array", "list", "object", "mapping").Replace(wrong.Value))
	}
	return err
}

// ReadPaths reads files, directories with all of their YAML and JSON files, and "-"
// for stdin. It returns every object that it could read, beside the joined errors.
func ReadPaths(paths []string, stdin io.Reader) ([]Object, error) {
	var all []Object
	var errs []error
	collect := func(objects []Object, err error) {
		all = append(all, objects...)
		errs = append(errs, err)
	}
	seen := map[string]bool{}
	readFile := func(path string) {
		if seen[filepath.Clean(path)] {
			return
		}
		seen[filepath.Clean(path)] = true
		if text, err := textfile.ReadFile(path, maxFileBytes); err != nil {
			collect(nil, err)
		} else {
			collect(parse(path, text))
		}
	}
	for _, path := range paths {
		if path == "-" {
			collect(Read("stdin", stdin))
			continue
		}
		info, err := os.Stat(path)
		if err != nil || !info.IsDir() {
			readFile(path)
		} else {
			collect(nil, walk(path, readFile))
		}
	}
	return all, errors.Join(errs...)
}

func walk(dir string, read func(path string)) error {
	var errs []error
	root := dir + string(filepath.Separator) // which follows a link to a directory
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		hidden := path != root && entry != nil && strings.HasPrefix(entry.Name(), ".")
		switch {
		case err != nil:
			errs = append(errs, err)
		case entry.IsDir() && hidden:
			return filepath.SkipDir
		case entry.IsDir():
			if err := checkNoKustomization(path); err != nil {
				errs = append(errs, err)
				return filepath.SkipDir
			}
		case !hidden && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			read(path)
		}
		return nil
	})
	return errors.Join(errs...)
}

// Read is [ReadPaths] for one stream.
func Read(name string, r io.Reader) ([]Object, error) {
	text, err := textfile.Read(r, maxFileBytes)
	if err != nil {
		return nil, Place{File: name}.Errorf("%w", err)
	}
	return parse(name, text)
}

// parser gathers one file's objects and errors.
type parser struct {
	file    string
	objects []Object
	errs    []error
}

func parse(file string, text []byte) ([]Object, error) {
	p := &parser{file: file}
	p.documents(text)
	return p.objects, errors.Join(p.errs...)
}

func (p *parser) failf(line int, format string, args ...any) {
	if !p.stopped() {
		p.errs = append(p.errs, Place{p.file, line}.Errorf(format, args...))
	}
}

func (p *parser) stopped() bool { return len(p.errs) >= maxErrors || len(p.objects) > maxObjects }

// value takes one JSON value: an object, a List, or an array of them. inherited is
// the type of a typed list's items, which do not state their own. If counted, lines
// in the value are lines of the file.
func (p *parser) value(data []byte, line int, counted bool, inherited metav1.TypeMeta, depth int) {
	var head struct {
		metav1.TypeMeta
		Metadata, Spec json.RawMessage
	}
	var items []byte
	s := jsonscan.New(data)
	switch {
	case depth > maxListDepth:
		p.failf(line, "lists are nested more than %d deep", maxListDepth)
		return
	case s.Null():
		return
	case s.Peek() == '[':
		p.items(data, line, counted, inherited, depth)
		return
	case s.Peek() != '{':
		p.failf(line, "this is text, not a Kubernetes object")
		return
	default:
		itemsLine := line
		s.Object(func(key []byte) {
			value := s.Span(s.Skip)
			switch strings.ToLower(string(key)) {
			case "apiversion":
				_ = json.Unmarshal(value, &head.APIVersion) // anything but a string counts as missing
			case "kind":
				_ = json.Unmarshal(value, &head.Kind)
			case "metadata":
				head.Metadata = value
			case "spec":
				head.Spec = value
			case "items":
				items = value
				if counted {
					itemsLine = line + textfile.Line(data, int64(cap(data)-cap(value))) - 1
				}
			}
		})
		if len(items) > 0 && strings.HasSuffix(head.Kind, "List") {
			p.items(items, itemsLine, counted, itemType(head.TypeMeta), depth)
			return
		}
	}
	o := Object{Place: Place{p.file, line}, JSON: data}
	o.APIVersion = cmp.Or(head.APIVersion, inherited.APIVersion)
	o.Kind = cmp.Or(head.Kind, inherited.Kind)
	o.Kind = o.canonicalKind()
	if counted {
		o.text = data
	}
	switch {
	case o.Kind == "" && IsExport(data):
		p.export(data, line, counted, depth)
	case o.Kind == "" && isCompose(data):
		o.Kind = ComposeKind
		p.objects = append(p.objects, o)
	case o.Kind == "" && head.Spec == nil: // such as a chart's values
	case o.Kind == "":
		p.failf(line, "the object has no kind")
	case o.APIVersion != "" && !kindPattern.MatchString(o.Kind):
		p.failf(line, "%.40q is no kind: one has only ASCII letters, digits and hyphens", o.Kind)
	case len(data) > maxObjectBytes:
		p.failf(line, "the %.40s is larger than %d MiB", o.Kind, maxObjectBytes>>20)
	case len(p.objects) == maxObjects:
		p.failf(line, "there are more than %d objects", maxObjects)
		p.objects = append(p.objects, o) // which stops the parser
	default:
		if head.Metadata != nil {
			if err := jsonscan.Decode(head.Metadata, maxParts, &o.Metadata); err != nil {
				p.failf(line, "the metadata of a %.40s: %w", o.Kind, explain(err))
				return
			}
		}
		p.objects = append(p.objects, o)
	}
}

var kindPattern = regexp.MustCompile(`^[A-Za-z0-9-]+$`)

// canonicalKind forgives the letter case of a built-in kind, which would otherwise be passed over as an unknown one.
func (o Object) canonicalKind() string {
	if group := o.Group(); !strings.Contains(group, ".") || group == "scheduling.k8s.io" {
		for _, kind := range append([]string{"Node", "PriorityClass"}, workloadKinds...) {
			if strings.EqualFold(kind, o.Kind) {
				return kind
			}
		}
	}
	return o.Kind
}

func itemType(list metav1.TypeMeta) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: list.APIVersion, Kind: strings.TrimSuffix(list.Kind, "List")}
}

func (p *parser) items(data []byte, line int, counted bool, inherited metav1.TypeMeta, depth int) {
	s := jsonscan.New(data)
	passed := 0
	if s.Null() {
		return
	}
	s.Array(func() {
		item := s.Span(s.Skip)
		start := cap(data) - cap(item)
		if counted {
			line += textfile.Line(data[passed:], int64(start-passed)) - 1
			passed = start
		}
		if !p.stopped() {
			p.value(item, line, counted, inherited, depth+1)
		}
	})
	if s.Finish() != nil {
		p.failf(line, "items is not a list")
	}
}
