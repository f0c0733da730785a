package agent

import (
	cryptorand "crypto/rand"
	"encoding/binary"
	"math/rand/v2"
	"sync"
)

// block is the step of a memory load. It is below a huge page, which would round the load up.
const block = 256 << 10

// holder keeps memory outside the Go heap, so that it goes back to the system at once.
type holder struct {
	mu     sync.Mutex
	blocks [][]byte
	random *rand.PCG
}

func (h *holder) size() (held, own int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	anonymous, _ := processMemory()
	held = int64(len(h.blocks)) * block
	return held, max(0, anonymous-held)
}

// resize moves a block at a time, toward a target that may change meanwhile.
func (h *holder) resize(target func() int64) error {
	for {
		if done, err := h.step(int(target() / block)); done || err != nil {
			return err
		}
	}
}

func (h *holder) step(want int) (done bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	n := len(h.blocks)
	switch {
	case n == want:
		return true, nil
	case n > want:
		last := h.blocks[n-1]
		h.blocks = h.blocks[:n-1]
		return false, release(last)
	}
	b, err := allocate(block)
	if err != nil {
		return false, err
	}
	h.fill(b)
	h.blocks = append(h.blocks, b)
	return false, nil
}

// fill writes bytes that neither compress nor repeat, in this process or between processes.
func (h *holder) fill(b []byte) {
	if h.random == nil {
		var seed [16]byte
		_, _ = cryptorand.Read(seed[:]) // never fails
		h.random = rand.NewPCG(binary.LittleEndian.Uint64(seed[:]), binary.LittleEndian.Uint64(seed[8:]))
	}
	for ; len(b) >= 8; b = b[8:] {
		binary.LittleEndian.PutUint64(b, h.random.Uint64())
	}
}
