package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

// IsTerminal reports whether a person is at the other end of a reader or a writer.
func IsTerminal[Stream any](stream Stream) bool {
	f, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Progress returns a function that shows how far some work is. On a terminal it rewrites
// one line. In a log it adds a line every few seconds, and so none for short work.
func Progress(w io.Writer, what string) func(done, total int) {
	interactive := IsTerminal(w)
	period := 2 * time.Second
	if interactive {
		period = 50 * time.Millisecond
	}
	shown := time.Now()
	return func(done, total int) {
		due := time.Since(shown) > period
		if due {
			shown = time.Now()
		}
		switch {
		case interactive && done == total:
			_, _ = io.WriteString(w, "\r\x1b[K")
		case interactive && (due || done == 0):
			_, _ = fmt.Fprintf(w, "\r\x1b[K%s: %d of %d", what, done, total)
		case due:
			_, _ = fmt.Fprintf(w, "%s: %d of %d\n", what, done, total)
		}
	}
}
