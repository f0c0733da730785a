package images

import (
	"context"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/logins"
	"github.com/kubemoor/kubemoor/arch/registry"
)

// opener opens an image through the same mirrors and logins that resolved it. Those
// wrap resolvers, so the opening stands at the end of their chain as one.
func opener(client *registry.Client, mirrors []registry.Mirror, secrets *logins.Secrets, shared []logins.Source) registry.OpenFunc {
	return func(ctx context.Context, req arch.Request, platform arch.Platform) (registry.Image, error) {
		var image registry.Image
		open := arch.ResolverFunc(func(ctx context.Context, req arch.Request) (_ arch.Resolution, err error) {
			image, err = client.Open(ctx, req, platform)
			return arch.Resolution{}, err
		})
		chain, err := registry.UseMirrors(secrets.ForPods(logins.Use(open, shared...)), mirrors...)
		if err != nil {
			return registry.Image{}, err
		}
		_, err = chain.Resolve(ctx, req)
		return image, err
	}
}
