package logins

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/kubemoor/kubemoor/arch"
)

func TestAMemoKeepsToItsBudget(t *testing.T) {
	one := login{credential: arch.Credential{Password: strings.Repeat("x", 8<<10)}}
	large := fetched{keyring: slices.Repeat(keyring{one}, 128), expires: time.Now().Add(time.Hour)}
	m := newMemo(time.Second)
	for i := range 200 {
		m.put(fmt.Sprint(i/2), large)
	}
	assert.Equal(t, maxMemoBytes/large.size(), m.entries.Len())
	_, newest := m.fresh("99")
	_, oldest := m.fresh("0")
	assert.True(t, newest)
	assert.False(t, oldest)
}
