// Package confidential gives an error two texts: a full one for the log, and one for
// replies. A server's caller must not learn whether a Secret exists.
package confidential

import (
	"errors"
	"strings"
)

type hidden struct {
	error
	public string
}

func (h *hidden) Unwrap() error { return h.error }

// Hide returns err, with another text for [Public].
func Hide(err error, public string) error { return &hidden{error: err, public: public} }

// Public returns the text of err that is fit for a reply.
func Public(err error) string {
	h, ok := errors.AsType[*hidden](err)
	if !ok {
		return err.Error()
	}
	return strings.Replace(err.Error(), h.Error(), h.public, 1)
}
