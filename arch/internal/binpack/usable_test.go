package binpack_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kubemoor/kubemoor/arch/internal/binpack"
)

func TestUsableRooms(t *testing.T) {
	room := binpack.Size{8000, 16, 110}
	cases := map[string]struct {
		room, want binpack.Size
		pods       []binpack.Size
	}{
		"few slots leave cores unused":           {binpack.Size{8000, 16, 3}, binpack.Size{3000, 6, 3}, []binpack.Size{{1000, 2, 1}}},
		"little memory leaves cores unused":      {room, binpack.Size{2000, 16, 2}, []binpack.Size{{1000, 8, 1}}},
		"pods that need no memory can use those": {room, binpack.Size{8000, 16, 8}, []binpack.Size{{1000, 8, 1}, {1000, 0, 1}}},
	}
	for name, c := range cases {
		p := binpack.Problem{Markets: []binpack.Market{{}}, Sites: []binpack.Site{{}}, Kinds: []binpack.Kind{{Room: c.room}}}
		for _, size := range c.pods {
			p.Classes = append(p.Classes, binpack.Class{Size: size})
		}
		assert.InDeltaSlice(t, c.want[:], p.UsableRooms()[0][:], 1e-6, name)
	}
}
