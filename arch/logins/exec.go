package logins

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"time"
)

const (
	// programTimeout leaves room for the registry inside a cache's default timeout.
	programTimeout = 10 * time.Second
	// failureTTL keeps a broken program from being started for every image.
	failureTTL = 5 * time.Second
)

// programs bounds the helpers and plug-ins of one source that run at once.
type programs chan struct{}

func newPrograms() programs { return make(programs, 4) }

// run returns a program's output, even when it fails. What it says on standard
// error is dropped, since that may hold a secret.
func (p programs) run(ctx context.Context, path string, args, env []string, stdin []byte) ([]byte, error) {
	select {
	case p <- struct{}{}:
		defer func() { <-p }()
	case <-ctx.Done():
		return nil, errors.New("too many are running")
	}
	var out cappedBuffer
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdin = bytes.NewReader(stdin)
	cmd.Stdout = &out
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	if ctx.Err() != nil {
		err = errors.New("it did not answer in time")
	}
	return out.data, err
}

type cappedBuffer struct{ data []byte }

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > maxConfigBytes {
		return 0, errors.New("it printed more than 1 MiB")
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
