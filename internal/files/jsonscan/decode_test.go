package jsonscan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/internal/files/quantity"
)

// Each of these keeps Kubernetes' own parser, or the first sum, busy for minutes or more.
func TestRunawayQuantitiesAreRefused(t *testing.T) {
	for _, value := range []string{`"1e999999999"`, `1E-999999999`, `" +.1e+999999999 "`, `"` + strings.Repeat("9", 5<<20) + `"`} {
		err := Decode([]byte(`{"metadata":{"creationTimestamp":null},"spec":{"overhead":{"cpu":`+value+`}}}`), 10, new(v1.Pod))
		assert.ErrorIs(t, err, quantity.ErrRunaway, "%.20s", value)
	}
	var pod v1.Pod
	require.NoError(t, Decode([]byte(`{"metadata":{"name":"123e4567890"},"spec":{"overhead":{"cpu":"1e3"}}}`), 10, &pod))
	assert.Equal(t, "123e4567890", pod.Name, "a hash is no quantity")
}

// counted notes each time that it is decoded.
type counted struct{}

var decodings int

func (*counted) UnmarshalJSON([]byte) error {
	decodings++
	return nil
}

func TestWhatHasTooManyObjectsIsNotDecodedToExplainIt(t *testing.T) {
	decodings = 0
	data := []byte(`[{}, {}, {}]`)
	err := Decode(data, 2, new([]counted))
	require.ErrorContains(t, Explain[[]counted](data, err), "more than 2 JSON objects")
	assert.Zero(t, decodings)

	require.NoError(t, Decode(data, 4, new([]counted)))
	assert.Equal(t, 3, decodings)
}
