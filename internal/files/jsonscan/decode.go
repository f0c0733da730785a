package jsonscan

import (
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubemoor/kubemoor/internal/files/quantity"
)

// Decode is json.Unmarshal behind [Check].
func Decode[T any](data []byte, maxObjects int, into *T) error {
	if err := Check[T](data, maxObjects); err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// tooManyObjects is the error for a document that is past this limit.
type tooManyObjects int

func (limit tooManyObjects) Error() string {
	return fmt.Sprintf("it holds more than %d JSON objects", int(limit))
}

// Check refuses what would be too costly to decode into a T: a runaway quantity, or too
// many objects. "{}" takes two bytes to send and up to a kilobyte to hold, so a
// size limit alone does not bound memory.
func Check[T any](data []byte, maxObjects int) error {
	var spoiled []byte
	copied := 0
	s := New(data)
	s.onScalar = func(start, end int) {
		text := data[start:end]
		if text[0] == '"' {
			text = text[1 : len(text)-1]
		}
		if quantity.Runaway(text) {
			spoiled = append(append(spoiled, data[copied:start]...), `"x"`...)
			copied = end
		}
	}
	s.Skip()
	if err := s.Finish(); err != nil {
		return err
	}
	if s.objects > maxObjects {
		return tooManyObjects(maxObjects)
	}
	if spoiled != nil && errors.Is(json.Unmarshal(append(spoiled, data[copied:]...), new(T)), resource.ErrFormatWrong) {
		return fmt.Errorf("%w, or is malformed", quantity.ErrRunaway)
	}
	return nil
}
