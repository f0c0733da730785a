package jsonscan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// FieldError is a value that does not fit its field.
type FieldError struct {
	// Path has the keys that lead to the value, and list indexes as "[0]".
	Path []string
	// Problem follows the path in a sentence.
	Problem string
}

func (e *FieldError) Error() string {
	if len(e.Path) == 0 {
		return "it " + e.Problem
	}
	return fmt.Sprintf("%.300s %s", strings.ReplaceAll(strings.Join(e.Path, "."), ".[", "["), e.Problem)
}

// Explain turns the error of decoding valid JSON into a T into a [FieldError], which speaks
// of the document and not of Go types. Any other error, or nil, comes back as it is.
func Explain[T any](data []byte, err error) error {
	// Explaining decodes the document, which is just what the limit forbids.
	_, isTooLarge := errors.AsType[tooManyObjects](err)
	if err == nil || isTooLarge {
		return err
	}
	if !json.Valid(data) || Check[T](data, len(data)) != nil || fits(data, reflect.TypeFor[T]()) {
		return err
	}
	return locate(data, reflect.TypeFor[T](), nil)
}

func fits(data []byte, t reflect.Type) bool {
	return json.Unmarshal(data, reflect.New(t).Interface()) == nil
}

// locate descends into the first part of data that does not fit.
func locate(data []byte, t reflect.Type, path []string) *FieldError {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	var found *FieldError
	try := func(step string, value []byte, part reflect.Type) {
		if found == nil && part != nil && !fits(value, part) {
			found = locate(value, part, append(path, step))
		}
	}
	s := New(data)
	decodesItself := reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
	switch {
	case decodesItself:
	case s.Peek() == '[' && t.Kind() == reflect.Slice:
		index := 0
		s.Array(func() {
			try("["+strconv.Itoa(index)+"]", s.Span(s.Skip), t.Elem())
			index++
		})
	case s.Peek() == '{' && (t.Kind() == reflect.Struct || t.Kind() == reflect.Map):
		s.Object(func(key []byte) {
			name := string(key)
			try(name, s.Span(s.Skip), memberType(t, name))
		})
	}
	if found != nil {
		return found
	}
	return &FieldError{Path: path, Problem: problem(data, t)}
}

// memberType is nil for a key that the type does not have.
func memberType(t reflect.Type, key string) reflect.Type {
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct {
			if inner := memberType(field.Type, key); inner != nil {
				return inner
			}
			continue
		}
		if strings.EqualFold(cmp.Or(name, field.Name), key) {
			return field.Type
		}
	}
	return nil
}

// notations are what text of these types must look like.
var notations = map[reflect.Type]string{
	reflect.TypeFor[resource.Quantity]():  "a quantity such as 250m, 2 or 512Mi",
	reflect.TypeFor[time.Time]():          "a time such as 2026-01-02T15:04:05Z",
	reflect.TypeFor[metav1.Time]():        "a time such as 2026-01-02T15:04:05Z",
	reflect.TypeFor[metav1.Duration]():    "a duration such as 90s",
	reflect.TypeFor[intstr.IntOrString](): "a whole number or text",
}

// problem quotes a value only where it cannot be a secret.
func problem(data []byte, t reflect.Type) string {
	first := New(data).Peek()
	got := cmp.Or(map[byte]string{'{': "a mapping", '[': "a list", '"': "text", 't': "true or false", 'f': "true or false"}[first], "a number")
	want := "something else"
	zero := reflect.Zero(t)
	switch {
	case notations[t] != "" && first == '"':
		return fmt.Sprintf("is %.60s, which is not %s", data, notations[t])
	case notations[t] != "":
		want = notations[t]
	case (zero.CanInt() || zero.CanUint()) && got == "a number":
		return fmt.Sprintf("is %.60s, which is not a whole number that fits there", data)
	case zero.CanInt() || zero.CanUint():
		want = "a whole number"
	case zero.CanFloat():
		want = "a number"
	case t.Kind() == reflect.String:
		want = "text, in quotes"
	case t.Kind() == reflect.Bool:
		want = "true or false"
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return "is not base64"
	case t.Kind() == reflect.Slice:
		want = "a list"
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		want = "a mapping"
	}
	return fmt.Sprintf("must be %s, not %s", want, got)
}
