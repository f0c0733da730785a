package simulator

import "slices"

// history bounds the memory of results by cutting the oldest.
type history struct {
	limit, size int64
	entries     []historyEntry
}

type historyEntry struct {
	result *Result
	size   int64
}

// keptWhenCut is the length of each list in a result that has left the history.
const keptWhenCut = 20

func (h *history) add(r *Result) {
	size := r.size()
	if size == 0 {
		return
	}
	h.entries, h.size = append(h.entries, historyEntry{r, size}), h.size+size
	for h.size > h.limit && len(h.entries) > 1 {
		oldest := h.entries[0]
		h.entries[0] = historyEntry{}
		h.entries, h.size = h.entries[1:], h.size-oldest.size
		*oldest.result = oldest.result.cut(keptWhenCut)
	}
}

// forget gives back the room of a result that has been replaced.
func (h *history) forget(r *Result) {
	for i := len(h.entries) - 1; i >= 0 && len(r.Calls)+len(r.Refused) > 0; i-- {
		if h.entries[i].result == r {
			h.size -= h.entries[i].size
			h.entries = slices.Delete(h.entries, i, i+1)
			return
		}
	}
}
