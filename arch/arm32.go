package arch

import (
	"context"
	"slices"
)

// Arm32OnArm64 returns a resolver that counts linux/arm images as supporting
// linux/arm64 too. containerd pulls them there, but many arm64 servers cannot
// execute them: use it only if all of yours can.
func Arm32OnArm64(next RegistryResolver) RegistryResolver {
	arm := Platform{OS: "linux", Architecture: "arm"}
	arm64 := Platform{OS: "linux", Architecture: "arm64"}
	return ResolverFunc(func(ctx context.Context, req Request) (Resolution, error) {
		res, err := next.Resolve(ctx, req)
		if slices.Contains(res.Platforms, arm) {
			res.Platforms = SortPlatforms(append(slices.Clip(res.Platforms), arm64))
		}
		return res, err
	})
}
