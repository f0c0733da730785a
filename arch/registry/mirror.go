package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/internal/confidential"
	"github.com/kubemoor/kubemoor/arch/internal/imageref"
)

// Mirror says that the images under From are also under To. Each is a host, and
// may go on with a path: "docker.io", "harbor.example/hub".
type Mirror struct{ From, To string }

// UseMirrors returns a resolver that asks next about an image's mirrors, the most
// specific first, and then, as containerd does, about the image itself. Put it
// outermost: credentials are then matched against the host that is really asked.
func UseMirrors(next arch.RegistryResolver, mirrors ...Mirror) (arch.RegistryResolver, error) {
	if len(mirrors) == 0 {
		return next, nil
	}
	mirrors = slices.Clone(mirrors)
	for i := range mirrors {
		for _, prefix := range []*string{&mirrors[i].From, &mirrors[i].To} {
			host, path, _ := strings.Cut(strings.TrimSuffix(*prefix, "/")+"/", "/")
			host = imageref.CanonicalHost(host)
			ref, err := imageref.Parse(host + "/" + path + "a/b")
			if err != nil || ref.Host != host {
				return nil, fmt.Errorf("%q is not a registry's HOST[:PORT][/PATH], without a scheme", *prefix)
			}
			*prefix = host + "/" + path
		}
	}
	slices.SortStableFunc(mirrors, func(a, b Mirror) int { return len(b.From) - len(a.From) })

	return mirrored{next: next, mirrors: mirrors}, nil
}

type mirrored struct {
	next    arch.RegistryResolver
	mirrors []Mirror
}

func (m mirrored) Resolve(ctx context.Context, req arch.Request) (arch.Resolution, error) {
	ref, err := imageref.Parse(req.Image)
	if err != nil {
		return arch.Resolution{}, err
	}
	var failures []error
	for _, mirror := range m.mirrors {
		rest, ok := strings.CutPrefix(ref.Name()+"/", mirror.From)
		if !ok {
			continue
		}
		moved := req
		moved.Image = strings.TrimSuffix(mirror.To+rest, "/") + ref.Suffix()
		moved.Credentials = nil
		res, err := m.next.Resolve(ctx, moved)
		if err == nil || errors.Is(err, arch.ErrPending) || errors.Is(err, arch.ErrNoPlatform) || errors.Is(err, ctx.Err()) {
			return res, err
		}
		failures = append(failures, fmt.Errorf("mirror: %w", err))
	}
	res, err := m.next.Resolve(ctx, req)
	if err != nil {
		return arch.Resolution{}, mostHopeful(append([]error{err}, failures...))
	}
	return res, nil
}

// mostHopeful wraps the failure that is likeliest to end soon, or else the first, and
// quotes the others. While a mirror is down, the origin's refusal is not the last word.
func mostHopeful(failures []error) error {
	best := 0
	for i, err := range failures {
		newer := !arch.Temporary(failures[best]) || arch.FailingFor(err) < arch.FailingFor(failures[best])
		if i > 0 && arch.Temporary(err) && newer {
			best = i
		}
	}
	combined := failures[best]
	for _, err := range slices.Delete(failures, best, best+1) {
		combined = fmt.Errorf("%w; %s", combined, confidential.Public(err))
	}
	return combined
}
