package testcluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/kubemoor/kubemoor/arch/registry/registrytest"
)

// StartRegistry runs docker-registry, behind a password if username is not empty.
func StartRegistry(t testing.TB, username, password string) registrytest.Pusher {
	t.Helper()
	program := Program(t, "docker-registry")
	address := FreeAddress(t)
	config := fmt.Sprintf("version: 0.1\nlog: {level: warn, accesslog: {disabled: true}}\n"+
		"storage: {inmemory: {}}\nhttp: {addr: %q}\n", address)
	if username != "" {
		hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
		require.NoError(t, err)
		config += fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}\n", WriteFile(t, "htpasswd", username+":"+string(hash)+"\n"))
	}
	Run(t, program, "serve", WriteFile(t, "config.yml", config)).WaitForURL(t, "http://"+address+"/")
	return registrytest.Pusher{Host: address, Username: username, Password: password}
}

// Push stores an index, and returns the image's full name.
func Push(t testing.TB, registry registrytest.Pusher, name string, platforms ...string) string {
	t.Helper()
	_, err := registry.Push(t.Context(), name, platforms...)
	require.NoError(t, err)
	return registry.Image(name)
}
