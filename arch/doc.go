// Package arch works out which platforms a pod's images support, and so which
// nodes can run the pod.
//
//	client, _ := registry.New(registry.Options{})
//	cache, _ := arch.NewCache(client, arch.CacheOptions{})
//	defer cache.Close()
//	decider, _ := arch.NewDecider(cache, arch.DeciderOptions{Prefer: []string{"arm64"}})
//
//	decision, err := decider.Decide(ctx, pod)
//	if err == nil && !decision.Allows(arch.NodePlatform(node.Labels)) {
//		fmt.Println(decision.Reason(arch.NodePlatform(node.Labels)))
//	}
//
// The package reaches nothing itself. Package registry is the [RegistryResolver]
// for real registries; archtest and archmock hold the ones for tests.
package arch

//go:generate go tool -modfile=../.ci/tools.mod mockgen -write_command_comment=false -typed -package archmock -destination archmock/mocks.go . RegistryResolver
