// Package logins finds registry logins as the kubelet does: in pull secrets, in a Docker
// config file with its helpers, and from credential provider plug-ins. It links no client-go.
//
//	docker, err := logins.DockerConfig("/etc/docker/config.json")
//	resolver, err := images.New(images.Options{Logins: []logins.Source{docker}})
package logins

//go:generate go tool -modfile=../../.ci/tools.mod mockgen -write_command_comment=false -write_package_comment=false -typed -package archmock -destination ../archmock/logins.go . SecretGetter,ServiceAccountGetter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/internal/confidential"
)

const (
	// maxCredentials bounds the logins that are tried for one image, from each layer.
	maxCredentials = 16
	// maxLoginBytes bounds one login. A cloud's key or token takes about 3 KiB.
	maxLoginBytes = 16 << 10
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
			found = append(found, credentials...)
			trouble = cmp.Or(trouble, err)
		}
		res, err := resolveWith(ctx, next, req, found)
		if trouble != nil && refused(err) {
			// The registry has not judged the right login, so an earlier answer still holds.
			return res, untried(err, trouble)
		}
		return res, err
	})
}

// untried turns a registry's refusal into a temporary error, since a login could not be read.
func untried(refusal, trouble error) error {
	err := fmt.Errorf("%w: %s; %s", arch.ErrUnavailable, trouble.Error(), refusal.Error())
	return confidential.Hide(err, fmt.Sprintf("%v: a login could not be read; %s", arch.ErrUnavailable, confidential.Public(refusal)))
}

// refused counts "not found" too, which many registries say of a private image.
func refused(err error) bool {
	return errors.Is(err, arch.ErrDenied) || errors.Is(err, arch.ErrNotFound)
}

// resolveWith adds the logins to the request. If there are too many, and those that
// fit do not get in, the error says so.
func resolveWith(ctx context.Context, next arch.RegistryResolver, req arch.Request, logins []arch.Credential) (arch.Resolution, error) {
	req.Credentials = slices.Clip(req.Credentials)
	most := len(req.Credentials) + maxCredentials
	tooMany := false
	for _, c := range logins {
		if slices.Contains(req.Credentials, c) {
			continue
		}
		if len(req.Credentials) == most {
			tooMany = true
			break
		}
		req.Credentials = append(req.Credentials, c)
	}
	res, err := next.Resolve(ctx, req)
	if tooMany && refused(err) {
		return res, fmt.Errorf("%w; more logins match the image than the limit of %d, and the rest were not tried", err, maxCredentials)
	}
	return res, err
}
