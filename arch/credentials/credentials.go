// Package credentials finds registry logins as the kubelet does: in pull secrets,
// in a Docker config file with its helpers, and from credential provider plug-ins.
//
// A pod's own logins go in front of the cache, which then keeps answers apart by
// login. Those that all pods share go behind it:
//
//	docker, _ := credentials.DockerConfig("/etc/docker/config.json")
//	cache, _ := arch.NewCache(credentials.Use(registryClient, docker), arch.CacheOptions{})
//	resolver := credentials.NewSecrets(clientset, credentials.SecretsOptions{}).ForPods(cache)
package credentials

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubemoor/kubemoor/arch"
)

const (
	// maxCredentials bounds the logins that are tried for one image, from each layer.
	maxCredentials = 16
	// maxConfigBytes is the size of the largest Secret, and serves for files and plug-in output too.
	maxConfigBytes = 1 << 20
)

// Source gives the logins that match an image, the most specific first. It may
// return some beside an error. No error holds a secret.
type Source func(ctx context.Context, image string) ([]arch.Credential, error)

// Use returns a resolver that adds the sources' logins to each request. A source
// that fails is passed over, and is named only if the registry then refuses.
func Use(next arch.RegistryResolver, sources ...Source) arch.RegistryResolver {
	return arch.ResolverFunc(func(ctx context.Context, req arch.Request) (arch.Resolution, error) {
		var found []arch.Credential
		var trouble error
		for _, source := range sources {
			credentials, err := source(ctx, req.Image)
			if found = append(found, credentials...); trouble == nil {
				trouble = err
			}
		}
		res, err := next.Resolve(ctx, with(req, found))
		if trouble != nil && refused(err) {
			// The registry has not judged the right login, so an earlier answer still holds.
			return res, fmt.Errorf("%w: %s; %s", arch.ErrUnavailable, trouble.Error(), err.Error())
		}
		return res, err
	})
}

// refused counts "not found" too, which many registries say of a private image.
func refused(err error) bool {
	return errors.Is(err, arch.ErrDenied) || errors.Is(err, arch.ErrNotFound)
}

func with(req arch.Request, credentials []arch.Credential) arch.Request {
	req.Credentials = slices.Clip(req.Credentials)
	most := len(req.Credentials) + maxCredentials
	for _, c := range credentials {
		if len(req.Credentials) < most && !slices.Contains(req.Credentials, c) {
			req.Credentials = append(req.Credentials, c)
		}
	}
	return req
}
