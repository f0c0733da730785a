package record

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// DirOptions configure a [Dir].
type DirOptions struct {
	// Keep is how many files stay. The default is 20.
	Keep   int
	Logger *slog.Logger
}

// Dir keeps the latest requests in a directory, as request-TIME.json.
type Dir struct {
	path  string
	opts  DirOptions
	queue chan Request
}

// NewDir creates the directory if need be, and checks that it can be written to.
func NewDir(path string, opts DirOptions) (*Dir, error) {
	if opts.Keep < 0 {
		return nil, errors.New("the number of files to keep is negative")
	}
	opts.Keep = cmp.Or(opts.Keep, 20)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	probe, err := os.CreateTemp(path, ".partial-")
	if err != nil {
		return nil, err
	}
	return &Dir{path, opts, make(chan Request, 2)}, errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// Add queues the request for [Dir.Start] or, if the disk is behind, leaves it out.
func (d *Dir) Add(request Request) {
	select {
	case d.queue <- request:
	default:
		d.opts.Logger.Warn("a request was not recorded: the ones before it are still being written")
	}
}

// Start writes requests until ctx ends.
func (d *Dir) Start(ctx context.Context) error {
	for ctx.Err() == nil || len(d.queue) > 0 {
		select {
		case <-ctx.Done():
		case request := <-d.queue:
			if err := errors.Join(d.write(request), d.prune()); err != nil {
				d.opts.Logger.Warn("recording a request", "error", err)
			}
		}
	}
	return nil
}

// NeedLeaderElection is false, for controller-runtime's manager: every replica records its own requests.
func (*Dir) NeedLeaderElection() bool { return false }

func (d *Dir) write(request Request) error {
	f, err := os.CreateTemp(d.path, ".partial-")
	if err != nil {
		return err
	}
	w := bufio.NewWriter(f)
	if err := errors.Join(Write(w, request), w.Flush(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return os.Rename(f.Name(), filepath.Join(d.path, request.Time.UTC().Format("request-20060102T150405.000000Z.json")))
}

func (d *Dir) prune() error {
	entries, err := os.ReadDir(d.path)
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
		return !strings.HasPrefix(e.Name(), "request-2") || !strings.HasSuffix(e.Name(), "Z.json")
	})
	for _, entry := range entries[:max(0, len(entries)-d.opts.Keep)] {
		err = errors.Join(err, os.Remove(filepath.Join(d.path, entry.Name())))
	}
	return err
}
