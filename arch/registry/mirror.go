package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/internal/imageref"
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
			if ref, err := imageref.Parse(host + "/" + path + "a/b"); err != nil || ref.Host != host {
				return nil, fmt.Errorf("%q is not a registry's HOST[:PORT][/PATH], without a scheme", *prefix)
			}
			*prefix = host + "/" + path
		}
	}
	slices.SortStableFunc(mirrors, func(a, b Mirror) int { return len(b.From) - len(a.From) })

	return arch.ResolverFunc(func(ctx context.Context, req arch.Request) (arch.Resolution, error) {
		ref, err := imageref.Parse(req.Image)
		if err != nil {
			return arch.Resolution{}, err
		}
		var notes string
		for _, m := range mirrors {
			rest, ok := strings.CutPrefix(ref.Name()+"/", m.From)
			if !ok {
				continue
			}
			mirrored := req
			mirrored.Image, mirrored.Credentials = strings.TrimSuffix(m.To+rest, "/")+ref.Suffix(), nil
			res, err := next.Resolve(ctx, mirrored)
			if err == nil || errors.Is(err, arch.ErrPending) || errors.Is(err, arch.ErrNoPlatform) || errors.Is(err, ctx.Err()) {
				return res, err
			}
			notes += fmt.Sprintf("; mirror: %v", err)
		}
		res, err := next.Resolve(ctx, req)
		if err != nil {
			return arch.Resolution{}, fmt.Errorf("%w%s", err, notes)
		}
		return res, nil
	}), nil
}
