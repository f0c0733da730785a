package arch_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archtest"
)

func ExampleDecider() {
	var images archtest.Resolver
	images.Set("shop/web:1", "linux/amd64", "linux/arm64")
	images.Set("shop/api:2", "linux/amd64")

	decider, err := arch.NewDecider(&images, arch.DeciderOptions{Prefer: []string{"arm64"}})
	if err != nil {
		log.Fatal(err)
	}
	decision, _ := decider.Decide(context.Background(), archtest.Pod("shop", "shop/web:1", "shop/api:2"))
	fmt.Println(decision.Platforms)
	fmt.Println(decision.Reason(arch.Platform{OS: "linux", Architecture: "arm64"}))
	// Output:
	// [linux/amd64]
	// image "shop/api:2" supports linux/amd64; the node is linux/arm64
}

// A cache is a RegistryResolver that wraps another.
func ExampleRegistryResolver() {
	var images archtest.Resolver
	images.Set("nginx", "linux/arm64", "linux/amd64")
	cache, err := arch.NewCache(&images, arch.CacheOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer cache.Close()
	for range 2 {
		res, _ := cache.Resolve(context.Background(), arch.Request{Image: "nginx"})
		fmt.Println(res.Platforms, images.Calls())
	}
	// Output:
	// [linux/amd64 linux/arm64] 1
	// [linux/amd64 linux/arm64] 1
}
