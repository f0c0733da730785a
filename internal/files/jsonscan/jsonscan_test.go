package jsonscan

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func FuzzSkipAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		``, ` `, `{}`, `[]`, `{"a":[1,-0.5e+3,true,false,null,"x"]} `, `{"a":1,}`, `[1,]`, `{"a" 1}`, `01`, `-`, `1.`, `1e`, `nul`, "\x00", "1\x00",
		`"\u00e9\n long enough for a whole word"`, `"\x"`, `"\u12G4"`, "\"tab\tin a long string\"", "\"\xff\xa2\xdc\x80 high bytes\"", `"open`, `{}{}`,
		strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth), strings.Repeat("[", maxDepth+1) + strings.Repeat("]", maxDepth+1),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s := New(data)
		s.Skip()
		require.Equal(t, json.Valid(data), s.Finish() == nil)

		var want string
		s = New(data)
		if s.Peek() == '"' && json.Unmarshal(data, &want) == nil {
			require.Equal(t, want, string(s.Text()))
		}
	})
}

func TestDecodeLimitsObjects(t *testing.T) {
	var into []struct{}
	require.NoError(t, Decode([]byte(`[{},{}]`), 2, &into))
	assert.Len(t, into, 2)
	assert.ErrorContains(t, Decode([]byte(`[{},{},{}]`), 2, &into), "more than 2")
}
